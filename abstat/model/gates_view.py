"""A Report for people, in which a gated comparison has one interval: the gate's own.

The gate's bounds are one-sided, allow for the size of the suite, and are widened by caveats. Beside
the ordinary interval, they would read as a contradiction. JSON and CSV give both.
"""

from dataclasses import replace

from abstat.model.report import BenchmarkResult, Comparison, Finding, Report, Verdict


def in_gates_view(report: Report) -> Report:
    """The report, with the gate's bounds as the interval of each comparison that it judged."""
    if report.gate is None:
        return report
    return replace(report, results=tuple(map(_result, report.results)))


def _result(result: BenchmarkResult) -> BenchmarkResult:
    metrics = dict(result.metrics)
    for name, metric in result.metrics.items():
        if metric.is_gated and not metric.metric.undirected:
            metrics[name] = replace(metric, findings=tuple(map(_finding, metric.findings)))
    as_built = []
    for built in result.details.as_built:
        comparison = metrics[built.comparison.metric].by_candidate[built.comparison.candidate]
        as_built.append(built._replace(comparison=comparison))
    details = replace(result.details, as_built=tuple(as_built))
    return replace(result, metrics=metrics, details=details)


def _finding(finding: Finding) -> Finding:
    comparison = finding.comparison
    least = comparison.slowdown_at_least
    most = comparison.slowdown_at_most
    if least is None or most is None or comparison.identical:
        return finding
    most = _without_unproven_gain(most, comparison)
    verdict: Verdict = "inconclusive"
    if least > 0:
        verdict = "worse"
    elif most < 0:
        verdict = "better"
    low, high = (-most, -least) if comparison.higher_is_better else (least, most)
    comparison = replace(comparison, low=low, high=high, verdict=verdict, slowdown_at_most=most)
    return replace(finding, comparison=comparison, has_gates_interval=True)


def _without_unproven_gain(most: float, comparison: Comparison) -> float:
    """The upper bound is made to rule out a slowdown, and is too lax to claim a gain by."""
    if most >= 0:
        return most
    if comparison.speedup_at_least is not None:
        return min(0.0, -comparison.speedup_at_least)
    return most if comparison.verdict == "better" else 0.0
