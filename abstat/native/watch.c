/* Runs a program under ptrace, and logs what could make it interfere with another.
 *
 * Each entry is a letter, some text and a NUL:
 *   w PATH   it wrote, made, changed or removed this
 *   a PATH   it opened this only to append to it
 *   n PATH   this is not there yet, and the next entry is to make it
 *   r PATH   it read this, or asked about it
 *   l PATH   it listed this folder
 *   p        it started a process
 *   s        it ran a program with privileges of its own, which Linux withholds under ptrace
 *   x WHAT   it did what rules out running beside another
 *   o        some of its processes outlive it; they go on, untraced
 *   e        it ended */
#include "launcher.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

/* As Linux has them, since older headers do not. */
enum {
    GET_SYSCALL_INFO = 0x420e,
    CALL_ENTRY = 1,
    CALL_EXIT = 2
};
enum {
    IO_URING_SETUP = 425,
    OPENAT2 = 437,
    FACCESSAT2 = 439,
    FCHMODAT2 = 452
};
struct call {
    uint8_t op;
    uint8_t padding[3];
    uint32_t arch;
    uint64_t instruction;
    uint64_t stack;
    uint64_t number; /* on exit, the result */
    uint64_t args[6];
};

enum {
    SYSCALL_STOP = SIGTRAP | 0x80, /* the signal of a stop at a call, under TRACESYSGOOD */
    EVENT_SHIFT = 16,              /* where a wait status holds the ptrace event */
    MOST_PENDING = 64,
};

enum entry {
    WROTE = 'w',
    APPENDED = 'a',
    NEW = 'n',
    READ = 'r',
    LISTED = 'l',
    STARTED = 'p',
    PRIVILEGED = 's',
    OUTLIVED = 'o',
    ENDED = 'e',
    OBJECTION = 'x'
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

static FILE *entries;

static void note(enum entry kind, const char *text) {
    fprintf(entries, "%c%s%c", kind, text, '\0');
}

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
    char path[2 * PATH_MAX] = "";
    if (given[0] != '/' && !copy_descriptor_path(thread, folder, path)) {
        return;
    }
    if (path[0] != '\0' && given[0] != '\0') {
        strcat(path, "/");
    }
    strcat(path, given);
    if (use == WROTE && !removes(call) && !exists(path)) {
        note(NEW, path);
    }
    note(use, path);
    bool executes = call->number == SYS_execve || call->number == SYS_execveat;
    if (executes && is_privileged(path)) {
        note(PRIVILEGED, "");
    }
}

static bool is_lock_command(uint64_t command) {
    return command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK ||
           command == F_OFD_SETLKW;
}

/* What a call does that rules out running beside another program, or NULL. */
static const char *objection(const struct call *call) {
    switch (call->number) {
    case SYS_fcntl:
        return is_lock_command(call->args[1]) ? "takes a lock" : NULL;
    case SYS_flock:
    case SYS_semget:
    case SYS_semop:
    case SYS_semtimedop:
        return "takes a lock";
    case SYS_shmat:
    case SYS_msgget:
    case SYS_mq_open:
        return "shares memory or a queue";
    case SYS_socket:
        return call->args[0] == AF_UNIX ? NULL : "uses a socket";
    case SYS_bind:
        return "uses a socket";
    case SYS_setsid:
    case SYS_setpgid:
        return "leaves its process group";
    case SYS_mount:
    case SYS_chroot:
    case SYS_setns:
    case SYS_unshare:
        return "changes its view of the files";
    }
    return NULL;
}

/* These matter only if they succeed: libc tries a name server's socket that is seldom there. */
static const char *objection_on_success(const struct call *call) {
    bool sends_to_an_address = call->number == SYS_sendto && call->args[4] != 0;
    if (call->number == SYS_connect || sends_to_an_address) {
        return "uses a socket";
    }
    if (call->number == IO_URING_SETUP) {
        return "uses io_uring, which hides what it does";
    }
    return NULL;
}

/* Objections that wait for their calls' results, by thread. */
static struct pending {
    pid_t thread;
    const char *what;
} pending[MOST_PENDING];

