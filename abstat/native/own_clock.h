/* A job's own clock: the monotonic clock, less the time that was not the job's.
 *
 * The launcher raises the offset between turns (clock.c). A program reads the clock through the
 * preloaded library (preload/clock.c), or, if it is in Go, through a stub in its vDSO (vdso.c). */
#ifndef ABSTAT_OWN_CLOCK_H
#define ABSTAT_OWN_CLOCK_H

#include <stdatomic.h>
#include <stdint.h>

#define CLOCK_VARIABLE "ABSTAT_CLOCK"

/* In nanoseconds. The stub in vdso.c depends on this layout. */
struct own_clock {
    _Atomic int64_t offset; /* to take from the real clock */
    _Atomic int64_t latest; /* the highest reading so far, below which no later one may fall */
};

#endif
