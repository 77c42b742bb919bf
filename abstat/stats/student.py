"""Critical values of Student's t, for a fixed sample and for one that chose when to stop.

Written out here because importing scipy.special takes longer than all the rest of
`abstat ministat`. The tests hold it to scipy's values.
"""

import functools
import math
from statistics import NormalDist

_SERIES_FROM_DF = 3000
# The mixture's prior precision. It makes the sequence tightest at a few dozen rounds.
_MIXTURE = 2.0


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function (DLMF 8.17.22), by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, 2000):
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        lower = 1 / (1 + term * lower or 1e-300)
        upper = 1 + term / upper or 1e-300
        value *= upper * lower
        if abs(upper * lower - 1) < 1e-15:
            break
    return 1 / value


def _tail_and_density(t: float, df: float) -> tuple[float, float]:
    """P(T > t) and the density at t, for positive t."""
    half, x = df / 2, df / (df + t * t)
    log_height = math.lgamma(half + 0.5) - math.lgamma(half) - math.log(df * math.pi) / 2
    density = math.exp(log_height - (half + 0.5) * math.log1p(t * t / df))
    if x < (half + 1) / (half + 2.5):
        return t * density / df * _beta_fraction(half, 0.5, x), density
    return 0.5 - t * density * _beta_fraction(0.5, half, t * t / (df + t * t)), density


@functools.lru_cache(maxsize=4096)
def t_quantile(tail: float, df: float) -> float:
    """The value that Student's t exceeds with probability `tail`."""
    if tail >= 0.5:
        return 0.0 if tail == 0.5 else -t_quantile(1 - tail, df)
    z = -NormalDist().inv_cdf(tail)
    if df >= _SERIES_FROM_DF:  # Abramowitz and Stegun 26.7.5
        return (
            z
            + (z**3 + z) / (4 * df)
            + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * df**2)
            + (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / (384 * df**3)
        )
    # The tail is convex and z is below the answer, so Newton's steps rise to it steadily.
    t = z
    for _ in range(200):
        above, density = _tail_and_density(t, df)
        step = (above - tail) / density
        t += step
        if step < 1e-13 * t:
            break
    return t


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
