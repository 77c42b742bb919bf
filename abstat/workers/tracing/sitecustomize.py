"""Logs which of a project's functions a Python process runs. machine/python_calls.py reads the log.

A place is a file and a line. Each line of the log is a Python literal: the key of a row or None, a
kind, and a list.

    ran       the places at which code that ran begins
    timed     the same, in a process whose start may be timed: any but one of abstat's workers
    under     for code that ran during an import, its place and that of the module's statement
    once      the code that a row ran, and did not run in the same way when it was repeated
    data      sources and settings that the project's code opened, or settings that a child did
    blind     the tracer was replaced
"""

from __future__ import annotations

import atexit
import builtins
import io
import os
import sys
import threading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    Place = tuple[str, int]
    Call = tuple["Place | None", Place]

_LOG = os.environ.get("ABSTAT_CALLS", "")
_OWN = tuple(os.environ.get("ABSTAT_OWN_CODE", "").splitlines())  # how their paths start
_WANTS_CALLERS = bool(os.environ.get("ABSTAT_CALLERS"))  # for `once`; it slows every call
_ROW = "ABSTAT_TRACED_ROW"  # for a worker's child processes
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_IS_FUNCTION = 0x1  # inspect.CO_OPTIMIZED
_open = open
_settrace = sys.settrace


class Tracer:
    """One process's calls. A worker says when each row begins and ends."""

    def __init__(self) -> None:
        self._row = os.environ.get(_ROW)
        self._worker = 0  # the id of the process that will say when to write
        self._kind = "timed"
        self._own_files: dict[str, str | None] = {}
        self._calls: set[Call] = set()
        self._known: dict[object, object] = {}  # calls that would tell nothing new
        self._earlier_calls: set[Call] = set()  # of the last row, if this one repeats it
        self._under: set[tuple[Place, Place]] = set()
        self._unwritten: dict[str, list[Any]] = {}
        self._importing: FrameType | None = None  # the outermost module that is running

    def _own_file(self, name: str) -> str | None:
        if name not in self._own_files:
            path = os.path.abspath(name)
            self._own_files[name] = None
            if not name.startswith("<") and path.startswith(_OWN):
                self._own_files[name] = path
        return self._own_files[name]

    def _place_of(self, code: CodeType) -> Place | None:
        path = self._own_file(code.co_filename)
        if path is None:
            return None
        return path, 0 if code.co_name == "<module>" else code.co_firstlineno

    def on_call(self, frame: FrameType, event: str, argument: object) -> None:
        """Python's hook. It gives no hook for the frame's lines."""
        key: object = id(frame.f_code)  # code objects are slow to hash
        if _WANTS_CALLERS:
            key = (key, id(frame.f_back and frame.f_back.f_code))
        if key not in self._known:
            self._note_call(frame, key)

    def _note_call(self, frame: FrameType, key: object) -> None:
        caller = frame.f_back if _WANTS_CALLERS else None
        place = self._place_of(frame.f_code)
        is_direct = caller is None or self._own_file(caller.f_code.co_filename)
        if place is None or (is_direct and not self._importing):
            self._known[key] = (frame.f_code, caller and caller.f_code)  # so the ids stay theirs
        if place is None:
            return
        if not place[1] and not self._importing:
            self._importing = frame
            self._known.clear()
        if self._importing:
            self._note_statement(frame, place)
        while caller and not self._own_file(caller.f_code.co_filename):
            caller = caller.f_back
        call = (self._place_of(caller.f_code) if caller else None, place)
        if call not in self._calls:
            self._calls.add(call)
            self._note(self._kind, place)

    def _note_statement(self, frame: FrameType, place: Place) -> None:
        """Note the statement of a module, or of a class in one, under which this frame runs."""
        inner = frame
        outer: FrameType | None = frame
        while outer and not (outer.f_code.co_name == "<module>" and self._place_of(outer.f_code)):
            inner = outer
            outer = outer.f_back
        if outer is None:
            self._importing = None
            return
        is_class = not inner.f_code.co_flags & _IS_FUNCTION and inner is not frame
        statement = inner if is_class and inner.f_globals is outer.f_globals else outer
        pair = (place, (self._own_file(outer.f_code.co_filename) or "", statement.f_lineno))
        if frame.f_code.co_flags & _IS_FUNCTION and pair not in self._under:
            self._under.add(pair)
            self._note("under", pair)

    # An audit hook could replace the next two, but would make each call many times as slow.

    def settrace(self, function: Any) -> None:
        """Stands in for `sys.settrace`."""
        if function != self.on_call:
            self._note("blind", None)
        _settrace(function)

    def open(self, file: Any, *arguments: Any, **keywords: Any) -> Any:
        """Stands in for `open`."""
        name = str(file)
        is_a_childs_setting = name.endswith(_SETTINGS) and self._kind == "timed"
        if is_a_childs_setting or (name.endswith((".py", *_SETTINGS)) and self._is_own_reading()):
            self._note("data", os.path.abspath(name))
        return _open(file, *arguments, **keywords)

    def _is_own_reading(self) -> bool:
        """Whether the project's code is behind the present call, and not an import."""
        frame: FrameType | None = sys._getframe()
        while frame and "importlib" not in frame.f_code.co_filename:
            if frame.f_globals.get("__name__") == "linecache":  # for a warning or a traceback
                return False
            if self._own_file(frame.f_code.co_filename):
                return True
            frame = frame.f_back
        return False

    def check_sight(self) -> None:
        """Note if compiled code has replaced the tracer, or an error has ended it."""
        if sys.gettrace() != self.on_call:
            self._note("blind", None)

    def _note(self, kind: str, item: object) -> None:
        self._unwritten.setdefault(kind, []).append(item)
        if self._worker != os.getpid():  # another process may be killed at any time
            self._write()

    def _write(self) -> None:
        unwritten = self._unwritten
        self._unwritten = {}
        lines = [f"{(self._row, kind, items)!a}\n" for kind, items in unwritten.items()]
        log = os.open(_LOG, os.O_WRONLY | os.O_APPEND)
        os.write(log, "".join(lines).encode())
        os.close(log)

    def begin(self, row: str | None) -> None:
        """Say that a worker's calls belong to this row from now on, or with None to its start."""
        self._write()
        self._earlier_calls = self._calls if row is not None and row == self._row else set()
        self._calls = set()
        self._known.clear()
        self._row = row
        self._worker = os.getpid()
        self._kind = "ran"
        if row is not None:
            os.environ[_ROW] = row

    def end(self) -> None:
        """Write what the worker has run."""
        self.check_sight()
        once = {callee for _, callee in self._earlier_calls - self._calls}
        size = 0
        while len(once) > size:
            size = len(once)
            once |= {callee for caller, callee in self._earlier_calls if caller in once}
        self._unwritten["once"] = list(once)
        self._write()


def _start() -> None:
    tracer = Tracer()
    sys.abstat_tracer = tracer  # type: ignore[attr-defined]
    # The environment's own module of this name still gets its turn.
    sys.path.remove(os.path.dirname(__file__))
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = ours
    threading.settrace(tracer.on_call)
    sys.settrace(tracer.on_call)
    vars(sys)["settrace"] = tracer.settrace
    vars(builtins)["open"] = vars(io)["open"] = tracer.open
    atexit.register(tracer.check_sight)


if __name__ == "sitecustomize":
    _start()
