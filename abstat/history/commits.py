"""abstat track --commits: each commit of a range, in turns with one fixed revision."""

import re
from collections.abc import Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.git.repository import Repository
from abstat.history import store
from abstat.history.track import entry_of
from abstat.project.building.builder import building
from abstat.project.building.builds import Revision
from abstat.project.building.sides import sides_of
from abstat.project.check import compare_sides
from abstat.project.project import Project, ProjectFlags, open_project
from abstat.project.suite.benchmarks import SelectedBenchmark, select_benchmarks
from abstat.session import Session
from abstat.tools.known import tool_for

_RANGE = re.compile(r"(?P<start>.*[^.])\.\.(?P<end>[^.].*)?")
_SHORT_HASH = 10  # digits


def track_commits(commit_range: str, history: str, flags: ProjectFlags, session: Session) -> None:
    """Append an entry for each commit of a range that the history lacks.

    The reference is the one that the history already has, or else the start of the range.
    """
    project = open_project(flags)
    repository = project.repository
    start, commits = _resolve_range(repository, commit_range)
    stored_reference, already_measured = store.commits_in(history)
    reference = repository.resolve(stored_reference) if stored_reference else start
    wanted = [commit for commit in commits if commit not in already_measured]
    if not wanted:
        return
    gated = select_benchmarks(project.suite, flags, session.settings)
    benchmarks = [benchmark.ungated() for benchmark in gated]
    project = _carrying_todays_benchmarks(project, benchmarks)
    specs = [benchmark.spec for benchmark in benchmarks]
    project = project.set_up_for(specs)
    session = session.with_settings(caller="suite")
    has_entries = bool(already_measured)
    measuring_all = replace(flags, measure_identical=True)
    with building(project, session, flags.builds) as builder:
        reference_name = f"the reference ({reference[:_SHORT_HASH]})"
        reference_build = builder.build(Revision(reference_name, reference), specs)
        for commit in wanted:
            name = commit[:_SHORT_HASH]
            try:
                build = builder.build(Revision(name, commit), specs)
                builds = builder.with_like_dependencies([reference_build, build])
                reference_build = builds[0]
                report = compare_sides(
                    sides_of(builds, benchmarks), project, measuring_all, session
                )
                report.record.check_complete()
                if not report.comparisons:
                    raise AbstatError("nothing was compared")
            except AbstatError as error:
                session.warn(f"skipped {name}: {error}")
                continue
            for caveat in report.caveats:
                if caveat.undermines:
                    session.warn(f"{name}: {caveat.text}")
            position = _position(repository, reference, commit)
            entry = entry_of(report, reference)
            store.append(history, replace(entry, commit=commit, position=position, dirty=False))
            has_entries = True
    if not has_entries:
        raise AbstatError(f"--commits {commit_range}: no commit could be measured")


def _first_parents(repository: Repository, start: str, end: str) -> list[str]:
    """The commits after `start` up to `end`, oldest first, without those of merged branches."""
    return repository.run("rev-list", "--first-parent", "--reverse", f"{start}..{end}").split()


def _resolve_range(repository: Repository, text: str) -> tuple[str, list[str]]:
    """The commit that a range starts after, and the commits in it."""
    match = _RANGE.fullmatch(text)
    if not match:
        raise AbstatError(f"--commits: {text!r} should be a range, as in v1.0..HEAD")
    start = repository.resolve(match["start"])
    end = repository.resolve(match["end"] or "HEAD")
    commits = _first_parents(repository, start, end)
    if not commits:
        raise AbstatError(f"--commits {text}: the range holds no commit")
    return start, commits


def _position(repository: Repository, reference: str, commit: str) -> int:
    """How many commits after the reference this one lies. An earlier one is negative."""
    ahead = _first_parents(repository, reference, commit)
    behind = _first_parents(repository, commit, reference)
    return len(ahead) - len(behind)


def _carrying_todays_benchmarks(
    project: Project, benchmarks: Sequence[SelectedBenchmark]
) -> Project:
    """The project, with the benchmarks that its suite names carried into every commit.

    Otherwise an edit to a benchmark would look like a step in the code.
    """
    carried = list(project.suite.settings.carry)
    for benchmark in benchmarks:
        spec = benchmark.spec
        for name in tool_for(spec.tool).named_paths(spec.variants[0].text):
            path = project.folder / name
            if project.folder in path.resolve().parents and path.exists():
                carried.append(str(name))
    return replace(project, suite=project.suite.with_settings(carry=tuple(carried)))
