"""What a call returns, as an outline that abstat can compare. docs/workers.md has its form."""

from __future__ import annotations

import collections.abc
import contextlib
import hashlib
import itertools
import json
import math
import numbers
import types
from typing import TYPE_CHECKING, Any

from .loops import clocks, is_lazy

if TYPE_CHECKING:
    from .channel import Message

_MOST_PARTS = 200_000
_DEEPEST = 50
_LONGEST_TEXT = 100_000  # characters. The rest is compared by its digest.
_LARGEST_EXACT = 2**53
_KNOWN_BY_NAME = (type, types.FunctionType, types.BuiltinFunctionType, types.MethodType)


class Outliner:
    """Walks one value, and runs each iterator within the value to its end."""

    def __init__(self) -> None:
        self.unfinished: str | None = None  # the type of the first such iterator
        self.finishing = 0.0  # seconds that those iterators took
        self._parts_left = _MOST_PARTS
        self._is_partial = False
        self._seen: dict[int, object] = {}  # instances, held so that no id is used twice

    def answer(self, value: object) -> Message:
        """The field `value` of a reply."""
        outline = self._outline(value, 0)
        return {"outline": outline, "nothing": value is None, "partial": self._is_partial}

    def _outline(self, value: Any, depth: int) -> object:
        self._parts_left -= 1
        if depth < _DEEPEST and self._parts_left > 0:
            with contextlib.suppress(Exception):  # any method of the user's may raise
                return self._by_kind(value, depth + 1)
        self._is_partial = True
        return None

    def _by_kind(self, value: Any, depth: int) -> object:
        if isinstance(value, (bytearray, memoryview)):
            value = bytes(value)
        if value is None or isinstance(value, (str, bytes)):
            return _text(value)
        if isinstance(value, numbers.Number):
            return _number(value)
        if isinstance(value, (*_KNOWN_BY_NAME, types.ModuleType)):
            return value.__name__
        if hasattr(type(value), "to_numpy"):
            value = value.to_numpy()
        if hasattr(type(value), "tolist"):
            is_large = getattr(value, "size", 0) > _MOST_PARTS
            return self._by_kind((value.ravel() if is_large else value).tolist(), depth)
        if isinstance(value, collections.abc.Mapping):
            keys = self._start_of(value)
            return {f"[{self._key(key, depth)}]": self._outline(value[key], depth) for key in keys}
        if isinstance(value, collections.abc.Set):
            return sorted(self._key(item, depth) for item in self._start_of(value))
        if is_lazy(value):
            value = self._finished(value)
        if isinstance(value, (collections.abc.Sequence, collections.abc.ValuesView)):
            return [self._outline(item, depth) for item in self._start_of(value)]
        return self._fields(value, depth)

    def _start_of(self, items: Any) -> list[object]:
        start = list(itertools.islice(items, _MOST_PARTS))
        self._is_partial |= len(start) == _MOST_PARTS
        return start

    def _key(self, key: object, depth: int) -> str:
        outline = self._outline(key, depth)
        return outline if isinstance(outline, str) else json.dumps(outline, sort_keys=True)

    def _finished(self, iterator: Any) -> list[object]:
        start = clocks.wall()
        items = self._start_of(iterator)
        self.finishing += clocks.wall() - start
        self.unfinished = self.unfinished or type(iterator).__name__
        return items

    def _fields(self, instance: Any, depth: int) -> object:
        """An instance's attributes. How it prints stands in for public ones, if it has none."""
        if id(instance) in self._seen:
            return None
        self._seen[id(instance)] = instance
        kind = type(instance)
        slots = [name for base in kind.__mro__ for name in _slots_of(base)]
        names = sorted({*getattr(instance, "__dict__", ()), *slots})
        fields: dict[str, object] = {}
        for name in names:
            if not name.startswith("__") and hasattr(instance, name):
                fields[f".{name}"] = self._outline(getattr(instance, name), depth)
        if all(name.startswith("._") for name in fields):
            printed = repr(instance)
            if " at 0x" not in printed:
                fields[".repr()"] = printed[:_LONGEST_TEXT]
        self._is_partial |= not fields
        return fields or None


def _slots_of(kind: type) -> list[str]:
    members = vars(kind).items()
    return [name for name, member in members if isinstance(member, types.MemberDescriptorType)]


def _text(value: str | bytes | None) -> str:
    text = repr(value[:] if isinstance(value, bytes) else value and str.__str__(value))
    if len(text) <= _LONGEST_TEXT:
        return text
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()
    return f"{text[:_LONGEST_TEXT]}#{digest}"


def _number(value: Any) -> object:
    """JSON's number where that holds the value exactly, and otherwise a text."""
    if isinstance(value, numbers.Integral):
        return int(value) if abs(int(value)) < _LARGEST_EXACT else hex(int(value))
    if isinstance(value, complex):
        return [_number(value.real), _number(value.imag)]
    nearest = float(value)
    return nearest if math.isfinite(nearest) and nearest == value else str(value)
