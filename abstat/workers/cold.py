"""A cold run: what a row's first call costs, executes and returns, where nothing has run before."""

from __future__ import annotations

import collections
import functools
import gc
import linecache
import os
import sys
from typing import TYPE_CHECKING, Any, Callable  # noqa: UP035

from .loops import clocks
from .values import Outliner

if TYPE_CHECKING:
    from .channel import Message

_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_MOST_LINES = 1_000_000  # that are counted in a call, which then takes about a second
_TAKES_ANY_NUMBER = (0x04, 0x08)  # inspect.CO_VARARGS and CO_VARKEYWORDS
_KILOBYTE = 1024


def cold_run(
    request: Message,
    call_first: Callable[[], tuple[float, object]],
    call_again: Callable[[], object],
    loading: float = 0.0,
) -> Message:
    """The reply to `try` with `cold`. `loading` is the CPU time that a parent has taken."""
    _forget_remembered_calls()
    run: Message = {"set_up": loading + clocks.cpu()}
    with _LineCounter(is_on=request["counts"]) as first:
        run["first"], value = call_first()
    run["peak"] = _peak_memory()
    outliner = Outliner()
    answer = outliner.answer(value)
    run.update(unfinished=outliner.unfinished, finishing=outliner.finishing)
    if request["counts"]:
        with _LineCounter(is_on=True) as later:
            call_again()
        run.update(first_work=first.work(), later_work=later.work())
    return {"cold": run, "value": answer if request["keep_value"] else None}


def _forget_remembered_calls() -> None:
    """A test may have made the same call already, to check the answer.

    The pass over all objects also copies a fork's pages now, and not in the first call.
    """
    gc.unfreeze()
    gc.collect()
    wrapper = type(functools.lru_cache()(abs))
    for each in gc.get_objects():
        if type(each) is wrapper and each.cache_info().currsize:
            each.cache_clear()
    gc.freeze()


def _peak_memory() -> int:
    with open("/proc/self/status") as status:
        line = next(line for line in status if line.startswith("VmHWM"))
    return _KILOBYTE * int(line.split()[1])


class _LineCounter:
    """Counts the lines that this thread executes within a `with`."""

    def __init__(self, *, is_on: bool) -> None:
        self._is_on = is_on
        self._counts: dict[Any, collections.Counter[int]] = {}  # by code, and then by line
        self._lines_left = _MOST_LINES

    def __enter__(self) -> _LineCounter:
        self._earlier = sys.gettrace()
        if self._is_on:
            sys.settrace(self._enter_frame)
        return self

    def __exit__(self, *error: object) -> None:
        sys.settrace(self._earlier)

    def _enter_frame(self, frame: Any, event: str, argument: object) -> Any:
        code = frame.f_code
        if code.co_filename.startswith((_OWN_FOLDER, "<kernel>")):
            return None
        return functools.partial(self._count, self._counts.setdefault(code, collections.Counter()))

    def _count(self, counts: Any, frame: Any, event: str, argument: object) -> None:
        if event != "line":
            return
        counts[frame.f_lineno] += 1
        self._lines_left -= 1
        if not self._lines_left:
            sys.settrace(None)

    def work(self) -> list[Message] | None:
        """Each function's executed lines. None if there were too many."""
        if self._lines_left <= 0:
            return None
        return [_executed(code, counts) for code, counts in self._counts.items()]


def _executed(code: Any, counts: collections.Counter[int]) -> Message:
    arguments = code.co_argcount + code.co_kwonlyargcount
    arguments += sum(bool(code.co_flags & flag) for flag in _TAKES_ANY_NUMBER)
    file = code.co_filename
    lines = [
        (linecache.getline(file, line).strip() or f"{file}:{line}", counts[line])
        for line in sorted(filter(None, counts))
    ]
    parameters = [*code.co_varnames[:arguments], *code.co_freevars]
    return {"name": code.co_name, "parameters": parameters, "lines": lines}
