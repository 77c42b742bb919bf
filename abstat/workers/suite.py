"""What the workers for pytest and asv share: each lists its rows, and runs one when asked."""

from __future__ import annotations

import functools
import gc
import inspect
import os
import pathlib
import pickle
import random
import sys
import traceback
from typing import TYPE_CHECKING, Any, Callable, NoReturn, Sequence  # noqa: UP035

from . import collector, traced
from .entered import EnteredRow
from .kernel import FirstCall, Statement
from .loops import StagedLoop, call_plainly, clocks, empty_loop

if TYPE_CHECKING:
    from .channel import Channel, Message
    from .loops import Loop


_SHORTEST_TIME = 1e-9  # seconds, in place of none


class WorkerRow:
    """One benchmark. `run` executes it once, and says why it was skipped if it was."""

    def __init__(
        self, key: str, name: str, file: str, run: Callable[[], str | None], **about: str
    ) -> None:
        self.key = key
        self.run = run
        self.listing = {"key": key, "name": name, "file": file, **about}


class Unmeasurable(Exception):
    """The project's own tool would measure a row, and abstat cannot. The message says why."""


class Execution:
    """One execution of a row, for a `try`, `enter` or `read` request, and what it showed."""

    def __init__(self, channel: Channel, request: Message, loading: float) -> None:
        """`loading` is the CPU time that the suite took to load."""
        self._channel = channel
        self._request = request
        self._loading = loading
        self.is_cold = request.get("cold", False)  # it ends after `run_cold` or `run_cold_staged`
        self._row = request["row"]
        self.is_trial = request["request"] == "try"  # it runs as its author wrote it, untimed
        self.refreshes = request.get("refresh", False)  # its set-up is redone for each call
        self.learnt = request.get("learnt", {})  # by its trial
        self._reference_seconds = request.get("seconds", 0.0)
        self._traced_calls = request.get("calls", 0)
        self._call: tuple[Any, dict[str, Any]] = (None, {})  # the function and its arguments
        self.has_started = False  # it has reached what is to be measured
        self.was_cut_short = False  # by the worker, so a skip is not the row's own
        self.shown: Message = {}  # the fields of the reply

    def call_first(self, target: Any, arguments: dict[str, Any]) -> FirstCall:
        """Make a row's first call, as for a kernel. `arguments` has `args`, and maybe `kwargs`."""
        self.has_started = True
        self._reset_collector()
        self._call = target, arguments
        statement = Statement.calling(target, "", arguments)
        statement.own_module = None
        first = statement.call_first(is_trial=self.is_trial, keeps_value=False, learnt=self.learnt)
        if self.is_trial:
            self.learnt["endless"] = first.is_endless
            self.shown.update(changed=first.changed, endless=first.is_endless)
        return first

    def run_cold(self, target: Any, arguments: dict[str, Any]) -> None:
        """Make a row's cold run, in place of `call_first` and `serve_calls`."""
        self.has_started = self.was_cut_short = True
        statement = Statement.calling(target, "", arguments)
        self.shown = statement.run_cold(self._request, self._loading)

    def run_cold_staged(self, loop: StagedLoop, *, can_repeat: bool = True) -> None:
        """Make the cold run of a row whose calls each have their own set-up."""
        from .cold import cold_run

        self.has_started = self.was_cut_short = True
        request = {**self._request, "counts": self._request["counts"] and can_repeat}
        self.shown = cold_run(
            request, lambda: (loop(1)[0], loop.result), lambda: loop(1), self._loading
        )

    def _reset_collector(self) -> None:
        gc.collect()  # or an earlier benchmark's garbage would be charged to this one
        if not self.is_trial:
            collector.draw_phase(self._row)

    def serve_calls(self, first: FirstCall) -> None:
        """Run blocks of the calls that follow this one. A trial only examines it."""
        if self._traced_calls:
            self.learnt["seconds"] = first.seconds
            first.keep_calling(self._traced_calls, self._reference_seconds)
        elif self.is_trial:
            self.shown["used_up"] = first.find_used_up()
            self._take_reference(first)
        else:
            self._serve(first.entered, {"first_call": first.seconds})

    def _take_reference(self, first: FirstCall) -> None:
        """Time the warm call with none of abstat's additions, unless the call only makes work."""
        target, arguments = self._call
        self.shown["drained"] = first.drained
        if first.was_lazy and (not first.drained or inspect.isgeneratorfunction(target)):
            self.learnt["seconds"] = first.entered.time_one_call()
            return
        wall = clocks.wall()
        cpu = clocks.cpu()
        mean, self.learnt["seconds"] = call_plainly(target, arguments, self._reference_seconds)
        crowding = (clocks.wall() - wall) / max(clocks.cpu() - cpu, _SHORTEST_TIME)
        self.shown.update(reference=mean, crowding=crowding)

    def serve_staged(self, loop: Loop, most_calls: int | None = None) -> None:
        """Run blocks of calls that each have their own set-up. A trial has none."""
        self.has_started = True
        if self.is_trial:
            return
        self._reset_collector()
        entered = EnteredRow(loop, empty_loop(is_call=True, is_fresh=True))
        if most_calls is None:
            entered.time_one_call()
        self._serve(entered, {"most_calls": most_calls})

    def _serve(self, entered: EnteredRow, reply: Message) -> None:
        self._channel.send({**reply, "pid": os.getpid()})
        request = self._channel.receive()
        while request["request"] != "leave":
            self._channel.send(entered.answer(request))
            request = self._channel.receive()


