"""Checking data from outside with pydantic, and saying in plain words what is wrong."""

import functools
import operator
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar, cast

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from abstat.errors import AbstatError
from abstat.units import LARGEST_NUMBER

T = TypeVar("T")

Number = Annotated[
    float, Field(strict=True, allow_inf_nan=False, ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)
]
Amount = Annotated[Number, Field(ge=0)]
Whole = Annotated[int, Field(ge=-(2**63), le=2**63)]
Count = Annotated[int, Field(ge=0, le=2**63)]
Sparse = Annotated[T, Field(exclude_if=operator.not_)]
"""A field that is not saved while it is empty or zero."""

_WANTED = {
    "dataclass_type": "a table of keys and values",
    "dict_type": "a table of keys and values",
    "model_type": "a table of keys and values",
    "tuple_type": "a list",
    "string_type": "text",
    "float_type": "a number",
    "int_type": "a whole number",
    "bool_type": "true or false",
}


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def path_of(start: str, steps: Iterable[str | int]) -> str:
    """A place in a document, as in results[0].times."""
    path = start
    for step in steps:
        if isinstance(step, int):
            path += f"[{step}]"
        else:
            path += f".{step}"
    return path.removeprefix(".") or "the top level"


def complaint(error: ErrorDetails, place: str) -> AbstatError:
    """One of pydantic's errors, in plain words about this place."""
    kind = error["type"]
    given = f"{error['input']!r:.40}"
    if kind == "missing":
        return AbstatError(f"{place} is missing")
    if kind == "value_error":
        return AbstatError(f"{place}: {error['ctx']['error']}")
    if kind in _WANTED:
        return AbstatError(f"{place} should be {_WANTED[kind]}, not {given}")
    if kind.startswith(("less_than", "greater_than")) and abs(error["input"]) > LARGEST_NUMBER:
        return AbstatError(f"{place} is out of range: {given}")
    if error["msg"].startswith("Input should"):
        return AbstatError(f"{place}{error['msg'].removeprefix('Input')}, not {given}")
    return AbstatError(f"{place}: {error['msg']}")


def validated(kind: type[T], data: object, where: str = "") -> T:
    """Build `kind` from JSON data, or name the place that is wrong."""
    try:
        return cast(T, _adapter(cast(Any, kind)).validate_python(data))
    except ValidationError as errors:
        first = errors.errors()[0]
        raise complaint(first, path_of(where, first["loc"])) from None


def number(data: object, where: str) -> float:
    """A finite number from JSON data, or an error that names its place."""
    return validated(Number, data, where)


def plain(value: object) -> Any:
    """A dataclass as JSON data, without the fields that are None or Sparse and empty."""
    return _adapter(cast(Any, type(value))).dump_python(value, exclude_none=True, by_alias=True)
