"""The Python end of the launcher's pipes; native/launcher.c describes the protocol."""

import contextlib
import os
import signal
import struct
import subprocess
import tempfile
import threading
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from abstat.errors import AbstatError
from abstat.machine.footprint import Footprint
from abstat.machine.own_clock import CLOCK_VARIABLE
from abstat.machine.ports import ports_of
from abstat.machine.process_tree import descendants_of
from abstat.machine.processes import LAUNCHER, Ending, Job, Launcher, Request, Run
from abstat.machine.sysfs import Sysfs
from abstat.machine.watching import footprint_of, watched

# From linux/perf_event.h.
_PERF_HARDWARE = 0
_PERF_CYCLES = 0
_PERF_INSTRUCTIONS = 1
_PERF_PMU_SHIFT = 32

Event = tuple[int, int]
"""A perf event's type and config."""


def hardware_events(pmu: int) -> Sequence[Event]:
    """The counters of cycles and instructions. `pmu` is the kind of core, on a hybrid processor."""
    kind_of_core = pmu << _PERF_PMU_SHIFT
    return [
        (_PERF_HARDWARE, kind_of_core | _PERF_CYCLES),
        (_PERF_HARDWARE, kind_of_core | _PERF_INSTRUCTIONS),
    ]


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e9)


def _counted(items: Sequence[str | int]) -> list[str | int]:
    return [len(items), *items]


def _job_fields(job: Job) -> Iterator[str | int]:
    """In the order of parse_job, in native/launcher.c."""
    yield max(1, _nanoseconds(job.length))
    yield int(job.trim)
    yield int(job.clock)
    yield job.clock_file
    yield from (job.directory, job.stdin, job.stdout, job.stderr, job.program)
    yield from _counted(job.argv)
    names = sorted(job.env, key=CLOCK_VARIABLE.__eq__)  # native/vdso.c needs that one last
    yield from _counted([f"{name}={job.env[name]}" for name in names])
    yield from _counted(job.ok_exit)


def _fields(request: Request, events: Sequence[Event], for_hooks: bool) -> Iterator[str | int]:
    """In the order of parse_request, in native/launcher.c."""
    yield int(for_hooks)
    yield request.look
    yield request.runs
    yield request.latency
    yield _nanoseconds(request.timeout or 0)
    yield _nanoseconds(request.turn)
    yield _nanoseconds(request.stop)
    yield int(request.sleepless)
    yield _nanoseconds(request.warm)
    yield len(events)
    for event in events:
        yield from event
    yield len(request.jobs)
    for job in request.jobs:
        yield from _job_fields(job)


def _run_in(line: bytes) -> Run:
    readings = {}
    for field in line.decode().split():
        name, _, value = field.partition("=")
        readings[name] = int(value)
    return Run(**readings)


class NativeLauncher(Launcher):
    """A running `_launcher`, which starts and times jobs. One for hooks shares the terminal."""

    def __init__(self, sysfs: Sysfs, *, for_hooks: bool = False) -> None:
        control, self._control = os.pipe()
        replies, reply = os.pipe()
        self._sysfs = sysfs
        self._for_hooks = for_hooks
        self._cpus: set[int] = set()
        self._pmu = 0
        try:
            self._process = subprocess.Popen(
                [LAUNCHER, str(control), str(reply)],
                pass_fds=(control, reply),
                process_group=None if for_hooks else 0,
            )
        except OSError as error:
            raise AbstatError(f"cannot start {LAUNCHER}: {error.strerror}") from None
        finally:
            os.close(control)
            os.close(reply)
        self._replies = open(replies, "rb")  # noqa: SIM115 - it lives until close()

    def pin(self, cpus: Collection[int]) -> None:
        if cpus and set(cpus) != self._cpus:
            os.sched_setaffinity(self._process.pid, cpus)
            self._cpus = set(cpus)
            self._pmu = self._sysfs.hybrid_pmu(cpus)

    def run(self, request: Request) -> list[Run]:
        """Make the request's runs, and wait for them. Ctrl-C cancels them."""
        events: Sequence[Event] = ()
        if request.counters:
            events = hardware_events(self._pmu)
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
        with tempfile.TemporaryDirectory(prefix="abstat-") as folder:
            log = Path(folder, "log")
            (run,) = self.run(Request([watched(job, log, patience)], timeout=timeout))
            if run.ending != Ending.EXITED:
                return None
            if os.waitstatus_to_exitcode(run.status) not in job.ok_exit:
                return None
            return footprint_of(log)

    def ports(self) -> set[int]:
        return ports_of(descendants_of(self._process.pid))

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
        """Send a message, and return the lines of the reply that come before `last_line`."""
        unsent = struct.pack("I", len(message)) + message
        with contextlib.suppress(BrokenPipeError):
            while unsent:
                sent = os.write(self._control, unsent)
                unsent = unsent[sent:]
        lines = []
        for line in iter(self._replies.readline, last_line):
            if not line:
                raise AbstatError("abstat's launcher was killed")
            lines.append(line)
        return lines

    def close(self) -> None:
        os.close(self._control)
        self._replies.close()
        self._process.wait()
