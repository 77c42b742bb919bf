"""Running programs, in abstat's words: jobs go to a launcher, and runs come back."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from abstat.machine.footprint import Footprint

LAUNCHER = str(Path(__file__).parent.parent / "_launcher")
INHERIT = ""
STDERR = "&2"  # as a stdout, keeps a child's output apart from abstat's results
# Writes to it are discarded as cheaply as to /dev/null, but grep, tar and cmp, which skip work
# when they see /dev/null, do not recognise it.
DISCARD = "/dev/zero"
PROBE_INTERVAL = 0.02


class Ending(IntEnum):
    """How a run ended."""

    EXITED = 1
    TIMED_OUT = 2
    NOT_STARTED = 3
    WANTS_TERMINAL = 4
    CANCELLED = 5


class Counting(IntEnum):
    """Which of a program's work the hardware counters may count."""

    NONE = 0
    ALL = 1
    USER = 2


class Clock(IntEnum):
    """How a job is given a clock of its own; see machine/own_clock.py."""

    REAL = 0
    PRELOADED = 1
    VDSO = 2


class Watchlist(NamedTuple):
    """The code whose running a trace is to note."""

    traps: Collection[tuple[str, int]] = ()  # the file and offset at which each function begins
    python: Sequence[str] = ()  # how the paths of the project's Python files start
    repeats_rows: bool = False  # each runs twice, briefly, to show what only its first run does
    only_rewritten: bool = False  # every change is within a Python function that both sides have


_NOTHING = Watchlist()


@dataclass(frozen=True)
class Job:
    """A program to run, and all that the launcher needs to run it."""

    program: str
    argv: Sequence[str]
    env: Mapping[str, str]
    directory: str = ""
    stdin: str = os.devnull
    stdout: str = DISCARD
    stderr: str = DISCARD
    ok_exit: Sequence[int] = (0,)
    length: float = 1.0  # expected seconds, by which turns are shared
    trim: bool = False  # only the end of its stderr is wanted
    clock: Clock = Clock.REAL
    clock_file: str = ""  # which a preloaded clock is kept in
    watchlist: Watchlist = _NOTHING  # for when it is traced


class Request(NamedTuple):
    """Run the jobs `runs` times, in turns if there are several; stop at the first failure."""

    jobs: Sequence[Job]
    runs: int = 1
    timeout: float | None = None
    turn: float = PROBE_INTERVAL  # how long a job runs before the launcher next wakes
    warm: float = 0.0  # how long to spin first
    latency: int = 0  # the chain's, if the core is to be probed after each turn
    counters: bool = False  # open the hardware counters
    look: int = 0  # after each turn, count the job's runnable threads up to this many
    stop: float = 0.0  # how long a job is held after each turn, to test its clock
    sleepless: bool = False  # the jobs hardly sleep, so their clocks may follow their CPU time


