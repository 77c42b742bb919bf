/* Preloaded into a job and its descendants, to give them the job's own clock.
 *
 * Linux knows only the real clock, so a deadline on the job's own clock would lie in its past, and
 * a wait for it would spin. Each such deadline is therefore moved by the offset. The offset may
 * grow during the wait, so a wait that ends early is taken up again. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "../own_clock.h"

enum {
    SECOND = 1000000000,
    /* Dates are beyond this many seconds, and no machine has been up for as long: 25 years. */
    EARLIEST_DATE = 800000000,
    SYSCALL_ARGUMENTS = 6,
};

/* As clock_getcpuclockid gives it, without that function's system call. */
#define CPU_CLOCK_OF(pid) ((clockid_t)(~(unsigned)(pid) << 3 | 2))

/* Declares `real`, the function that this library's one of the same name stands in front of. */
#define FIND_REAL(name)                                                                            \
    static __typeof__(name) *real;                                                                 \
    if (!real) {                                                                                   \
        real = dlsym(RTLD_NEXT, #name);                                                            \
    }

static struct own_clock *shared;
static bool has_started;

/* As getenv, which cannot be used: bash has one of its own, which is not ready yet. */
static const char *variable(const char *prefix) {
    size_t length = __builtin_strlen(prefix);
    for (char **entry = environ; entry && *entry; entry++) {
        if (__builtin_strncmp(*entry, prefix, length) == 0) {
            return *entry + length;
        }
    }
    return NULL;
}

/* If the file cannot be opened, the program keeps the real clock. */
static void open_clock(const char *path) {
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *page = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (page != MAP_FAILED) {
        shared = page;
    }
}

__attribute__((constructor)) static void start(void) {
    int saved_errno = errno;
    const char *clock_file = variable(CLOCK_VARIABLE "=");
    if (clock_file && !shared) {
        open_clock(clock_file);
    }
    has_started = environ != NULL;
    errno = saved_errno;
}

/* Python's workers are forked from a parent that has no clock, and names each child's. */
__attribute__((constructor)) static void start_in_children(void) {
    if (!variable(CLOCK_VARIABLE "=")) {
        pthread_atfork(NULL, NULL, start);
    }
}

/* Another library's constructor may run before this one's, and keep its reading as an origin. */
static bool has_own_clock(void) {
    if (!has_started) {
        start();
    }
    return shared != NULL;
}

static int64_t nanoseconds(const struct timespec *time) {
    return time->tv_sec * (int64_t)SECOND + time->tv_nsec;
}

static struct timespec timespec_of(int64_t time) {
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

static int real_clock_gettime(clockid_t clock, struct timespec *time) {
    FIND_REAL(clock_gettime)
    return real(clock, time);
}

/* Whether this process has reaped a child since it last asked. */
static bool has_reaped_child(void) {
    static long faults_seen;
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    bool has_reaped = children.ru_minflt != faults_seen;
    faults_seen = children.ru_minflt;
    return has_reaped;
}

/* The job's time by its CPU time, or INT64_MAX if a process has come or gone in this turn. */
static int64_t time_by_cpu(void) {
    int saved_errno = errno;
    pid_t self = getpid();
    int64_t total = shared->ahead_of_cpu;
    bool is_listed = false;
    bool all_are_there = true;
    for (int i = 0; i < MOST_CHECKED_PROCESSES && shared->processes[i]; i++) {
        struct timespec time = {0};
        all_are_there &= real_clock_gettime(CPU_CLOCK_OF(shared->processes[i]), &time) == 0;
        is_listed |= shared->processes[i] == self;
        total += nanoseconds(&time);
    }
    errno = saved_errno;
    if (is_listed && all_are_there && !has_reaped_child()) {
        return total;
    }
    shared->processes[0] = 0;
    return INT64_MAX;
}

/* The real clock less the offset, which is raised first if other work has had the core. */
static int64_t time_by_offset(void) {
    while (true) {
        struct timespec time;
        int64_t offset = shared->offset;
        real_clock_gettime(CLOCK_MONOTONIC, &time);
        if (offset != shared->offset) {
            continue; /* a stop between the readings has paired an old offset with a new time */
        }
        int64_t now = nanoseconds(&time) - offset;
        if (!shared->processes[0] || now < shared->check_due) {
            return now;
        }
        int64_t by_cpu = time_by_cpu();
        int64_t other_work = by_cpu < now ? now - by_cpu : 0;
        if (atomic_compare_exchange_strong(&shared->offset, &offset, offset + other_work)) {
            shared->check_due = now - other_work + CHECK_EVERY;
            return now - other_work;
        }
    }
}

static int64_t own_now(void) {
    int64_t now = time_by_offset();
    int64_t latest = shared->latest;
    while (now > latest) {
        if (atomic_compare_exchange_weak(&shared->latest, &latest, now)) {
            return now;
        }
    }
    return latest;
}

/* The date, and the time since boot, stay true: files and certificates need them. */
static bool is_own(clockid_t clock) {
    bool is_monotonic =
        clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_MONOTONIC_COARSE;
    return is_monotonic && has_own_clock();
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!is_own(clock)) {
        return real_clock_gettime(clock, time);
    }
    *time = timespec_of(own_now());
    return 0;
}

/* Whether a deadline is on the job's own clock. Some calls do not say which clock they use, but
 * its size does. One that is not valid is left for the real function to refuse. */
static bool is_own_deadline(const struct timespec *deadline) {
    return deadline && deadline->tv_sec >= 0 && deadline->tv_sec < EARLIEST_DATE &&
           deadline->tv_nsec >= 0 && deadline->tv_nsec < SECOND && has_own_clock();
}

static struct timespec on_real_clock(const struct timespec *deadline) {
    return timespec_of(nanoseconds(deadline) + shared->offset);
}

static bool has_passed(const struct timespec *deadline) {
    return own_now() >= nanoseconds(deadline);
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                    struct timespec *left) {
    FIND_REAL(clock_nanosleep)
    if (!is_own(clock) || !(flags & TIMER_ABSTIME) || !is_own_deadline(time)) {
        return real(clock, flags, time, left);
    }
    int error;
    do {
        struct timespec moved = on_real_clock(time);
        error = real(clock, flags, &moved, left);
    } while (error == 0 && !has_passed(time));
    return error;
}

/* Waiting again could miss a signal. A spurious wake-up is allowed, and has the caller look. */
static int condition_result(int error, const struct timespec *deadline) {
    if (error == ETIMEDOUT && !has_passed(deadline)) {
        return 0;
    }
    return error;
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                           const struct timespec *deadline) {
    static __typeof__(pthread_cond_timedwait) *real;
#ifdef __GLIBC__
    if (!real) { /* dlsym could give the version for programs from before 2003 */
        real = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
    }
#endif
    if (!real) {
        real = dlsym(RTLD_NEXT, "pthread_cond_timedwait");
    }
    if (!is_own_deadline(deadline)) {
        return real(condition, mutex, deadline);
    }
    struct timespec moved = on_real_clock(deadline);
    return condition_result(real(condition, mutex, &moved), deadline);
}

/* These are here even if the C library that builds this lacks them, since a wheel is built on an
 * old one and runs on new ones. */
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *deadline) {
    FIND_REAL(pthread_cond_clockwait)
    if (!is_own(clock) || !is_own_deadline(deadline)) {
        return real(condition, mutex, clock, deadline);
    }
    struct timespec moved = on_real_clock(deadline);
    return condition_result(real(condition, mutex, clock, &moved), deadline);
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline) {
    FIND_REAL(sem_clockwait)
    if (!is_own(clock) || !is_own_deadline(deadline)) {
        return real(semaphore, clock, deadline);
    }
    int result;
    do {
        struct timespec moved = on_real_clock(deadline);
        result = real(semaphore, clock, &moved);
    } while (result != 0 && errno == ETIMEDOUT && !has_passed(deadline));
    return result;
}