static void inspect_entry(pid_t thread, const struct call *call) {
    const char *certain = objection(call);
    if (certain) {
        note(OBJECTION, certain);
    }
    const char *possible = objection_on_success(call);
    if (possible) {
        struct pending *slot = &pending[thread % MOST_PENDING];
        if (slot->thread) {
            note(OBJECTION, possible); /* one of the two results will be missed */
        }
        slot->thread = thread;
        slot->what = possible;
    }
    for (size_t i = 0; i < sizeof PATH_CALLS / sizeof *PATH_CALLS; i++) {
        if (PATH_CALLS[i].number == (long)call->number) {
            note_path(thread, &PATH_CALLS[i], call);
        }
    }
}

static void inspect_exit(pid_t thread, int64_t result) {
    struct pending *slot = &pending[thread % MOST_PENDING];
    if (slot->thread != thread) {
        return;
    }
    if (result >= 0) {
        note(OBJECTION, slot->what);
    }
    slot->thread = 0;
}

/* Logs what matters in the call that a thread has stopped at. */
static void inspect(pid_t thread) {
    static uint32_t native_arch; /* the first call is made by this program's own fork */
    struct call call = {0};
    if (ptrace(GET_SYSCALL_INFO, thread, sizeof call, &call) < 0) {
        return;
    }
    if (!native_arch) {
        native_arch = call.arch;
    }
    if (call.arch != native_arch) {
        note(OBJECTION, "is built for another architecture");
    } else if (call.op == CALL_ENTRY) {
        inspect_entry(thread, &call);
    } else if (call.op == CALL_EXIT) {
        inspect_exit(thread, (int64_t)call.number);
    }
}

/* Attaches to a child and stops it. False if tracing is refused, or Linux is too old for it. */
static bool attach(pid_t child) {
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
    if (ptrace(PTRACE_SEIZE, child, 0, options) != 0) {
        return false;
    }
    if (ptrace(PTRACE_INTERRUPT, child, 0, 0) != 0) {
        return false;
    }
    if (waitpid(child, NULL, __WALL) != child) {
        return false;
    }
    struct call call;
    return ptrace(GET_SYSCALL_INFO, child, sizeof call, &call) >= 0;
}

/* Returns the child, or -1. It waits at a pipe, so the program never runs untraced. */
static pid_t start_traced(char *program, char **argv) {
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0) {
        return -1;
    }
    pid_t child = fork();
    if (child < 0) {
        return -1;
    }
    if (child == 0) {
        die_with_parent();
        close(gate[1]);
        char nothing;
        if (read(gate[0], &nothing, 1) == 0) {
            execv(program, argv);
        }
        _exit(EXIT_NOT_FOUND);
    }
    if (!attach(child)) {
        kill(child, SIGKILL);
        return -1;
    }
    close(gate[1]);
    ptrace(PTRACE_SYSCALL, child, 0, 0);
    return child;
}

/* Logs what a thread has stopped for, and returns the signal that it is still to get, or 0. */
static int inspect_stop(pid_t thread, int status) {
    if (WSTOPSIG(status) == SYSCALL_STOP) {
        inspect(thread);
        return 0;
    }
    int event = status >> EVENT_SHIFT;
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) {
        note(STARTED, "");
    }
    if (event != 0) {
        return 0;
    }
    return WSTOPSIG(status);
}

static bool any_still_traced(void) {
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* Runs a program to its end, logs what it does in its first `patience` nanoseconds, and returns
 * its exit code. */
int watch(const char *log, int64_t patience, char *program, char **argv) {
    entries = fopen(log, "we");
    if (!entries) {
        return EXIT_CANNOT_RUN;
    }
    pid_t child = start_traced(program, argv);
    if (child < 0) {
        return EXIT_CANNOT_RUN;
    }
    int64_t deadline = now_ns() + patience;
    int resume = PTRACE_SYSCALL;
    while (true) {
        int status;
        pid_t thread = waitpid(-1, &status, __WALL);
        if (thread <= 0) {
            return EXIT_CANNOT_RUN;
        }
        if (WIFSTOPPED(status)) {
            int signal = inspect_stop(thread, status);
            /* It is left to finish, since one that is killed could leave its files half written. */
            if (resume == PTRACE_SYSCALL && now_ns() > deadline) {
                resume = PTRACE_CONT;
                note(OBJECTION, "is too slow to watch");
            }
            ptrace(resume, thread, 0, signal);
        } else if (thread == child) {
            if (any_still_traced()) {
                note(OUTLIVED, "");
            }
            note(ENDED, "");
            return exit_code_of(status);
        }
    }
}
