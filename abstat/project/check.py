"""abstat check: build, survey, select, measure and judge."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from abstat.errors import NothingJudged
from abstat.model.record import Record, Revisions, owner_of
from abstat.model.report import Report
from abstat.project.advice import Advice, advising
from abstat.project.building.builder import building
from abstat.project.building.sides import Sides, build_sides
from abstat.project.layouts.links import recorded_links
from abstat.project.layouts.relinking import layouts_by_benchmark
from abstat.project.project import Project, ProjectFlags, open_project
from abstat.project.revisions import resolve_revisions, with_projects_settings
from abstat.project.sameness.selection import Selection, select
from abstat.project.suite.benchmarks import no_match, select_benchmarks
from abstat.project.suite.changes import as_found_in_baseline, changes_since
from abstat.project.suite.gaps import unnamed_file_caveats
from abstat.project.survey.same_benchmarks import with_same_benchmarks
from abstat.project.survey.survey import Survey, take_survey
from abstat.session import Session


class BuiltCheck(NamedTuple):
    """A check whose first step is done."""

    sides: Sides
    project: Project
    session: Session  # with the project's settings
    advice: Advice


def check(revision_names: Sequence[str], flags: ProjectFlags, session: Session) -> Report:
    """Build the baseline and the candidate, and gate the suite's benchmarks between them."""
    with built(revision_names, flags, session) as (sides, project, session, advice):
        report = compare_sides(sides, project, flags, session)
    return advice.added_to(report)


@contextlib.contextmanager
def built(
    revision_names: Sequence[str], flags: ProjectFlags, session: Session, *, tests: bool = True
) -> Iterator[BuiltCheck]:
    """The two builds, which last as long as the block."""
    project = open_project(flags)
    baseline, candidate = resolve_revisions(project, revision_names)
    if candidate.commit:
        project = project.as_found_in(candidate.commit, flags)
    candidate_commit = candidate.commit or project.repository.commit("HEAD")
    revisions = Revisions(baseline.commit or "", candidate_commit or "")

    benchmarks = select_benchmarks(project.suite, flags, session.settings)
    session = with_projects_settings(session, project, revisions)
    new_names, notes = changes_since(revisions.baseline, project, flags)
    benchmarks = [replace(each, is_new=each.defined_as in new_names) for each in benchmarks]
    benchmarks = as_found_in_baseline(benchmarks, revisions.baseline, project)
    notes += project.discovery_notes(session.warn)
    notes += unnamed_file_caveats(project, revisions.baseline, candidate.commit)

    project = project.set_up_for([benchmark.spec for benchmark in benchmarks])
    with (
        advising(project) as advice,
        building(project, session, flags.builds) as builder,
    ):
        sides = build_sides(builder, (baseline, candidate), benchmarks, project, notes)
        advice.add_for(sides, project)
        if tests:
            builder.test(sides.builds[-1])
        sides = with_same_benchmarks(sides, (baseline, candidate), builder, project, session)
        revisions = replace(revisions, uncommitted=sides.builds[-1].is_modified)
        yield BuiltCheck(sides, project, replace(session, revisions=revisions), advice)


def compare_sides(sides: Sides, project: Project, flags: ProjectFlags, session: Session) -> Report:
    """The four steps that follow the build."""
    survey = take_survey(sides, project, flags, session)
    session = session.with_settings(shard=survey.shard)
    selection = select(survey, sides, project, flags, session)
    return measure_and_judge(selection, survey, sides, project, flags, session)


def measure_and_judge(
    selection: Selection,
    survey: Survey,
    sides: Sides,
    project: Project,
    flags: ProjectFlags,
    session: Session,
) -> Report:
    """The last two steps."""
    record = _measure(selection, survey, sides, project.suite.settings.layouts, session)
    try:
        report = session.judge(record)
    except NothingJudged:
        if flags.filter:  # the filter matched none of the rows
            raise no_match(flags.filter) from None
        raise
    phases = session.activity.seconds_by_phase()
    return replace(report, record=replace(report.record, phases=phases))


def _measure(
    selection: Selection, survey: Survey, sides: Sides, layout_count: int | None, session: Session
) -> Record:
    baseline = sides.builds[0]
    if baseline.is_kept and session.settings.seed is None and recorded_links(baseline.links):
        # The seed chooses the layouts, so the seed must stay for as long as they are kept.
        session = session.with_settings(seed=int(baseline.ended))
    session.activity.begin("relinking")
    with layouts_by_benchmark(
        selection.specs, selection.files_used, sides.builds, session, layout_count
    ) as layouts:
        record = session.record(
            selection.specs,
            selection.notes,
            layouts=layouts,
            earlier=selection.screened,
            footprints=survey.traces.so_far(),
            touched_by=selection.proof.touched_by,
        )
    places = {row.name: place for place, row in enumerate(survey.rows)}
    benchmarks = sorted(
        record.benchmarks, key=lambda each: places.get(owner_of(each.name, places), 0)
    )
    return selection.proof.added_to(replace(record, benchmarks=tuple(benchmarks)))
