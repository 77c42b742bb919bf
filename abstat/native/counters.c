/* Hardware counters for one run. They are opened on the launcher, disabled; the child inherits
 * them, and its exec turns them on. */
#include "launcher.h"

#ifdef __linux__
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fds[MAX_EVENTS], opened;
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

void counters_open(const struct request *request) {
    while (allowed != NOT_COUNTED && !open_all(request))
        allowed = allowed == COUNTED ? COUNTED_USER : NOT_COUNTED;
}

enum counting counters_close(uint64_t counts[MAX_EVENTS]) {
    enum counting result = opened ? allowed : NOT_COUNTED;
    for (int i = 0; i < opened; i++) {
        struct { uint64_t value, enabled, running; } reading = {0};
        /* A counter that shared its hardware saw only part of the run. */
        if (read(fds[i], &reading, sizeof reading) != sizeof reading || !reading.value ||
            reading.running < reading.enabled)
            result = NOT_COUNTED;
        counts[i] = reading.value;
        close(fds[i]);
    }
    opened = 0;
    return result;
}
#else
void counters_open(const struct request *request) { (void)request; }

enum counting counters_close(uint64_t counts[MAX_EVENTS]) {
    (void)counts;
    return NOT_COUNTED;
}
#endif
