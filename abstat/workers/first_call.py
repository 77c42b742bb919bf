"""What a kernel's first call shows: a result that never ends, or input that it changes."""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
import operator
import pickle
import types
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .loops import clocks
from .saved_arrays import SavedArrays

TRIAL = 1.0  # seconds
_LARGEST_CHUNK = 4096
_MOST_BYTES = 8_000_000
_CONTAINERS = (list, dict, set, tuple, bytearray, collections.deque)
_NOT_STATE = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType)
_SAME_SIZE = 16  # bytes by which a flag or a position may grow. A cache grows by more.
_USED_UP_RATIO = 3  # of the first call's time to a later one's
_COLD_START = 200e-6  # seconds that any first call may lose to cold code and caches
_MOST_LATER_CALLS = 10
_LATER_TIME = 0.1  # seconds after which two later calls are enough
_CROWDED = 1.2  # a call's time over its CPU time, beyond which the call lost its core


def ends(iterator: Iterator[object]) -> bool:
    """Whether an iterator comes to its end within the trial's time."""
    deadline = clocks.thread() + TRIAL
    chunk = 1
    patience = clocks.wall() + 5 * TRIAL  # for one that sleeps
    while clocks.thread() < deadline and clocks.wall() < patience:
        if not collections.deque(itertools.islice(iterator, chunk), maxlen=1):
            return True
        chunk = min(2 * chunk, _LARGEST_CHUNK)
    return False


class _Digest:
    """A file that keeps a checksum of the start of what it is given."""

    value = 0
    size = 0

    def write(self, data: Any) -> None:
        self.value = zlib.crc32(data, self.value)
        self.size += memoryview(data).nbytes
        if self.size > _MOST_BYTES:
            raise OverflowError


class _Pickler(pickle.Pickler):
    """It also takes what a benchmark defines within a function, and generators."""

    arrays: SavedArrays | None = None  # where to keep the arrays that are met

    def reducer_override(self, value: Any) -> Any:
        if self.arrays:
            self.arrays.save(value)
        if isinstance(value, (type, types.FunctionType)) and "<" in value.__qualname__:
            return str, (value.__qualname__,)
        if isinstance(value, types.GeneratorType):
            return str, ("unfinished" if value.gi_frame else "",)
        return NotImplemented


def _digest_of(value: object, arrays: SavedArrays | None = None) -> _Digest:
    digest = _Digest()
    pickler = _Pickler(digest, 4)
    pickler.arrays = arrays
    pickler.fast = True  # the memo would tell equal objects from identical ones
    try:  # noqa: SIM105
        pickler.dump(value)
    except Exception:  # too large, or it holds what cannot be pickled; the start must do
        pass
    return digest


def fingerprint(value: object) -> int:
    """A number that changes when the value does."""
    return _digest_of(value).value


def _is_data(value: object) -> bool:
    """A container of one item or none is more likely a counter or a cache than an input."""
    if isinstance(value, _CONTAINERS):
        holds_data = isinstance(value, tuple) and any(map(_is_data, value))
        return len(value) > 1 or holds_data
    if hasattr(type(value), "__next__"):
        return operator.length_hint(value) > 1
    return hasattr(type(value), "tobytes")


def fingerprints(names: Iterable[str], scope: dict[str, Any]) -> dict[str, int]:
    """Fingerprint the data that a statement names, and that the functions it names do."""
    named = {name: scope[name] for name in names if name in scope}
    for function in list(named.values()):
        code = getattr(function, "__code__", None)
        if code:
            outer = getattr(function, "__globals__", {})
            named.update((name, outer[name]) for name in code.co_names if name in outer)
    return {name: fingerprint(value) for name, value in named.items() if _is_data(value)}


def _reached_by(function: Any) -> dict[str, object]:
    """The state that a callable holds: in a closure, as its object, or as bound arguments."""
    reached = {"self": getattr(function, "__self__", None)}
    if hasattr(function, "keywords") and hasattr(function, "func"):  # functools.partial
        reached.update(_reached_by(function.func), args=function.args, keywords=function.keywords)
    code = getattr(function, "__code__", None)
    if code is None:
        return reached
    outer = getattr(function, "__globals__", {})
    reached.update((name, outer[name]) for name in code.co_names if name in outer)
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):  # noqa: B905 (3.7)
        with contextlib.suppress(ValueError):  # it has no value yet
            reached[name] = cell.cell_contents
    return reached


def _quickest_call(time_a_call: Callable[[], float]) -> float:
    """The least seconds of two calls, or of more while other work slows them."""
    seconds = [time_a_call()]
    while True:
        cpu_start = clocks.cpu()
        seconds.append(time_a_call())
        kept_its_core = seconds[-1] <= _CROWDED * (clocks.cpu() - cpu_start)
        if kept_its_core or len(seconds) == _MOST_LATER_CALLS or sum(seconds) > _LATER_TIME:
            return min(seconds)


class InputWatch:
    """Watches all that a statement can reach, from before its first call.

    Input is used up if the first call changes it and later ones do not, it has not grown as a
    cache would, and later calls are far quicker.
    """

    def __init__(self, names: Iterable[str], scope: dict[str, Any]) -> None:
        self._names = [name for name in names if name in scope]
        self._scope = scope
        self._arrays = SavedArrays()
        self._before = self._digests(self._arrays)

    def _digests(self, arrays: SavedArrays | None = None) -> dict[str, _Digest]:
        reached = {name: self._scope[name] for name in self._names}
        for value in list(reached.values()):
            if callable(value):
                reached.update(_reached_by(value))
        return {
            name: _digest_of(value, arrays)
            for name, value in reached.items()
            if not isinstance(value, _NOT_STATE)
        }

    def used_up(self, first_seconds: float, time_a_call: Callable[[], float]) -> list[str]:
        """The inputs that the first call used up. It may make more calls to find out."""
        after = self._digests()
        growth = {}
        for name in self._before.keys() & after.keys():
            before = self._before[name]
            if after[name].value != before.value and after[name].size <= before.size + _SAME_SIZE:
                growth[name] = after[name].size - before.size
        if not growth:
            return []
        later_seconds = _quickest_call(time_a_call)
        if first_seconds < _USED_UP_RATIO * later_seconds:
            return []
        later = self._digests()
        names = sorted(growth.keys() & later.keys())
        settled = [name for name in names if later[name].value == after[name].value]
        if not settled:
            return []
        # The first write to an array for results is slow too, but only because its memory is new.
        first_seconds = min(first_seconds, self._time_first_call_again(time_a_call, after))
        if first_seconds < _USED_UP_RATIO * later_seconds:
            return []
        is_beyond_cold_start = first_seconds - later_seconds > _COLD_START
        return [name for name in settled if growth[name] < 0 or is_beyond_cold_start]

    def _time_first_call_again(
        self, time_a_call: Callable[[], float], after: dict[str, _Digest]
    ) -> float:
        """Seconds for a call on the arrays as they first were. Infinity if that is another call."""
        self._arrays.swap()
        if self._input_matches(self._before):
            seconds = time_a_call()
            if self._input_matches(after):
                return seconds
        self._arrays.swap()
        return math.inf

    def _input_matches(self, digests: dict[str, _Digest]) -> bool:
        present = {name: digest.value for name, digest in self._digests().items()}
        return present == {name: digest.value for name, digest in digests.items()}
