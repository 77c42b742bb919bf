"""The scheduler and the analysis against a known truth."""

import csv
import itertools
import math
import random

import numpy as np
import pytest
from simulated import (
    SimulatedExecutor,
    SimulatedMachine,
    by_metric,
    laptop_ghz,
    normal_noise,
    simulate,
)
from support import SHARED, needs_shared

from abstat.errors import AbstatError
from abstat.measure.executor import draw_rounds
from abstat.model.record import Block
from abstat.render.report_text import report_text

RUN = 1.2e9  # cycles: 30 rounds then span the laptop's first two long phases


def laptop(cycles, **settings):
    return SimulatedExecutor(
        SimulatedMachine(laptop_ghz), cycles, normal_noise(3, 0.005), **settings
    )


def test_timing_all_of_a_then_all_of_b_reports_the_drift():
    executor = laptop((RUN, RUN))
    a, b = ([executor.run_block(v).readings["wall"][0] for _ in range(30)] for v in (0, 1))
    assert np.mean(b) / np.mean(a) - 1 > 0.10


def test_alternating_reports_no_difference_and_no_caveat():
    report = simulate(laptop((RUN, RUN)), blocks=30)
    assert {c.verdict for c in report.comparisons} == {"inconclusive"}
    assert not report.caveats
    assert "no difference found; any is between" in " ".join(report_text(report).split())


def test_an_inconclusive_run_says_what_would_narrow_it():
    report = simulate(SimulatedExecutor(SimulatedMachine(), (1.5e8, 1.5e8)), blocks=100)
    assert "about 30 s more" in report_text(report) and "--slice" in report_text(report)


def test_a_true_two_percent_is_recovered():
    found = by_metric(simulate(laptop((RUN, 1.02 * RUN)), blocks=30))
    for metric in ("wall", "cycles"):
        assert found[metric].verdict == "worse"
        assert found[metric].low < 0.02 < found[metric].high < 0.035


def test_a_variant_that_lowers_its_own_clock():
    report = simulate(laptop((RUN, RUN), own_clock=(1, 0.87)), blocks=30)
    found = by_metric(report)
    assert found["wall"].change == pytest.approx(1 / 0.87 - 1, abs=0.015)
    assert found["cycles"].verdict == "inconclusive"
    assert [caveat.code for caveat in report.caveats] == ["clocks-differ"]


def test_the_text_fits_eighty_columns_and_ends_on_the_answer():
    text = report_text(simulate(laptop((RUN, 1.1 * RUN, RUN / 2)), blocks=30), verbose=True)
    assert max(map(len, text.splitlines())) <= 80
    assert text.rpartition("\n\n")[2].startswith("b is 10.")


@pytest.mark.parametrize("variants", [2, 3, 5])
def test_rounds_form_latin_squares_that_follow_the_seed(variants):
    def orders(seed):
        rounds = draw_rounds(variants, random.Random(seed))
        return [round.order for round in itertools.islice(rounds, 20 * variants)]

    for square in np.array(orders(1)).reshape(20, variants, variants):
        assert all(sorted(line) == list(range(variants)) for line in (*square, *square.T))
    assert orders(1) == orders(1) != orders(2)


def test_with_no_count_it_fills_the_budget_but_takes_at_least_eight_rounds():
    for cycles, rounds in ((1.5e8, 100), (3e10, 8)):
        report = simulate(SimulatedExecutor(SimulatedMachine(), (cycles, cycles)), max_time=9.99)
        assert report.comparisons[0].n == rounds


def test_disturbed_rounds_are_retaken_and_stay_in_the_record():
    executor = laptop((RUN, RUN), lost=lambda time: 0.5 if 3 < time < 6 else 0)
    report = simulate(executor, blocks=30)
    retaken = [b for b in report.record.benchmarks[0].variants[0].blocks if b.aside == "retaken"]
    assert report.comparisons[0].n == 30
    assert retaken and f"{len(retaken)} retaken" in report_text(report)
    assert not report.caveats


def test_a_slow_round_is_never_set_aside_for_its_value():
    executor = SimulatedExecutor(
        SimulatedMachine(), (RUN, RUN), lambda time: 50 if time == 0 else 1
    )
    variants = simulate(executor, blocks=10).record.benchmarks[0].variants
    assert all(len(variant.kept) == len(variant.blocks) == 10 for variant in variants)


