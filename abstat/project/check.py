"""abstat check: the project's suite, between two revisions."""

from collections.abc import Sequence
from dataclasses import replace

from abstat.errors import AbstatError, CandidateBuildError
from abstat.git.merge_base import find_merge_base
from abstat.git.trailers import trailers
from abstat.model import caveats
from abstat.model.plan import ACCEPT_TRAILER, DEFAULT_MARGIN
from abstat.model.record import Caveat, Revisions, distinct
from abstat.model.report import Report
from abstat.project.advice import advising
from abstat.project.builder import Builder, building
from abstat.project.builds import WORKING_TREE, Build, BuildFailed, HarnessBuildFailed, Revision
from abstat.project.comparison import compare_builds
from abstat.project.discovery.gaps import unbuilt_caveats, unnamed_file_caveats
from abstat.project.environments.attempts import not_installed_caveats
from abstat.project.project import Project, ProjectFlags, layouts_asked_for, open_project
from abstat.project.rows import select_rows
from abstat.project.selection import SelectedBenchmark, no_match, select_benchmarks
from abstat.project.shards import take_shard
from abstat.project.suite_changes import as_found_in_baseline, changes_since, with_earlier_arguments
from abstat.session import Session

_ROUNDS_TO_LIST = 2
_SECONDS_TO_LIST = 0.001  # a budget that leaves each row only those
MERGE_BASE = "..."  # stands for it, as a baseline


def check(revision_names: Sequence[str], flags: ProjectFlags, session: Session) -> Report:
    """Build the baseline and the candidate, and gate the suite's benchmarks between them."""
    project = open_project(flags)
    baseline, candidate = _resolve_revisions(project, revision_names)
    if candidate.commit:
        project = project.as_found_in(candidate.commit, flags)
    candidate_commit = candidate.commit or project.repository.commit("HEAD")
    revisions = Revisions(baseline.commit or "", candidate_commit or "")
    benchmarks = select_benchmarks(project.suite, flags, session.settings)
    session = _with_projects_settings(session, project, revisions)

    new_names, notes = changes_since(revisions.baseline, project, flags)
    benchmarks = [replace(each, is_new=each.defined_as in new_names) for each in benchmarks]
    benchmarks = as_found_in_baseline(benchmarks, revisions.baseline, project)
    notes += _discovery_notes(project, session)
    notes += unnamed_file_caveats(project, revisions.baseline, candidate.commit)
    if flags.shard:
        benchmarks, shard = take_shard(
            benchmarks, flags.shard, project.suite, revisions, session.settings
        )
        session = session.with_settings(shard=shard)
    if not benchmarks:  # there are more shards than benchmarks
        return replace(session, revisions=revisions).measure([], notes)

    specs = [benchmark.spec for benchmark in benchmarks]
    project = project.set_up_for(specs)
    layout_count = layouts_asked_for(project, flags)
    with (
        advising(project) as advice,
        building(project, session, flags.builds, record_links=layout_count != 1) as builder,
    ):
        baseline_build, benchmarks, changes = _build_baseline(
            builder, baseline, benchmarks, project
        )
        notes += changes
        try:
            candidate_build = builder.build(candidate, specs)
        except BuildFailed as error:
            raise CandidateBuildError(str(error)) from None
        for note in unbuilt_caveats(project, candidate_build):
            if not flags.filter or flags.filter.search(note.benchmark or ""):
                notes.append(note)
        revisions = replace(revisions, uncommitted=candidate_build.is_modified)
        session = replace(session, revisions=revisions)
        builds = builder.with_like_dependencies([baseline_build, candidate_build])
        in_both = [benchmark.in_baseline for benchmark in benchmarks if not benchmark.is_new]
        advice.lines += [note.text for note in not_installed_caveats(builds)]
        advice.on_missing_files(project, builds[0], in_both)
        report = compare_builds(project, builds, benchmarks, flags, session, notes)
    record = replace(report.record, phases=session.activity.seconds_by_phase())
    return advice.added_to(replace(report, record=record))


