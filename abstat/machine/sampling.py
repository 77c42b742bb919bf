"""Running a job under native/sample.c, and reading its log."""

import os
from collections import defaultdict
from dataclasses import dataclass, field, replace

from abstat.errors import AbstatError
from abstat.machine.processes import LAUNCHER, Job
from abstat.machine.symbols import symbols_of

KERNEL = "[in the kernel]"
WAITING = "[waiting]"
_UNKNOWN = "[generated or unknown code]"
_STRIPPED = "[the program, without symbols]"


class CannotSample(AbstatError):
    """Its message follows "because"."""


@dataclass
class Profile:
    """Seconds by function. `weights` only share `cpu` out, since samples miss short bursts."""

    weights: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    cpu: float = 0.0
    waiting: float = 0.0
    runs: int = 0
    defined: set[frozenset[str]] = field(default_factory=set)  # the functions that its files have

    def per_run(self) -> dict[str, float]:
        total = sum(self.weights.values())
        shares = (
            {name: w / total for name, w in self.weights.items()} if total > 0 else {_UNKNOWN: 1.0}
        )
        seconds = {name: share * self.cpu for name, share in shares.items()}
        return {name: s / self.runs for name, s in {**seconds, WAITING: self.waiting}.items() if s}


def sampled(job: Job, log: str) -> Job:
    """The job, run under the sampler, which writes to the file `log`."""
    return replace(job, program=LAUNCHER, argv=(LAUNCHER, "sample", log, job.program, *job.argv))


def add_log(profile: Profile, log: bytes, program: str) -> None:
    """Add the time in one run's log to the profile, by function."""
    places: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    totals: dict[str, float] = defaultdict(float)
    for line in os.fsdecode(log).split("\n")[:-1]:
        kind, nanoseconds, *place = line.split(" ", 3)
        totals[kind] += int(nanoseconds) / 1e9
        if place:
            places[place[1]][int(place[0])] += int(nanoseconds) / 1e9
    if totals["blind"] > 5e-9 and not places:
        raise CannotSample("this system does not let abstat read /proc/PID/syscall of its children")
    profile.cpu += totals["cpu"]
    profile.waiting += totals["waiting"]
    profile.weights[KERNEL] += totals["kernel"]
    for path, offsets in places.items():
        symbols = symbols_of(path) if path.startswith("/") else None
        fallback = (
            f"[{os.path.basename(path).strip('[]')}]" if symbols or path == "[vdso]" else _UNKNOWN
        )
        if path == os.path.realpath(program):  # whatever each side calls it
            fallback = _STRIPPED
        if symbols:
            profile.defined.add(symbols.names)
        for offset, seconds in offsets.items():
            profile.weights[(symbols and symbols.at(offset)) or fallback] += seconds
