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
_TAKES_ANY_NUMBER = 0x04 | 0x08  # inspect.CO_VARARGS and CO_VARKEYWORDS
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
        run.update(first_work=first.by_text(), later_work=later.by_text())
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
        self._counts: dict[str, collections.Counter[int]] = {}  # by file, and then by line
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
        while code.co_name.startswith("<") and code.co_name != "<lambda>" and frame.f_back:
            frame = frame.f_back  # a comprehension has its function's input
            code = frame.f_code
        has_input = code.co_argcount or code.co_kwonlyargcount or code.co_flags & _TAKES_ANY_NUMBER
        return functools.partial(self._count, bool(has_input))

    def _count(self, has_input: bool, frame: Any, event: str, argument: object) -> None:
        if event != "line":
            return
        file = frame.f_code.co_filename if has_input else ""
        if file not in self._counts:
            self._counts[file] = collections.Counter()
        self._counts[file][frame.f_lineno] += 1
        self._lines_left -= 1
        if not self._lines_left:
            sys.settrace(None)

    def by_text(self) -> dict[str, int] | None:
        """By a line's text, which an edit elsewhere leaves alone. None if there were too many."""
        if self._lines_left <= 0:
            return None
        counts: collections.Counter[str] = collections.Counter()
        for file, by_line in self._counts.items():
            for line, count in by_line.items():
                text = file and (linecache.getline(file, line).strip() or f"{file}:{line}")
                counts[text] += count
        return counts
