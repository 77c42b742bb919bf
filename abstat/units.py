"""Reading and writing quantities."""

import math
import re
from typing import NamedTuple

LARGEST_NUMBER = 1e100  # squares of larger numbers overflow in the statistics
SECONDS = {
    "ps": 1e-12,
    **dict.fromkeys(("ns", "nsec", "nanosecond", "nanoseconds"), 1e-9),
    **dict.fromkeys(("us", "µs", "μs", "usec", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    "day": 86400.0,
}
BYTES = {
    **dict.fromkeys(("B", "byte", "bytes"), 1.0),
    **{f"{prefix}B": 1e3**power for power, prefix in enumerate("kMGT", 1)},
    **{f"{prefix}iB": 1024.0**power for power, prefix in enumerate("KMGT", 1)},
    "KB": 1e3,
}
_DISPLAY = {
    "s": ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    "B": ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")),
    "B/s": ((1e9, "GB/s"), (1e6, "MB/s"), (1e3, "kB/s"), (1.0, "B/s")),
}
_COUNTS = ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, ""))
_COUNT_WORDS = {"G": "billions", "M": "millions", "k": "thousands", "": ""}
_QUANTITY = re.compile(r"\s*(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\s*(\S*)\s*")
_LONGEST_DURATION = 1e8
_LEAST_PERCENT = 1e-4  # a smaller one would need an exponent
AS_A_FACTOR = 10.0
"""The change, of +1000%, from which a factor is easier to read than a percentage."""


class Scale(NamedTuple):
    """A size to divide by, with its name after a number and as a heading."""

    size: float
    suffix: str
    heading: str

    def show(self, value: float) -> str:
        return significant(value / self.size) + self.suffix


def scale_for(value: float, unit: str) -> Scale:
    """The multiple of a unit in which a value reads best, such as ms for 0.02 s."""
    steps = _DISPLAY.get(unit, _COUNTS)
    size, name = next((step for step in steps if abs(value) >= step[0]), steps[-1])
    if unit in _DISPLAY:
        size, name = (size, name) if value else (1.0, unit)
        return Scale(size, f" {name}", name)
    return Scale(size, name, _COUNT_WORDS[name])


def quantity(value: float, unit: str) -> str:
    """A value with its unit, scaled for reading."""
    return scale_for(value, unit).show(value)


def significant(value: float, digits: int = 4) -> str:
    """A number to so many significant digits, with no exponent unless it is extreme."""
    if value == 0 or not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits}g}"
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def factor(ratio: float) -> str:
    """A ratio to three digits, such as 2.36 or 15,700."""
    if not 100 <= ratio < 1e9:
        return f"{ratio:.3g}"
    return f"{float(f'{ratio:.3g}'):,.0f}"


def percent(fraction: float, *, signed: bool = True) -> str:
    """A percentage with enough decimals that a small one does not read as zero.

    A signed one is a change, and a very large change is given as a factor.
    """
    if signed and fraction >= AS_A_FACTOR:
        return f"{factor(1 + fraction)}×"
    size = abs(100 * fraction)
    sign = "+" if signed else ""
    if 0 < size < _LEAST_PERCENT:
        return f"{0:{sign}.1f}%"
    if 0 < size < 0.01 or size >= 1e9:
        return f"{100 * fraction:{sign}.1g}%"
    return f"{100 * fraction + 0.0:{sign}.{2 if 0 < size < 1 else 1}f}%"


def percents(*changes: float) -> list[str]:
    """Changes that are read together. If one is given as a factor, so are all the rises."""
    if max(changes) >= AS_A_FACTOR and min(changes) > 0:
        return [f"{factor(1 + change)}×" for change in changes]
    return [percent(change) for change in changes]


def percent_range(low: float, high: float) -> str:
    """The two ends of an interval on a change, joined by "to"."""
    return " to ".join(percents(low, high))


def percent_within(change: float, low: float, high: float) -> str:
    """A change and its interval, as in "+2.0% (+1.5% to +2.5%)"."""
    return "{} ({} to {})".format(*percents(change, low, high))


def plural(count: int, noun: str) -> str:
    """A count with its noun, as in 1 row or 2 rows."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def parse_duration(text: str) -> float:
    """The seconds in a text such as 500ms. A bare number is in seconds."""
    match = _QUANTITY.fullmatch(text)
    seconds = float(match[1]) * SECONDS.get(match[2] or "s", 0) if match else 0
    if not 0 < seconds < _LONGEST_DURATION:
        raise ValueError(f"{text!r} is not a duration such as 500ms, 5s or 2m")
    return seconds


def parse_percent(text: str) -> float:
    """A fraction from `2%`. A bare number is refused: 0.5 could be 0.5% or 50%."""
    match = _QUANTITY.fullmatch(text)
    if not match or match[2] != "%" or not math.isfinite(float(match[1])):
        raise ValueError(f"{text!r} is not a percentage with its sign, such as 2%")
    return float(match[1]) / 100


def normalise(unit: str) -> tuple[float, str]:
    """The factor that takes `unit` to seconds, bytes or a rate per second, and that unit."""
    for table, base in ((SECONDS, "s"), (BYTES, "B")):
        if unit in table:
            return table[unit], base
    amount, _, per = unit.partition("/")
    if per in SECONDS:
        factor, base = (BYTES[amount], "B") if amount in BYTES else (1.0, amount)
        return factor / SECONDS[per], f"{base}/s"
    if per == "op" and (amount in SECONDS or amount in BYTES):
        return normalise(amount)
    return 1.0, unit


def is_rate(unit: str) -> bool:
    """Whether a unit counts something per second."""
    return normalise(unit)[1].endswith("/s") or unit.endswith("per_second")


def is_cost(unit: str) -> bool:
    """True of times and sizes, of which less is better."""
    return normalise(unit)[1] in ("s", "B")


def printable(text: str) -> str:
    """The text on one line, with whatever a terminal would obey written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
