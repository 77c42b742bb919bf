"""The checks that find reasons to doubt a result in its Record."""

from collections.abc import Callable, Iterator, Sequence

from abstat.analysis.ageing import ageing_of
from abstat.analysis.checked_variant import CheckedVariant
from abstat.analysis.cross_check import objections, slice_cache
from abstat.analysis.interference import carry_over, disturbed, provoked
from abstat.analysis.run_times import clusters, near_floor, no_time, slow_first_call
from abstat.analysis.samples import clock, cpu_share, paired_contrast, reading, series_of
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model import caveats
from abstat.model.plan import DEFAULT_MARGIN
from abstat.model.record import Benchmark, Caveat, Record, Variant
from abstat.model.report import BenchmarkResult
from abstat.stats.student import t_quantile
from abstat.units import percent

_LEAST_CPU_SHARE = 1e-6  # keeps a caveat's size finite for a variant that only waits


def find_caveats(record: Record, results: Sequence[BenchmarkResult]) -> tuple[Caveat, ...]:
    """The record's own notes, and what every check finds in the record and its results."""
    screened = {benchmark.name for benchmark in record.benchmarks if benchmark.is_screened}
    found = list(record.notes)
    for check_record in _CHECKS_OF_A_RECORD:
        found += check_record(record)
    for as_measured, result in zip(record.benchmarks, results, strict=True):
        benchmark = result.benchmark  # with the blocks that count
        found += no_time(result)
        if benchmark.is_imported:
            continue
        found += _ageing(as_measured)
        found += disturbed(benchmark, record.plan)
        found += near_floor(benchmark)
        for variant in benchmark.variants:
            for check_variant in _CHECKS_OF_A_VARIANT:
                found += check_variant(CheckedVariant(benchmark, variant, record.plan))
    # A screen is known to be rough, and its row does not pass by its times.
    return tuple(each for each in found if each.benchmark not in screened or not _on_times(each))


def _on_times(caveat: Caveat) -> bool:
    """Whether a caveat doubts how exact the times are. A row with no time at all is a fault."""
    if caveat.code in (caveats.DISTURBED.code, caveats.FIRST_CALL.code):
        return True
    return "wall" in caveat.undermines and caveat.code != caveats.NO_TIME.code


def _ageing(benchmark: Benchmark) -> Iterator[Caveat]:
    if not benchmark.runs_in_workers:
        return
    for baseline, candidate in benchmark.pairs:
        ageing = ageing_of(baseline, candidate)
        if ageing:
            yield caveats.AGEING.caveat(
                benchmark.name, candidate.name, young=percent(ageing.young), old=percent(ageing.old)
            )


def _incomplete(record: Record) -> Iterator[Caveat]:
    if record.ended == "interrupted":
        yield caveats.INCOMPLETE.caveat(how="was interrupted")
    elif record.ended == "failed":
        yield caveats.INCOMPLETE.caveat(how="ended on an error")


def _names_with_data(benchmark: Benchmark) -> list[str]:
    return [variant.name for variant in benchmark.variants if variant.has_data]


def _unpaired(record: Record) -> Iterator[Caveat]:
    if record.plan.test == "paired":
        return
    for benchmark in record.benchmarks:
        if benchmark.is_imported and len(_names_with_data(benchmark)) > 1:
            yield caveats.UNPAIRED.caveat()
            return


def _one_sided(record: Record) -> Iterator[Caveat]:
    new = {note.benchmark for note in record.notes if note.code == caveats.NEW.code}
    for benchmark in record.benchmarks:
        present = _names_with_data(benchmark)
        if 0 < len(present) < len(benchmark.variants) and benchmark.name not in new:
            yield caveats.ONE_SIDED.caveat(benchmark.name, present=", ".join(present))


def _unlike_work(record: Record) -> Iterator[Caveat]:
    for benchmark in record.benchmarks:
        for baseline, candidate in benchmark.pairs:
            if baseline.workload and candidate.workload and baseline.workload != candidate.workload:
                yield caveats.UNLIKE_WORK.caveat(
                    benchmark.name,
                    candidate.name,
                    baseline=baseline.name,
                    ours=candidate.workload,
                    theirs=baseline.workload,
                )


def _unused_columns(record: Record) -> Iterator[Caveat]:
    for benchmark in record.benchmarks:
        for baseline, candidate in benchmark.pairs:
            for column, ours in candidate.unused.items():
                theirs = baseline.unused.get(column, ours)
                if theirs != ours:
                    yield caveats.UNUSED_COLUMN.caveat(
                        benchmark.name,
                        candidate.name,
                        column=column,
                        baseline=baseline.name,
                        ours=ours,
                        theirs=theirs,
                    )


