"""What the workers for pytest and asv share: each lists its rows, and runs one when asked."""

from __future__ import annotations

import contextlib
import gc
import os
import random
import sys
from typing import TYPE_CHECKING, Any, Callable, Iterator, NoReturn, Sequence  # noqa: UP035

from .first_call import fingerprint
from .loops import EnteredRow, empty_loop

if TYPE_CHECKING:
    from .channel import Channel, Message
    from .loops import Loop


class Row:
    """One benchmark. `run` executes it once, and says why it was skipped if it was."""

    def __init__(
        self, key: str, name: str, file: str, run: Callable[[], str | None], **about: str
    ) -> None:
        self.key = key
        self.run = run
        self.listing = {"key": key, "name": name, "file": file, **about}


class Execution:
    """One execution of a row, for a `try`, `enter` or `read` request, and what it showed."""

    def __init__(self, channel: Channel, request: Message) -> None:
        self._channel = channel
        self.is_trial = request["request"] == "try"  # it runs as its author wrote it, untimed
        self.refreshes = request.get("refresh", False)  # its set-up is redone for each call
        self.has_started = False  # it has reached what is to be measured
        self.was_cut_short = False  # by the worker, so a skip is not the row's own
        self.first_call_time = 0.0
        self.changed: list[str] = []  # the inputs that a call changes
        self.wants_refresh = False
        self.figure: float | None = None  # of a row that gives its own

    def serve(self, loop: Loop, *, is_fresh: bool, most_calls: int | None = None) -> None:
        """Run blocks for abstat until it leaves the row. A trial has none."""
        self.has_started = True
        if self.is_trial:
            return
        gc.collect()  # or an earlier benchmark's garbage would be charged to this one
        if most_calls is None:
            self.first_call_time = loop(1)[0]
        entered = EnteredRow(loop, empty_loop(is_call=True, is_fresh=is_fresh))
        self._channel.send({"most_calls": most_calls})
        request = self._channel.receive()
        while request["request"] != "leave":
            self._channel.send(entered.answer(request))
            request = self._channel.receive()

    @contextlib.contextmanager
    def watching(self, inputs: Callable[[], dict[str, Any]]) -> Iterator[None]:
        """Note which inputs the enclosed call changes."""
        before = {name: fingerprint(value) for name, value in inputs().items()}
        yield
        after = inputs()
        self.changed = [name for name in before if fingerprint(after.get(name)) != before[name]]


def _seed_generators() -> None:
    """Make both sides draw the same random input."""
    text = os.environ.get("PYTHONHASHSEED", "")
    seed = int(text) if text.isdigit() else 0
    random.seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)


def fail(message: str) -> NoReturn:
    """End the worker at once, with a message that abstat will show."""
    os.write(2, f"{message}\n".encode(errors="replace"))
    os._exit(1)


class Suite:
    """Answers abstat's requests about a suite's rows."""

    execution: Execution  # the one that is under way

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.has_served = False
        _seed_generators()

    def serve(self, rows: Sequence[Row], skipped: dict[str, str]) -> None:
        """Answer the `load` request with these rows, and then run them until abstat says stop."""
        self.has_served = True
        by_key = {row.key: row for row in rows}
        # One pass over all that pytest and the imports hold would swamp a short life.
        gc.collect()
        getattr(gc, "freeze", gc.collect)()
        self._channel.send({"rows": [row.listing for row in rows], "skipped": skipped})
        request = self._channel.receive()
        while request["request"] != "stop":
            if request["row"] not in by_key:
                fail(f"{request['row']} is no longer there: its name must be the same in every run")
            self._channel.send(self._execute(by_key[request["row"]], request))
            request = self._channel.receive()

    def _execute(self, row: Row, request: Message) -> Message:
        execution = Execution(self._channel, request)
        self.execution = execution
        _seed_generators()
        why_skipped = row.run()
        if execution.was_cut_short:
            why_skipped = None
        elif why_skipped is None and not execution.has_started:
            why_skipped = "it never starts its benchmark"
        return {
            "skipped": why_skipped,
            "changed": execution.changed,
            "wants_refresh": execution.wants_refresh,
            "figure": execution.figure,
        }
