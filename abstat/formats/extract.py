"""--extract: figures that patterns find in what a program prints."""

import contextlib
import re
import signal
from collections.abc import Iterator, Mapping, Sequence

from abstat.errors import AbstatError
from abstat.formats.builder import RecordBuilder
from abstat.formats.directions import higher_is_better
from abstat.formats.source import Source
from abstat.formats.table.cells import decimal_mark, is_unit, parse_cell
from abstat.formats.tools import load_testers
from abstat.model.metrics import FAILED_REQUESTS
from abstat.model.record import Record
from abstat.units import normalise

_LONGEST_SEARCH = 10.0  # CPU seconds, for one pattern in one run's output
_NEXT_WORD = re.compile(r"[\d.,]*[ \t]*([^\s,;:)\]\"']{0,40})")
_REST_OF_A_NUMBER = re.compile(r"\.\d+|,\d{3}(?!\d)|[eE][-+]?\d+")
_START_OF_A_NUMBER = re.compile(r"\d(\.|[eE][-+]?)\Z")
_CLOSE_ENOUGH = 100  # from here up, a figure loses under 1% with its fraction
_PREFIX = re.compile(r"[pnuµμmkKMGT]i?|nano|micro|milli|kilo|mega|giga")


class Extractor:
    """Reads each run of one comparison, whose figures must all be in the same units."""

    def __init__(self, patterns: Mapping[str, re.Pattern[str]]) -> None:
        self._patterns = patterns
        self._next_words: dict[str, str] = {}  # after each figure, in the first run

    def read(self, streams: Sequence[Source]) -> Record:
        """One run's figures. The first stream in which a pattern matches is used."""
        builder = RecordBuilder("the program's output")
        for name, pattern in self._patterns.items():
            match = _last_match(name, pattern, streams)
            group = 1 if pattern.groups else 0
            text = (match[group] or "").strip()
            cell = parse_cell(text, decimal_mark([text]) or "point")
            if cell is None:
                raise streams[0].error(f"--extract {name}: {text[:40]!r} is not a number")
            _refuse_part_of_a_number(name, match, cell.value, streams[0])
            if cell.unit is None:
                self._check_next_word(name, match.string, match.end(group), streams[0])
            unit = cell.unit or ""
            word = self._next_words.get(name, "")
            higher = higher_is_better(name, word if is_unit(word) else unit)
            builder.readings().add(name, [cell.value], unit, higher=bool(higher))
        failed = load_testers.failed_percent_in(streams)
        if failed is not None and FAILED_REQUESTS not in self._patterns:
            metric = load_testers.metric_of(FAILED_REQUESTS, "the load tester")
            builder.readings().add_known(FAILED_REQUESTS, failed, metric)
        return builder.record()

    def _check_next_word(self, name: str, text: str, position: int, source: Source) -> None:
        following = _NEXT_WORD.match(text, position)
        word = following[1].rstrip(".") if following else ""
        first = self._next_words.setdefault(name, word)
        if _are_other_units(first, word):
            advice = "Make the program print one unit"
            if is_unit(first) and is_unit(word):
                advice = "Put the unit inside the pattern's group, so that it is converted"
            change = f"what follows the figure changed from {first!r} to {word!r}"
            raise source.error(f"--extract {name}: {change}. {advice}")


def _refuse_part_of_a_number(name: str, match: re.Match[str], value: float, source: Source) -> None:
    """A pattern may cut a number in two on purpose, but then it names what lies past the cut."""
    start, end = match.span(1 if match.re.groups else 0)
    before = match.string[max(start - 3, 0) : start] if start == match.start() else ""
    rest = _REST_OF_A_NUMBER.match(match.string, end) if end == match.end() else None
    cuts_start = _START_OF_A_NUMBER.search(before) is not None
    if re.search(r"\d,\Z", before) and re.match(r"\d{3}(?!\d)", match[0]):
        cuts_start = True
    cuts_end = rest is not None and match[0][-1].isdigit()
    if rest and rest[0].startswith(".") and abs(value) >= _CLOSE_ENOUGH:
        cuts_end = False
    if cuts_start or cuts_end:
        found = before + match.string[start:end] + (rest[0] if rest else "")
        raise source.error(
            f"--extract {name}: the pattern takes only part of the number in {found!r}. "
            r"Take all of it, as ([\d.,]+(?:e[-+]?\d+)?) does"
        )


def _are_other_units(first: str, second: str) -> bool:
    """Whether two words may be different units, rather than, say, the names of two files."""
    if is_unit(first) and is_unit(second):
        return normalise(first) != normalise(second)
    if first == second:
        return False
    return is_unit(first) or is_unit(second) or bool(_stems(first) & _stems(second))


def _stems(word: str) -> set[str]:
    """The word, with and without each prefix that it may have."""
    ends = (end for end in range(len(word) + 1) if _PREFIX.fullmatch(word[:end]))
    return {word, *(word[end:] for end in ends)}


def _last_match(name: str, pattern: re.Pattern[str], streams: Sequence[Source]) -> re.Match[str]:
    """The last, since programs print progress first and their result at the end."""
    with _time_limit(f"--extract {name}: {pattern.pattern!r}"):
        for stream in streams:
            if matches := list(pattern.finditer(stream.text)):
                return matches[-1]
    raise streams[0].error(f"--extract {name}: nothing matches {pattern.pattern!r}")


@contextlib.contextmanager
def _time_limit(search: str) -> Iterator[None]:
    def give_up(number: int, frame: object) -> None:
        raise AbstatError(
            f"{search} has searched one run's output for {_LONGEST_SEARCH:g} s. On a long line, a "
            "pattern that starts with a repeat, such as .*, is slow: start it with fixed text"
        )

    earlier = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _LONGEST_SEARCH)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
