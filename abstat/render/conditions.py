"""How and where a report's benchmarks were measured, in words."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from abstat.model.record import Benchmark, Record
from abstat.model.report import AmountMeasured, BenchmarkResult
from abstat.render.phrases import some_of
from abstat.units import plural, quantity

_BY_PROOF = "both sides run the same bytes, so only a screen was run (see --measure-identical)"
_UNTOUCHED = "no changed code runs, so only a screen was run (see --measure-identical)"


def _rounds(benchmarks: Sequence[Benchmark], amounts: Sequence[AmountMeasured]) -> str:
    counts = [amount.rounds for amount in amounts]
    noun = "round"
    if all(benchmark.takes_turns and benchmark.mode == "commands" for benchmark in benchmarks):
        noun = "sliced round"
    if all(benchmark.has_servers for benchmark in benchmarks):
        noun = "restart"
    if min(counts) < max(counts):
        return f"{min(counts):,} to {plural(max(counts), noun)}"
    return plural(max(counts), noun)


def _levels(benchmark: Benchmark, amount: AmountMeasured) -> str:
    """What a lone benchmark's rounds hold, and what holds them."""
    text = ""
    if benchmark.has_servers:
        return f" in {plural(amount.groups, 'layout')}" if benchmark.layouts else ""
    if amount.runs_per_block > 1:
        noun = "call" if benchmark.runs_in_workers else "run"
        text += f" of {plural(amount.runs_per_block, noun)}"
    if amount.groups:
        noun = "layout" if benchmark.layouts else "set"
        text += f" in {plural(amount.groups, noun)}"
    return text


def _cpus(benchmarks: Sequence[Benchmark]) -> str:
    cpus = sorted({cpu for benchmark in benchmarks for cpu in benchmark.cpus})
    if not cpus:
        return ", unpinned"
    noun = "CPU" if len(cpus) == 1 else "CPUs"
    place = f" on {noun} {','.join(map(str, cpus))}"
    if unpinned := sum(not benchmark.cpus for benchmark in benchmarks):
        place += f" ({plural(unpinned, 'benchmark')} unpinned)"
    return place


def _clocks(amounts: Sequence[AmountMeasured]) -> str:
    clocks = [ghz for amount in amounts for ghz in amount.clocks or ()]
    if not clocks:
        return ""
    return f", clock {min(clocks):.2f}-{max(clocks):.2f} GHz (chain)"


def _clock_of_each_side(results: Sequence[BenchmarkResult]) -> list[str]:
    """A variant can change the frequency itself, as with wide vectors."""
    clocks: dict[str, list[float]] = defaultdict(list)
    for result in results:
        for variant, ghz in result.details.sensors.get("ghz", {}).items():
            clocks[variant].append(ghz)
    if len(results) < 2 or len(clocks) < 2:
        return []
    means = [f"{variant} {fmean(own):.2f} GHz" for variant, own in clocks.items()]
    return [f"mean clock: {'; '.join(means)}"]


def _methods(benchmarks: Sequence[Benchmark]) -> list[str]:
    names_by_method: dict[str, list[str]] = defaultdict(list)
    for benchmark in benchmarks:
        if benchmark.identical:
            names_by_method[_BY_PROOF].append(benchmark.name)
        elif benchmark.untouched:
            names_by_method[_UNTOUCHED].append(benchmark.name)
        elif benchmark.method:
            names_by_method[benchmark.method].append(benchmark.name)
    if len(benchmarks) == 1:
        return list(names_by_method)
    return [f"{some_of(names)}: {method}" for method, names in names_by_method.items()]


def condition_lines(results: Sequence[BenchmarkResult]) -> list[str]:
    """Lines on how and where these were measured; none for results that were read from files."""
    benchmarks = [result.benchmark for result in results if result.details.amount]
    amounts = [result.details.amount for result in results if result.details.amount]
    if not benchmarks:
        return []
    summary = _rounds(benchmarks, amounts)
    if len(benchmarks) == 1:
        summary += _levels(benchmarks[0], amounts[0])
    summary += _cpus(benchmarks) + _clocks(amounts)
    return [summary, *_clock_of_each_side(results), *_methods(benchmarks)]


def effort_lines(record: Record) -> list[str]:
    """Where the time of a check went, and why each benchmark had to be measured."""
    names_by_reason: dict[str, list[str]] = defaultdict(list)
    for name, why in record.not_identical.items():
        names_by_reason[f"measured, since {why}"].append(name)
    lines = [f"{some_of(names)}: {reason}" for reason, names in names_by_reason.items()]
    times = [f"{phase} {quantity(seconds, 's')}" for phase, seconds in record.phases.items()]
    if times:
        lines.append(f"phases: {', '.join(times)}")
    return lines
