"""A kernel: a suite of one row, whose first call shows how it must be looped."""

from __future__ import annotations

import itertools
import sys
import types

from . import traced
from .entered import EnteredRow
from .loops import clocks, compile_loop, empty_loop, is_lazy, names_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .channel import Message
    from .first_call import InputWatch

_TOP_LEVEL_AWAIT = 0x2000 if sys.version_info >= (3, 8) else 0
_IS_COROUTINE = 0x80  # inspect.CO_COROUTINE


class Kernel:
    """Answers abstat's requests about one kernel. Each language says how to make the first call."""

    def __init__(self) -> None:
        self._entered: EnteredRow | None = None
        self._first_call_time = 0.0

    def call_first(self, *, is_trial: bool, keeps_value: bool, learnt: Message) -> FirstCall:
        """Make the first call. Only a trial takes the time to examine it."""
        raise NotImplementedError

    def answer(self, request: Message) -> Message:
        """The reply to any request but `stop`."""
        name = request["request"]
        if name == "load":
            return {"rows": [{"key": "", "name": ""}]}
        if name == "try":
            return self.run_cold(request) if request.get("cold") else self._try(request)
        if name == "enter":
            if self._entered is None:
                self._start(is_trial=False, keeps_value=False, learnt=request["learnt"])
            return {"first_call": self._first_call_time}
        if name == "leave":
            return {}
        assert self._entered is not None
        return self._entered.answer(request)

    def _start(self, *, is_trial: bool, keeps_value: bool, learnt: Message) -> FirstCall:
        first = self.call_first(is_trial=is_trial, keeps_value=keeps_value, learnt=learnt)
        self._entered = first.entered
        self._first_call_time = first.seconds
        return first

    def run_cold(self, request: Message, loading: float = 0.0) -> Message:
        """The reply to `try` with `cold`."""
        from .cold import cold_run

        def call_first() -> tuple[float, object]:
            first = self._start(is_trial=False, keeps_value=True, learnt=request["learnt"])
            return first.seconds, first.value

        def call_again() -> None:
            assert self._entered is not None
            self._entered.time_one_call()

        return cold_run(request, call_first, call_again, loading)

    def _try(self, request: Message) -> Message:
        keeps_value = request["keep_value"]
        first = self._start(is_trial=True, keeps_value=keeps_value, learnt={})
        reply = {
            "changed": first.changed,
            "endless": first.is_endless,
            "learnt": {"endless": first.is_endless},
        }
        if keeps_value:
            from .values import Outliner

            reply["value"] = Outliner().answer(first.value)
        reply["used_up"] = first.find_used_up()
        if "calls" in request:
            first.keep_calling(request["calls"], request["seconds"])
        return reply


class FirstCall:
    """What a kernel's first call gave, and the loop that later calls need."""

    def __init__(self, entered: EnteredRow, seconds: float, value: object) -> None:
        self.entered = entered
        self.seconds = seconds
        self.value = value
        self.changed: list[str] = []  # the names of the inputs that it changed
        self.is_endless = False
        self.was_lazy = False  # it gave a coroutine or an iterator, which has been run on
        self.drained: str | None = None  # the type of that iterator
        self.watch: InputWatch | None = None  # of a trial

    def keep_calling(self, calls: int, seconds: float) -> None:
        """Make more calls, within about these seconds, since later calls may run other code."""
        deadline = clocks.wall() + seconds - self.seconds
        while calls and clocks.wall() < deadline:
            self.entered.time_one_call()
            calls -= 1

    def find_used_up(self) -> list[str]:
        """The names of the inputs that it used up. This may make more calls."""
        if self.watch is None:
            return []
        return self.watch.used_up(self.seconds, self.entered.time_one_call)


