"""The checks that find reasons to doubt a result in its Record."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, median

import numpy as np

from abstat.analysis.ageing import ageing_of
from abstat.analysis.details import control_of
from abstat.analysis.interference import carry_over, disturbed, provoked
from abstat.analysis.samples import DISTURBED, clock, cpu_share, paired_contrast, wall_time
from abstat.analysis.subject import Subject
from abstat.model import caveats
from abstat.model.metrics import TIMES
from abstat.model.record import Benchmark, Block, Caveat, Record, Variant
from abstat.model.report import Report
from abstat.stats.student import t_quantile
from abstat.units import percent, percent_range, quantity

_CLOCK_GAP = 0.01
_MOSTLY = 0.5
_CLUSTER_GAP = 2.0
# A first run is remarkable if it is this many times slower, and slower by this many seconds.
_SLOW_FIRST_RUN = (5.0, 0.01)
_SLOW_FIRST_CALL = (20.0, 100e-6)
_NEAR_START_UP, _NEAR_LOOP = 2.0, 3.0
_FLOOR_ERROR = 0.15  # programs differ by about this much in their start-up alone
_OUTGROWS_PRIVATE_CACHE = 4e6
_WORST_SLICING_BIAS = 0.27  # a pointer chase through 8 MiB, which read +37% where it was +74%
_LARGEST_LAYOUT_EFFECT = 0.25
_MATERIAL_BACKGROUND = 0.02


def find_caveats(record: Record, judged: Sequence[Benchmark]) -> tuple[Caveat, ...]:
    """`judged` holds the record's benchmarks, with the blocks that count."""
    found = [*record.notes, *_incomplete(record), *_unpaired(record), *_one_sided(record)]
    found += _unlike_work(record)
    for measured, benchmark in zip(record.benchmarks, judged, strict=True):
        if benchmark.mode == "file":
            continue
        found += _ageing(measured)
        found += disturbed(benchmark, record.plan)
        found += _floor(benchmark)
        for variant in benchmark.variants:
            for check in _CHECKS_OF_A_VARIANT:
                found += check(Subject(benchmark, variant, record.plan))
    return tuple(found)


def layout_luck(report: Report) -> Iterator[Caveat]:
    """On a judged report: the failures that one code layout could explain."""
    for result in report.results:
        timed = (c for m in result.metrics.values() if m.name in TIMES for c in m.comparisons)
        small = any(c.gate == "fail" and (c.change or 0) < _LARGEST_LAYOUT_EFFECT for c in timed)
        if small and (why := result.benchmark.fixed_layout):
            yield caveats.LAYOUT.caveat(result.benchmark.name, why=why)


def _ageing(benchmark: Benchmark) -> Iterator[Caveat]:
    baseline, *candidates = benchmark.variants
    for candidate in candidates:
        if found := ageing_of(baseline, candidate):
            young, old = map(percent, found)
            yield caveats.AGEING.caveat(benchmark.name, candidate.name, young=young, old=old)


def _incomplete(record: Record) -> Iterator[Caveat]:
    if record.ended == "interrupted":
        yield caveats.INCOMPLETE.caveat(how="was interrupted")
    elif record.ended == "failed":
        yield caveats.INCOMPLETE.caveat(how="ended on an error")


def _unpaired(record: Record) -> Iterator[Caveat]:
    if record.plan.test != "paired" and any(
        benchmark.mode == "file" and sum(variant.has_data for variant in benchmark.variants) > 1
        for benchmark in record.benchmarks
    ):
        yield caveats.UNPAIRED.caveat()


def _one_sided(record: Record) -> Iterator[Caveat]:
    for benchmark in record.benchmarks:
        present = [variant.name for variant in benchmark.variants if variant.has_data]
        if 0 < len(present) < len(benchmark.variants):
            yield caveats.ONE_SIDED.caveat(benchmark.name, present=", ".join(present))


