"""A cold run: a row's first call in a new process. Only a gain is examined by such runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from abstat.model.validation import Amount, Count


@dataclass(frozen=True)
class Executed:
    """One function, and how often a call executed each of its lines."""

    name: str
    parameters: Sequence[str]
    lines: Sequence[tuple[str, Count]]  # each line's text, which an edit elsewhere leaves alone


WorkDone = Sequence[Executed]


@dataclass(frozen=True)
class Answer:
    """What a call returned, or what a command printed. docs/workers.md describes an outline."""

    outline: Any = None
    nothing: bool = False
    partial: bool = False  # some of the value is not in the outline


@dataclass(frozen=True)
class ColdRun:
    """One variant's cold run. Times are in seconds, and None is for what was not seen."""

    set_up: Amount | None = None  # CPU time before the first call, imports included
    first: Amount | None = None
    peak: Amount | None = None  # bytes of memory
    unfinished: str | None = None  # the type of something in the value that had work left to do
    finishing: Amount = 0.0  # that work
    earlier_work: WorkDone = ()  # before the first call, if that was counted
    first_work: WorkDone | None = None
    later_work: WorkDone | None = None
    answer: Answer | None = None

    @property
    def whole_call(self) -> float | None:
        """The first call, with the work that the call left undone."""
        return None if self.first is None else self.first + self.finishing

    @property
    def start_up(self) -> float | None:
        """All that a process pays until its first call has returned."""
        return None if self.set_up is None else self.set_up + (self.first or 0.0)
