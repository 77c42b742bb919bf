"""What the scheduler needs from a way of running variants."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from abstat.errors import AbstatError
from abstat.machine.footprint import Footprints
from abstat.machine.sampling import CannotSample, Profile
from abstat.measure.rounds import Round
from abstat.model.record import Benchmark, Block, Caveat, Variant, is_named_by
from abstat.model.specs import BenchmarkSpec, CommandVariant
from abstat.tools.protocol import Listing


class Observation(NamedTuple):
    """A block, and the variant that ran it."""

    variant: int
    block: Block
    benchmark: str = ""  # its name, where one row prints the results of several


class Budget(NamedTuple):
    """What one row may use. None is no limit."""

    seconds: float | None
    rounds: int | None


@dataclass(frozen=True)
class ReadyRow:
    """A row that has been warmed up."""

    name: str
    warmups: Sequence[Observation] = ()
    sample_time: float = 0.0  # seconds that one sample should take; 0 if that is unknown
    seconds: float = 0.0  # that its warm-up took, where several rows start together
    is_one_sided: bool = False  # some variant lacks it
    size: int = 1  # its shares of the budget, if it stands for several that run together
    failure: AbstatError | None = None  # why it could not be warmed up, after all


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
    counts: bool = True  # False if it runs the programs as built, only to be shown


@dataclass(frozen=True)
class RowSample:
    """One row's part of a sample."""

    observations: Sequence[Observation]
    seconds: float = 0.0  # that were this row's alone; the rest is shared among the rows
    starts_over: bool = False  # the method has changed, so no sample so far counts
    failure: AbstatError | None = None  # this row has broken, and the others have not


class Description(NamedTuple):
    """What a row's observations make up, and what only the run itself could notice."""

    benchmarks: Sequence[Benchmark]
    notes: Sequence[Caveat] = ()


class Executor(Protocol):
    """Runs one spec's variants. It needs `start`, `take_sample` and `describe`."""

    spec: BenchmarkSpec

    def start(self, budget: Budget) -> Started:
        """Warm up, given what each row may use."""

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        """One whole sample of each row. A row that is left out has nothing to measure."""

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        """Turn a row's observations into benchmarks."""

    def confirm(self, row: str) -> bool:
        """Check the method once a row has finished. False starts it over, by another method."""
        return True

    def list_rows(self) -> list[Listing]:
        """What a tool's suite has in each variant. This needs no `start`."""
        return []

    def trace(self) -> Mapping[str, Footprints]:
        """What each variant of each row touches, in an untimed run. It needs no `start`."""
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
