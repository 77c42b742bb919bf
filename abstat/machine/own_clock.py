"""Giving a job a clock of its own, which stands still while the job is stopped."""

import mmap
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from abstat.machine.processes import Clock, Job

CLOCK_VARIABLE = "ABSTAT_CLOCK"  # as in native/own_clock.h
_FILLER = "_" * 72  # the room that native/vdso.c keeps a Go program's clock in
_LIBRARIES = Path(__file__).parents[1]
# Go's linker writes an ELF note with this name near the start of every program.
_GO_NOTE = b"\4\0\0\0Go\0\0"
_HEADER_SIZE = 8192
# The first two 64-bit fields of struct own_clock, and the bytes of all of it.
_OFFSET = 0
_LATEST = 1
_CLOCK_SIZE = 64


def preload_path(library: str, folder: Path) -> str | None:
    """A path to one of abstat's libraries that LD_PRELOAD can hold, made in a scratch folder."""
    link = folder / library
    if set(str(link)) & set(" :"):  # LD_PRELOAD has no way to quote them
        return None
    if not link.is_symlink():
        link.symlink_to(_LIBRARIES / library)
    return str(link)


def is_in_go(program: str) -> bool:
    """Whether a program was linked by Go, and so reads the clock without the C library."""
    try:
        with open(program, "rb") as file:
            header = file.read(_HEADER_SIZE)
    except OSError:
        return False
    return header.startswith(b"\x7fELF") and _GO_NOTE in header


def _with_clock_library(env: Mapping[str, str], folder: Path) -> dict[str, str] | None:
    library = preload_path("_clock.so", folder)
    if library is None:
        return None
    # After any others, since the library that watches pipelines takes the first for itself.
    preload = ":".join(filter(None, [env.get("LD_PRELOAD"), library]))
    return {**env, "LD_PRELOAD": preload}


def with_own_clock(job: Job, folder: Path) -> Job:
    """The job, set up to have its own clock. Only a run can show whether it really reads that."""
    if is_in_go(job.program):
        return replace(job, clock=Clock.VDSO, env={**job.env, CLOCK_VARIABLE: _FILLER})
    env = _with_clock_library(job.env, folder)
    if env is None:
        return job
    clock_file = str(folder / "clock")
    env[CLOCK_VARIABLE] = clock_file
    return replace(job, clock=Clock.PRELOADED, clock_file=clock_file, env=env)


def with_leap(job: Job, after: float, readings: Path, folder: Path) -> Job:
    """The job, whose clock leaps once after so many seconds of timing: see preload/leap.h.

    As it ends, it writes its readings of the clock to the file `readings`.
    """
    env = _with_clock_library(job.env, folder)
    if env is None:
        return job
    env["ABSTAT_LEAP_AFTER"] = str(round(after * 1e9))
    env["ABSTAT_LEAP_IN"] = job.argv[0]
    env["ABSTAT_READINGS"] = str(readings)
    return replace(job, env=env)


class WorkerClock:
    """abstat's end of a worker's own clock, which leaves out the time between its requests."""

    def __init__(self, clock_file: str) -> None:
        with open(clock_file, "w+b") as file:
            file.truncate(_CLOCK_SIZE)
            self._fields = memoryview(mmap.mmap(file.fileno(), _CLOCK_SIZE)).cast("q")

    def resume(self) -> None:
        """Let it go on from the worker's last reading."""
        fields = self._fields
        latest = fields[_LATEST]
        if not latest:
            return
        offset = fields[_OFFSET]
        fields[_OFFSET] = time.monotonic_ns() - latest
        if fields[_LATEST] != latest:  # a thread has just read it, and would see it stand still
            fields[_OFFSET] = offset
