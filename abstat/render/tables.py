"""Many benchmarks as tables: one for each metric, a row for each benchmark."""

from collections.abc import Mapping

from abstat.model.report import BenchmarkResult, Comparison, MetricResult, Report, TableKey
from abstat.render.page import Table
from abstat.render.sentences import change_text, too_few
from abstat.units import percent, quantity


def shown_metrics(result: BenchmarkResult, *, verbose: bool) -> list[MetricResult]:
    everything = verbose or result.benchmark.mode in ("file", "results")
    return [
        metric
        for metric in result.metrics.values()
        if everything
        or metric.name in result.judged
        or metric.prominence == "headline"
        or any(c.gate for c in metric.comparisons)
    ]


def _change_cell(c: Comparison | None) -> str:
    if c is None:
        return ""
    return f"{'~' if c.verdict == 'inconclusive' else ''}{change_text(c)}"


def _row(name: str, metric: MetricResult, variants: tuple[str, ...]) -> list[str]:
    changes = {c.candidate: c for c in metric.comparisons}
    row = [name]
    for index, variant in enumerate(variants):
        sample = metric.samples.get(variant)
        row.append(quantity(sample.mean, metric.metric.unit) if sample else "-")
        if index:
            row.append(_change_cell(changes.get(variant)))
    return row


def _geomean_row(geomeans: Mapping[str, float], variants: tuple[str, ...]) -> list[str]:
    row = ["geomean", ""]
    for variant in variants[1:]:
        row += ["", percent(geomeans[variant]) if variant in geomeans else "unavailable"]
    return row


def suite_tables(report: Report, *, verbose: bool = False) -> list[Table]:
    groups: dict[TableKey, list[list[str]]] = {}
    for result in report.results:
        for metric in shown_metrics(result, verbose=verbose):
            column = TableKey.of(result, metric)
            row = _row(result.benchmark.name, metric, column.variants)
            groups.setdefault(column, []).append(row)
    tables = []
    for column, rows in groups.items():
        baseline, *candidates = column.variants
        headers = [column.title, baseline]
        if column.higher_is_better:
            headers[0] += " (higher is better)"
        headers += [cell for candidate in candidates for cell in (candidate, "change")]
        if len(rows) > 1 and candidates:
            rows.append(_geomean_row(report.geomeans[column], column.variants))
        tables.append(Table(headers, rows))
    return tables


def legend(report: Report) -> list[str]:
    comparisons = report.comparisons
    if not comparisons:
        return []
    methods = " or ".join(dict.fromkeys(c.method for c in comparisons))
    lines = [
        f"Intervals are at {100 * report.record.plan.confidence:g}% confidence for each row alone "
        f"({methods}); ~ marks no difference found."
    ]
    if thin := next((c for c in comparisons if c.difference_margin is None), None):
        lines.append(f"No interval: {too_few(thin)}.")
    sources = {
        (
            metric.title,
            metric.metric.source.partition(" (")[0],
        ): f"{metric.title} from {metric.metric.source}"
        for result in report.results
        for metric in shown_metrics(result, verbose=False)
        if metric.metric.source
        and (metric.prominence == "headline" or metric.name == "instructions")
    }
    if sources:
        lines.append(f"Sources: {'; '.join(sources.values())}.")
    reasons = {result.benchmark.no_cycles: None for result in report.results}
    return lines + [f"Cycles are unavailable where {reason}." for reason in reasons if reason]
