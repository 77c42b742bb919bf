/* Starting, waiting for and ending child processes. */
#include "launcher.h"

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
#include <sys/prctl.h>
#endif

#ifdef __APPLE__
enum { RSS_UNIT = 1 };
#else
enum { RSS_UNIT = 1024 };
#endif

static int control;
static sigset_t unblocked;

/* abstat passes Ctrl-Z on as SIGTSTP, and its end as SIGCONT. */
static volatile sig_atomic_t suspended;

static void wake(int signal) {
    if (signal != SIGCHLD) suspended = signal == SIGTSTP;
}

void die_with_parent(void) {
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
}

void children_init(int control_fd) {
    control = control_fd;
    /* Only the closing of the control pipe ends the launcher, so that it always cleans up.
     * Signals are blocked rather than ignored, since children would inherit that. */
    static const int held[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    static const int heeded[] = {SIGCHLD, SIGTSTP, SIGCONT};
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < sizeof held / sizeof *held; i++) sigaddset(&blocked, held[i]);
    unblocked = blocked;
    for (size_t i = 0; i < sizeof heeded / sizeof *heeded; i++) {
        sigaddset(&blocked, heeded[i]);
        sigaction(heeded[i], &(struct sigaction){.sa_handler = wake}, NULL);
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
    if (listen) FD_SET(control, &readable);
    struct timespec span = {timeout / 1000000000, timeout % 1000000000};
    return pselect(control + 1, &readable, NULL, NULL, &span, &unblocked) > 0;
}

bool control_is_readable(void) { return pause_for(0, true); }

/* Holds a running group for as long as abstat is suspended, and returns how long that was. */
int64_t children_suspend(pid_t group) {
    if (!suspended) return 0;
    int64_t start = now_ns();
    if (group) kill(-group, SIGSTOP);
    while (suspended && !pause_for(1000 * MS, true)) continue;
    if (group) kill(-group, SIGCONT);
    return now_ns() - start;
}

void child_open_streams(const struct job *job, struct run *run) {
    for (int i = 0; i < 3; i++) {
        const char *path = job->streams[i];
        int flags = i ? (i == 2 && job->trim ? O_RDWR : O_WRONLY) | O_CREAT | O_TRUNC : O_RDONLY;
        if (!strcmp(path, "&2")) run->fds[i] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
        else if (i == 2 && *path && !strcmp(path, job->streams[1]))
            run->fds[i] = fcntl(run->fds[1], F_DUPFD_CLOEXEC, 3);
        else run->fds[i] = *path ? open(path, flags | O_CLOEXEC, 0666) : -1;
        if (*path && run->fds[i] < 0) run->ending = NOT_STARTED, run->status = errno;
    }
}

void child_spawn(const struct job *job, struct run *run, bool own_group) {
    static volatile int failure; /* shared with the child until it execs */
    sigset_t none;
    sigemptyset(&none);
    failure = 0;
    pid_t pid = vfork();
    if (pid == 0) {
        if (own_group) setpgid(0, 0);
        die_with_parent();
        for (int i = 0; i < 3; i++)
            if (run->fds[i] >= 0) dup2(run->fds[i], i);
        sigprocmask(SIG_SETMASK, &none, NULL);
        if (!*job->directory || chdir(job->directory) == 0) execve(job->program, job->argv, job->envp);
        failure = errno;
        _exit(127);
    }
    if (pid < 0) failure = errno;
    else run->pid = pid;
    if (failure) run->ending = NOT_STARTED, run->status = failure;
}

void child_wait(struct run *run, int64_t deadline) {
    for (;;) {
        siginfo_t info = {0};
        /* Left a zombie for now: its run-queue delay is still to be read. */
        waitid(P_PID, run->pid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
        if (info.si_pid && info.si_code != CLD_STOPPED) {
            run->ending = EXITED;
            return;
        }
        if (info.si_pid && (info.si_status == SIGTTIN || info.si_status == SIGTTOU)) {
            run->ending = WANTS_TERMINAL;
            return;
        }
        int64_t left = deadline - now_ns();
        if (left <= 0 || (info.si_pid && run->stopped)) return;
        if (pause_for(left, true)) {
            run->ending = CANCELLED;
            return;
        }
    }
}

void child_read_delay(struct run *run) {
    char text[96];
    if (run->schedstat < 0) {
        snprintf(text, sizeof text, "/proc/%d/schedstat", (int)run->pid);
        run->schedstat = open(text, O_RDONLY | O_CLOEXEC);
    }
    ssize_t size = pread(run->schedstat, text, sizeof text - 1, 0);
    if (size <= 0) return;
    text[size] = 0;
    char *second;
    run->ran = strtoll(text, &second, 10);
    run->delay = strtoll(second, NULL, 10);
}

static void charge(struct run *run, const struct rusage *usage) {
    if (!run) return;
    run->user += usage->ru_utime.tv_sec * 1000000000LL + usage->ru_utime.tv_usec * 1000LL;
    run->system += usage->ru_stime.tv_sec * 1000000000LL + usage->ru_stime.tv_usec * 1000LL;
    run->sleeps += usage->ru_nvcsw;
    run->preemptions += usage->ru_nivcsw;
    run->minor_faults += usage->ru_minflt;
    run->major_faults += usage->ru_majflt;
    run->reads += usage->ru_inblock;
    if (usage->ru_maxrss * RSS_UNIT > run->rss) run->rss = usage->ru_maxrss * RSS_UNIT;
}

/* Reaps whichever of `who` have ended; true if some are still alive. */
static bool reap_ended(pid_t who, struct run *charged) {
    struct rusage usage;
    int status;
    pid_t pid;
    while ((pid = wait4(who, &status, WNOHANG, &usage)) > 0) {
        charge(charged, &usage);
        if (charged && pid == charged->pid && charged->ending == EXITED) charged->status = status;
    }
    return pid == 0;
}

/* Signals `who` until none is left, for a bounded time: one that belongs to root may refuse. */
static void end_all(pid_t who, struct run *charged, int signal, int64_t patience) {
    int64_t deadline = now_ns() + patience;
    while (reap_ended(who, charged) && now_ns() < deadline) {
        if (who != -1) {
            kill(who, signal);
        } else {
            char path[64];
            snprintf(path, sizeof path, "/proc/self/task/%d/children", (int)getpid());
            FILE *children = fopen(path, "r");
            if (!children) return;
            for (int pid; fscanf(children, "%d", &pid) == 1;) kill(pid, signal);
            fclose(children);
        }
        pause_for(50 * MS, false);
    }
}

void child_reap(struct run *run, bool own_group) {
    for (int i = 0; i < 3; i++)
        if (run->fds[i] >= 0) close(run->fds[i]);
    if (run->schedstat >= 0) close(run->schedstat);
    if (!run->pid) return;
    if (!own_group) end_all(run->pid, run, SIGTERM, 1000 * MS);
    else if (run->ending != EXITED) kill(-run->pid, SIGKILL);
    end_all(run->pid, run, SIGKILL, 2000 * MS);
    if (!own_group) return;
    if (reap_ended(-run->pid, run) || kill(-run->pid, 0) == 0) {
        run->orphans = 1;
        kill(-run->pid, SIGKILL);
        end_all(-run->pid, run, SIGKILL, 2000 * MS);
    }
}

/* Ends every descendant, those that left their process group too. */
void children_sweep(struct run *charged, int64_t grace) {
    if (!reap_ended(-1, charged)) return;
    if (charged) charged->orphans = 1;
    end_all(-1, charged, SIGTERM, grace);
    end_all(-1, charged, SIGKILL, 2000 * MS);
}

void children_reap_strays(pid_t except) {
    for (;;) {
        siginfo_t info = {0};
        waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT);
        if (!info.si_pid || info.si_pid == except) return;
        waitpid(info.si_pid, NULL, 0);
    }
}
