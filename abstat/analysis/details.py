"""The figures that are shown beside the comparisons."""

from collections.abc import Sequence
from statistics import fmean, geometric_mean

from abstat.analysis.alone import alone_of
from abstat.analysis.explanations import accounts_of
from abstat.analysis.samples import (
    Measure,
    clock,
    cpu_time,
    metrics_of,
    paired_contrast,
    series_of,
    wall_time,
)
from abstat.model.record import SENSORS, Benchmark, Role, Variant
from abstat.model.report import BenchmarkResult, Change, Column, Control, Details, Extent
from abstat.stats.estimates import Sample
from abstat.stats.student import t_quantile


def _change_in(
    aside: Role, baseline: Variant, candidate: Variant, measure: Measure, confidence: float
) -> Change | None:
    contrast = paired_contrast(baseline.with_role(aside), candidate.with_role(aside), measure)
    if contrast is None or contrast.baseline <= 0:
        return None
    interval = contrast.change_interval(t_quantile((1 - confidence) / 2, contrast.df))
    return Change(contrast.difference / contrast.baseline, interval)


def control_of(baseline: Variant, candidate: Variant, confidence: float) -> Control | None:
    change = _change_in("control", baseline, candidate, cpu_time, confidence)
    return change and Control(len(candidate.with_role("control")), change)


def _extent(benchmark: Benchmark) -> Extent:
    def rounds(aside: Role) -> int:
        return len({b.round for v in benchmark.variants for b in v.blocks if b.role == aside})

    blocks = [block for variant in benchmark.variants for block in variant.measured]
    clocks = [ghz for block in blocks for ghz in clock(block)]
    return Extent(
        rounds=rounds("measured"),
        retaken=rounds("retaken"),
        runs_per_block=blocks[0].runs if blocks else 1,
        sets=len({block.group for block in blocks} - {None}),
        fewest_runs=min(sum(block.runs for block in v.measured) for v in benchmark.variants),
        clocks=(min(clocks), max(clocks)) if clocks else None,
    )


def _sensors(benchmark: Benchmark) -> dict[str, dict[str, float]]:
    means: dict[str, dict[str, float]] = {}
    for name in SENSORS:
        for variant in benchmark.variants:
            if values := [
                value for b in variant.measured if (value := getattr(b.conditions, name))
            ]:
                means.setdefault(name, {})[variant.name] = fmean(values)
    return means


def _cpu_use(result: BenchmarkResult) -> dict[str, Sample]:
    use: dict[str, Sample] = {}
    if "cpu" not in result.metrics:
        return use
    for variant in result.benchmark.variants:
        cpu, wall = (
            series_of(variant.measured, measure).values for measure in (cpu_time, wall_time)
        )
        if len(cpu) == len(wall) > 0 and wall.all():
            use[variant.name] = Sample.of(100 * cpu / wall)
    return use


def _items_per_cycle(result: BenchmarkResult) -> dict[str, float]:
    work, cycles = result.benchmark.work, result.metrics.get("cycles")
    if not work or cycles is None:
        return {}
    return {name: work / sample.mean for name, sample in cycles.samples.items() if sample.mean > 0}


def _work_per_cycle(result: BenchmarkResult) -> dict[str, Change]:
    changes: dict[str, Change] = {}
    if "cycles" not in result.metrics:
        return changes
    for c in result.metrics["cycles"].comparisons:
        if c.change is not None and c.low is not None and c.high is not None and c.low > -1:
            change, low, high = (1 / (1 + cost) - 1 for cost in (c.change, c.high, c.low))
            changes[c.candidate] = Change(change, (low, high))
    return changes


def details_of(result: BenchmarkResult, confidence: float) -> Details:
    benchmark = result.benchmark
    variants = benchmark.variants
    extent, controls, timeline, as_built = None, {}, {}, {}
    if benchmark.mode != "file":
        extent = _extent(benchmark)
    if benchmark.mode != "file" and result.main:
        _, measure = metrics_of(benchmark)[result.main.name]
        timeline = {v.name: series_of(v.measured, measure).keyed for v in variants}
        as_built = {
            candidate.name: change
            for candidate in variants[1:]
            if (change := _change_in("built", variants[0], candidate, measure, confidence))
        }
    if benchmark.mode == "sliced":
        controls = {
            candidate.name: control
            for candidate in variants[1:]
            if (control := control_of(variants[0], candidate, confidence))
        }
    return Details(
        extent=extent,
        accounts=accounts_of(benchmark, confidence),
        alone=alone_of(result, confidence),
        sensors=_sensors(benchmark),
        cpu_use=_cpu_use(result),
        controls=controls,
        as_built=as_built,
        items_per_cycle=_items_per_cycle(result),
        work_per_cycle=_work_per_cycle(result),
        timeline=timeline,
        clock_timeline={v.name: series_of(v.measured, clock).keyed for v in variants},
    )


def geomeans(results: Sequence[BenchmarkResult]) -> dict[Column, dict[str, float]]:
    """Changes to or from zero have no ratio, and are left out."""
    ratios: dict[Column, dict[str, list[float]]] = {}
    for result in results:
        for metric in result.metrics.values():
            by_candidate = ratios.setdefault(Column.of(result, metric), {})
            for c in metric.comparisons:
                if c.change is not None and c.change > -1:
                    by_candidate.setdefault(c.candidate, []).append(1 + c.change)
    return {
        column: {name: geometric_mean(values) - 1 for name, values in by_candidate.items()}
        for column, by_candidate in ratios.items()
    }
