"""abstat check: the project's suite, between two revisions."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from abstat.errors import AbstatError, CandidateBuildError
from abstat.model.plan import Plan, Shard
from abstat.model.record import Caveat, Record, distinct
from abstat.model.report import Report
from abstat.model.specs import BenchmarkSpec, expand
from abstat.project import same_code
from abstat.project.builds import BuildFailed, Project, Revision, building
from abstat.project.git import Repository
from abstat.project.suite import Definition, Suite, benchmark_names, find_suite, several, spec_of
from abstat.session import Settings, complete_plan, conclude, measure
from abstat.units import parse_duration, parse_percent

DEFAULT_MARGIN = "2%"
WORKING_TREE = "working tree"


@dataclass(frozen=True)
class Request:
    revisions: Sequence[str] = ()
    build: str | None = None
    run: Sequence[str] = ()
    slice: bool = False
    timeout: float | None = None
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
    folder, suite = find_suite(here, repository.top) or (here, Suite())
    if request.run:
        named = zip(distinct(request.run), request.run, strict=True)
        suite = replace(suite, benchmarks={name: Definition(run=text) for name, text in named})
    if not suite.benchmarks:
        raise AbstatError("no benchmarks: add [benchmarks.NAME] to abstat.toml, or give a command")
    return Project(repository, folder, replace(suite, build=request.build or suite.build))


def entries_of(suite: Suite, request: Request) -> list[Entry]:
    entries = []
    for name, definition in suite.benchmarks.items():
        for spec in expand(spec_of(name, definition)):
            sliced = spec.slice or (request.slice and not spec.kernels and not spec.reads_output)
            options = replace(spec.options, timeout=request.timeout or spec.options.timeout)
            entries.append(Entry(name, replace(spec, slice=sliced, options=options)))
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
        branch, commit = repository.merge_base(project.suite.base)
        revisions.append(Revision(f"{branch} ({commit[:7]})", commit))
    base, candidate, *_ = (*revisions, Revision(WORKING_TREE, None))
    return base, replace(candidate, name=distinct([base.name, candidate.name])[1])


def _plan(plan: Plan, suite: Suite) -> Plan:
    """Flags, then the suite's settings, then defaults."""
    margin = parse_percent(suite.max_slowdown or DEFAULT_MARGIN, "max-slowdown")
    budget = parse_duration(suite.max_time, "max-time") if suite.max_time else None
    return replace(
        plan,
        margin=margin if plan.margin is None else plan.margin,
        max_time=plan.max_time or budget,
        judged=plan.judged or several(suite.metric),
    )


def _new_benchmarks(project: Project, base: Revision, request: Request) -> set[str]:
    known = benchmark_names(
        lambda name: project.repository.file_at(base.commit or "", project.subfolder / name)
    )
    return set() if known is None or request.run else set(project.suite.benchmarks) - known


def check(request: Request, settings: Settings, announce: Callable[[str], None]) -> Report:
    project = open_project(request)
    base, candidate = _revisions(project, request.revisions)
    entries, plan = entries_of(project.suite, request), _plan(settings.plan, project.suite)
    if settings.plan.judged:
        entries = [replace(entry, spec=replace(entry.spec, judged=())) for entry in entries]
    new = _new_benchmarks(project, base, request)
    if request.shard:
        index, count = request.shard
        head = candidate.commit or project.repository.commit("HEAD")
        identity = repr((project.suite, [e.spec.name for e in entries], base.commit, head))
        own = entries[(index - 1) * len(entries) // count : index * len(entries) // count]
        elsewhere = sum(
            len(entry.spec.judged or plan.judged or entry.spec.extract) or 1
            for entry in entries
            if entry not in own and entry.defined_as not in new
        )
        digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
        entries, plan = own, replace(plan, shard=Shard(index, count, digest, elsewhere))
        if not entries:
            return conclude(Record((), complete_plan(plan, 1, gated=True, kernels=False)))

    with building(project, show_output=settings.show_output) as build:
        announce(f"building {base.name}")
        builds = [build(base)]
        announce(f"building {candidate.name}")
        try:
            builds.append(build(candidate))
        except BuildFailed as error:
            raise CandidateBuildError(str(error)) from None
        specs, notes = [], []
        for entry in entries:
            sides = builds[1:] if entry.defined_as in new else builds
            variants = tuple(side.variant(entry.spec.variants[0]) for side in sides)
            specs.append(
                replace(entry.spec, variants=variants, slice=entry.spec.slice and len(sides) > 1)
            )
            if entry.defined_as in new:
                text = f"new, since the suite of {base.name} lacks it. It is judged once merged."
                notes.append(Caveat("new", text, entry.spec.name))
            elif not project.suite.benchmarks[entry.defined_as].external:
                same_code.check_own_code(specs[-1], builds, project.repository.top)
        if same_code.are_identical(specs, builds):
            text = "The two builds are identical, so any difference is noise. Check the revisions."
            notes.append(Caveat("identical-builds", text))
        record = measure(specs, replace(settings, plan=plan))
    return conclude(replace(record, notes=(*record.notes, *notes)))
