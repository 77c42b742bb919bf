"""Several variants in order: one ranking, and how the order changes along a parameter."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from abstat.analysis.comparisons import contrast_between, sides_of
from abstat.analysis.geomeans import mean_change
from abstat.analysis.samples import metrics_of
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.plan import Plan
from abstat.model.record import Variant
from abstat.model.report import (
    BenchmarkResult,
    Change,
    Crossing,
    MetricResult,
    Rank,
    Ranking,
    Sweep,
    TableKey,
)
from abstat.stats.estimates import Contrast
from abstat.stats.student import critical_value

_FEWEST_ORDERED = 3  # variants; one comparison says all there is to say of two
_NUMBER = r"-?\d{1,18}(?:\.\d+)?(?:e[-+]?\d\d?)?"
_NUMERIC_PART = re.compile(rf"(?<![^/,])([\w ]+)=({_NUMBER})(?=[/,]|(?:-\d+)?$)")
"""A part of a benchmark's name such as size=10, which may be followed by Go's count of cores."""


class _AllPairs:
    """Every variant against every other, with intervals that hold together `among` benchmarks."""

    def __init__(
        self, result: BenchmarkResult, metric: MetricResult, plan: Plan, among: int = 1
    ) -> None:
        _, measure = metrics_of(result.benchmark)[metric.name]
        self.metric = metric
        self._sides = sides_of(result.benchmark, metric.name, measure)
        self._plan = plan
        pair_count = max(1, math.comb(len(metric.samples), 2))
        self._alpha = (1 - plan.confidence) / among / pair_count

    def _contrast(self, first: str, second: str) -> Contrast | None:
        sides = self._sides
        return contrast_between(sides[first], sides[second], self.metric.metric, self._plan)

    def _critical(self, contrast: Contrast) -> float:
        return critical_value(self._alpha, contrast.df, sides=2, stopping=self._plan.rule)

    def differ(self, first: str, second: str) -> bool:
        """Whether any difference between these two variants is proven."""
        contrast = self._contrast(first, second)
        return contrast is not None and contrast.is_proven(self._critical(contrast))

    def change(self, first: str, second: str) -> Change | None:
        """The change from the first variant to the second, if it has a ratio."""
        contrast = self._contrast(first, second)
        if contrast is None or contrast.baseline <= 0:
            return None
        return Change(contrast.change, contrast.change_interval(self._critical(contrast)))


def _best_first(metric: MetricResult, names: Iterable[str]) -> list[str]:
    return sorted(
        names, key=lambda name: metric.samples[name].mean, reverse=metric.metric.higher_is_better
    )


class _AllPairsOfSuite:
    """Every variant against every other, by their geometric means over one or more benchmarks."""

    def __init__(self, rows: Sequence[_AllPairs]) -> None:
        self._rows = rows

    def mean(self, variant: str) -> float:
        """A variant's figure."""
        means = [row.metric.samples[variant].mean for row in self._rows]
        return means[0] if len(means) == 1 else geometric_mean(means)

    def change(self, first: str, second: str) -> Change | None:
        """The change from the first variant to the second, if it has a ratio."""
        changes = list(filter(None, (row.change(first, second) for row in self._rows)))
        return mean_change(changes) if len(changes) == len(self._rows) else None

    def differ(self, first: str, second: str) -> bool:
        """Whether any difference between these two variants is proven."""
        if len(self._rows) == 1:  # where even a baseline of zero can be told apart
            return self._rows[0].differ(first, second)
        change = self.change(first, second)
        return change is not None and change.is_proven


def _rows_to_rank(results: Sequence[BenchmarkResult], plan: Plan) -> list[_AllPairs]:
    """Those with every variant, on the first one's judged metric."""
    judged = [(result, result.metrics[result.judged[0]]) for result in results if result.judged]
    rows = []
    for result, metric in judged:
        is_alike = TableKey.of(result, metric) == TableKey.of(*judged[0])
        has_ratios = all(sample.mean > 0 for sample in metric.samples.values())
        is_whole = len(metric.samples) == len(result.benchmark.variants) and has_ratios
        if is_alike and (is_whole or len(results) == 1):
            rows.append(_AllPairs(result, metric, plan))
    return rows


def ranking_of(results: Sequence[BenchmarkResult], plan: Plan) -> Ranking | None:
    """The order of the variants on the judged metric, if there are several."""
    if all(len(result.benchmark.variants) < _FEWEST_ORDERED for result in results):
        return None
    rows = _rows_to_rank(results, plan)
    if not rows or len(rows) == 1 < len(results):
        return None
    metric = rows[0].metric
    if not _FEWEST_ORDERED <= len(metric.samples) <= THRESHOLDS.most_ranked:
        return None
    findings = [finding for row in rows for finding in row.metric.findings]
    if metric.metric.undirected or any(finding.contrast is None for finding in findings):
        return None
    all_pairs = _AllPairsOfSuite(rows)
    order = sorted(metric.samples, key=all_pairs.mean, reverse=metric.metric.higher_is_better)
    place_of = {name: place for place, name in enumerate(order, 1)}
    ties: dict[str, list[int]] = defaultdict(list)
    for better, worse in itertools.combinations(order, 2):
        if not all_pairs.differ(better, worse):
            ties[better].append(place_of[worse])
            ties[worse].append(place_of[better])
    best = order[0]
    ranks = []
    for name in order:
        behind = None if name == best else all_pairs.change(best, name)
        ranks.append(Rank(name, all_pairs.mean(name), behind, tuple(ties[name])))
    return Ranking(metric, tuple(ranks), len(rows))


