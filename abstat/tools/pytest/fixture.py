"""The stand-in for the fixture of pytest-benchmark and of pytest-codspeed."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import inspect
from typing import TYPE_CHECKING, Any, Iterator  # noqa: UP035

import pytest

from ...workers.loops import StagedLoop

if TYPE_CHECKING:
    from ...workers.suite import Execution

_CUT_SHORT = "its trial has run it to the end"
_TIMES = ("min", "max", "mean", "median", "total", "q1", "q3", "ld15iqr", "hd15iqr")


class _Stats(dict):  # type: ignore[type-arg]
    """For tests that look at their own time."""

    def __init__(self, seconds: float) -> None:
        super().__init__(dict.fromkeys(_TIMES, seconds))
        self.update(stddev=0.0, iqr=0.0, rounds=1, iterations=1, ops=1 / max(seconds, 1e-9))
        self.update(iqr_outliers=0, stddev_outliers=0, outliers="0;0", data=[seconds], stats=self)
        vars(self).update(self)


def _owner_and_name(target: Any) -> tuple[Any, str]:
    """Where a function is kept, given itself or its dotted name."""
    if inspect.ismethod(target):
        return target.__self__, target.__name__
    if not isinstance(target, str):
        target = f"{target.__module__}.{target.__qualname__}"
    first, *inner, name = target.split(".")
    owner = importlib.import_module(first)
    for part in inner:
        if not hasattr(owner, part):
            importlib.import_module(f"{owner.__name__}.{part}")
        owner = getattr(owner, part)
    return owner, name


class BenchmarkFixture:
    """What a test is given as `benchmark`. It stays in the test's call while abstat times it."""

    enabled = True
    disabled = False

    def __init__(self, item: Any, execution: Execution) -> None:
        marker = item.get_closest_marker("benchmark")
        parameters = getattr(item, "callspec", None)
        self._options = marker.kwargs if marker else {}
        self._execution = execution
        self._woven = pytest.MonkeyPatch()
        self.name = item.name
        self.fullname = item.nodeid
        self.group = self._options.get("group")
        self.param = getattr(parameters, "id", None)
        self.params = getattr(parameters, "params", None)
        self.extra_info: dict[str, Any] = {}
        self.stats: _Stats | None = None

    @contextlib.contextmanager
    def _timing(self) -> Iterator[None]:
        if self._execution.has_started:
            raise RuntimeError("the benchmark fixture can be used only once in a test")
        was_collecting = gc.isenabled()
        if self._options.get("disable_gc"):
            gc.disable()
        yield
        if was_collecting:
            gc.enable()

    def __call__(_self, _target: Any, *args: Any, **kwargs: Any) -> Any:  # any keyword is its own
        execution = _self._execution
        with _self._timing():
            if execution.is_cold:
                execution.run_cold(_target, {"args": args, "kwargs": kwargs})
                pytest.skip(_CUT_SHORT)
            first = execution.call_first(_target, {"args": args, "kwargs": kwargs})
            execution.serve_calls(first)
        _self.stats = _Stats(execution.learnt["seconds"])
        if first.was_lazy:  # the test expects one that has not been run
            return _target(*args, **kwargs)
        return first.value

    def pedantic(
        self,
        target: Any,
        args: Any = (),
        kwargs: Any = None,
        setup: Any = None,
        teardown: Any = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Time calls that have a set-up. One execution makes no more than the test asks for."""

        def arguments() -> Any:
            made = setup() if setup else None
            return made or (args, kwargs or {})

        execution = self._execution
        loop = StagedLoop(target, arguments, teardown, iterations)
        if execution.is_cold:
            execution.run_cold_staged(loop, can_repeat=warmup_rounds + rounds > 1)
            pytest.skip(_CUT_SHORT)
        loop(warmup_rounds)
        with self._timing():
            execution.serve_staged(loop, most_calls=rounds)
        remaining = warmup_rounds + rounds - loop.calls
        if remaining and not execution.is_trial:
            execution.was_cut_short = True
            pytest.skip(_CUT_SHORT)
        loop(remaining)
        execution.shown["unfinished"] = loop.is_unfinished
        self.stats = _Stats(execution.learnt.setdefault("seconds", loop.seconds / loop.calls))
        return loop.result

    def weave(self, target: Any, **_: Any) -> None:
        """Time a function when the test comes to call it."""
        owner, name = _owner_and_name(target)
        function = getattr(owner, name)

        @functools.wraps(function)
        def timed(*args: Any, **kwargs: Any) -> Any:
            self.unweave()
            return self(function, *args, **kwargs)

        is_static = isinstance(inspect.getattr_static(owner, name), (staticmethod, classmethod))
        is_in_class = inspect.isclass(owner)
        self._woven.setattr(
            owner, name, staticmethod(timed) if is_static and is_in_class else timed
        )

    patch = weave

    def unweave(self) -> None:
        """Put back the function that `weave` replaced."""
        self._woven.undo()
