"""What the workers for pytest and asv share: each lists its rows, and visits one when asked.

Like timer.py, it runs in the project's environment, with no abstat installed.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import random
import sys
import time
from typing import TYPE_CHECKING, Any, Callable, Iterator, NoReturn, Sequence  # noqa: UP035

if TYPE_CHECKING:
    from abstat.measure.kernels import timer
else:
    import __main__ as timer

NOTES = "notes.json"  # in the worker's folder: the part of an answer that is not numbers


class Row:
    """`run` executes the benchmark once, and says why it was skipped if it was."""

    def __init__(
        self, key: str, name: str, file: str, run: Callable[[], str | None], **about: str
    ) -> None:
        self.key, self.run = key, run
        self.about = {"key": key, "name": name, "file": file, **about}


class StagedLoop:
    """A loop whose calls each have an untimed set-up and tear-down."""

    def __init__(self, target: Any, before: Any, after: Any, iterations: int = 1) -> None:
        self._parts = target, before, after, range(iterations)
        self.calls, self.seconds, self.result = 0, 0.0, None

    def __call__(self, calls: int, _clock: Any = time.perf_counter) -> tuple[float, float]:
        target, before, after, iterations = self._parts
        wall = cpu = 0.0
        for _ in range(calls):
            args, kwargs = before()
            cpu_start, start = time.process_time(), _clock()
            for _ in iterations:
                result = target(*args, **kwargs)
            wall += _clock() - start
            cpu += time.process_time() - cpu_start
            self.result, result = result, None
            if after:
                after(*args, **kwargs)
        self.calls += calls
        self.seconds += wall / len(iterations)
        return wall / len(iterations), cpu / len(iterations)


class Visit:
    """One execution of a row. The `manner` is "trial", in which nothing is timed, "usual", or
    "fresh" if the set-up is to be redone for each call."""

    def __init__(self, channel: timer.Channel, manner: str) -> None:
        self._channel, self.manner, self.is_trial = channel, manner, manner == "trial"
        self.reached = self.cut_short = False
        self.seconds = 0.0  # of its first call
        self.changed: list[str] = []
        self.value: float | None = None  # of a row that gives its own figure

    def serve(self, loop: timer.Loop, *, fresh: bool, limit: int = 0) -> None:
        self.reached = True
        if not self.is_trial:
            gc.collect()  # or an earlier benchmark's garbage would be charged to this one
            if not limit:
                self.seconds = loop(1)[0]
            self._channel.serve(timer.Kernel(loop, timer.empty_loop(fresh), {"limit": limit}))

    @contextlib.contextmanager
    def watching(self, inputs: Callable[[], dict[str, Any]]) -> Iterator[None]:
        """In a trial, note which inputs the enclosed call changes."""
        if not self.is_trial:
            yield
            return
        fingerprint = timer.sibling("first_call").fingerprint
        before = {name: fingerprint(value) for name, value in inputs().items()}
        yield
        after = inputs()
        self.changed = [name for name in before if fingerprint(after.get(name)) != before[name]]


def _seed() -> None:
    """Both sides of a pair then make the same random input."""
    seed = os.environ.get("PYTHONHASHSEED", "")
    number = int(seed) if seed.isdigit() else 0
    random.seed(number)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(number)


class Host:
    def __init__(self, channel: timer.Channel, folder: str) -> None:
        self._channel, self.folder = channel, folder
        self.visit, self.has_served = Visit(channel, "trial"), False
        _seed()

    def fail(self, message: str) -> NoReturn:
        os.write(2, f"{message}\n".encode(errors="replace"))
        os._exit(1)

    def _answer(self, **notes: object) -> None:
        with open(os.path.join(self.folder, NOTES), "w") as file:
            json.dump(notes, file)
        self._channel.reply({"notes": 1})

    def serve(self, rows: Sequence[Row], skipped: dict[str, str]) -> None:
        by_key, self.has_served = {row.key: row for row in rows}, True
        # One pass over all that pytest and the imports hold would swamp a short visit.
        gc.collect()
        getattr(gc, "freeze", gc.collect)()
        self._answer(rows=[row.about for row in rows], skipped=skipped)
        manner, key = self._channel.request()
        while manner != "leave":
            key = json.loads(key)
            if key not in by_key:
                self.fail(f"{key} is no longer there: its name must be the same in every run")
            self.visit = visit = Visit(self._channel, manner)
            _seed()
            why = by_key[key].run()
            if visit.cut_short:
                why = None
            elif why is None and not visit.reached:
                why = "it never starts its benchmark"
            self._answer(skipped=why, changed=visit.changed, value=visit.value)
            manner, key = self._channel.request()
