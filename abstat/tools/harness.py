"""What abstat must know of a harness: how to list, run and read its benchmarks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from abstat.errors import AbstatError
from abstat.formats.source import Source
from abstat.model.record import Benchmark, Caveat
from abstat.model.specs import ToolRow
from abstat.tools.protocol import Listing, Tool


class Output(NamedTuple):
    """What a program printed."""

    stdout: Source
    stderr: Source


class ProgramFailed(AbstatError):
    """A program has failed or timed out while listing. `stdout` is all that the program printed."""

    def __init__(self, message: str, stdout: str) -> None:
        super().__init__(message)
        self.stdout = stdout


class ShortcutFailed(AbstatError):
    """A run shows that a row cannot be run in the tool's quick way. See `Harness.plainer`."""

    retries = 0  # if the cause may be chance, and has nothing to do with what is timed


@dataclass(frozen=True)
class Command:
    """A program to run with no shell, in the directory of its rows."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)  # added to the revision's
    preload: Path | None = None  # a library of the tool's own, to load into the program


class BuiltProject(Protocol):
    """One revision's copy of the project, after its build."""

    @property
    def folder(self) -> Path:
        """The copy of the suite's folder. The paths in a suite start here."""

    @property
    def top(self) -> Path:
        """The copy of the repository's top folder."""

    @property
    def variables(self) -> Mapping[str, str]:
        """The environment that `run` adds to."""

    @property
    def brief(self) -> float:
        """Seconds for each benchmark in a reference run."""

    @property
    def is_filtered(self) -> bool:
        """Whether --filter may leave some rows out."""

    def wanted_below(self, name: str) -> str | None:
        """How a sub-benchmark's name must start, for --filter. None if no row here can be kept."""

    def warn(self, text: str) -> None:
        """Tell the user at once."""

    @property
    def scratch(self) -> Path:
        """An empty folder, for files that a listing needs."""

    def run(self, command: Command, directory: str = "", *, may_hang: bool = False) -> str:
        """What a program prints, untimed, in the revision's environment. Raises ProgramFailed.

        A program that `may_hang`, since it runs the benchmarks themselves, has a time limit.
        """


class Work(NamedTuple):
    """How much of each row to run: the iterations if the harness takes a count, else the time."""

    seconds: float
    iterations: int | None = None


class Results(NamedTuple):
    """What one run reported.

    Each benchmark is under its row's name, and has one variant. Its `wall` is the time of one
    iteration, in seconds. A row that the harness skipped is absent.
    """

    benchmarks: Mapping[str, Benchmark]
    notes: Sequence[Caveat] = ()
    iteration: float | None = None  # seconds for one of Work's iterations, unless that is `wall`


class Harness(Tool, ABC):
    """A tool that times its own benchmarks."""

    @abstractmethod
    def list_rows(self, text: str, revision: BuiltProject) -> Listing:
        """Each benchmark that the tool would run, under a name that all revisions share.

        A tool that can list only by running gives each row its `reference`.
        """

    def run_as_author(
        self,
        text: str,
        rows: Sequence[ToolRow],
        seconds: float,
        revision: BuiltProject,
        *,
        alone: bool = False,
    ) -> Mapping[str, float]:
        """Have the tool itself run these rows' programs, with about `seconds` for each benchmark.

        The programs run whole, as far as --filter allows, unless the one row is to run `alone`.
        The result is the seconds of an iteration, by the name of each row that gave a figure.
        """
        return {}

    @abstractmethod
    def command(self, rows: Sequence[ToolRow], work: Work, scratch: Path) -> Command:
        """The command that runs exactly these rows, and writes only in `scratch`."""

    @abstractmethod
    def read(self, rows: Sequence[ToolRow], output: Output, scratch: Path) -> Results:
        """The results of a run of `command`. `scratch` was empty before the run."""

    def plainer(self, row: ToolRow) -> ToolRow | None:
        """The row without the shortcut by which abstat ends its runs early, if it takes one."""
        return None