def _unlike_work(record: Record) -> Iterator[Caveat]:
    for benchmark in record.benchmarks:
        first, *others = benchmark.variants
        for other in others:
            if first.workload and other.workload and first.workload != other.workload:
                facts = {"baseline": first.name, "ours": other.workload, "theirs": first.workload}
                yield caveats.UNLIKE_WORK.caveat(
                    benchmark.name, other.name, caller="flags", undermines=None, size=None, **facts
                )


def _typical(blocks: list[Block], metric: str) -> float:
    values = [value for block in blocks for value in block.readings.get(metric, ())]
    return float(median(values)) if values else 0.0


def _dilution(benchmark: Benchmark, floor: float) -> float:
    """How much worse the slowest candidate's own work could be than its whole time shows."""
    times = [_typical(variant.measured, "wall") or floor for variant in benchmark.variants]
    own = [max(time - floor, _FLOOR_ERROR * floor) for time in times]
    return round(_FLOOR_ERROR + max(0.0, max(own) / own[0] / (max(times) / times[0]) - 1), 4)


def _floor(benchmark: Benchmark) -> Iterator[Caveat]:
    if not benchmark.floor:
        return
    concern, limit = caveats.COMMAND_FLOOR, benchmark.floor * _NEAR_START_UP
    if benchmark.mode == "kernels":
        concern, limit = caveats.KERNEL_FLOOR, benchmark.floor * _NEAR_LOOP
    if near := [v for v in benchmark.variants if 0 < _typical(v.measured, "wall") < limit]:
        yield concern.caveat(
            benchmark.name,
            # A candidate that falls to the floor from well above it is plainly no slower.
            undermines=None if near[0] is benchmark.variants[0] else (),
            size=_dilution(benchmark, benchmark.floor),
            names=" and ".join(variant.name for variant in near),
            cost=quantity(benchmark.floor, "s"),
        )


def _clocks(subject: Subject) -> Iterator[Caveat]:
    baseline, variant = subject.baseline, subject.variant
    if variant is baseline:
        return
    contrast = paired_contrast(baseline.measured, variant.measured, clock)
    if contrast is None:
        return
    interval = contrast.change_interval(t_quantile(0.025, contrast.df))
    if interval is None or max(interval[0], -interval[1]) <= _CLOCK_GAP:
        return
    # A sleeper's probes show an idle core, which says nothing about its work.
    if all((cpu_share(v.measured) or 0) > _MOSTLY for v in (baseline, variant)):
        change = contrast.difference / contrast.baseline
        yield subject.has(
            caveats.CLOCKS_DIFFER,
            abs(change),
            gap=percent(abs(change), signed=False),
            direction="lower" if change < 0 else "higher",
        )


def _off_cpu(subject: Subject) -> Iterator[Caveat]:
    if subject.benchmark.mode == "results":
        return
    share = cpu_share(subject.variant.measured)
    if share is not None and share < _MOSTLY:
        yield subject.has(caveats.OFF_CPU, 1 / max(share, 1e-6) - 1, share=1 - share)


def _threads(subject: Subject) -> Iterator[Caveat]:
    blocks = subject.variant.measured
    crowded = sum(block.conditions.crowded for block in blocks)
    if len(subject.benchmark.cpus) == 1 and crowded > _MOSTLY * len(blocks):
        # More cores could only make a candidate faster.
        yield subject.has(caveats.THREADS, None if subject.is_baseline else 0.0)


def _orphans(subject: Subject) -> Iterator[Caveat]:
    if any(block.conditions.orphans for block in subject.variant.measured):
        yield subject.has(caveats.ORPHANS)


def _background_share(variant: Variant) -> float:
    span = sum(block.conditions.span for block in variant.measured)
    return sum(block.conditions.background for block in variant.measured) / span if span else 0.0


def _background(subject: Subject) -> Iterator[Caveat]:
    if (share := _background_share(subject.variant)) > _MATERIAL_BACKGROUND:
        # Thread pools that spin while they wait do so on both sides.
        size = (1 + share) / (1 + _background_share(subject.baseline)) - 1
        yield subject.has(caveats.BACKGROUND, size, share=percent(share, signed=False))


