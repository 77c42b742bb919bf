/* A job's own clock: the monotonic clock, less the time that was not the job's.
 *
 * The launcher raises the offset between turns (clock.c). A program reads the clock through the
 * preloaded library (preload/clock.c), or, if it is in Go, through a stub in its vDSO (vdso.c). */
#ifndef ABSTAT_OWN_CLOCK_H
#define ABSTAT_OWN_CLOCK_H

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

#define CLOCK_VARIABLE "ABSTAT_CLOCK"

/* Nanoseconds between checks of a job's readings against its CPU time. A check takes a few system
 * calls, and so costs about 1% in a program that does nothing but read the clock. */
#define CHECK_EVERY 100000
#define MOST_CHECKED_PROCESSES 8

/* In nanoseconds. The stub in vdso.c depends on this layout. */
struct own_clock {
    _Atomic int64_t offset; /* to take from the real clock */
    _Atomic int64_t latest; /* the highest reading so far, below which no later one may fall */
    /* While a job never sleeps, its time is its CPU time plus `ahead_of_cpu`. A later reading holds
     * other work. The reader takes that out, since the launcher could not turn the clock back. */
    int64_t ahead_of_cpu;
    _Atomic int64_t check_due;
    pid_t processes[MOST_CHECKED_PROCESSES]; /* the job's, up to a 0; none if it may sleep */
};

#endif
