"""The loops that make a block of calls."""

from __future__ import annotations

import itertools
import time
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .channel import Message

    Loop = Callable[..., "tuple[float, float | None]"]
    """Makes a number of calls. Returns their wall time, and CPU time if it is not all the loop's.

    One in Python also takes `_clock`, which it calls just before and after what is timed.
    """

# Not the module's own attributes, which freezegun would find and replace.
clocks = types.SimpleNamespace(
    wall=time.perf_counter, cpu=time.process_time, thread=time.thread_time
)
_UNFINISHED = (types.GeneratorType, types.CoroutineType, types.AsyncGeneratorType)

_PLAIN = """
{define} _loop(_calls, {names}):
    _start = _clock()
    for _ in _repeat(None, _calls):
        {body}
    return _clock() - _start, None
"""
_FRESH = """
{define} _loop(_calls, {names}):
    _wall = _cpu = 0.0
    for _ in _repeat(None, _calls):
        {fresh}
        _cpu_start = _cpu_clock()
        _start = _clock()
        {body}
        _wall += _clock() - _start
        _cpu += _cpu_clock() - _cpu_start
    return _wall, _cpu
"""


def _indented(source: str) -> str:
    return source.replace("\n", "\n        ")


def is_lazy(value: object) -> bool:
    """True of an iterator, unless that is a file."""
    is_file = hasattr(value, "readable")
    return hasattr(type(value), "__next__") and hasattr(value, "__iter__") and not is_file


def names_in(code: types.CodeType) -> set[str]:
    """The global names that some code uses, in its inner functions too."""
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names |= names_in(constant)
    return names


def compile_loop(body: str, scope: dict[str, Any], fresh: str = "", define: str = "def") -> Any:
    """A loop around a statement. The code in `fresh` runs, untimed, before each execution."""
    scope.update(_clock=clocks.wall, _cpu_clock=clocks.cpu, _repeat=itertools.repeat)
    template = _FRESH if fresh else _PLAIN
    parts = {"define": define, "body": _indented(body), "fresh": _indented(fresh)}
    code = compile(template.format(names="", **parts), "<kernel>", "exec")
    function = next(item for item in code.co_consts if isinstance(item, types.CodeType))
    # What --init defined becomes local, as in timeit: quick to read, and free to rebind.
    used = names_in(function) | set(function.co_varnames) | set(function.co_cellvars)
    defined = (used & set(scope)) - {"_calls"}
    names = ", ".join(f"{name}={name}" for name in sorted(defined))
    exec(compile(template.format(names=names, **parts), "<kernel>", "exec"), scope)
    return scope.pop("_loop")


def empty_loop(*, is_call: bool, is_fresh: bool) -> Loop:
    """A loop of the same form with no work in it, whose time is the floor."""
    body = "_kernel()" if is_call else "pass"
    loop: Loop = compile_loop(body, {"_kernel": lambda: None}, "pass" if is_fresh else "")
    return loop


class StagedLoop:
    """A loop whose calls each have an untimed set-up, which gives the arguments, and tear-down."""

    def __init__(self, target: Any, set_up: Any, tear_down: Any, iterations: int = 1) -> None:
        self._target = target
        self._set_up = set_up
        self._tear_down = tear_down
        self._iterations = iterations
        self.calls = 0
        self.seconds = 0.0
        self.result: object = None  # of the last call

    @property
    def is_unfinished(self) -> bool:
        """Whether the last call only made something that has yet to do the work."""
        return isinstance(self.result, _UNFINISHED)

    def __call__(self, calls: int, _clock: Any = None) -> tuple[float, float]:
        _clock = _clock or clocks.wall
        cpu_clock = clocks.cpu
        target = self._target
        iterations = range(self._iterations)
        wall = 0.0
        cpu = 0.0
        for _ in range(calls):
            args, kwargs = self._set_up()
            result = None  # so that freeing the last one is not timed
            cpu_start = cpu_clock()
            start = _clock()
            for _ in iterations:
                result = target(*args, **kwargs)
            wall += _clock() - start
            cpu += cpu_clock() - cpu_start
            self.result = result
            if self._tear_down:
                self._tear_down(*args, **kwargs)
        self.calls += calls
        self.seconds += wall / self._iterations
        return wall / self._iterations, cpu / self._iterations


def call_plainly(target: Any, arguments: dict[str, Any], seconds: float) -> tuple[float, float]:
    """Call a function for so long, as its own tool would. Gives a call's mean and least time."""
    args = arguments["args"]
    kwargs = arguments.get("kwargs", {})
    batches: dict[int, float] = {}  # seconds, by the count of calls
    calls = 1
    cpu_limit = clocks.cpu() + seconds  # a benchmark may have stopped the other clock
    while not batches or (sum(batches.values()) < seconds and clocks.cpu() < cpu_limit):
        start = clocks.wall()
        for _ in range(calls):
            target(*args, **kwargs)
        batches[calls] = clocks.wall() - start
        calls *= 2
    least = min(elapsed / count for count, elapsed in batches.items())
    return sum(batches.values()) / sum(batches), least


def time_block(loop: Loop, calls: int) -> Message:
    """The reply to a request to time some calls."""
    cpu_start = clocks.cpu()
    wall, timed_cpu = loop(calls)
    whole_cpu = clocks.cpu() - cpu_start
    if timed_cpu is None:
        return {"wall": wall, "cpu": whole_cpu}
    return {"wall": wall, "cpu": timed_cpu, "untimed_cpu": whole_cpu - timed_cpu}
