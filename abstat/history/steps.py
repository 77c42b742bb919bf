"""Finding lasting changes of level in a noisy series."""

import math
from typing import NamedTuple

import numpy as np

from abstat.stats.estimates import Array, robust_deviation
from abstat.stats.student import t_quantile

SHORTEST_LEVEL = 3
FEWEST_POINTS = 2 * SHORTEST_LEVEL
_FALSE_STEPS = 0.002  # the chance allowed for one in a whole series of independent noise
_SMALLEST_STEP = 0.005
_SPIKE = 4.0
_FEW = 20
_LEAST_BETWEEN_BUILDS = 0.003  # the deviation between builds that no interval of one shows
_DF_OF_AN_ERROR = 12


class FoundStep(NamedTuple):
    """A step in a series: where it is, and how large."""

    position: int
    size: float
    half_width: float  # at 95%


def _spread(differences: Array) -> float:
    return robust_deviation(differences) / math.sqrt(2)


def daily_noise(series: Array) -> float:
    """The deviation of one point, from neighbours' differences, which a step barely touches."""
    return _spread(np.diff(series))


def _without_spikes(series: Array) -> Array:
    windows = np.lib.stride_tricks.sliding_window_view(series, 2 * SHORTEST_LEVEL - 1)
    around = np.pad(np.median(windows, axis=1), SHORTEST_LEVEL - 1, mode="edge")
    return np.where(np.abs(series - around) > _SPIKE * daily_noise(series), around, series)


def _lasting_noise(series: Array) -> float:
    """Noise as it bears on a mean. It is larger than a point's when weather lasts for days."""
    span = max(1, min(14, len(series) // 10))
    means = np.convolve(series, np.ones(span) / span, mode="valid")
    return max(daily_noise(series), math.sqrt(span) * _spread(means[span:] - means[:-span]), 1e-9)


class Sums(NamedTuple):
    """Running totals, from which the weighted mean of any stretch follows at once."""

    totals: Array
    weights: Array

    def between(self, starts: Array | int, ends: Array | int) -> tuple[Array, Array]:
        """The means of these stretches, and their weights."""
        a, b = (np.asarray(index, dtype=np.intp) for index in (starts, ends))
        weight = self.weights[b] - self.weights[a]
        return (self.totals[b] - self.totals[a]) / weight, weight


def running_sums(series: Array, weights: Array | None = None) -> Sums:
    """Cumulative sums, from which the mean of any stretch of the series follows at once."""
    weights = np.ones(len(series)) if weights is None else weights
    parts = weights * (series - series[0]), weights
    return Sums(*(np.concatenate([[0.0], np.cumsum(part)]) for part in parts))


def _steps_at(
    sums: Sums, starts: Array | int, splits: Array | int, ends: Array | int
) -> tuple[Array, Array]:
    """Each split's difference of means, and its standard error under unit noise."""
    old, before = sums.between(starts, splits)
    new, after = sums.between(splits, ends)
    return new - old, np.sqrt(1 / before + 1 / after)


def best_split(sums: Sums, start: int, end: int, reach: int, shortest: int) -> tuple[float, int]:
    """The score and the position of the likeliest step from `start` to `end`."""
    splits = np.arange(start + shortest, end - shortest + 1, dtype=float)
    if not len(splits):
        return 0.0, start
    starts = np.maximum(start, splits - reach)
    ends = np.minimum(end, splits + reach)
    sizes, errors = _steps_at(sums, starts, splits, ends)
    scores = np.where(np.abs(sizes) >= _SMALLEST_STEP, np.abs(sizes) / errors, 0.0)
    return float(scores.max()), int(splits[scores.argmax()])


def _segmented(sums: Sums, noise: float, df: float, shortest: int) -> list[FoundStep]:
    """Binary segmentation at several scales."""
    n = len(sums.totals) - 1
    threshold = noise * t_quantile(_FALSE_STEPS / n, df)
    splits = []
    open_stretches = [(0, n)]
    while open_stretches:
        start, end = open_stretches.pop()
        # Short reaches find a level that was soon left again, which the whole stretch would hide.
        reaches = [shortest * 4**k for k in range(12) if 4**k < 4 * (end - start)]
        score, split = max(best_split(sums, start, end, reach, shortest) for reach in reaches)
        if score > threshold:
            splits.append(split)
            open_stretches += [(start, split), (split, end)]

    # Now that its neighbours are known, place each split afresh, or drop it.
    edges = [0]
    for following in [*sorted(splits), n][1:]:
        score, split = best_split(sums, edges[-1], following, n, shortest)
        if score > threshold:
            edges.append(split)
    edges.append(n)
    found = []
    for start, split, end in zip(edges, edges[1:], edges[2:], strict=False):
        size, error = _steps_at(sums, start, split, end)
        found.append(FoundStep(split, float(size), t_quantile(0.025, df) * noise * float(error)))
    return found


def _noise_about_one_step(series: Array) -> float:
    _, split = best_split(running_sums(series), 0, len(series), len(series), SHORTEST_LEVEL)
    levels = [level for level in (series[:split], series[split:]) if len(level)]
    squares = sum(float(np.square(level - level.mean()).sum()) for level in levels)
    return max(math.sqrt(squares / (len(series) - 2)), 1e-9)


def find_steps(series: Array) -> list[FoundStep]:
    """Among days, on logarithms or other relative values."""
    n = len(series)
    if n < FEWEST_POINTS:
        return []
    calm = _without_spikes(series)
    sums = running_sums(calm)
    found = _segmented(sums, _lasting_noise(calm), max(2.0, n / 2), SHORTEST_LEVEL)
    if not found and n < _FEW:  # a step is then a large part of what the noise is judged from
        found = _segmented(sums, _noise_about_one_step(series), n - 2, SHORTEST_LEVEL)
    return found


def find_commit_steps(series: Array, errors: Array) -> list[FoundStep]:
    """Among commits, each with its own standard error, so that one alone can be a level."""
    unexplained = _LEAST_BETWEEN_BUILDS**2
    if len(series) >= FEWEST_POINTS:
        unexplained = max(unexplained, daily_noise(series) ** 2 - float(np.median(errors)) ** 2)
    sums = running_sums(series, 1 / (errors**2 + unexplained))
    return _segmented(sums, 1.0, max(_DF_OF_AN_ERROR, len(series)), 1)