class _Point(NamedTuple):
    """What was measured at one value of a parameter."""

    all_pairs: _AllPairs
    curve_of: dict[str, str]  # by variant: the curve that it stands for at this value


class _Lead(NamedTuple):
    """The curve that was last proven the better of two, and the value at which it was."""

    curve: str
    value: float


def _crossings(points: Mapping[float, _Point]) -> tuple[Crossing, ...]:
    leads: dict[frozenset[str], _Lead] = {}
    crossings = []
    for value in sorted(points):
        all_pairs, curve_of = points[value]
        if all_pairs.metric.metric.undirected:
            continue
        for better, worse in itertools.combinations(_best_first(all_pairs.metric, curve_of), 2):
            if not all_pairs.differ(better, worse):
                continue
            leader = curve_of[better]
            rivals = frozenset((leader, curve_of[worse]))
            earlier = leads.get(rivals)
            if earlier and earlier.curve != leader:
                crossings.append(Crossing(earlier.curve, earlier.value, leader, value))
            leads[rivals] = _Lead(leader, value)
    return tuple(crossings)


def _sweep(name: str, parameter: str, points: Mapping[float, _Point]) -> Sweep:
    curves: dict[str, dict[float, float]] = defaultdict(dict)
    for value in sorted(points):
        all_pairs, curve_of = points[value]
        for variant, curve in curve_of.items():
            curves[curve][value] = all_pairs.metric.samples[variant].mean
    metric = points[max(points)].all_pairs.metric
    return Sweep(name, parameter, metric, dict(curves), _crossings(points))


class _SweepKey(NamedTuple):
    """What the benchmarks of one sweep have in common."""

    parameter: str
    name: str  # without that parameter
    metric: str


def _by_numeric_parameter(
    results: Sequence[BenchmarkResult],
) -> dict[_SweepKey, dict[float, BenchmarkResult]]:
    """The benchmarks whose names differ in one number, by that number."""
    found: dict[_SweepKey, dict[float, BenchmarkResult]] = defaultdict(dict)
    for result in results:
        if result.main is None:
            continue
        name = result.benchmark.name
        for part in _NUMERIC_PART.finditer(name):
            parameter, value = part.groups()
            rest = name[: part.start()] + name[part.end() :]
            rest = re.sub("[/,]{2}", "/", rest).strip("/,")
            found[_SweepKey(parameter, rest, result.main.name)][float(value)] = result
    return found


def _across_benchmarks(results: Sequence[BenchmarkResult], plan: Plan) -> list[Sweep]:
    """Sweeps along the parameter that has the most values. The variants make the curves."""
    found = _by_numeric_parameter(results)
    if not found:
        return []
    parameter = max(found, key=lambda key: len(found[key])).parameter
    chosen = [key for key in found if key.parameter == parameter and len(found[key]) > 1]
    if len(chosen) > THRESHOLDS.most_sweeps:
        return []
    sweeps = []
    for key in chosen:
        points = {}
        for value, result in found[key].items():
            metric = result.metrics[key.metric]
            all_pairs = _AllPairs(result, metric, plan, among=len(found[key]))
            points[value] = _Point(all_pairs, {variant: variant for variant in metric.samples})
        sweeps.append(_sweep(key.name, parameter, points))
    return sweeps


def _most_varied_parameter(variants: Sequence[Variant]) -> str | None:
    """Of the parameters that are a number in every variant, the one with the most values."""
    counts = {}
    for parameter in variants[0].parameters:
        values = {variant.parameters.get(parameter, "") for variant in variants}
        if all(re.fullmatch(_NUMBER, value) for value in values):
            counts[parameter] = len(values)
    return max(counts, key=lambda parameter: counts[parameter], default=None)


def _across_variants(result: BenchmarkResult, plan: Plan) -> list[Sweep]:
    """The sweep of one command, whose variants are its parameters' values.

    The other parameters make the curves.
    """
    metric = result.main
    variants = result.benchmark.variants
    if metric is None or len(variants) < _FEWEST_ORDERED or len(metric.samples) < len(variants):
        return []
    parameter = _most_varied_parameter(variants)
    if parameter is None:
        return []
    all_pairs = _AllPairs(result, metric, plan)
    points: dict[float, _Point] = {}
    for variant in variants:
        others = dict(variant.parameters)
        value = float(others.pop(parameter))
        curve = ",".join(f"{name}={setting}" for name, setting in others.items())
        point = points.setdefault(value, _Point(all_pairs, {}))
        if curve in point.curve_of.values():  # the parameters do not tell the variants apart
            return []
        point.curve_of[variant.name] = curve
    if len(points) < 2:
        return []
    return [_sweep("", parameter, points)]


def sweeps_of(results: Sequence[BenchmarkResult], plan: Plan) -> tuple[Sweep, ...]:
    """How the main metric follows a numeric parameter, if the variants or the names have one."""
    if len(results) == 1:
        return tuple(_across_variants(results[0], plan))
    return tuple(_across_benchmarks(results, plan))
