"""The Python end of the launcher's pipes; native/launcher.c describes the protocol."""

import contextlib
import os
import select
import struct
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from abstat.errors import AbstatError

PROGRAM = str(Path(__file__).parent.parent / "_launcher")
INHERIT = ""
STDERR = "&2"  # as a stdout, keeps a child's output apart from abstat's results
# Writes to it are discarded as cheaply as to /dev/null, but grep, tar and cmp, which skip work
# when they see /dev/null, do not recognise it.
DISCARD = "/dev/zero"
PROBE_INTERVAL = 0.02
_WATCH_MS = 5

Event = tuple[int, int]
"""A perf event's type and config."""


class Ending(IntEnum):
    EXITED = 1
    TIMED_OUT = 2
    NOT_STARTED = 3
    WANTS_TERMINAL = 4
    CANCELLED = 5


class Counting(IntEnum):
    NONE = 0
    ALL = 1
    USER = 2


@dataclass(frozen=True)
class Job:
    program: str
    argv: Sequence[str]
    env: Mapping[str, str]
    directory: str = ""
    stdin: str = os.devnull
    stdout: str = DISCARD
    stderr: str = DISCARD
    ok_exit: Sequence[int] = (0,)
    length: float = 1.0  # expected seconds, by which turns are shared


class Run(NamedTuple):
    """One execution, as `struct run` in native/launcher.h. Times are in nanoseconds."""

    job: int
    ending: int
    status: int
    turns: int
    overlap: int
    overhead: int
    delay: int
    user: int
    system: int
    rss: int
    sleeps: int
    preemptions: int
    reads: int
    pauses: int
    orphans: int
    probing: int
    hz: int
    counting: int
    cycles: int
    instructions: int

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

    def lost(self, *, sliced: bool) -> int:
        """The part of its time off the CPU that was certainly not its own waiting."""
        # Exiting counts as a sleep, and so does each stop.
        never_slept = self.sleeps <= 1 + (self.pauses if sliced else 0)
        return self.off_cpu if never_slept else min(self.off_cpu, max(0, self.delay - self.overlap))


class Launcher:
    def __init__(self, *, shares_terminal: bool = False) -> None:
        control, self._control = os.pipe()
        replies, reply = os.pipe()
        self._hook = shares_terminal
        try:
            self._process = subprocess.Popen(
                [PROGRAM, str(control), str(reply)],
                pass_fds=(control, reply),
                process_group=None if shares_terminal else 0,
            )
        except OSError as error:
            raise AbstatError(f"cannot start {PROGRAM}: {error.strerror}") from None
        finally:
            os.close(control)
            os.close(reply)
        self._replies = open(replies, "rb")  # noqa: SIM115 - it lives until close()
        self.pid = self._process.pid

    def run(
        self,
        jobs: Sequence[Job],
        runs: int = 1,
        *,
        timeout: float | None = None,
        turn: float = PROBE_INTERVAL,
        warm: float = 0.0,
        latency: int = 0,
        events: Sequence[Event] = (),
        watch: Callable[[], None] | None = None,
    ) -> list[Run]:
        """Run the jobs `runs` times, in turns if there are several; stop at the first failure.

        `watch` is called every few milliseconds meanwhile, so it is for untimed runs only.
        """
        fields: list[str | int] = [int(self._hook), runs]
        fields += [round(seconds * 1e9) for seconds in (timeout or 0, turn, warm)]
        fields += [latency, len(events), *(part for event in events for part in event), len(jobs)]
        for job in jobs:
            fields += [max(1, round(job.length * 1e9)), job.directory]
            fields += [job.stdin, job.stdout, job.stderr, job.program, len(job.argv), *job.argv]
            fields += [len(job.env), *map("=".join, job.env.items())]
            fields += [len(job.ok_exit), *job.ok_exit]
        request = os.fsencode("\0".join(map(str, fields))) + b"\0"
        if request.count(b"\0") != len(fields):
            raise AbstatError("a command, path or variable holds a NUL character")
        try:
            return [Run(*map(int, line.split())) for line in self._ask(request, b"done\n", watch)]
        except KeyboardInterrupt:
            with contextlib.suppress(AbstatError):
                self._ask(b"", b"idle\n")
            raise

    def _ask(
        self, request: bytes, last_line: bytes, watch: Callable[[], None] | None = None
    ) -> list[bytes]:
        unsent = struct.pack("I", len(request)) + request
        with contextlib.suppress(BrokenPipeError):
            while unsent:
                unsent = unsent[os.write(self._control, unsent) :]
        poller = select.poll()
        poller.register(self._replies, select.POLLIN)
        while watch and not poller.poll(_WATCH_MS):
            watch()
        lines = []
        while (line := self._replies.readline()) != last_line:
            if not line:
                raise AbstatError("abstat's launcher was killed")
            lines.append(line)
        return lines

    def close(self) -> None:
        """End the launcher, which first ends all that it started."""
        os.close(self._control)
        self._replies.close()
        self._process.wait()
