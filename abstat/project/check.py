"""abstat check: the project's suite, between two revisions."""

import hashlib
import re
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from abstat.errors import AbstatError, CandidateBuildError
from abstat.measure.failures import noexec_hint
from abstat.measure.kernels import sources
from abstat.model import caveats
from abstat.model.expansion import expand
from abstat.model.plan import Shard
from abstat.model.record import Caveat, Revisions, distinct
from abstat.model.report import Report
from abstat.model.specs import (
    BenchmarkSpec,
    CommandSpec,
    KernelVariant,
    PythonSuiteSpec,
    Settings,
    is_timed_command,
)
from abstat.project import policy, same_code
from abstat.project.builds import Build, BuildFailed, Project, Revision, building
from abstat.project.git import Repository
from abstat.project.layouts.judging import InLayouts
from abstat.project.rows import share_of, with_rows
from abstat.project.suite import Overrides, Suite, define, find_suite, suite_of, table_in
from abstat.session import Session

DEFAULT_MARGIN = 0.02
WORKING_TREE = "working tree"
MERGE_BASE = "..."  # stands for it, as a baseline


@dataclass(frozen=True)
class Request:
    revisions: Sequence[str] = ()
    build: str | None = None
    run: Sequence[str] = ()
    overrides: Overrides = field(default_factory=Overrides)
    filter: re.Pattern[str] | None = None
    shard: tuple[int, int] | None = None
    layouts: int | None = None
    builds: str | None = None  # the folder to keep them in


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
    return Project(repository, folder, Suite(settings, definitions, suite.table))


def _overridden(spec: BenchmarkSpec, overrides: Overrides, settings: Settings) -> BenchmarkSpec:
    changes: dict[str, Any] = {}
    if overrides.slice is not None and is_timed_command(spec):
        changes["slice"] = overrides.slice
    if overrides.timeout:
        changes["timeout"] = overrides.timeout
    if settings.metric:
        changes["metric"] = ()
    return spec.model_copy(update=changes)


def _filtered(entry: Entry, pattern: re.Pattern[str]) -> Entry | None:
    """An existing suite's rows are known only once it has run."""
    if pattern.search(entry.spec.name):
        return entry
    has_results = isinstance(entry.spec, CommandSpec) and entry.spec.variants[0].results is not None
    if has_results or isinstance(entry.spec, PythonSuiteSpec):
        return replace(entry, spec=entry.spec.model_copy(update={"rows": pattern}))
    return None


def entries_of(suite: Suite, request: Request, settings: Settings) -> list[Entry]:
    entries = [
        Entry(name, _overridden(spec, request.overrides, settings))
        for name, definition in suite.definitions.items()
        for spec in expand(definition.spec)
    ]
    if request.filter:
        entries = [kept for entry in entries if (kept := _filtered(entry, request.filter))]
        if not entries:
            raise AbstatError(f"--filter {request.filter.pattern!r} matches no benchmark")
    return entries


def _revisions(project: Project, given: Sequence[str]) -> tuple[Revision, Revision]:
    repository = project.repository
    if len(given) > 2:
        raise AbstatError("give at most two revisions: the baseline, then the candidate")
    from_merge_base = not given or given[0] == MERGE_BASE
    revisions = [Revision(text, repository.resolve(text)) for text in given[from_merge_base:]]
    if from_merge_base:
        head = revisions[0].commit if revisions else None
        branch, commit = repository.merge_base(project.suite.settings.base, head or "HEAD")
        revisions.insert(0, Revision(f"{branch} ({commit[:7]})", commit))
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


def _against_the_bases_suite(
    project: Project, base: Revision, request: Request
) -> tuple[set[str], list[Caveat]]:
    """The benchmarks that are new, and caveats on those that are gone and on what changed."""
    old = table_in(
        lambda name: project.repository.file_at(base.commit or "", project.subfolder / name)
    )
    if old is None or not (known := policy.benchmarks_in(old)) or request.run:
        return set(), []
    gone = [name for name in known if name not in project.suite.definitions]
    notes = [
        caveats.GONE.caveat(name)
        for name in gone
        if not request.filter or request.filter.search(name)
    ]
    notes += policy.suite_changes(old, project.suite.table)
    return project.suite.definitions.keys() - known.keys(), notes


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


