"""The machine seam: time, probes, affinity and sensors."""

import contextlib
import os
import subprocess
import time
from collections.abc import Collection, Iterator
from typing import Protocol

from abstat import _chain
from abstat.machine import launcher
from abstat.machine.chain import Calibration, calibrate
from abstat.machine.sysfs import Sysfs

PROBE_CYCLES = 60_000  # about 20 microseconds
_SPIN_TURNS = 8000  # about half a millisecond
_FASTEST_TICK = 1_000_000  # ns
RAMP_TIME = 0.15  # an idle core takes up to this long to reach its working frequency


class Machine(Protocol):
    sysfs: Sysfs

    @property
    def chain(self) -> Calibration: ...

    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...

    def spin(self, seconds: float) -> float:
        """Run the chain for about this long, and return how many multiplies were done."""

    def loaded(self, cpus: Collection[int]) -> contextlib.AbstractContextManager[None]:
        """Keep these other cores busy."""

    def probe(self, cycles: int = PROBE_CYCLES) -> float | None:
        """The frequency in GHz of the core that this thread is on."""

    def interrupts(self) -> float:
        """Spin for a millisecond, and return the share of its CPU time that interrupts took."""

    def allowed_cpus(self) -> set[int]:
        """Empty where the system cannot pin."""

    def pin(self, cpus: Collection[int], pid: int = 0) -> None: ...


class Host:
    """The real machine."""

    def __init__(self, sysfs: Sysfs | None = None) -> None:
        self.sysfs = sysfs or Sysfs()
        self._allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
        self._chain: Calibration | None = None

    @property
    def chain(self) -> Calibration:
        # Checked on first use, which is on the pinned core: hybrid cores differ in latency.
        self._chain = self._chain or calibrate()
        return self._chain

    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def spin(self, seconds: float) -> float:
        end, multiplies = self.now() + seconds, 0
        while self.now() < end:
            _chain.time_chain(True, _SPIN_TURNS)
            multiplies += _SPIN_TURNS * _chain.LINKS
        return multiplies

    @contextlib.contextmanager
    def loaded(self, cpus: Collection[int]) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for cpu in cpus:
                spinner = stack.enter_context(subprocess.Popen([launcher.PROGRAM, "spin"]))
                stack.callback(spinner.kill)
                self.pin([cpu], spinner.pid)
            yield

    def probe(self, cycles: int = PROBE_CYCLES) -> float | None:
        latency = self.chain.latency
        return (_chain.probe(latency, cycles) or None) if latency else None

    def interrupts(self) -> float:
        return _chain.interrupted_share(_FASTEST_TICK)

    def allowed_cpus(self) -> set[int]:
        return set(self._allowed)

    def pin(self, cpus: Collection[int], pid: int = 0) -> None:
        if cpus:
            os.sched_setaffinity(pid, cpus)


@contextlib.contextmanager
def pinned(machine: Machine, cpus: Collection[int]) -> Iterator[None]:
    """Run this thread on `cpus`, and afterwards on all that are allowed."""
    machine.pin(cpus)
    try:
        yield
    finally:
        machine.pin(machine.allowed_cpus())
