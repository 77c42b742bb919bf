"""From a variant's blocks to independent samples: average within groups, then pair."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from abstat.model.record import Array, Benchmark, Block, Metric, Variant
from abstat.stats.estimates import Contrast, Sample, paired

_LEADING = ("wall", "cycles", "cpu", "rss")
DISTURBED = 0.03  # the share of a block that may be lost to other work


def block_value(block: Block, name: str) -> float | None:
    """A metric's mean per run, or a signal. CPU time is derived where it was not read."""
    values = block.readings.get(name)
    if values is not None:
        return float(sum(values)) / len(values) if len(values) else None
    if name == "cpu":
        user, system = block_value(block, "user"), block_value(block, "system")
        return None if user is None or system is None else user + system
    if name == "chain_cycles":
        cpu, ghz = block_value(block, "cpu"), block.signals.get("ghz")
        own = 1 - block.signals.get("interrupts", 0.0)
        return None if cpu is None or ghz is None else cpu * own * ghz * 1e9
    return block.signals.get(name)


def metrics_of(benchmark: Benchmark) -> dict[str, Metric]:
    """The metrics that were read and those that follow from them, the main ones first."""
    metrics = dict(benchmark.metrics)
    if "user" in metrics and "system" in metrics:
        metrics.setdefault("cpu", Metric("s", source=metrics["user"].source))
    probed = [b for v in benchmark.variants for b in v.blocks if "ghz" in b.signals]
    if "cpu" in metrics and probed and benchmark.mode != "results":
        share = total(probed, "interrupts") / len(probed)
        less = f" (less {share:.1%} interrupts)" if share else ""
        metrics.setdefault("cycles", Metric("cycles", source=f"CPU time{less} x chain frequency"))
    leading = _LEADING if next(iter(metrics), None) == "wall" else ()
    return {name: metrics[name] for name in (*leading, *metrics) if name in metrics}


def reading_name(benchmark: Benchmark, metric: str) -> str:
    """Counted cycles are used for all of a benchmark's blocks or for none."""
    return "chain_cycles" if metric == "cycles" and metric not in benchmark.metrics else metric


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


def series_of(blocks: Iterable[Block], name: str) -> Series:
    members: dict[int, list[float]] = {}
    loose: list[Array] = []
    pairable = True
    for block in blocks:
        key = block.round if block.group is None else block.group
        pairable = pairable and block.round is not None
        if key is not None:
            if (value := block_value(block, name)) is not None:
                members.setdefault(key, []).append(value)
        elif name in block.readings:
            loose.append(np.asarray(block.readings[name], dtype=float))
        elif (value := block_value(block, name)) is not None:
            loose.append(np.array([value]))
    return Series(
        {key: sum(values) / len(values) for key, values in members.items()},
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
    baseline: Iterable[Block], candidate: Iterable[Block], name: str
) -> Contrast | None:
    a, b = pairs(series_of(baseline, name), series_of(candidate, name))
    return paired(a, b) if len(a) > 1 else None


def total(blocks: Iterable[Block], name: str) -> float:
    return sum(block_value(block, name) or 0.0 for block in blocks)


def cpu_share(blocks: list[Block]) -> float | None:
    """The part of its time that a variant spent computing, leaving out what others took."""
    own = sum((block_value(block, "wall") or 0.0) * (1 - lost_share(block)) for block in blocks)
    return total(blocks, "cpu") / own if own > 0 else None


def lost_share(block: Block) -> float:
    """The part of a block for which it was ready to run and something else had the core."""
    span = block.signals.get("span")
    return min(1.0, block.signals.get("lost", 0.0) / span) if span else 0.0
