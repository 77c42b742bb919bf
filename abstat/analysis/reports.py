"""Record to Report: the one analysis behind every command."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from abstat.analysis import gate
from abstat.analysis.accepting import Acceptance
from abstat.analysis.ageing import as_judged
from abstat.analysis.as_built import layout_luck
from abstat.analysis.checks import find_caveats
from abstat.analysis.comparisons import compare_variants
from abstat.analysis.details import details_of
from abstat.analysis.geomeans import geomeans
from abstat.analysis.hints import hints, imprecise
from abstat.analysis.ordering import ranking_of, sweeps_of
from abstat.analysis.outlook import outlook_of
from abstat.analysis.requests import coarse_figures, failed_requests, smaller_replies
from abstat.errors import AbstatError
from abstat.model.caveats import CRASHED
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Record
from abstat.model.report import Report
from abstat.model.specs import Settings

Order = Literal["name", "change"]


def analyse(record: Record) -> Report:
    """The comparisons and the caveats: enough to decide whether to go on measuring."""
    judged = map(as_judged, record.benchmarks)
    results = tuple(compare_variants(benchmark, record.plan) for benchmark in judged)
    caveats = list(find_caveats(record, results))
    for result in results:
        caveats += failed_requests(result)
        caveats += smaller_replies(result)
        caveats += coarse_figures(result, record.plan)
    return Report(record, results, tuple(caveats))


def _completed(report: Report) -> Report:
    """A judged report, with all that is said beside its comparisons."""
    plan = report.record.plan
    results = tuple(replace(result, details=details_of(result, plan)) for result in report.results)
    report = replace(
        report,
        results=results,
        caveats=(*report.caveats, *layout_luck(report)),
        hints=tuple(hints(report)),
        imprecise=tuple(imprecise(report)),
        geomeans=geomeans(results),
        ranking=ranking_of(results, plan),
        sweeps=sweeps_of(results, plan),
        idle_accepts=Acceptance(report.record).idle_patterns(),
        blind_spot=gate.blind_spot_of(report),
    )
    return replace(report, outlook=outlook_of(report))


def _with_error_of_crashes(record: Record) -> Record:
    """A run that went on past a broken benchmark still ends in an error, unless accepted."""
    crashes = [note for note in record.notes if note.code == CRASHED.code]
    if not crashes or record.ended != "complete":
        return record
    acceptance = Acceptance(record)
    errors = [
        f"{note.benchmark}: {note.text}"
        for note in crashes
        if not acceptance.pattern_for(note.benchmark or "")
    ]
    return replace(record, error="\n".join(errors) or None)


def report_on(record: Record) -> Report:
    """The whole Report. A record that ended on an error is shown even if it cannot be judged."""
    report = analyse(_with_error_of_crashes(record))
    try:
        report = gate.judge(report)
    except AbstatError:
        if not report.record.error:
            raise
    return _completed(report)


def rejudged(record: Record, settings: Settings) -> Record:
    """A saved record under its own plan, except for the settings that were given."""
    plan = record.plan
    if "confidence" in settings.model_fields_set:
        plan = replace(plan, confidence=settings.confidence)
    if settings.max_slowdown is not None or plan.margin is None:
        plan = replace(plan, margin=settings.margin)
    margins = [plan.margin, *(benchmark.margin for benchmark in record.benchmarks)]
    settings.check_gate_flags(is_gated=any(margin is not None for margin in margins))
    if settings.min_speedup is not None:
        plan = replace(plan, min_speedup=settings.min_speedup)
    plan = replace(plan, accepted=(*plan.accepted, *settings.accept))
    if settings.undecided:
        plan = replace(plan, undecided=settings.undecided)
    benchmarks = record.benchmarks
    if settings.metric:
        plan = replace(plan, judged=settings.metric)
        benchmarks = tuple(replace(benchmark, judged=()) for benchmark in benchmarks)
    if settings.metric_margin:
        plan = replace(plan, metric_margins={**plan.metric_margins, **settings.metric_margin})
        benchmarks = tuple(_without_margins(each, settings.metric_margin) for each in benchmarks)
    return replace(record, plan=plan, benchmarks=benchmarks)


def _without_margins(benchmark: Benchmark, metrics: Collection[str]) -> Benchmark:
    kept = {name: own for name, own in benchmark.metric_margins.items() if name not in metrics}
    return replace(benchmark, metric_margins=kept)


def _worsening(benchmark: Benchmark, plan: Plan) -> float:
    """The worst candidate's change in the main metric, with positive for worse."""
    main = compare_variants(as_judged(benchmark), plan).main
    if main is None:
        return -math.inf
    sign = -1 if main.metric.higher_is_better else 1
    worst = -math.inf
    for comparison in main.comparisons:
        if comparison.change is not None:
            worst = max(worst, sign * comparison.change)
    return worst


def in_order(record: Record, order: Order) -> Record:
    """The record with its benchmarks by name, or the worst first."""
    benchmarks = list(record.benchmarks)
    if order == "name":
        benchmarks.sort(key=lambda benchmark: benchmark.name)
    else:
        benchmarks.sort(key=lambda benchmark: -_worsening(benchmark, record.plan))
    return replace(record, benchmarks=tuple(benchmarks))
