"""From a variant's blocks to independent samples: average within each sample, then pair."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from abstat.model.metrics import LEADING, METRICS, is_ours
from abstat.model.record import Array, Benchmark, Block, Metric, Role, Variant
from abstat.model.report import Change
from abstat.stats.estimates import Contrast, Sample, paired
from abstat.stats.student import t_quantile

_HZ_PER_GHZ = 1e9

Measure = Callable[[Block], Sequence[float] | Array]
"""A block's values of one quantity: one for each run, their mean alone, or none."""


def reading(name: str) -> Measure:
    """The measure that gives a metric as it was read."""
    return lambda block: block.readings.get(name, ())


def mean_of(measure: Measure, block: Block) -> float | None:
    """The mean of a block's values, or None if it has none."""
    values = measure(block)
    if not len(values):
        return None
    return float(sum(values)) / len(values)


wall_time = reading("wall")
_user_time = reading("user")
_system_time = reading("system")


def cpu_time(block: Block) -> Sequence[float] | Array:
    """A block's CPU time: as it was read, or else the sum of user and system time."""
    if "cpu" in block.readings:
        return block.readings["cpu"]
    user = mean_of(_user_time, block)
    system = mean_of(_system_time, block)
    if user is None or system is None:
        return ()
    return (user + system,)


def clock(block: Block) -> Sequence[float]:
    """The core's frequency during a block, in GHz, if it was probed."""
    ghz = block.conditions.ghz
    return () if ghz is None else (ghz,)


def _chain_cycles(block: Block) -> Sequence[float]:
    cpu = mean_of(cpu_time, block)
    conditions = block.conditions
    if cpu is None or conditions.ghz is None:
        return ()
    return (cpu * (1 - conditions.interrupts) * conditions.ghz * _HZ_PER_GHZ,)


def _chain_cycles_metric(benchmark: Benchmark) -> Metric | None:
    """Cycles as CPU time x frequency, if the frequency was probed."""
    interrupts: list[float] = []
    for variant in benchmark.variants:
        interrupts += [
            block.conditions.interrupts for block in variant.blocks if block.conditions.ghz
        ]
    if not interrupts:
        return None
    share = sum(interrupts) / len(interrupts)
    less = f" (less {share:.1%} interrupts)" if share else ""
    return METRICS["cycles"].metric(f"CPU time{less} x chain frequency")


def metrics_of(benchmark: Benchmark) -> dict[str, tuple[Metric, Measure]]:
    """The metrics that were read and those that follow from them, the main ones first."""
    found = {name: (metric, reading(name)) for name, metric in benchmark.metrics.items()}
    ours = {name for name, metric in benchmark.metrics.items() if is_ours(name, metric.unit)}
    if {"user", "system"} <= ours:
        derived = Metric("s", source=benchmark.metrics["user"].source)
        found["cpu"] = (benchmark.metrics.get("cpu", derived), cpu_time)
    # Counted cycles are used for all of a benchmark's blocks or for none.
    if "cpu" in found and "cycles" not in found and not benchmark.is_self_timed:
        cycles = _chain_cycles_metric(benchmark)
        if cycles:
            found["cycles"] = (cycles, _chain_cycles)
    if next(iter(found), None) != "wall":
        return found
    return {name: found[name] for name in (*LEADING, *found) if name in found}


@dataclass(frozen=True)
class Series:
    """One metric of one variant, as independent values."""

    numbered: Mapping[int, float]  # by the number of their sample, or of their round
    unnumbered: Array  # from blocks that name no level
    pairable: bool  # its blocks were measured in rounds, so the numbers are shared by all variants

    @property
    def values(self) -> Array:
        """All the values, with or without a number."""
        if not self.numbered:
            return self.unnumbered
        return np.concatenate([np.fromiter(self.numbered.values(), float), self.unnumbered])


def _weighted(means: dict[int, float], weights: dict[int, int]) -> dict[int, float]:
    """Values whose plain mean is the mean over all calls, and whose spread is that mean's.

    A life that ends by the clock is shortened by its own pauses, so equal weights would count
    those pauses several times over.
    """
    if len(set(weights.values())) < 2 or len(weights) < len(means):
        return means
    total_weight = sum(weights.values())
    usual_weight = total_weight / len(weights)
    overall = sum(weights[number] * mean for number, mean in means.items()) / total_weight
    return {
        number: overall + weights[number] / usual_weight * (mean - overall)
        for number, mean in means.items()
    }


def _joined(arrays: Sequence[Array]) -> Array:
    if len(arrays) == 1:  # a file's column can be too large to copy lightly
        return arrays[0]
    return np.concatenate([np.empty(0), *arrays])


