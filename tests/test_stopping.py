"""The rules for stopping keep their error rates, and need fewer rounds than a confidence sequence."""

import math

import numpy as np
import pytest
from bare import trial
from simulated import normal_noise

from abstat.stats.student import FIRST_LOOK, LOOK_GROWTH, critical_value


def t_at_each_look(effect, trials, most=20_000):
    """Student's t at every look of many runs, made from each stretch's sufficient statistics."""
    rng, looks = np.random.default_rng(1), [FIRST_LOOK]
    while looks[-1] < most:
        looks.append(math.ceil(looks[-1] * LOOK_GROWTH))
    n, added = np.array(looks), np.diff([0, *looks])
    sums = rng.normal(effect * added, np.sqrt(added), (trials, len(n)))
    squares = (sums**2 / added + rng.chisquare(added - 1, sums.shape)).cumsum(axis=1)
    mean = sums.cumsum(axis=1) / n
    return n, mean / np.sqrt((squares - n * mean**2) / (n - 1) / n)


def rounds_to_prove(effect, alpha, rule, trials=4000):
    n, t = t_at_each_look(effect, trials)
    proven = t > [critical_value(alpha, count - 1, sides=1, stopping=rule) for count in n]
    return np.where(proven.any(axis=1), n[proven.argmax(axis=1)], math.inf)


@pytest.mark.parametrize("alpha", [0.05, 0.01, 0.001])
def test_all_the_looks_together_keep_to_alpha(alpha):
    wrong = np.isfinite(rounds_to_prove(0, alpha, "looks", 100_000)).mean()
    assert 0.7 * alpha < wrong <= alpha + 2 * math.sqrt(alpha / 100_000)


@pytest.mark.parametrize("effect", [0.16, 0.1, 0.06])
def test_a_close_gate_needs_fewer_rounds(effect):
    new, old = (rounds_to_prove(effect, 0.05, rule) for rule in ("looks", "anytime"))
    assert np.median(old) >= 300 and np.median(new) <= 0.85 * np.median(old)


@pytest.mark.parametrize("alpha", [0.05, 0.001])
@pytest.mark.parametrize("effect", [0.7, 1.5, 5])
def test_a_clear_failure_takes_no_longer(effect, alpha):
    new, old = (rounds_to_prove(effect, alpha, rule) for rule in ("looks", "anytime"))
    assert new.mean() <= 1.01 * old.mean() and np.median(new) <= np.median(old)


def test_a_precision_needs_far_fewer_rounds():
    def rounds(seed, rule):
        plan = {"precision": 0.006, "sequential": True, "stopping": rule, "max_time": 1000}
        return trial([(0.03, 0.03)], normal_noise(seed, 0.03), seed=seed, **plan).comparisons[0].n

    new, old = (np.median([rounds(s, rule) for s in range(9)]) for rule in ("width", "anytime"))
    assert old >= 300 and new <= 0.6 * old
