"""The figures that are shown beside the comparisons."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, geometric_mean

from abstat.analysis.explanations import breakdowns_of
from abstat.analysis.lone_mean import lone_mean_of
from abstat.analysis.samples import (
    Measure,
    clock,
    cpu_time,
    fewest_runs,
    measured_blocks,
    metrics_of,
    paired_contrast,
    series_of,
    wall_time,
)
from abstat.model.record import SENSORS, Benchmark, Role, Variant
from abstat.model.report import AmountMeasured, BenchmarkResult, Change, Control, Details, TableKey
from abstat.stats.estimates import Sample
from abstat.stats.student import t_quantile


def _change_in_role(
    role: Role, baseline: Variant, candidate: Variant, measure: Measure, confidence: float
) -> Change | None:
    """The change in the rounds that have this role."""
    contrast = paired_contrast(baseline.with_role(role), candidate.with_role(role), measure)
    if contrast is None or contrast.baseline <= 0:
        return None
    critical = t_quantile((1 - confidence) / 2, contrast.df)
    return Change(contrast.change, contrast.change_interval(critical))


def control_of(baseline: Variant, candidate: Variant, confidence: float) -> Control | None:
    """What the unsliced control rounds say of a candidate, if there are enough of them."""
    change = _change_in_role("control", baseline, candidate, cpu_time, confidence)
    if change is None:
        return None
    return Control(len(candidate.with_role("control")), change)


def _controls(benchmark: Benchmark, confidence: float) -> dict[str, Control]:
    if not benchmark.takes_turns:
        return {}
    baseline, *candidates = benchmark.variants
    controls = {}
    for candidate in candidates:
        control = control_of(baseline, candidate, confidence)
        if control:
            controls[candidate.name] = control
    return controls


def _as_built(result: BenchmarkResult, confidence: float) -> dict[str, Change]:
    benchmark = result.benchmark
    if benchmark.is_imported or result.main is None:
        return {}
    _, measure = metrics_of(benchmark)[result.main.name]
    baseline, *candidates = benchmark.variants
    changes = {}
    for candidate in candidates:
        change = _change_in_role("built", baseline, candidate, measure, confidence)
        if change:
            changes[candidate.name] = change
    return changes


def _count_rounds(benchmark: Benchmark, role: Role) -> int:
    rounds = {block.round for variant in benchmark.variants for block in variant.with_role(role)}
    return len(rounds)


def _amount_measured(benchmark: Benchmark) -> AmountMeasured | None:
    if benchmark.is_imported:
        return None
    blocks = measured_blocks(benchmark)
    clocks = [ghz for block in blocks for ghz in clock(block)]
    return AmountMeasured(
        rounds=_count_rounds(benchmark, "measured"),
        retaken=_count_rounds(benchmark, "retaken"),
        runs_per_block=blocks[0].runs if blocks else 1,
        groups=len({block.group for block in blocks if block.group is not None}),
        fewest_runs=fewest_runs(benchmark),
        clocks=(min(clocks), max(clocks)) if clocks else None,
    )


def _sensors(benchmark: Benchmark) -> dict[str, dict[str, float]]:
    means: dict[str, dict[str, float]] = {}
    for sensor in SENSORS:
        for variant in benchmark.variants:
            readings = [getattr(block.conditions, sensor) for block in variant.measured]
            known = [reading for reading in readings if reading]
            if known:
                means.setdefault(sensor, {})[variant.name] = fmean(known)
    return means


def _cpu_use(result: BenchmarkResult) -> dict[str, Sample]:
    if "cpu" not in result.metrics:
        return {}
    use = {}
    for variant in result.benchmark.variants:
        cpu = series_of(variant.measured, cpu_time).values
        wall = series_of(variant.measured, wall_time).values
        if len(cpu) == len(wall) > 0 and wall.all():
            use[variant.name] = Sample.of(100 * cpu / wall)
    return use


def _items_per_cycle(result: BenchmarkResult) -> dict[str, float]:
    work = result.benchmark.work
    cycles = result.metrics.get("cycles")
    if not work or cycles is None:
        return {}
    return {name: work / sample.mean for name, sample in cycles.samples.items() if sample.mean > 0}


def _as_rate(change_in_cost: float) -> float:
    return 1 / (1 + change_in_cost) - 1


def _work_per_cycle(result: BenchmarkResult) -> dict[str, Change]:
    if "cycles" not in result.metrics:
        return {}
    changes = {}
    for cycles in result.metrics["cycles"].comparisons:
        if cycles.change is None or cycles.low is None or cycles.high is None or cycles.low <= -1:
            continue
        interval = (_as_rate(cycles.high), _as_rate(cycles.low))
        changes[cycles.candidate] = Change(_as_rate(cycles.change), interval)
    return changes


def _timeline(benchmark: Benchmark, measure: Measure) -> dict[str, Mapping[int, float]]:
    return {
        variant.name: series_of(variant.measured, measure).numbered
        for variant in benchmark.variants
    }


def _main_timeline(result: BenchmarkResult) -> dict[str, Mapping[int, float]]:
    if result.benchmark.is_imported or result.main is None:
        return {}
    _, measure = metrics_of(result.benchmark)[result.main.name]
    return _timeline(result.benchmark, measure)


def details_of(result: BenchmarkResult, confidence: float) -> Details:
    """All that is shown beside one benchmark's comparisons."""
    benchmark = result.benchmark
    return Details(
        amount=_amount_measured(benchmark),
        breakdowns=breakdowns_of(benchmark, confidence),
        alone=lone_mean_of(result, confidence),
        sensors=_sensors(benchmark),
        cpu_use=_cpu_use(result),
        controls=_controls(benchmark, confidence),
        as_built=_as_built(result, confidence),
        items_per_cycle=_items_per_cycle(result),
        work_per_cycle=_work_per_cycle(result),
        timeline=_main_timeline(result),
        clock_timeline=_timeline(benchmark, clock),
    )


def geomeans(results: Sequence[BenchmarkResult]) -> dict[TableKey, dict[str, float]]:
    """Each candidate's change over the benchmarks of each table, as a geometric mean.

    Changes to or from zero have no ratio, and are left out.
    """
    ratios: dict[TableKey, dict[str, list[float]]] = {}
    for result in results:
        for metric in result.metrics.values():
            by_candidate = ratios.setdefault(TableKey.of(result, metric), defaultdict(list))
            for comparison in metric.comparisons:
                if comparison.change is not None and comparison.change > -1:
                    by_candidate[comparison.candidate].append(1 + comparison.change)
    means = {}
    for table, by_candidate in ratios.items():
        means[table] = {name: geometric_mean(own) - 1 for name, own in by_candidate.items()}
    return means
