"""A stopped program's clock stands still. Work is set in CPU time, so no test needs speed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

import pytest
from simulated import SimulatedLauncher, SimulatedMachine, Work, simulate
from support import ROOT, lines, needs_two_cores, write

from abstat.machine.linux import Linux
from abstat.machine.own_clock import with_own_clock
from abstat.machine.processes import Job, Request

TIMEKEEPER = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define IS(word, name) !strcmp(word, name)
static double ms(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}
static double own(void) { return ms(CLOCK_MONOTONIC); }
static double cpu(void) { return ms(CLOCK_THREAD_CPUTIME_ID); }
static double amount;
/* Computes for `amount` ms, and gives the number of 5 ms periods that it saw end. */
static void *compute(void *unused) {
    long periods = 0;
    double last = own(), due = last + 5;
    for (double end = cpu() + amount; cpu() < end;) {
        double now = own();
        if (now < last) exit(9);
        if (now >= due) { periods++; due = now + 5; }
        last = now;
    }
    return (void *)periods;
}
static void wait_until(const char *how, struct timespec *deadline) {
    if (IS(how, "sleep")) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, deadline, 0);
    if (IS(how, "futex")) syscall(SYS_futex, &(int){0}, FUTEX_WAIT_BITSET, 0, deadline, 0, ~0);
    if (IS(how, "semaphore")) sem_clockwait(&(sem_t){0}, CLOCK_MONOTONIC, deadline);
    if (IS(how, "condition")) {
        pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        pthread_condattr_t attributes;
        pthread_cond_t condition;
        pthread_condattr_init(&attributes);
        pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
        pthread_cond_init(&condition, &attributes);
        pthread_mutex_lock(&mutex);
        while (pthread_cond_timedwait(&condition, &mutex, deadline) != ETIMEDOUT) {}
    }
}
int main(int argc, char **argv) {
    const char *mode = argv[1];
    amount = atof(argv[2]);
    double began = own(), date = ms(CLOCK_REALTIME);
    pthread_t thread;
    if (IS(mode, "thread")) { pthread_create(&thread, 0, compute, 0); pthread_join(thread, 0); }
    if (IS(mode, "child") && !fork()) execl(argv[0], argv[0], "silent", argv[2], (char *)0);
    if (IS(mode, "child")) wait(0);
    if (IS(mode, "main") || IS(mode, "silent")) compute(0);
    if (IS(mode, "thread") || IS(mode, "child") || IS(mode, "main"))
        printf("own %f date %f\n", own() - began, ms(CLOCK_REALTIME) - date);
    if (IS(mode, "wait")) {
        compute(0);
        double from = own(), used = cpu();
        long long end = (from + 20) * 1e6;
        wait_until(argv[3], &(struct timespec){end / 1000000000, end % 1000000000});
        printf("own %f cpu %f\n", own() - from, cpu() - used);
    }
    if (IS(mode, "brief")) {
        double least = 1e9;
        for (int i = 0; i < 10; i++) {
            for (double end = cpu() + 3; cpu() < end;) {}
            double from = own();
            if (!fork()) { for (double end = cpu() + amount; cpu() < end;) {} _exit(0); }
            wait(0);
            double took = own() - from;
            if (took < least) least = took;
        }
        printf("least %f\n", least);
    }
    double waited = 0; /* for the core, which a busy machine adds to the program's own time */
    if (IS(mode, "periods")) {
        long periods = (long)compute(0);
        fscanf(fopen("/proc/self/schedstat", "r"), "%*f %lf", &waited);
        fprintf(fopen(argv[3], "a"), "%f\n", periods - waited / 5e6);
    }
    if (IS(mode, "search")) {
        while (own() < began + amount) {}
        fscanf(fopen("/proc/self/schedstat", "r"), "%*f %lf", &waited);
        fprintf(fopen(argv[3], "a"), "%f\n", cpu() + waited / 1e6);
    }
    return 0;
}
"""
GO_TIMEKEEPER = """package main

import ("fmt"; "os"; "sync"; "syscall"; "time")

func cpu() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	began := time.Now()
	var group sync.WaitGroup
	for range os.Args {
		group.Add(1)
		go func() {
			defer group.Done()
			for last := began; cpu() < 40*time.Millisecond; {
				now := time.Now()
				if now.Before(last) { os.Exit(9) }
				last = now
			}
		}()
	}
	group.Wait()
	if len(os.Args) == 1 { time.Sleep(time.Millisecond) }
	fmt.Println("own", time.Since(began).Milliseconds(), "date", time.Now().UnixMilli()-began.UnixMilli())
}
"""
ROUNDS = ("--blocks", 4, "--runs-per-block", 1)