def series_of(blocks: Iterable[Block], measure: Measure) -> Series:
    """A value for each sample that these blocks belong to."""
    block_means: dict[int, list[float]] = defaultdict(list)
    calls: Counter[int] = Counter()
    unnumbered: list[Array] = []
    all_in_rounds = True
    for block in blocks:
        if block.round is None:
            all_in_rounds = False
        number = block.sample
        if number is None:
            unnumbered.append(np.asarray(measure(block), dtype=float))
            continue
        mean = mean_of(measure, block)
        if mean is None:
            continue
        block_means[number].append(mean)
        if block.group is not None and block.round is not None:  # a sample of several rounds
            calls[number] += block.runs
    means = {number: sum(values) / len(values) for number, values in block_means.items()}
    pairable = all_in_rounds and bool(means)
    return Series(_weighted(means, calls), _joined(unnumbered), pairable)


def series_by_round(blocks: Iterable[Block], measure: Measure) -> Series:
    """A value for each round, to see within samples that hold several."""
    means = {}
    for block in blocks:
        mean = mean_of(measure, block)
        if block.round is not None and mean is not None:
            means[block.round] = mean
    return Series(means, np.empty(0), pairable=bool(means))


def sample_of(variant: Variant, series: Series, metric: str) -> Sample | None:
    """The series as a Sample; or the variant's summary, where a file held no more."""
    values = series.values
    if len(values):
        return Sample.of(values)
    summary = variant.summaries.get(metric)
    if summary is None:
        return None
    return Sample(summary.n, summary.mean, summary.stddev)


def reported_means(benchmark: Benchmark) -> dict[str, float]:
    """The mean of each metric, in a benchmark that one run of a program has reported."""
    (variant,) = benchmark.variants
    means = {}
    for metric in benchmark.metrics:
        if sample := sample_of(variant, series_of(variant.measured, reading(metric)), metric):
            means[metric] = sample.mean
    return means


def pairs(baseline: Series, candidate: Series) -> tuple[Array, Array]:
    """Each side's values for the numbers that both have, in the baseline's order."""
    shared = [number for number in baseline.numbered if number in candidate.numbered]
    return (
        np.array([baseline.numbered[number] for number in shared]),
        np.array([candidate.numbered[number] for number in shared]),
    )


def paired_contrast(
    baseline: Iterable[Block], candidate: Iterable[Block], measure: Measure
) -> Contrast | None:
    """The contrast of two variants' blocks, if they share at least two samples."""
    baseline_values, candidate_values = pairs(
        series_of(baseline, measure), series_of(candidate, measure)
    )
    if len(baseline_values) < 2:
        return None
    return paired(baseline_values, candidate_values)


def change_in_role(
    role: Role, baseline: Variant, candidate: Variant, measure: Measure, confidence: float
) -> Change | None:
    """The change in the rounds that have this role, if there are enough of them."""
    contrast = paired_contrast(baseline.with_role(role), candidate.with_role(role), measure)
    if contrast is None or contrast.baseline <= 0:
        return None
    critical = t_quantile((1 - confidence) / 2, contrast.df)
    return Change(contrast.change, contrast.change_interval(critical))


def measured_blocks(benchmark: Benchmark) -> list[Block]:
    """The blocks that the result is made from, of all the variants."""
    return [block for variant in benchmark.variants for block in variant.measured]


def fewest_runs(benchmark: Benchmark) -> int:
    """The measured runs of the variant that has the fewest."""
    counts = []
    for variant in benchmark.variants:
        counts.append(sum(block.runs for block in variant.measured))
    return min(counts)


def median_reading(variant: Variant, metric: str) -> float:
    """The middle of a variant's measured values, or 0 if the variant has none."""
    values = [value for block in variant.measured for value in block.readings.get(metric, ())]
    return float(median(values)) if values else 0.0


def usual_peak(variant: Variant) -> float:
    """The median of a variant's peak memory in its measured runs, or 0 if that is unknown."""
    peaks = [block.conditions.peak for block in variant.measured if block.conditions.peak]
    return float(median(peaks)) if peaks else median_reading(variant, "rss")


def cpu_share(blocks: Sequence[Block]) -> float | None:
    """The part of its time that a variant spent computing, leaving out what others took."""
    own_time = 0.0
    computing = 0.0
    for block in blocks:
        own_time += (mean_of(wall_time, block) or 0.0) * (1 - block.conditions.lost_share)
        computing += mean_of(cpu_time, block) or 0.0
    return computing / own_time if own_time > 0 else None