class Statement(Kernel):
    """A kernel in Python. A value that is a coroutine or an iterator is run to its end."""

    def __init__(self, text: str, fresh: str, scope: dict[str, Any], function: Any = None) -> None:
        """`fresh` runs before each execution. `function` is given if the text only calls it."""
        super().__init__()
        self._text = text
        self._fresh = fresh
        self._scope = scope
        self._function = function
        self.own_module = getattr(function, "__module__", None)  # a profile leaves its name out

    @classmethod
    def calling(cls, function: Any, fresh: str, scope: dict[str, Any]) -> Statement:
        """A call of a function, with `args` and `kwargs` if the scope comes to have them."""
        exec(fresh, scope)
        arguments = []
        if "args" in scope:
            arguments.append("*args")
        if "kwargs" in scope:
            arguments.append("**kwargs")
        scope["_kernel"] = function
        return cls(f"_kernel({', '.join(arguments)})", fresh, scope, function)

    def call_first(self, *, is_trial: bool, keeps_value: bool, learnt: Message) -> FirstCall:
        """Execute it once. A trial also finds the inputs that it changes."""
        exec(self._fresh, self._scope)
        code = _compiled(self._text)
        if not is_trial or self._fresh or traced.is_on():
            return self._execute(code, is_trial, keeps_value, learnt)
        from .first_call import InputWatch, fingerprints

        before = fingerprints(names_in(code), self._scope)
        watch = InputWatch(names_in(code), self._scope)
        first = self._execute(code, is_trial, keeps_value, learnt)
        after = fingerprints(names_in(code), self._scope)
        first.changed = sorted(name for name in before if after.get(name) != before[name])
        first.watch = watch
        return first

    def _execute(self, code: Any, is_trial: bool, keeps_value: bool, learnt: Message) -> FirstCall:
        start = clocks.wall()
        value = eval(code, self._scope)
        if isinstance(value, (types.CoroutineType, types.AsyncGeneratorType)):
            first = self._finish_async(value, awaits_itself=bool(code.co_flags & _IS_COROUTINE))
        elif is_lazy(value) and not learnt.get("endless"):
            first = self._finish_lazy(value, start, is_trial, keeps_value)
            first.drained = None if first.is_endless else type(value).__name__
        else:
            seconds = clocks.wall() - start
            return FirstCall(self._looped(self._text), seconds, value)
        first.was_lazy = True
        return first

    def _entered_with(self, loop: Any) -> EnteredRow:
        empty = empty_loop(is_call=self._function is not None, is_fresh=bool(self._fresh))
        return EnteredRow(loop, empty, self.own_module)

    def _looped(self, text: str) -> EnteredRow:
        return self._entered_with(compile_loop(text, self._scope, self._fresh))

    def _finish_lazy(self, items: Any, start: float, is_trial: bool, keeps: bool) -> FirstCall:
        copy: Any = ()
        if keeps:
            items, copy = itertools.tee(items)
        if is_trial and not _ends(items):
            first = FirstCall(self._looped(self._text), clocks.wall() - start, items)
            first.is_endless = True
            return first
        import collections

        self._scope["_drain"] = collections.deque(maxlen=0).extend
        self._scope["_drain"](items)
        seconds = clocks.wall() - start
        return FirstCall(self._looped(f"_drain(({self._text}\n))"), seconds, list(copy))

    def _finish_async(self, unfinished: Any, *, awaits_itself: bool) -> FirstCall:
        import asyncio
        import weakref

        events = asyncio.new_event_loop()

        def run(coroutine: Any) -> Any:
            # A notebook's own loop is running on this thread, and waits for us.
            outer = asyncio._get_running_loop()
            asyncio._set_running_loop(None)
            try:
                return events.run_until_complete(coroutine)
            finally:
                asyncio._set_running_loop(outer)

        async def finish() -> Any:
            if isinstance(unfinished, types.CoroutineType):
                return await unfinished
            return [item async for item in unfinished]

        start = clocks.wall()
        value = run(finish())
        seconds = clocks.wall() - start
        if awaits_itself:
            text = self._text
        elif isinstance(unfinished, types.CoroutineType):
            text = f"await ({self._text}\n)"
        else:
            text = f"async for _ in ({self._text}\n): pass"
        loop = compile_loop(text, self._scope, self._fresh, "async def")
        weakref.finalize(loop, events.close)
        entered = self._entered_with(lambda calls, **clock: run(loop(calls, **clock)))
        return FirstCall(entered, seconds, value)


def _compiled(text: str) -> Any:
    """As an expression if it is one, so that its value can be seen."""
    try:
        return compile(text, "<kernel>", "eval", _TOP_LEVEL_AWAIT)
    except SyntaxError:
        return compile(text, "<kernel>", "exec", _TOP_LEVEL_AWAIT)


def _ends(items: Any) -> bool:
    from .first_call import ends  # only a trial pays for its imports

    return ends(items)