@pytest.fixture(scope="module")
def timekeeper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timekeeper")
    (folder / "t.c").write_text(TIMEKEEPER)
    subprocess.run(["cc", "-O1", "-pthread", "-o", "t", "t.c"], cwd=folder, check=True)
    return str(folder / "t")


@pytest.fixture(scope="module")
def go_timekeeper(tmp_path_factory):
    if not shutil.which("go"):
        pytest.skip("Go is not installed")
    folder = tmp_path_factory.mktemp("go")
    (folder / "t.go").write_text(GO_TIMEKEEPER)
    subprocess.run(["go", "build", "-o", "t", "t.go"], cwd=folder, check=True)
    return str(folder / "t")


def with_long_stops(*argv, turn=0.001, stop=0.009, sleepless=False):
    """The figures that a program prints when it is held for a while after each short turn."""
    output = Path("printed").absolute()
    job = with_own_clock(Job(argv[0], argv, dict(os.environ), stdout=str(output)), Path.cwd())
    request = Request([job], turn=turn, stop=stop, sleepless=sleepless, timeout=60)
    launcher = Linux().launcher()
    try:
        launcher.pin([min(os.sched_getaffinity(0))])
        (run,) = launcher.run(request)
    finally:
        launcher.close()
    assert run.status == 0  # 9 says that its clock ran backwards
    words = output.read_text().split()
    return dict(zip(words[::2], map(float, words[1::2]), strict=True)), run


@pytest.mark.parametrize("where", ["main", "thread", "child"])
def test_stops_are_hidden_from_the_monotonic_clock_and_not_from_the_date(timekeeper, where):
    figures, run = with_long_stops(timekeeper, where, "30")
    assert figures["own"] > 25
    assert figures["date"] - figures["own"] > 8 * (run.pauses - 5) > 0


def test_go_gets_its_clock_without_the_c_library(go_timekeeper):
    figures, run = with_long_stops(go_timekeeper)
    if not run.own_time:
        pytest.skip("this system does not let a program's vDSO be changed")
    assert figures["own"] > 25
    assert figures["date"] - figures["own"] > 4 * run.pauses > 0


@pytest.fixture
def neighbour(timekeeper):
    """Other work, on the core that with_long_stops uses."""
    process = subprocess.Popen([timekeeper, "silent", "60000"])
    os.sched_setaffinity(process.pid, [min(os.sched_getaffinity(0))])
    yield
    process.kill()
    process.wait()


@pytest.mark.parametrize("program", ["timekeeper", "go_timekeeper"])
def test_other_work_is_hidden_from_a_program_that_keeps_reading_the_clock(
    request, neighbour, program
):
    argv = (request.getfixturevalue(program), "main", "40")
    figures, run = with_long_stops(*argv, turn=0.01, stop=1e-6, sleepless=True)
    if not run.own_time:
        pytest.skip("this system does not let a program's vDSO be changed")
    assert 30 < figures["own"] < run.cpu / 1e6 + 5


def test_a_child_that_lives_within_a_turn_is_not_taken_for_other_work(timekeeper):
    figures, _ = with_long_stops(timekeeper, "brief", "0.3", stop=1e-6, sleepless=True)
    assert figures["least"] >= 0.3


EARLY_READER = """
#include <time.h>
double origin;
double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}
__attribute__((constructor)) static void start(void) { origin = now(); }
"""
SINCE_ORIGIN = r"""
#include <stdio.h>
#include <time.h>
#include <unistd.h>
extern double origin, now(void);
int main(int count, char **words) {
    if (count == 1) return printf("since %f\n", now() - origin) < 0;
    while (clock() < CLOCKS_PER_SEC / 50) {}
    return execl(words[0], words[0], (char *)0);
}
"""


