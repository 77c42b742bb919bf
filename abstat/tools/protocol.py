"""What abstat asks of any tool. A tool that times its own benchmarks is also a Harness."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

from abstat.git.files import Files
from abstat.machine.atoms import Atom
from abstat.model.specs import ToolRow
from abstat.tools.javascript_imports import SUFFIXES
from abstat.tools.python_code import python_code


@dataclass(frozen=True, kw_only=True)
class Found:
    """One tool's benchmarks, as a suite would give them."""

    value: str  # of the tool's key
    sources: Sequence[Path]  # the files that hold the benchmarks
    build: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    elsewhere: Sequence[Path] = ()  # separate projects that have more benchmarks


@dataclass(frozen=True, kw_only=True)
class Unreached:
    """Code that has benchmarks, or should have, and that no row runs."""

    why: str
    files: Sequence[Path]  # absolute. A change to any of these withholds a pass.


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A revision's rows. Each other field gives, by name, why a benchmark is left out."""

    rows: Sequence[ToolRow] = ()
    skipped: Mapping[str, str] = field(default_factory=dict)  # by the project itself
    unmeasured: Mapping[str, str] = field(default_factory=dict)  # only the tool can run these
    failed: Mapping[str, str] = field(default_factory=dict)  # these broke or hung when listed
    unreached: Mapping[str, Unreached] = field(default_factory=dict)

    def __add__(self, other: "Listing") -> "Listing":
        return Listing(
            rows=[*self.rows, *other.rows],
            skipped={**self.skipped, **other.skipped},
            unmeasured={**self.unmeasured, **other.unmeasured},
            failed={**self.failed, **other.failed},
            unreached={**self.unreached, **other.unreached},
        )

    def updated_by(self, tried: "Listing") -> "Listing":
        """The listing, with what a run of some of its rows has shown."""
        by_name = {row.name: row for row in tried.rows}
        rows = [by_name.get(row.name, row) for row in self.rows]
        return replace(self, rows=rows, failed={**self.failed, **tried.failed})

    def without(self, names: Collection[str]) -> "Listing":
        """The listing, with no word of these benchmarks."""
        rows = [row for row in self.rows if row.name not in names]
        failed = {name: why for name, why in self.failed.items() if name not in names}
        return replace(self, rows=rows, failed=failed)

    @property
    def is_empty(self) -> bool:
        """Whether the tool found no benchmark of any kind."""
        return not (self.rows or self.skipped or self.unmeasured or self.failed)


class LinkInputs(Protocol):
    """The compiled code that goes into one link."""

    @property
    def functions(self) -> set[str]:
        """The names of the functions that can be given more room."""

    def padded(self, padding: Mapping[str, int], data_shift: int, folder: Path) -> Sequence[str]:
        """The link's arguments, with so many bytes after each function, and before all variables.

        Copies of the inputs go in `folder`.
        """


@dataclass(frozen=True, kw_only=True)
class Linker:
    """A linker that comes with a tool. Such a linker takes flags in place of a script."""

    mark: str  # an argument that only this linker is given
    without_debugging: str  # the flag that leaves debugging information out
    aligning: str  # the flag that starts each function at a multiple of {} bytes
    shuffling: str  # the flag that puts the functions in a random order, from the positive seed {}
    inputs: Callable[[Sequence[str], str], LinkInputs]  # from a link's arguments and folder
    # From a build's variables, a folder for scripts and the recorder's command: more variables.
    recording: Callable[[Mapping[str, str], Path, str], Mapping[str, str]]
    packages: Callable[[Sequence[str], str], Mapping[str, Path]]  # a link's archives, by name
    atoms: Callable[[Mapping[str, bytes]], list[Atom]]  # of some of those archives


