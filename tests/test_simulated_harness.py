"""A harness's rows on the simulated machine: their length, their turns and their shared process."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from simulated import codes, normal_noise
from simulated_harness import Formulas, HarnessMachine, check_harness, steady

from abstat.analysis.reports import report_on
from abstat.tools.harness import ShortcutFailed


def two_phases(early, late):
    """An iteration's cost in microseconds: for the first 0.1 s of the baseline, and later."""
    return lambda count: 1e-6 * (early * min(count, 1000) + late * max(0, count - 1000))


def check(candidate, seed=1, luck=0.005, **settings):
    machine = HarnessMachine(
        {"row": steady(1e-4)}, {"row": candidate}, layout_noise=luck, seed=seed
    )
    return check_harness(machine, seed=seed, **settings)


@pytest.mark.parametrize(("failures", "gives_up"), [({2, 25, 26}, False), ({25, 26, 27}, True)])
def test_a_shortcut_that_fails_by_chance_is_tried_again(monkeypatch, failures, gives_up):
    runs = itertools.count()
    read = Formulas.read

    def failing(self, rows, output, scratch):
        if next(runs) in failures:
            raise ShortcutFailed("by chance")
        return read(self, rows, output, scratch)

    monkeypatch.setattr(ShortcutFailed, "retries", 2)
    monkeypatch.setattr(Formulas, "read", failing)
    monkeypatch.setattr(
        Formulas, "plainer", lambda self, row: row.model_copy(update={"remark": "plain"})
    )
    report = check(steady(1.1e-4), blocks=12)
    assert report.comparisons[0].n == 12
    assert report.comparisons[0].change == pytest.approx(0.1, abs=0.01)
    assert ("plain" in report.record.benchmarks[0].method) == gives_up


def is_lengthened(report):
    return "long runs" in report.record.benchmarks[0].method


# The second change is 0.8 in a second of the candidate's work, and 0.9 in one of the baseline's.
@pytest.mark.parametrize("settings", [{"blocks": 8}, {}])
@pytest.mark.parametrize(
    ("early", "late", "gate", "change"),
    [(130, 70, "pass", -0.24), (100, 200, "fail", 0.85), (130, 130, "fail", 0.3)],
)
def test_the_verdict_is_that_of_long_runs(early, late, gate, change, settings):
    report = check(two_phases(early, late), max_slowdown=0.02, **settings)
    assert report.gate == gate and report.comparisons[0].n >= 8
    assert report.comparisons[0].change == pytest.approx(change, abs=0.08)
    assert is_lengthened(report) == (early != late)


@pytest.mark.parametrize("luck", [0.004, 0.02, 0.07])
def test_noise_seldom_changes_the_method(luck, trials):
    reports = [check(steady(1.1e-4), seed, luck, blocks=12) for seed in range(trials)]
    are_changed = [is_lengthened(r) or not r.record.benchmarks[0].takes_turns for r in reports]
    assert sum(are_changed) <= 0.04 * trials


@pytest.mark.parametrize("late", [78, 127])
def test_a_change_that_comes_late_is_seen_through_usual_noise(late, trials):
    reports = [
        check(two_phases(100, late), seed, 0.02, max_slowdown=0.02) for seed in range(trials)
    ]
    assert sum(map(is_lengthened, reports)) >= 0.95 * trials


def test_a_row_that_agrees_costs_one_long_round():
    (benchmark,) = check(steady(1e-4), blocks=30).record.benchmarks
    assert len(benchmark.variants[0].with_role("old")) == 1


def test_turns_that_hide_a_slowdown_are_given_up():
    rows = {"row": steady(1e-4)}, {"row": steady(1.06e-4)}
    machine = HarnessMachine(*rows, in_turns=(1.06, 1), layout_noise=0.005)
    report = check_harness(machine, max_slowdown=0.02)
    assert report.gate == "fail" and "in whole runs" in report.record.benchmarks[0].method


def test_unlike_peaks_get_the_caveat_of_turns_until_the_controls_clear_it():
    def checked(**settings):
        rows = [{"row": steady(1e-4)}] * 2
        machine = HarnessMachine(*rows, peaks=(8e6, 15e6), noise=normal_noise(1, 0.05))
        return check_harness(machine, max_slowdown=0.02, **settings)

    brief = checked(blocks=8)
    assert brief.record.benchmarks[0].takes_turns
    assert codes(brief) == ["slice-cache"] and brief.gate == "undecided"
    assert checked().gate == "pass"


