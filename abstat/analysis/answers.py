"""Whether two variants give the same answer, and where they first differ."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

_LAST_DIGITS = 1e-9  # share of a float that another order of operations may change
_ROUNDED_ZERO = 1e-12  # what is left when floats near 1 should have cancelled
_FLOAT = re.compile(r"(\d+\.\d+(?:e[-+]?\d{1,3})?)")
_DIGITS_IN_FULL = range(14, 18)  # of a float that is printed unrounded
_LONGEST_SUMMARY = 3  # keys


class Mismatch(NamedTuple):
    """One part of two answers, as each shows it."""

    place: str  # as in ['rows'][0], or empty for the whole
    baseline: str
    candidate: str


def first_difference(baseline: Any, candidate: Any, *, exactly: bool) -> Mismatch | None:
    """Of two outlines. Unless `exactly`, neither rounding nor private fields count."""
    return next(_differences(baseline, candidate, "", exactly), None)


def _differences(ours: Any, theirs: Any, place: str, exactly: bool) -> Iterator[Mismatch]:
    if ours is None or theirs is None or ours == theirs:  # None is a part that was not seen
        return
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, (one, other) in enumerate(zip(ours, theirs, strict=True)):
            yield from _differences(one, other, f"{place}[{index}]", exactly)
    elif isinstance(ours, dict) and isinstance(theirs, dict) and _are_of_a_kind(ours, theirs):
        for key in _compared_keys(ours, theirs, exactly):
            one, other = (each.get(key, "nothing") for each in (ours, theirs))
            yield from _differences(one, other, place + key, exactly)
    elif exactly or not _differ_by_rounding(ours, theirs):
        yield Mismatch(place, _shown(ours), _shown(theirs))


def _is_instance(outline: dict[str, Any]) -> bool:
    return next(iter(outline), "").startswith(".")


def _are_of_a_kind(ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    if _is_instance(ours) or _is_instance(theirs):
        return not ours.keys().isdisjoint(theirs)
    return True


def _compared_keys(ours: dict[str, Any], theirs: dict[str, Any], exactly: bool) -> list[str]:
    """An optimisation may add fields to an instance, and keeps its caches in private ones."""
    if not _is_instance(ours):
        return list(ours | theirs)
    shared = [key for key in ours if key in theirs]
    public = [key for key in ours if not key.startswith("._")]
    public = [key for key in public if key in theirs or not key.endswith("()")]
    return list(dict.fromkeys([*public, *shared])) if exactly or not public else public


def _are_close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=_LAST_DIGITS, abs_tol=_ROUNDED_ZERO)


def _differ_by_rounding(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, int | float) and isinstance(theirs, int | float):
        return float in (type(ours), type(theirs)) and _are_close(ours, theirs)
    if not isinstance(ours, str) or not isinstance(theirs, str):
        return False
    our_parts = _FLOAT.split(ours)
    their_parts = _FLOAT.split(theirs)
    if our_parts[::2] != their_parts[::2]:
        return False
    return all(map(_print_one_float, our_parts[1::2], their_parts[1::2]))


def _print_one_float(one: str, other: str) -> bool:
    """A shorter or longer number may be a version or a sum of money, whose every digit counts."""
    digits = max(len(Decimal(each).as_tuple().digits) for each in (one, other))
    return one == other or (digits in _DIGITS_IN_FULL and _are_close(float(one), float(other)))


def _shown(outline: Any) -> str:
    if isinstance(outline, list):
        return f"{len(outline):,} items"
    if isinstance(outline, dict):
        keys = list(outline)
        more = ["…"] if len(keys) > _LONGEST_SUMMARY else []
        return f"{{{', '.join([*keys[:_LONGEST_SUMMARY], *more])}}}"
    return str(outline)
