"""Each candidate against the baseline, on each metric."""

import math
from dataclasses import dataclass, replace

from abstat.analysis.ageing import layout_variance
from abstat.analysis.margins import metrics_asked_for
from abstat.analysis.samples import Measure, Series, metrics_of, pairs, sample_of, series_of
from abstat.model.metrics import SPOILT_BY_TURNS
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Metric, Variant
from abstat.model.report import BenchmarkResult, Comparison, Finding, Method, MetricResult, Verdict
from abstat.stats import estimates
from abstat.stats.estimates import Contrast, Sample
from abstat.stats.student import critical_value

_FEWEST_SAMPLES = 2  # that have a deviation
_METHODS = {"paired": "paired t", "pooled": "pooled t", "welch": "Welch t", "exact": "exact"}


@dataclass(frozen=True)
class Side:
    """One variant's figures for one metric: a side of a comparison."""

    variant: Variant
    series: Series
    sample: Sample


def compare_variants(benchmark: Benchmark, plan: Plan) -> BenchmarkResult:
    """Every comparison of a benchmark, before any gate has judged them."""
    results = {}
    for name, (metric, measure) in metrics_of(benchmark).items():
        result = _on_metric(benchmark, name, metric, measure, plan)
        if result.samples:
            results[name] = result
    return BenchmarkResult(benchmark, results)


def _is_from_controls(benchmark: Benchmark, metric: str) -> bool:
    """Taking turns spoils some metrics, which then come from the unsliced rounds."""
    return benchmark.takes_turns and benchmark.is_timed_by_abstat and metric in SPOILT_BY_TURNS


def sides_of(benchmark: Benchmark, metric: str, measure: Measure) -> dict[str, Side]:
    """The variants that have this metric, by name."""
    sides = {}
    for variant in benchmark.variants:
        if _is_from_controls(benchmark, metric):
            blocks = variant.with_role("control")
        else:
            blocks = variant.counted(metric) or variant.measured
        series = series_of(blocks, measure)
        sample = sample_of(variant, series, metric)
        if sample:
            sides[variant.name] = Side(variant, series, sample)
    return sides


def _on_metric(
    benchmark: Benchmark, name: str, metric: Metric, measure: Measure, plan: Plan
) -> MetricResult:
    if _is_from_controls(benchmark, name):
        metric = replace(metric, source=f"{metric.source}, in the unsliced control rounds")
    if name in metrics_asked_for(benchmark, plan):  # naming it says that lower is better
        metric = replace(metric, undirected=False)
    sides = sides_of(benchmark, name, measure)
    samples = {variant: side.sample for variant, side in sides.items()}
    if benchmark.variants[0].name not in sides:
        return MetricResult(name, metric, samples, ())
    baseline, *candidates = sides.values()
    findings = []
    for candidate in candidates:
        # Verdicts against one baseline hold their error rate together.
        alpha = (1 - plan.confidence) / len(candidates)
        findings.append(_finding(benchmark, name, metric, baseline, candidate, plan, alpha))
    return MetricResult(name, metric, samples, tuple(findings))


def _finding(
    benchmark: Benchmark,
    name: str,
    metric: Metric,
    baseline: Side,
    candidate: Side,
    plan: Plan,
    alpha: float,
) -> Finding:
    baseline_sample, candidate_sample, test = _matched(baseline, candidate, metric, plan)
    method = _METHODS[test]
    if plan.sequential:
        method = f"sequential {method}"
    comparison = Comparison(
        benchmark=benchmark.name,
        baseline=baseline.variant.name,
        candidate=candidate.variant.name,
        metric=name,
        unit=metric.unit,
        higher_is_better=metric.higher_is_better,
        baseline_mean=baseline_sample.mean,
        candidate_mean=candidate_sample.mean,
        change=_change(baseline_sample.mean, candidate_sample.mean),
        low=None,
        high=None,
        confidence=plan.confidence,
        method=method,
        baseline_n=baseline_sample.n,
        n=candidate_sample.n,
        verdict="inconclusive",
        identical=benchmark.identical,
        untouched=benchmark.untouched,
    )
    contrast = _contrast(baseline_sample, candidate_sample, test)
    if contrast is None:
        return Finding(comparison, None, test)
    between_layouts = layout_variance(baseline.variant, candidate.variant)
    if between_layouts:
        widened = contrast.difference_variance + between_layouts * candidate_sample.mean**2
        contrast = replace(contrast, difference_variance=widened)
    critical = critical_value(alpha, contrast.df, sides=2, stopping=plan.rule)
    low, high = contrast.change_interval(critical) or (None, None)
    comparison = replace(
        comparison,
        low=low,
        high=high,
        verdict="inconclusive" if benchmark.is_screened else _verdict(contrast, critical, metric),
        difference_margin=_finite(contrast.half_width(critical)),
    )
    return Finding(comparison, contrast, test)


def contrast_between(
    baseline: Side, candidate: Side, metric: Metric, plan: Plan
) -> Contrast | None:
    """The contrast of any two sides by the test that suits them; None with too few samples."""
    return _contrast(*_matched(baseline, candidate, metric, plan))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _change(baseline_mean: float, candidate_mean: float) -> float | None:
    if baseline_mean <= 0:
        return None
    return _finite((candidate_mean - baseline_mean) / baseline_mean)


def _verdict(contrast: Contrast, critical: float, metric: Metric) -> Verdict:
    if not contrast.is_proven(critical):
        return "inconclusive"
    if metric.undirected:
        return "changed"
    is_higher = contrast.difference > 0
    return "better" if is_higher == metric.higher_is_better else "worse"


def _matched(
    baseline: Side, candidate: Side, metric: Metric, plan: Plan
) -> tuple[Sample, Sample, Method]:
    """The two samples, cut to their pairs if they have any, and the test that suits them."""
    if baseline.series.pairable and candidate.series.pairable:
        baseline_values, candidate_values = pairs(baseline.series, candidate.series)
        if len(baseline_values):
            return Sample.of(baseline_values), Sample.of(candidate_values), "paired"
    test = _test_without_rounds(baseline.sample, candidate.sample, metric, plan)
    return baseline.sample, candidate.sample, test


def _test_without_rounds(baseline: Sample, candidate: Sample, metric: Metric, plan: Plan) -> Method:
    have_values = baseline.values is not None and candidate.values is not None
    if plan.test == "paired" and have_values and baseline.n == candidate.n:
        return "paired"  # the user says that the files' rows go together
    if metric.exact and not baseline.stddev and not candidate.stddev:
        return "exact"
    return "pooled" if plan.test == "pooled" else "welch"


def _contrast(baseline: Sample, candidate: Sample, test: Method) -> Contrast | None:
    if test == "exact":
        return estimates.welch(baseline, candidate)
    for sample in (baseline, candidate):
        if sample.n < _FEWEST_SAMPLES or sample.stddev is None:
            return None
    return estimates.contrast_by(test, baseline, candidate)
