import itertools
import signal
import sys

import numpy as np
import pytest
from support import assert_all_end, lines, start, wait_until, write

from abstat.analysis.checks import find_caveats
from abstat.machine.launcher import Job, Launcher
from abstat.measure.commands.guards import disagreement
from abstat.model.record import Benchmark, Block, Metric, Record, Variant

TICKER = """
import os, sys, time
log = os.open("log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
start = time.process_time()
for step in range(int(sys.argv[2])):
    while time.process_time() < start + step * 0.001:
        pass
    os.write(log, sys.argv[1].encode())
"""


def test_variants_and_their_children_take_turns_and_finish_together():
    write("ticker.py", TICKER)
    jobs = [
        Job(
            "/bin/sh",
            ["sh", "-c", f"{sys.executable} -S ticker.py {name} {steps}; :"],
            {},
            length=steps,
        )
        for name, steps in (("a", 200), ("b", 600))
    ]
    launcher = Launcher()
    runs = launcher.run(jobs, turn=0.004)
    launcher.close()
    (log,) = lines("log")
    assert len(list(itertools.groupby(log))) > 20
    assert log.rindex("a") > 0.7 * len(log)
    # Had the children run on while stopped, they would have had more CPU time than turns.
    assert all(run.cpu < 1.1 * run.turns for run in runs)


def test_a_sliced_run_has_two_turn_lengths_and_control_rounds(as_json, work):
    outcome = as_json("compare", f"{work} spin 30", f"{work} spin 60", "--slice", "--blocks", 8)
    (benchmark,) = outcome.json["benchmarks"]
    blocks = benchmark["variants"][0]["blocks"]
    assert {b["signals"]["turn"] for b in blocks if "turn" in b["signals"]} == {0.001, 0.004}
    assert sum(b.get("aside") == "control" for b in blocks) >= 3
    assert outcome.comparison()["n"] == 8 and outcome.comparison()["verdict"] == "worse"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["sleep 0.02", "sleep 0.04"], "sleeps or waits"),
        (["true", "true", "--setup", "true 1", "--setup", "true 2"], "hooks differ"),
        (["true", "true", "--cpu", "none"], "single pinned core"),
    ],
)
def test_what_cannot_be_sliced_is_measured_whole_with_the_reason(as_json, arguments, reason):
    outcome = as_json("compare", *arguments, "--slice", "--blocks", 3)
    assert outcome.json["benchmarks"][0]["mode"] == "commands" and outcome.comparison()["n"] == 3
    assert any(reason in caveat["text"] for caveat in outcome.json["caveats"])


def test_variants_that_share_a_lock_are_measured_whole(as_json, work):
    locked = f"flock -n lock {work} spin 50"
    outcome = as_json("compare", locked, locked, "--slice", "--blocks", 3)
    assert outcome.code == 0 and "unsliced" in outcome.caveats


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_is_left_stopped(number, work):
    # The warm-up and the controls are short; the first sliced round never ends.
    script = f"echo $$ >> pids; exec {work} spin $(($(wc -l < pids) < 7 ? 40 : 99999999))"
    process = start("compare", script, script, "--slice", "--warmup", "1", "--runs-per-block", "1")
    wait_until(lambda: len(lines("pids")) >= 7)
    process.send_signal(number)
    process.communicate()
    assert_all_end("pids")


def sliced(short=1.0, long=1.0, whole=1.0, cpu_share=1.0, rss=1e6):
    """A sliced benchmark whose candidate takes this many times the baseline's time, by method."""
    rng = np.random.default_rng(1)

    def variant(name, ratios, share, memory):
        blocks = []
        for round in range(30):
            turn, ratio = [(0.001, ratios[0]), (0.004, ratios[1]), (None, ratios[2])][round % 3]
            time = 0.1 * ratio * rng.normal(1, 0.003 if turn else 0.06)
            readings = {"wall": (time,), "cpu": (time * share,), "rss": (memory,)}
            blocks.append(
                Block(
                    readings,
                    1,
                    round,
                    signals={"turn": turn} if turn else {},
                    aside=None if turn else "control",
                )
            )
        return Variant(name, tuple(blocks))

    variants = variant("a", (1, 1, 1), 1, 1e6), variant("b", (short, long, whole), cpu_share, rss)
    return Benchmark("x", variants, {"wall": Metric("s")}, mode="sliced")


def test_each_guard_objects_to_its_own_fault():
    assert disagreement(sliced(1.2, 1.2, 1.2)) is None
    assert "short turns" in disagreement(sliced(1.37, 1.44, 1.4))
    assert "whole runs" in disagreement(sliced(1.4, 1.4, 1.74))
    assert "sleeps or waits" in disagreement(sliced(cpu_share=0.9))
    assert "out of turn" in disagreement(sliced(cpu_share=1.5))


def test_a_large_working_set_that_controls_cannot_clear_gets_a_caveat():
    assert [c.code for c in find_caveats(Record((sliced(rss=9e6),)))] == ["slice-cache"]
    assert not find_caveats(Record((sliced(),)))
