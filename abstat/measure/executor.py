"""The executor seam: what the scheduler needs from a way of running variants."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from abstat.model.record import Benchmark, Block, Caveat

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


class Observation(NamedTuple):
    benchmark: str
    variant: int
    block: Block


class StartOver(Exception):
    """The executor has changed its method, and the rounds so far must not count."""


class Executor(Protocol):
    @property
    def variant_count(self) -> int: ...

    def start(self, budget: float | None, rounds: int | None) -> None:
        """Warm up, given the time and the number of rounds that are planned."""

    def run_round(self, round: Round) -> list[Observation]:
        """Run one block of each variant."""

    def can_pause(self) -> bool:
        """False in the middle of a group of rounds."""

    def review(self, benchmarks: list[Benchmark]) -> None:
        """A last look at the finished rounds; may raise StartOver."""

    def describe(self) -> tuple[list[Benchmark], list[Caveat]]:
        """The benchmarks so far, with their warm-up blocks only, and what was noticed."""