def _first_runs(variant: Variant) -> list[float]:
    return [block.conditions.first for block in variant.blocks if block.conditions.first]


def _far_slower(first: float, usual: float, rule: tuple[float, float]) -> bool:
    return usual > 0 and first > rule[0] * usual and first - usual > rule[1]


def _split(times: list[float]) -> tuple[float, float] | None:
    """The middles of two clusters with a wide, empty gap between them."""
    ordered = np.sort([time for time in times if time > 0])
    fewest = max(2, len(ordered) // 20)
    if len(ordered) < 2 * fewest:
        return None
    gaps = (ordered[1:] / ordered[:-1])[fewest - 1 : len(ordered) - fewest]
    at = int(gaps.argmax()) + fewest
    if gaps.max() < _CLUSTER_GAP:
        return None
    return float(np.median(ordered[:at])), float(np.median(ordered[at:]))


def _clusters(subject: Subject) -> Iterator[Caveat]:
    if subject.benchmark.mode not in ("commands", "sliced"):
        return
    variant = subject.variant
    calm = [block for block in variant.measured if block.conditions.lost_share <= DISTURBED]
    usual, first = _typical(variant.measured, "wall"), max(_first_runs(variant), default=0.0)
    if split := _split(times := [time for block in calm for time in wall_time(block)]):
        # At worst, the baseline's true runs are its fast ones, and a candidate's its slow ones.
        size = fmean(times) / split[0] if subject.is_baseline else split[1] / fmean(times)
        fast, slow = (quantity(time, "s") for time in split)
        yield subject.has(caveats.CLUSTERS, size - 1, fast=fast, slow=slow)
    elif _far_slower(first, usual, _SLOW_FIRST_RUN):
        yield subject.has(
            caveats.SLOW_FIRST_RUN,
            first / usual - 1,
            first=quantity(first, "s"),
            usual=quantity(usual, "s"),
        )


def _first_call(subject: Subject) -> Iterator[Caveat]:
    if subject.benchmark.mode != "kernels":
        return
    variant = subject.variant
    usual, first = _typical(variant.measured, "wall"), min(_first_runs(variant), default=0.0)
    if _far_slower(first, usual, _SLOW_FIRST_CALL):
        yield subject.has(
            caveats.FIRST_CALL, first=quantity(first, "s"), usual=quantity(usual, "s")
        )


def uses_memory_differently(smaller_peak: float, larger_peak: float) -> bool:
    return larger_peak >= max(_OUTGROWS_PRIVATE_CACHE, 1.25 * smaller_peak)


def _cache(subject: Subject) -> Iterator[Caveat]:
    """Turns evict each other's data, which matters when the variants use memory differently."""
    baseline, variant = subject.baseline, subject.variant
    if subject.benchmark.mode != "sliced" or variant is baseline:
        return
    small, large = sorted(_typical(v.measured, "rss") for v in (baseline, variant))
    sliced = paired_contrast(baseline.measured, variant.measured, wall_time)
    if large < _OUTGROWS_PRIVATE_CACHE or sliced is None:
        return
    worst = _WORST_SLICING_BIAS
    if not uses_memory_differently(small, large):
        if (gap := abs(sliced.difference) / sliced.baseline) < 0.05:
            return
        worst = min(worst, gap)  # that worst case was a difference that turns had halved
    control = control_of(baseline, variant, subject.plan.confidence)
    if control is None or control.change.interval is None:
        yield subject.has(caveats.SLICE_CACHE, worst, seen="")
        return
    low, high = control.change.interval
    if high - low >= 0.04:
        size = min(worst, (1 + high) * sliced.baseline / sliced.candidate - 1)
        yield subject.has(caveats.SLICE_CACHE, size, seen=f" ({percent_range(low, high)})")


_CHECKS_OF_A_VARIANT: tuple[Callable[[Subject], Iterator[Caveat]], ...] = (
    _clocks,
    _off_cpu,
    _threads,
    _orphans,
    _clusters,
    _first_call,
    _cache,
    _background,
    provoked,
    carry_over,
)
