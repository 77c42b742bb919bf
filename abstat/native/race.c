/* Runs each job once. Several take turns on the core; one alone is only interrupted to probe. */
#include "launcher.h"

#include <signal.h>

enum {
    /* A probe gets one cycle for each 150 ns of timed work: 0.33% of it at 2 GHz. */
    NS_PER_PROBE_CYCLE = 150,
    MIN_PROBE_CYCLES = 2400,
    MAX_PROBE_CYCLES = 150000,
    /* A process inside vfork cannot stop until its child execs, so the wait is bounded. */
    STOP_PATIENCE = 1 * MS,
};

static int64_t random_up_to(int64_t most) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int64_t)((state >> 33) % (uint64_t)(most + 1));
}

static int64_t turn_length(const struct request *request, const struct run *run) {
    /* The first look falls anywhere, so that every part of a run is as likely to be seen. */
    if (request->look && request->job_count == 1 && !run->pauses) return random_up_to(request->turn);
    /* Within 25% of the turn, so that turns do not lock on to the kernel's tick. */
    return request->turn * 3 / 4 + random_up_to(request->turn / 2);
}

static int furthest_behind(const struct request *request, const struct run *runs) {
    int chosen = -1;
    double least = 0;
    for (int i = 0; i < request->job_count; i++) {
        if (runs[i].ending != RUNNING) continue;
        /* On a busy core the delay runs on past a turn's end; `ran` misses work in children. */
        int64_t done = runs[i].turns - runs[i].delay;
        double progress = (double)(done > runs[i].ran ? done : runs[i].ran) / request->jobs[i].length;
        if (chosen < 0 || progress < least) chosen = i, least = progress;
    }
    return chosen;
}

static void probe(const struct request *request, struct run *run, int64_t timed) {
    int64_t cycles = timed / NS_PER_PROBE_CYCLE, start = now_ns();
    cycles = cycles < MIN_PROBE_CYCLES ? MIN_PROBE_CYCLES : cycles;
    cycles = cycles > MAX_PROBE_CYCLES ? MAX_PROBE_CYCLES : cycles;
    double ghz = chain_probe(request->latency, cycles);
    if (ghz > 0) run->cycles += ghz * timed, run->probed += timed;
    run->probing += now_ns() - start;
}

static void take_turn(const struct request *request, const struct job *job, struct run *run,
                      int64_t *paused_at) {
    int64_t cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID), start = now_ns();
    if (!run->pid) child_spawn(job, run, !request->hook);
    else if (run->stopped) kill(-run->pid, SIGCONT), run->stopped = false;
    else run->overlap += start - *paused_at;
    if (run->ending != RUNNING) return;

    int64_t due = start + turn_length(request, run);
    child_wait(run, due);
    /* Stopped even when it is the last one left: the cost of turns stays in proportion. */
    if (run->ending == RUNNING && request->job_count > 1) {
        if (request->look) threads_look(run, request->look, now_ns() - start);
        kill(-run->pid, SIGSTOP);
        run->stopped = true;
        child_wait(run, now_ns() + STOP_PATIENCE);
    }
    *paused_at = now_ns();
    run->overhead += clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    run->turns += *paused_at - start;
    run->pauses += run->ending == RUNNING;
    if (request->look && run->ending == RUNNING && !run->stopped)
        threads_look(run, request->look, request->turn + *paused_at - due);
    if (request->latency) probe(request, run, *paused_at - start);
    if (job->trim) run->logged += log_trim(run->fds[2]);
    if (run->ending == RUNNING && !request->hook)
        *paused_at += children_suspend(run->stopped ? 0 : run->pid);
    if (run->stopped || run->ending != RUNNING) child_read_delay(run);
    if (request->hook) children_reap_strays(run->pid);
    if (run->ending == RUNNING && request->timeout && run->turns + run->overlap >= request->timeout)
        run->ending = TIMED_OUT;
}

void race(const struct request *request, struct run *runs) {
    for (int i = 0; i < request->job_count; i++) {
        runs[i] = (struct run){.schedstat = -1};
        child_open_streams(&request->jobs[i], &runs[i]);
    }
    int64_t paused_at = 0;
    int next, last = 0;
    while ((next = furthest_behind(request, runs)) >= 0) {
        struct run *run = &runs[last = next];
        take_turn(request, &request->jobs[next], run, &paused_at);
        if (run->ending == EXITED) child_reap(run, !request->hook);
        else if (run->ending != RUNNING) break;
        if (run->stopped || run->ending == EXITED) counters_charge(run);
    }
    for (int i = 0; i < request->job_count; i++) {
        if (runs[i].ending == RUNNING) runs[i].ending = CANCELLED;
        if (runs[i].ending != EXITED) child_reap(&runs[i], !request->hook);
    }
    if (!request->hook) children_sweep(&runs[last], 0);
}
