"""Comparing what kernels in different processes return, for --same-output."""

from __future__ import annotations

import base64
import contextlib
import pickle
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .channel import Message

_PICKLE_PROTOCOL = 4  # the newest that Python 3.7 reads
# An array's text is rounded and abridged, and an address says nothing.
_MARKS_OF_A_PARTIAL_TEXT = ("...", " at 0x", "array(", "\n")


def frozen(value: object) -> Message:
    """A value as it is now, in the forms that another process may be able to compare."""
    forms = {"text": object.__repr__(value), "nothing": value is None}
    with contextlib.suppress(Exception):
        forms["text"] = repr(value)
    with contextlib.suppress(Exception):
        forms["pickle"] = base64.b64encode(pickle.dumps(value, _PICKLE_PROTOCOL)).decode()
    return forms


def are_alike(ours: Message, theirs: Message) -> bool:
    """Whether two frozen values are equal."""
    if "pickle" in ours and "pickle" in theirs:
        if ours["pickle"] == theirs["pickle"]:
            return True
        with contextlib.suppress(Exception):  # a class that only the other process has
            if _equal(_thawed(ours), _thawed(theirs)):
                return True
    is_whole = not any(mark in ours["text"] for mark in _MARKS_OF_A_PARTIAL_TEXT)
    return is_whole and bool(ours["text"] == theirs["text"])


def where_unlike(first: Message, second: Message) -> str:
    """The first item in which two frozen values differ, with all its digits. Empty if unknown."""
    with contextlib.suppress(Exception):
        return _first_difference(_thawed(first), _thawed(second), "")
    return ""


def _first_difference(first: Any, second: Any, place: str) -> str:
    if hasattr(first, "tolist") and hasattr(second, "tolist"):  # an array's own text is rounded
        first = first.tolist()
        second = second.tolist()
    keys: Any = ()
    if isinstance(first, (list, tuple)) and type(first) is type(second):
        if len(first) != len(second):
            return f"in length{place and ' at '}{place}: {len(first)} and {len(second)}"
        keys = range(len(first))
    elif isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        keys = first
    for key in keys:
        if not _equal(first[key], second[key]):
            return _first_difference(first[key], second[key], f"{place}[{key!r}]")
    return place and f"at {place}: {first!r} and {second!r}"


def _thawed(forms: Message) -> object:
    return pickle.loads(base64.b64decode(forms["pickle"]))


def _equal(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, (list, tuple)) and type(ours) is type(theirs):
        return len(ours) == len(theirs) and all(map(_equal, ours, theirs))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(_equal(ours[key], theirs[key]) for key in ours)
    if getattr(ours, "shape", ()) != getattr(theirs, "shape", ()):
        return False
    same = ours == theirs
    while getattr(same, "shape", ()):  # arrays and tables compare item by item
        same = same.all()
    return bool(same)
