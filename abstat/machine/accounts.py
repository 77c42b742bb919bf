"""Linux's accounts of a worker, read from outside, so that no worker has to read its own."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from abstat.machine.process_tree import (
    cpu_clock,
    descendants_of,
    proc_file,
    stat_fields,
    threads_of,
)
from abstat.machine.processes import Account

_SWITCHES = re.compile(
    rb"State:\s+(\w).*\nvoluntary_ctxt_switches:\s+(\d+)\nnonvoluntary_ctxt_switches:\s+(\d+)", re.S
)
_LONGEST_FILE = 1 << 14
# Fields of /proc/PID/stat, counted from the one after the program's name.
_PARENT = 1
_FAULTS_IN_REAPED_CHILDREN = 8


def _stat_field(pid: int, field: int) -> int:
    return int(stat_fields(Path(f"/proc/{pid}/stat").read_bytes())[field])


def _is_ours(pid: int) -> bool:
    """Whether it is abstat or a descendant. A worker in a container knows itself by another id."""
    while pid not in (0, os.getpid()):
        pid = _stat_field(pid, _PARENT)
    return pid != 0


def _states_below(pid: int) -> Iterator[tuple[int, object]]:
    """For each thread of each descendant, its state and how often it has slept."""
    for child in descendants_of(pid):
        for thread in threads_of(child):
            status = _SWITCHES.search(proc_file(child, "task", thread, "status"))
            yield thread, status and status.group(1, 2)


class LinuxAccounts:
    """The accounts of one thread and its process. They read as None where Linux keeps none."""

    def __init__(self, pid: int, thread: int) -> None:
        self._pid = pid
        self._files: list[int] = []  # held open, since they are read around every block
        self._descendants: object = (0, {})  # as they were last seen
        try:
            if _is_ours(pid):
                for name in ("schedstat", "status"):
                    self._files.append(os.open(f"/proc/{pid}/task/{thread}/{name}", os.O_RDONLY))
        except OSError:
            self.close()

    def read(self) -> Account | None:
        """The accounts as they stand."""
        if not self._files:
            return None
        try:
            # First, since reading this clock brings a running thread's own account up to date.
            process_cpu = time.clock_gettime(cpu_clock(self._pid))
            schedstat, status = (os.pread(file, _LONGEST_FILE, 0) for file in self._files)
        except OSError:  # it has died, which its next reply will show
            return None
        ran, delay, _ = map(int, schedstat.split())
        switches = _SWITCHES.search(status)
        if not ran or switches is None:
            return None
        state, sleeps, preemptions = switches.groups()
        if sleeps == preemptions == b"0":  # they are not counted, as under gVisor
            return Account(process_cpu, ran / 1e9, delay / 1e9, None, is_asleep=False)
        return Account(process_cpu, ran / 1e9, delay / 1e9, int(sleeps), is_asleep=state == b"S")

    def had_children(self) -> bool:
        """Whether a descendant has begun, ended, woken or gone to sleep since this was last asked.

        One that only sleeps, or only spins, is not working for it.
        """
        if not self._files:
            return False
        earlier = self._descendants
        with contextlib.suppress(OSError):
            faults = _stat_field(self._pid, _FAULTS_IN_REAPED_CHILDREN)
            self._descendants = (faults, dict(_states_below(self._pid)))
        return self._descendants != earlier

    def close(self) -> None:
        """Let go of its files."""
        while self._files:
            os.close(self._files.pop())
