"""A process's threads and descendants, as /proc lists them. Any of them may end at any time."""

import contextlib
import os
from pathlib import Path


def proc_file(*parts: int | str) -> bytes:
    """A file below /proc, which is empty if its process has ended."""
    try:
        return Path("/proc", *map(str, parts)).read_bytes()
    except OSError:
        return b""


def threads_of(pid: int) -> list[int]:
    """The ids of a process's threads."""
    with contextlib.suppress(OSError):
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    return []


def descendants_of(pid: int) -> list[int]:
    """The ids of the processes below one, each parent before its children."""
    found = []
    for thread in threads_of(pid):
        for child in map(int, proc_file(pid, "task", thread, "children").split()):
            found += [child, *descendants_of(child)]
    return found


def stat_fields(stat: bytes) -> list[bytes]:
    """The fields of a stat file that follow the program's name, from the state on."""
    return stat.rpartition(b")")[2].split()


def cpu_clock(pid: int) -> int:
    """The id of a process's CPU clock, as clock_getcpuclockid(3) makes it."""
    return ~pid << 3 | 2
