"""Many benchmarks as tables: one for each metric, a row for each benchmark."""

from typing import NamedTuple

from abstat.model.report import BenchmarkResult, Comparison, MetricResult, Report, geomean
from abstat.render.page import Table
from abstat.render.sentences import change_text, title, too_few
from abstat.units import percent, quantity

_HEADLINE = ("wall", "cycles")


class _Key(NamedTuple):
    metric: str
    variants: tuple[str, ...]
    higher_is_better: bool


def shown_metrics(result: BenchmarkResult, *, verbose: bool) -> list[MetricResult]:
    everything = verbose or result.benchmark.mode in ("file", "results")
    return [
        metric
        for metric in result.metrics.values()
        if everything or metric.name in _HEADLINE or any(c.gate for c in metric.comparisons)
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


def _geomean_row(metrics: list[MetricResult], variants: tuple[str, ...]) -> list[str]:
    row = ["geomean", ""]
    for variant in variants[1:]:
        mean = geomean([c for m in metrics for c in m.comparisons if c.candidate == variant])
        row += ["", "unavailable" if mean is None else percent(mean)]
    return row


def suite_tables(report: Report, *, verbose: bool = False) -> list[Table]:
    groups: dict[_Key, list[tuple[str, MetricResult]]] = {}
    for result in report.results:
        variants = tuple(variant.name for variant in result.benchmark.variants)
        for metric in shown_metrics(result, verbose=verbose):
            key = _Key(metric.name, variants, metric.metric.higher_is_better)
            groups.setdefault(key, []).append((result.benchmark.name, metric))
    tables = []
    for key, members in groups.items():
        heading = title(key.metric) + (" (higher is better)" if key.higher_is_better else "")
        headers = [heading, key.variants[0]]
        headers += [cell for variant in key.variants[1:] for cell in (variant, "change")]
        rows = [_row(name, metric, key.variants) for name, metric in members]
        if len(members) > 1 and len(key.variants) > 1:
            rows.append(_geomean_row([metric for _, metric in members], key.variants))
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
        f"{title(metric.name)} from {metric.metric.source}": None
        for result in report.results
        for metric in shown_metrics(result, verbose=False)
        if metric.metric.source and metric.name in _HEADLINE
    }
    lines += [f"Sources: {'; '.join(sources)}."] if sources else []
    reasons = {result.benchmark.no_cycles: None for result in report.results}
    return lines + [f"Cycles are unavailable where {reason}." for reason in reasons if reason]
