"""The project around the current folder, and what the command line asks of it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from abstat.errors import AbstatError
from abstat.git.repository import Repository
from abstat.model import caveats
from abstat.model.callers import build_benchmark, flag_of
from abstat.model.plan import BenchmarksFrom
from abstat.model.record import Caveat, distinct
from abstat.model.specs import BenchmarkSpec, CommandSpec
from abstat.project.building.environments.need import needs_environment
from abstat.project.suite.definition import Definition, Overrides, Suite, find_suite, suite_of
from abstat.project.suite.discovery import Discovery, discover, discover_in


@dataclass(frozen=True)
class ProjectFlags:
    """The flags of `check` and `track` that say what to build, and which benchmarks to run."""

    build: str | None = None
    run: Sequence[str] = ()  # commands, in place of the suite's benchmarks
    serving: Mapping[str, object] = field(default_factory=dict)  # the keys of their server
    overrides: Overrides = field(default_factory=Overrides)
    filter: re.Pattern[str] | None = None
    shard: tuple[int, int] | None = None  # which one, counting from 1, and of how many
    layouts: int | None = None
    benchmarks_from: BenchmarksFrom | None = None
    builds: str | None = None  # the folder of the build cache
    measure_identical: bool = False
    test: str | None = None
    compares_answers: bool = False  # where neither a flag nor a key says whether to


@dataclass(frozen=True)
class Project:
    """A suite, and the repository whose revisions it measures."""

    repository: Repository
    folder: Path  # where the suite is, and where its commands run
    suite: Suite
    has_environment: bool = False  # each revision gets a virtual environment for Python
    discovery: Discovery | None = None  # what the suite was made from, if nobody wrote one
    variables: Mapping[str, str] = field(default_factory=dict)  # for its builds and its runs
    more_packages: tuple[str, ...] = ()  # for pip, beside all that the suite installs

    @property
    def subfolder(self) -> Path:
        """The suite's folder, from the top of the repository."""
        return self.folder.relative_to(self.repository.top)

    def set_up_for(self, specs: Sequence[BenchmarkSpec]) -> "Project":
        """The project with a Python environment, if these benchmarks or its build may need one."""
        is_needed = bool(self.more_packages) or needs_environment(self.suite, specs, self.folder)
        return replace(self, has_environment=is_needed)

    def discovery_notes(self, warn: Callable[[str], None]) -> list[Caveat]:
        """Say, now and in the report, that the suite was found and not written."""
        if self.discovery is None:
            return []
        found = self.discovery.description()
        warn(f"there is no abstat.toml; found {found}")
        return [caveats.DISCOVERED.caveat(found=found)]

    def discovery_in(self, commit: str) -> Discovery:
        """The benchmarks that abstat would find in a commit, with no suite."""
        has_build = self.discovery is not None and self.discovery.has_build
        return discover_in(self.repository, self.folder, commit, has_build=has_build)

    def as_found_in(self, commit: str, flags: ProjectFlags) -> "Project":
        """The project with the suite that a commit's own benchmarks make, if none is written."""
        if self.discovery is None:
            return self
        discovery = self.discovery_in(commit)
        return _discovered(self.repository, discovery, flags) if discovery.found else self


def _with_flags(suite: Suite, flags: ProjectFlags) -> Suite:
    own = suite.settings
    return suite.with_settings(
        build=flags.build or own.build,
        test=flags.test or own.test,
        layouts=flags.layouts or own.layouts,
        benchmarks_from=flags.benchmarks_from or own.benchmarks_from,
    )


def _discovered(repository: Repository, discovery: Discovery, flags: ProjectFlags) -> Project:
    suite = _with_flags(suite_of(discovery.table()), flags)
    return Project(repository, discovery.folder, suite, discovery=discovery)


def open_project(flags: ProjectFlags) -> Project:
    """Find the nearest suite, and put --run and --build in place of its own keys."""
    here = Path.cwd().resolve()
    repository = Repository.around(here)
    written = find_suite(here, repository.top)
    if flags.serving and not flags.run:
        flag = flag_of(next(iter(flags.serving)))
        raise AbstatError(f"{flag} needs --run, for the load; a suite has keys of its own")
    if not written and not flags.run:
        discovery = discover(repository, here, has_build=bool(flags.build))
        return _discovered(repository, discovery, flags)
    folder, suite = written or (here, suite_of({}))
    if flags.run:
        definitions = {}
        for name, command in zip(distinct(flags.run), flags.run, strict=True):
            values = {**flags.serving, "name": name}
            definitions[name] = Definition(
                build_benchmark(CommandSpec, [{"text": command}], values, "flags")
            )
        suite = replace(suite, definitions=definitions)
    if not suite.definitions:
        raise AbstatError("no benchmarks: add [benchmarks.NAME] to abstat.toml, or give a command")
    return Project(repository, folder, _with_flags(suite, flags))
