"""The mean of a variant that was measured by itself, where nothing cancels drift."""

import math
from collections.abc import Sequence

import numpy as np

from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.record import Array
from abstat.model.report import BenchmarkResult, LoneMean
from abstat.stats.special import fdtrc
from abstat.stats.student import t_quantile


def _parts_differ(parts: Sequence[Array], error: float) -> bool:
    """An F test of whether the means of the parts, with this standard error, really differ."""
    squares_within = sum(float(np.square(part - part.mean()).sum()) for part in parts)
    if squares_within <= 0:
        return False
    n = sum(map(len, parts))
    df_between = len(parts) - 1
    df_within = n - len(parts)
    ratio = error**2 * n / (squares_within / df_within)
    return bool(fdtrc(df_between, df_within, ratio) < THRESHOLDS.false_doubt)


def lone_mean_of(result: BenchmarkResult, confidence: float) -> LoneMean | None:
    """The mean and its interval, if the benchmark has one variant and abstat ran it.

    Neighbouring rounds are alike, so the samples are the means of a few long parts of the run.
    """
    benchmark = result.benchmark
    if result.main is None or len(benchmark.variants) > 1 or benchmark.is_imported:
        return None
    (sample,) = result.main.samples.values()
    if sample.values is None or sample.n < 2:
        return None
    parts = np.array_split(sample.values, min(THRESHOLDS.lone_parts, sample.n))
    means = np.array([part.mean() for part in parts])
    error = float(means.std(ddof=1)) / math.sqrt(len(parts))
    half_width = t_quantile((1 - confidence) / 2, len(parts) - 1) * error
    drift = None
    if _parts_differ(parts, error):
        drift = (float(means.min()), float(means.max()))
    return LoneMean(sample.mean, half_width, drift)
