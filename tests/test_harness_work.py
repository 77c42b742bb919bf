"""The length of a harness's runs, for rows whose costs are given by a formula."""

import random

import pytest

from abstat.measure.harnesses.lengths import (
    Costs,
    TrialRun,
    costs_by_iterations,
    costs_by_time,
    for_all_variants,
)
from abstat.model.pacing import Pacing

PACING = Pacing()
START_UP = 0.003


class Row:
    """`timed` gives the seconds that so many iterations report."""

    def __init__(self, timed, untimed=0.0, noise=lambda: 1.0):
        self.timed = timed
        self.untimed = untimed
        self.noise = noise
        self.elapsed = 0.0

    def __call__(self, work):
        count = work.iterations or 1
        while work.iterations is None and self.timed(count) < work.seconds:
            count += 1 + count // 10
        timed = self.noise() * self.timed(count)
        elapsed = START_UP + timed + count * self.untimed
        self.elapsed += elapsed
        return TrialRun(timed / count, elapsed)


def work_of(row, find=costs_by_iterations):
    costs = find(row, PACING.long_life / 2, PACING)
    return costs.work_for(max(PACING.shortest_life, costs.usual_seconds(2, 32, PACING)))


def filling_a_cache(count):
    misses = min(count, 20_000)
    return 3e-6 * misses + 1e-7 * (count - misses)


@pytest.mark.parametrize("cost", [1e-9, 1e-6, 1e-3])
def test_a_steady_row_gets_short_runs_on_a_machine_that_drifts(cost):
    rng = random.Random(1)
    for _ in range(100):
        row = Row(lambda count: cost * count, noise=lambda: rng.uniform(1, 1.4))
        assert cost * work_of(row).iterations == pytest.approx(0.02, rel=0.6)
        assert row.elapsed < 1.5


@pytest.mark.parametrize("cost", [3e-8, 5e-8, 1e-7, 1e-6, 2e-5, 5e-4, 1e-3, 4e-3])
def test_a_core_that_doubles_its_speed_between_trials_leaves_the_runs_short(cost):
    rng = random.Random(1)
    for _ in range(100):
        row = Row(lambda count: cost * count, noise=lambda: rng.choice([1, 2.1]))
        assert cost * work_of(row).iterations < 0.03


def test_a_set_up_that_drift_slows_is_not_taken_for_a_cost_of_each_iteration():
    set_ups = iter([0.5])

    def row(work):
        return TrialRun(1e-6, next(set_ups, 1.0) + 1e-6 * work.iterations)

    assert 1e-6 * costs_by_iterations(row, 0.5, PACING).work_for(0.02).iterations > 0.015


def test_one_stall_does_not_lengthen_the_runs():
    noises = iter([1, 1, 5])
    row = Row(lambda count: 1e-6 * count, noise=lambda: next(noises, 1))
    assert work_of(row).seconds == PACING.shortest_life


@pytest.mark.parametrize("once", [0.001, 0.009])
def test_a_cost_that_is_paid_once_is_a_small_share_of_a_run(once):
    work = work_of(Row(lambda count: once + 1e-6 * count))
    assert once / (1e-6 * work.iterations) == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize("find", [costs_by_iterations, costs_by_time])
def test_a_row_that_fills_a_cache_runs_as_long_as_its_author_would_run_it(find):
    assert work_of(Row(filling_a_cache), find).seconds == 1
    assert work_of(Row(lambda count: 1e-7 * count), find).seconds == PACING.shortest_life


def test_a_row_that_mostly_stops_its_timer_is_bounded_by_the_time_it_takes():
    row = Row(lambda count: 2e-7 * count, untimed=180e-6)
    assert 180e-6 * work_of(row).iterations == pytest.approx(0.2, rel=0.1)
    assert row.elapsed < 1


@pytest.mark.parametrize(("cost", "iterations"), [(0.3, 3), (5.0, 1), (1e-15, 10**9)])
def test_the_slowest_and_the_emptiest_rows_end(cost, iterations):
    row = Row(lambda count: cost * count)
    assert work_of(row).iterations == iterations
    assert row.elapsed < 11


@pytest.mark.parametrize(("start_up", "budget", "seconds"), [(2, 300, 1.0), (2, 3.2, 0.1)])
def test_a_run_that_mostly_starts_up_gets_more_work(start_up, budget, seconds):
    assert Costs(start_up).usual_seconds(2, budget, PACING) == pytest.approx(seconds)


def test_a_slow_row_makes_several_iterations_if_the_budget_allows():
    costs = Costs(start_up=0.002, iteration=0.06)
    works = [costs.work_for(costs.usual_seconds(2, budget, PACING)) for budget in (32, 1.6)]
    assert [work.iterations for work in works] == [5, 1]


@pytest.mark.parametrize(("ratio", "seconds"), [(1, 0.015), (6, 0.09), (1000, 0.25)])
def test_a_far_quicker_side_still_gets_a_run_that_is_not_all_cold(ratio, seconds):
    sides = [Costs(iteration=ratio * 1e-7), Costs(iteration=1e-7)]
    assert for_all_variants(sides, PACING).least_work == pytest.approx(seconds)
