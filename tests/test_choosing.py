"""With no flag, abstat slices only where that helps and is shown to be safe."""

import itertools
import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from simulated import SimulatedMachine, Work, by_metric, codes, normal_noise, simulate
from support import HURRIED, column, lines, text_of, write

from abstat.machine.footprint import Footprint
from abstat.machine.linux import Linux
from abstat.machine.processes import Job


def harmless(*programs, noise=0.05, seed=1):
    machine = SimulatedMachine(*programs, noise=normal_noise(seed, noise), seed=seed)
    machine.footprint = lambda job: Footprint()
    return machine


def benchmark_of(report):
    return report.record.benchmarks[0]


def test_a_small_difference_is_sliced_and_costs_no_metric():
    report = simulate(harmless(0.1, 0.101), blocks=30)
    found = by_metric(report)
    assert found["wall"].n == 30 and 0.008 < found["wall"].low < found["wall"].high < 0.012
    assert "sliced, since" in text_of(report) and not report.caveats
    assert found["context_switches"].baseline_mean == 1


@pytest.mark.parametrize(
    ("programs", "settings", "why"),
    [
        ((0.1, 0.13), {}, "large enough"),
        ((0.1, 0.5), {}, "large enough"),
        ((0.002, 0.002), {}, "too short"),
        ((0.1, Work(0.001, sleep=0.1)), {}, "sleeps"),
        ((0.1, Work(0.09, sleep=0.01)), {}, "sleeps"),
        ((0.1, Work(0.1, rss=9_000_000)), {}, "evict"),
        ([Work(0.1, rss=300_000_000)] * 2, {}, "fit in memory"),
        ((0.1, 0.1), {"warmup": 0}, "--slice"),
        ((0.1, Work(0.09, when_sliced=lambda turn: Work(0.1))), {}, "% in whole runs"),
    ],
)
def test_whole_runs_are_chosen_with_the_reason(programs, settings, why):
    report = simulate(harmless(*programs, noise=0.02), blocks=30, **settings)
    assert benchmark_of(report).takes_turns is False and why in benchmark_of(report).method
    assert report.comparisons[0].n == 30 and "unsliced" not in codes(report)


def test_flags_and_hooks_overrule_the_choice(on):
    def method(*flags):
        run = on(harmless(0.1, 0.1))(
            "compare", "./a", "./b", "--blocks", 4, *flags, "--format", "json"
        )
        return run.json["benchmarks"][0]["mode"], run.json["benchmarks"][0].get("method", "")

    assert method()[0] == "sliced" and method("--no-slice") == ("commands", "")
    mode, why = method("--prepare", "true")
    assert mode == "commands" and "--slice" in why


def test_giving_slicing_up_does_not_double_the_time():
    machine = harmless(0.05, Work(0.055, when_sliced=lambda turn: Work(0.05)), noise=0.01)
    assert benchmark_of(simulate(machine, max_time=10)).takes_turns is False
    assert machine.time < 10.5


def test_the_choice_does_not_spoil_the_coverage():
    def trial(seed):
        return simulate(harmless(0.05, 0.0551, seed=seed), blocks=12, seed=seed)

    reports = [trial(seed) for seed in range(200)]
    assert 0.2 < np.mean([benchmark_of(r).takes_turns for r in reports]) < 0.8
    assert np.mean([r.comparisons[0].low < 0.102 < r.comparisons[0].high for r in reports]) >= 0.92


