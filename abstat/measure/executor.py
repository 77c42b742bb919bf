"""What the scheduler needs from a way of running variants."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from abstat.errors import AbstatError
from abstat.machine.footprint import Footprints
from abstat.machine.sampling import CannotSample, Profile
from abstat.measure.methods import Method, Objection
from abstat.measure.observations import Description, Observation
from abstat.measure.rounds import Round
from abstat.model.cold import ColdRun
from abstat.model.record import Caveat, Role
from abstat.model.specs import BenchmarkSpec
from abstat.tools.protocol import Listing


class Budget(NamedTuple):
    """What one row may use. None is no limit."""

    seconds: float | None
    rounds: int | None
    is_screen: bool = False  # the row should not have changed, so no more runs are worth making


@dataclass(frozen=True)
class ReadyRow:
    """A row that has had its trial."""

    name: str
    warmups: Sequence[Observation] = ()
    sample_time: float = 0.0  # seconds that one sample should take; 0 if that is unknown
    seconds: float = 0.0  # that the trial took, where several rows start together
    is_one_sided: bool = False  # some variant lacks the row
    size: int = 1  # the row's shares of the budget
    failure: AbstatError | None = None  # why the trial failed
    is_empty: bool = False  # every variant skips the row, and `describe` says why


@dataclass(frozen=True)
class SampleRequest:
    """The rows that are due a sample together."""

    round: Round
    rows: Mapping[str, Budget]  # what each has left
    plain: Mapping[str, Role] = field(default_factory=dict)  # the rows that are due a plain sample


@dataclass(frozen=True)
class RowSample:
    """One row's part of a sample."""

    observations: Sequence[Observation] = ()
    seconds: float | None = None  # to charge the row; None for all that the sample took
    objection: Objection | None = None  # a run has shown a method to be unsound
    failure: AbstatError | None = None  # this row has broken, and the others have not


@dataclass(frozen=True)
class ColdRequest:
    """The rows that are due a cold run together."""

    round: Round
    rows: Sequence[str]
    counted: Collection[str] = ()  # those of which a first and a later call are to be counted
    answered: Collection[str] = ()  # those whose answers are wanted


ColdRuns = Mapping[str, Mapping[int, ColdRun]]
"""By row, and then by variant. A row that cannot be run so is absent."""


class Executor(Protocol):
    """Runs one spec's variants. Only `start`, `take_sample` and `describe` are required."""

    spec: BenchmarkSpec

    def start(self, budget: Budget) -> Iterable[ReadyRow]:
        """Give each row its trial, as the row is asked for. `budget` is what one row may use."""

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        """One whole sample of each row.

        A row that is left out has nothing to measure. A name that is new adds a row.
        """

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        """Turn a row's observations into a benchmark."""

    def methods(self, row: str) -> Sequence[Method]:
        """The methods by which a row is now measured, for the scheduler to cross-check."""
        return ()

    def list_rows(self) -> list[Listing]:
        """What a tool's suite has in each variant. This needs no `start`."""
        return []

    def try_rows(self) -> Listing:
        """A lone variant's rows with their references, if listing gives none. Needs no `start`."""
        return Listing()

    def trace(self) -> Mapping[str, Footprints]:
        """What each variant of each row touches, in an untimed run. This needs no `start`."""
        return {}

    def doubts_about_gain(self, row: str, variant: int) -> Sequence[Caveat]:
        """What more untimed runs show against a variant that is proven faster."""
        return ()

    def run_cold(self, request: ColdRequest) -> ColdRuns:
        """Make each row's first call, in a process where no other row has run."""
        return {}

    def why_no_profile(self, row: str) -> str | None:
        """Why a profile would not be of this row alone, if that is so."""
        return None

    def profile(self, round: Round, rows: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        """Run an untimed round, and find where each variant of each row spends its time."""
        raise CannotSample("the program times itself, and so chooses how much work it does")
