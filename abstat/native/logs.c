/* Keeping only the end of a log that a child is writing. */
#include "launcher.h"

#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST = 1 << 20, KEPT = 4096 };

/* The child shares this descriptor's offset, so it goes on from the new end. Returns the bytes cut. */
int64_t log_trim(int fd) {
    struct stat file;
    char end[KEPT];
    if (fd < 0 || fstat(fd, &file) || !S_ISREG(file.st_mode) || file.st_size < LONGEST) return 0;
    if (pread(fd, end, KEPT, file.st_size - KEPT) != KEPT || ftruncate(fd, KEPT)) return 0;
    if (pwrite(fd, end, KEPT, 0) != KEPT) return 0;
    lseek(fd, KEPT, SEEK_SET);
    return file.st_size - KEPT;
}
