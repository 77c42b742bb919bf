"""What the scheduler needs from a way of running variants."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from abstat.errors import AbstatError
from abstat.machine.footprint import Footprints
from abstat.machine.sampling import CannotSample, Profile
from abstat.measure.methods import Method, Objection
from abstat.measure.rounds import Round
from abstat.model.record import Benchmark, Block, Caveat, Role, Variant, is_named_by
from abstat.model.specs import BenchmarkSpec, CommandVariant
from abstat.tools.protocol import Listing


class Observation(NamedTuple):
    """A block, and the variant that ran it."""

    variant: int
    block: Block

    def with_role(self, role: Role) -> "Observation":
        """The same observation, for another purpose."""
        return Observation(self.variant, replace(self.block, role=role))


class Budget(NamedTuple):
    """What one row may use. None is no limit."""

    seconds: float | None
    rounds: int | None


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


class Started(NamedTuple):
    """The rows that an executor can measure, and notes on those that it cannot.

    The rows may be warmed up as they are asked for. The notes are whole only after the last.
    """

    rows: Iterable[ReadyRow]
    notes: Sequence[Caveat] = ()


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


class Description(NamedTuple):
    """What a row's observations make up, and what only the run itself could notice."""

    benchmark: Benchmark | None  # None if the row has given no figure
    notes: Sequence[Caveat] = ()


class Executor(Protocol):
    """Runs one spec's variants. Only `start`, `take_sample` and `describe` are required."""

    spec: BenchmarkSpec

    def start(self, budget: Budget) -> Started:
        """Give each row its trial. `budget` is what one row may use."""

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

    def trace(self) -> Mapping[str, Footprints]:
        """What each variant of each row touches, in an untimed run. This needs no `start`."""
        return {}

    def profile(self, round: Round, rows: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        """Run an untimed round, and find where each variant of each row spends its time."""
        raise CannotSample("the program times itself, and so chooses how much work it does")


def margin_of_row(row: str, margins: Mapping[str, float], default: float | None) -> float | None:
    """The margin of the last pattern that names this row of a suite, or else the default."""
    for pattern, margin in reversed(list(margins.items())):
        if is_named_by(pattern, row):
            return margin
    return default


def benchmark_of(spec: BenchmarkSpec, observations: Sequence[Observation]) -> Benchmark:
    """All that the spec says of a benchmark, with its blocks. The executor adds the rest."""
    blocks: list[list[Block]] = [[] for _ in spec.variants]
    for observation in observations:
        blocks[observation.variant].append(observation.block)
    variants = tuple(
        Variant(
            variant.label,
            tuple(own_blocks),
            command=variant.text or None,
            server=variant.serve if isinstance(variant, CommandVariant) else None,
            interpreter=variant.interpreter,
            parameters=variant.parameters,
        )
        for variant, own_blocks in zip(spec.variants, blocks, strict=True)
    )
    return Benchmark(
        spec.name,
        variants,
        {},
        margin=spec.max_slowdown,
        judged=spec.metric,
        metric_margins=spec.metric_margin,
        named=spec.named,
    )
