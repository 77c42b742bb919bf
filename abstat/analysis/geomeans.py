"""A change over several benchmarks, as a geometric mean."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from abstat.model.report import BenchmarkResult, Change, Comparison, Geomean, MetricResult, TableKey


def _mean_of(changes: Iterable[float]) -> float:
    return geometric_mean(1 + change for change in changes) - 1


def mean_change(changes: Sequence[Change]) -> Change:
    """Of changes that are all above -1. The interval is the mean of the intervals.

    Rows share their processes and layouts, so their errors need not cancel. That interval holds
    even if all the errors go together.
    """
    if len(changes) == 1:
        return changes[0]
    estimate = _mean_of(change.estimate for change in changes)
    intervals = [each.interval for each in changes if each.interval and each.interval[0] > -1]
    if len(intervals) < len(changes):
        return Change(estimate, None)
    lows, highs = zip(*intervals, strict=True)
    return Change(estimate, (_mean_of(lows), _mean_of(highs)))


def _change_of(comparison: Comparison) -> Change:
    assert comparison.change is not None
    if comparison.low is None or comparison.high is None:
        return Change(comparison.change, None)
    return Change(comparison.change, (comparison.low, comparison.high))


def _geomeans_of_table(metrics: Sequence[MetricResult]) -> dict[str, Geomean]:
    """By candidate. Changes to or from zero have no ratio, and are left out."""
    by_candidate: dict[str, list[Comparison]] = defaultdict(list)
    for metric in metrics:
        for comparison in metric.comparisons:
            if comparison.change is not None and comparison.change > -1:
                by_candidate[comparison.candidate].append(comparison)
    means = {}
    for candidate, comparisons in by_candidate.items():
        estimate, interval = mean_change(list(map(_change_of, comparisons)))
        means[candidate] = Geomean(
            estimate, tuple(each.benchmark for each in comparisons), interval
        )
    return means


def geomeans(results: Sequence[BenchmarkResult]) -> dict[TableKey, dict[str, Geomean]]:
    """Each candidate's change as a geometric mean, for each table that has several benchmarks."""
    tables: dict[TableKey, list[MetricResult]] = defaultdict(list)
    for result in results:
        for metric in result.metrics.values():
            tables[TableKey.of(result, metric)].append(metric)
    return {key: _geomeans_of_table(metrics) for key, metrics in tables.items() if len(metrics) > 1}
