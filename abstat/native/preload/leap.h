/* One leap of a process's clock, which ends a harness that would otherwise run for seconds.
 *
 * Rust's libtest times batches of 100 samples, each batch twice as long as the last, until 3 s have
 * passed. It then reports a median. After a leap it stops at the end of its batch, and the one
 * sample that held the leap does not move the median. The clock's rate is never changed. */
#ifndef ABSTAT_LEAP_H
#define ABSTAT_LEAP_H

#include <stdatomic.h>
#include <stdint.h>

#define LEAP_WAIT_VARIABLE "ABSTAT_LEAP_AFTER" /* nanoseconds */
#define LEAP_PROGRAM_VARIABLE "ABSTAT_LEAP_IN" /* its argv[0]: no program that it starts leaps */
#define LEAP 3100000000

enum {
    /* The wait begins with this reading. libtest makes it in its first batch, after the set-up. */
    FIRST_READING = 20,
    /* In the second half of the wait, libtest reads the clock for two batches at most. With more
     * readings, the benchmark reads it too, and a leap might make one of its timeouts expire. */
    MOST_LATE_READINGS = 420,
};

struct leap {
    _Atomic int64_t wait; /* 0 once no leap is to come */
    _Atomic int64_t due;
    _Atomic int64_t made; /* to add to every reading: 0, and then LEAP */
    atomic_int readings;
    atomic_int late_readings;
};

/* Takes note of a reading of the clock, and leaps if that is due. */
static void consider_leap(struct leap *leap, int64_t now) {
    if (!leap->wait) {
        return;
    }
    int readings = ++leap->readings;
    if (readings == FIRST_READING) {
        leap->due = now + leap->wait;
    }
    if (!leap->due || now < leap->due - leap->wait / 2) {
        return;
    }
    if (++leap->late_readings > MOST_LATE_READINGS) {
        leap->wait = 0;
    } else if (now >= leap->due) {
        leap->made = LEAP;
        leap->wait = 0;
    }
}

#endif
