/* Logging the files that a watched program's calls name. */
#include "watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

/* As Linux has them, since older headers do not. */
enum {
    OPENAT2 = 437,
    FACCESSAT2 = 439,
    FCHMODAT2 = 452
};

/* In place of an argument's position: the working directory, or no such argument. */
enum {
    HERE = -1,
    NONE = -1
};

/* A call that names a file, and which of its arguments say how. */
struct path_call {
    long number;
    enum entry use;
    int folder; /* the descriptor that a relative path starts from */
    int path;
    int flags; /* those of open */
};

static const struct path_call PATH_CALLS[] = {
    {SYS_openat, READ, 0, 1, 2},
    {OPENAT2, WROTE, 0, 1, NONE},
    {SYS_newfstatat, READ, 0, 1, NONE},
    {SYS_statx, READ, 0, 1, NONE},
    {SYS_faccessat, READ, 0, 1, NONE},
    {FACCESSAT2, READ, 0, 1, NONE},
    {SYS_readlinkat, READ, 0, 1, NONE},
    {SYS_execve, READ, HERE, 0, NONE},
    {SYS_execveat, READ, 0, 1, NONE},
    {SYS_chdir, READ, HERE, 0, NONE},
    {SYS_getdents64, LISTED, 0, NONE, NONE},
    {SYS_mkdirat, WROTE, 0, 1, NONE},
    {SYS_mknodat, WROTE, 0, 1, NONE},
    {SYS_unlinkat, WROTE, 0, 1, NONE},
    {SYS_symlinkat, WROTE, 1, 2, NONE},
    {SYS_linkat, WROTE, 0, 1, NONE},
    {SYS_linkat, WROTE, 2, 3, NONE},
    {SYS_renameat2, WROTE, 0, 1, NONE},
    {SYS_renameat2, WROTE, 2, 3, NONE},
    {SYS_truncate, WROTE, HERE, 0, NONE},
    {SYS_fchmodat, WROTE, 0, 1, NONE},
    {FCHMODAT2, WROTE, 0, 1, NONE},
    {SYS_fchownat, WROTE, 0, 1, NONE},
    {SYS_utimensat, WROTE, 0, 1, NONE},
    {SYS_fchmod, WROTE, 0, NONE, NONE},
    {SYS_fchown, WROTE, 0, NONE, NONE},
    {SYS_setxattr, WROTE, HERE, 0, NONE},
    {SYS_lsetxattr, WROTE, HERE, 0, NONE},
#ifdef SYS_renameat
    {SYS_renameat, WROTE, 0, 1, NONE},
    {SYS_renameat, WROTE, 2, 3, NONE},
#endif
#ifdef SYS_open
    {SYS_open, READ, HERE, 0, 1},
    {SYS_creat, WROTE, HERE, 0, NONE},
    {SYS_stat, READ, HERE, 0, NONE},
    {SYS_lstat, READ, HERE, 0, NONE},
    {SYS_access, READ, HERE, 0, NONE},
    {SYS_readlink, READ, HERE, 0, NONE},
    {SYS_getdents, LISTED, 0, NONE, NONE},
    {SYS_mkdir, WROTE, HERE, 0, NONE},
    {SYS_rmdir, WROTE, HERE, 0, NONE},
    {SYS_mknod, WROTE, HERE, 0, NONE},
    {SYS_unlink, WROTE, HERE, 0, NONE},
    {SYS_symlink, WROTE, HERE, 1, NONE},
    {SYS_link, WROTE, HERE, 0, NONE},
    {SYS_link, WROTE, HERE, 1, NONE},
    {SYS_rename, WROTE, HERE, 0, NONE},
    {SYS_rename, WROTE, HERE, 1, NONE},
    {SYS_chmod, WROTE, HERE, 0, NONE},
    {SYS_chown, WROTE, HERE, 0, NONE},
    {SYS_utime, WROTE, HERE, 0, NONE},
    {SYS_utimes, WROTE, HERE, 0, NONE},
#endif
};

/* Copies a path out of the thread's memory, into PATH_MAX zeroed bytes. */
static bool copy_path(pid_t thread, uint64_t address, char *path) {
    /* In two parts, since a read that runs off the end of its page could otherwise fail whole. */
    size_t first = PATH_MAX - address % PATH_MAX;
    struct iovec into = {path, PATH_MAX - 1};
    struct iovec from[] = {{(void *)address, first}, {(void *)(address + first), PATH_MAX}};
    return process_vm_readv(thread, &into, 1, from, 2, 0) >= 0;
}

/* Copies the path of one of the thread's descriptors, into PATH_MAX zeroed bytes. */
static bool copy_descriptor_path(pid_t thread, int fd, char *path) {
    char link[PROC_PATH_SIZE];
    if (fd == AT_FDCWD) {
        snprintf(link, sizeof link, "/proc/%d/cwd", thread);
    } else {
        snprintf(link, sizeof link, "/proc/%d/fd/%d", thread, fd);
    }
    return readlink(link, path, PATH_MAX - 1) >= 0;
}

