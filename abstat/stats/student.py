"""Critical values of Student's t, for a fixed sample and for one that chose when to stop.

The constants here define the stopping rules that saved plans name, so a new value is a new rule.
"""

import functools
import math

from abstat.stats.special import ndtr, stdtrit

FIRST_LOOK = 8
"""Samples at which the rule "looks" first tests."""
LOOK_GROWTH = 1.2
"""The factor by which the samples grow from one look to the next."""

_EARLY_SAMPLES = 50
_EARLY_SHARE = 1.3
"""Times the usual level that a look gets up to _EARLY_SAMPLES, so that a clear failure is soon
found."""
_HORIZON = 4000
"""Samples past which a look's level falls as 1/n, so that endless looks cost a finite amount."""
_BEYOND_THE_HORIZON = 1.5
"""What all those later looks cost, as a length in the logarithm of n."""

_OVERSHOOT = 0.583
"""Deviations of one step by which a boundary seems further off, to a Gaussian walk that is seen
only at its steps. It is -zeta(1/2) / sqrt(2 pi), the constant of Siegmund's correction; see
Chernoff, "Sequential Tests for the Mean of a Normal Distribution IV", Ann. Math. Statist. 36, 1965.
"""
_LOWEST_Z = 1.0  # below this, the chance of a crossing need not fall as the boundary rises
_HIGHEST_Z = 40.0  # the normal tail beyond this is too small for a float
_Z_TOLERANCE = 1e-9

_MIXTURE_PRECISION = 2.0
"""Of the prior in the rule "anytime". It makes that rule tightest at a few dozen rounds."""


def t_quantile(tail: float, df: float) -> float:
    """The value that Student's t exceeds with probability `tail`."""
    return -float(stdtrit(df, tail))


def anytime_quantile(alpha: float, n: int) -> float:
    """The value that |t| exceeds, at any n at all, with probability under `alpha`.

    It inverts the scale-invariant Gaussian-mixture martingale for a mean of unknown variance.
    It is infinite while n is too small to say anything.
    """
    weight = n + _MIXTURE_PRECISION
    share = weight * -math.expm1(math.log(alpha * alpha * _MIXTURE_PRECISION / weight) / n)
    if share >= n:
        return math.inf
    return math.sqrt(share * (n - 1) / (n - share))


def _chance_of_exceeding(boundary: float) -> float:
    """The chance that a z statistic is above this boundary at any look, with no true difference.

    In the logarithm of n, a z statistic is a stationary Gaussian process. So the chance is that of
    starting above the boundary, plus a rate of crossings times the length of the watch. Some
    crossings fall between looks, and are not seen.
    """
    length = math.log(_HORIZON / FIRST_LOOK) + _BEYOND_THE_HORIZON
    length += (_EARLY_SHARE - 1) * (math.log(_EARLY_SAMPLES / FIRST_LOOK) + 1)
    density = math.exp(-boundary * boundary / 2) / math.sqrt(2 * math.pi)
    share_seen = math.exp(-_OVERSHOOT * boundary * math.sqrt(math.log(LOOK_GROWTH)))
    return float(ndtr(-boundary)) + length / 2 * boundary * density * share_seen


@functools.cache
def _level_of_a_look(alpha: float) -> float:
    """The one-sided level at which each look may test, so that all together keep to `alpha`."""
    low = _LOWEST_Z
    high = _HIGHEST_Z
    while high - low > _Z_TOLERANCE:
        middle = (low + high) / 2
        if _chance_of_exceeding(middle) > alpha:
            low = middle
        else:
            high = middle
    return float(ndtr(-high))


def _share_of_a_look(n: int) -> float:
    """Times the usual level at which the look at n samples may test."""
    if n <= _EARLY_SAMPLES:
        return _EARLY_SHARE
    return min(1.0, _HORIZON / n)


def critical_value(alpha: float, df: float, *, sides: int, stopping: str | None) -> float:
    """The value that t must exceed to prove a difference, with an error rate of `alpha`.

    `stopping` is a plan's rule, or None if the data had no say in when to stop.
    """
    n = round(df) + 1
    if stopping == "looks":
        return t_quantile(_share_of_a_look(n) * _level_of_a_look(alpha / sides), df)
    if stopping == "anytime":
        if sides == 2:
            return anytime_quantile(alpha, n)
        # The two-sided martingale is the mean of the one-sided pair, of which the other is under 1.
        return anytime_quantile(2 * alpha / (1 + alpha), n)
    return t_quantile(alpha / sides, df)
