"""Giving a job a clock of its own, which stands still while the job is stopped."""

import mmap
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from abstat.machine.processes import Clock, Job

CLOCK_VARIABLE = "ABSTAT_CLOCK"  # as in native/own_clock.h
_FILLER = "_" * 72  # the room that native/vdso.c keeps a Go program's clock in
LIBRARIES = Path(__file__).parents[1]
# Go's linker writes an ELF note with this name near the start of every program.
_GO_NOTE = b"\4\0\0\0Go\0\0"
_HEADER_SIZE = 8192
# The first two 64-bit fields of struct own_clock, and the bytes of all of it.
_OFFSET = 0
_LATEST = 1
_CLOCK_SIZE = 64


def preloading(
    env: Mapping[str, str], library: Path, folder: Path, variable: str = "LD_PRELOAD"
) -> dict[str, str] | None:
    """The variables, with a library loaded after any others. The link to it goes in `folder`."""
    link = folder / library.name
    if set(str(link)) & set(" :"):  # the loader has no way to quote them
        return None
    if not link.is_symlink():
        link.symlink_to(library)
    return {**env, variable: ":".join(filter(None, [env.get(variable), str(link)]))}


def is_in_go(program: str) -> bool:
    """Whether a program was linked by Go, and so reads the clock without the C library."""
    try:
        with open(program, "rb") as file:
            header = file.read(_HEADER_SIZE)
    except OSError:
        return False
    return header.startswith(b"\x7fELF") and _GO_NOTE in header


def with_own_clock(job: Job, folder: Path) -> Job:
    """The job, set up to have its own clock. Only a run can show whether it really reads that."""
    if is_in_go(job.program):
        return replace(job, clock=Clock.VDSO, env={**job.env, CLOCK_VARIABLE: _FILLER})
    env = preloading(job.env, LIBRARIES / "_clock.so", folder)
    if env is None:
        return job
    clock_file = str(folder / "clock")
    env[CLOCK_VARIABLE] = clock_file
    return replace(job, clock=Clock.PRELOADED, clock_file=clock_file, env=env)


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
