"""What keeps a gate undecided, and how much measuring would decide it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.record import Benchmark
from abstat.model.report import BenchmarkResult, Comparison, Finding, Outlook, Report

_MOST_LAYOUTS = 1000  # that --layouts takes
_Open = tuple[BenchmarkResult, Finding]


def outlook_of(report: Report) -> Outlook | None:
    """For a finished report whose gate is undecided."""
    if report.gate != "undecided":
        return None
    still_open = _still_open(report)
    withheld = tuple(finding for _, finding in still_open if finding.withheld_by)
    noisy = [(result, finding) for result, finding in still_open if not finding.withheld_by]
    is_whole = not (report.lacking or report.unmeasured or report.crashed or report.record.error)
    within_reach = [each for each in noisy if _growth(each[1]) <= THRESHOLDS.longest_outlook]
    too_close = [each for each in noisy if _growth(each[1]) > THRESHOLDS.longest_outlook]
    outlook = Outlook(
        noise_alone=is_whole and not withheld,
        withheld=withheld,
        within_reach=_comparisons(within_reach),
        too_close=_comparisons(too_close),
    )
    return _with_costs(outlook, within_reach, report) if within_reach else outlook


def _comparisons(still_open: Sequence[_Open]) -> tuple[Comparison, ...]:
    return tuple(finding.comparison for _, finding in still_open)


def _still_open(report: Report) -> list[_Open]:
    """The findings that must be decided: all that are open, and the likeliest to prove a gain."""
    findings: list[_Open] = []
    for result in report.results:
        for metric in result.metrics.values():
            findings += [(result, finding) for finding in metric.findings]
    still_open = [each for each in findings if each[1].comparison.gate == "undecided"]
    may_gain = [each for each in findings if each[1].comparison.speedup == "undecided"]
    if still_open or not may_gain:
        return still_open
    return [min(may_gain, key=lambda each: (bool(each[1].withheld_by), _growth(each[1])))]


def _growth(finding: Finding) -> float:
    """Times its samples that should decide it, with some to spare since the estimate will move."""
    return THRESHOLDS.outlook_caution * max(1.0, finding.samples_to_decide)


def _timed(benchmark: Benchmark) -> float:
    blocks = [block for variant in benchmark.variants for block in variant.blocks]
    return sum(block.conditions.span for block in blocks)


def _elapsed(report: Report) -> float:
    """The seconds from the start of the run to the end of its last block."""
    ends = [0.0]
    for benchmark in report.record.benchmarks:
        for variant in benchmark.variants:
            ends += [(block.start or 0) + block.conditions.span for block in variant.blocks]
    return max(ends)


def _with_costs(outlook: Outlook, within_reach: Sequence[_Open], report: Report) -> Outlook:
    """The outlook with the settings of a new run that should decide these findings."""
    growths: dict[str, float] = {}
    layouts = 0
    for result, finding in within_reach:
        name = result.benchmark.name
        growths[name] = max(growths.get(name, 0.0), _growth(finding))
        amount = result.details.amount
        if amount and result.benchmark.layouts and amount.rounds > amount.groups:
            layouts = max(layouts, math.ceil(amount.groups * _growth(finding)))  # all were used
    largest = max(growths.values())
    outlook = replace(outlook, growth=largest, layouts=min(layouts, _MOST_LAYOUTS) or None)
    timed = {benchmark.name: _timed(benchmark) for benchmark in report.record.benchmarks}
    if not sum(timed.values()):  # they were read from files
        return outlook
    plan = report.record.plan
    if plan.blocks:
        blocks = math.ceil(largest * plan.blocks)
        return replace(outlook, seconds=largest * _elapsed(report), blocks=blocks)
    needed = sum(seconds * growths.get(name, 1.0) for name, seconds in timed.items())
    spent = max(_elapsed(report), plan.max_time or 0)
    return replace(outlook, seconds=spent * needed / sum(timed.values()))