@pytest.mark.parametrize(("share", "gate"), [(0.003, "pass"), (0.3, "undecided")])
def test_other_work_beside_one_side_is_weighed_against_a_run_and_not_an_iteration(share, gate):
    record = check(steady(1e-4), max_slowdown=0.02).record
    (benchmark,) = record.benchmarks
    baseline, candidate = benchmark.variants
    blocks = []
    for block in candidate.blocks:
        conditions = replace(block.conditions, excluded=share * block.conditions.span)
        blocks.append(replace(block, conditions=conditions))
    variants = (baseline, replace(candidate, blocks=tuple(blocks)))
    report = report_on(replace(record, benchmarks=(replace(benchmark, variants=variants),)))
    assert report.gate == gate
    assert ("provoked" in codes(report)) == (gate == "undecided")


def test_rows_that_share_a_process_are_each_judged_and_stop_when_they_are_decided():
    old = {"level": steady(1e-4), "slower": steady(1e-4)}
    machine = HarnessMachine(old, {**old, "slower": steady(1.5e-4)}, layout_noise=0.01)
    level, slower = check_harness(machine, process="one", max_slowdown=0.02).comparisons
    assert (level.gate, slower.gate) == ("pass", "fail") and slower.n == 8 < level.n


def test_a_row_that_only_the_candidate_has_gets_two_rounds():
    old = {"both": steady(1e-4)}
    report = check_harness(HarnessMachine(old, {**old, "new": steady(1e-4)}), blocks=8)
    baseline, candidate = report.record.benchmarks[1].variants
    assert not baseline.blocks and len(candidate.measured) == 2


@pytest.mark.parametrize("other_work", [0, 0.6])
def test_threads_after_a_long_set_up_keep_their_cores(other_work):
    rows = [{"row": steady(1e-4)}] * 2
    machine = HarnessMachine(*rows, neighbour=lambda time: other_work)
    machine.set_up, machine.is_threaded = 0.2, True
    assert not check_harness(machine, blocks=2).record.benchmarks[0].cpus


def test_a_runtimes_idle_threads_on_a_busy_machine_do_not_unpin_a_row():
    machine = HarnessMachine(*[{"row": steady(1e-4)}] * 2, neighbour=lambda time: 0.6)
    machine.distort = lambda run: run._replace(looks_crowded=run.looks)
    assert check_harness(machine, blocks=2).record.benchmarks[0].cpus


def test_a_quick_row_waits_for_calls_and_lives_and_not_for_150_runs():
    machine = HarnessMachine({"row": steady(1e-6)}, {"row": steady(1e-6)}, layout_noise=0.003)
    report = check_harness(machine, max_slowdown=0.02)
    spot = report.blind_spot
    assert report.gate == "pass" and 15 <= spot.lives < 25
    assert spot.calls == pytest.approx(20_000 * spot.lives, rel=0.3)
    assert (spot.one_life_in, spot.one_call_in) == (spot.lives // 3, spot.calls // 3)
    blocks = report.record.benchmarks[0].variants[0].blocks
    assert spot.longest_life == max(block.calls or 0 for block in blocks) > 4 * 20_000


def rare_slow_calls(rng, seconds):
    """One call in 10,000 is slow enough to add 5% to the mean."""
    return lambda count: seconds * (count + 500 * rng.binomial(count, 1e-4))


def rare_slow_processes(rng, seconds):
    """One process in five is slow enough to add 5% to the mean."""
    return lambda count: seconds * count * (1.25 if rng.random() < 0.2 else 1)


@pytest.mark.parametrize("rare", [rare_slow_calls, rare_slow_processes])
@pytest.mark.parametrize("seconds", [1e-6, 1e-5])
def test_a_rare_slowness_seldom_passes(rare, seconds, trials):
    passes = 0
    for seed in range(trials):
        candidate = rare(np.random.default_rng(seed), seconds)
        sides = {"row": steady(seconds)}, {"row": candidate}
        machine = HarnessMachine(*sides, layout_noise=0.003, seed=seed)
        passes += check_harness(machine, seed=seed, max_slowdown=0.02).gate == "pass"
    assert passes <= stats.binom.ppf(0.99, trials, 0.05)
