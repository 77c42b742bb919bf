"""The Report: what analysis found in a Record."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from abstat.model.record import Benchmark, Caveat, Metric, Record
from abstat.stats.estimates import Contrast, Sample

Verdict = Literal["better", "worse", "inconclusive"]
Outcome = Literal["pass", "fail", "undecided"]


@dataclass(frozen=True)
class Comparison:
    """One candidate against the baseline, on one metric. Changes are candidate / baseline - 1."""

    benchmark: str
    baseline: str
    candidate: str
    metric: str
    unit: str
    higher_is_better: bool
    baseline_mean: float
    candidate_mean: float
    change: float | None
    low: float | None
    high: float | None
    confidence: float
    method: str
    baseline_n: int
    n: int
    verdict: Verdict
    gate: Outcome | None = None
    difference_margin: float | None = None  # half the interval of the absolute difference
    max_slowdown: float | None = None
    slowdown_at_least: float | None = None  # the gate's one-sided bounds
    slowdown_at_most: float | None = None

    @property
    def difference(self) -> float:
        return self.candidate_mean - self.baseline_mean


@dataclass(frozen=True)
class Finding:
    """A comparison with the estimate behind it; None where there are too few samples."""

    comparison: Comparison
    contrast: Contrast | None


@dataclass(frozen=True)
class MetricResult:
    name: str
    metric: Metric
    samples: Mapping[str, Sample]  # by variant; those without this metric are absent
    findings: tuple[Finding, ...]

    @property
    def comparisons(self) -> list[Comparison]:
        return [finding.comparison for finding in self.findings]


@dataclass(frozen=True)
class BenchmarkResult:
    benchmark: Benchmark
    metrics: Mapping[str, MetricResult]  # the main metric first

    @property
    def main(self) -> MetricResult | None:
        return next(iter(self.metrics.values()), None)


@dataclass(frozen=True)
class Report:
    record: Record
    results: tuple[BenchmarkResult, ...]
    caveats: tuple[Caveat, ...]
    gate: Outcome | None = None

    @property
    def comparisons(self) -> list[Comparison]:
        return [
            comparison
            for result in self.results
            for metric in result.metrics.values()
            for comparison in metric.comparisons
        ]


def geomean(comparisons: list[Comparison]) -> float | None:
    """The geometric mean of the changes; those to or from zero have no ratio, and are left out."""
    ratios = [1 + c.change for c in comparisons if c.change is not None and c.change > -1]
    return statistics.geometric_mean(ratios) - 1 if ratios else None
