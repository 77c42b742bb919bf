"""Running a job under native/sample.c, and reading its log."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from abstat.errors import AbstatError
from abstat.machine.frames import UNSIZED
from abstat.machine.processes import LAUNCHER, Job
from abstat.machine.symbols import Symbols, symbols_of

KERNEL = "[in the kernel]"
WAITING = "[waiting]"
_UNKNOWN = "[generated or unknown code]"
_STRIPPED = "[the program, without symbols]"
_WORD = 8  # bytes


class CannotSample(AbstatError):
    """Its message follows "because"."""


@dataclass
class Profile:
    """Seconds by function. `weights` only share `cpu` out, since samples miss short bursts."""

    weights: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    callers: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # with callees
    imports: dict[str, float] = field(default_factory=dict)  # seconds in one run, by module
    cpu: float = 0.0
    waiting: float = 0.0
    runs: int = 0
    defined: set[frozenset[str]] = field(default_factory=set)  # the functions that its files have

    def per_run(self) -> dict[str, float]:
        """Each function's own seconds in one run."""
        seconds = self._scaled(self.weights) or {_UNKNOWN: self.cpu / self.runs}
        seconds[WAITING] = self.waiting / self.runs
        return {name: own for name, own in seconds.items() if own}

    def with_callees(self) -> dict[str, float]:
        """Each function's seconds in one run, with those of all that the function calls."""
        return self._scaled(self.callers)

    def _scaled(self, weights: Mapping[str, float]) -> dict[str, float]:
        total = sum(self.weights.values())
        if total <= 0:
            return {}
        return {name: weight / total * self.cpu / self.runs for name, weight in weights.items()}


def sampled(job: Job, log: str) -> Job:
    """The job, run under the sampler, which writes to the file `log`."""
    return replace(job, program=LAUNCHER, argv=(LAUNCHER, "sample", log, job.program, *job.argv))


def add_log(profile: Profile, log: bytes, program: str) -> None:
    """Add the time in one run's log to the profile, by function."""
    files = _Files(program)
    totals: dict[str, float] = defaultdict(float)
    for line in os.fsdecode(log).split("\n")[:-1]:
        heading, *texts = line.split("\0")
        kind, nanoseconds = heading.split()
        seconds = int(nanoseconds) / 1e9
        totals[kind] += seconds
        if not texts:
            continue
        counter, *words = map(files.place, texts)
        if kind == "code":
            profile.weights[counter.function] += seconds
        for function in {place.function for place in _calls(counter, words)}:
            profile.callers[function] += seconds
    if totals["blind"] > 5e-9 and not totals["code"]:
        raise CannotSample("this system does not let abstat read /proc/PID/syscall of its children")
    profile.cpu += totals["cpu"]
    profile.waiting += totals["waiting"]
    profile.weights[KERNEL] += totals["kernel"]
    profile.defined |= {symbols.names for symbols in files.symbols.values() if symbols}


class _Place(NamedTuple):
    """A place in the code, to which the program counter or a word of the stack points."""

    distance: int  # of that word up the stack, in bytes; negative for the program counter
    function: str
    symbols: Symbols | None
    offset: int


def _calls(counter: _Place, words: Sequence[_Place]) -> Iterator[_Place]:
    """The place of each call that is under way. The other words were left by earlier calls."""
    by_distance = {word.distance: word for word in words}
    place: _Place | None = counter
    frame_start = 0
    while place:
        yield place
        frame = place.symbols and place.symbols.frame_at(place.offset)
        if not frame:
            return
        if frame is UNSIZED:  # the nearest word is the likeliest
            place = next((word for word in words if word.distance >= frame_start), None)
            frame_start = place.distance + _WORD if place else 0
        else:
            place = by_distance.get(frame_start + frame.return_address)
            frame_start += frame.end


class _Files:
    """The files that one log names."""

    def __init__(self, program: str) -> None:
        self._program = os.path.realpath(program)
        self.symbols: dict[str, Symbols | None] = {}
        self.place = functools.cache(self._place)

    def _place(self, text: str) -> _Place:
        distance, number, path = text.split(" ", 2)
        offset = int(number)
        if int(distance) >= 0:
            offset -= 1  # a return address lies just after its call
        if path not in self.symbols:
            self.symbols[path] = symbols_of(path) if path.startswith("/") else None
        symbols = self.symbols[path]
        function = symbols and symbols.at(offset)
        return _Place(int(distance), function or self._name_of(path), symbols, offset)

    def _name_of(self, path: str) -> str:
        if path == self._program:  # whatever each side calls the program
            return _STRIPPED
        if self.symbols[path] or path == "[vdso]":
            return f"[{os.path.basename(path).strip('[]')}]"
        return _UNKNOWN
