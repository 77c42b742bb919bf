/* Starting, waiting for and ending child processes. */
#include "children.h"
#include "addresses.h"
#include "clock.h"
#include "threads.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/personality.h>
#include <sys/prctl.h>
#endif

#ifdef __APPLE__
enum {
    RSS_UNIT = 1
};
#else
enum {
    RSS_UNIT = 1024
};
#endif

enum {
    ANY_CHILD = -1,       /* as wait4 takes it */
    NEW_FILE_MODE = 0666, /* less the umask */
    HOOK_GRACE = SECOND,  /* for a cancelled hook to end by itself, after SIGTERM */
    KILL_PATIENCE = 2 * SECOND,
    SIGNAL_INTERVAL = 50 * MS, /* between signals to what has not ended yet */
};

static int control;
static sigset_t blocked_while_asleep;

/* abstat passes Ctrl-Z on as SIGTSTP, and its end as SIGCONT. */
static volatile sig_atomic_t suspended;

/* SIGCHLD needs a handler only so that it ends a sleep. */
static void wake(int signal) {
    if (signal == SIGTSTP) {
        suspended = true;
    } else if (signal == SIGCONT) {
        suspended = false;
    }
}

/* Has Linux kill the calling process when its parent dies. */
void die_with_parent(void) {
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
}

/* Turns Linux's drawing of addresses off for the caller's next program, if its variables say so. */
void fix_addresses(char **variables) {
#ifdef __linux__
    for (; *variables; variables++) {
        if (strncmp(*variables, ADDRESSES_VARIABLE "=", sizeof ADDRESSES_VARIABLE) == 0) {
            personality(personality(~0U) | ADDR_NO_RANDOMIZE);
        }
    }
#endif
}

/* The exit code that a shell would give for a wait status. */
int exit_code_of(int status) {
    if (WIFEXITED(status)) {
        return WEXITSTATUS(status);
    }
    return EXIT_SIGNAL_BASE + WTERMSIG(status);
}

/* Readies this process to be a parent: it adopts orphans, and takes signals only while asleep. */
void children_init(int control_fd) {
    control = control_fd;
    /* Only the closing of the control pipe ends the launcher, so that it always cleans up.
     * Signals are blocked rather than ignored, since children would inherit that. */
    static const int held[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    static const int heeded[] = {SIGCHLD, SIGTSTP, SIGCONT};
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < sizeof held / sizeof *held; i++) {
        sigaddset(&blocked, held[i]);
    }
    blocked_while_asleep = blocked;
    struct sigaction action = {.sa_handler = wake};
    for (size_t i = 0; i < sizeof heeded / sizeof *heeded; i++) {
        sigaddset(&blocked, heeded[i]);
        sigaction(heeded[i], &action, NULL);
    }
    sigprocmask(SIG_SETMASK, &blocked, NULL);
#ifdef __linux__
    prctl(PR_SET_CHILD_SUBREAPER, 1);
#endif
}

/* Sleeps until a child changes state or `timeout` passes; true if abstat spoke or went away. */
static bool pause_for(int64_t timeout, bool listen) {
    fd_set readable;
    FD_ZERO(&readable);
    if (listen) {
        FD_SET(control, &readable);
    }
    struct timespec span = {.tv_sec = timeout / SECOND, .tv_nsec = timeout % SECOND};
    return pselect(control + 1, &readable, NULL, NULL, &span, &blocked_while_asleep) > 0;
}

/* Whether abstat has spoken or gone away. Either cancels the request. */
bool control_is_readable(void) {
    return pause_for(0, true);
}

/* Holds a running group, or 0, for as long as abstat is suspended. Returns how long that was. */
int64_t children_suspend(pid_t group) {
    if (!suspended) {
        return 0;
    }
    int64_t start = now_ns();
    if (group) {
        kill(-group, SIGSTOP);
    }
    while (suspended) {
        bool cancelled = pause_for(SECOND, true);
        if (cancelled) {
            break;
        }
    }
    if (group) {
        kill(-group, SIGCONT);
    }
    return now_ns() - start;
}

