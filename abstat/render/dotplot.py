"""ministat's picture: a dot for each value, above bars for mean, median and deviation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from abstat.model.record import Array

MARKS = "x+*%#@O"
_GLYPHS = np.frombuffer(f" {MARKS}".encode(), dtype=np.uint8)


class Dots(NamedTuple):
    """One dataset, as the picture needs it."""

    values: Array
    mean: float
    median: float
    stddev: float


def mark(index: int) -> str:
    """The character that stands for a dataset."""
    return MARKS[index] if index < len(MARKS) else chr(ord("a") + (index - len(MARKS)) % 26)


def dot_plot(
    sets: Sequence[Dots],
    width: int,
    *,
    separate_bars: bool = False,
    tallest: int | None = None,
    clipped: bool = False,
) -> str:
    """With `tallest`, one dot stands for as many values as it takes to keep to that height.

    `clipped` is Debian's habit: each set cuts those before it down to its own height.
    """
    low = min(min(float(s.values.min()), s.mean - s.stddev) for s in sets)
    high = max(max(float(s.values.max()), s.mean + s.stddev) for s in sets)
    step = (high - low) / max(1, width - 1)
    if not step:
        return "[no plot, span is zero width]"
    origin = low - step / 2

    def columns(values: Array) -> np.ndarray[tuple[int, ...], np.dtype[np.intp]]:
        return np.minimum(((values - origin) / step).astype(np.intp), width - 1)

    counts = [np.bincount(columns(s.values), minlength=width) for s in sets]
    if clipped:
        ceilings = np.minimum.accumulate([count.max() for count in counts][::-1])[::-1]
        counts = [np.minimum(*pair) for pair in zip(counts, ceilings, strict=True)]
    height = max(int(count.max()) for count in counts)
    per_dot = math.ceil(height / tallest) if tallest else 1
    levels = np.arange(math.ceil(height / per_dot))[::-1, None] * per_dot
    # Where sets meet, their numbers are combined bitwise, so x and + make *.
    cells = np.zeros((len(levels), width), dtype=np.uint8)
    for number, count in enumerate(counts, 1):
        cells |= (count > levels) * np.uint8(number)
    dots = _GLYPHS[cells].tobytes().decode()
    rows = [dots[start : start + width] for start in range(0, len(dots), width)]

    bars = [[" "] * width for _ in range(len(sets) if separate_bars else 1)]
    for index, s in enumerate(sets):
        bar = bars[index if separate_bars else 0]
        left, right, median, mean = columns(
            np.array([s.mean - s.stddev, s.mean + s.stddev, s.median, s.mean])
        )
        bar[left + 1 : right] = ["_" if cell == " " else cell for cell in bar[left + 1 : right]]
        bar[left] = bar[right] = "|"
        bar[median] = "M"
        bar[mean] = "A"
    border = f"+{'-' * width}+"
    return "\n".join([border, *(f"|{row}|" for row in [*rows, *map("".join, bars)]), border])
