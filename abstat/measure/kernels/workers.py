"""Handles on kernels that are ready to be timed: in a worker process, or in this one."""

import contextlib
import os
import select
import signal
import subprocess
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from abstat.errors import AbstatError
from abstat.machine import launcher
from abstat.measure.failures import describe_exit, tail
from abstat.measure.kernels import timer as worker
from abstat.measure.kernels.sources import Loadable
from abstat.units import printable, quantity


class Timing(NamedTuple):
    """Seconds, for all the calls together."""

    wall: float
    cpu: float
    lost: float
    helpers: float  # CPU time in other threads


class Worker(Protocol):
    def move(self, cpus: Collection[int]) -> None:
        """Pin all its threads."""

    def wait_until_loaded(self) -> float:
        """The time of the kernel's first call."""

    def time(self, calls: int, *, empty: bool = False) -> Timing:
        """Time the kernel, or the loop with nothing in it."""

    def close(self) -> None: ...


class LocalWorker:
    def __init__(self, function: Callable[[], object]) -> None:
        self._loop, self._first_call, self._empty = worker.load_callable(function, "", {})

    def move(self, cpus: Collection[int]) -> None:
        """It is abstat's own thread, which is pinned already."""

    def wait_until_loaded(self) -> float:
        return self._first_call

    def time(self, calls: int, *, empty: bool = False) -> Timing:
        return Timing(*worker.timed(self._empty if empty else self._loop, calls))

    def close(self) -> None:
        """It stays loaded: one process has one layout, however often it is replaced."""


class ProcessWorker:
    """Inherits the affinity of the thread that starts it, and dies with abstat."""

    def __init__(
        self, loadable: Loadable, env: Mapping[str, str], log: Path | None, timeout: float
    ) -> None:
        self._name, self._log, self._timeout = printable(loadable.kernel.name), log, timeout
        place = loadable.kernel.place
        requests, self._requests = os.pipe()
        self._replies, replies = os.pipe()
        argv = [*loadable.program, str(requests), str(replies), *loadable.arguments()]
        with open(launcher.DISCARD, "wb") as discard, open(log or os.devnull, "wb") as errors:
            self._process = subprocess.Popen(
                [launcher.PROGRAM, "exec", *argv],
                cwd=place.directory or None,
                env={**env, **place.env},
                stdin=subprocess.DEVNULL,
                stdout=discard if log else 2,
                stderr=errors if log else 2,
                pass_fds=(requests, replies),
                process_group=0,
            )
        os.close(requests)
        os.close(replies)
        self._poller = select.poll()
        self._poller.register(self._replies, select.POLLIN)

    def move(self, cpus: Collection[int]) -> None:
        for thread in Path(f"/proc/{self._process.pid}/task").glob("*"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cpus)

    def wait_until_loaded(self) -> float:
        return self._reply()[0]

    def _reply(self) -> list[float]:
        if not self._poller.poll(min(self._timeout * 1e3, 2**31 - 1)):
            raise AbstatError(
                f"{self._name} hung: no answer in {quantity(self._timeout, 's')} (see --timeout)"
            )
        if reply := os.read(self._replies, 256):
            return [float(word) for word in reply.split()]
        try:
            ending = describe_exit(self._process.wait(self._timeout))
        except subprocess.TimeoutExpired:
            ending = "closed its pipe to abstat"
        raise AbstatError(f"the worker for {self._name} {ending}{tail(self._log or '')}")

    def time(self, calls: int, *, empty: bool = False) -> Timing:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._requests, b"%d" % (-calls if empty else calls))
        return Timing(*self._reply())

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        os.close(self._requests)
        os.close(self._replies)
