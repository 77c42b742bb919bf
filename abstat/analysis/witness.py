"""The witness: each side's time under one of abstat's tricks, against its time without it.

Relinking, turns and workers can each end up measuring something other than the user's program,
and may do so on both sides alike. So the sides' ratio is not what is compared.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from abstat.analysis.samples import mean_of, reading
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model import caveats
from abstat.model.record import Array, Benchmark, Block, Caveat, Record, Role, Variant
from abstat.stats.student import t_quantile
from abstat.units import quantity

_TINY = 1e-15  # in place of a figure of zero, which has no logarithm
_FEWEST_SAMPLES = 3  # under the trick: two steps between them give a spread
_MOST_STEPS_BEFORE = 3  # by which a plain sample may precede the first under the trick
_STRAY_SHARE = 4  # one plain sample in this many may agree with the trick by chance
_DEGREES_PER_STEP = 2 / 3  # of freedom, since neighbouring steps share a sample
# By the role of the blocks that are made without the trick.
_CONTRASTS: dict[Role, str] = {
    "built": "{} when relinked, and {} as built",
    "control": "{} in turns, and {} in whole runs",
    "plain": "{} in a worker's blocks, and {} when left to run and timed from outside",
}


class _Objection(NamedTuple):
    """One side's usual figure under a trick, and without it."""

    under_trick: float
    plain: float


class _Timeline(NamedTuple):
    """Samples in the order in which they were taken."""

    starts: Array
    logarithms: Array  # of the main metric, and negated if more of it is better
    excuses: Array  # by how much the other work that is left in each may have raised that


def _sign(benchmark: Benchmark) -> int:
    """1 if other work would raise the main metric, and -1 if it would lower it."""
    metric = next(iter(benchmark.metrics.values()))
    return -1 if metric.higher_is_better else 1


def _timeline(blocks: Sequence[Block], benchmark: Benchmark) -> _Timeline:
    """A layout that is visited again gives a sample for each visit."""
    measure = reading(next(iter(benchmark.metrics)))
    by_sample: dict[int | None, list[tuple[float, float, float]]] = defaultdict(list)
    for block in blocks:
        mean = mean_of(measure, block)
        if mean is not None and block.start is not None:
            number = block.round if block.life is None else block.life
            by_sample[number].append((block.start, mean, block.conditions.lost_share))
    samples = [[fmean(column) for column in zip(*own, strict=True)] for own in by_sample.values()]
    starts, means, lost_shares = np.array(samples).reshape(-1, 3).T
    logarithms = _sign(benchmark) * np.log(np.maximum(means, _TINY))
    kept_shares = 1 - np.minimum(lost_shares, THRESHOLDS.most_lost_share)
    excuses = -THRESHOLDS.uneven_loss * np.log(kept_shares)
    return _Timeline(starts, logarithms, excuses)


def _timelines(variant: Variant, role: Role, benchmark: Benchmark) -> tuple[_Timeline, _Timeline]:
    """Under the trick, and plain. Plain samples from before a row started over are too old."""
    trick = _timeline(variant.measured, benchmark)
    plain = _timeline(variant.with_role(role), benchmark)
    if role != "control":  # only turns change how much of other work a program's figures hold
        trick = trick._replace(excuses=np.zeros_like(trick.excuses))
        plain = plain._replace(excuses=np.zeros_like(plain.excuses))
    if len(trick.starts) < 2:
        return trick, plain
    first, second = trick.starts[:2]
    is_recent = plain.starts >= first - _MOST_STEPS_BEFORE * (second - first)
    return trick, _Timeline(*(column[is_recent] for column in plain))


def _gaps(trick: _Timeline, plain: _Timeline) -> Array:
    """Each plain sample against the nearest under the trick, so that drift cancels.

    What is known to be other work is no part of a gap.
    """
    nearest = [np.abs(trick.starts - start).argmin() for start in plain.starts]
    gaps = plain.logarithms - trick.logarithms[nearest]
    return np.asarray(gaps - np.clip(gaps, -trick.excuses[nearest], plain.excuses))


