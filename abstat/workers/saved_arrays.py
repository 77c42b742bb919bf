"""Copies of a kernel's arrays of numbers, so that its first call can be made again."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any

_NUMBERS = frozenset("?bBhHiIlLqQefdg")  # as struct names them. Old pointers would dangle.
_MOST_BYTES = 128_000_000  # of one array, since its copy is kept


class SavedArrays:
    """The bytes that some arrays held earlier."""

    def __init__(self) -> None:
        # Weak, since numpy will not resize an array that has another owner.
        self._saved: dict[int, tuple[weakref.ref[Any], bytes]] = {}

    def save(self, value: Any) -> None:
        """Keep a copy of a value's bytes, if the value is a writable array of numbers."""
        with contextlib.suppress(TypeError, ValueError, BufferError), memoryview(value) as view:
            holds_numbers = view.format.lstrip("@=<>Z") in _NUMBERS
            if holds_numbers and not view.readonly and view.nbytes <= _MOST_BYTES:
                self._saved[id(value)] = weakref.ref(value), view.cast("B").tobytes()

    def swap(self) -> None:
        """Exchange each array's bytes with its copy. A second swap undoes the first."""
        changed = []
        for key, (reference, earlier) in self._saved.items():
            array: Any = reference()
            with contextlib.suppress(TypeError, ValueError, BufferError):  # the array has gone
                view = memoryview(array).cast("B")
                present = view.tobytes()
                if present != earlier and len(present) == len(earlier) and not view.readonly:
                    changed.append((view, earlier))
                    self._saved[key] = reference, present
        for view, earlier in changed:  # only now, since two arrays may share their memory
            view[:] = earlier