@functools.lru_cache(maxsize=None)  # noqa: UP033 (functools.cache is too new)
def _own_folders() -> list[str]:
    """This revision's folders: its repository and its environment."""
    folder = pathlib.Path.cwd()
    tops = [each for each in (folder, *folder.parents) if (each / ".git").exists()]
    return [str(folder), *map(str, tops[:1]), sys.prefix]


def portable(name: str) -> str:
    """A row's name without this revision's own folders, so that it is the same on every side."""
    for folder in _own_folders():
        if folder != os.sep:
            name = name.replace(folder + os.sep, "").replace(folder, os.curdir)
    return name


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


class WorkerSuite:
    """Answers abstat's requests about a suite's rows."""

    execution: Execution  # the one that is under way

    def __init__(self, channel: Channel, *, forks: bool = False) -> None:
        """If it `forks`, each execution has a process of its own, and leaves nothing behind."""
        self._channel = channel
        self._forks = forks
        self._loading = 0.0  # CPU seconds
        self.has_served = False
        _own_folders()  # before anything changes the current one
        _seed_generators()

    def serve(self, rows: Sequence[WorkerRow], skipped: dict[str, str]) -> None:
        """Answer the `load` request with these rows, and then run them until abstat says stop."""
        self.has_served = True
        traced.end()
        by_key = {row.key: row for row in rows}
        # One pass over all that pytest and the imports hold would swamp a short life.
        gc.collect()
        getattr(gc, "freeze", gc.collect)()
        self._loading = clocks.cpu()
        self._channel.send({"rows": [row.listing for row in rows], "skipped": skipped})
        request = self._channel.receive()
        while request["request"] != "stop":
            if request["row"] not in by_key:
                fail(f"{request['row']} is no longer there: its name must be the same in every run")
            execute = (
                self._execute_in_a_fork if self._forks or request.get("cold") else self._execute
            )
            self._channel.send(execute(by_key[request["row"]], request))
            request = self._channel.receive()

    def _execute(self, row: WorkerRow, request: Message) -> Message:
        execution = Execution(self._channel, request, self._loading)
        self.execution = execution
        _seed_generators()
        traced.begin(row.key)
        try:
            why_skipped = row.run()
        except Unmeasurable as reason:
            return {"unmeasured": str(reason), "skipped": str(reason)}
        finally:
            traced.end()
        if execution.was_cut_short:
            why_skipped = None
        elif why_skipped is None and not execution.has_started:
            why_skipped = "it never starts its benchmark"
        return {"skipped": why_skipped, "learnt": execution.learnt, **execution.shown}

    def _execute_in_a_fork(self, row: WorkerRow, request: Message) -> Message:
        reader, writer = os.pipe()
        child = os.fork()
        if not child:
            try:
                os.write(writer, pickle.dumps(self._execute(row, request)))
            except BaseException:
                fail(f"{traceback.format_exc(-3)}{row.key} failed")
            os._exit(0)
        os.close(writer)
        with open(reader, "rb") as pipe:
            # Not to the end of the pipe, which a process that the row leaves behind may hold.
            reply: Message | None = pickle.load(pipe) if pipe.peek(1) else None
        _, status = os.waitpid(child, 0)
        if os.WIFSIGNALED(status):
            fail(f"{row.key} was ended by signal {os.WTERMSIG(status)}")
        if reply is None:
            fail("" if status else f"{row.key} ended its process")
        return reply
