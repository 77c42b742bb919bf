"""The executor seam: what the scheduler needs from a way of running variants."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from abstat.machine.sampling import CannotSample, Profile
from abstat.model.record import Benchmark, Block, Caveat, Variant, is_named_by
from abstat.model.specs import BenchmarkSpec

FEWEST_UNITS = 8
PADDING_VARIABLE = "ABSTAT_PADDING"
_PAGE = 4096


@dataclass(frozen=True)
class Round:
    index: int
    order: tuple[int, ...]
    draw: int  # a random number, for whatever is redrawn each round

    @property
    def padding(self) -> dict[str, str]:
        """Moves the stack, so that its alignment widens the interval and cannot shift it."""
        return {PADDING_VARIABLE: "x" * (self.draw % _PAGE)}


def draw_rounds(variants: int, rng: random.Random) -> Iterator[Round]:
    """Rounds for ever; each `variants` of them form a freshly shuffled Latin square."""
    index = 0
    while True:
        symbols, rows, columns = (rng.sample(range(variants), variants) for _ in range(3))
        for row in rows:
            order = tuple(symbols[(row + column) % variants] for column in columns)
            yield Round(index, order, rng.getrandbits(32))
            index += 1


class NothingToMeasure(Exception):
    """A filter leaves none of an executor's benchmarks."""


class Observation(NamedTuple):
    variant: int
    block: Block
    row: str = ""  # which benchmark, where one run gives several


class Executor(Protocol):
    spec: BenchmarkSpec

    def start(self, budget: float | None, rounds: int | None) -> list[Observation]:
        """Warm up, given the time and the number of rounds that are planned."""

    def run_round(self, round: Round) -> list[Observation]:
        """Run one block of each variant."""

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        """The benchmarks that these observations make up."""

    def unit_time(self) -> float:
        """Seconds that one sample should take, by the warm-up; 0 if that is unknown."""

    def notes(self) -> list[Caveat]:
        """What only the run itself could notice."""

    def can_pause(self) -> bool:
        """False in the middle of a group of rounds."""
        return True

    def sample(self, round: Round, names: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        """An untimed round: where each variant of these benchmarks spends its time."""
        raise CannotSample("the program times itself, and so chooses how much work it does")

    def focus(self, unsettled: Collection[str]) -> None:
        """Told, where it gives several benchmarks, which of them need more rounds."""
        return

    def overrun(self) -> float:
        """Seconds that its slowest benchmarks had to take beyond their shares of the budget."""
        return 0.0

    def change_method(self, finished: Sequence[Benchmark] = ()) -> bool:
        """Asked after each round, and with all of them at the end. True abandons them."""
        return False


def margin_of_row(row: str, margins: Mapping[str, float], default: float | None) -> float | None:
    own = [margin for pattern, margin in margins.items() if is_named_by(pattern, row)]
    return own[-1] if own else default


def benchmark_of(spec: BenchmarkSpec, observations: Sequence[Observation]) -> Benchmark:
    """All that the spec says of a benchmark, with its blocks. The executor adds the rest."""
    blocks: Mapping[int, list[Block]] = {index: [] for index in range(len(spec.variants))}
    for seen in observations:
        blocks[seen.variant].append(seen.block)
    variants = tuple(
        Variant(
            variant.label,
            tuple(blocks[index]),
            command=variant.text or None,
            interpreter=variant.interpreter,
            parameters=variant.parameters,
        )
        for index, variant in enumerate(spec.variants)
    )
    return Benchmark(
        spec.name, variants, {}, margin=spec.max_slowdown, judged=spec.metric, named=spec.named
    )


class Wrapper(Executor):
    """An executor around another, which does all that it does not override."""

    def __init__(self, inner: Executor) -> None:
        self._inner, self.spec = inner, inner.spec

    def start(self, budget: float | None, rounds: int | None) -> list[Observation]:
        return self._inner.start(budget, rounds)

    def run_round(self, round: Round) -> list[Observation]:
        return self._inner.run_round(round)

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        return self._inner.describe(observations)

    def unit_time(self) -> float:
        return self._inner.unit_time()

    def notes(self) -> list[Caveat]:
        return self._inner.notes()

    def can_pause(self) -> bool:
        return self._inner.can_pause()

    def sample(self, round: Round, names: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        return self._inner.sample(round, names)

    def focus(self, unsettled: Collection[str]) -> None:
        self._inner.focus(unsettled)

    def overrun(self) -> float:
        return self._inner.overrun()

    def change_method(self, finished: Sequence[Benchmark] = ()) -> bool:
        return self._inner.change_method(finished)
