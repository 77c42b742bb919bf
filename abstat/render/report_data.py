"""A Report for programs: one JSON document, or one row for each comparison."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from abstat.model.record import FORMAT_VERSION, Record
from abstat.model.report import Comparison, MetricResult, Report
from abstat.model.validation import plain
from abstat.render.results import results_document

# Programs read CSV by position, so its columns stay as they are.
_ONLY_IN_JSON = (
    "accepted",
    "blocked_by",
    "accepted_by",
    "speedup",
    "speedup_at_least",
    "identical",
    "untouched",
)
HEADER = {"abstat": FORMAT_VERSION, "kind": "record"}


def record_document(record: Record) -> dict[str, Any]:
    """The Record as JSON data."""
    document: dict[str, Any] = plain(record)
    for benchmark, saved in zip(record.benchmarks, document["benchmarks"], strict=True):
        # The first metric is the one judged, and tools that store JSON may sort its keys.
        saved["metric_order"] = list(benchmark.metrics)
        if benchmark.mode == "commands" and benchmark.takes_turns:
            saved["mode"] = "sliced"
    return document


def report_document(report: Report) -> dict[str, object]:
    """The results, then the whole Record that they can be worked out from again."""
    return {**HEADER, **results_document(report), **record_document(report.record)}


def report_rows(report: Report) -> list[tuple[object, ...]]:
    """The rows of the CSV: the header, and one for each comparison."""
    columns = [field.name for field in fields(Comparison) if field.name not in _ONLY_IN_JSON]
    rows: list[tuple[object, ...]] = [tuple(columns)]
    for comparison in report.comparisons:
        rows.append(tuple(getattr(comparison, column) for column in columns))
    return rows


def _sample_rows_of(benchmark: str, metric: MetricResult) -> Iterator[dict[str, object]]:
    for variant, sample in metric.samples.items():
        if sample.values is None:
            continue
        for number, value in enumerate(sample.values.tolist()):
            yield {
                "benchmark": benchmark,
                "variant": variant,
                "metric": metric.name,
                "unit": metric.metric.unit,
                "sample": number,
                "value": value,
            }


def sample_rows(report: Report) -> list[dict[str, object]]:
    """A flat row for each sample of each metric."""
    rows: list[dict[str, object]] = []
    for result in report.results:
        for metric in result.metrics.values():
            rows += _sample_rows_of(result.benchmark.name, metric)
    return rows
