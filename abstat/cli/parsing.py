"""From flags' text to values."""

import math
import re
from typing import TYPE_CHECKING

from abstat.errors import AbstatError
from abstat.units import parse_duration, parse_percent

if TYPE_CHECKING:
    from abstat.cli.options import DecimalChoice, UndecidedChoice
    from abstat.formats.table.layout import ColumnOptions
    from abstat.model.plan import Plan


def confidence_level(text: str | None, flag: str = "--confidence", lowest: float = 50) -> float:
    try:
        level = float((text or "95").removesuffix("%"))
    except ValueError:
        level = math.nan
    if not lowest <= level <= 99.9999999:
        raise AbstatError(f"{flag}: {text!r} is not a percentage from {lowest:g} to below 100")
    return round(level / 100, 12)


def duration(text: str | None, flag: str) -> float | None:
    return None if text is None else parse_duration(text, flag)


def exit_codes(text: str | None) -> tuple[int, ...]:
    parts = (text or "0").split(",")
    if not all(re.fullmatch(r" *[0-9]{1,3} *", part) and int(part) < 256 for part in parts):
        raise AbstatError(f"--ok-exit: {text!r} should list codes from 0 to 255, as in 0,1")
    return tuple(map(int, parts))


def plan_from(
    *,
    confidence: str | None = None,
    seed: int | None = None,
    blocks: int | None = None,
    max_time: str | None = None,
    precision: str | None = None,
    max_slowdown: str | None = None,
    metric: list[str] | None = None,
    undecided: "UndecidedChoice | None" = None,
) -> "Plan":
    from abstat.model.plan import Plan

    width = None if precision is None else parse_percent(precision, "--precision")
    if width == 0:
        raise AbstatError("--precision must be above 0%")
    return Plan(
        confidence=confidence_level(confidence),
        seed=seed,
        blocks=blocks,
        max_time=duration(max_time, "--max-time"),
        precision=width,
        margin=None if max_slowdown is None else parse_percent(max_slowdown, "--max-slowdown"),
        judged=tuple(name.strip() for names in metric or () for name in names.split(",")),
        undecided=undecided.value if undecided else None,
    )


def column_options(
    column: str | None, delimiter: str | None, decimal: "DecimalChoice | None"
) -> "ColumnOptions":
    from abstat.formats.table.layout import ColumnOptions

    if column is not None and re.fullmatch(r"-\d+|0*|\d{7,}", column):
        raise AbstatError(f"--column (-C): {column!r} should be a number from 1, or a header")
    if delimiter == "":
        raise AbstatError("--delimiter (-d) is empty")
    delimiters = delimiter and delimiter.replace("\\t", "\t")
    return ColumnOptions(column, delimiters, decimal.value if decimal else None)


def pattern(text: str | None) -> re.Pattern[str] | None:
    try:
        return None if text is None else re.compile(text)
    except re.error as error:
        raise AbstatError(f"--filter: bad regular expression: {error}") from None
