/* Runs a program under ptrace, and writes the log that watch.h describes. */
#include "watch.h"
#include "children.h"
#include "modes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* As Linux has them, since older headers do not. */
enum {
    GET_SYSCALL_INFO = 0x420e,
    CALL_ENTRY = 1,
    CALL_EXIT = 2,
    IO_URING_SETUP = 425,
    FIRST_RESTART_ERROR = 512 /* ERESTARTSYS: only a tracer sees those from here on */
};

enum {
    SYSCALL_STOP = SIGTRAP | 0x80, /* the signal of a stop at a call, under TRACESYSGOOD */
    EVENT_SHIFT = 16,              /* where a wait status holds the ptrace event */
    POLLING_RING_SIZE = 256,       /* in libuv, whose ring for files has 64 entries */
};

/* A call that has begun, and has not returned. */
struct pending {
    pid_t thread;
    struct call call;
    struct pending *next;
};

static struct pending *pending_calls;

/* What a call does that rules out running beside another program, or NULL. */
static const char *objection(const struct call *call) {
    switch (call->number) {
    case SYS_semget:
    case SYS_semop:
    case SYS_semtimedop:
        return "takes a lock";
    case SYS_shmat:
    case SYS_msgget:
    case SYS_mq_open:
        return "shares memory or a queue";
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

/* Node.js always sets up one ring, and uses it only to batch its calls to epoll_ctl. */
static bool is_nodes_polling_ring(pid_t thread, const struct call *call) {
    char link[PROC_PATH_SIZE];
    snprintf(link, sizeof link, "/proc/%d/exe", thread);
    char program[PATH_MAX] = "";
    if (readlink(link, program, sizeof program - 1) < 0) {
        return false;
    }
    return call->args[0] == POLLING_RING_SIZE && strcmp(basename(program), "node") == 0;
}

static void note_call(pid_t thread, const struct call *call) {
    const char *what = objection(call);
    if (what) {
        note(OBJECTION, what);
    }
    if (call->number == IO_URING_SETUP && !is_nodes_polling_ring(thread, call)) {
        note(USED_IO_URING, "");
    }
    note_paths(thread, call);
    note_sockets(thread, call);
}

/* Takes a thread's call off the list, for the caller to free. NULL if it has none. */
static struct pending *take_pending(pid_t thread) {
    for (struct pending **link = &pending_calls; *link; link = &(*link)->next) {
        struct pending *found = *link;
        if (found->thread == thread) {
            *link = found->next;
            return found;
        }
    }
    return NULL;
}

static void inspect_entry(pid_t thread, const struct call *call) {
    note_call(thread, call);
    free(take_pending(thread)); /* that of a thread which had this id, and died in a call */
    struct pending *begun = malloc(sizeof *begun);
    if (!begun) {
        note(OBJECTION, "cannot be inspected");
        return;
    }
    *begun = (struct pending){thread, *call, pending_calls};
    pending_calls = begun;
}

/* Whether a call that gave this error may yet take effect, or might at another moment. */
static bool is_inconclusive(int64_t error) {
    switch (error) {
    case EINPROGRESS:
    case EALREADY:
    case EINTR:
    case EAGAIN:
    case EBUSY:
    case ETXTBSY:
    case ENOTEMPTY:
        return true;
    }
    return error >= FIRST_RESTART_ERROR;
}

static void inspect_exit(pid_t thread, int64_t result) {
    struct pending *ended = take_pending(thread);
    if (!ended) {
        return;
    }
    if (result >= 0) {
        note_socket_result(thread, &ended->call);
        if (ended->call.number == SYS_mmap && (ended->call.args[2] & PROT_EXEC)) {
            traps_set(thread, result);
        }
    } else if (!is_inconclusive(-result)) {
        is_noting_failure = true;
        note_call(thread, &ended->call);
        is_noting_failure = false;
    }
    free(ended);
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
                   PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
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

/* Logs how a thread that has stopped at its exit ends. Its arguments can still be read. */
static void note_ending(pid_t thread) {
    unsigned long status;
    if (ptrace(PTRACE_GETEVENTMSG, thread, 0, &status) != 0) {
        return;
    }
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/cmdline", thread);
    FILE *arguments = fopen(path, "re");
    if (!arguments) {
        return;
    }
    char text[PATH_MAX];
    size_t length = snprintf(text, sizeof text, "%lu\n", status);
    length += fread(text + length, 1, sizeof text - 1 - length, arguments);
    fclose(arguments);
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\0') {
            text[i] = '\n';
        }
    }
    text[length] = '\0';
    note(EXITED_WITH, text);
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
    if (event == PTRACE_EVENT_EXEC) {
        note_mapped_files(thread);
        traps_set(thread, 0);
    }
    if (event == PTRACE_EVENT_EXIT) {
        note_ending(thread);
    }
    if (event != 0 || (WSTOPSIG(status) == SIGTRAP && traps_pass(thread))) {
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
    traps_read(log);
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