class Run(NamedTuple):
    """One execution, by the names in native/launcher.c. Times are in nanoseconds."""

    job: int = 0
    ending: int = Ending.EXITED
    status: int = 0  # a wait status, or errno if it was not started
    turns: int = 0  # for which it was free to run, probes aside
    overlap: int = 0  # spent probing while it was free to run
    overhead: int = 0  # the launcher's CPU time within `turns`
    delay: int = 0  # for which its main thread was ready and had no core
    ran: int = 0  # for which its main thread had the core
    asleep: int = 0  # as estimated from the looks
    logged: int = 0  # bytes of stderr that were trimmed away
    probing: int = 0
    hz: int = 0
    pauses: int = 0  # turns that it did not finish in
    missed_stops: int = 0  # those after which it was resumed before it had had the core to stop
    own_time: int = 0  # how far its own clock went; 0 unless it had one, and read it
    orphans: int = 0
    looks: int = 0
    looks_awake: int = 0  # those that found a thread runnable
    looks_crowded: int = 0  # and more than one
    busiest_ran: int = 0  # the CPU time of the thread that those looks found to have had most
    busiest_delay: int = 0  # and that thread's wait for a core
    user: int = 0
    system: int = 0
    rss: int = 0
    sleeps: int = 0
    preemptions: int = 0
    minor_faults: int = 0
    major_faults: int = 0
    reads: int = 0
    counting: int = Counting.NONE
    cycles: int = 0
    instructions: int = 0

    @property
    def cpu(self) -> int:
        return self.user + self.system

    @property
    def elapsed(self) -> float:
        """Start to exit, less the probes that held it up: none, if it slept through them."""
        running = min(1.0, self.cpu / max(1, self.turns))
        return self.turns + self.overlap * (1 - running)

    @property
    def off_cpu(self) -> int:
        return max(0, self.turns - self.cpu - self.overhead)

    @property
    def kept_waiting(self) -> int:
        """Time for which it was certainly ready to run, and another's work had the core."""
        in_other_threads = max(0, self.cpu - self.ran)
        return min(self.off_cpu, max(0, self.delay - self.overlap - in_other_threads))

    def never_slept(self, *, sliced: bool) -> bool:
        """False also where the kernel does not count, as under gVisor."""
        # Exiting counts as a sleep, and so does each stop.
        unavoidable = 1 + self.pauses - self.missed_stops if sliced else 1
        return self.sleeps + self.preemptions > 0 and self.sleeps <= unavoidable


class Launcher(Protocol):
    """What starts, times and reaps jobs."""

    def run(self, request: Request) -> list[Run]: ...

    def watch(self, job: Job, patience: float, timeout: float | None) -> Footprint | None:
        """Run a job, untimed, and see what it touches in its first `patience` seconds.

        None if it cannot be traced, or does not end normally while it is.
        """

    def pin(self, cpus: Collection[int]) -> None:
        """Choose where it and its later jobs run."""

    def ports(self) -> set[int]:
        """Those on which what its jobs have left running waits for clients."""

    def close(self) -> None:
        """End the launcher, and all that it started."""


class Peer(Protocol):
    """A running program that answers lines with lines."""

    def send(self, line: bytes) -> None:
        """Write a line, which is given without its line break."""

    def receive(self, timeout: float) -> bytes | None:
        """The next line. None if it says nothing in time, and empty once it has closed its pipe."""

    def exit_code(self, timeout: float) -> int | None:
        """Negative for a signal; None if it is still running by then."""

    def pin(self, cpus: Collection[int]) -> None:
        """Move all its threads."""

    def close(self) -> None:
        """End it, and all that it started."""


class ServerUsage(NamedTuple):
    """What the system has counted so far for all of a server's processes."""

    cpu: float  # seconds
    delay: float  # seconds for which its threads were ready and had no core
    rss: int  # the sum of its processes' peaks, in bytes
    ignores_children: bool = False  # then Linux keeps no account of those that have ended


class Server(Protocol):
    """A running program that waits for clients."""

    def exit_code(self) -> int | None:
        """Negative for a signal; None while it runs."""

    def ports(self) -> set[int]:
        """Those on which its processes wait for clients."""

    def shares(self, port: int) -> bool:
        """Whether a process that is not its own listens on this port."""

    def accepts(self, port: int) -> bool:
        """Whether a connection to this port succeeds, on loopback."""

    def usage(self) -> ServerUsage:
        """What its processes have used so far, those that have ended too."""

    def is_busy(self) -> bool:
        """Whether any of its threads is running, or is ready to."""

    def files(self) -> set[str]:
        """The programs and libraries that it has loaded."""

    def close(self) -> None:
        """Kill it, and all that it started."""


class Account(NamedTuple):
    """What the system has counted so far for a thread and its process. Times are in seconds."""

    process_cpu: float
    thread_cpu: float
    delay: float  # for which the thread was ready and had no core
    sleeps: int | None  # that the thread has begun; None if they are not counted
    is_asleep: bool


class Accounts(Protocol):
    """Reads the system's accounts of one thread."""

    def read(self) -> Account | None:
        """The accounts as they stand; None where the system keeps none."""

    def had_children(self) -> bool:
        """Whether a child process may have worked for it since this was last asked."""

    def close(self) -> None:
        """Stop reading them."""
