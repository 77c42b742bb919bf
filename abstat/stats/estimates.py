"""Means, their difference and their ratio, with intervals."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Sample:
    """Independent values, or only their count, mean and deviation."""

    n: int
    mean: float
    stddev: float | None
    values: Array | None = None

    @classmethod
    def of(cls, values: Array) -> "Sample":
        mean, variance = _mean_and_variance(values)
        return cls(len(values), mean, math.sqrt(variance) if len(values) > 1 else None, values)

    @property
    def least(self) -> float | None:
        return None if self.values is None else float(self.values.min())

    @property
    def most(self) -> float | None:
        return None if self.values is None else float(self.values.max())

    @property
    def median(self) -> float | None:
        return None if self.values is None else float(np.median(self.values))


def _mean_and_variance(values: Array) -> tuple[float, float]:
    # Shifting first keeps a large offset from costing digits, and equal values exactly equal.
    shifted = values - values[0]
    offset = float(shifted.sum()) / len(values)
    shifted -= offset
    squares = float(np.square(shifted, out=shifted).sum())
    return float(values[0]) + offset, squares / max(1, len(values) - 1)


@dataclass(frozen=True)
class Contrast:
    """Two estimated means, and how uncertain they are together.

    The uncertainty is held as that of the baseline and of the difference, since under heavy
    drift the difference's is too small to recover from the two variances and a covariance.
    """

    baseline: float
    difference: float
    baseline_variance: float
    difference_variance: float
    covariance: float  # of the baseline and the difference
    df: float

    @property
    def candidate(self) -> float:
        return self.baseline + self.difference

    def error_at(self, change: float) -> float:
        """The standard error of candidate - (1 + change) x baseline."""
        variance = (
            self.difference_variance
            - 2 * change * self.covariance
            + change * change * self.baseline_variance
        )
        return math.sqrt(max(0.0, variance))

    def half_width(self, critical: float, change: float = 0.0) -> float:
        error = self.error_at(change)
        return critical * error if error else 0.0

    def is_proven(self, critical: float) -> bool:
        # Two means of the same values in another order can differ in the last digit.
        return abs(self.difference) > max(self.half_width(critical), 4 * math.ulp(self.baseline))

    def change_interval(self, critical: float) -> tuple[float, float] | None:
        """Fieller's interval for candidate / baseline - 1; None where it is unbounded."""
        if self.baseline <= 0:
            return None
        # Worked in units of the baseline and around the estimate, where nothing cancels.
        change = self.difference / self.baseline
        spread = math.sqrt(self.baseline_variance) / self.baseline
        error = self.error_at(change) / self.baseline
        if not spread and not error:
            return (change, change) if math.isfinite(change) else None
        squared = critical * critical
        curvature = 1 - squared * spread * spread
        if not curvature > 0:
            return None
        tilt = squared * (change * spread**2 - self.covariance / self.baseline / self.baseline)
        reach = math.sqrt(tilt * tilt + curvature * squared * error * error)
        low, high = change + (tilt - reach) / curvature, change + (tilt + reach) / curvature
        if change >= -1:  # a cost cannot fall by more than all of it
            low = max(low, -1.0)
        return (low, high) if math.isfinite(low) and math.isfinite(high) else None


def paired(baseline: Array, candidate: Array) -> Contrast:
    n = len(baseline)
    differences = candidate - baseline
    mean, variance = _mean_and_variance(baseline)
    difference, difference_variance = _mean_and_variance(differences)
    covariance = float(((baseline - mean) * (differences - difference)).sum()) / (n - 1)
    return Contrast(mean, difference, variance / n, difference_variance / n, covariance / n, n - 1)


def _independent(a: Sample, b: Sample, of_a: float, of_b: float, df: float) -> Contrast:
    return Contrast(a.mean, b.mean - a.mean, of_a, of_a + of_b, -of_a, df)


def welch(a: Sample, b: Sample) -> Contrast:
    of_a, of_b = (a.stddev or 0) ** 2 / a.n, (b.stddev or 0) ** 2 / b.n
    if not of_a + of_b:
        return _independent(a, b, 0, 0, max(1, a.n + b.n - 2))
    share = of_a / (of_a + of_b)
    df = 1 / (share**2 / max(1, a.n - 1) + (1 - share) ** 2 / max(1, b.n - 1))
    return _independent(a, b, of_a, of_b, df)


def pooled_stddev(a: Sample, b: Sample) -> float:
    squares = (a.n - 1) * (a.stddev or 0) ** 2 + (b.n - 1) * (b.stddev or 0) ** 2
    return math.sqrt(squares / (a.n + b.n - 2))


def pooled(a: Sample, b: Sample) -> Contrast:
    variance = pooled_stddev(a, b) ** 2
    return _independent(a, b, variance / a.n, variance / b.n, a.n + b.n - 2)


def contrast_by(test: Literal["welch", "pooled", "paired"], a: Sample, b: Sample) -> Contrast:
    if test == "paired" and a.values is not None and b.values is not None:
        return paired(a.values, b.values)
    if test == "pooled":
        return pooled(a, b)
    return welch(a, b)
