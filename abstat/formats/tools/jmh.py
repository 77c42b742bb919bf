"""JMH's JSON. Each fork is one sample."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from abstat.errors import AbstatError
from abstat.formats.builder import Builder, Readings, metric_name
from abstat.model.record import Record, distinct
from abstat.model.validation import Number, Whole, number, validated

_Histogram = tuple[tuple[Number, ...], ...]


@dataclass(frozen=True)
class _Metric:
    score: Any
    scoreUnit: str
    rawData: tuple[tuple[Any, ...], ...] | None = None
    rawDataHistogram: tuple[tuple[_Histogram, ...], ...] | None = None


@dataclass(frozen=True)
class _Benchmark:
    benchmark: str
    primaryMetric: _Metric
    mode: str = ""
    threads: Whole = 1
    params: Mapping[str, Any] = field(default_factory=dict)
    secondaryMetrics: Mapping[str, _Metric] = field(default_factory=dict)


def recognises(data: Any) -> bool:
    return isinstance(data, list) and any(
        isinstance(b, dict) and "primaryMetric" in b for b in data
    )


def _histogram_mean(iterations: tuple[_Histogram, ...]) -> list[float]:
    bins = [entry for iteration in iterations for entry in iteration]
    if any(len(entry) != 2 for entry in bins):
        raise AbstatError("rawDataHistogram should hold pairs of a value and its count")
    count = sum(times for _, times in bins)
    return [sum(value * times for value, times in bins) / count] if count > 0 else []


def _add(readings: Readings, name: str, metric: _Metric, *, higher: bool | None) -> None:
    forks = metric.rawData or [_histogram_mean(fork) for fork in metric.rawDataHistogram or ()]
    if not any(forks):
        forks = [[metric.score]]
    for process, fork in enumerate(forks):
        values = [number(value, f"{name}: rawData") for value in fork if value != "NaN"]
        readings.add(name, values, metric.scoreUnit, group=process, higher=higher)


def read(data: Any) -> Record:
    builder = Builder("JMH")
    benchmarks = validated(tuple[_Benchmark, ...], data)
    names = [
        "/".join([b.benchmark, *(f"{key}={value}" for key, value in b.params.items())])
        for b in benchmarks
    ]
    repeats = Counter(names)
    names = distinct(
        name if repeats[name] == 1 else f"{name}/{b.mode}/threads={b.threads}"
        for name, b in zip(names, benchmarks, strict=True)
    )
    for name, benchmark in zip(names, benchmarks, strict=True):
        readings, primary = builder.readings(name), benchmark.primaryMetric
        _add(readings, metric_name(primary.scoreUnit), primary, higher=None)
        if not readings.groups:
            builder.skipped(name, "it has no score")
            continue
        for label, metric in benchmark.secondaryMetrics.items():
            # Profilers' rates, such as that of allocation, rise with speed: neither way is better.
            if metric.rawData and metric.scoreUnit.endswith("/op") and "·p" not in label:
                _add(readings, label.lstrip("·"), metric, higher=False)
    return builder.record()
