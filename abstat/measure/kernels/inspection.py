"""A worker's untimed answers: what a kernel returns, and what it allocates.

Like timer.py, which loads it, it runs under any Python from 3.7 with no abstat installed.
"""

from __future__ import annotations

import contextlib
import pickle
import tracemalloc
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from abstat.measure.kernels.timer import Facts, Kernel


def frozen(value: object) -> dict[str, Any]:
    """A value as it is now, in the forms that another process may be able to compare."""
    forms: dict[str, Any] = {"text": object.__repr__(value)}
    with contextlib.suppress(Exception):
        forms["text"] = repr(value)
    with contextlib.suppress(Exception):
        forms["pickle"] = pickle.dumps(value, 4)
    return forms


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, (list, tuple)) and type(a) is type(b):
        return len(a) == len(b) and all(map(_equal, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_equal(a[key], b[key]) for key in a)
    if getattr(a, "shape", ()) != getattr(b, "shape", ()):
        return False
    same = a == b
    while getattr(same, "shape", ()):  # arrays and tables compare item by item
        same = same.all()
    return bool(same)


def _are_alike(a: dict[str, Any], b: dict[str, Any]) -> bool:
    if "pickle" in a and "pickle" in b:
        with contextlib.suppress(Exception):  # a class that only the other process has
            if a["pickle"] == b["pickle"] or _equal(*(pickle.loads(v["pickle"]) for v in (a, b))):
                return True
    # An array's text is rounded and abridged, and an address says nothing.
    is_whole = not any(mark in a["text"] for mark in ("...", " at 0x", "array(", "\n"))
    return is_whole and bool(a["text"] == b["text"])


class Inspector:
    """Each method answers the request of its name."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def keep(self, path: str) -> Facts:
        value: Any = self._kernel.value
        with open(path, "wb") as file:
            pickle.dump(value, file, 4)
        with open(f"{path}.txt", "w", encoding="utf-8", errors="replace") as text:
            text.write(value["text"][:200])
        return {}

    def compare(self, path: str) -> Facts:
        value: Any = self._kernel.value
        with open(path, "rb") as file:
            return {"same": _are_alike(value, pickle.load(file))}

    def allocation(self, _: str) -> Facts:
        peaks = []

        def meter() -> float:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.clear_traces()
            return 0.0

        was_tracing = tracemalloc.is_tracing()
        tracemalloc.start()
        try:
            self._kernel.loop(1, _clock=meter)
        finally:
            if not was_tracing:
                tracemalloc.stop()
        return {"peak": peaks[-1]}
