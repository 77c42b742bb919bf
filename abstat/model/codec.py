"""Dataclasses to and from JSON or TOML data, checked against their annotations."""

import dataclasses
import difflib
import functools
import types
import typing
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from abstat.errors import AbstatError

T = TypeVar("T")
# Squares of larger numbers overflow in the statistics.
LARGEST_NUMBER = 1e100
_KINDS = {float: "a number", int: "a whole number", str: "text", bool: "true or false"}


def encode(value: Any) -> Any:
    """Plain data. Fields that are None or empty by default are left out while they are so."""
    if dataclasses.is_dataclass(value):
        fields = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {field.name: encode(item) for field, item in fields if not _unset(field, item)}
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _unset(field: "dataclasses.Field[Any]", item: object) -> bool:
    if field.default_factory is dict:
        return not item
    return field.default in (None, ()) and item == field.default


def decode(kind: type[T], data: object, where: str = "", *, strict: bool = False) -> T:
    """Build `kind` from data, or name the place that is wrong. `strict` refuses unknown keys."""
    return typing.cast(T, _decode(kind, data, where, strict))


@functools.cache
def _hints(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _decode(kind: Any, data: Any, where: str, strict: bool) -> Any:
    if kind is Any:
        return data
    if kind in _KINDS:
        whole = type(data) is int or (type(data) is float and data.is_integer())
        if type(data) is not kind and not (kind in (int, float) and whole):
            raise AbstatError(f"{where} should be {_KINDS[kind]}, not {data!r:.40}")
        if kind in (int, float) and not abs(data) <= LARGEST_NUMBER:
            raise AbstatError(f"{where} is out of range: {data!r:.40}")
        return kind(data)
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        if data is None and type(None) in arguments:
            return None
        lists = [option for option in arguments if typing.get_origin(option) is tuple]
        chosen = lists[0] if lists and isinstance(data, list) else arguments[0]
        return _decode(chosen, data, where, strict)
    if origin is Literal:
        if data not in arguments:
            raise AbstatError(f"{where} should be one of {', '.join(map(str, arguments))}")
        return data
    if origin is tuple:
        if not isinstance(data, list):
            raise AbstatError(f"{where} should be a list")
        return tuple(
            _decode(arguments[0], item, f"{where}[{index}]", strict)
            for index, item in enumerate(data)
        )
    if not isinstance(data, dict):
        raise AbstatError(f"{where or 'the top level'} should be a table of keys and values")
    prefix = f"{where}." if where else ""
    if origin is Mapping:
        return {key: _decode(arguments[1], v, prefix + key, strict) for key, v in data.items()}
    return _decode_fields(kind, data, prefix, strict)


def _decode_fields(kind: Any, data: dict[str, Any], prefix: str, strict: bool) -> Any:
    hints = _hints(kind)
    values = {}
    for key, item in data.items():
        name = key.replace("-", "_")
        if name in hints:
            values[name] = _decode(hints[name], item, prefix + key, strict)
        elif strict:
            known = [hint.replace("_", "-") for hint in hints]
            nearest = difflib.get_close_matches(key, known, n=1, cutoff=0)[0]
            raise AbstatError(f"unknown key {prefix + key!r}; did you mean {nearest!r}?")
    for field in dataclasses.fields(kind):
        required = field.default is field.default_factory is dataclasses.MISSING
        if required and field.name not in values:
            raise AbstatError(f"{prefix}{field.name} is missing")
    return kind(**values)
