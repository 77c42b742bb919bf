"""abstat track --commits: each commit of a range, in turns with one fixed revision."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.history import store
from abstat.history.track import entry_of
from abstat.model.specs import PythonSuiteSpec
from abstat.project.builds import Project, Revision, building
from abstat.project.check import (
    Entry,
    Request,
    entries_of,
    layouts_for,
    measure_between,
    open_project,
)
from abstat.project.git import Repository
from abstat.session import Session


def _first_parents(repository: Repository, start: str, end: str) -> list[str]:
    return repository.run("rev-list", "--first-parent", "--reverse", f"{start}..{end}").split()


def _range(repository: Repository, text: str) -> tuple[str, list[str]]:
    if not (match := re.fullmatch(r"(.*[^.])\.\.([^.].*)?", text)):
        raise AbstatError(f"--commits: {text!r} should be a range, as in v1.0..HEAD")
    start, end = repository.resolve(match[1]), repository.resolve(match[2] or "HEAD")
    if not (commits := _first_parents(repository, start, end)):
        raise AbstatError(f"--commits {text}: the range holds no commit")
    return start, commits


def _position(repository: Repository, reference: str, commit: str) -> int:
    after, before = (
        _first_parents(repository, *ends) for ends in [(reference, commit), (commit, reference)]
    )
    return len(after) - len(before)


def _with_todays_benchmarks(project: Project, entries: Sequence[Entry]) -> Project:
    """As in asv: otherwise an edit to a benchmark would look like a step in the code."""
    words = (
        word.partition("::")[0]
        for entry in entries
        if isinstance(entry.spec, PythonSuiteSpec)
        for word in shlex.split(entry.spec.variants[0].text)
    )
    folder, settings = project.folder, project.suite.settings
    paths = [w for w in words if folder in (folder / w).resolve().parents and (folder / w).exists()]
    settings = settings.model_copy(update={"carry": (*settings.carry, *paths)})
    return replace(project, suite=replace(project.suite, settings=settings))


def track_commits(text: str, history: str, request: Request, session: Session) -> None:
    project = open_project(request)
    repository = project.repository
    start, commits = _range(repository, text)
    stored, done = store.commits_in(history)
    reference = repository.resolve(stored) if stored else start
    if not (wanted := [commit for commit in commits if commit not in done]):
        return
    entries = [
        replace(entry, spec=entry.spec.model_copy(update={"max_slowdown": None, "metric": ()}))
        for entry in entries_of(project.suite, request, session.settings)
    ]
    entries = [
        replace(e, spec=e.spec.model_copy(update={"margins": {}}))
        if hasattr(e.spec, "margins")
        else e
        for e in entries
    ]
    project = _with_todays_benchmarks(project, entries).running([e.spec for e in entries])
    session = session.with_settings(caller="suite")
    links, measured = layouts_for(project, request) != 1, 0
    with building(project, session, request.builds, record_links=links) as build:
        fixed = build(Revision(f"the reference ({reference[:10]})", reference))
        for commit in wanted:
            try:
                builds = [fixed, build(Revision(commit[:10], commit))]
                report = measure_between(project, builds, entries, set(), [], session, request)
                if report.record.ended == "interrupted":
                    raise KeyboardInterrupt
                if report.record.error or not report.comparisons:
                    raise AbstatError(report.record.error or "nothing was compared")
            except AbstatError as error:
                session.warn(f"skipped {commit[:10]}: {error}")
                continue
            for caveat in report.caveats:
                if caveat.undermines:
                    session.warn(f"{commit[:10]}: {caveat.text}")
            position = _position(repository, reference, commit)
            entry = replace(entry_of(report, reference), commit=commit, position=position)
            store.append(history, replace(entry, dirty=False))
            measured += 1
    if not measured and not done:
        raise AbstatError(f"--commits {text}: no commit could be measured")
