/* The dependency chain, shared by the Cython module and the launcher.
 *
 * Each instruction needs the result of the one before, so n of them take n times the
 * instruction's latency in cycles, however wide the core is. Operands are registers only:
 * some cores fold immediates at rename. */
#ifndef ABSTAT_CHAIN_H
#define ABSTAT_CHAIN_H

#include <stdint.h>
#include <time.h>

#if defined(__x86_64__)
#define CHAIN_SUPPORTED 1
#define CHAIN_ADD "add %1, %0\n\t"
#define CHAIN_MULTIPLY "imul %1, %0\n\t"
#define CHAIN_FENCE "lfence"
#elif defined(__aarch64__)
#define CHAIN_SUPPORTED 1
#define CHAIN_ADD "add %0, %0, %1\n\t"
#define CHAIN_MULTIPLY "mul %0, %0, %1\n\t"
#define CHAIN_FENCE "isb"
#else
#define CHAIN_SUPPORTED 0
#define CHAIN_ADD ""
#define CHAIN_MULTIPLY ""
#define CHAIN_FENCE ""
#endif

#define CHAIN_LINKS 64
#define CHAIN_X4(link) link link link link
#define CHAIN_TURN(link) CHAIN_X4(CHAIN_X4(CHAIN_X4(link)))

enum {
    CHAIN_OF_ADDS = 0,
    CHAIN_OF_MULTIPLIES = 1
};

static inline int64_t clock_ns(clockid_t clock) {
    const int64_t ns_per_second = 1000000000;
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * ns_per_second + now.tv_nsec;
}

static inline int64_t now_ns(void) {
    return clock_ns(CLOCK_MONOTONIC);
}

/* Lets no later instruction start until all earlier ones have finished. */
static inline void chain_fence(void) {
    __asm__ volatile(CHAIN_FENCE ::: "memory");
}

/* Nanoseconds taken by `turns` times CHAIN_LINKS dependent instructions. */
static __attribute__((noinline)) int64_t chain_time(int kind, int64_t turns) {
    /* Odd and full of bits, so that no product is zero or small enough for a shortcut. */
    uint64_t value = 0x9e3779b97f4a7c15u;
    uint64_t operand = 0xbf58476d1ce4e5b9u;
    int64_t start = now_ns();
    chain_fence();
    if (kind != CHAIN_OF_ADDS) {
        while (turns--) {
            __asm__ volatile(CHAIN_TURN(CHAIN_MULTIPLY) : "+&r"(value) : "r"(operand) : "cc");
        }
    } else {
        while (turns--) {
            __asm__ volatile(CHAIN_TURN(CHAIN_ADD) : "+&r"(value) : "r"(operand) : "cc");
        }
    }
    chain_fence();
    return now_ns() - start;
}

static inline int64_t smaller_of(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t larger_of(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t clamp(int64_t value, int64_t low, int64_t high) {
    return smaller_of(larger_of(value, low), high);
}

static inline int64_t median_of_three(int64_t a, int64_t b, int64_t c) {
    return clamp(c, smaller_of(a, b), larger_of(a, b));
}

/* The core's frequency in GHz, from about `cycles` cycles of multiplies of this latency; 0 if the
 * clock is too coarse. It is the median of three timings, so one interrupt does not count. */
static inline double chain_probe(int latency, int64_t cycles) {
    int64_t turns = cycles / (3 * CHAIN_LINKS * latency) + 1;
    /* Timing one turn gives the cost of reading the clock, and warms the code. */
    int64_t cold = chain_time(CHAIN_OF_MULTIPLIES, 1);
    int64_t warm = chain_time(CHAIN_OF_MULTIPLIES, 1);
    int64_t overhead = smaller_of(cold, warm);
    int64_t first = chain_time(CHAIN_OF_MULTIPLIES, turns + 1);
    int64_t second = chain_time(CHAIN_OF_MULTIPLIES, turns + 1);
    int64_t third = chain_time(CHAIN_OF_MULTIPLIES, turns + 1);
    int64_t elapsed = median_of_three(first, second, third) - overhead;
    if (elapsed <= 0) {
        return 0;
    }
    return (double)(turns * CHAIN_LINKS * latency) / (double)elapsed;
}

#endif
