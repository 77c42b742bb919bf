/* Preloaded into one untimed run, to make the program's clocks of CPU time run too fast.
 *
 * A program that works until it has used so much CPU time then does less. Holding the run would not
 * show that, since no CPU time passes while a program is stopped. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

enum {
    HASTE = 3,
    SECOND = 1000000000,
    MICROSECONDS = 1000000, /* in a second */
};

clock_t clock(void) {
    __typeof__(clock) *real = dlsym(RTLD_NEXT, "clock");
    return HASTE * real();
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    static __typeof__(clock_gettime) *real;
    if (!real) {
        real = dlsym(RTLD_NEXT, "clock_gettime");
    }
    int result = real(clock, time);
    if (result == 0 && (clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)) {
        int64_t nanoseconds = HASTE * (time->tv_sec * (int64_t)SECOND + time->tv_nsec);
        *time = (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
    }
    return result;
}

static void hasten(struct timeval *time) {
    int64_t microseconds = HASTE * (time->tv_sec * (int64_t)MICROSECONDS + time->tv_usec);
    *time = (struct timeval){microseconds / MICROSECONDS, microseconds % MICROSECONDS};
}

#ifndef __GLIBC__
typedef int __rusage_who_t;
#endif

int getrusage(__rusage_who_t who, struct rusage *usage) {
    __typeof__(getrusage) *real = dlsym(RTLD_NEXT, "getrusage");
    int result = real(who, usage);
    if (result == 0) {
        hasten(&usage->ru_utime);
        hasten(&usage->ru_stime);
    }
    return result;
}
