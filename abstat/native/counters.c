/* Hardware counters for one run of each job. They are opened on the launcher, disabled; the child inherits
 * them, and its exec turns them on. */
#include "launcher.h"

#ifdef __linux__
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fds[MAX_EVENTS], opened;
static uint64_t charged[MAX_EVENTS];
static enum counting allowed = COUNTED;

static bool open_all(const struct request *request) {
    for (opened = 0; opened < request->event_count; opened++) {
        struct perf_event_attr event = {
            .size = sizeof event,
            .type = request->events[opened][0],
            .config = request->events[opened][1],
            .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .disabled = 1,
            .inherit = 1,
            .enable_on_exec = 1,
            .exclude_hv = 1,
            .exclude_kernel = allowed == COUNTED_USER,
        };
        fds[opened] = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (fds[opened] < 0) {
            while (opened) close(fds[--opened]);
            return false;
        }
    }
    return true;
}

/* The kernel swaps a parent's counters with those of a child that inherited them all. The first
 * job's exec would then use up enable_on_exec for the rest. One uninherited counter prevents it. */
static void keep_own_counters(void) {
    static bool done;
    struct perf_event_attr dummy = {
        .size = sizeof dummy, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1, .exclude_kernel = 1, .exclude_hv = 1,
    };
    if (!done) syscall(SYS_perf_event_open, &dummy, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    done = true;
}

void counters_open(const struct request *request) {
    while (allowed != NOT_COUNTED && !open_all(request))
        allowed = allowed == COUNTED ? COUNTED_USER : NOT_COUNTED;
    if (opened) keep_own_counters();
    for (int i = 0; i < MAX_EVENTS; i++) charged[i] = 0;
}

/* One job runs at a time, so whatever has been counted since the last call is this run's. */
void counters_charge(struct run *run) {
    run->counting = opened ? allowed : NOT_COUNTED;
    for (int i = 0; i < opened; i++) {
        struct { uint64_t value, enabled, running; } reading = {0};
        /* A counter that shared its hardware saw only part of the run. */
        if (read(fds[i], &reading, sizeof reading) != sizeof reading || !reading.value ||
            reading.running < reading.enabled)
            run->counting = NOT_COUNTED;
        run->counts[i] += reading.value - charged[i];
        charged[i] = reading.value;
    }
}

void counters_close(void) {
    while (opened) close(fds[--opened]);
}
#else
void counters_open(const struct request *request) { (void)request; }
void counters_charge(struct run *run) { (void)run; }
void counters_close(void) {}
#endif
