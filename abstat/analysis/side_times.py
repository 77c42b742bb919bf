"""The cross-check's first statistic: a side's own time, under a method and without the method.

A method can change both sides alike, and the ratio of the sides would not show that.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from abstat.analysis.samples import mean_of, reading
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.record import Array, Benchmark, Block, Metric, Role, Variant
from abstat.stats.student import t_quantile

_TINY = 1e-15  # in place of a figure of zero, which has no logarithm
_FEWEST_SAMPLES = 3  # under the method: two steps between them give a spread
_MOST_STEPS_BEFORE = 3  # by which a plain sample may precede the first under the method
_STRAY_SHARE = 4  # one plain sample in this many may agree with the method by chance
_LEANING_DEVIATIONS = 2  # a nearer plain sample could only count against an objection
_DEGREES_PER_STEP = 2 / 3  # of freedom, since neighbouring steps share a sample


class Departure(NamedTuple):
    """One side's usual figure under a method, and in the plain samples."""

    under_method: float
    plain: float


class _Timeline(NamedTuple):
    """Samples in the order in which they were taken."""

    starts: Array
    logarithms: Array  # of the main metric, and negated if more of it is better
    excuses: Array  # by how much the other work that is left in each may have raised that


def sign_of(metric: Metric) -> int:
    """1 if a change for the worse raises the metric, and -1 if it lowers the metric."""
    return -1 if metric.higher_is_better else 1


def _timeline(blocks: Sequence[Block], benchmark: Benchmark) -> _Timeline:
    """A layout that is visited again gives a sample for each visit."""
    name, metric = next(iter(benchmark.metrics.items()))
    by_sample: dict[int | None, list[tuple[float, float, float]]] = defaultdict(list)
    for block in blocks:
        mean = mean_of(reading(name), block)
        if mean is not None and block.start is not None:
            number = block.round if block.life is None else block.life
            by_sample[number].append((block.start, mean, block.conditions.lost_share))
    samples = [np.mean(own, axis=0) for own in by_sample.values()]
    starts, means, lost_shares = np.array(samples).reshape(-1, 3).T
    logarithms = sign_of(metric) * np.log(np.maximum(means, _TINY))
    kept_shares = 1 - np.minimum(lost_shares, THRESHOLDS.most_lost_share)
    excuses = -THRESHOLDS.uneven_loss * np.log(kept_shares)
    return _Timeline(starts, logarithms, excuses)


def _timelines(variant: Variant, role: Role, benchmark: Benchmark) -> tuple[_Timeline, _Timeline]:
    """Under the method, and plain. A plain sample needs one of the method's near it in time."""
    usual = _timeline(variant.measured, benchmark)
    plain = _timeline(variant.with_role(role), benchmark)
    if role != "control":  # only turns change how much of other work a program's figures hold
        usual = usual._replace(excuses=np.zeros_like(usual.excuses))
        plain = plain._replace(excuses=np.zeros_like(plain.excuses))
    if len(usual.starts) < 2:
        return usual, plain
    first, second = usual.starts[:2]
    is_recent = plain.starts >= first - _MOST_STEPS_BEFORE * (second - first)
    return usual, _Timeline(*(column[is_recent] for column in plain))


def _gaps(usual: _Timeline, plain: _Timeline) -> Array:
    """Each plain sample against the nearest under the method, so that drift cancels.

    What is known to be other work is no part of a gap.
    """
    nearest = [np.abs(usual.starts - start).argmin() for start in plain.starts]
    gaps = plain.logarithms - usual.logarithms[nearest]
    return np.asarray(gaps - np.clip(gaps, -usual.excuses[nearest], plain.excuses))


def _material_gap(role: Role, benchmark: Benchmark) -> float:
    """A row that began in the aligned layout has few samples, or none, that show a build's luck."""
    if role == "built" and (benchmark.aligned or benchmark.layouts == "unpaired"):
        return THRESHOLDS.largest_layout_effect
    return THRESHOLDS.large_change


def _limit(usual: _Timeline, plain_samples: int, critical: float, material: float) -> float:
    """The gap that is both material and outside the prediction interval, of this critical value.

    Steps between samples hold the noise of runs and of layouts, and little of the drift. The plain
    samples may all share one layout, so their number does not shrink the first term.
    """
    steps = np.diff(usual.logarithms)
    variance = float(np.square(steps).mean()) / 2
    predicted = critical * math.sqrt(variance * (1 + 1 / plain_samples))
    return max(math.log1p(material), predicted)


def _agree_beyond(gaps: Array, limit: float) -> bool:
    needed = len(gaps) - len(gaps) // _STRAY_SHARE
    return bool(max((gaps > limit).sum(), (gaps < -limit).sum()) >= needed)


def leans_away(variant: Variant, role: Role, benchmark: Benchmark) -> bool:
    """Whether most of a side's plain samples lie far to one side of the method's."""
    usual, plain = _timelines(variant, role, benchmark)
    if len(usual.starts) < _FEWEST_SAMPLES or not len(plain.starts):
        return False
    material = _material_gap(role, benchmark)
    limit = _limit(usual, THRESHOLDS.most_plain_samples, _LEANING_DEVIATIONS, material)
    return _agree_beyond(_gaps(usual, plain), limit)


def departure_of(
    variant: Variant, role: Role, benchmark: Benchmark, tail: float
) -> Departure | None:
    """A side's two figures, if the blocks with this role prove that the figures differ."""
    if not variant.with_role(role):
        return None
    usual, plain = _timelines(variant, role, benchmark)
    if len(plain.starts) < THRESHOLDS.fewest_for_a_median or len(usual.starts) < _FEWEST_SAMPLES:
        return None
    critical = t_quantile(tail, _DEGREES_PER_STEP * (len(usual.starts) - 1))
    limit = _limit(usual, len(plain.starts), critical, _material_gap(role, benchmark))
    if not _agree_beyond(_gaps(usual, plain), limit):
        return None
    main = next(iter(benchmark.metrics.values()))
    return Departure(_usual_figure(usual, main), _usual_figure(plain, main))


def _usual_figure(timeline: _Timeline, metric: Metric) -> float:
    figure = math.exp(sign_of(metric) * float(np.median(timeline.logarithms)))
    return 0.0 if figure < 2 * _TINY else figure
