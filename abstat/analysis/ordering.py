"""Several variants in order: one ranking, and how the order changes along a parameter."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Sequence

from abstat.analysis.comparisons import contrast_between, series_by_variant
from abstat.analysis.samples import metrics_of
from abstat.model.plan import Plan
from abstat.model.report import (
    BenchmarkResult,
    Change,
    Crossing,
    MetricResult,
    Rank,
    Ranking,
    Sweep,
)
from abstat.stats.student import critical_value

_MOST_RANKED, _MOST_SWEEPS = 100, 4
_NUMBER = r"-?\d{1,18}(?:\.\d+)?(?:e[-+]?\d\d?)?"
_NUMERIC_PART = re.compile(rf"(?<![^/,])([\w ]+)=({_NUMBER})(?=[/,]|(?:-\d+)?$)")


class _Pairs:
    """Every variant against every other, with intervals that hold together `among` benchmarks."""

    def __init__(
        self, result: BenchmarkResult, metric: MetricResult, plan: Plan, among: int = 1
    ) -> None:
        _, measure = metrics_of(result.benchmark)[metric.name]
        self._series = series_by_variant(result.benchmark, metric.name, measure)
        self._metric, self._plan = metric, plan
        self._alpha = (1 - plan.confidence) / among / max(1, math.comb(len(metric.samples), 2))

    def compare(self, a: str, b: str) -> tuple[Change | None, bool]:
        """The change from a to b, and whether any difference is proven."""
        samples, series = self._metric.samples, (self._series[a], self._series[b])
        contrast = contrast_between(
            (samples[a], samples[b]), series, self._metric.metric, self._plan
        )
        if contrast is None:
            return None, False
        critical = critical_value(self._alpha, contrast.df, sides=2, stopping=self._plan.rule)
        change = None
        if contrast.baseline > 0:
            change = Change(
                contrast.difference / contrast.baseline, contrast.change_interval(critical)
            )
        return change, contrast.is_proven(critical)


def _best_first(metric: MetricResult, names: Sequence[str]) -> list[str]:
    return sorted(
        names, key=lambda name: metric.samples[name].mean, reverse=metric.metric.higher_is_better
    )


def ranking_of(results: Sequence[BenchmarkResult], plan: Plan) -> Ranking | None:
    if len(results) != 1 or not results[0].judged:
        return None
    (result,) = results
    metric = result.metrics[result.judged[0]]
    if not 2 < len(metric.samples) <= _MOST_RANKED or metric.metric.undirected:
        return None
    if any(finding.contrast is None for finding in metric.findings):
        return None
    pairs, order = _Pairs(result, metric, plan), _best_first(metric, list(metric.samples))
    found = {(a, b): pairs.compare(a, b) for a, b in itertools.combinations(order, 2)}
    tied = {frozenset(pair) for pair, (_, is_proven) in found.items() if not is_proven}
    ranks = (
        Rank(
            name,
            metric.samples[name].mean,
            found.get((order[0], name), (None,))[0],
            tuple(place for place, other in enumerate(order, 1) if {name, other} in tied),
        )
        for name in order
    )
    return Ranking(metric, tuple(ranks))


_Point = tuple[_Pairs, MetricResult, dict[str, str]]
"""What was measured at one value, with the variant that stands for each curve there."""


def _sweep(name: str, parameter: str, points: dict[float, _Point]) -> Sweep:
    curves: dict[str, dict[float, float]] = defaultdict(dict)
    leads: dict[frozenset[str], tuple[str, float]] = {}
    crossings = []
    for value in sorted(points):
        pairs, metric, variants = points[value]
        curve_of = {variant: curve for curve, variant in variants.items()}
        for curve, variant in variants.items():
            curves[curve][value] = metric.samples[variant].mean
        for better, worse in itertools.combinations(_best_first(metric, list(curve_of)), 2):
            if pairs.compare(better, worse)[1] and not metric.metric.undirected:
                pair = frozenset((curve_of[better], curve_of[worse]))
                earlier, until = leads.get(pair, (curve_of[better], value))
                if earlier != curve_of[better]:
                    crossings.append(Crossing(earlier, until, curve_of[better], value))
                leads[pair] = curve_of[better], value
    return Sweep(name, parameter, metric, dict(curves), tuple(crossings))


def _across_benchmarks(results: Sequence[BenchmarkResult], plan: Plan) -> list[Sweep]:
    groups: dict[tuple[str, str, str], dict[float, BenchmarkResult]] = defaultdict(dict)
    for result in results:
        name = result.benchmark.name
        for part in _NUMERIC_PART.finditer(name) if result.main else ():
            rest = re.sub("[/,]{2}", "/", name[: part.start()] + name[part.end() :]).strip("/,")
            groups[part[1], rest, next(iter(result.metrics))][float(part[2])] = result
    longest = max(groups, key=lambda key: len(groups[key]), default=("",))[0]
    chosen = {key: own for key, own in groups.items() if key[0] == longest and len(own) > 1}
    sweeps = []
    for (parameter, rest, metric), own in chosen.items() if len(chosen) <= _MOST_SWEEPS else ():
        points: dict[float, _Point] = {}
        for value, result in own.items():
            main = result.metrics[metric]
            points[value] = _Pairs(result, main, plan, len(own)), main, {v: v for v in main.samples}
        sweeps.append(_sweep(rest, parameter, points))
    return sweeps


def _across_variants(result: BenchmarkResult, plan: Plan) -> list[Sweep]:
    """One command, whose variants are its parameters' values. The others make the curves."""
    metric, variants = result.main, result.benchmark.variants
    numeric = [
        key
        for key in variants[0].parameters
        if all(re.fullmatch(_NUMBER, v.parameters.get(key, "")) for v in variants)
    ]
    if metric is None or not numeric or len(variants) < 3 or len(metric.samples) < len(variants):
        return []
    parameter = max(numeric, key=lambda key: len({v.parameters[key] for v in variants}))
    pairs, points = _Pairs(result, metric, plan), dict[float, _Point]()
    for variant in variants:
        curve = ",".join(
            f"{k}={value}" for k, value in variant.parameters.items() if k != parameter
        )
        _, _, at_value = points.setdefault(
            float(variant.parameters[parameter]), (pairs, metric, {})
        )
        if at_value.setdefault(curve, variant.name) != variant.name:
            return []
    return [_sweep("", parameter, points)] if len(points) > 1 else []


def sweeps_of(results: Sequence[BenchmarkResult], plan: Plan) -> tuple[Sweep, ...]:
    if len(results) == 1:
        return tuple(_across_variants(results[0], plan))
    return tuple(_across_benchmarks(results, plan))