/* Above the standard streams, so that the child's dup2 calls do not overwrite it. */
static int duplicate(int fd) {
    return fcntl(fd, F_DUPFD_CLOEXEC, STREAMS);
}

static int open_stream(const struct job *job, const struct run *run, int stream) {
    const char *path = job->streams[stream];
    if (strcmp(path, "&2") == 0) {
        return duplicate(STDERR_FILENO);
    }
    if (stream == STDIN_FILENO) {
        return open(path, O_RDONLY | O_CLOEXEC);
    }
    if (stream == STDERR_FILENO && strcmp(path, job->streams[STDOUT_FILENO]) == 0) {
        return duplicate(run->fds[STDOUT_FILENO]);
    }
    int access = O_WRONLY;
    if (job->trim && strcmp(path, job->streams[STDERR_FILENO]) == 0) {
        access = O_RDWR; /* trimming reads the end back */
    }
    return open(path, access | O_CREAT | O_TRUNC | O_CLOEXEC, NEW_FILE_MODE);
}

/* Opens the run's stdin, stdout and stderr, before its time starts. One that is inherited is -1. */
void child_open_streams(const struct job *job, struct run *run) {
    for (int stream = 0; stream < STREAMS; stream++) {
        if (job->streams[stream][0] == '\0') {
            run->fds[stream] = -1;
            continue;
        }
        run->fds[stream] = open_stream(job, run, stream);
        if (run->fds[stream] < 0) {
            run->ending = NOT_STARTED;
            run->status = errno;
        }
    }
}

/* Starts the job's program, and returns once it has been executed or is NOT_STARTED. */
void child_spawn(const struct job *job, struct run *run, bool own_group) {
    static volatile int failure; /* shared with the child until it execs */
    static volatile bool stops_at_exec;
    sigset_t none;
    sigemptyset(&none);
    failure = 0;
    pid_t pid = vfork();
    if (pid == 0) {
        if (own_group) {
            setpgid(0, 0);
        }
        die_with_parent();
        for (int stream = 0; stream < STREAMS; stream++) {
            if (run->fds[stream] >= 0) {
                dup2(run->fds[stream], stream);
            }
        }
        sigprocmask(SIG_SETMASK, &none, NULL);
        fix_addresses(job->envp);
        stops_at_exec = clock_ask_for_stop(job);
        if (job->directory[0] == '\0' || chdir(job->directory) == 0) {
            execve(job->program, job->argv, job->envp);
        }
        failure = errno;
        _exit(EXIT_NOT_FOUND);
    }
    if (pid < 0) {
        failure = errno;
    } else {
        run->pid = pid;
    }
    if (failure) {
        run->ending = NOT_STARTED;
        run->status = failure;
    } else if (stops_at_exec) {
        clock_install(run);
    }
}