def layouts_for(project: Project, request: Request) -> int | None:
    return request.layouts or project.suite.settings.layouts


def _compile_kernels(specs: Sequence[BenchmarkSpec]) -> None:
    """A C kernel is part of its revision's build, unless a set-up is to make it."""
    for spec in specs:
        for variant in spec.variants:
            if (
                isinstance(variant, KernelVariant)
                and sources.is_c_source(variant.text)
                and not variant.setup
            ):
                try:
                    with tempfile.TemporaryDirectory(prefix="abstat-") as folder:
                        sources.prepare(variant, Path(folder))
                except AbstatError as error:
                    kind = CandidateBuildError if variant is spec.variants[-1] else BuildFailed
                    raise kind(f"{variant.label} does not build: {error}") from None


def measure_between(
    project: Project,
    builds: list[Build],
    entries: list[Entry],
    new: set[str],
    notes: list[Caveat],
    session: Session,
    request: Request,
) -> Report:
    built_by = time.time()
    specs, more_notes = _between(builds, entries, new, project)
    more_notes += policy.ignored_locks(builds[0].ignored_locks, builds[1].ignored_locks)
    specs, row_notes, elsewhere = with_rows(specs, builds, session, request.shard)
    if shard := session.settings.shard:
        session = session.with_settings(shard=replace(shard, elsewhere=shard.elsewhere + elsewhere))
    _compile_kernels(specs)
    used = {}
    if project.suite.settings.build or project.has_environment:
        used = same_code.files_used([s for s in specs if len(s.variants) > 1], builds, session)
    for entry in entries:
        if entry.spec.name in used and not project.suite.definitions[entry.defined_as].external:
            same_code.check_own_products(entry.spec.name, used[entry.spec.name], builds, built_by)
    with InLayouts(builds, used, session, layouts_for(project, request)) as in_layouts:
        return in_layouts.measure(specs, [*notes, *more_notes, *row_notes])


def check(request: Request, session: Session) -> Report:
    project = open_project(request)
    base, candidate = _revisions(project, request.revisions)
    head = candidate.commit or project.repository.commit("HEAD") or ""
    entries = entries_of(project.suite, request, session.settings)
    accepted = project.repository.trailers(policy.TRAILER, base.commit or "", head)
    session = _under(project.suite, session).with_settings(
        accept=(*session.settings.accept, *accepted)
    )
    new, notes = _against_the_bases_suite(project, base, request)
    if request.shard:
        index, count = request.shard
        # Every shard has a part of a Python suite's rows.
        suites = [entry for entry in entries if isinstance(entry.spec, PythonSuiteSpec)]
        own = share_of([entry for entry in entries if entry not in suites], request.shard) + suites
        others = [entry for entry in entries if entry not in own and entry.defined_as not in new]
        elsewhere = sum(_gated_comparisons(entry.spec, session.settings) for entry in others)
        shard = Shard(index, count, _digest(project, entries, base, candidate), elsewhere)
        entries, session = own, session.with_settings(shard=shard)
    revisions = Revisions(base.commit or "", head)
    if not entries:
        return replace(session, revisions=revisions).measure([], notes)
    project, layouts = project.running([e.spec for e in entries]), layouts_for(project, request)
    with building(project, session, request.builds, record_links=layouts != 1) as build:
        builds = [build(base)]
        try:
            builds.append(build(candidate))
        except BuildFailed as error:
            raise CandidateBuildError(str(error)) from None
        session = replace(session, revisions=replace(revisions, uncommitted=builds[1].is_modified))
        report = measure_between(project, builds, entries, new, notes, session, request)
    # With no rows left, the only error is that nothing could be judged.
    is_empty = not report.results and (report.record.error or "").startswith("--max-slowdown")
    if request.filter and is_empty:
        raise AbstatError(f"--filter {request.filter.pattern!r} matches no benchmark")
    if error_text := report.record.error:
        report = replace(report, record=replace(report.record, error=error_text + noexec_hint()))
    return report
