"""JMH's JSON, in which each fork is one sample, and its CSV, which has only summaries."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from abstat.errors import AbstatError
from abstat.formats.builder import Readings, RecordBuilder, metric_name
from abstat.formats.source import Source
from abstat.formats.table.named_rows import Header, NamedRow, named_rows
from abstat.model import caveats
from abstat.model.record import Record, distinct
from abstat.model.validation import Number, Whole, number, validated
from abstat.stats.student import t_quantile

_CSV_HEADER = Header(
    ("Score", "Mode", "Threads", "Samples", "Unit", "Benchmark"), ("Score Error (99.9%)",)
)
_PERCENTILE = re.compile(r"(^|[·:])p[01]\.\d+$")
_Histogram = tuple[tuple[Number, ...], ...]


@dataclass(frozen=True)
class _Metric:
    score: Any
    scoreUnit: str
    rawData: tuple[tuple[Any, ...], ...] | None = None
    rawDataHistogram: tuple[tuple[_Histogram, ...], ...] | None = None


@dataclass(frozen=True)
class _JmhBenchmark:
    benchmark: str
    primaryMetric: _Metric
    mode: str = ""
    threads: Whole = 1
    params: Mapping[str, Any] = field(default_factory=dict)
    secondaryMetrics: Mapping[str, _Metric] = field(default_factory=dict)


def recognises(data: Any) -> bool:
    """Whether this JSON is JMH's."""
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
        readings.add(name, values, metric.scoreUnit, life=process, higher=higher)


def _names(benchmarks: Sequence[_JmhBenchmark]) -> list[str]:
    names = [
        "/".join([b.benchmark, *(f"{key}={value}" for key, value in b.params.items())])
        for b in benchmarks
    ]
    repeats = Counter(names)
    return distinct(
        name if repeats[name] == 1 else f"{name}/{b.mode}/threads={b.threads}"
        for name, b in zip(names, benchmarks, strict=True)
    )


def _readings(builder: RecordBuilder, name: str, benchmark: _JmhBenchmark) -> Readings:
    readings = builder.readings(name)
    readings.workload = f"mode {benchmark.mode} with threads={benchmark.threads}"
    return readings


def _is_a_cost(label: str, unit: str) -> bool:
    """Profilers' rates, such as that of allocation, rise with speed: neither way is better."""
    return unit.endswith("/op") and not _PERCENTILE.search(label)


def read(data: Any) -> Record:
    """The record in JMH's JSON."""
    builder = RecordBuilder("JMH")
    benchmarks = validated(tuple[_JmhBenchmark, ...], data)
    for name, benchmark in zip(_names(benchmarks), benchmarks, strict=True):
        readings = _readings(builder, name, benchmark)
        primary = benchmark.primaryMetric
        _add(readings, metric_name(primary.scoreUnit), primary, higher=None)
        if not readings.lives:
            builder.skipped(name, "it has no score")
            continue
        if len(readings.lives) == 1:
            builder.note(caveats.ONE_FORK.caveat())
        for label, metric in benchmark.secondaryMetrics.items():
            if metric.rawData and _is_a_cost(label, metric.scoreUnit):
                _add(readings, label.lstrip("·"), metric, higher=False)
    return builder.record()


def recognises_text(text: str) -> bool:
    """Whether this text has the header of JMH's CSV."""
    return _CSV_HEADER.is_in(text)


def _summarise(readings: Readings, name: str, row: NamedRow) -> None:
    """Its error is half a 99.9% interval over all iterations."""
    count = int(row.number("Samples"))
    error = row.number("Score Error (99.9%)")
    stddev = None
    if count > 1 and math.isfinite(error):
        stddev = error / t_quantile(0.0005, count - 1) * math.sqrt(count)
    readings.summarise(name, count, row.number("Score"), stddev, row.cells["Unit"])


def read_text(source: Source) -> Record:
    """The record in JMH's CSV."""
    benchmarks: list[_JmhBenchmark] = []
    rows: list[list[NamedRow]] = []  # each one's own, then those of its secondary metrics
    for row in named_rows(source, _CSV_HEADER):
        name = row.cells["Benchmark"]
        unit = row.cells.get("Unit")
        if not unit or not math.isfinite(row.number("Samples") + row.number("Threads")):
            raise source.error("expected its threads, samples and unit", row.line)
        if ":" in name and rows:
            rows[-1].append(row)
            continue
        cells = row.cells.items()
        params = {
            key[7:]: value for key, value in cells if key.lower().startswith("param: ") and value
        }
        threads = int(row.number("Threads"))
        benchmarks.append(_JmhBenchmark(name, _Metric(0, unit), row.cells["Mode"], threads, params))
        rows.append([row])
    builder = RecordBuilder("JMH")
    for name, benchmark, (own, *others) in zip(_names(benchmarks), benchmarks, rows, strict=True):
        readings = _readings(builder, name, benchmark)
        _summarise(readings, metric_name(benchmark.primaryMetric.scoreUnit), own)
        for row in others:
            label = row.cells["Benchmark"].partition(":")[2]
            if _is_a_cost(label, row.cells["Unit"]) and math.isfinite(row.number("Score")):
                _summarise(readings, label.lstrip("·"), row)
    return builder.record()
