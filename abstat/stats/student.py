"""Critical values of Student's t, for a fixed sample and for one that chose when to stop."""

import functools
import math

from scipy.special import ndtr, stdtrit

# The mixture's prior precision. It makes the sequence tightest at a few dozen rounds.
_MIXTURE = 2.0
FIRST_LOOK, LOOK_GROWTH = 8, 1.2
# Past this many samples a look's level falls as 1/n, so that all later ones cost as much as
# this much more of the logarithm of n.
_HORIZON, _BEYOND_THE_HORIZON = 4000, 1.5
# The early looks get more than their share, so that a clear failure is soon found.
_EARLY, _EARLY_SHARE = 50, 1.3


def t_quantile(tail: float, df: float) -> float:
    """The value that Student's t exceeds with probability `tail`."""
    return -float(stdtrit(df, tail))


def anytime_quantile(alpha: float, n: int) -> float:
    """The value that |t| exceeds, at any n at all, with probability under `alpha`.

    It inverts the scale-invariant Gaussian-mixture martingale for a mean of unknown variance.
    It is infinite while n is too small to say anything.
    """
    weight = n + _MIXTURE
    share = weight * -math.expm1(math.log(alpha * alpha * _MIXTURE / weight) / n)
    return math.sqrt(share * (n - 1) / (n - share)) if share < n else math.inf


@functools.cache
def _level_of_a_look(alpha: float) -> float:
    """The one-sided level at which each look may test, so that all together keep to `alpha`.

    In the logarithm of n, a z statistic is a stationary Gaussian process. Its chance of ever
    exceeding c is that of starting above it, plus a rate of crossings (with Siegmund's
    correction for looking only now and then) times the length of the watch.
    """
    length = math.log(_HORIZON / FIRST_LOOK) + _BEYOND_THE_HORIZON
    length += (_EARLY_SHARE - 1) * (math.log(_EARLY / FIRST_LOOK) + 1)

    def spent(c: float) -> float:
        density = math.exp(-c * c / 2) / math.sqrt(2 * math.pi)
        seen = math.exp(-0.583 * c * math.sqrt(math.log(LOOK_GROWTH)))
        return float(ndtr(-c)) + length / 2 * c * density * seen

    low, high = 1.0, 40.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if spent(middle) > alpha else (low, middle)
    return float(ndtr(-high))


def critical_value(alpha: float, df: float, *, sides: int, stopping: str | None) -> float:
    """`stopping` is a plan's rule, or None if the data had no say in when to stop."""
    n = round(df) + 1
    if stopping == "looks":
        share = _EARLY_SHARE if n <= _EARLY else min(1.0, _HORIZON / n)
        return t_quantile(share * _level_of_a_look(alpha / sides), df)
    if stopping == "anytime":
        # The two-sided martingale is the mean of the one-sided pair, of which the other is under 1.
        return anytime_quantile(alpha if sides == 2 else 2 * alpha / (1 + alpha), n)
    return t_quantile(alpha / sides, df)