def test_helper_threads_that_are_seen_by_chance_do_not_unpin():
    runs = itertools.chain([Work(0.004, threaded=0.04)] * 3, itertools.repeat(Work(0.024)))
    machine = SimulatedMachine(lambda job: next(runs), 0.024)
    machine.distort = lambda run: run._replace(user=run.turns, ran=run.turns // 2)
    assert benchmark_of(simulate(machine, blocks=2)).cpus


def footprint(command):
    launcher = Linux().launcher()
    found = launcher.watch(Job("/bin/sh", ["sh", "-c", command], os.environ), 60, None)
    launcher.close()
    return found


@pytest.fixture
def tracing():
    if footprint("true") is None:
        pytest.skip("ptrace is refused")


@pytest.mark.parametrize(
    ("writer", "other", "clash"),
    [
        ("echo > out", "cat data > out", True),
        ("cd folder; echo > ../data", "cat data", True),
        ("echo > link", "cat data", True),
        ("echo > hard", "cat data", True),
        ("mv folder gone; mv gone folder", "cat folder/file", True),
        ("touch folder/new", "ls folder", True),
        ("touch flag", "rm -f other; test -e absent || test -e flag", True),
        ("cat data > a.out", "cat data > b.out", False),
        ("f=$(mktemp -p folder); rm $f", "cat data > /dev/null", False),
    ],
)
def test_paths_that_two_runs_share_are_seen(tracing, writer, other, clash):
    column("data", [1])
    column("folder/file", [1])
    os.symlink("data", "link")
    os.link("data", "hard")
    assert bool(footprint(writer).spoils(footprint(other))) == clash


SHARER = """
import fcntl, os, socket, sys, time
{share}
began = time.monotonic()
sum(range(500_000))
print(began, time.monotonic(), file=open(sys.argv[1], "a"))
"""


@pytest.mark.parametrize(
    ("share", "why"),
    [
        ("open('out', 'w')", "writes"),
        ("lock = open('sharer.py'); fcntl.flock(lock, fcntl.LOCK_SH)", "sharer.py, which"),
        ("port = socket.socket(socket.AF_UNIX); port.bind('\\0' + os.getcwd())", "the socket @"),
        ("socket.socket().connect_ex(('127.0.0.1', 0))", "uses a socket"),
    ],
)
def test_commands_that_share_something_never_overlap(tracing, as_json, share, why):
    write("sharer.py", SHARER.format(share=share))
    commands = [f"{sys.executable} -I -S sharer.py {log}" for log in "ab"]
    outcome = as_json("compare", *commands, "--blocks", 4)
    moments = [float(t) for line in sorted(lines("a") + lines("b")) for t in line.split()]
    assert moments == sorted(moments) and outcome.code == 0
    assert why in outcome.json["benchmarks"][0]["method"]


def test_an_overrun_is_foretold_and_a_log_hears_of_a_long_run(on, abstat):
    slow = on(SimulatedMachine(2.0, 2.0))
    assert "about 38.00 s, which is beyond" in slow("compare", "./a", "./b", "--max-time", "5s").err
    assert not slow("compare", "./a", "./b", "--max-time", "50s").err
    talkative = replace(HURRIED, log_interval=0.01)
    log = abstat("compare", "sleep 0.1", "sleep 0.1", "--blocks", 2, pacing=talkative).err
    assert "s: warming up" in log and "round 1, " in log and "% so far" in log


@pytest.mark.parametrize(("pinned_peak", "is_noted"), [(33e6, True), (39e6, False)])
def test_a_program_that_pinning_changes_is_noted(pinned_peak, is_noted):
    def chooses_by_its_cores(job):
        is_warming = len(machine.log) <= 2
        return Work(0.2, rss=int(40e6 if is_warming else pinned_peak))

    machine = SimulatedMachine(chooses_by_its_cores, Work(0.2, rss=40_000_000))
    report = simulate(machine, blocks=8, metric=("rss",), max_slowdown=0.5)
    assert ("pinning" in codes(report)) == is_noted
    assert report.gate == ("undecided" if is_noted else "pass")


@pytest.mark.parametrize(
    ("name", "is_sliced"), [("out-$(date +%s%N).txt", False), ("out-$0", True)]
)
def test_files_that_are_named_by_the_time_get_whole_runs(as_json, name, is_sliced):
    loop = "i=0; while [ $i -lt 9000 ]; do i=$((i+1)); done"
    commands = [f"sh {write(side, f'{loop}; echo > {name}')}" for side in ("1", "2")]
    (benchmark,) = as_json("compare", *commands, "--blocks", 2).json["benchmarks"]
    assert ("two at once may make the same" in benchmark["method"]) != is_sliced