def test_a_machine_that_is_always_busy_gets_a_caveat():
    report = simulate(laptop((RUN, RUN), lost=lambda time: 0.5), blocks=10)
    assert report.comparisons[0].n == 10
    assert [caveat.code for caveat in report.caveats] == ["disturbed"]


def test_two_clusters_get_a_caveat():
    rng = random.Random(1)
    executor = SimulatedExecutor(SimulatedMachine(), (RUN, RUN), lambda time: rng.choice([1, 4]))
    assert {caveat.code for caveat in simulate(executor, blocks=30).caveats} == {"clusters"}


@pytest.mark.parametrize(
    ("error", "ended"), [(KeyboardInterrupt, "interrupted"), (AbstatError("x"), "failed")]
)
def test_an_unfinished_round_is_dropped_and_the_rest_kept(error, ended):
    def noise(time):
        if len(executor.order) == 11:
            raise error
        return 1

    executor = SimulatedExecutor(SimulatedMachine(), (RUN, RUN), noise)
    report = simulate(executor, blocks=30, margin=0.02)
    assert (report.record.ended, report.comparisons[0].n, report.gate) == (ended, 5, "undecided")


def weather(kind, rng):
    offset, jump = rng.uniform(0, 2 * math.pi), rng.uniform(0, 2)
    return {
        "normal": lambda time: 1 + 0.03 * rng.gauss(0, 1),
        "drift": lambda time: (1 + 0.1 * time) * (1 + 0.01 * rng.gauss(0, 1)),
        "steps": lambda time: (1.2 if time > jump else 1) * (1 + 0.01 * rng.gauss(0, 1)),
        # Its period is that of a round, which fixed ABAB would take for a difference.
        "periodic": lambda time: (
            1 + 0.1 * math.sin(offset + 2 * math.pi * time / 0.068) + 0.01 * rng.gauss(0, 1)
        ),
        "heavy tails": lambda time: 1 + 0.02 * rng.paretovariate(2.2),
    }[kind]


def coverage(kind, **plan):
    covered = 0
    for seed in range(2000):
        noise = weather(kind, random.Random(seed))
        executor = SimulatedExecutor(SimulatedMachine(), (1e8, 1.05e8), noise, probed=False)
        (found,) = simulate(executor, seed=seed, **plan).comparisons
        covered += found.low <= 0.05 <= found.high
    return covered / 2000


def test_coverage_with_normal_noise():
    assert 0.93 <= coverage("normal", blocks=20) <= 0.97


@pytest.mark.parametrize("kind", ["drift", "steps", "periodic", "heavy tails"])
def test_coverage_in_bad_weather(kind):
    assert coverage(kind, blocks=20) >= 0.93


def test_coverage_when_stopping_at_a_precision():
    assert coverage("normal", precision=0.035, sequential=True, max_time=10) >= 0.94


def test_precision_stops_early_once_the_interval_is_that_narrow():
    executor = SimulatedExecutor(SimulatedMachine(), (1e8, 1e8), normal_noise(1, 0.02))
    found = simulate(executor, precision=0.01, sequential=True, max_time=1000).comparisons[0]
    assert 0.007 < (found.high - found.low) / 2 <= 0.01
    assert found.method == "sequential paired t"


class Replay(SimulatedExecutor):
    """Recorded pairs of runs of one program; the candidate is made 3% slower."""

    def run_block(self, variant):
        self.machine.time += 1
        return Block({"wall": (next(self.noise) * self.cycles[variant],)})


def trace_coverage(name, rows, stride, **plan):
    with (SHARED / "traces" / name).open() as file:
        times = [
            float(row[key]) for row in csv.DictReader(file) for key in ("first_wall", "second_wall")
        ]
    covered = []
    for start in range(0, len(times) - 2 * rows, 2 * stride):
        executor = Replay(SimulatedMachine(), (1, 1.03), iter(times[start:]), probed=False)
        (found,) = simulate(executor, seed=start, blocks=rows, **plan).comparisons
        covered.append(found.low is None or found.low <= 0.03 <= found.high)
    return np.mean(covered)


@needs_shared
@pytest.mark.parametrize("name", ["gzip.csv", "python.csv", "sort-loaded.csv"])
def test_coverage_on_recorded_noise(name):
    assert trace_coverage(name, 30, 3) >= 0.93
    assert trace_coverage(name, 100, 10, precision=0.03, sequential=True) >= 0.92