/* Makes a path whole, in FULL_PATH_SIZE zeroed bytes. `folder` is the thread's descriptor that it
 * starts from, if it is relative. False if there is no such descriptor. */
bool complete_path(pid_t thread, int folder, const char *given, char *path) {
    if (given[0] != '/' && !copy_descriptor_path(thread, folder, path)) {
        return false;
    }
    if (path[0] != '\0' && given[0] != '\0') {
        strcat(path, "/");
    }
    strcat(path, given);
    return true;
}

static enum entry use_of(const struct path_call *shape, const struct call *call) {
    if (shape->flags == NONE) {
        return shape->use;
    }
    int flags = call->args[shape->flags];
    if ((flags & (O_ACCMODE | O_APPEND | O_TRUNC)) == (O_WRONLY | O_APPEND)) {
        return APPENDED;
    }
    bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    if (!unnamed && (flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC))) {
        return WROTE;
    }
    return shape->use;
}

static bool removes(const struct call *call) {
#ifdef SYS_unlink
    if (call->number == SYS_unlink || call->number == SYS_rmdir) {
        return true;
    }
#endif
    return call->number == SYS_unlinkat;
}

static bool exists(const char *path) {
    struct stat file;
    return lstat(path, &file) == 0;
}

/* Whether a program is setuid or setgid, or has capabilities. */
static bool is_privileged(const char *program) {
    struct stat file;
    if (stat(program, &file) != 0) {
        return false;
    }
    if (file.st_mode & (S_ISUID | S_ISGID)) {
        return true;
    }
    return getxattr(program, "security.capability", NULL, 0) > 0;
}

/* Logs a write that makes the file if it is not there. */
void note_write(const char *path) {
    if (!exists(path)) {
        note(NEW, path);
    }
    note(WROTE, path);
}

/* Logs the file that a call names, by its full path. */
static void note_path(pid_t thread, const struct path_call *shape, const struct call *call) {
    enum entry use = use_of(shape, call);
    char given[PATH_MAX] = "";
    bool has_path = shape->path != NONE && call->args[shape->path] != 0;
    if (has_path && !copy_path(thread, call->args[shape->path], given)) {
        note(OBJECTION, "cannot be inspected");
        return;
    }
    if (use == READ && given[0] == '\0') {
        return; /* it asks about a file that it has opened already */
    }
    int folder = AT_FDCWD;
    if (shape->folder != HERE) {
        folder = (int)call->args[shape->folder];
    }
    char path[FULL_PATH_SIZE] = "";
    if (!complete_path(thread, folder, given, path)) {
        return;
    }
    if (use == WROTE && !removes(call)) {
        note_write(path);
    } else {
        note(use, path);
    }
    if (use == READ && shape->flags != NONE) {
        note(OPENED, path);
    }
    bool executes = call->number == SYS_execve || call->number == SYS_execveat;
    if (executes && is_privileged(path)) {
        note(PRIVILEGED, "");
    }
}

/* Logs what Linux itself has loaded for a new program, such as a script's interpreter. */
void note_mapped_files(pid_t thread) {
    char name[PROC_PATH_SIZE];
    snprintf(name, sizeof name, "/proc/%d/maps", thread);
    FILE *maps = fopen(name, "re");
    if (!maps) {
        note(OBJECTION, "cannot be inspected");
        return;
    }
    char line[FULL_PATH_SIZE];
    while (fgets(line, sizeof line, maps)) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (path) {
            note(LOADED, path);
        }
    }
    fclose(maps);
}

static bool locks_a_file(const struct call *call) {
    if (call->number != SYS_fcntl) {
        return call->number == SYS_flock;
    }
    int command = (int)call->args[1];
    return command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK ||
           command == F_OFD_SETLKW;
}

static void note_lock(pid_t thread, int fd) {
    char path[PATH_MAX] = "";
    if (copy_descriptor_path(thread, fd, path)) {
        note(LOCKED, path);
    } else {
        note(OBJECTION, "takes a lock");
    }
}

static void note_mapping(pid_t thread, const struct call *call) {
    char path[PATH_MAX] = "";
    bool is_code = (call->args[2] & PROT_EXEC) && !(call->args[3] & MAP_ANONYMOUS);
    if (is_code && copy_descriptor_path(thread, (int)call->args[4], path)) {
        note(LOADED, path);
    }
}

/* Logs the files that a call names, loads or locks. */
void note_paths(pid_t thread, const struct call *call) {
    if (call->number == SYS_mmap) {
        note_mapping(thread, call);
    }
    if (locks_a_file(call)) {
        note_lock(thread, (int)call->args[0]);
    }
    for (size_t i = 0; i < sizeof PATH_CALLS / sizeof *PATH_CALLS; i++) {
        if (PATH_CALLS[i].number == (long)call->number) {
            note_path(thread, &PATH_CALLS[i], call);
        }
    }
}
