/* Shortens Catch2's study of the clock, which costs each process 2 s and 300 MB.
 *
 * Before its first benchmark, Catch2 reads the clock 10001 times in a loop, and doubles that
 * until a loop lasts long enough. It does so twice. Here, the reading that ends each of those two
 * loops is moved forward, so the first try is enough. No other reading is touched. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

#define SECOND 1000000000

enum {
    READINGS_IN_A_LOOP = 10001,
    LOOPS = 2
};

static _Atomic int loops_ended;

/* The time that the program is to see. `caller` is the code that asks. */
static int64_t reading_for(const void *caller) {
    static __thread const void *last_caller;
    static __thread int64_t streak; /* readings in a row by the last caller */
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = time.tv_sec * (int64_t)SECOND + time.tv_nsec;
    if (loops_ended == LOOPS) {
        return now;
    }
    if (caller == last_caller) {
        streak++;
        return now;
    }
    if (streak == READINGS_IN_A_LOOP) {
        loops_ended++;
        now += SECOND;
    }
    last_caller = caller;
    streak = 1;
    return now;
}

/* std::chrono::steady_clock::now, in libstdc++ and in libc++. */
int64_t _ZNSt6chrono3_V212steady_clock3nowEv(void) {
    return reading_for(__builtin_return_address(0));
}

int64_t _ZNSt3__16chrono12steady_clock3nowEv(void) {
    return reading_for(__builtin_return_address(0));
}