def test_a_library_that_reads_the_clock_as_it_loads_gets_the_same_one(scratch):
    """Node.js takes its origin so, and its `performance.now()` would wrap round."""
    library, program = str(scratch / "libearly.so"), str(scratch / "early")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", library, write("l.c", EARLY_READER)], check=True
    )
    subprocess.run(["cc", "-o", program, write("m.c", SINCE_ORIGIN), library], check=True)
    figures, _ = with_long_stops(program, "after stops")
    assert figures["since"] >= 0


@pytest.mark.parametrize("how", ["sleep", "futex", "semaphore", "condition"])
def test_a_wait_for_a_deadline_lasts_until_it_and_does_not_spin(timekeeper, how):
    figures, _ = with_long_stops(timekeeper, "wait", "10", how)
    assert figures["own"] >= 19.99 and figures["cpu"] < 10


@needs_two_cores
def test_goroutines_that_share_a_core_get_a_caveat(go_timekeeper, as_json):
    core = max(os.sched_getaffinity(0))
    command = ("compare", f"{go_timekeeper} 2", go_timekeeper, "--cpu", core, *ROUNDS)
    # On a busy machine, a short run may get only the caveat on other work.
    for _ in range(10):
        caveats = as_json(*command).caveats
        if "threads" in caveats or "disturbed" not in caveats:
            break
    assert "threads" in caveats


def sliced_rounds_of(outcome, log):
    """What a variant logged in its last runs, which took turns."""
    assert outcome.json["benchmarks"][0]["mode"] == "sliced"
    return [float(line) for line in lines(log)[-4:]]


def test_a_job_that_is_due_every_5_ms_runs_no_more_often_in_turns(timekeeper, as_json):
    commands = [f"{timekeeper} periods 40 {log}" for log in "ab"]
    outcome = as_json("compare", *commands, "--slice", *ROUNDS)
    assert median(sliced_rounds_of(outcome, "b")) <= 8


def test_a_search_that_is_limited_by_time_gets_all_of_it_in_turns(timekeeper, as_json):
    commands = [f"{timekeeper} search 60 {log}" for log in "ab"]
    outcome = as_json("compare", *commands, "--slice", *ROUNDS)
    assert median(sliced_rounds_of(outcome, "b")) > 55


def self_timed(as_json, timekeeper, clock):
    commands = [f"{timekeeper} main {milliseconds}" for milliseconds in (20, 30)]
    return as_json("compare", *commands, "--extract", f"cost={clock} ([\\d.]+)", "--slice", *ROUNDS)


def test_figures_from_the_monotonic_clock_take_turns(timekeeper, as_json):
    outcome = self_timed(as_json, timekeeper, "own")
    assert outcome.json["benchmarks"][0]["method"] == "sliced, each on a clock of its own"
    assert outcome.comparison("cost")["change"] > 0.25


def test_figures_from_the_date_get_whole_runs(timekeeper, as_json):
    (benchmark,) = self_timed(as_json, timekeeper, "date").json["benchmarks"]
    assert "a clock that abstat cannot stop" in benchmark["unsliced"]
    for variant, least in zip(benchmark["variants"], (20, 30), strict=True):
        assert all("turn" not in block["signals"] for block in variant["blocks"])
        assert all(block["readings"]["cost"][0] >= least for block in variant["blocks"])


def method_for_figures(figure):
    """`figure(is_sliced, sliced_runs)` is what either side prints."""
    sliced_runs = 0

    def report(job, is_sliced):
        nonlocal sliced_runs
        sliced_runs += is_sliced
        Path(job.stdout).write_text(f"took {figure(is_sliced, sliced_runs)}")
        return Work(0.03, when_sliced=lambda turn: report(job, True))

    machine = SimulatedMachine(*[lambda job: report(job, False)] * 2)
    measured = simulate(machine, blocks=30, slice=True, extract={"took": r"took (\d+)"})
    (benchmark,) = measured.record.benchmarks
    return benchmark.unsliced or benchmark.method


