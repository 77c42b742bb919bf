"""abstat track: measure once, and sum it up as an entry in a history."""

import functools
from dataclasses import replace
from pathlib import Path

from abstat.errors import AbstatError
from abstat.git.repository import Repository
from abstat.history.entries import RATIO, Entry, Point, TrackedFigure
from abstat.model.metrics import METRICS, SERVER_RSS
from abstat.model.report import BenchmarkResult, Comparison, MetricResult, Report
from abstat.model.specs import BenchmarkSpec
from abstat.project.project import ProjectFlags, open_project
from abstat.project.working_tree import measure_alone
from abstat.session import Session
from abstat.stats.estimates import Sample
from abstat.stats.student import t_quantile


def _against(spec: BenchmarkSpec, reference: str | None) -> BenchmarkSpec:
    if reference is None:
        return spec
    if spec.mode != "commands":
        raise AbstatError(
            f"--against pairs timed commands, and {spec.name} is not one; see --filter"
        )
    (own,) = spec.variants
    baseline = own.model_copy(update={"text": reference, "name": None})
    return spec.model_copy(update={"variants": (baseline, own)})


def track_command(spec: BenchmarkSpec, reference: str | None, session: Session) -> Report:
    """Measure one command, beside the reference command if any."""
    named = spec.model_copy(update={"name": spec.variants[0].label})
    return session.measure([_against(named, reference)])


def track_suite(flags: ProjectFlags, reference: str | None, session: Session) -> Report:
    """Build the working tree and measure its suite, beside the reference command if any."""
    against = functools.partial(_against, reference=reference)
    flags = replace(flags, layouts=1)  # nothing will be relinked
    return measure_alone(open_project(flags), flags, session, adapt=against)


def _figure(sample: Sample, result: MetricResult, confidence: float) -> TrackedFigure:
    half_width = None
    if sample.stddev is not None:
        half_width = t_quantile((1 - confidence) / 2, sample.n - 1) * sample.stddev / sample.n**0.5
    return TrackedFigure(
        sample.mean, half_width, result.metric.unit, result.metric.higher_is_better
    )


def _ratio(c: Comparison) -> TrackedFigure | None:
    if c.change is None:
        return None
    half_width = None if c.low is None or c.high is None else (c.high - c.low) / 2
    return TrackedFigure(1 + c.change, half_width, higher_is_better=c.higher_is_better)


def _point(result: BenchmarkResult, confidence: float, reference: str | None) -> Point:
    benchmark = result.benchmark
    own = benchmark.variants[-1].name
    figures = {}
    n = 0
    against = None
    for name, metric in result.metrics.items():
        is_tracked = (
            not metric.metric.incidental if benchmark.is_self_timed else METRICS[name].tracked
        )
        if own in metric.samples and (is_tracked or name == SERVER_RSS):
            figures[name] = _figure(metric.samples[own], metric, confidence)
            n = metric.samples[own].n
    if result.main and result.main.comparisons and (ratio := _ratio(result.main.comparisons[0])):
        figures[RATIO] = ratio
        against = benchmark.variants[0].command
    ghz = result.details.sensors.get("ghz", {}).get(own)
    if against is not None and reference is not None:
        against = reference
    return Point(benchmark.name, n, figures, ghz, against)


def entry_of(report: Report, reference: str | None = None) -> Entry:
    """Sum up a report as an entry for the commit that is checked out."""
    record = report.record
    repository = Repository(Path.cwd())
    commit = repository.commit("HEAD")
    points = (_point(result, record.plan.confidence, reference) for result in report.results)
    return Entry(
        date=record.date or "",
        points=tuple(point for point in points if point.figures),
        machine=record.machine,
        confidence=record.plan.confidence,
        commit=commit,
        dirty=repository.is_dirty() if commit else None,
        reference=reference,
    )
