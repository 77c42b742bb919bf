"""The checks for time that came from outside a run: other work, or the run before it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from abstat.analysis.checked_variant import SIZE_DECIMALS, CheckedVariant
from abstat.analysis.samples import measured_blocks, paired_contrast, wall_time
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model import caveats
from abstat.model.plan import Plan
from abstat.model.record import EVERY_METRIC, Benchmark, Block, Caveat
from abstat.stats.estimates import Contrast, Sample, pooled
from abstat.stats.student import t_quantile
from abstat.units import percent, plural, quantity


def _critical(contrast: Contrast) -> float:
    return t_quantile(THRESHOLDS.interference_tail, contrast.df)


def _lost_share(blocks: Sequence[Block]) -> float:
    span = sum(block.conditions.span for block in blocks)
    lost = sum(block.conditions.lost for block in blocks)
    if span <= 0:
        return 0.0
    return min(THRESHOLDS.most_lost_share, lost / span)


def _slowing(block: Block) -> Sequence[float]:
    """The factor by which other work lengthened a block."""
    lost = min(THRESHOLDS.most_lost_share, block.conditions.lost_share)
    return (1 / (1 - lost),)


def _one_sided_loss(benchmark: Benchmark) -> float:
    """By how much other work is proven to have slowed the baseline more than a candidate.

    On one core it otherwise slows both sides alike, and its noise is in the interval.
    """
    baseline, *candidates = benchmark.variants
    loss = 0.0
    for candidate in candidates:
        contrast = paired_contrast(candidate.measured, baseline.measured, _slowing)
        if contrast is None:
            continue
        interval = contrast.change_interval(_critical(contrast))
        if interval:
            loss = max(loss, interval[0])
    return loss


def _left_in(benchmark: Benchmark, plan: Plan, share: float) -> Caveat:
    """The caveat for other work that is still within the times."""
    size = share / (1 - share)
    undermines = None
    if benchmark.is_self_timed:
        undermines = (EVERY_METRIC,)
        if benchmark.cpus:
            size = _one_sided_loss(benchmark)
    blocks = measured_blocks(benchmark)
    hit = [block for block in blocks if block.conditions.lost_share > THRESHOLDS.disturbed_share]
    kind = caveats.DISTURBED if benchmark.cpus else caveats.DISTURBED_UNPINNED
    return kind.caveat(
        benchmark.name,
        caller=plan.caller,
        undermines=undermines,
        size=round(size, SIZE_DECIMALS),
        share=share,
        count=len(hit),
        blocks=plural(len(blocks), "block"),
    )


def disturbed(benchmark: Benchmark, plan: Plan) -> Iterator[Caveat]:
    """Check whether other work had the core for long, be that left in the times or taken out."""
    blocks = measured_blocks(benchmark)
    lost_share = _lost_share(blocks)
    if lost_share > THRESHOLDS.disturbed_share:
        yield _left_in(benchmark, plan, lost_share)
        return
    excluded = sum(block.conditions.excluded for block in blocks)
    total = excluded + sum(block.conditions.span for block in blocks)
    if excluded > THRESHOLDS.disturbed_share * total:
        yield caveats.TAKEN_OUT.caveat(
            benchmark.name, caller=plan.caller, undermines=None, size=0.0, share=excluded / total
        )


def _excluded_per_run(block: Block) -> Sequence[float]:
    return (block.conditions.excluded / block.runs,)


def _span_per_run(block: Block) -> Sequence[float]:
    """The time of a whole run. A harness's own figure is for one of the run's many iterations."""
    return (block.conditions.span / block.runs,)


def provoked(checked: CheckedVariant) -> Iterator[Caveat]:
    """Check whether the other work that was taken out is work that a candidate set off.

    A neighbour takes time in proportion. Work that a variant sets off follows that variant.
    """
    baseline = checked.baseline.measured
    candidate = checked.variant.measured
    if checked.is_baseline or not any(block.conditions.excluded for block in candidate):
        return
    times = paired_contrast(baseline, candidate, _span_per_run)
    taken = paired_contrast(baseline, candidate, _excluded_per_run)
    if times is None or taken is None or min(times.baseline, times.candidate) <= 0:
        return
    extra = taken.difference - times.change * taken.baseline
    gap = extra / (times.candidate + taken.candidate)
    is_proven = extra > taken.half_width(_critical(taken), times.change)
    if is_proven and gap > THRESHOLDS.disturbed_share:
        yield checked.caveat(caveats.PROVOKED, gap / (1 - gap), gap=percent(gap, signed=False))


def _times_by_predecessor(checked: CheckedVariant) -> tuple[list[float], list[float]]:
    """The times of a variant's runs that followed its own, and of those that followed another's."""
    timeline = [
        (block, variant) for variant in checked.benchmark.variants for block in variant.measured
    ]
    timeline.sort(key=lambda entry: entry[0].start or 0.0)
    after_itself: list[float] = []
    after_another: list[float] = []
    for (_, previous), (block, variant) in pairwise(timeline):
        times = wall_time(block)
        if variant is not checked.variant or not len(times):
            continue
        if previous is variant:
            after_itself.append(times[0])
        else:
            after_another.append(times[0])
        after_itself.extend(times[1:])
    return after_itself, after_another


def carry_over(checked: CheckedVariant) -> Iterator[Caveat]:
    """Check whether a whole run's time depends on which variant ran before it."""
    benchmark = checked.benchmark
    if benchmark.is_self_timed or benchmark.takes_turns or benchmark.runs_in_workers:
        return
    after_itself, after_another = _times_by_predecessor(checked)
    if min(len(after_itself), len(after_another)) < 2:
        return
    own = Sample.of(np.array(after_itself))
    other = Sample.of(np.array(after_another))
    mean = (own.n * own.mean + other.n * other.mean) / (own.n + other.n)
    if own.mean <= 0 or abs(mean / own.mean - 1) < THRESHOLDS.disturbed_share:
        return
    contrast = pooled(own, other)
    if not contrast.is_proven(_critical(contrast)):
        return
    # A slowdown is hidden by a baseline that reads too slow, or a candidate that reads too fast.
    hidden = mean / own.mean if checked.is_baseline else own.mean / mean
    yield checked.caveat(
        caveats.CARRY_OVER,
        hidden - 1,
        own=quantity(own.mean, "s"),
        other=quantity(other.mean, "s"),
    )
