"""The screen: a few short rounds of a row that should not have changed, which may say otherwise."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from abstat.analysis.margins import chosen_metrics, margin_of_metric, metric_margins
from abstat.analysis.samples import metrics_of, pairs, series_of
from abstat.analysis.side_times import sign_of
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.plan import Plan
from abstat.model.record import Array, Benchmark
from abstat.stats.estimates import one_sided_bounds

Screening = Literal["open", "passed", "overturned"]

_TINY = 1e-15  # in place of a figure of zero, which has no logarithm


def screening_of(benchmark: Benchmark, plan: Plan) -> Screening:
    """What the samples so far say, on every metric that the gate would judge."""
    outcomes = set()
    for name, slowdowns in _slowdowns(benchmark, plan):
        margin = math.log1p(margin_of_metric(name, benchmark, plan))
        outcomes.add(_screening(slowdowns, margin, 1 - plan.confidence))
    if "overturned" in outcomes:
        return "overturned"
    return "open" if "open" in outcomes else "passed"


def ruled_out(benchmark: Benchmark, plan: Plan) -> float | None:
    """The least slowdown that the screen has ruled out, or None if it had too few samples."""
    limits = [
        one_sided_bounds(each, 1 - plan.confidence)[1] for _, each in _slowdowns(benchmark, plan)
    ]
    largest = max(limits, default=math.inf)
    return max(0.0, math.expm1(largest)) if largest < math.log(1 / _TINY) else None


def _screening(slowdowns: Array, margin: float, tail: float) -> Screening:
    def show_slowdown(some: Array) -> bool:
        return one_sided_bounds(some, tail)[0] > margin

    count = len(slowdowns)
    usual_most = THRESHOLDS.most_screen_samples
    half = count // 2
    if show_slowdown(slowdowns[:half]) and show_slowdown(slowdowns[half:]):
        return "overturned"
    if show_slowdown(slowdowns):
        return "open" if count < 2 * usual_most else "overturned"
    is_ruled_out = one_sided_bounds(slowdowns, tail)[1] < math.log1p(THRESHOLDS.large_change)
    leans_away = count >= THRESHOLDS.fewest_for_a_median and slowdowns.mean() <= margin
    return "passed" if is_ruled_out or leans_away or count >= usual_most else "open"


def _slowdowns(benchmark: Benchmark, plan: Plan) -> Iterator[tuple[str, Array]]:
    """For each judged metric, the logarithm of each sample's ratio. Positive is worse."""
    baseline, candidate = benchmark.variants
    if not (baseline.measured and candidate.measured):
        return
    metrics = metrics_of(benchmark)
    usual = list(metrics)[:1]
    if benchmark.is_self_timed:
        usual = [name for name, (metric, _) in metrics.items() if not metric.incidental]
    judged = [*(chosen_metrics(benchmark, plan) or usual), *metric_margins(benchmark, plan)]
    for name in dict.fromkeys(judged):
        if name not in metrics:
            continue
        metric, measure = metrics[name]
        series = [series_of(each.measured, measure) for each in (baseline, candidate)]
        before, after = (np.abs(values) + _TINY for values in pairs(*series))
        if len(before):  # an untimed count has no samples
            yield name, sign_of(metric) * np.log(after / before)
