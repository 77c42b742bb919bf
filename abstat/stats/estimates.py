"""Means, their difference and their ratio, with intervals."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from abstat.stats.student import t_quantile

Array = NDArray[np.float64]

_ROUNDING_ULPS = 4  # by which two means of the same values, summed in another order, may differ
_MAD_TO_DEVIATION = 1.4826  # for normal values: 1 over their 75th percentile, 0.6745
_TRIMMED_SHARE = 0.25  # of values, at each end


@dataclass(frozen=True)
class Sample:
    """Independent values, or only their count, mean and deviation."""

    n: int
    mean: float
    stddev: float | None
    values: Array | None = None

    @classmethod
    def of(cls, values: Array) -> "Sample":
        """The sample of these values. A single value has no deviation."""
        mean, variance = _mean_and_variance(values)
        stddev = math.sqrt(variance) if len(values) > 1 else None
        return cls(len(values), mean, stddev, values)

    @property
    def least(self) -> float | None:
        """The smallest value, if the values are known."""
        return None if self.values is None else float(self.values.min())

    @property
    def most(self) -> float | None:
        """The largest value, if the values are known."""
        return None if self.values is None else float(self.values.max())

    @property
    def median(self) -> float | None:
        """The middle value, if the values are known."""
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
        """The candidate's mean."""
        return self.baseline + self.difference

    @property
    def change(self) -> float:
        """candidate / baseline - 1, for a baseline that is not zero."""
        return self.difference / self.baseline

    def error_at(self, change: float) -> float:
        """The standard error of candidate - (1 + change) x baseline."""
        variance = (
            self.difference_variance
            - 2 * change * self.covariance
            + change * change * self.baseline_variance
        )
        return math.sqrt(max(0.0, variance))

    def half_width(self, critical: float, change: float = 0.0) -> float:
        """Half the interval of candidate - (1 + change) x baseline."""
        error = self.error_at(change)
        if not error:  # the critical value may be infinite
            return 0.0
        return critical * error

    def is_proven(self, critical: float) -> bool:
        """Whether the difference is beyond both its interval and rounding."""
        rounding = _ROUNDING_ULPS * math.ulp(self.baseline)
        return abs(self.difference) > max(self.half_width(critical), rounding)

    def change_interval(self, critical: float) -> tuple[float, float] | None:
        """Fieller's interval for candidate / baseline - 1; None where it is unbounded."""
        if self.baseline <= 0:
            return None
        # Worked in units of the baseline and around the estimate, where nothing cancels.
        change = self.change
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
        low = change + (tilt - reach) / curvature
        high = change + (tilt + reach) / curvature
        if change >= -1:  # a cost cannot fall by more than all of it
            low = max(low, -1.0)
        return (low, high) if math.isfinite(low) and math.isfinite(high) else None


def paired(baseline: Array, candidate: Array) -> Contrast:
    """The contrast for Student's paired t, from two or more pairs in the same order."""
    n = len(baseline)
    differences = candidate - baseline
    mean, variance = _mean_and_variance(baseline)
    difference, difference_variance = _mean_and_variance(differences)
    covariance = float(((baseline - mean) * (differences - difference)).sum()) / (n - 1)
    return Contrast(mean, difference, variance / n, difference_variance / n, covariance / n, n - 1)


def _independent(
    baseline: Sample,
    candidate: Sample,
    baseline_variance: float,
    candidate_variance: float,
    df: float,
) -> Contrast:
    """The contrast of two unrelated means, given the variance of each mean."""
    return Contrast(
        baseline=baseline.mean,
        difference=candidate.mean - baseline.mean,
        baseline_variance=baseline_variance,
        difference_variance=baseline_variance + candidate_variance,
        covariance=-baseline_variance,
        df=df,
    )


def _variance(sample: Sample) -> float:
    return (sample.stddev or 0) ** 2


def welch(baseline: Sample, candidate: Sample) -> Contrast:
    """The contrast for Welch's t, which lets the two deviations differ."""
    baseline_variance = _variance(baseline) / baseline.n
    candidate_variance = _variance(candidate) / candidate.n
    total = baseline_variance + candidate_variance
    if not total:
        return _independent(baseline, candidate, 0, 0, max(1, baseline.n + candidate.n - 2))
    share = baseline_variance / total
    df = 1 / (share**2 / max(1, baseline.n - 1) + (1 - share) ** 2 / max(1, candidate.n - 1))
    return _independent(baseline, candidate, baseline_variance, candidate_variance, df)


def pooled_stddev(baseline: Sample, candidate: Sample) -> float:
    """The one deviation that the two samples are taken to share."""
    squares = (baseline.n - 1) * _variance(baseline) + (candidate.n - 1) * _variance(candidate)
    return math.sqrt(squares / (baseline.n + candidate.n - 2))


def pooled(baseline: Sample, candidate: Sample) -> Contrast:
    """The contrast for Student's t with a pooled deviation, as in ministat."""
    variance = pooled_stddev(baseline, candidate) ** 2
    df = baseline.n + candidate.n - 2
    return _independent(baseline, candidate, variance / baseline.n, variance / candidate.n, df)


def contrast_by(
    test: Literal["welch", "pooled", "paired"], baseline: Sample, candidate: Sample
) -> Contrast:
    """The contrast for the named test. Summaries cannot be paired, and get Welch's."""
    if test == "paired" and baseline.values is not None and candidate.values is not None:
        return paired(baseline.values, candidate.values)
    if test == "pooled":
        return pooled(baseline, candidate)
    return welch(baseline, candidate)


def robust_deviation(departures: Array) -> float:
    """The standard deviation of values around zero, from their median size, so stalls aside."""
    return _MAD_TO_DEVIATION * float(np.median(np.abs(departures)))


def trimmed_mean(values: Array) -> float:
    """The mean of the middle half of some values, which a few stalls do not move."""
    trimmed = int(_TRIMMED_SHARE * (len(values) + 1))
    return float(np.sort(values)[trimmed : len(values) - trimmed].mean())


def one_sided_bounds(values: Array, tail: float) -> tuple[float, float]:
    """The least and the most that the mean can be, each with the chance `tail` of being wrong."""
    sample = Sample.of(values) if len(values) else None
    if sample is None or sample.stddev is None:
        return -math.inf, math.inf
    reach = t_quantile(tail, sample.n - 1) * sample.stddev / math.sqrt(sample.n)
    return sample.mean - reach, sample.mean + reach
