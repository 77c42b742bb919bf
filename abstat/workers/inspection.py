"""A Python worker's untimed answers: where a kernel spends its time, and what it allocates."""

from __future__ import annotations

import dis
import random
import re
import resource
import signal
import tracemalloc
from typing import TYPE_CHECKING, Any

from . import ROOT_PACKAGE
from .loops import clocks, time_block

if TYPE_CHECKING:
    from .channel import Message
    from .loops import Loop

_INTERVAL = 0.00043  # seconds; not a round number, so that it does not lock on to a tick
_IN_LINUX = "[in the kernel]"  # as in machine/sampling.py
_IN_THE_LOOP = "[the loop, and built-ins that it calls]"
_INLINE = re.compile(r"\.<locals>\.<(listcomp|setcomp|dictcomp|genexpr)>")
_ENTERING = bytes([dis.opmap.get("RESUME", 0), 0])  # the instruction that starts a function


def profile(loop: Loop, calls: int, own_module: str | None) -> Message:
    """Time some calls, and add the CPU seconds that the main thread spent in each function."""
    sampler = _Sampler(own_module)
    earlier_handler = signal.signal(signal.SIGALRM, sampler.handle)
    signal.siginterrupt(signal.SIGALRM, False)
    first_delay = _INTERVAL * random.SystemRandom().uniform(0.01, 1)
    signal.setitimer(signal.ITIMER_REAL, first_delay, _INTERVAL)
    try:
        reply = time_block(lambda count: loop(count, _clock=sampler.clock), calls)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier_handler)
    return {**reply, "functions": sampler.seconds, "callers": sampler.with_callees}


def peak_allocation(loop: Loop) -> int:
    """The most bytes that one call holds at once."""
    peaks = []

    def read_and_reset() -> float:
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.clear_traces()
        return 0.0

    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        loop(1, _clock=read_and_reset)
    finally:
        if not was_tracing:
            tracemalloc.stop()
    return peaks[-1]


def _calls_at(frame: Any, own_module: str | None) -> list[str]:
    """The functions that are under way in the loop, the innermost first."""
    # Python handles a signal on entering a function, so that time was its caller's.
    offset = frame.f_lasti
    is_entering = offset < 0 or frame.f_code.co_code[offset : offset + 2] == _ENTERING
    if frame.f_back and (is_entering or frame.f_globals is globals()):
        frame = frame.f_back
    names = []
    while frame and not _is_the_loop(frame):
        name = _INLINE.sub("", getattr(frame.f_code, "co_qualname", frame.f_code.co_name))
        module = frame.f_globals.get("__name__")
        names.append(name if module in (None, "builtins", own_module) else f"{module}.{name}")
        frame = frame.f_back
    return names


def _is_the_loop(frame: Any) -> bool:
    package = frame.f_globals.get("__package__") or ""
    return frame.f_code.co_name == "_loop" or package.startswith(f"{ROOT_PACKAGE}.")


def _system_time() -> float:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_stime


class _Sampler:
    """Gives the CPU time since the last signal to the function that the main thread is in."""

    def __init__(self, own_module: str | None) -> None:
        self.seconds: dict[str, float] = {_IN_LINUX: 0.0}
        self.with_callees: dict[str, float] = {}
        self._own_module = own_module
        self._is_timing = False
        self._is_handling = False
        self._restart()

    def _restart(self) -> None:
        self._cpu = clocks.thread()
        self._system = _system_time()

    def clock(self) -> float:
        """The loop's clock, which also tells the timed calls from their set-up."""
        self._is_timing = not self._is_timing
        return float(clocks.wall())

    def handle(self, number: int, frame: Any) -> None:
        if self._is_handling:
            return
        self._is_handling = True
        cpu = clocks.thread() - self._cpu
        system = _system_time() - self._system
        if self._is_timing and frame:
            calls = _calls_at(frame, self._own_module)
            for caller in set(calls):
                self.with_callees[caller] = self.with_callees.get(caller, 0.0) + cpu
            name = calls[0] if calls else _IN_THE_LOOP
            self.seconds[name] = self.seconds.get(name, 0.0) + cpu - system
            self.seconds[_IN_LINUX] += system
        self._restart()
        self._is_handling = False
