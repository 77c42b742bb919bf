"""--pair: rows whose names differ only by two words, as the two sides of one row."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from abstat.errors import AbstatError

_NAMES_SHOWN = 5


class Pair(NamedTuple):
    """Two words, or the names of two rows."""

    baseline: str
    candidate: str


def pairs_among(
    baselines: Collection[str], candidates: Collection[str], words: Pair
) -> dict[str, Pair]:
    """The rows that go together, under a name that has * in place of the word."""
    pairs = {}
    for name in baselines:
        for pieces in _ways_to_split(name, words.baseline):
            other = words.candidate.join(pieces)
            if other != name and other in candidates:
                pairs["*".join(pieces)] = Pair(name, other)
                break
    return pairs


def _ways_to_split(name: str, word: str) -> Iterator[list[str]]:
    """At every place where the word stands, and then at each one place."""
    pieces = name.split(word)
    yield pieces
    for place in range(1, len(pieces)):
        yield [word.join(pieces[:place]), word.join(pieces[place:])]


def no_pairs(names: Collection[str], words: Pair) -> AbstatError:
    """The error for words that pair none of these rows."""
    some = ", ".join(list(names)[:_NAMES_SHOWN]) + (", …" if len(names) > _NAMES_SHOWN else "")
    return AbstatError(
        f"--pair: no two rows differ only by {words.baseline!r} and {words.candidate!r}; "
        f"the rows are {some or 'none'}"
    )
