"""The mean of a variant that was measured by itself, where nothing cancels drift."""

import math

import numpy as np
from scipy.special import fdtrc

from abstat.model.report import Alone, BenchmarkResult
from abstat.stats.student import t_quantile

_STRETCHES = 6
_SURE = 0.01


def alone_of(result: BenchmarkResult, confidence: float) -> Alone | None:
    """Neighbouring rounds are alike, so the samples are the means of a few long stretches."""
    if result.main is None or len(result.benchmark.variants) > 1 or result.benchmark.mode == "file":
        return None
    (sample,) = result.main.samples.values()
    if sample.values is None or sample.n < 2:
        return None
    stretches = np.array_split(sample.values, min(_STRETCHES, sample.n))
    means, count = np.array([stretch.mean() for stretch in stretches]), len(stretches)
    error = float(means.std(ddof=1)) / math.sqrt(count)
    within = sum(float(np.square(stretch - stretch.mean()).sum()) for stretch in stretches)
    drift = None
    if within > 0:
        ratio = error**2 * sample.n / (within / (sample.n - count))
        if fdtrc(count - 1, sample.n - count, ratio) < _SURE:
            drift = float(means.min()), float(means.max())
    return Alone(sample.mean, t_quantile((1 - confidence) / 2, count - 1) * error, drift)
