/* The jobs, runs and requests that all parts of the launcher share. Times are in nanoseconds.
 * Each part has a header of its own, and describes a function where that is defined. */
#pragma once

#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "chain.h"
#include "own_clock.h"

enum {
    US = 1000,
    MS = 1000 * US,
    SECOND = 1000 * MS
};

enum {
    MAX_EVENTS = 2, /* cycles and instructions */
    STREAMS = 3,    /* stdin, stdout and stderr */
    EXIT_CODES = 256,
    MOST_PROCESSES = 32, /* of one run, whose CPU time is followed from turn to turn */
    PROC_PATH_SIZE = 80, /* holds /proc/PID/task/TID/NAME */
};

/* Exit codes, as a shell gives them. */
enum {
    EXIT_MISUSED = 2,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128
};

/* machine/processes.py has the same numbers for these three. */
enum ending {
    RUNNING,
    EXITED,
    TIMED_OUT,
    NOT_STARTED,
    WANTS_TERMINAL,
    CANCELLED
};
enum counting {
    NOT_COUNTED,
    COUNTED,
    COUNTED_USER
};

enum clock_kind {
    REAL_CLOCK,
    PRELOADED_CLOCK,
    VDSO_CLOCK
};

/* A process and its descendants. */
struct family {
    pid_t pids[MOST_PROCESSES];
    int count;
    int64_t signature; /* changes whenever a process comes or goes */
    bool is_awake;     /* some thread is ready to run */
};

/* The launcher's side of a run's own clock. */
struct run_clock {
    int fd;              /* through which its struct own_clock is reached; -1 if it has none */
    uint64_t address;    /* of that struct */
    int64_t start;       /* on both clocks, when the run was spawned */
    int64_t going_since; /* on the real clock */
    int64_t time;        /* on its own clock, at that moment or at the end of its last turn */
    int64_t cpu;         /* its family's CPU time, at the end of its last turn */
    int64_t launcher_cpu; /* the launcher's CPU time, when the clock was set going */
    int64_t delay_seen;  /* the wait for the core that has been dealt with */
    struct family family;
    bool is_sleepless;   /* as its request says */
    bool was_ready;      /* throughout its last turn */
    bool is_checked;     /* its readings are, against its CPU time, in this turn */
    bool has_had_children;
    bool was_read;
};

/* A program to run, and how. */
struct job {
    const char *directory;
    const char *streams[STREAMS]; /* a path, "" to inherit, or "&2" for the launcher's stderr */
    const char *program;
    char **argv;
    char **envp;
    bool ok_exit[EXIT_CODES];
    enum clock_kind clock;
    const char *clock_file; /* which a preloaded clock is kept in */
    int64_t first_number;  /* of its first run, as ABSTAT_RUN has it */
    char run_variable[32]; /* ABSTAT_RUN=N, to which envp points */
    bool trim;             /* only the end of its stderr is wanted */
    int64_t length; /* how long it is expected to take; turns are shared in this proportion */
};

/* One execution of a job. */
struct run {
    pid_t pid;
    int fds[STREAMS];
    int schedstat; /* its open /proc/PID/schedstat, or -1 */
    enum ending ending;
    int status; /* a wait status, or errno if NOT_STARTED */
    bool stopped;
    struct run_clock clock;

    int64_t turns;    /* time for which it was free to run, probes aside */
    int64_t overlap;  /* time spent probing while it was free to run */
    int64_t overhead; /* the launcher's CPU time within `turns` */
    int64_t delay;    /* time for which its main thread was ready and had no core */
    int64_t ran;      /* time for which its main thread had the core */
    int64_t asleep;   /* the time that the polls which found nothing runnable stand for */
    int64_t probing;  /* time spent in probes */
    int64_t logged;   /* bytes of stderr that were trimmed away */
    int64_t pauses;   /* turns that it did not finish in */
    int64_t own_time; /* how far its own clock went; 0 unless it had one, and read it */
    int64_t missed_stops; /* those after which it was resumed before it had had the core to stop */
    int64_t exec_stops; /* sleeps that installing its clock caused */
    bool orphans;     /* it left processes running */

    int64_t polls;         /* of its threads */
    int64_t polls_awake;   /* those that found a thread runnable */
    int64_t polls_crowded; /* and more than one */
    int64_t busiest_ran;   /* the CPU time of the runnable thread that has had most */
    int64_t busiest_delay; /* and that thread's wait for a core */

    /* From wait4, for all its processes. */
    int64_t user;
    int64_t system;
    int64_t rss; /* bytes, of the largest */
    int64_t sleeps;
    int64_t preemptions;
    int64_t minor_faults;
    int64_t major_faults;
    int64_t reads;

    enum counting counting;
    uint64_t counts[MAX_EVENTS];
    double cycles; /* the sum of GHz x time, over the turns that were probed */
    double probed; /* the sum of their time */
};

/* A hardware counter, as perf_event_open names it. */
struct event {
    uint64_t type;
    uint64_t config;
};

/* Jobs to run some number of times, in turns if there are several. */
struct request {
    bool hook;    /* shares the terminal, and may leave servers running */
    int64_t poll; /* after each turn, count the job's runnable threads up to this many */
    int64_t runs;
    int64_t timeout; /* of each run; 0 for none */
    int64_t turn;    /* how long a job runs before the launcher next wakes */
    int64_t stop;    /* how long a job is held after each turn, to test its clock */
    bool sleepless;  /* the jobs hardly sleep, so their clocks may follow their CPU time */
    int64_t warm;    /* how long to spin first */
    int64_t latency; /* the chain's, if the core is to be probed after each turn */
    int64_t event_count;
    struct event events[MAX_EVENTS];
    int64_t job_count;
    struct job *jobs;
};

static inline int64_t timeval_ns(struct timeval time) {
    return (int64_t)time.tv_sec * SECOND + (int64_t)time.tv_usec * US;
}
