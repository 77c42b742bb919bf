"""What a kernel's first call shows: a result that never ends, or input that it changes."""

from __future__ import annotations

import collections
import itertools
import operator
import pickle
import time
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

TRIAL = 1.0  # seconds
_LARGEST_CHUNK = 4096
_MOST_BYTES = 8_000_000
_CONTAINERS = (list, dict, set, tuple, bytearray, collections.deque)


def ends(iterator: Iterator[object]) -> bool:
    """Whether an iterator comes to its end within the trial's time."""
    deadline = time.thread_time() + TRIAL
    chunk = 1
    patience = time.monotonic() + 5 * TRIAL  # for one that sleeps
    while time.thread_time() < deadline and time.monotonic() < patience:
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


def fingerprint(value: object) -> int:
    """A number that changes when the value does."""
    digest = _Digest()
    pickler = pickle.Pickler(digest, 4)
    pickler.fast = True  # the memo would tell equal objects from identical ones
    try:  # noqa: SIM105
        pickler.dump(value)
    except Exception:  # too large, or it holds what cannot be pickled; the start must do
        pass
    return digest.value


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
