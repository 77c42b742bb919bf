"""abstat track: measure once, and sum it up as an entry in a history."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from abstat.analysis.samples import series_of
from abstat.errors import AbstatError
from abstat.history.entries import Entry, Figure, Point
from abstat.model.record import Record
from abstat.model.report import BenchmarkResult, Report
from abstat.model.specs import BenchmarkSpec
from abstat.project.builds import Revision, building
from abstat.project.check import WORKING_TREE, Request, entries_of, open_project
from abstat.project.git import Repository
from abstat.session import Settings, conclude, measure
from abstat.stats.student import t_quantile

_KEPT_METRICS = ("wall", "cycles", "cpu", "rss")


def _against(spec: BenchmarkSpec, reference: str | None) -> BenchmarkSpec:
    if reference is None:
        return replace(spec, slice=False)
    if spec.kernels or spec.reads_output:
        raise AbstatError(
            f"--against pairs timed commands, and {spec.name} is not one; see --filter"
        )
    (own,) = spec.variants
    return replace(spec, variants=(replace(own, text=reference, name=None), own))


def _suite(
    reference: str | None, request: Request, settings: Settings, announce: Callable[[str], None]
) -> Record:
    project = open_project(request)
    entries = entries_of(project.suite, request)
    with building(project, show_output=settings.show_output) as build:
        announce(f"building the {WORKING_TREE}")
        built = build(Revision(WORKING_TREE, None))
        specs = (
            replace(e.spec, variants=(built.variant(e.spec.variants[0]),), margin=None, judged=())
            for e in entries
        )
        return measure([_against(spec, reference) for spec in specs], settings)


def measure_once(
    spec: BenchmarkSpec | None,
    reference: str | None,
    request: Request,
    settings: Settings,
    announce: Callable[[str], None],
) -> Report:
    """One command, or with none, the project's suite."""
    if spec is None:
        return conclude(_suite(reference, request, settings, announce))
    return conclude(measure([_against(spec, reference)], settings))


def _point(result: BenchmarkResult, confidence: float) -> Point:
    benchmark = result.benchmark
    own = benchmark.variants[-1]
    figures, n = {}, 0
    for name, metric in result.metrics.items():
        sample = metric.samples.get(own.name)
        if sample and (name in _KEPT_METRICS or benchmark.mode == "results"):
            n, margin = sample.n, None
            if sample.stddev is not None:
                margin = t_quantile((1 - confidence) / 2, n - 1) * sample.stddev / n**0.5
            figures[name] = Figure(
                sample.mean, margin, metric.metric.unit, metric.metric.higher_is_better
            )
    against = None
    for c in result.main.comparisons if result.main else ():
        if c.change is not None:
            margin = None if c.low is None or c.high is None else (c.high - c.low) / 2
            figures["ratio"], against = Figure(1 + c.change, margin), benchmark.variants[0].command
    clocks = series_of(own.kept, "ghz").values
    return Point(benchmark.name, n, figures, fmean(clocks) if len(clocks) else None, against)


def entry_of(report: Report) -> Entry:
    record, repository = report.record, Repository(Path.cwd())
    commit = repository.commit("HEAD")
    return Entry(
        date=record.date or "",
        points=tuple(_point(result, record.plan.confidence) for result in report.results),
        machine=record.machine,
        confidence=record.plan.confidence,
        commit=commit,
        dirty=repository.is_dirty() if commit else None,
    )
