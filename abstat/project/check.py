"""abstat check: the project's suite, between two revisions."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from abstat.errors import AbstatError, CandidateBuildError
from abstat.measure.failures import noexec_hint
from abstat.model import caveats
from abstat.model.expansion import expand
from abstat.model.plan import Shard
from abstat.model.record import Caveat, distinct
from abstat.model.report import Report
from abstat.model.specs import BenchmarkSpec, CommandSpec, Settings, is_timed_command
from abstat.project import same_code
from abstat.project.builds import Build, BuildFailed, Project, Revision, building
from abstat.project.git import Repository
from abstat.project.suite import Overrides, Suite, benchmark_names, define, find_suite, suite_of
from abstat.session import Session

DEFAULT_MARGIN = 0.02
WORKING_TREE = "working tree"


@dataclass(frozen=True)
class Request:
    revisions: Sequence[str] = ()
    build: str | None = None
    run: Sequence[str] = ()
    overrides: Overrides = field(default_factory=Overrides)
    filter: re.Pattern[str] | None = None
    shard: tuple[int, int] | None = None


@dataclass(frozen=True)
class Entry:
    """One benchmark, with its parameters filled in, and the definition that it came from."""

    defined_as: str
    spec: BenchmarkSpec


def open_project(request: Request) -> Project:
    here = Path.cwd().resolve()
    repository = Repository.around(here)
    folder, suite = find_suite(here, repository.top) or (here, suite_of({}))
    settings, definitions = suite.settings, suite.definitions
    if request.run:
        named = zip(distinct(request.run), request.run, strict=True)
        definitions = {name: define(name, {"run": text}) for name, text in named}
    if not definitions:
        raise AbstatError("no benchmarks: add [benchmarks.NAME] to abstat.toml, or give a command")
    if request.build:
        settings = settings.model_copy(update={"build": request.build})
    return Project(repository, folder, Suite(settings, definitions))


def _overridden(spec: BenchmarkSpec, overrides: Overrides, settings: Settings) -> BenchmarkSpec:
    changes: dict[str, Any] = {}
    if overrides.slice is not None and is_timed_command(spec):
        changes["slice"] = overrides.slice
    if overrides.timeout:
        changes["timeout"] = overrides.timeout
    if settings.metric:
        changes["metric"] = ()
    return spec.model_copy(update=changes)


def entries_of(suite: Suite, request: Request, settings: Settings) -> list[Entry]:
    entries = [
        Entry(name, _overridden(spec, request.overrides, settings))
        for name, definition in suite.definitions.items()
        for spec in expand(definition.spec)
    ]
    if request.filter:
        entries = [entry for entry in entries if request.filter.search(entry.spec.name)]
        if not entries:
            raise AbstatError(f"--filter {request.filter.pattern!r} matches no benchmark")
    return entries


def _revisions(project: Project, given: Sequence[str]) -> tuple[Revision, Revision]:
    repository = project.repository
    if len(given) > 2:
        raise AbstatError("give at most two revisions: the baseline, then the candidate")
    revisions = [Revision(text, repository.resolve(text)) for text in given]
    if not revisions:
        branch, commit = repository.merge_base(project.suite.settings.base)
        revisions.append(Revision(f"{branch} ({commit[:7]})", commit))
    base, candidate, *_ = (*revisions, Revision(WORKING_TREE, None))
    return base, replace(candidate, name=distinct([base.name, candidate.name])[1])


def _under(suite: Suite, session: Session) -> Session:
    """Flags, then the suite's settings, then defaults."""
    flags, own = session.settings, suite.settings
    margins = (flags.max_slowdown, own.max_slowdown, DEFAULT_MARGIN)
    return session.with_settings(
        max_slowdown=next(margin for margin in margins if margin is not None),
        max_time=flags.max_time or own.max_time,
        metric=flags.metric or own.metric,
        caller="suite",
    )


def _new_benchmarks(project: Project, base: Revision, request: Request) -> set[str]:
    known = benchmark_names(
        lambda name: project.repository.file_at(base.commit or "", project.subfolder / name)
    )
    return set() if known is None or request.run else set(project.suite.definitions) - known


def _gated_comparisons(spec: BenchmarkSpec, settings: Settings) -> int:
    if judged := spec.metric or settings.metric:
        return len(judged)
    if isinstance(spec, CommandSpec) and spec.extract:
        return len(spec.extract)
    return 1


def _digest(project: Project, entries: list[Entry], base: Revision, candidate: Revision) -> str:
    head = candidate.commit or project.repository.commit("HEAD")
    identity = project.suite.settings, [entry.spec.name for entry in entries], base.commit, head
    return hashlib.sha256(repr(identity).encode(errors="replace")).hexdigest()[:16]


def _between(
    builds: list[Build], entries: list[Entry], new: set[str], project: Project
) -> tuple[list[BenchmarkSpec], list[Caveat]]:
    """Each benchmark with the builds as its variants, and what is worth knowing about them."""
    specs, notes = [], []
    for entry in entries:
        if entry.defined_as in new:
            specs.append(builds[-1].alone(entry.spec))
            notes.append(caveats.NEW.caveat(entry.spec.name, base=builds[0].name))
            continue
        variants = tuple(build.variant(entry.spec) for build in builds)
        specs.append(entry.spec.model_copy(update={"variants": variants}))
        if not project.suite.definitions[entry.defined_as].external:
            same_code.check_own_code(specs[-1], builds, project.repository.top)
    if same_code.are_identical(specs, builds):
        notes.append(caveats.IDENTICAL_BUILDS.caveat())
    return specs, notes


def check(request: Request, session: Session) -> Report:
    project = open_project(request)
    base, candidate = _revisions(project, request.revisions)
    entries = entries_of(project.suite, request, session.settings)
    session = _under(project.suite, session)
    new = _new_benchmarks(project, base, request)
    if request.shard:
        index, count = request.shard
        own = entries[(index - 1) * len(entries) // count : index * len(entries) // count]
        others = [entry for entry in entries if entry not in own and entry.defined_as not in new]
        elsewhere = sum(_gated_comparisons(entry.spec, session.settings) for entry in others)
        shard = Shard(index, count, _digest(project, entries, base, candidate), elsewhere)
        entries, session = own, session.with_settings(shard=shard)
    if not entries:
        return session.measure([])
    with building(project, session) as build:
        builds = [build(base)]
        try:
            builds.append(build(candidate))
        except BuildFailed as error:
            raise CandidateBuildError(str(error)) from None
        report = session.measure(*_between(builds, entries, new, project))
    if error_text := report.record.error:
        report = replace(report, record=replace(report.record, error=error_text + noexec_hint()))
    return report
