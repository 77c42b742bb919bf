"""Finding lasting changes of level in a noisy series."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from abstat.stats.estimates import Array
from abstat.stats.student import t_quantile

SHORTEST_LEVEL = 3
FEWEST_POINTS = 2 * SHORTEST_LEVEL
_FALSE_STEPS = 0.002  # the chance allowed for one in a whole series of independent noise
_SMALLEST_STEP = 0.005
_MAD_TO_SD = 1.4826
_SPIKE = 4.0


class Found(NamedTuple):
    position: int
    size: float
    half_width: float  # at 95%


def _spread(differences: Array) -> float:
    return _MAD_TO_SD * float(np.median(np.abs(differences))) / math.sqrt(2)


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


def _scores(sums: Array, starts: Array | int, splits: Array | int, ends: Array | int) -> Array:
    """Each split's difference of means, in standard errors of unit noise."""
    a, m, b = (np.asarray(index, dtype=np.intp) for index in (starts, splits, ends))
    step = (sums[b] - sums[m]) / (b - m) - (sums[m] - sums[a]) / (m - a)
    scores: Array = np.abs(step) / np.sqrt(1 / (m - a) + 1 / (b - m))
    return np.where(np.abs(step) >= _SMALLEST_STEP, scores, 0.0)


def best_split(sums: Array, start: int, end: int, reach: int, shortest: int) -> tuple[float, int]:
    splits = np.arange(start + shortest, end - shortest + 1, dtype=float)
    if not len(splits):
        return 0.0, start
    scores = _scores(
        sums, np.maximum(start, splits - reach), splits, np.minimum(end, splits + reach)
    )
    return float(scores.max()), int(splits[scores.argmax()])


def running_sums(series: Array) -> Array:
    return np.concatenate([[0.0], np.cumsum(series - series[0])])


def find_steps(series: Array) -> list[Found]:
    """Binary segmentation at several scales, on logarithms or other relative values."""
    n = len(series)
    if n < FEWEST_POINTS:
        return []
    calm = _without_spikes(series)
    noise, sums, df = _lasting_noise(calm), running_sums(calm), max(2.0, n / 2)
    threshold = noise * t_quantile(_FALSE_STEPS / n, df)
    splits, open_stretches = [], [(0, n)]
    while open_stretches:
        start, end = open_stretches.pop()
        # Short reaches find a level that was soon left again, which the whole stretch would hide.
        reaches = [SHORTEST_LEVEL * 4**k for k in range(12) if 4**k < 2 * (end - start)]
        score, split = max(best_split(sums, start, end, reach, SHORTEST_LEVEL) for reach in reaches)
        if score > threshold:
            splits.append(split)
            open_stretches += [(start, split), (split, end)]

    # Now that its neighbours are known, place each split afresh, or drop it.
    edges = [0]
    for following in [*sorted(splits), n][1:]:
        score, split = best_split(sums, edges[-1], following, n, SHORTEST_LEVEL)
        if score > threshold:
            edges.append(split)
    levels = [(b - a, (sums[b] - sums[a]) / (b - a)) for a, b in itertools.pairwise([*edges, n])]
    return [
        Found(
            index,
            float(new - old),
            t_quantile(0.025, df) * noise * math.sqrt(1 / before + 1 / after),
        )
        for index, ((before, old), (after, new)) in zip(
            edges[1:], itertools.pairwise(levels), strict=True
        )
    ]
