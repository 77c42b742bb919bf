"""How often intervals hold the truth, in seeded simulation and on recorded noise."""

import csv
import math
import random

import numpy as np
import pytest
from bare import Clock, Times, judged, trial
from support import ROOT

from abstat.measure.scheduler import RowGroup
from abstat.model.plan import Plan

TRIALS = 1200


def noise_of(kind, rng):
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


def coverage(kind, trials=TRIALS, **plan):
    covered = 0
    for seed in range(trials):
        noise = noise_of(kind, random.Random(seed))
        (found,) = trial([(1 / 30, 1.05 / 30)], noise, seed=seed, **plan).comparisons
        covered += found.low <= 0.05 <= found.high
    return covered / trials


def test_coverage_with_normal_noise():
    assert 0.93 <= coverage("normal", blocks=20) <= 0.97


@pytest.mark.parametrize("kind", ["drift", "steps", "periodic", "heavy tails"])
def test_coverage_in_awkward_noise(kind):
    assert coverage(kind, TRIALS // 2, blocks=20) >= 0.93


@pytest.mark.parametrize("own_pauses", [0, 0.1])
def test_coverage_with_stalls_and_with_a_programs_own_pauses_of_the_same_length(own_pauses):
    run, pause = 1 / 30, 0.1
    truth = own_pauses * pause / run
    covered = 0
    for seed in range(400):
        rng = random.Random(seed)

        def stalling(time, rng=rng):
            return rng.gauss(1, 0.02) + (rng.random() < run / 10) * pause / run  # one in 10 s

        clock = Clock()
        times = Times("b", (run, run), stalling, clock)
        times.extra = lambda rng=rng: pause * (rng.random() < own_pauses)
        (found,) = judged([RowGroup(times)], Plan(seed=seed, blocks=200), clock).comparisons
        covered += found.low <= truth <= found.high
    assert covered / 400 >= 0.93


def test_coverage_when_stopping_at_a_precision():
    plan = {"precision": 0.025, "sequential": True, "stopping": "width", "blocks": 1000}
    assert coverage("normal", 1000, **plan) >= 0.935


def trace_coverage(name, rows, stride, **plan):
    """Recorded pairs of runs of one program; the candidate is made 3% slower."""
    with (ROOT / "tests/traces" / name).open() as file:
        times = [float(row[key]) for row in csv.DictReader(file) for key in ("first", "second")]
    covered = []
    for start in range(0, len(times) - 2 * rows, 2 * stride):
        recorded = iter(times[start:])
        (found,) = trial(
            [(1, 1.03)], lambda time, rest=recorded: next(rest), seed=start, blocks=rows, **plan
        ).comparisons
        covered.append(found.low is None or found.low <= 0.03 <= found.high)
    return np.mean(covered)


@pytest.mark.parametrize("name", ["gzip.csv", "python.csv", "sort-loaded.csv"])
def test_coverage_on_recorded_noise(name):
    assert trace_coverage(name, 30, 3) >= 0.93
    assert trace_coverage(name, 100, 10, precision=0.03, sequential=True, stopping="width") >= 0.92
