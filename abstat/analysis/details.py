"""The figures that are shown beside the comparisons."""

from collections.abc import Mapping
from statistics import fmean

from abstat.analysis.as_built import as_built_of, gains_within_luck
from abstat.analysis.explanations import breakdowns_of
from abstat.analysis.lone_mean import lone_mean_of
from abstat.analysis.samples import (
    Measure,
    change_in_role,
    clock,
    cpu_time,
    measured_blocks,
    metrics_of,
    series_of,
    wall_time,
)
from abstat.model.plan import Plan
from abstat.model.record import SENSORS, Benchmark
from abstat.model.report import (
    AmountMeasured,
    BenchmarkResult,
    Change,
    Control,
    Details,
)
from abstat.stats.estimates import Sample


def _controls(benchmark: Benchmark, confidence: float) -> dict[str, Control]:
    if not benchmark.takes_turns or benchmark.mode != "commands":
        return {}
    controls = {}
    for baseline, candidate in benchmark.pairs:
        change = change_in_role("control", baseline, candidate, cpu_time, confidence)
        if change:
            controls[candidate.name] = Control(len(candidate.with_role("control")), change)
    return controls


def _amount_measured(benchmark: Benchmark) -> AmountMeasured | None:
    if benchmark.is_imported:
        return None
    blocks = measured_blocks(benchmark)
    clocks = [ghz for block in blocks for ghz in clock(block)]
    return AmountMeasured(
        rounds=len({block.round for block in blocks}),
        runs_per_block=blocks[0].runs if blocks else 1,
        groups=len({block.group for block in blocks if block.group is not None}),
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


def _lead_timeline(result: BenchmarkResult) -> dict[str, Mapping[int, float]]:
    if result.benchmark.is_imported or result.lead is None:
        return {}
    _, measure = metrics_of(result.benchmark)[result.lead.name]
    return _timeline(result.benchmark, measure)


def details_of(result: BenchmarkResult, plan: Plan) -> Details:
    """All that is shown beside one benchmark's comparisons."""
    benchmark = result.benchmark
    confidence = plan.confidence
    return Details(
        amount=_amount_measured(benchmark),
        breakdowns=breakdowns_of(benchmark, confidence),
        lone_mean=lone_mean_of(result, confidence),
        sensors=_sensors(benchmark),
        cpu_use=_cpu_use(result),
        controls=_controls(benchmark, confidence),
        as_built=as_built_of(result, plan),
        gains_within_luck=gains_within_luck(result),
        items_per_cycle=_items_per_cycle(result),
        work_per_cycle=_work_per_cycle(result),
        timeline=_lead_timeline(result),
        clock_timeline=_timeline(benchmark, clock),
    )