/* Sleeps until the run ends, or stops as it was told to, or the deadline passes. */
void child_wait(struct run *run, int64_t deadline) {
    while (true) {
        siginfo_t info = {0};
        /* Left a zombie for now: its run-queue delay is still to be read. */
        waitid(P_PID, run->pid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
        bool changed = info.si_pid != 0;
        if (changed && info.si_code != CLD_STOPPED) {
            run->ending = EXITED;
            return;
        }
        if (changed && (info.si_status == SIGTTIN || info.si_status == SIGTTOU)) {
            run->ending = WANTS_TERMINAL;
            return;
        }
        int64_t left = deadline - now_ns();
        if (left <= 0 || (changed && run->stopped)) {
            return;
        }
        bool cancelled = pause_for(left, true);
        if (cancelled) {
            run->ending = CANCELLED;
            return;
        }
    }
}

/* Whether a run that was told to stop has done so. On a busy core that can take a while. */
bool child_has_stopped(const struct run *run) {
    siginfo_t info = {0};
    waitid(P_PID, run->pid, &info, WSTOPPED | WNOHANG | WNOWAIT);
    return info.si_pid != 0;
}

static void charge(struct run *run, const struct rusage *usage) {
    run->user += timeval_ns(usage->ru_utime);
    run->system += timeval_ns(usage->ru_stime);
    run->sleeps += usage->ru_nvcsw;
    run->preemptions += usage->ru_nivcsw;
    run->minor_faults += usage->ru_minflt;
    run->major_faults += usage->ru_majflt;
    run->reads += usage->ru_inblock;
    int64_t rss = usage->ru_maxrss * RSS_UNIT;
    if (rss > run->rss) {
        run->rss = rss;
    }
}

/* Reaps whichever of `who` have ended; true if some are still alive. `charged` may be NULL. */
static bool reap_ended(pid_t who, struct run *charged) {
    while (true) {
        struct rusage usage;
        int status;
        pid_t pid = wait4(who, &status, WNOHANG, &usage);
        if (pid <= 0) {
            return pid == 0;
        }
        if (!charged) {
            continue;
        }
        charge(charged, &usage);
        if (pid == charged->pid && charged->ending == EXITED) {
            charged->status = status;
        }
    }
}

/* False if Linux will not list the children. */
static bool signal_every_child(int signal) {
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", (int)getpid());
    FILE *children = fopen(path, "r");
    if (!children) {
        return false;
    }
    int pid;
    while (fscanf(children, "%d", &pid) == 1) {
        kill(pid, signal);
    }
    fclose(children);
    return true;
}

/* Signals `who` until none is left, for a bounded time: one that belongs to root may refuse. */
static void end_all(pid_t who, struct run *charged, int signal, int64_t patience) {
    int64_t deadline = now_ns() + patience;
    while (reap_ended(who, charged) && now_ns() < deadline) {
        if (who != ANY_CHILD) {
            kill(who, signal);
        } else if (!signal_every_child(signal)) {
            return;
        }
        pause_for(SIGNAL_INTERVAL, false);
    }
}

/* Closes the run's files, ends it if need be, and takes its accounts. If it has a process group of
 * its own, whatever it left there is ended too. */
void child_reap(struct run *run, bool own_group) {
    for (int stream = 0; stream < STREAMS; stream++) {
        if (run->fds[stream] >= 0) {
            close(run->fds[stream]);
        }
    }
    if (run->schedstat >= 0) {
        close(run->schedstat);
    }
    if (!run->pid) {
        return;
    }
    if (!own_group) {
        end_all(run->pid, run, SIGTERM, HOOK_GRACE);
        end_all(run->pid, run, SIGKILL, KILL_PATIENCE);
        return;
    }
    pid_t group = -run->pid;
    if (run->ending != EXITED) {
        kill(group, SIGKILL);
    }
    end_all(run->pid, run, SIGKILL, KILL_PATIENCE);
    bool some_are_left = reap_ended(group, run) || kill(group, 0) == 0;
    if (some_are_left) {
        run->orphans = true;
        kill(group, SIGKILL);
        end_all(group, run, SIGKILL, KILL_PATIENCE);
    }
}

/* Ends every descendant, those that left their process group too. `charged` may be NULL. */
void children_sweep(struct run *charged, int64_t grace) {
    bool some_are_left = reap_ended(ANY_CHILD, charged);
    if (!some_are_left) {
        return;
    }
    if (charged) {
        charged->orphans = true;
    }
    end_all(ANY_CHILD, charged, SIGTERM, grace);
    end_all(ANY_CHILD, charged, SIGKILL, KILL_PATIENCE);
}

/* Reaps the adopted processes that have ended, so that a script can tell that they are gone. */
void children_reap_strays(pid_t except) {
    while (true) {
        siginfo_t info = {0};
        waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT);
        if (info.si_pid == 0 || info.si_pid == except) {
            return;
        }
        waitpid(info.si_pid, NULL, 0);
    }
}
