"""A server under the launcher's guard, and Linux's accounts of all its processes."""

import contextlib
import os
import re
import signal
import time
from dataclasses import replace

from abstat.machine import ports
from abstat.machine.peer import start_guarded
from abstat.machine.process_tree import (
    cpu_clock,
    descendants_of,
    proc_file,
    stat_fields,
    threads_of,
)
from abstat.machine.processes import LAUNCHER, Job, Server, ServerUsage

_IN_REAPED_CHILDREN = slice(13, 15)  # their user and system time, among stat_fields
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_PEAK_MEMORY = re.compile(rb"VmHWM:\s+(\d+) kB")
_IGNORED_SIGNALS = re.compile(rb"SigIgn:\s+(\w+)")
_MAPPED_FILE = re.compile(rb" (/.*)$", re.M)


def _own_cpu(pid: int) -> float:
    with contextlib.suppress(OSError):
        return time.clock_gettime(cpu_clock(pid))
    return 0.0


def _cpu_in_reaped_children(pid: int) -> float:
    ticks = stat_fields(proc_file(pid, "stat"))[_IN_REAPED_CHILDREN]
    return sum(map(int, ticks)) / _TICKS_PER_SECOND


def _run_queue_delay(pid: int) -> float:
    nanoseconds = 0
    for thread in threads_of(pid):
        if fields := proc_file(pid, "task", thread, "schedstat").split():
            nanoseconds += int(fields[1])
    return nanoseconds / 1e9


def _peak_memory(status: bytes) -> int:
    match = _PEAK_MEMORY.search(status)
    return 1024 * int(match[1]) if match else 0


def _ignores_children(status: bytes) -> bool:
    match = _IGNORED_SIGNALS.search(status)
    return bool(match and int(match[1], 16) & 1 << signal.SIGCHLD - 1)


class LinuxServer(Server):
    """A running server. It and its descendants end when abstat does."""

    def __init__(self, job: Job) -> None:
        self._is_sampled = job.program == LAUNCHER
        self._guard = start_guarded(replace(job, stdout=job.stderr))

    def _processes(self) -> list[int]:
        below_guard = descendants_of(self._guard.pid)
        return below_guard[1:] if self._is_sampled else below_guard

    def exit_code(self) -> int | None:
        return self._guard.poll()

    def ports(self) -> set[int]:
        return ports.ports_of(self._processes(), with_udp=True)

    def shares(self, port: int) -> bool:
        listeners = {name for name, own in ports.listening_sockets().items() if own == port}
        foreign = listeners - ports.open_files(self._processes())
        # One that has just closed its socket is nobody's.
        return bool(foreign) and not foreign.isdisjoint(ports.listening_sockets())

    def accepts(self, port: int) -> bool:
        return ports.accepts(port)

    def usage(self) -> ServerUsage:
        processes = self._processes()
        statuses = [proc_file(pid, "status") for pid in processes]
        cpu = sum(map(_own_cpu, processes))
        cpu += sum(map(_cpu_in_reaped_children, [self._guard.pid, *processes]))
        return ServerUsage(
            cpu=cpu,
            delay=sum(map(_run_queue_delay, processes)),
            rss=sum(map(_peak_memory, statuses)),
            ignores_children=any(map(_ignores_children, statuses)),
        )

    def is_busy(self) -> bool:
        for pid in self._processes():
            for thread in threads_of(pid):
                if stat_fields(proc_file(pid, "task", thread, "stat"))[:1] == [b"R"]:
                    return True
        return False

    def files(self) -> set[str]:
        maps = b"".join(proc_file(pid, "maps") for pid in self._processes())
        return set(map(os.fsdecode, _MAPPED_FILE.findall(maps)))

    def close(self) -> None:
        self._guard.terminate()
        self._guard.wait()
