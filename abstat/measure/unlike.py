"""Where two texts differ, for --same-output."""

import itertools
import os
from collections.abc import Iterable

from abstat.units import printable

_BEFORE = 24  # characters that are shown before the first difference
_AFTER = 36


def around_difference(first: str, second: str) -> tuple[str, str]:
    """Of each text, the part around the first place at which they differ."""
    place = len(os.path.commonprefix([first, second]))  # noqa: RUF071
    start = max(0, place - _BEFORE)
    end = place + _AFTER

    def part_of(text: str) -> str:
        lead = "…" if start else ""
        tail = "…" if end < len(text) else ""
        return f"{lead}{printable(text[start:end])}{tail}"

    return part_of(first), part_of(second)


def first_unlike_line(first: Iterable[str], second: Iterable[str]) -> str:
    """The end of a message, which shows the first line in which two outputs differ."""
    pairs = itertools.zip_longest(first, second, fillvalue="")
    for number, (ours, theirs) in enumerate(pairs, 1):
        if ours != theirs:
            shown = [part or "(the end)" for part in around_difference(ours, theirs)]
            return f", at line {number:,}:" + "".join(f"\n  {part}" for part in shown)
    return ""
