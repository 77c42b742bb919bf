"""From a variant's blocks to independent samples: average within groups, then pair."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from abstat.model.metrics import LEADING, METRICS, is_ours
from abstat.model.record import Array, Benchmark, Block, Metric, Variant
from abstat.stats.estimates import Contrast, Sample, paired

DISTURBED = 0.03  # the share of time lost to other work that is worth a caveat

Measure = Callable[[Block], Sequence[float] | Array]
"""A block's values of one quantity: one for each run, their mean alone, or none."""


def reading(name: str) -> Measure:
    return lambda block: block.readings.get(name, ())


def mean_of(measure: Measure, block: Block) -> float | None:
    values = measure(block)
    return float(sum(values)) / len(values) if len(values) else None


wall_time = reading("wall")
_user_time, _system_time = reading("user"), reading("system")


def cpu_time(block: Block) -> Sequence[float] | Array:
    """As it was read, or else the sum of user and system time."""
    if "cpu" in block.readings:
        return block.readings["cpu"]
    user, system = mean_of(_user_time, block), mean_of(_system_time, block)
    if user is None or system is None:
        return ()
    return (user + system,)


def clock(block: Block) -> Sequence[float]:
    ghz = block.conditions.ghz
    return () if ghz is None else (ghz,)


def _chain_cycles(block: Block) -> Sequence[float]:
    cpu, conditions = mean_of(cpu_time, block), block.conditions
    if cpu is None or conditions.ghz is None:
        return ()
    return (cpu * (1 - conditions.interrupts) * conditions.ghz * 1e9,)


def metrics_of(benchmark: Benchmark) -> dict[str, tuple[Metric, Measure]]:
    """The metrics that were read and those that follow from them, the main ones first."""
    found = {name: (metric, reading(name)) for name, metric in benchmark.metrics.items()}
    ours = {name for name, metric in benchmark.metrics.items() if is_ours(name, metric.unit)}
    if {"user", "system"} <= ours:
        derived = Metric("s", source=benchmark.metrics["user"].source)
        found["cpu"] = benchmark.metrics.get("cpu", derived), cpu_time
    probed = [b.conditions for v in benchmark.variants for b in v.blocks if b.conditions.ghz]
    # Counted cycles are used for all of a benchmark's blocks or for none.
    if "cpu" in found and "cycles" not in found and probed and benchmark.mode != "results":
        share = sum(conditions.interrupts for conditions in probed) / len(probed)
        less = f" (less {share:.1%} interrupts)" if share else ""
        metric = METRICS["cycles"].metric(f"CPU time{less} x chain frequency")
        found["cycles"] = metric, _chain_cycles
    if next(iter(found), None) != "wall":
        return found
    return {name: found[name] for name in (*LEADING, *found) if name in found}


@dataclass(frozen=True)
class Series:
    """One metric of one variant: a value for each round or group, and those that have neither."""

    keyed: Mapping[int, float]
    loose: Array
    pairable: bool

    @property
    def values(self) -> Array:
        if not self.keyed:
            return self.loose
        return np.concatenate([np.fromiter(self.keyed.values(), float), self.loose])


def _weighted(means: dict[int, float], weights: dict[int, int]) -> dict[int, float]:
    """Values whose plain mean is the mean over all calls, and whose spread is that mean's.

    A set of workers that ends by the clock is shortened by its own pauses, so equal weights
    would count those pauses several times over.
    """
    if len(set(weights.values())) < 2 or len(weights) < len(means):
        return means
    overall = sum(weights[key] * mean for key, mean in means.items()) / sum(weights.values())
    usual = sum(weights.values()) / len(weights)
    return {key: overall + weights[key] / usual * (mean - overall) for key, mean in means.items()}


def series_of(blocks: Iterable[Block], measure: Measure) -> Series:
    members: dict[int, list[float]] = {}
    calls: Counter[int] = Counter()
    loose: list[Array] = []
    pairable = True
    for block in blocks:
        key = block.round if block.group is None else block.group
        pairable = pairable and block.round is not None
        if key is None:
            loose.append(np.asarray(measure(block), dtype=float))
        elif (value := mean_of(measure, block)) is not None:
            members.setdefault(key, []).append(value)
            if block.group is not None and block.round is not None:
                calls[key] += block.runs
    return Series(
        _weighted({key: sum(values) / len(values) for key, values in members.items()}, calls),
        loose[0] if len(loose) == 1 else np.concatenate([np.empty(0), *loose]),
        pairable and bool(members),
    )


def sample_of(variant: Variant, series: Series, metric: str) -> Sample | None:
    values = series.values
    if len(values):
        return Sample.of(values)
    summary = variant.summaries.get(metric)
    return None if summary is None else Sample(summary.n, summary.mean, summary.stddev)


def pairs(baseline: Series, candidate: Series) -> tuple[Array, Array]:
    shared = [key for key in baseline.keyed if key in candidate.keyed]
    return (
        np.array([baseline.keyed[key] for key in shared]),
        np.array([candidate.keyed[key] for key in shared]),
    )


def paired_contrast(
    baseline: Iterable[Block], candidate: Iterable[Block], measure: Measure
) -> Contrast | None:
    a, b = pairs(series_of(baseline, measure), series_of(candidate, measure))
    return paired(a, b) if len(a) > 1 else None


def cpu_share(blocks: Sequence[Block]) -> float | None:
    """The part of its time that a variant spent computing, leaving out what others took."""
    own = sum((mean_of(wall_time, b) or 0.0) * (1 - b.conditions.lost_share) for b in blocks)
    computing = sum(mean_of(cpu_time, block) or 0.0 for block in blocks)
    return computing / own if own > 0 else None
