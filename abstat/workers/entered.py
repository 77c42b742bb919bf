"""The answers to abstat's requests about the row that a worker has entered."""

from __future__ import annotations

from .loops import time_block

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .channel import Message
    from .loops import Loop


class EnteredRow:
    """A row that is ready to run blocks. `module` is its own, whose name differs by variant."""

    def __init__(self, loop: Loop, empty: Loop, module: str | None = None) -> None:
        self._loop = loop
        self._empty = empty
        self._module = module

    def time_one_call(self) -> float:
        """Make a call, and give its seconds."""
        return self._loop(1)[0]

    def answer(self, request: Message) -> Message:
        """Answer `time`, `profile` or `allocation`."""
        if request["request"] == "time":
            return time_block(self._empty if request["empty"] else self._loop, request["calls"])
        from . import inspection

        if request["request"] == "profile":
            return inspection.profile(self._loop, request["calls"], self._module)
        if request["request"] == "allocation":
            return {"peak": inspection.peak_allocation(self._loop)}
        raise ValueError(f"unknown request {request['request']!r}")
