/* Runs a program under ptrace, and logs what could make it interfere with another.
 *
 * Each entry is a letter, some text and a NUL:
 *   w PATH   it wrote, made, changed or removed this     p   it started a process
 *   r PATH   it read or looked at this                   e   it ended, and all of it was seen
 *   l PATH   it listed this folder                       x WHAT   it did what rules slicing out */
#include "launcher.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* As the kernel has them, since older headers do not. */
enum { GET_SYSCALL_INFO = 0x420e, ENTRY = 1, EXIT = 2, OPENAT2 = 437, FACCESSAT2 = 439 };
enum { IO_URING_SETUP = 425, FCHMODAT2 = 452 };
struct call {
    uint8_t op, padding[3];
    uint32_t arch;
    uint64_t instruction, stack, number, args[6]; /* on exit, `number` is the result */
};

enum { HERE = -1, NONE = -1, MOST_PENDING = 64 };

/* Which arguments hold a folder's descriptor, a path and the flags of open. */
static const struct { long number; char use; int folder, path, flags; } PATHS[] = {
    {SYS_openat, 'r', 0, 1, 2}, {OPENAT2, 'w', 0, 1, NONE}, {SYS_newfstatat, 'r', 0, 1, NONE},
    {SYS_statx, 'r', 0, 1, NONE}, {SYS_faccessat, 'r', 0, 1, NONE}, {FACCESSAT2, 'r', 0, 1, NONE},
    {SYS_readlinkat, 'r', 0, 1, NONE}, {SYS_execve, 'r', HERE, 0, NONE},
    {SYS_execveat, 'r', 0, 1, NONE}, {SYS_chdir, 'r', HERE, 0, NONE},
    {SYS_getdents64, 'l', 0, NONE, NONE}, {SYS_mkdirat, 'w', 0, 1, NONE},
    {SYS_mknodat, 'w', 0, 1, NONE}, {SYS_unlinkat, 'w', 0, 1, NONE},
    {SYS_symlinkat, 'w', 1, 2, NONE}, {SYS_linkat, 'w', 0, 1, NONE}, {SYS_linkat, 'w', 2, 3, NONE},
    {SYS_renameat2, 'w', 0, 1, NONE}, {SYS_renameat2, 'w', 2, 3, NONE},
    {SYS_truncate, 'w', HERE, 0, NONE}, {SYS_fchmodat, 'w', 0, 1, NONE},
    {FCHMODAT2, 'w', 0, 1, NONE}, {SYS_fchownat, 'w', 0, 1, NONE}, {SYS_utimensat, 'w', 0, 1, NONE},
    {SYS_fchmod, 'w', 0, NONE, NONE}, {SYS_fchown, 'w', 0, NONE, NONE},
    {SYS_setxattr, 'w', HERE, 0, NONE}, {SYS_lsetxattr, 'w', HERE, 0, NONE},
#ifdef SYS_renameat
    {SYS_renameat, 'w', 0, 1, NONE}, {SYS_renameat, 'w', 2, 3, NONE},
#endif
#ifdef SYS_open
    {SYS_open, 'r', HERE, 0, 1}, {SYS_creat, 'w', HERE, 0, NONE}, {SYS_stat, 'r', HERE, 0, NONE},
    {SYS_lstat, 'r', HERE, 0, NONE}, {SYS_access, 'r', HERE, 0, NONE},
    {SYS_readlink, 'r', HERE, 0, NONE}, {SYS_getdents, 'l', 0, NONE, NONE},
    {SYS_mkdir, 'w', HERE, 0, NONE}, {SYS_rmdir, 'w', HERE, 0, NONE},
    {SYS_mknod, 'w', HERE, 0, NONE}, {SYS_unlink, 'w', HERE, 0, NONE},
    {SYS_symlink, 'w', HERE, 1, NONE}, {SYS_link, 'w', HERE, 0, NONE}, {SYS_link, 'w', HERE, 1, NONE},
    {SYS_rename, 'w', HERE, 0, NONE}, {SYS_rename, 'w', HERE, 1, NONE},
    {SYS_chmod, 'w', HERE, 0, NONE}, {SYS_chown, 'w', HERE, 0, NONE},
    {SYS_utime, 'w', HERE, 0, NONE}, {SYS_utimes, 'w', HERE, 0, NONE},
#endif
};

static FILE *entries;

static void note(char kind, const char *text) { fprintf(entries, "%c%s%c", kind, text, 0); }

static void note_path(pid_t thread, char use, int folder, uint64_t address) {
    char path[PATH_MAX] = "", base[PATH_MAX] = "", link[64];
    /* In two parts, since a read that runs off the end of its page could otherwise fail whole. */
    size_t first = PATH_MAX - address % PATH_MAX;
    struct iovec into = {path, sizeof path - 1};
    struct iovec from[] = {{(void *)address, first}, {(void *)(address + first), PATH_MAX}};
    if (address && process_vm_readv(thread, &into, 1, from, 2, 0) < 0)
        return note('x', "cannot be inspected");
    if (use == 'r' && !*path) return;
    if (folder == AT_FDCWD) snprintf(link, sizeof link, "/proc/%d/cwd", thread);
    else snprintf(link, sizeof link, "/proc/%d/fd/%d", thread, folder);
    if (*path != '/' && readlink(link, base, sizeof base - 1) < 0) return;
    fprintf(entries, "%c%s%s%s%c", use, base, *base && *path ? "/" : "", path, 0);
}

