"""Each candidate against the baseline, on each metric."""

import math
from dataclasses import replace

from abstat.analysis.ageing import layout_variance
from abstat.analysis.samples import Measure, Series, metrics_of, pairs, sample_of, series_of
from abstat.model.metrics import measurable
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Metric
from abstat.model.report import BenchmarkResult, Comparison, Finding, Method, MetricResult, Verdict
from abstat.stats import estimates
from abstat.stats.estimates import Contrast, Sample
from abstat.stats.student import critical_value

FEWEST_SAMPLES = 2
_METHODS = {"paired": "paired t", "pooled": "pooled t", "welch": "Welch t", "exact": "exact"}


def compare_variants(benchmark: Benchmark, plan: Plan) -> BenchmarkResult:
    results = (
        _on_metric(benchmark, name, metric, measure, plan)
        for name, (metric, measure) in metrics_of(benchmark).items()
    )
    return BenchmarkResult(benchmark, {r.name: r for r in results if r.samples})


def _is_from_controls(benchmark: Benchmark, metric: str) -> bool:
    return benchmark.mode == "sliced" and metric not in measurable("sliced")


def series_by_variant(benchmark: Benchmark, metric: str, measure: Measure) -> dict[str, Series]:
    if _is_from_controls(benchmark, metric):
        return {v.name: series_of(v.with_role("control"), measure) for v in benchmark.variants}
    return {v.name: series_of(v.counted(metric) or v.measured, measure) for v in benchmark.variants}


def _on_metric(
    benchmark: Benchmark, name: str, metric: Metric, measure: Measure, plan: Plan
) -> MetricResult:
    series = series_by_variant(benchmark, name, measure)
    if _is_from_controls(benchmark, name):
        metric = replace(metric, source=f"{metric.source}, in the unsliced control rounds")
    if name in (benchmark.judged or plan.judged):  # naming it says that lower is better
        metric = replace(metric, undirected=False)
    samples = {
        variant.name: sample
        for variant in benchmark.variants
        if (sample := sample_of(variant, series[variant.name], name))
    }
    variants = {variant.name: variant for variant in benchmark.variants}
    baseline, *candidates = series
    findings = []
    for candidate in candidates:
        if baseline not in samples or candidate not in samples:
            continue
        a, b, test = _matched(
            (samples[baseline], samples[candidate]),
            (series[baseline], series[candidate]),
            metric,
            plan,
        )
        contrast = _contrast(a, b, test)
        low = high = half_width = None
        verdict: Verdict = "inconclusive"
        if contrast:
            if layout := layout_variance(variants[baseline], variants[candidate]):
                widened = contrast.difference_variance + layout * b.mean**2
                contrast = replace(contrast, difference_variance=widened)
            # Verdicts against one baseline hold their error rate together.
            alpha = (1 - plan.confidence) / sum(other in samples for other in candidates)
            critical = critical_value(alpha, contrast.df, sides=2, stopping=plan.rule)
            low, high = contrast.change_interval(critical) or (None, None)
            half_width = _finite(contrast.half_width(critical))
            if contrast.is_proven(critical):
                verdict = verdict_on(contrast.difference, metric.higher_is_better)
                verdict = "changed" if metric.undirected else verdict
        comparison = Comparison(
            benchmark=benchmark.name,
            baseline=baseline,
            candidate=candidate,
            metric=name,
            unit=metric.unit,
            higher_is_better=metric.higher_is_better,
            baseline_mean=a.mean,
            candidate_mean=b.mean,
            change=_finite((b.mean - a.mean) / a.mean) if a.mean > 0 else None,
            low=low,
            high=high,
            confidence=plan.confidence,
            method=f"sequential {_METHODS[test]}" if plan.sequential else _METHODS[test],
            baseline_n=a.n,
            n=b.n,
            verdict=verdict,
            difference_margin=half_width,
        )
        findings.append(Finding(comparison, contrast, test))
    return MetricResult(name, metric, samples, tuple(findings))


def contrast_between(
    samples: tuple[Sample, Sample], series: tuple[Series, Series], metric: Metric, plan: Plan
) -> Contrast | None:
    return _contrast(*_matched(samples, series, metric, plan))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def verdict_on(difference: float, higher_is_better: bool) -> Verdict:
    return "better" if (difference > 0) == higher_is_better else "worse"


def _matched(
    samples: tuple[Sample, Sample], series: tuple[Series, Series], metric: Metric, plan: Plan
) -> tuple[Sample, Sample, Method]:
    """The two samples, cut to their pairs if they have any, and the test that suits them."""
    a, b = samples
    if series[0].pairable and series[1].pairable:
        x, y = pairs(*series)
        if len(x):
            return Sample.of(x), Sample.of(y), "paired"
    if plan.test == "paired" and a.values is not None and b.values is not None and a.n == b.n:
        return a, b, "paired"
    if metric.exact and not a.stddev and not b.stddev:
        return a, b, "exact"
    return a, b, "pooled" if plan.test == "pooled" else "welch"


def _contrast(a: Sample, b: Sample, test: Method) -> Contrast | None:
    if test == "exact":
        return estimates.welch(a, b)
    if all(sample.n >= FEWEST_SAMPLES and sample.stddev is not None for sample in (a, b)):
        return estimates.contrast_by(test, a, b)
    return None
