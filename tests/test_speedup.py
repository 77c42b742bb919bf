"""--min-speedup: the gate turned round."""

import numpy as np
import pytest
from bare import trial
from repositories import SUITE
from simulated import SimulatedMachine, Work, normal_noise
from support import column, commit, write

import abstat as library


def gate_of(seed, changes, noise=0.03, **plan):
    costs = [(1 / 30, (1 + change) / 30) for change in changes]
    plan = {"seed": seed, "margin": 0.02, "min_speedup": 0.03, "blocks": 200, **plan}
    return trial(costs, normal_noise(seed, noise), sequential=True, stopping="looks", **plan).gate


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [
        ([-0.06], "pass"),
        ([0, -0.06, 0], "pass"),
        ([0, 0], "fail"),
        ([-0.01], "fail"),
        ([-0.3, 0.05], "fail"),
        ([-0.03, 0], "undecided"),
    ],
)
def test_one_must_gain_and_none_may_lose(changes, outcome):
    assert gate_of(1, changes) == outcome


def test_many_rows_just_short_of_the_gain_seldom_win(trials):
    wins = [gate_of(seed, [-0.0299] * 10, blocks=40) == "pass" for seed in range(2 * trials)]
    assert np.mean(wins) <= 0.05


def test_a_true_gain_is_seldom_ruled_out(trials):
    losses = [gate_of(seed, [-0.0301], blocks=40) == "fail" for seed in range(4 * trials)]
    assert np.mean(losses) <= 0.05


def test_an_accepted_row_never_counts():
    assert gate_of(1, [-0.3, 0], accepted=("b0",)) == "fail"


def test_a_small_gain_waits_for_a_rare_slow_run(on):
    runs = iter(range(10**6))
    machine = SimulatedMachine(0.01, lambda job: 0.2 if next(runs) % 60 == 59 else 0.0094)
    assert on(machine)("compare", "./a", "./b", "--min-speedup", "3%").code != 0


def test_a_caveat_withholds_the_gain(on):
    machine = SimulatedMachine(0.01, Work(0.001, sleep=0.02))
    flags = "--min-speedup", "3%", "--metric", "cpu", "--blocks", 8
    assert on(machine)("compare", "./a", "./b", *flags).code == 3


def test_it_is_in_kernel_and_report(on, abstat):
    machine = SimulatedMachine(kernels=[lambda _, n: n * 1e-5, lambda _, n: n * 0.9e-5])
    outcome = on(machine)("kernel", "a", "b", "--min-speedup", "3%", "--export", "r.json")
    assert outcome.code == 0 and "PASS: a gain of 3% is proven in" in outcome.text
    assert abstat("report", "r.json").code == 0
    outcome = abstat("report", "r.json", "--min-speedup", "20%")
    assert outcome.code == 1 and "FAIL: a gain of 20% is ruled out" in outcome.text


def test_more_of_a_rate_is_a_gain_and_an_unknown_direction_is_undecided(abstat):
    for name, title in (("rate", "ops_per_sec"), ("score", "score")):
        column(f"old-{name}.csv", [title, 100, 101, 99, 100])
        column(f"new-{name}.csv", [title, 120, 121, 119, 120])
    assert abstat("report", "old-rate.csv", "new-rate.csv", "--min-speedup", "10%").code == 0
    assert abstat("report", "new-rate.csv", "old-rate.csv", "--min-speedup", "10%").code == 1
    assert abstat("report", "old-score.csv", "new-score.csv", "--min-speedup", "10%").code == 3


def test_it_is_in_the_api():
    result = library.compare(int, lambda: sum(range(9999)), min_speedup=0.03, max_time=0.2)
    assert result.gate == "fail"
    assert result.comparisons[0].speedup in ("fail", "undecided")  # a caveat may keep it open


def test_a_shard_cannot_rule_the_gain_out(abstat, project):
    suite = SUITE.format(name="a")
    write("abstat.toml", suite + SUITE.format(name="b").partition('built"')[2])
    commit()
    for number in "12":
        flags = "--shard", f"{number}/2", "--export", f"../{number}.json", "--blocks", 2
        assert abstat("check", "HEAD", "--min-speedup", "3%", *flags).code == 3
    assert abstat("report", "--merge", "../1.json", "../2.json").code == 1
