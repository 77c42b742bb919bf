/* Keeps a run's own clock, which stands still while the run is stopped or others have the core. */
#include "clock.h"
#include "threads.h"
#include "vdso.h"

#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* Waking a process and being woken take this long, and are charged to neither. */
    UNACCOUNTED = 50 * US,
};

/* A struct own_clock is reached through a descriptor: its file's, or the Go program's memory. */
static int64_t read_latest(const struct run_clock *clock) {
    int64_t latest = 0;
    off_t place = clock->address + offsetof(struct own_clock, latest);
    if (pread(clock->fd, &latest, sizeof latest, place) != sizeof latest) {
        return 0; /* the program has ended, or has executed another */
    }
    return latest;
}

/* Sets the clock going from the time that the run has had, which readings may have overtaken. */
static void set_going(struct run_clock *clock) {
    int64_t latest = read_latest(clock);
    clock->was_read |= latest != 0;
    clock->launcher_cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    clock->going_since = now_ns();
    /* Readings between checks run a little ahead. The clock waits for those, and forgets none. */
    int64_t tolerated = clock->is_checked ? CHECK_EVERY : 0;
    clock->time = clamp(clock->time, latest - tolerated, clock->going_since);
    int64_t offset = clock->going_since - clock->time;
    off_t place = clock->address + offsetof(struct own_clock, offset);
    ssize_t written = pwrite(clock->fd, &offset, sizeof offset, place);
    (void)written; /* as for reading */
}

/* Tells the run's processes whose CPU time to check their readings against in the next turn. */
static void plan_checks(struct run_clock *clock) {
    struct own_clock shared = {.ahead_of_cpu = clock->time - clock->cpu};
    clock->is_checked = clock->was_ready && clock->family.count <= MOST_CHECKED_PROCESSES;
    for (int i = 0; clock->is_checked && i < clock->family.count; i++) {
        shared.processes[i] = clock->family.pids[i];
    }
    size_t first = offsetof(struct own_clock, ahead_of_cpu);
    const char *tail = (const char *)&shared + first;
    ssize_t written = pwrite(clock->fd, tail, sizeof shared - first, clock->address + first);
    (void)written; /* as for reading */
}

/* Makes a clock ready for a run that is about to be spawned, if its job is to have one. */
void clock_open(const struct job *job, struct run *run, bool is_sleepless) {
    struct run_clock *clock = &run->clock;
    clock->fd = -1;
    clock->is_sleepless = is_sleepless;
    if (job->clock == PRELOADED_CLOCK) {
        clock->fd = open(job->clock_file, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        struct own_clock fresh = {0};
        if (pwrite(clock->fd, &fresh, sizeof fresh, 0) != sizeof fresh) {
            clock_close(run);
        }
    }
}

/* Called in the child, before its exec. True if the launcher must then call clock_install. */
bool clock_ask_for_stop(const struct job *job) {
    return job->clock == VDSO_CLOCK && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0;
}

/* Gives a Go program its clock while it is stopped at its exec, and lets it go, untraced. */
void clock_install(struct run *run) {
    siginfo_t info = {0};
    waitid(P_PID, run->pid, &info, WEXITED | WSTOPPED | WNOWAIT);
    if (info.si_code != CLD_TRAPPED) {
        return;
    }
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/mem", (int)run->pid);
    run->clock.fd = open(path, O_RDWR | O_CLOEXEC);
    run->clock.address = vdso_install(run->pid, run->clock.fd);
    if (!run->clock.address) {
        clock_close(run);
    }
    ptrace(PTRACE_DETACH, run->pid, 0, 0);
    run->exec_stops++;
}

/* Notes that the run was spawned at this time. Its clock starts level with the real one. */
void clock_start(struct run *run, int64_t start) {
    struct run_clock *clock = &run->clock;
    clock->start = start;
    clock->time = start;
    clock->going_since = start;
    clock->launcher_cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    family_of_one(run->pid, &clock->family);
    clock->was_ready = true;
    if (clock->fd >= 0 && clock->is_sleepless) {
        plan_checks(clock);
    }
}

/* Called just before a stopped run goes on. */
void clock_resume(struct run *run) {
    struct run_clock *clock = &run->clock;
    if (clock->fd < 0) {
        return;
    }
    set_going(clock);
    if (clock->is_sleepless) {
        plan_checks(clock);
    }
}

/* Called just before a run is stopped. If it was ready throughout, its time is its CPU time. */
void clock_end_turn(struct run *run) {
    struct run_clock *clock = &run->clock;
    if (clock->fd < 0) {
        return;
    }
    int64_t wall = now_ns() - clock->going_since;
    int64_t cpu = family_cpu_time(&clock->family) - clock->cpu;
    int64_t in_launcher = clock_ns(CLOCK_THREAD_CPUTIME_ID) - clock->launcher_cpu;
    bool cpu_is_all = cpu + in_launcher >= wall - UNACCOUNTED;
    if (!cpu_is_all) {
        /* It slept, or had children that are not counted, or another's work had the core. */
        int64_t signature = clock->family.signature;
        family_poll(run->pid, &clock->family);
        cpu_is_all = clock->family.is_awake && clock->family.signature == signature;
    }
    clock->was_ready = cpu_is_all;
    clock->time += cpu_is_all ? cpu : wall;
    clock->cpu = family_cpu_time(&clock->family);
}

/* Called now and then for a run that is never stopped, and may sleep. Only its main thread's wait
 * for the core is taken out, less what its other threads may have caused. */
void clock_take_out_delay(struct run *run) {
    struct run_clock *clock = &run->clock;
    if (clock->fd < 0) {
        return;
    }
    clock->was_read |= read_latest(clock) != 0;
    threads_read_delay(run);
    int64_t in_other_threads = larger_of(0, family_cpu_time(&clock->family) - run->ran);
    int64_t taken = run->delay - in_other_threads - clock->delay_seen;
    if (taken < UNACCOUNTED || clock->has_had_children) {
        return;
    }
    struct family now;
    family_poll(run->pid, &now);
    clock->has_had_children = now.signature != clock->family.signature;
    if (!clock->has_had_children) {
        clock->delay_seen += taken;
        clock->time += now_ns() - clock->going_since - taken;
        set_going(clock);
    }
}

/* Lets go of a run's clock. If the run read it, `own_time` is how far it went. */
void clock_close(struct run *run) {
    struct run_clock *clock = &run->clock;
    if (clock->fd < 0) {
        return;
    }
    if (clock->start && (clock->was_read || read_latest(clock))) {
        /* What the readers took out of the last turn is unknown here, so that turn is left out. */
        int64_t last_turn = clock->is_checked ? 0 : now_ns() - clock->going_since;
        run->own_time = clock->time + last_turn - clock->start;
    }
    close(clock->fd);
    clock->fd = -1;
}
