/* The launcher spawns, times and reaps commands for abstat. It is a program of its own because
 * a child's peak memory starts at its parent's, and because it can clean up after abstat dies.
 * machine/launcher.py is the other end of its two pipes. */
#ifndef ABSTAT_LAUNCHER_H
#define ABSTAT_LAUNCHER_H

#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "chain.h"

enum { MAX_EVENTS = 2, MS = 1000000 };
enum ending { RUNNING, EXITED, TIMED_OUT, NOT_STARTED, WANTS_TERMINAL, CANCELLED };
enum counting { NOT_COUNTED, COUNTED, COUNTED_USER };

struct job {
    const char *directory, *streams[3], *program; /* streams: a path, "" to inherit, or "&2" */
    char **argv, **envp;
    bool ok_exit[256];
    int64_t number; /* of its first run, as ABSTAT_RUN has it */
    char numbered[32];
    bool trim;      /* only the end of its stderr is wanted */
    int64_t length; /* how long it is expected to take; turns are shared in this proportion */
};

/* One execution of a job. Times are in nanoseconds. */
struct run {
    pid_t pid;
    int fds[3], schedstat;
    enum ending ending;
    int status; /* a wait status, or errno if NOT_STARTED */
    bool stopped;
    int64_t turns;    /* time for which it was free to run, probes aside */
    int64_t overlap;  /* time spent probing while it was free to run */
    int64_t overhead; /* the launcher's CPU time within `turns` */
    int64_t delay;    /* time for which its main thread was ready and had no core */
    int64_t ran;      /* time for which its main thread had the core */
    int64_t asleep;   /* the time that the looks which found nothing runnable stand for */
    int64_t logged;   /* bytes of stderr that were trimmed away */
    int64_t pauses, orphans, probing, looks, looks_awake, looks_crowded;
    int64_t user, system, rss, sleeps, preemptions, minor_faults, major_faults, reads;
    enum counting counting;
    uint64_t counts[MAX_EVENTS];
    double cycles, probed; /* the sum of GHz x time, and of time */
};

struct request {
    bool hook; /* shares the terminal, and may leave servers running */
    int64_t look; /* after each turn, count the job's runnable threads up to this many */
    int64_t runs, timeout, turn, warm, latency, event_count, job_count;
    uint64_t events[MAX_EVENTS][2]; /* perf type and config */
    struct job *jobs;
};

/* children.c */
void children_init(int control_fd);
bool control_is_readable(void);
void child_open_streams(const struct job *job, struct run *run);
void child_spawn(const struct job *job, struct run *run, bool own_group);
void child_wait(struct run *run, int64_t deadline);
void child_read_delay(struct run *run);
void child_reap(struct run *run, bool own_group);
void children_sweep(struct run *charged, int64_t grace);
void children_reap_strays(pid_t except);
void die_with_parent(void);
int64_t children_suspend(pid_t group);

/* guard.c */
int guard(char **argv, bool trim);

/* watch.c */
int watch(const char *log, int64_t patience, char *program, char **argv);

/* sample.c */
int sample(const char *log, char *program, char **argv);

/* logs.c */
int64_t log_trim(int fd);

/* counters.c */
void counters_open(const struct request *request);
void counters_charge(struct run *run);
void counters_close(void);

/* threads.c */
bool read_text(const char *path, char *text, size_t size);
void threads_look(struct run *run, int enough, int64_t stands_for);

/* race.c */
void race(const struct request *request, struct run *runs);

#endif
