"""A worker's untimed answers: what a kernel returns, what it allocates, and where it spends time.

Like timer.py, which loads it, it runs under any Python from 3.7 with no abstat installed.
"""

from __future__ import annotations

import contextlib
import dis
import json
import pickle
import random
import re
import resource
import signal
import time
import tracemalloc
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from abstat.measure.kernels.timer import Facts, Kernel


_INTERVAL = 0.00043
_KERNEL = "[in the kernel]"  # as in machine/sampling.py
_INLINE = re.compile(r"\.<locals>\.<(listcomp|setcomp|dictcomp|genexpr)>")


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


def _function_of(frame: Any, own_module: str | None) -> str:
    # Python handles a signal on entering a function, so that time was its caller's.
    code = frame.f_code
    is_entering = frame.f_lasti < 0 or (
        code.co_code[frame.f_lasti : frame.f_lasti + 2] == bytes([dis.opmap.get("RESUME", 0), 0])
    )
    if frame.f_back and (is_entering or frame.f_globals is globals()):
        frame = frame.f_back
    module, code = frame.f_globals.get("__name__"), frame.f_code
    if code.co_name == "_loop" or module in ("hosting", "inspection"):
        return "[the loop, and built-ins that it calls]"
    name = _INLINE.sub("", getattr(code, "co_qualname", code.co_name))
    return name if module in (None, "builtins", own_module) else f"{module}.{name}"


class _Sampler:
    """Gives the CPU time since the last signal to the function that the main thread is in."""

    def __init__(self, own_module: str | None) -> None:
        self.weights: dict[str, float] = {_KERNEL: 0.0}
        self._own_module, self._is_timing, self._is_busy = own_module, False, False
        self._last = self._clocks()

    def _clocks(self) -> tuple[float, float]:
        return time.thread_time(), resource.getrusage(resource.RUSAGE_THREAD).ru_stime

    def clock(self) -> float:
        self._is_timing = not self._is_timing
        return time.perf_counter()

    def handle(self, number: int, frame: Any) -> None:
        if self._is_busy:
            return
        self._is_busy = True
        cpu, system = (now - then for now, then in zip(self._clocks(), self._last))  # noqa: B905
        if self._is_timing and frame:
            name = _function_of(frame, self._own_module)
            self.weights[name] = self.weights.get(name, 0.0) + cpu - system
            self.weights[_KERNEL] += system
        self._last, self._is_busy = self._clocks(), False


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

    def sample(self, argument: str) -> Facts:
        calls, _, path = argument.partition(" ")
        sampler = _Sampler(self._kernel.module)
        before = signal.signal(signal.SIGALRM, sampler.handle)
        signal.siginterrupt(signal.SIGALRM, False)
        signal.setitimer(
            signal.ITIMER_REAL, _INTERVAL * (1.01 - random.SystemRandom().random()), _INTERVAL
        )
        try:
            timing = self._kernel.timer.time(
                lambda n: self._kernel.loop(n, _clock=sampler.clock), int(calls)
            )
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)
        if timing["helpers"]:
            sampler.weights["[other threads]"] = timing["helpers"]
        with open(path, "w") as file:
            json.dump(sampler.weights, file)
        return timing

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
