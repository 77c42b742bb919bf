"""What abstat must know of a harness: how to build, list, select and read its benchmarks."""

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

# In turns, rows that share a process get these two variables: an empty folder for all the sides,
# and their number. The harness may use them to begin each row on all sides together.
MEETING_PLACE = "ABSTAT_MEETING_PLACE"
SIDES = "ABSTAT_SIDES"
# A run with a leap leaves this file in its scratch folder: each reading of its clock, as an int64.
CLOCK_READINGS = "clock-readings"


class Output(NamedTuple):
    """What a program printed."""

    stdout: Source
    stderr: Source


class ProgramFailed(AbstatError):
    """A program has failed or timed out while listing. `stdout` is all that the program printed."""

    def __init__(self, message: str, stdout: str) -> None:
        super().__init__(message)
        self.stdout = stdout


class BuiltProject(Protocol):
    """One revision's copy of the project, after its build."""

    @property
    def folder(self) -> Path:
        """Where its suite file is. The paths in a suite start here."""

    @property
    def scratch(self) -> Path:
        """An empty folder, for files that a listing needs."""

    def run(
        self, argv: Sequence[str], directory: Path | None = None, *, may_hang: bool = False
    ) -> Output:
        """Run a program, untimed, in the revision's environment, or raise ProgramFailed.

        One that `may_hang`, since it runs the benchmarks themselves, has a time limit.
        """


class Work(NamedTuple):
    """How much of each row to run: the iterations if it can be told them, else the time."""

    seconds: float
    iterations: int | None = None


@dataclass(frozen=True)
class Command:
    """A program to run with no shell, in the directory of its rows."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)  # added to the revision's


class Results(NamedTuple):
    """What one run reported.

    Each benchmark is under its row's name, and has one variant. Its `wall` is the time of one
    iteration, in seconds. A row that the harness skipped is absent.
    """

    benchmarks: Mapping[str, Benchmark]
    notes: Sequence[Caveat] = ()
    is_serial: bool = False  # each row was seen to work in one thread, whatever the start-up did
    hides_leap: bool = False  # only the harness read the clock, so no benchmark saw it leap


class Harness(Tool, ABC):
    """A tool that times its own benchmarks."""

    warms_as_usual: bool = False  # however short a run is, it has the harness's whole warm-up
    sees_threads: bool = False  # its Results can say `is_serial`
    least_work: float = 0.0  # seconds for which a row must be timed, whatever the budget

    @abstractmethod
    def list_rows(self, text: str, revision: BuiltProject) -> Listing:
        """Every benchmark that it would run, under a name that is the same in every revision."""

    @abstractmethod
    def command(self, rows: Sequence[ToolRow], work: Work, scratch: Path) -> Command:
        """What runs exactly these rows, which share a process. It writes only in `scratch`."""

    @abstractmethod
    def read(self, rows: Sequence[ToolRow], output: Output, scratch: Path) -> Results:
        """The results of a run of that command. `scratch` was empty before it."""