def _mostly_computes(variant: Variant) -> bool:
    return (cpu_share(variant.measured) or 0) > THRESHOLDS.majority


def _clocks_differ(checked: CheckedVariant) -> Iterator[Caveat]:
    if checked.is_baseline:
        return
    contrast = paired_contrast(checked.baseline.measured, checked.variant.measured, clock)
    if contrast is None:
        return
    tail = (1 - checked.plan.confidence) / 2
    interval = contrast.change_interval(t_quantile(tail, contrast.df))
    if interval is None:
        return
    low, high = interval
    if low <= THRESHOLDS.material_change and high >= -THRESHOLDS.material_change:
        return
    # A sleeper's probes show an idle core, which says nothing about its work.
    if _mostly_computes(checked.baseline) and _mostly_computes(checked.variant):
        gap = abs(contrast.change)
        yield checked.caveat(
            caveats.CLOCKS_DIFFER,
            gap,
            gap=percent(gap, signed=False),
            direction="lower" if contrast.change < 0 else "higher",
        )


def _off_cpu(checked: CheckedVariant) -> Iterator[Caveat]:
    if checked.benchmark.is_self_timed:
        return
    share = cpu_share(checked.variant.measured)
    if share is not None and share < THRESHOLDS.majority:
        size = 1 / max(share, _LEAST_CPU_SHARE) - 1
        yield checked.caveat(caveats.OFF_CPU, size, share=1 - share)


def _threads(checked: CheckedVariant) -> Iterator[Caveat]:
    blocks = checked.variant.measured
    crowded = sum(block.conditions.crowded for block in blocks)
    if checked.benchmark.is_pinned and crowded > THRESHOLDS.majority * len(blocks):
        # More cores could only make a candidate faster.
        size = None if checked.is_baseline else 0.0
        yield checked.caveat(caveats.THREADS, size)


def _peak_change_on_pinning(variant: Variant) -> tuple[float, float] | None:
    """The least and the greatest ratio of a pinned run's peak memory to an unpinned one's."""
    unpinned = series_of(variant.with_role("warmup"), reading("rss")).values
    pinned = series_of(variant.measured, reading("rss")).values
    if not len(unpinned) or not len(pinned) or unpinned.min() < THRESHOLDS.private_cache:
        return None
    return pinned.min() / unpinned.max(), pinned.max() / unpinned.min()


def _changed_by_pinning(checked: CheckedVariant) -> Iterator[Caveat]:
    """A runtime may choose its collector or its pools by its cores. The warm-up had them all."""
    if not checked.benchmark.is_pinned or checked.is_baseline:
        return
    own = _peak_change_on_pinning(checked.variant)
    baseline = _peak_change_on_pinning(checked.baseline)
    if own is None or baseline is None:
        return
    proven_ratio = max(min(own) / max(baseline), min(baseline) / max(own))
    if proven_ratio > THRESHOLDS.changed_by_pinning:
        yield checked.caveat(caveats.PINNING, gap=percent(proven_ratio - 1, signed=False))


def _orphans(checked: CheckedVariant) -> Iterator[Caveat]:
    if any(block.conditions.orphans for block in checked.variant.measured):
        yield checked.caveat(caveats.ORPHANS)


def _background_share(variant: Variant) -> float:
    span = sum(block.conditions.span for block in variant.measured)
    background = sum(block.conditions.background for block in variant.measured)
    return background / span if span else 0.0


def _background(checked: CheckedVariant) -> Iterator[Caveat]:
    share = _background_share(checked.variant)
    if share > DEFAULT_MARGIN:
        # Thread pools that spin while they wait do so on both sides.
        size = (1 + share) / (1 + _background_share(checked.baseline)) - 1
        yield checked.caveat(caveats.BACKGROUND, size, share=percent(share, signed=False))


_CHECKS_OF_A_RECORD: tuple[Callable[[Record], Iterator[Caveat]], ...] = (
    _incomplete,
    _unpaired,
    _one_sided,
    _unlike_work,
    _unused_columns,
    objections,
)
_CHECKS_OF_A_VARIANT: tuple[Callable[[CheckedVariant], Iterator[Caveat]], ...] = (
    _clocks_differ,
    _off_cpu,
    _threads,
    _changed_by_pinning,
    _orphans,
    clusters,
    slow_first_call,
    slice_cache,
    _background,
    provoked,
    carry_over,
)
