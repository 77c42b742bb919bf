"""Rows and lives, for kernels and suites alike, on the simulated machine."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from simulated import SimulatedMachine, codes, normal_noise, steady
from support import text_of

from abstat.measure.executor import Budget
from abstat.measure.kernels.lives import Situation, YoungLives, long_life, young_life
from abstat.measure.kernels.scatter import Scatter
from abstat.measure.observations import Observation
from abstat.model.pacing import Pacing
from abstat.model.record import Block, Revisions
from abstat.model.specs import Settings, WorkerSuiteSpec, WorkerVariant
from abstat.project.survey.rows import list_rows, specs_with
from abstat.session import Session


def late_cost(first, calls):
    return calls * (1e-5 if first < 10_000 else 2e-5)


def measure_suite(old, new, revisions=None, pacing=None, **settings):
    machine = SimulatedMachine(kernels=[old, new], layout_noise=0.003, noise=normal_noise(1, 0.01))
    spec = WorkerSuiteSpec(name="s", tool="asv", variants=[WorkerVariant(text=t) for t in "ab"])
    session = Session(
        machine, Settings(seed=1, **settings), pacing=pacing or Pacing(), revisions=revisions
    )
    rows, _ = list_rows([spec], session)
    return session.measure(specs_with(rows)), machine


def on_time(report):
    return {c.benchmark: c for c in report.comparisons if c.metric == "wall"}


def test_a_suite_whose_first_row_has_a_late_cost_ends_after_its_blocks():
    old = {"late": steady(1e-5), "plain": steady(1e-5)}
    report, _ = measure_suite(old, {**old, "late": late_cost}, blocks=9)
    for benchmark in report.record.benchmarks:
        assert len({block.round for block in benchmark.variants[0].measured}) == 9
    found = on_time(report)
    assert codes(report) == ["ageing"] and found["s/late"].change > 0.5 and found["s/plain"].n == 9


def test_one_pair_lives_long_and_the_rest_are_the_samples():
    rows = {"row": steady(1e-4)}
    report, _ = measure_suite(rows, rows, blocks=8)
    baseline = report.record.benchmarks[0].variants[0]
    assert len({block.sample for block in baseline.measured}) == 8
    assert len({block.sample for block in baseline.with_role("old")}) == 8
    assert "one pair had a long life" in text_of(report)


def test_a_pass_says_after_how_many_calls_a_first_cost_would_be_missed():
    rows = {"row": steady(1e-4)}
    report, _ = measure_suite(rows, rows, blocks=20, max_slowdown=0.02)
    _, oldest = report.record.benchmarks[0].lives
    assert report.blind_spot.longest_life == oldest < report.blind_spot.calls
    assert f"first comes after {oldest:,} calls" in " ".join(text_of(report).split())


def slow_call_in_10_000(rng, seconds):
    return lambda _, calls: seconds * (calls + 500 * rng.binomial(calls, 1e-4))


def slow_process_in_5(rng, seconds):
    factor = 1

    def cost(first, calls):
        nonlocal factor
        if first == 0:
            factor = 1.25 if rng.random() < 0.2 else 1
        return seconds * calls * factor

    return cost


@pytest.mark.parametrize(
    ("rare", "seconds"),
    [(slow_call_in_10_000, 1e-5), (slow_process_in_5, 1e-5), (slow_process_in_5, 0.03)],
)
def test_a_rare_slowness_of_5_percent_seldom_passes(rare, seconds, trials):
    passes = 0
    for seed in range(trials // 2):
        candidate = {"row": rare(np.random.default_rng(seed), seconds)}
        report, _ = measure_suite({"row": steady(seconds)}, candidate, max_slowdown=0.02)
        passes += report.gate == "pass"
    assert passes <= stats.binom.ppf(0.99, trials // 2, 0.05)


def test_no_block_of_a_life_follows_its_own_variants_and_each_variant_begins_half_the_lives():
    rows = {"row": steady(0.004)}
    report, _ = measure_suite(rows, rows, max_time=20)
    by_life = {}
    for side, variant in enumerate(report.record.benchmarks[0].variants):
        for block in variant.measured:
            by_life.setdefault(block.life, []).append((block.start, side))
    orders = [[side for _, side in sorted(blocks)] for blocks in by_life.values()]
    assert all(len(order) > 4 and order == order[:2] * (len(order) // 2) for order in orders)
    assert np.mean([order[0] for order in orders]) == pytest.approx(0.5, abs=0.05)


def test_a_suites_time_goes_to_the_rows_that_are_still_open():
    old = dict.fromkeys(["faster", "level", "at the margin"], steady(1e-4))
    new = {**old, "faster": steady(0.7e-4), "at the margin": steady(1.02e-4)}
    report, machine = measure_suite(old, new, max_slowdown=0.02, max_time=18)
    faster, level, at_the_margin = on_time(report).values()
    assert (faster.gate, level.gate, at_the_margin.gate) == ("pass", "pass", "undecided")
    assert faster.n == 8 and at_the_margin.n > 100 and 18 <= machine.time < 18.5


@pytest.mark.parametrize(("max_time", "seconds"), [(None, 4), (2, 2)])
def test_only_a_check_with_no_limit_outlasts_its_budget(max_time, seconds):
    report, machine = measure_suite(
        {"row": steady(1e-4)},
        {"row": steady(1.02e-4)},
        Revisions("old", "new"),
        Pacing(open_ended_budget=2),
        max_slowdown=0.02,
        max_time=max_time,
    )
    assert report.gate == "undecided" and machine.time == pytest.approx(seconds, abs=0.5)


def test_a_gate_that_has_failed_does_not_wait_for_a_row_at_the_margin():
    old = dict.fromkeys(["failing", "level", "at the margin"], steady(1e-4))
    new = {**old, "failing": steady(1.3e-4), "at the margin": steady(1.02e-4)}
    report, machine = measure_suite(old, new, max_slowdown=0.02, max_time=90)
    assert [each.gate for each in on_time(report).values()] == ["fail", "pass", "undecided"]
    assert machine.time < 30


def test_a_gate_that_has_failed_does_not_wait_to_pass_a_row():
    old = dict.fromkeys(["failing", "under the margin"], steady(1e-4))
    new = {"failing": steady(1.3e-4), "under the margin": steady(1.0185e-4)}
    report, _ = measure_suite(old, new, max_slowdown=0.02, max_time=900)
    failing, under = on_time(report).values()
    assert (failing.gate, under.gate) == ("fail", "undecided") and under.n < 30


def test_a_row_that_one_side_lacks_gets_only_two_lives():
    old = {"both": steady(1e-4)}
    report, _ = measure_suite(old, {**old, "new": steady(1e-4)}, max_time=2)
    baseline, candidate = report.record.benchmarks[1].variants
    assert not baseline.blocks and len({block.life for block in candidate.measured}) == 2


def test_every_variant_is_warmed_as_long_as_the_slowest_needs_and_doubted_if_unsettled(on):
    machine = SimulatedMachine(kernels=[steady(1e-5), steady(1e-5)])
    machine.trials = {"a": {"warmup": 0.1}, "b": {"warmup": 2.0, "unsettled": True}}
    outcome = on(machine)("kernel", "a", "b", "--blocks", 8, "--max-slowdown", "5%")
    entries = [r for worker in machine.workers for r in worker.requests if r["request"] == "enter"]
    assert {entry["warmup"] for entry in entries} == {2.0}
    assert outcome.code == 3 and "b was still getting faster after 2.000 s" in outcome.text


def test_a_kernel_that_settles_late_is_not_warmed_in_the_users_tiny_blocks(on):
    def settling(first, calls):
        return calls * (2e-8 if first < 100_000 else 1e-8)

    machine = SimulatedMachine(kernels=[settling, settling])
    assert on(machine)("kernel", "a", "b", "--blocks", 8, "--runs-per-block", 2).code == 0
    last = machine.workers[-1]
    assert last.calls > 100_000 and len(last.requests) < 1000


def test_too_few_blocks_are_raised_with_a_warning(on):
    run = on(SimulatedMachine(kernels=[steady(1e-5), steady(1e-5)]))
    assert "--blocks is raised from 2 to 8" in run("kernel", "a", "b", "--blocks", 2).err
    assert not run("kernel", "a", "b", "--blocks", 8).err


USUAL = Situation(
    variants=2,
    is_in_suite=False,
    budget=Budget(10.0, None),
    budget_left=Budget(9.0, None),
    round_time=0.001,
    overhead=0.02,
    doublings=0,
)


@pytest.mark.parametrize(
    ("plan", "changes", "seconds"),
    [
        (young_life, {}, 0.02),
        (young_life, {"overhead": 0.4}, 0.4),
        (young_life, {"overhead": 9.0}, 10 / 16),
        (long_life, {}, 2.0),
        (long_life, {"budget": Budget(1.0, None)}, 0.25),
        (long_life, {"round_time": 0.5}, 0),
        (long_life, {"doublings": 1}, 4.0),
        (long_life, {"doublings": 5}, 8.0),
        (long_life, {"doublings": 1, "budget_left": Budget(3.0, None)}, 3.0),
        (long_life, {"doublings": 1, "budget_left": Budget(1.0, None)}, 0),
    ],
)
def test_the_length_of_a_life(plan, changes, seconds):
    situation = replace(USUAL, **changes)
    life = plan(situation, Pacing())
    assert (life.blocks if life else 0) * situation.round_time == pytest.approx(seconds, rel=0.02)


def test_one_long_life_is_due_before_any_verdict_and_more_if_age_matters():
    lives = YoungLives(Pacing(), Budget(10.0, None))
    assert not lives.is_due(0, 0) and lives.is_due(7, 0) and not lives.is_due(8, 1)
    lives.age_matters = True
    assert lives.is_due(8, 1)


@pytest.mark.parametrize(("luck", "noise"), [(0.02, 0.1), (0.05, 0.02)])
def test_a_life_is_as_long_as_its_noise_is_worth(luck, noise):
    rng = np.random.default_rng(1)
    scatter = Scatter()
    for number in range(2000):
        assert number >= 15 or scatter.best_length(0.4) == 0
        times = [np.ones(5), np.exp(rng.normal(0, luck) + rng.normal(0, noise, 5))]
        life = [
            Observation(side, Block({"wall": (time,)})) for side in (0, 1) for time in times[side]
        ]
        scatter.add(life, seconds=0.1)
    lengths = np.linspace(0.001, 2, 2000)
    variance_for_the_time = (luck**2 + noise**2 * 0.02 / lengths) * (0.4 + lengths)
    best = lengths[variance_for_the_time.argmin()]
    assert scatter.best_length(0.4) == pytest.approx(best, rel=0.2)
