/* Ending a run of Rust's libtest early, by one leap of its clock, and keeping its readings.
 *
 * libtest times batches of 100 samples, each batch twice as long as the last, until the reading
 * that ends a batch shows that 3 s have passed. That reading is moved, so no sample is.
 * The reading is found by counting, and libtest.py checks afterwards that the count was right.
 * A run of many benchmarks keeps no readings, and the count starts again after each leap.
 * This library is preloaded in front of the one that gives a job its own clock. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000
#define LEAP 3100000000
#define LONG_TRIAL 1000000 /* after which libtest begins with one iteration in a sample */

enum {
    READINGS_AT_START = 1,
    READINGS_BEFORE_BATCHES = 3, /* as libtest starts, and around one trial iteration */
    READINGS_IN_A_BATCH = 202,   /* around the batch, and around each sample */
    MOST_READINGS = 16384,       /* its count of iterations overflows before this */
};

static bool is_to_leap;
static const char *readings_file; /* NULL in a run of many benchmarks */
static int64_t wait_for_leap;
static bool has_leapt;
static _Atomic int64_t readings_made;
static int64_t readings[MOST_READINGS];

__attribute__((constructor)) static void plan_leap(void) {
    const char *wait = getenv("ABSTAT_LEAP_AFTER");
    const char *program = getenv("ABSTAT_LEAP_IN"); /* no program that this one starts leaps */
    if (wait && program && strcmp(program, program_invocation_name) == 0) {
        is_to_leap = true;
        wait_for_leap = atoll(wait);
        readings_file = getenv("ABSTAT_READINGS");
    }
}

static bool ends_a_batch(int64_t count) {
    int64_t in_batches = count - READINGS_BEFORE_BATCHES;
    return in_batches > 0 && in_batches % READINGS_IN_A_BATCH == 0;
}

/* Keeps a reading of the clock, and returns the time that the program is to see. */
static int64_t with_leap(int64_t now) {
    if (!is_to_leap || readings_made >= MOST_READINGS) {
        return now;
    }
    int64_t count = ++readings_made;
    if (count > MOST_READINGS) { /* another thread came first */
        return now;
    }
    readings[count - 1] = now;
    /* The batches are sized by the trial. One that met a clock standing still would make them last
     * for minutes. This way, both sides also make the same batches, and keep in step. */
    if (count == READINGS_BEFORE_BATCHES) {
        return now + LONG_TRIAL;
    }
    int64_t timed = now - readings[READINGS_BEFORE_BATCHES];
    if (has_leapt || !ends_a_batch(count) || timed < wait_for_leap) {
        return now;
    }
    if (readings_file) {
        has_leapt = true;
    } else {
        readings_made = READINGS_AT_START;
    }
    return now + LEAP;
}

/* If the file is absent or cut short, the row starts again with no leap. */
__attribute__((destructor)) static void save_readings(void) {
    if (!readings_file) {
        return;
    }
    int64_t count = readings_made < MOST_READINGS ? readings_made : MOST_READINGS;
    int fd = open(readings_file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (write(fd, readings, count * sizeof *readings) < 0) {
        unlink(readings_file);
    }
    close(fd);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    static __typeof__(clock_gettime) *real;
    if (!real) {
        real = dlsym(RTLD_NEXT, "clock_gettime");
    }
    int result = real(clock, time);
    if (result == 0 && clock == CLOCK_MONOTONIC) {
        int64_t now = with_leap(time->tv_sec * (int64_t)SECOND + time->tv_nsec);
        *time = (struct timespec){.tv_sec = now / SECOND, .tv_nsec = now % SECOND};
    }
    return result;
}
