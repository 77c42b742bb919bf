"""Measuring the suite in one revision alone, for `check --list` and for `track`."""

from collections.abc import Callable

from abstat.model.report import Report
from abstat.model.specs import BenchmarkSpec
from abstat.project.advice import advising
from abstat.project.building.builder import building
from abstat.project.building.builds import WORKING_TREE, Revision
from abstat.project.project import Project, ProjectFlags
from abstat.project.suite.benchmarks import no_match, select_benchmarks
from abstat.project.survey.rows import list_rows, specs_with
from abstat.session import Session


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
