/* Ending a run of Rust's libtest early, by one leap of its clock, and keeping its readings.
 *
 * libtest times batches of 100 samples, each batch twice as long as the last, until the reading
 * that ends a batch shows that 3 s have passed. That reading is moved, so no sample is.
 * It is found by counting, and tools/cargo/libtest.py checks afterwards that the count was right. */
#ifndef ABSTAT_LEAP_H
#define ABSTAT_LEAP_H

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#define LEAP_WAIT_VARIABLE "ABSTAT_LEAP_AFTER" /* nanoseconds */
#define LEAP_PROGRAM_VARIABLE "ABSTAT_LEAP_IN" /* its argv[0]: no program that it starts leaps */
#define READINGS_VARIABLE "ABSTAT_READINGS"    /* the file for them */
#define LEAP 3100000000
#define LONG_TRIAL 1000000 /* after which libtest begins with one iteration in a sample */

enum {
    READINGS_BEFORE_BATCHES = 3, /* as libtest starts, and around one trial iteration */
    READINGS_IN_A_BATCH = 202,   /* around the batch, and around each sample */
    MOST_READINGS = 16384,       /* its count of iterations overflows before this */
};

struct leap {
    const char *file; /* NULL if this process is not to leap */
    int64_t wait;
    bool is_made;
    _Atomic int64_t count;
    int64_t readings[MOST_READINGS];
};

static bool ends_a_batch(int64_t count) {
    int64_t in_batches = count - READINGS_BEFORE_BATCHES;
    return in_batches > 0 && in_batches % READINGS_IN_A_BATCH == 0;
}

/* Keeps a reading of the clock, and returns the time that the program is to see. */
static int64_t with_leap(struct leap *leap, int64_t now) {
    if (!leap->file || leap->count >= MOST_READINGS) {
        return now;
    }
    int64_t count = ++leap->count;
    if (count > MOST_READINGS) { /* another thread came first */
        return now;
    }
    leap->readings[count - 1] = now;
    /* The batches are sized by the trial. One that met a clock standing still would make them last
     * for minutes. This way, both sides also make the same batches, and keep in step. */
    if (count == READINGS_BEFORE_BATCHES) {
        return now + LONG_TRIAL;
    }
    int64_t timed = now - leap->readings[READINGS_BEFORE_BATCHES];
    if (leap->is_made || !ends_a_batch(count) || timed < leap->wait) {
        return now;
    }
    leap->is_made = true;
    return now + LEAP;
}

/* If the file is absent or cut short, the row starts again with no leap. */
static void save_readings(const struct leap *leap) {
    if (!leap->file) {
        return;
    }
    int64_t count = leap->count < MOST_READINGS ? leap->count : MOST_READINGS;
    int fd = open(leap->file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (write(fd, leap->readings, count * sizeof *leap->readings) < 0) {
        unlink(leap->file);
    }
    close(fd);
}

#endif
