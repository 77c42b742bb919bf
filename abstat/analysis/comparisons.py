"""Record to Report: the one analysis behind every command."""

import math

from abstat.analysis.checks import find_caveats
from abstat.analysis.samples import Series, metrics_of, pairs, reading_name, sample_of, series_of
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Metric, Record
from abstat.model.report import BenchmarkResult, Comparison, Finding, MetricResult, Report, Verdict
from abstat.stats import estimates
from abstat.stats.estimates import Contrast, Sample
from abstat.stats.student import critical_value

FEWEST_SAMPLES = 2


def analyse(record: Record) -> Report:
    results = tuple(_analyse_benchmark(b, record.plan) for b in record.benchmarks)
    return Report(record, results, find_caveats(record))


def _analyse_benchmark(benchmark: Benchmark, plan: Plan) -> BenchmarkResult:
    results = (
        _analyse_metric(benchmark, name, metric, plan)
        for name, metric in metrics_of(benchmark).items()
    )
    return BenchmarkResult(benchmark, {r.name: r for r in results if r.samples})


def _analyse_metric(benchmark: Benchmark, name: str, metric: Metric, plan: Plan) -> MetricResult:
    reading = reading_name(benchmark, name)
    series = {v.name: series_of(v.kept, reading) for v in benchmark.variants}
    samples = {
        variant.name: sample
        for variant in benchmark.variants
        if (sample := sample_of(variant, series[variant.name], name))
    }
    baseline, *candidates = series
    findings = []
    for candidate in candidates:
        if baseline not in samples or candidate not in samples:
            continue
        a, b, method, contrast = _estimate(
            (samples[baseline], samples[candidate]),
            (series[baseline], series[candidate]),
            metric,
            plan,
        )
        low, high, margin = _intervals(contrast, plan)
        change = (b.mean - a.mean) / a.mean if a.mean > 0 else math.inf
        comparison = Comparison(
            benchmark=benchmark.name,
            baseline=baseline,
            candidate=candidate,
            metric=name,
            unit=metric.unit,
            higher_is_better=metric.higher_is_better,
            baseline_mean=a.mean,
            candidate_mean=b.mean,
            change=change if math.isfinite(change) else None,
            low=low,
            high=high,
            confidence=plan.confidence,
            method=f"sequential {method}" if plan.sequential else method,
            baseline_n=a.n,
            n=b.n,
            verdict=_verdict(contrast, margin, metric),
            difference_margin=margin,
        )
        findings.append(Finding(comparison, contrast))
    return MetricResult(name, metric, samples, tuple(findings))


def _estimate(
    samples: tuple[Sample, Sample], series: tuple[Series, Series], metric: Metric, plan: Plan
) -> tuple[Sample, Sample, str, Contrast | None]:
    a, b = samples
    matched = None
    if series[0].pairable and series[1].pairable:
        matched = pairs(*series)
    elif plan.test == "paired" and a.values is not None and b.values is not None and a.n == b.n:
        matched = a.values, b.values
    if matched is not None and len(matched[0]):
        if not a.n == b.n == len(matched[0]):
            a, b = Sample.of(matched[0]), Sample.of(matched[1])
        return a, b, "paired t", estimates.paired(*matched) if a.n >= FEWEST_SAMPLES else None
    if metric.exact and not a.stddev and not b.stddev:
        return a, b, "exact", estimates.welch(a, b)
    enough = all(s.n >= FEWEST_SAMPLES and s.stddev is not None for s in samples)
    if plan.test == "pooled":
        return a, b, "pooled t", estimates.pooled(a, b) if enough else None
    return a, b, "Welch t", estimates.welch(a, b) if enough else None


def _intervals(
    contrast: Contrast | None, plan: Plan
) -> tuple[float | None, float | None, float | None]:
    if contrast is None:
        return None, None, None
    critical = critical_value(1 - plan.confidence, contrast.df, sides=2, sequential=plan.sequential)
    low, high = contrast.change_interval(critical) or (None, None)
    margin = contrast.half_width(critical)
    return low, high, margin if math.isfinite(margin) else None


def _verdict(contrast: Contrast | None, margin: float | None, metric: Metric) -> Verdict:
    # Two means of the same values in another order can differ in the last digit.
    if (
        contrast is None
        or margin is None
        or abs(contrast.difference) <= max(margin, 4 * math.ulp(contrast.baseline))
    ):
        return "inconclusive"
    return "better" if (contrast.difference > 0) == metric.higher_is_better else "worse"
