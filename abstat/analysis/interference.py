"""The checks for time that came from outside a run: other work, or the run before it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from abstat.analysis.samples import DISTURBED, paired_contrast, wall_time
from abstat.analysis.subject import Subject
from abstat.model import caveats
from abstat.model.plan import Plan
from abstat.model.record import EVERY_METRIC, Benchmark, Block, Caveat
from abstat.stats.estimates import Sample, pooled
from abstat.stats.student import t_quantile
from abstat.units import percent, plural, quantity

_TAIL = 0.0005  # each variant of each benchmark is tested, so a false finding must be rare
_MATERIAL = 0.03
_MOST_LOST = 0.99


def _lost_share(blocks: Sequence[Block]) -> float:
    span = sum(block.conditions.span for block in blocks)
    lost = sum(block.conditions.lost for block in blocks)
    return min(_MOST_LOST, lost / span) if span > 0 else 0.0


def _stretch(block: Block) -> Sequence[float]:
    return (1 / (1 - min(_MOST_LOST, block.conditions.lost_share)),)


def _one_sided_loss(benchmark: Benchmark) -> float:
    """By how much other work is proven to have slowed the baseline more than a candidate.

    On one core it otherwise slows both sides alike, and its noise is in the interval.
    """
    baseline, *candidates = benchmark.variants
    contrasts = (paired_contrast(own.measured, baseline.measured, _stretch) for own in candidates)
    intervals = (c.change_interval(t_quantile(_TAIL, c.df)) for c in contrasts if c)
    return max([0.0, *(interval[0] for interval in intervals if interval)])


def disturbed(benchmark: Benchmark, plan: Plan) -> Iterator[Caveat]:
    blocks = [block for variant in benchmark.variants for block in variant.measured]
    if (share := _lost_share(blocks)) > DISTURBED:
        size, undermines = share / (1 - share), None
        if benchmark.mode == "results":
            undermines = (EVERY_METRIC,)
            if benchmark.cpus:
                size = _one_sided_loss(benchmark)
        yield caveats.DISTURBED.caveat(
            benchmark.name,
            caller=plan.caller,
            undermines=undermines,
            size=round(size, 4),
            share=share,
            count=sum(block.conditions.lost_share > DISTURBED for block in blocks),
            blocks=plural(len(blocks), "block"),
        )
        return
    excluded = sum(block.conditions.excluded for block in blocks)
    if excluded > DISTURBED * (total := excluded + sum(b.conditions.span for b in blocks)):
        yield caveats.TAKEN_OUT.caveat(
            benchmark.name, caller=plan.caller, undermines=None, size=0.0, share=excluded / total
        )


def _excluded(block: Block) -> Sequence[float]:
    return (block.conditions.excluded / block.runs,)


def provoked(subject: Subject) -> Iterator[Caveat]:
    """A neighbour takes time in proportion. Work that a variant sets off follows that variant."""
    baseline, variant = subject.baseline.measured, subject.variant.measured
    if subject.is_baseline or not any(block.conditions.excluded for block in variant):
        return
    times, taken = (paired_contrast(baseline, variant, what) for what in (wall_time, _excluded))
    if times is None or taken is None or min(times.baseline, times.candidate) <= 0:
        return
    change = times.difference / times.baseline
    extra = taken.difference - change * taken.baseline
    gap = extra / (times.candidate + taken.candidate)
    if gap > _MATERIAL and extra > taken.half_width(t_quantile(_TAIL, taken.df), change):
        yield subject.has(caveats.PROVOKED, gap / (1 - gap), gap=percent(gap, signed=False))


def carry_over(subject: Subject) -> Iterator[Caveat]:
    if subject.benchmark.mode != "commands":
        return
    variants = subject.benchmark.variants
    timeline = sorted(
        ((block, variant) for variant in variants for block in variant.measured),
        key=lambda pair: pair[0].start or 0.0,
    )
    after_itself: list[float] = []
    after_another: list[float] = []
    for (_, before), (block, variant) in pairwise(timeline):
        if variant is subject.variant and len(times := wall_time(block)):
            (after_itself if before is variant else after_another).append(times[0])
            after_itself += list(times[1:])
    if min(len(after_itself), len(after_another)) < 2:
        return
    own, other = Sample.of(np.array(after_itself)), Sample.of(np.array(after_another))
    contrast = pooled(own, other)
    mean = (own.n * own.mean + other.n * other.mean) / (own.n + other.n)
    if own.mean <= 0 or abs(mean / own.mean - 1) < _MATERIAL:
        return
    if contrast.is_proven(t_quantile(_TAIL, contrast.df)):
        size = (mean / own.mean if subject.is_baseline else own.mean / mean) - 1
        figures = {"own": quantity(own.mean, "s"), "other": quantity(other.mean, "s")}
        yield subject.has(caveats.CARRY_OVER, size, **figures)
