"""The Python end of the launcher's pipes; native/launcher.c describes the protocol."""

import contextlib
import os
import signal
import struct
import subprocess
import tempfile
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from abstat.errors import AbstatError
from abstat.machine.footprint import Footprint, footprint_in
from abstat.machine.processes import Ending, Job, Request, Run
from abstat.machine.sysfs import Sysfs

PROGRAM = str(Path(__file__).parent.parent / "_launcher")
_PERF_HARDWARE, _PERF_CYCLES, _PERF_INSTRUCTIONS = 0, 0, 1

Event = tuple[int, int]
"""A perf event's type and config."""


def hardware_events(pmu: int) -> Sequence[Event]:
    return [(_PERF_HARDWARE, pmu << 32 | kind) for kind in (_PERF_CYCLES, _PERF_INSTRUCTIONS)]


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


def _fields(request: Request, events: Sequence[Event], for_hooks: bool) -> Iterator[str | int]:
    yield from (int(for_hooks), request.look, request.runs, request.latency)
    yield from map(_nanoseconds, (request.timeout or 0, request.turn, request.warm))
    yield len(events)
    for event in events:
        yield from event
    yield len(request.jobs)
    for job in request.jobs:
        yield from (max(1, _nanoseconds(job.length)), int(job.trim))
        yield from (job.directory, job.stdin, job.stdout, job.stderr, job.program)
        for items in (job.argv, list(map("=".join, job.env.items())), job.ok_exit):
            yield len(items)
            yield from items


def _run_in(line: bytes) -> Run:
    fields = (field.partition("=") for field in line.decode().split())
    return Run(**{name: int(value) for name, _, value in fields})


class NativeLauncher:
    def __init__(self, sysfs: Sysfs, *, for_hooks: bool = False) -> None:
        control, self._control = os.pipe()
        replies, reply = os.pipe()
        self._sysfs, self._for_hooks = sysfs, for_hooks
        self._cpus: set[int] = set()
        self._pmu = 0
        try:
            self._process = subprocess.Popen(
                [PROGRAM, str(control), str(reply)],
                pass_fds=(control, reply),
                process_group=None if for_hooks else 0,
            )
        except OSError as error:
            raise AbstatError(f"cannot start {PROGRAM}: {error.strerror}") from None
        finally:
            os.close(control)
            os.close(reply)
        self._replies = open(replies, "rb")  # noqa: SIM115 - it lives until close()

    def pin(self, cpus: Collection[int]) -> None:
        if cpus and set(cpus) != self._cpus:
            os.sched_setaffinity(self._process.pid, cpus)
            self._cpus, self._pmu = set(cpus), self._sysfs.hybrid_pmu(cpus)

    def run(self, request: Request) -> list[Run]:
        events = hardware_events(self._pmu) if request.counters else ()
        fields = list(_fields(request, events, self._for_hooks))
        message = os.fsencode("\0".join(map(str, fields))) + b"\0"
        if message.count(b"\0") != len(fields):
            raise AbstatError("a command, path or variable holds a NUL character")
        try:
            with self._sharing_suspension():
                return [_run_in(line) for line in self._ask(message, b"done\n")]
        except KeyboardInterrupt:
            with contextlib.suppress(AbstatError):
                self._ask(b"", b"idle\n")
            raise

    def watch(self, job: Job, patience: float, timeout: float | None) -> Footprint | None:
        with tempfile.NamedTemporaryFile(prefix="abstat-") as log:
            argv = PROGRAM, "watch", log.name, str(_nanoseconds(patience)), job.program, *job.argv
            (run,) = self.run(Request([replace(job, program=PROGRAM, argv=argv)], timeout=timeout))
            if (
                run.ending != Ending.EXITED
                or os.waitstatus_to_exitcode(run.status) not in job.ok_exit
            ):
                return None
            return footprint_in(log.read())

    @contextlib.contextmanager
    def _sharing_suspension(self) -> Iterator[None]:
        """Ctrl-Z reaches only abstat's own process group, which timed commands are not in."""

        def suspend(number: int, frame: object) -> None:
            self._process.send_signal(signal.SIGTSTP)
            signal.raise_signal(signal.SIGSTOP)
            self._process.send_signal(signal.SIGCONT)

        in_main_thread = threading.current_thread() is threading.main_thread()
        if not in_main_thread or signal.getsignal(signal.SIGTSTP) != signal.SIG_DFL:
            yield
            return
        signal.signal(signal.SIGTSTP, suspend)
        try:
            yield
        finally:
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)

    def _ask(self, message: bytes, last_line: bytes) -> list[bytes]:
        unsent = struct.pack("I", len(message)) + message
        with contextlib.suppress(BrokenPipeError):
            while unsent:
                unsent = unsent[os.write(self._control, unsent) :]
        lines = []
        while (line := self._replies.readline()) != last_line:
            if not line:
                raise AbstatError("abstat's launcher was killed")
            lines.append(line)
        return lines

    def close(self) -> None:
        os.close(self._control)
        self._replies.close()
        self._process.wait()