def list_rows(revision_names: Sequence[str], flags: ProjectFlags, session: Session) -> Report:
    """Build the candidate, and run each of the suite's rows just enough to give its cost."""
    project = open_project(flags)
    candidate = WORKING_TREE
    if len(revision_names) > 1:
        _, candidate = _resolve_revisions(project, revision_names)
    benchmarks = select_benchmarks(project.suite, flags, session.settings)
    templates = [benchmark.ungated().spec for benchmark in benchmarks]
    project = project.set_up_for(templates)
    record_links = layouts_asked_for(project, flags) != 1
    found = _discovery_notes(project, session)
    with (
        advising(project) as advice,
        building(project, session, flags.builds, record_links=record_links) as builder,
    ):
        build = builder.build(candidate, templates, is_candidate=True)
        specs = [build.alone(template) for template in templates]
        specs, notes, _ = select_rows(specs, [build], session)
        if not specs and flags.filter:
            raise no_match(flags.filter)
        session = replace(session, pacing=replace(session.pacing, fewest_samples=_ROUNDS_TO_LIST))
        session = session.with_settings(
            blocks=None,
            max_time=session.settings.max_time or _SECONDS_TO_LIST,
            max_slowdown=None,
            min_speedup=None,
            metric_margin={},
            precision=None,
            explain=False,
            caller="suite",
        )
        report = replace(session, warn=lambda overrun: None).measure(specs, [*found, *notes])
    return advice.added_to(report)


def _build_baseline(
    builder: Builder, baseline: Revision, benchmarks: list[SelectedBenchmark], project: Project
) -> tuple[Build, list[SelectedBenchmark], list[Caveat]]:
    """The baseline's build, the benchmarks that it was built for, and caveats on those.

    A harness's arguments may now name a package or a target that only the candidate has. The
    baseline is then built with the arguments in its own suite.
    """
    assert baseline.commit
    notes: list[Caveat] = []
    while True:
        specs = [benchmark.in_baseline for benchmark in benchmarks if not benchmark.is_new]
        try:
            return builder.build(baseline, specs), benchmarks, notes
        except HarnessBuildFailed as failure:
            benchmarks, changes = with_earlier_arguments(
                benchmarks, failure.key, baseline.commit, project
            )
            if not changes:
                raise
            notes += changes


def _resolve_revisions(project: Project, names: Sequence[str]) -> tuple[Revision, Revision]:
    """The baseline and the candidate. Left out, they are the merge base and the working tree."""
    if len(names) > 2:
        raise AbstatError("give at most two revisions: the baseline, then the candidate")
    repository = project.repository
    baseline = None
    if names and names[0] != MERGE_BASE:
        baseline = Revision(names[0], repository.resolve(names[0]))
    candidate = WORKING_TREE
    if len(names) == 2:
        candidate = Revision(names[1], repository.resolve(names[1]))
    if baseline is None:
        base = find_merge_base(repository, project.suite.settings.base, candidate.commit or "HEAD")
        baseline = Revision(f"{base.branch} ({base.commit[:7]})", base.commit)
    _, candidate_name = distinct([baseline.name, candidate.name])
    return baseline, replace(candidate, name=candidate_name)


def _with_projects_settings(session: Session, project: Project, revisions: Revisions) -> Session:
    """Fill in what no flag gave from the suite, and accept what the commits' trailers name."""
    from_flags = session.settings
    from_suite = project.suite.settings
    margin = from_flags.max_slowdown
    if margin is None:
        margin = from_suite.max_slowdown
    if margin is None:
        margin = DEFAULT_MARGIN
    accepted = trailers(project.repository, ACCEPT_TRAILER, revisions.baseline, revisions.candidate)
    return session.with_settings(
        max_slowdown=margin,
        max_time=from_flags.max_time or from_suite.max_time,
        metric=from_flags.metric or from_suite.metric,
        metric_margin={**from_suite.metric_margin, **from_flags.metric_margin},
        accept=(*from_flags.accept, *accepted),
        accepted_by=accepted,
        caller="suite",
    )


def _discovery_notes(project: Project, session: Session) -> list[Caveat]:
    """Say, now and in the report, that the suite was found and not written."""
    if project.discovery is None:
        return []
    found = project.discovery.description()
    session.warn(f"there is no abstat.toml; found {found}")
    return [caveats.DISCOVERED.caveat(found=found)]
