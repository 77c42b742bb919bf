"""Many benchmarks as tables: one for each metric, a row for each benchmark."""

from collections.abc import Mapping

from abstat.model.report import (
    BenchmarkResult,
    Change,
    Comparison,
    Geomean,
    MetricResult,
    Report,
    TableKey,
)
from abstat.render.page import Table
from abstat.render.phrases import change_text, ends_text, estimate_text, why_no_interval
from abstat.units import quantity


def shown_metrics(result: BenchmarkResult, *, verbose: bool) -> list[MetricResult]:
    """The metrics that get a table. Of abstat's own, the lesser ones do only on request."""
    if verbose or not result.benchmark.is_timed_by_abstat:
        return list(result.metrics.values())
    return [
        metric
        for metric in result.metrics.values()
        if metric.name in result.judged or metric.prominence == "headline"
    ]


def _change_cell(comparison: Comparison | None) -> str:
    if comparison is None:
        return ""
    mark = "~" if comparison.verdict == "inconclusive" and not comparison.is_screened else ""
    return f"{mark}{change_text(comparison)}"


def _row(name: str, metric: MetricResult, variants: tuple[str, ...]) -> list[str]:
    changes = metric.by_candidate
    row = [name]
    for index, variant in enumerate(variants):
        sample = metric.samples.get(variant)
        row.append(quantity(sample.mean, metric.metric.unit) if sample else "-")
        if index > 0:
            row.append(_change_cell(changes.get(variant)))
    return row


def _geomean_row(geomeans: Mapping[str, Geomean], variants: tuple[str, ...]) -> list[str]:
    row = ["geomean", ""]
    for variant in variants[1:]:
        cell = "unavailable"
        if geomean := geomeans.get(variant):
            change = Change(geomean.change, geomean.interval)
            mark = "~" if change.interval and not change.is_proven else ""
            cell = f"{mark}{estimate_text(change)}"
        row += ["", cell]
    return row


def _interval_cell(result: BenchmarkResult, metric: MetricResult) -> str:
    """Of a mean that has no variant beside it."""
    lone = result.details.lone_mean
    if lone is None or metric is not result.main:
        return ""
    return " to ".join(ends_text(lone.mean, lone.half_width, metric.metric.unit))


def suite_tables(report: Report, *, verbose: bool = False) -> list[Table]:
    """A table for each metric and set of variants."""
    rows_by_table: dict[TableKey, list[list[str]]] = {}
    for result in report.results:
        for metric in shown_metrics(result, verbose=verbose):
            key = TableKey.of(result, metric)
            row = _row(result.benchmark.name, metric, key.variants)
            if len(key.variants) == 1:
                row.append(_interval_cell(result, metric))
            rows_by_table.setdefault(key, []).append(row)
    tables = []
    for key, rows in rows_by_table.items():
        baseline, *candidates = key.variants
        headers = [key.title, baseline]
        if key.higher_is_better:
            headers[0] += " (higher is better)"
        for candidate in candidates:
            headers += [candidate, "change"]
        if not candidates and any(row[-1] for row in rows):
            headers.append(f"{100 * report.record.plan.confidence:g}% interval")
        rows = [row[: len(headers)] for row in rows]
        if len(rows) > 1 and candidates:
            rows.append(_geomean_row(report.geomeans[key], key.variants))
        tables.append(Table(headers, rows, together=2))
    return tables


def _sources(report: Report) -> list[str]:
    """Where the main metrics come from. Sources that differ only in a figure are given once."""
    sources = {}
    for result in report.results:
        for metric in shown_metrics(result, verbose=False):
            source = metric.metric.source
            if source and (metric.prominence == "headline" or metric.name == "instructions"):
                without_figure, _, _ = source.partition(" (")
                sources[metric.title, without_figure] = f"{metric.title} from {source}"
    return list(sources.values())


def gate_legend(report: Report) -> list[str]:
    """What the intervals of the gated comparisons are."""
    if not any(finding.has_gates_interval for finding in report.findings):
        return []
    return [
        "A gated change is shown with the gate's own bounds. Each is one-sided; the better end "
        "allows for the number of comparisons, and the worse end for the caveats."
    ]


def legend(report: Report) -> list[str]:
    """Lines on how to read the tables."""
    comparisons = report.comparisons
    if not comparisons:
        return []
    methods = " or ".join(dict.fromkeys(comparison.method for comparison in comparisons))
    lines = [
        f"Intervals are at {100 * report.record.plan.confidence:g}% confidence for each row alone "
        f"({methods}); ~ marks no difference found."
    ]
    lines += gate_legend(report)
    for comparison in comparisons:
        if comparison.difference_margin is None:
            lines.append(f"No interval: {why_no_interval(comparison)}.")
            break
    sources = _sources(report)
    if sources:
        lines.append(f"Sources: {'; '.join(sources)}.")
    reasons = dict.fromkeys(result.benchmark.no_cycles for result in report.results)
    return lines + [f"Cycles are unavailable where {reason}." for reason in reasons if reason]
