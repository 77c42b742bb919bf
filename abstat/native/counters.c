/* Hardware counters for one run of each job. They are opened on the launcher, disabled; the child
 * inherits them, and its exec turns them on. */
#include "counters.h"

#ifdef __linux__
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fds[MAX_EVENTS];
static int opened;                   /* how many of them */
static uint64_t charged[MAX_EVENTS]; /* each one's value when it was last read */
static enum counting allowed = COUNTED;

/* On this process, on any core, and in no group. */
static int open_event(struct perf_event_attr *event) {
    return syscall(SYS_perf_event_open, event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool open_all(const struct request *request) {
    for (opened = 0; opened < request->event_count; opened++) {
        struct perf_event_attr event = {
            .size = sizeof event,
            .type = request->events[opened].type,
            .config = request->events[opened].config,
            .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .disabled = 1,
            .inherit = 1,
            .enable_on_exec = 1,
            .exclude_hv = 1,
            .exclude_kernel = allowed == COUNTED_USER,
        };
        fds[opened] = open_event(&event);
        if (fds[opened] < 0) {
            counters_close();
            return false;
        }
    }
    return true;
}

/* Linux swaps a parent's counters with those of a child that inherited them all. The first
 * job's exec would then use up enable_on_exec for the rest. One uninherited counter prevents it. */
static void keep_own_counters(void) {
    static bool done;
    struct perf_event_attr dummy = {
        .size = sizeof dummy,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    if (!done) {
        open_event(&dummy);
    }
    done = true;
}

/* Opens the request's counters, for the runs that start next. If Linux refuses, it counts user mode
 * alone from then on, or failing that nothing. */
void counters_open(const struct request *request) {
    while (allowed != NOT_COUNTED && !open_all(request)) {
        if (allowed == COUNTED) {
            allowed = COUNTED_USER;
        } else {
            allowed = NOT_COUNTED;
        }
    }
    if (opened > 0) {
        keep_own_counters();
    }
    for (int i = 0; i < MAX_EVENTS; i++) {
        charged[i] = 0;
    }
}

/* Adds to a run whatever has been counted since the last call: only one job runs at a time. */
void counters_charge(struct run *run) {
    run->counting = opened > 0 ? allowed : NOT_COUNTED;
    for (int i = 0; i < opened; i++) {
        struct {
            uint64_t value;
            uint64_t enabled;
            uint64_t running;
        } reading = {0};
        ssize_t size = read(fds[i], &reading, sizeof reading);
        /* A counter that shared its hardware saw only part of the run. */
        bool is_partial = reading.running < reading.enabled;
        if (size != sizeof reading || reading.value == 0 || is_partial) {
            run->counting = NOT_COUNTED;
        }
        run->counts[i] += reading.value - charged[i];
        charged[i] = reading.value;
    }
}

/* Closes whichever counters are open. */
void counters_close(void) {
    while (opened > 0) {
        opened--;
        close(fds[opened]);
    }
}
#else
/* Other systems count nothing. */
void counters_open(const struct request *request) {
    (void)request;
}
void counters_charge(struct run *run) {
    (void)run;
}
void counters_close(void) {}
#endif