def test_figures_that_turns_double_get_whole_runs():
    assert "200.0 in turns, and 100.0 in whole runs" in method_for_figures(
        lambda is_sliced, _: 200 if is_sliced else 100
    )


def test_a_core_that_halves_its_speed_after_the_first_controls_keeps_its_turns():
    assert "sliced" in method_for_figures(lambda _, sliced_runs: 200 if sliced_runs else 100)


@pytest.mark.parametrize(("figure", "power"), [("cost", 1), ("throughput", -1)])
@pytest.mark.parametrize(("in_turns", "keeps_turns"), [(1, True), (6, False)])
def test_other_work_in_the_controls_is_not_held_against_turns(figure, power, in_turns, keeps_turns):
    """A program that keeps reading its clock sees other work in whole runs, and none in turns."""

    def report(job, slowness):
        Path(job.stdout).write_text(f"took {1000 * slowness**power}")
        return Work(0.3, when_sliced=lambda turn: report(job, in_turns))

    machine = SimulatedMachine(*[lambda job: report(job, 2)] * 2, neighbour=lambda time: 0.5)
    machine.distort = lambda run: run._replace(own_time=run.turns if run.sleeps == 1 else run.cpu)
    measured = simulate(machine, blocks=30, slice=True, extract={figure: r"took ([\d.]+)"})
    assert (measured.record.benchmarks[0].unsliced is None) == keeps_turns


def test_figures_from_the_date_are_found_out_where_a_busy_core_makes_each_turn_long(monkeypatch):
    run = SimulatedLauncher._run

    def run_by_the_date(self, request, index, slowness):
        done = run(self, request._replace(turn=10 * request.turn), index, slowness)
        by_date = done.turns + done.pauses * request.stop * 1e9
        Path(request.jobs[index].stdout).write_text(f"took {by_date:.0f}")
        return done

    monkeypatch.setattr(SimulatedLauncher, "_run", run_by_the_date)
    report = simulate(SimulatedMachine(0.1, 0.1), blocks=4, slice=True, extract={"t": r"(\d+)"})
    assert "such as the date" in report.record.benchmarks[0].unsliced


def test_a_library_that_is_built_on_an_old_system_has_every_timed_wait():
    write("old.h", "#include <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 28\n")
    source = ROOT / "abstat/native/preload/clock.c"
    subprocess.run(["cc", "-w", "-D_GNU_SOURCE", "-include", "old.h", "-c", source], check=True)
    defined = subprocess.run(["nm", "--defined-only", "clock.o"], capture_output=True, text=True)
    assert {"sem_clockwait", "pthread_cond_clockwait"} <= set(defined.stdout.split())


def test_results_take_turns_unless_both_sides_write_one_file(timekeeper, as_json):
    write("bench", f'{timekeeper} main 20 | awk \'{{print "BenchmarkA 1", $2, "ns/op"}}\' >$1')
    printing = as_json(
        "compare", *["sh bench /dev/stdout"] * 2, "--results", "-", "--slice", *ROUNDS
    )
    assert printing.json["benchmarks"][0]["method"] == "sliced, each on a clock of its own"
    writing = as_json("compare", *["sh bench out"] * 2, "--results", "out", "--slice", *ROUNDS)
    assert "all write their results to out" in writing.json["benchmarks"][0]["unsliced"]


# It notes how long it had to wait for each call, which is at least the other's 30 ms.
PAUSES = """
import time
last = None
def f(log):
    global last
    if last:
        print(time.monotonic() - last[0], time.time() - last[1], file=open(log, "a"))
    time.sleep(0.03)
    last = time.monotonic(), time.time()
"""


def test_a_kernels_cache_does_not_age_while_the_other_kernel_runs(as_json):
    write("k.py", PAUSES)
    inits = ("--init", "args = ['a']", "--init", "args = ['b']")
    outcome = as_json(
        "kernel", "k.py:f", "k.py:f", *inits, "--python", sys.executable, "--blocks", 8
    )
    assert outcome.code == 0
    pauses = [tuple(map(float, line.split())) for line in lines("b")]
    assert median(date - own for own, date in pauses if date > 0.03) > 0.029