def _limit(trick: _Timeline, plain_samples: int, tail: float) -> float:
    """The gap that is both material and outside the prediction interval.

    Steps between samples hold the noise of runs and of layouts, and little of the drift. The plain
    samples may all share one layout, so their number does not shrink the first term.
    """
    steps = np.diff(trick.logarithms)
    variance = float(np.square(steps).mean()) / 2
    critical = t_quantile(tail, _DEGREES_PER_STEP * len(steps))
    predicted = critical * math.sqrt(variance * (1 + 1 / plain_samples))
    return max(math.log1p(THRESHOLDS.witness_gap), predicted)


def _agree_beyond(gaps: Array, limit: float) -> bool:
    needed = len(gaps) - len(gaps) // _STRAY_SHARE
    return bool(max((gaps > limit).sum(), (gaps < -limit).sum()) >= needed)


def _leans_away(variant: Variant, role: Role, benchmark: Benchmark) -> bool:
    trick, plain = _timelines(variant, role, benchmark)
    if not len(trick.starts) or not len(plain.starts):
        return False
    return _agree_beyond(_gaps(trick, plain), math.log1p(THRESHOLDS.witness_gap))


def _objection_of(
    variant: Variant, role: Role, benchmark: Benchmark, tail: float
) -> _Objection | None:
    if not variant.with_role(role):
        return None
    trick, plain = _timelines(variant, role, benchmark)
    if len(plain.starts) < THRESHOLDS.fewest_witnesses or len(trick.starts) < _FEWEST_SAMPLES:
        return None
    if not _agree_beyond(_gaps(trick, plain), _limit(trick, len(plain.starts), tail)):
        return None
    usual = [
        math.exp(_sign(benchmark) * float(np.median(each.logarithms))) for each in (trick, plain)
    ]
    return _Objection(*(0.0 if figure < 2 * _TINY else figure for figure in usual))


def testimony(benchmark: Benchmark, role: Role, tail: float) -> str | None:
    """What the blocks with this role prove against the measured ones, if anything.

    It looks at the main metric. `tail` is one tail's chance of a false objection.
    """
    if not benchmark.metrics:
        return None
    metric = next(iter(benchmark.metrics.values()))
    for variant in benchmark.variants:
        if objection := _objection_of(variant, role, benchmark, tail):
            under_trick, plain = (quantity(figure, metric.unit) for figure in objection)
            return f"{variant.name} reads {_CONTRASTS[role].format(under_trick, plain)}"
    return None


def wants_more(benchmark: Benchmark, role: Role) -> bool:
    """Whether some side's plain samples lean away on the main metric, and are still few."""
    if not benchmark.metrics:
        return False
    for variant in benchmark.variants:
        are_few = len(variant.with_role(role)) < THRESHOLDS.most_witnesses
        if are_few and _leans_away(variant, role, benchmark):
            return True
    return False


def tail_for(record: Record) -> float:
    """One tail's share of the chance of a false objection, which the whole suite has together."""
    sides = sum(len(benchmark.variants) for benchmark in record.benchmarks)
    if record.plan.shard:
        sides *= record.plan.shard.count
    return THRESHOLDS.witness_level / (2 * max(1, sides))


def objections(record: Record) -> Iterator[Caveat]:
    """Check the tricks that were not given up. Turns always are, if the witness objects."""
    tail = tail_for(record)
    for benchmark in record.benchmarks:
        if benchmark.layouts_given_up:
            yield caveats.LAYOUTS_GIVEN_UP.caveat(benchmark.name, why=benchmark.layouts_given_up)
        for role in ("built", "plain"):
            if said := testimony(benchmark, role, tail):
                yield caveats.WITNESS.caveat(benchmark.name, testimony=said)