/* Defines a function that takes a lock by a deadline, and returns an error number. */
#define LOCK_BY_DEADLINE(name, lock_type)                                                          \
    int name(lock_type *lock, clockid_t clock, const struct timespec *deadline) {                  \
        FIND_REAL(name)                                                                            \
        if (!is_own(clock) || !is_own_deadline(deadline)) {                                        \
            return real(lock, clock, deadline);                                                    \
        }                                                                                          \
        int error;                                                                                 \
        do {                                                                                       \
            struct timespec moved = on_real_clock(deadline);                                       \
            error = real(lock, clock, &moved);                                                     \
        } while (error == ETIMEDOUT && !has_passed(deadline));                                     \
        return error;                                                                              \
    }

LOCK_BY_DEADLINE(pthread_mutex_clocklock, pthread_mutex_t)
LOCK_BY_DEADLINE(pthread_rwlock_clockrdlock, pthread_rwlock_t)
LOCK_BY_DEADLINE(pthread_rwlock_clockwrlock, pthread_rwlock_t)

/* A timer cannot be taken up again, so it may fire early. A caller that minds sets it anew. */
static struct itimerspec timer_on_real_clock(const struct itimerspec *setting, bool is_absolute) {
    struct itimerspec moved = *setting;
    const struct timespec *deadline = &setting->it_value;
    if (is_absolute && is_own_deadline(deadline) && nanoseconds(deadline) != 0) {
        moved.it_value = on_real_clock(deadline);
    }
    return moved;
}

int timerfd_settime(int fd, int flags, const struct itimerspec *setting, struct itimerspec *old) {
    FIND_REAL(timerfd_settime)
    struct itimerspec moved = timer_on_real_clock(setting, flags & TFD_TIMER_ABSTIME);
    return real(fd, flags, &moved, old);
}

int timer_settime(timer_t timer, int flags, const struct itimerspec *setting,
                  struct itimerspec *old) {
    static __typeof__(timer_settime) *real;
#ifdef __GLIBC__
    if (!real) { /* as for pthread_cond_timedwait */
        real = dlvsym(RTLD_NEXT, "timer_settime", "GLIBC_2.3.3");
    }
#endif
    if (!real) {
        real = dlsym(RTLD_NEXT, "timer_settime");
    }
    struct itimerspec moved = timer_on_real_clock(setting, flags & TIMER_ABSTIME);
    return real(timer, flags, &moved, old);
}

static bool waits_for_a_deadline(long futex_operation) {
    return (futex_operation & ~FUTEX_PRIVATE_FLAG) == FUTEX_WAIT_BITSET;
}

/* Rust's and C++'s standard libraries wait on futexes this way, and some read the clock so. */
long syscall(long number, ...) {
    FIND_REAL(syscall)
    long args[SYSCALL_ARGUMENTS];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < SYSCALL_ARGUMENTS; i++) {
        args[i] = va_arg(list, long);
    }
    va_end(list);
    if (number == SYS_clock_gettime && is_own((clockid_t)args[0])) {
        return clock_gettime((clockid_t)args[0], (struct timespec *)args[1]);
    }
    const struct timespec *deadline = (const struct timespec *)args[3];
    if (number != SYS_futex || !waits_for_a_deadline((int)args[1]) || !is_own_deadline(deadline)) {
        return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
    }
    long result;
    do {
        struct timespec moved = on_real_clock(deadline);
        result = real(number, args[0], args[1], args[2], &moved, args[4], args[5]);
    } while (result != 0 && errno == ETIMEDOUT && !has_passed(deadline));
    return result;
}
