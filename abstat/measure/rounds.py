"""Rounds: the order in which the variants run, and what is redrawn for each."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

PADDING_VARIABLE = "ABSTAT_PADDING"
_PAGE = 4096


@dataclass(frozen=True)
class Round:
    """One block of each variant, in this order."""

    index: int
    order: tuple[int, ...]
    draw: int  # a random number, for whatever is redrawn each round

    @property
    def padding(self) -> dict[str, str]:
        """A variable that moves the stack, so that alignment widens the interval, not shifts it."""
        return {PADDING_VARIABLE: "x" * (self.draw % _PAGE)}


def untimed_round(variants: int) -> Round:
    """A round for a trial or a trace, in which the order does not matter."""
    return Round(0, tuple(range(variants)), 0)


def groups_of(order: Sequence[int], *, sliced: bool) -> list[Sequence[int]]:
    """The variants that run together: all if they take turns, and else each alone."""
    if sliced:
        return [order]
    return [[variant] for variant in order]


def draw_rounds(variants: int, rng: random.Random) -> Iterator[Round]:
    """Rounds for ever. Each `variants` of them form a freshly shuffled Latin square."""
    index = 0
    while True:
        symbols = rng.sample(range(variants), variants)
        rows = rng.sample(range(variants), variants)
        columns = rng.sample(range(variants), variants)
        for row in rows:
            order = tuple(symbols[(row + column) % variants] for column in columns)
            yield Round(index, order, rng.getrandbits(32))
            index += 1
