/* A job's own clock: the monotonic clock, less the time that was not the job's.
 *
 * The launcher raises the offset between turns (clock.c). A program reads the clock through the
 * preloaded library (preload/clock.c), or, if it is in Go, through a stub in its vDSO (vdso.c). */
#ifndef ABSTAT_OWN_CLOCK_H
#define ABSTAT_OWN_CLOCK_H

#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

#define CLOCK_VARIABLE "ABSTAT_CLOCK"

/* Nanoseconds since the last reading, after which a reading is checked against the CPU time. The
 * check is a system call, which then costs under 0.5%. Other work takes a core for longer. */
#define CHECK_AFTER 100000
#define MOST_CPU_CLOCKS 8

/* In nanoseconds. The stub in vdso.c depends on this layout. */
struct own_clock {
    _Atomic int64_t offset; /* to take from the real clock */
    _Atomic int64_t latest; /* the highest reading so far, below which no later one may fall */
    /* While a job never sleeps, its time is its CPU time plus this. A reading that is later holds
     * other work, which the reader takes out, since the launcher could not turn the clock back. */
    int64_t ahead_of_cpu;
    clockid_t cpu_clocks[MOST_CPU_CLOCKS]; /* of its processes, up to a 0; none if it may sleep */
};

#endif
