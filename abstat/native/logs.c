/* Keeping only the end of a log that a child is writing. */
#include "logs.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST = 1 << 20, /* bytes */
    KEPT = 4096,       /* as much as an error message shows */
};

/* Cuts a long log down to its end, and returns the bytes cut. The child shares this descriptor's
 * offset, so it goes on from the new end. */
int64_t log_trim(int fd) {
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0) {
        return 0;
    }
    if (!S_ISREG(file.st_mode) || file.st_size < LONGEST) {
        return 0;
    }
    char end[KEPT];
    if (pread(fd, end, KEPT, file.st_size - KEPT) != KEPT) {
        return 0;
    }
    if (ftruncate(fd, KEPT) != 0) {
        return 0;
    }
    if (pwrite(fd, end, KEPT, 0) != KEPT) {
        return 0;
    }
    lseek(fd, KEPT, SEEK_SET);
    return file.st_size - KEPT;
}