class Tool:
    """A benchmark tool. In each method, `text` is the value of the tool's key in a suite."""

    title: str  # what messages call the tool
    interpreter: Literal["python", "node"] | None = None  # None if benchmarks are compiled
    manifests: tuple[str, ...] = ()  # the files that say where a project's sources are
    lock: str | None = None  # the file that pins the dependencies that are compiled in
    reusable: tuple[str, ...] = ()  # patterns of folders that the tool itself keeps up to date
    source_suffixes: tuple[str, ...] = ()  # of the files whose edits need no clean build
    version_command: tuple[str, ...] = ()  # for a compiler that chooses its version as it runs
    toolchain_variables: str | None = None  # a pattern for those that the tool's compiler reads
    run_time_variables: tuple[str, ...] = ()  # these look like a toolchain's, and shape no build
    describing_variables: tuple[str, ...] = ()  # prefixes of those that only describe a package
    transforms_code = False  # so TypeScript needs no other loader
    linker: Linker | None = None

    def find(self, files: Files, *, has_build: bool) -> Found | None:
        """The tool's benchmarks among a project's files. `has_build` is true under --build."""
        return None

    def why_not_found(self, files: Files) -> str | None:
        """What a project lacks, if it has benchmarks for this tool and `find` gives none."""
        return None

    def build_command(self, text: str) -> str | None:
        """The shell command, if any, that builds the programs after the suite's own `build`."""
        return None

    def unbuilt(self, found: Found, folder: Path) -> Listing:
        """The sources that were found and that the build in `folder` left out."""
        return Listing()

    def sources(self, files: Files) -> list[Path]:
        """The files that define the tool's benchmarks."""
        found = self.find(files, has_build=True)
        return list(found.sources) if found else []

    def files_of_one(self, source: Path, every_file: Collection[Path]) -> set[Path] | None:
        """The files that make up a source's package, if its benchmarks are built by the package."""
        return None

    def own_code(self, texts: Sequence[str], selector: str | None, *, is_mixed: bool) -> object:
        """A value that differs if the sources' code for one benchmark does, or with None for any.

        A source that `is_mixed` holds some of the product too, which does not count.
        """
        return texts

    def manifest_edits(self, source: Path, giver: Path, receiver: Path) -> dict[Path, bytes]:
        """What else the tree `receiver` needs, to build a source that it takes from `giver`."""
        return {}

    def text_for_either(self, own: str, other: str, folder: Path) -> str:
        """The found value of the key, for a `folder` that has taken some of the other's files."""
        return own

    def named_paths(self, text: str) -> list[Path]:
        """The files and folders of benchmarks that a suite names, from the suite's folder."""
        return []

    def serial_variables(self, program: str) -> Mapping[str, str]:
        """The variables that keep a program's runtime off spare cores, if this tool built it."""
        return {}


class WorkerTool(Tool):
    """A tool whose benchmarks abstat times in workers. The folder has a module `worker`."""

    fresh_input: str  # how a benchmark gets new input for each call, for advice


class NodeTool(WorkerTool, ABC):
    """A tool for JavaScript."""

    interpreter = "node"
    source_suffixes = SUFFIXES

    @abstractmethod
    def load_fields(self, text: str, folder: Path) -> Mapping[str, object]:
        """What the tool's worker must be told, for the suite in `folder`. Raises for bad text."""


class PythonTool(WorkerTool):
    """A tool for Python."""

    interpreter = "python"
    packages_file: str | None = None  # a pattern for the tool's own list of packages
    settings_table: str | None = None  # the tool's own, under [tool] in pyproject.toml

    def own_code(self, texts: Sequence[str], selector: str | None, *, is_mixed: bool) -> object:
        return python_code(texts, selector)

    def runner_packages(self, text: str, folder: Path) -> list[str]:
        """The packages that the worker needs, for the suite in `folder`."""
        return []

    def test_sources(self, files: Files) -> list[Path] | None:
        """The files of benchmarks, if those are tests and so need the packages for tests."""
        return None

    def packages_in(self, files: Files, path: Path) -> list[str]:
        """The requirements that one `packages_file` lists."""
        return []
