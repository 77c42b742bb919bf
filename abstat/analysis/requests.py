"""The checks on a load tester's figures: failed requests, small replies and coarse quantiles."""

from collections.abc import Iterator

from abstat.analysis.checked_variant import SIZE_DECIMALS
from abstat.analysis.margins import chosen_metrics, metrics_asked_for
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model import caveats
from abstat.model.metrics import FAILED_REQUESTS, REPLY_SIZE
from abstat.model.plan import Plan
from abstat.model.record import Caveat
from abstat.model.report import BenchmarkResult
from abstat.units import percent, quantity


def failed_requests(result: BenchmarkResult) -> Iterator[Caveat]:
    """Check for a side with many failed requests, and for a candidate with more of them.

    An error is often far cheaper than an answer.
    """
    failed = result.metrics.get(FAILED_REQUESTS)
    if failed is None or failed.metric.unit != "%":
        return
    name = result.benchmark.name
    comparisons = failed.by_candidate
    for variant, sample in failed.samples.items():
        share = sample.mean / 100
        shown = percent(share, signed=False)
        if share > THRESHOLDS.most_failed_requests:
            yield caveats.FAILED_REQUESTS.caveat(name, variant, share=shown)
        elif variant in comparisons and comparisons[variant].verdict == "worse":
            before = percent(comparisons[variant].baseline_mean / 100, signed=False)
            yield caveats.MORE_FAILED_REQUESTS.caveat(name, variant, share=shown, before=before)


def smaller_replies(result: BenchmarkResult) -> Iterator[Caveat]:
    """Check for a candidate whose replies are far smaller than the baseline's."""
    sizes = result.metrics.get(REPLY_SIZE)
    if sizes is None or sizes.metric.unit != "B":
        return
    for comparison in sizes.comparisons:
        if comparison.candidate_mean < THRESHOLDS.least_reply_share * comparison.baseline_mean:
            yield caveats.SMALLER_REPLIES.caveat(
                comparison.benchmark,
                comparison.candidate,
                before=quantity(comparison.baseline_mean, "B"),
                after=quantity(comparison.candidate_mean, "B"),
            )


def coarse_figures(result: BenchmarkResult, plan: Plan) -> Iterator[Caveat]:
    """Check whether a figure that is to be judged is rounded so that it could hide a slowdown."""
    benchmark = result.benchmark
    names = metrics_asked_for(benchmark, plan)
    if not chosen_metrics(benchmark, plan):
        names.update(list(result.metrics)[:1])  # the main one
    for name in sorted(names):
        figure = result.metrics.get(name)
        if figure is None or not figure.metric.step:
            continue
        step = figure.metric.step
        least = min(sample.mean for sample in figure.samples.values())
        if least * THRESHOLDS.negligible_step < step:
            yield caveats.ROUNDED.caveat(
                result.benchmark.name,
                undermines=(name,),
                size=round(step / least, SIZE_DECIMALS) if least else None,
                name=name,
                tool=figure.metric.source,
                step=quantity(step, figure.metric.unit),
            )
