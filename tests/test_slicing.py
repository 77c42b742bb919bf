import itertools
import signal
import sys

import pytest
from simulated import SimulatedMachine, Work, codes, normal_noise, simulate
from support import assert_all_end, lines, start, wait_until, write

from abstat.machine.linux import Linux
from abstat.machine.processes import Job, Request

TICKER = """
import os, sys, time
log = os.open("log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
start = time.process_time()
for step in range(int(sys.argv[2])):
    while time.process_time() < start + step * 0.001:
        pass
    os.write(log, sys.argv[1].encode())
"""


def test_variants_and_their_children_take_turns():
    write("ticker.py", TICKER)
    jobs = [
        Job("/bin/sh", ["sh", "-c", f"{sys.executable} -S ticker.py {name} 200; :"], {})
        for name in "ab"
    ]
    launcher = Linux().launcher()
    launcher.pin([max(Linux().allowed_cpus())])
    runs = launcher.run(Request(jobs, turn=0.004))
    launcher.close()
    (log,) = lines("log")
    assert len(list(itertools.groupby(log))) > 10
    # Had the children run on while stopped, they would have had more CPU time than turns.
    assert all(run.cpu < 1.1 * run.turns for run in runs)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_is_left_stopped(number):
    script = "echo $$ >> pids; while :; do :; done"
    program = (
        "from abstat.machine.linux import Linux; from abstat.machine.processes import *;"
        f"Linux().launcher().run(Request([Job('/bin/sh', ['sh', '-c', {script!r}], {{}})] * 2))"
    )
    process = start(program=[sys.executable, "-c", program])
    wait_until(lambda: len(lines("pids")) == 2)
    process.send_signal(number)
    process.communicate()
    assert_all_end("pids")


def test_real_commands_that_share_a_lock_are_measured_whole(as_json, work):
    locked = f"flock -n lock {work} spin 50"
    outcome = as_json("compare", locked, locked, "--slice", "--blocks", 3)
    assert outcome.code == 0 and "unsliced" in outcome.caveats


def sliced(candidate, noise=0.003, **settings):
    machine = SimulatedMachine(0.1, candidate, noise=normal_noise(1, noise))
    return simulate(machine, **{"slice": True, "blocks": 30, **settings})


def test_turns_cancel_the_drift_and_come_in_two_lengths_among_control_rounds():
    report = sliced(0.101, noise=0.1)
    (benchmark,), found = report.record.benchmarks, report.comparisons[0]
    assert {block.conditions.turn for block in benchmark.variants[0].measured} == {0.001, 0.003}
    assert len(benchmark.variants[0].with_role("control")) == 4
    assert found.n == 30 and 0.008 < found.low < found.high < 0.013 and not report.caveats


@pytest.mark.parametrize(
    ("candidate", "settings", "reason"),
    [
        (Work(0.09, sleep=0.01), {}, "sleeps or waits"),
        (Work(0.14, when_sliced=lambda turn: Work(0.135 + 2 * turn)), {}, "in short turns"),
        (Work(0.174, when_sliced=lambda turn: Work(0.14)), {}, "whole runs"),
        (Work(0.1, when_sliced=lambda turn: Work(0.1, status=1)), {}, "share a port"),
        (0.1, {"cpu": "none"}, "single pinned core"),
    ],
)
def test_what_cannot_be_sliced_is_measured_whole_with_the_reason(candidate, settings, reason):
    report = sliced(candidate, **settings)
    assert report.record.benchmarks[0].takes_turns is False and report.comparisons[0].n == 30
    assert codes(report) == ["unsliced"] and reason in report.caveats[0].text


def test_two_controls_that_agree_by_chance_do_not_end_slicing():
    def takes_turns(seed):
        machine = SimulatedMachine(0.09, 0.09, noise=normal_noise(seed, 0.05), seed=seed)
        return simulate(machine, slice=True, blocks=8, seed=seed).record.benchmarks[0].takes_turns

    assert sum(not takes_turns(seed) for seed in range(300)) <= 2


def test_variants_whose_hooks_differ_are_measured_whole(on):
    flags = "--setup", "true 1", "--setup", "true 2", "--slice", "--blocks", 3
    assert "hooks differ" in on(SimulatedMachine(0.1, 0.1))("compare", "./a", "./b", *flags).text


def test_a_variant_that_runs_out_of_turn_is_measured_whole(monkeypatch):
    run = SimulatedMachine().launcher().__class__.run

    def escaping(self, request):
        runs = run(self, request)
        return [r._replace(user=2 * r.user) for r in runs] if len(request.jobs) > 1 else runs

    monkeypatch.setattr("simulated.SimulatedLauncher.run", escaping)
    assert "out of turn" in sliced(0.1).caveats[0].text


def test_a_large_working_set_that_controls_cannot_clear_gets_a_caveat():
    assert codes(sliced(Work(0.1, rss=9_000_000), noise=0.06)) == ["slice-cache"]
    assert codes(sliced(Work(0.1), noise=0.06)) == []
