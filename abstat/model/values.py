"""The kinds of value that settings take. Each reads its text form, and checks its range."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo

from abstat.units import parse_duration, parse_percent

MOST_COMBINATIONS = 1000
_RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})")


def _written_as(parse: Callable[[str], object]) -> BeforeValidator:
    """Only Python gives these as numbers: in a file, 2 could be 2% or 200%."""

    def read(value: object, info: ValidationInfo) -> object:
        if isinstance(value, str) or info.context == "suite":
            return parse(str(value))
        return value

    return BeforeValidator(read)


def confidence_level(text: str, lowest: float = 50) -> float:
    """The fraction that a percentage such as 95 or 99.5% stands for."""
    refusal = ValueError(f"{text!r} is not a percentage from {lowest:g} to below 100")
    try:
        level = float(text.removesuffix("%"))
    except ValueError:
        raise refusal from None
    if not lowest <= level <= 99.9999999:
        raise refusal
    return round(level / 100, 12)


def _exit_codes(value: object) -> object:
    if not isinstance(value, str):
        return value or (0,)
    if not re.fullmatch(r" *[0-9]{1,3} *(, *[0-9]{1,3} *)*", value):
        raise ValueError(f"{value!r} should list codes from 0 to 255, as in 0,1")
    return [int(code) for code in value.split(",")]


def _one_or_several(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _assignments(value: object) -> object:
    if not isinstance(value, list):
        return value
    table = {}
    for text in value:
        name, equals, assigned = str(text).partition("=")
        if not name or not equals:
            raise ValueError(f"{text!r} should look like NAME=VALUE")
        table[name] = assigned
    return table


def _distinct_assignments(value: object) -> object:
    if isinstance(value, list):
        names = [str(text).partition("=")[0] for text in value]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name} is given twice")
    return _assignments(value)


def _pattern(text: object) -> object:
    if not isinstance(text, str):
        return text
    if not text:
        raise ValueError("the regular expression is empty")
    try:
        return re.compile(text, re.M)
    except re.error as error:
        raise ValueError(f"bad regular expression: {error}") from None


def _listed(text: str) -> list[str]:
    values: list[str] = []
    for part in re.split(r"(?<!\\),", text):
        if match := _RANGE.fullmatch(part):
            numbers = range(int(match[1]), int(match[2]) + 1)
            if not 0 < len(numbers) <= MOST_COMBINATIONS:
                raise ValueError(f"{part} should rise, by at most {MOST_COMBINATIONS}")
            values += map(str, numbers)
        else:
            values.append(part.replace("\\,", ","))
    return values


def _parameter_values(values: Any) -> list[str]:
    if values and isinstance(values, str):
        return _listed(values)
    if values and isinstance(values, list) and not any(isinstance(v, dict | list) for v in values):
        return [str(value).lower() if isinstance(value, bool) else str(value) for value in values]
    raise ValueError("it should have values, as in 1,2,4 or 1..8")


Duration = Annotated[float, Field(gt=0, lt=1e8), _written_as(parse_duration)]
Percent = Annotated[float, Field(ge=0), _written_as(parse_percent)]
Confidence = Annotated[float, Field(ge=0.5, lt=1), _written_as(confidence_level)]
ExitCodes = Annotated[tuple[Annotated[int, Field(ge=0, le=255)], ...], BeforeValidator(_exit_codes)]
Names = Annotated[tuple[str, ...], BeforeValidator(_one_or_several)]
Variables = Annotated[Mapping[str, str], BeforeValidator(_assignments)]
DistinctVariables = Annotated[Mapping[str, str], BeforeValidator(_distinct_assignments)]
Margins = Annotated[Mapping[str, Percent], BeforeValidator(_distinct_assignments)]
Pattern = Annotated[re.Pattern[str], BeforeValidator(_pattern)]
Patterns = Annotated[Mapping[str, Pattern], BeforeValidator(_distinct_assignments)]
Parameters = Annotated[
    Mapping[str, Annotated[tuple[str, ...], BeforeValidator(_parameter_values)]],
    BeforeValidator(_distinct_assignments),
]