static const char *objection(const struct call *call) {
    uint64_t command = call->args[1];
    switch (call->number) {
    case SYS_fcntl:
        if (command != F_SETLK && command != F_SETLKW && command != F_OFD_SETLK &&
            command != F_OFD_SETLKW)
            return NULL;
        /* fall through */
    case SYS_flock: case SYS_semget: case SYS_semop: case SYS_semtimedop:
        return "takes a lock";
    case SYS_shmat: case SYS_msgget: case SYS_mq_open:
        return "shares memory or a queue";
    case SYS_socket:
        return call->args[0] == AF_UNIX ? NULL : "uses a socket";
    case SYS_bind:
        return "uses a socket";
    case SYS_setsid: case SYS_setpgid:
        return "leaves its process group";
    case SYS_mount: case SYS_chroot: case SYS_setns: case SYS_unshare:
        return "changes its view of the files";
    }
    return NULL;
}

/* These matter only if they succeed: libc tries a name server's socket that is seldom there. */
static const char *objection_on_success(const struct call *call) {
    if (call->number == SYS_connect || (call->number == SYS_sendto && call->args[4]))
        return "uses a socket";
    return call->number == IO_URING_SETUP ? "uses io_uring, which hides what it does" : NULL;
}

static void inspect(pid_t thread) {
    static struct { pid_t thread; const char *what; } pending[MOST_PENDING];
    static uint32_t native;
    struct call call = {0};
    if (ptrace(GET_SYSCALL_INFO, thread, sizeof call, &call) < 0) return;
    if (!native) native = call.arch;
    if (call.arch != native) return note('x', "is built for another architecture");
    int slot = thread % MOST_PENDING;
    if (call.op == EXIT && pending[slot].thread == thread) {
        if ((int64_t)call.number >= 0) note('x', pending[slot].what);
        pending[slot].thread = 0;
    }
    if (call.op != ENTRY) return;
    const char *what = objection(&call);
    if (what) note('x', what);
    if ((what = objection_on_success(&call))) {
        if (pending[slot].thread) note('x', what);
        pending[slot].thread = thread, pending[slot].what = what;
    }
    for (size_t i = 0; i < sizeof PATHS / sizeof *PATHS; i++) {
        if (PATHS[i].number != (long)call.number) continue;
        int flags = PATHS[i].flags == NONE ? 0 : call.args[PATHS[i].flags];
        bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
        bool writes = !unnamed && flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC);
        note_path(thread, writes ? 'w' : PATHS[i].use,
                  PATHS[i].folder == HERE ? AT_FDCWD : (int)call.args[PATHS[i].folder],
                  PATHS[i].path == NONE ? 0 : call.args[PATHS[i].path]);
    }
}

static pid_t start_traced(char *program, char **argv) {
    int gate[2];
    char nothing;
    if (pipe2(gate, O_CLOEXEC)) return -1;
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        if (read(gate[0], &nothing, 1) == 0) execv(program, argv);
        _exit(127);
    }
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    struct call call;
    if (child < 0) return -1;
    if (ptrace(PTRACE_SEIZE, child, 0, options) || ptrace(PTRACE_INTERRUPT, child, 0, 0) ||
        waitpid(child, NULL, __WALL) != child ||
        ptrace(GET_SYSCALL_INFO, child, sizeof call, &call) < 0) {
        kill(child, SIGKILL);
        return -1;
    }
    close(gate[1]);
    ptrace(PTRACE_SYSCALL, child, 0, 0);
    return child;
}

int watch(const char *log, int64_t patience, char *program, char **argv) {
    pid_t child, thread;
    if (!(entries = fopen(log, "we")) || (child = start_traced(program, argv)) < 0) return 126;
    int64_t deadline = now_ns() + patience;
    bool watching = true;
    int status;
    while ((thread = waitpid(-1, &status, __WALL)) > 0) {
        if (!WIFSTOPPED(status)) {
            if (thread != child) continue;
            note('e', "");
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        }
        int event = status >> 16, signal = WSTOPSIG(status);
        bool at_a_call = signal == (SIGTRAP | 0x80);
        if (at_a_call) inspect(thread);
        if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) note('p', "");
        /* It is left to finish, since one that is killed could leave its files half written. */
        if (watching && now_ns() > deadline) watching = false, note('x', "is too slow to watch");
        ptrace(watching ? PTRACE_SYSCALL : PTRACE_CONT, thread, 0, at_a_call || event ? 0 : signal);
    }
    return 126;
}
