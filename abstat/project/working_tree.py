"""Measuring the suite in one revision alone, for `check --list` and for `track`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from abstat.model.report import Report
from abstat.model.specs import BenchmarkSpec
from abstat.project.advice import advising
from abstat.project.building.builder import building
from abstat.project.building.builds import WORKING_TREE, Revision
from abstat.project.project import Project, ProjectFlags, open_project
from abstat.project.revisions import resolve_revisions
from abstat.project.suite.benchmarks import no_match, select_benchmarks
from abstat.project.survey.rows import list_rows, specs_with
from abstat.session import Session

_ROUNDS_TO_LIST = 2
_SECONDS_TO_LIST = 0.001  # a budget that leaves each row only those rounds


def measure_alone(
    project: Project,
    flags: ProjectFlags,
    session: Session,
    *,
    revision: Revision = WORKING_TREE,
    adapt: Callable[[BenchmarkSpec], BenchmarkSpec] = lambda spec: spec,
) -> Report:
    """Build one revision and measure its rows, with no gate. `adapt` may change each spec."""
    benchmarks = select_benchmarks(project.suite, flags, session.settings)
    templates = [benchmark.ungated().spec for benchmark in benchmarks]
    project = project.set_up_for(templates)
    session = session.with_settings(caller="suite")
    with (
        advising(project) as advice,
        building(project, session, flags.builds) as builder,
    ):
        build = builder.build(revision, templates, is_candidate=True)
        specs = [adapt(build.alone(each)) for each in templates]
        rows, notes = list_rows(specs, session, project.discovery)
        if not rows and flags.filter:
            raise no_match(flags.filter)
        return advice.added_to(session.measure(specs_with(rows), notes))


def list_costs(revision_names: Sequence[str], flags: ProjectFlags, session: Session) -> Report:
    """Build the candidate, and run each of the suite's rows just enough to give its cost."""
    project = open_project(flags)
    candidate = WORKING_TREE
    if len(revision_names) > 1:
        _, candidate = resolve_revisions(project, revision_names)
    found = project.discovery_notes(session.warn)
    pacing = replace(session.pacing, fewest_samples=_ROUNDS_TO_LIST)
    session = replace(session, pacing=pacing, warn=lambda overrun: None).with_settings(
        blocks=None,
        max_time=session.settings.max_time or _SECONDS_TO_LIST,
        max_slowdown=None,
        min_speedup=None,
        metric_margin={},
        precision=None,
        explain=False,
    )
    report = measure_alone(project, flags, session, revision=candidate)
    return replace(report, caveats=(*found, *report.caveats))
