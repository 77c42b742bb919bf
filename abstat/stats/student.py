"""Critical values of Student's t, for a fixed sample and for one that chose when to stop."""

import math

from scipy.special import stdtrit

# The mixture's prior precision. It makes the sequence tightest at a few dozen rounds.
_MIXTURE = 2.0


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


def critical_value(alpha: float, df: float, *, sides: int, sequential: bool) -> float:
    if not sequential:
        return t_quantile(alpha / sides, df)
    # The two-sided martingale is the mean of the one-sided pair, of which the other is under 1.
    return anytime_quantile(alpha if sides == 2 else 2 * alpha / (1 + alpha), round(df) + 1)
