"""A Report for programs: one JSON document, or one row for each comparison."""

from dataclasses import asdict, astuple, fields

from abstat.model.record import FORMAT_VERSION, seems_named
from abstat.model.report import Comparison, Report
from abstat.model.validation import plain


def report_document(report: Report) -> dict[str, object]:
    """The results, then the whole Record that they can be worked out from again."""
    record = plain(report.record)
    for benchmark, saved in zip(report.record.benchmarks, record["benchmarks"], strict=True):
        # The first metric is the one judged, and tools that store JSON may sort its keys.
        saved["metric_order"] = list(benchmark.metrics)
        if benchmark.named != seems_named(benchmark, report.record):
            saved["named"] = benchmark.named
    return {
        "abstat": FORMAT_VERSION,
        "kind": "record",
        "gate": report.gate,
        "comparisons": [asdict(comparison) for comparison in report.comparisons],
        "caveats": [asdict(caveat) for caveat in report.caveats],
        **record,
    }


def report_rows(report: Report) -> list[tuple[object, ...]]:
    return [tuple(f.name for f in fields(Comparison)), *map(astuple, report.comparisons)]
