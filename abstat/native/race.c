/* Runs each job once. Several take turns on the core; one alone is only interrupted to probe. */
#include "children.h"
#include "clock.h"
#include "counters.h"
#include "logs.h"
#include "race.h"
#include "threads.h"

#include <signal.h>
#include <unistd.h>

enum {
    /* A probe gets one cycle for each 150 ns of timed work: 0.33% of it at 2 GHz. */
    NS_PER_PROBE_CYCLE = 150,
    MIN_PROBE_CYCLES = 2400,
    MAX_PROBE_CYCLES = 150000,
    /* Turns of the chain in one call: about 13 microseconds at 3 GHz. */
    BUSY_TURNS = 200,
    /* A process inside vfork cannot stop until its child execs, so the wait is bounded. */
    STOP_PATIENCE = 1 * MS,
};

/* A linear congruential generator, with the constants of Knuth's MMIX. Its low bits are poor. */
static int64_t random_up_to(int64_t most) {
    const uint64_t multiplier = 6364136223846793005u;
    const uint64_t increment = 1442695040888963407u;
    const int poor_bits = 33;
    static uint64_t state = 1;
    state = state * multiplier + increment;
    return (int64_t)((state >> poor_bits) % (uint64_t)(most + 1));
}

static int64_t turn_length(const struct request *request, const struct run *run) {
    /* The first poll falls anywhere, so that every part of a run is as likely to be seen. */
    if (request->poll && request->job_count == 1 && run->pauses == 0) {
        return random_up_to(request->turn);
    }
    /* Within 25% of the turn, so that turns do not lock on to Linux's tick. */
    return request->turn * 3 / 4 + random_up_to(request->turn / 2);
}

/* The running job that has done least of its expected length, or -1 if all have ended. */
static int furthest_behind(const struct request *request, const struct run *runs) {
    int chosen = -1;
    double least = 0;
    for (int i = 0; i < request->job_count; i++) {
        if (runs[i].ending != RUNNING) {
            continue;
        }
        /* On a busy core the delay runs on past a turn's end; `ran` misses work in children. */
        int64_t done = larger_of(runs[i].turns - runs[i].delay, runs[i].ran);
        double progress = (double)done / request->jobs[i].length;
        if (chosen < 0 || progress < least) {
            chosen = i;
            least = progress;
        }
    }
    return chosen;
}

/* Measures the core's frequency, and takes it to have held for the time that was just timed. */
static void probe(const struct request *request, struct run *run, int64_t timed) {
    int64_t start = now_ns();
    int64_t cycles = clamp(timed / NS_PER_PROBE_CYCLE, MIN_PROBE_CYCLES, MAX_PROBE_CYCLES);
    double ghz = chain_probe(request->latency, cycles);
    if (ghz > 0) {
        run->cycles += ghz * timed;
        run->probed += timed;
    }
    run->probing += now_ns() - start;
}

/* Spins, to warm the core or to keep it warm. */
void keep_busy(int64_t duration) {
    int64_t end = now_ns() + duration;
    while (now_ns() < end) {
        chain_time(CHAIN_OF_MULTIPLIES, BUSY_TURNS);
    }
}

/* Starts or resumes a run, lets it have one turn, and does the accounts. `paused_at` is when the
 * last turn ended, and is moved on to the end of this one. */
static void take_turn(const struct request *request, const struct job *job, struct run *run,
                      int64_t *paused_at) {
    if (run->stopped && !child_has_stopped(run)) {
        run->missed_stops++;
    }
    int64_t cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t start = now_ns();
    if (!run->pid) {
        child_spawn(job, run, !request->hook);
        clock_start(run, start);
    } else if (run->stopped) {
        clock_resume(run);
        kill(-run->pid, SIGCONT);
        run->stopped = false;
    } else {
        run->overlap += start - *paused_at;
    }
    if (run->ending != RUNNING) {
        return;
    }

    int64_t due = start + turn_length(request, run);
    child_wait(run, due);
    /* Stopped even when it is the last one left: the cost of turns stays in proportion. */
    if (run->ending == RUNNING && (request->job_count > 1 || request->stop)) {
        clock_end_turn(run);
        if (request->poll) {
            threads_poll(run, request->poll, now_ns() - start);
        }
        kill(-run->pid, SIGSTOP);
        run->stopped = true;
        child_wait(run, now_ns() + STOP_PATIENCE);
    } else if (run->ending == RUNNING) {
        clock_take_out_delay(run);
    }
    if (run->ending != RUNNING) {
        clock_close(run);
    }
    *paused_at = now_ns();

    bool unfinished = run->ending == RUNNING;
    run->overhead += clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    run->turns += *paused_at - start;
    if (unfinished) {
        run->pauses++;
    }
    if (request->poll && unfinished && !run->stopped) {
        threads_poll(run, request->poll, request->turn + *paused_at - due);
    }
    if (request->latency) {
        probe(request, run, *paused_at - start);
    }
    if (unfinished && request->stop) {
        keep_busy(request->stop); /* a sleep would let the core cool */
    }
    if (job->trim) {
        run->logged += log_trim(run->fds[STDERR_FILENO]);
    }
    if (unfinished && !request->hook) {
        pid_t running_group = run->stopped ? 0 : run->pid;
        *paused_at += children_suspend(running_group);
    }
    if (run->stopped || !unfinished) {
        threads_read_delay(run);
    }
    if (request->hook) {
        children_reap_strays(run->pid);
    }
    if (unfinished && request->timeout && run->turns + run->overlap >= request->timeout) {
        run->ending = TIMED_OUT;
    }
}

/* Runs each of the request's jobs once, and fills in its place in `runs`. If one does not come to
 * its own end, the rest are cancelled. */
void race(const struct request *request, struct run *runs) {
    bool own_groups = !request->hook;
    for (int i = 0; i < request->job_count; i++) {
        runs[i] = (struct run){.schedstat = -1};
        child_open_streams(&request->jobs[i], &runs[i]);
        clock_open(&request->jobs[i], &runs[i], request->sleepless);
    }
    int64_t paused_at = 0;
    int last = 0;
    while (true) {
        int next = furthest_behind(request, runs);
        if (next < 0) {
            break;
        }
        last = next;
        struct run *run = &runs[next];
        take_turn(request, &request->jobs[next], run, &paused_at);
        if (run->ending == EXITED) {
            child_reap(run, own_groups);
        } else if (run->ending != RUNNING) {
            break;
        }
        if (run->stopped || run->ending == EXITED) {
            counters_charge(run);
        }
    }
    for (int i = 0; i < request->job_count; i++) {
        clock_close(&runs[i]);
        if (runs[i].ending == RUNNING) {
            runs[i].ending = CANCELLED;
        }
        if (runs[i].ending != EXITED) {
            child_reap(&runs[i], own_groups);
        }
    }
    if (!request->hook) {
        children_sweep(&runs[last], 0);
    }
}
