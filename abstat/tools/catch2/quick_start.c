/* Steers Catch2's study of the clock, which costs each process 2 s and 300 MB.
 *
 * Before its first benchmark, Catch2 reads the clock in three loops, and doubles each until it
 * lasts long enough. Here, the reading that ends each loop is moved forward, so one try is enough.
 *
 * The second loop gives the clock's resolution, and a sample is sized to last 1000 times that.
 * So moving that loop's last reading makes samples of ABSTAT_SAMPLE_NS, if that is set.
 * No reading that times a benchmark is touched. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define SECOND 1000000000

enum loop {
    WARM_UP,
    RESOLUTION,
    COST,
    COST_ENDING, /* that loop is timed twice over, and the outer reading decides */
    DONE
};

enum {
    STEPS_IN_A_LOOP = 10000,
    TICKS_IN_A_SAMPLE = 1000
};

static _Atomic int loop;

static int64_t sample_length(void) {
    const char *nanoseconds = getenv("ABSTAT_SAMPLE_NS");
    return nanoseconds ? atoll(nanoseconds) : 0;
}

/* How far to move a reading. `caller` is the code that asks. */
static int64_t shift_for(const void *caller) {
    static __thread const void *last_caller;
    static __thread int64_t streak; /* readings in a row by the last caller */
    if (loop == COST_ENDING) {
        loop = DONE;
        return SECOND;
    }
    int64_t readings_in_loop = loop == COST ? STEPS_IN_A_LOOP : STEPS_IN_A_LOOP + 1;
    if (caller == last_caller) {
        streak++;
        if (loop == RESOLUTION && streak == readings_in_loop) {
            return sample_length() * STEPS_IN_A_LOOP / TICKS_IN_A_SAMPLE;
        }
        return 0;
    }
    int64_t last_streak = streak;
    last_caller = caller;
    streak = 1;
    if (last_streak != readings_in_loop) {
        return 0;
    }
    loop++;
    return SECOND;
}

static int64_t reading_for(const void *caller) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = time.tv_sec * (int64_t)SECOND + time.tv_nsec;
    return loop >= DONE ? now : now + shift_for(caller);
}

/* std::chrono::steady_clock::now, in libstdc++ and in libc++. */
int64_t _ZNSt6chrono3_V212steady_clock3nowEv(void) {
    return reading_for(__builtin_return_address(0));
}

int64_t _ZNSt3__16chrono12steady_clock3nowEv(void) {
    return reading_for(__builtin_return_address(0));
}
