"""What a worker may reply to each request. docs/workers.md is the full description."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from abstat.model.cold import Answer, ColdRun
from abstat.model.validation import Amount, Count, Number


@dataclass(frozen=True)
class Hello:
    """What a worker says first, unasked."""

    protocol: Literal[1]
    pid: Count
    abilities: tuple[str, ...] = ()  # the optional requests that it answers


@dataclass(frozen=True)
class ListedRow:
    """One benchmark that a worker has."""

    key: str  # by which it is asked for
    name: str
    file: str = ""
    figure: str | None = None  # the metric that it gives, unless it is timed
    unit: str = ""


@dataclass(frozen=True)
class Loaded:
    """The reply to `load`."""

    rows: tuple[ListedRow, ...]
    skipped: Mapping[str, str] = field(default_factory=dict)  # why, by module


@dataclass(frozen=True)
class Tried:
    """The reply to `try`: what one untimed execution of a row showed."""

    skipped: str | None = None
    unmeasured: str | None = None  # why abstat cannot measure it, though its own tool would
    changed: tuple[str, ...] = ()  # the inputs that a call changes
    used_up: tuple[str, ...] = ()  # those of which the first call leaves nothing to do
    unfinished: bool = False  # it returns a coroutine or a generator, which cannot be run on
    leaves: str | None = None  # the work that a call starts and does not wait for
    wants_refresh: bool = False  # its set-up can and should be redone for each call
    endless: bool = False  # it returns an iterator that did not end
    drained: str | None = None  # the type of the iterator that it returns, which is run to its end
    reference: Amount | None = None  # seconds for a warm call, with nothing run to its end
    crowding: Amount = 1.0  # those calls' time over their CPU time
    warmup: Amount = 0.0  # CPU seconds that a new worker needs to reach its speed
    warmup_calls: Count = 0  # that it made in those seconds
    unsettled: bool = False  # it was still getting faster when that ran out
    earlier_calls: Mapping[str, Count] = field(default_factory=dict)  # of the rows that it needs
    value: Answer | None = None  # what it returned, if that was asked for
    cold: ColdRun | None = None  # if that was asked for
    learnt: Mapping[str, Any] = field(default_factory=dict)  # for its later workers


@dataclass(frozen=True)
class Entered:
    """The reply to `enter`."""

    skipped: str | None = None
    first_call: Amount | None = None  # seconds
    most_calls: Count | None = None  # before it must be left and entered again
    pid: Count | None = None  # of the process that makes this row's calls, if that is another


@dataclass(frozen=True)
class Timed:
    """The reply to `time` and `profile`. Times are in seconds, for all the calls together."""

    wall: Amount
    cpu: Amount  # of the whole process
    untimed_cpu: Number = 0.0  # spent between the calls, as on making their input
    functions: Mapping[str, Number] = field(default_factory=dict)  # CPU seconds in each
    callers: Mapping[str, Number] = field(default_factory=dict)  # the same, with their callees


@dataclass(frozen=True)
class Read:
    """The reply to `read`."""

    figure: Number | None = None
    skipped: str | None = None


@dataclass(frozen=True)
class Allocated:
    """The reply to `allocation`."""

    peak: Amount  # bytes


@dataclass(frozen=True)
class Done:
    """The reply to `leave` and `stop`."""
