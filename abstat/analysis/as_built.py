"""The programs as they were built: their change, and what the luck of their layout can explain."""

import math
from collections.abc import Iterator

from abstat.analysis.margins import chosen_metrics
from abstat.analysis.samples import change_in_role, metrics_of
from abstat.analysis.thresholds import THRESHOLDS
from abstat.model import caveats
from abstat.model.metrics import MOVED_BY_CODE
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Caveat
from abstat.model.report import AsBuilt, BenchmarkResult, Change, Comparison, Finding, Report


def as_built_of(result: BenchmarkResult, plan: Plan) -> tuple[AsBuilt, ...]:
    """Each candidate's change in the rounds that ran as built, in the main and chosen metrics."""
    benchmark = result.benchmark
    if benchmark.is_imported or result.main is None:
        return ()
    measures = metrics_of(benchmark)
    baseline, *candidates = benchmark.variants
    chosen = [name for name in chosen_metrics(benchmark, plan) if name in result.metrics]
    found = []
    for name in dict.fromkeys([result.main.name, *chosen]):
        _, measure = measures[name]
        for candidate in candidates:
            change = change_in_role("built", baseline, candidate, measure, plan.confidence)
            comparison = result.metrics[name].by_candidate.get(candidate.name)
            if change and comparison:
                found.append(AsBuilt(comparison, change, _only_moved(change, comparison)))
    return tuple(found)


def _only_moved(as_built: Change, over_layouts: Comparison) -> bool:
    """Whether a proven change as built is gone, once the code is aligned or moved about.

    The relinked programs must rule out, either way, the least change that is proven as built.
    """
    if as_built.interval is None or over_layouts.low is None or over_layouts.high is None:
        return False
    if not as_built.is_proven or over_layouts.verdict != "inconclusive":
        return False
    least_as_built = min(map(abs, as_built.interval))
    return max(-over_layouts.low, over_layouts.high) < least_as_built


def gains_within_luck(result: BenchmarkResult) -> frozenset[tuple[str, str]]:
    """The gains that were measured in one layout, and are no more than its luck could give."""
    benchmark = result.benchmark
    has_a_fixed_layout = benchmark.aligned or benchmark.fixed_layout or benchmark.layouts_given_up
    if benchmark.layouts or not has_a_fixed_layout:
        return frozenset()
    gains = set()
    for name in result.metrics.keys() & MOVED_BY_CODE:
        for comparison in result.metrics[name].comparisons:
            least = min(abs(comparison.low or 0), abs(comparison.high or 0))
            if comparison.verdict == "better" and least < THRESHOLDS.largest_layout_effect:
                gains.add((comparison.candidate, name))
    return frozenset(gains)


def awaits_layouts(finding: Finding, benchmark: Benchmark) -> bool:
    """Whether a slowdown in the aligned layout is small, real and far from being decided.

    That layout's luck may be the cause, and more samples in it would only measure the luck.
    """
    comparison = finding.comparison
    is_in_one_layout = benchmark.aligned and not benchmark.layouts and not benchmark.fixed_layout
    if not is_in_one_layout or comparison.gate != "undecided" or comparison.verdict != "worse":
        return False
    is_small = (comparison.slowdown_at_most or math.inf) < THRESHOLDS.largest_layout_effect
    return is_small and finding.samples_to_decide > THRESHOLDS.outlook_caution


def small_verdicts(report: Report) -> set[str]:
    """The benchmarks that lose, or prove a gain, by no more than a layout's luck could give."""
    luck = THRESHOLDS.largest_layout_effect
    names = set()
    for result in report.results:
        for metric in result.judged:
            for finding in result.metrics[metric].findings:
                comparison = finding.comparison
                gains = comparison.speedup == "pass" and (comparison.speedup_at_least or 0) < luck
                if (
                    gains
                    or _fails_by_little(comparison)
                    or awaits_layouts(finding, result.benchmark)
                ):
                    names.add(comparison.benchmark)
    return names


def layout_luck(report: Report) -> Iterator[Caveat]:
    """Check a judged report for failures that its one code layout could explain."""
    why_fixed = {each.name: each.fixed_layout for each in report.record.benchmarks}
    of_code = [each for each in report.comparisons if each.metric in MOVED_BY_CODE]
    for name in dict.fromkeys(each.benchmark for each in of_code if _fails_by_little(each)):
        if why_fixed[name]:
            yield caveats.LAYOUT.caveat(name, why=why_fixed[name])


def _fails_by_little(comparison: Comparison) -> bool:
    is_small = (comparison.slowdown_at_least or 0) < THRESHOLDS.largest_layout_effect
    return comparison.gate == "fail" and is_small
