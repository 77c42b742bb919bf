"""The machine seam: time, probes, affinity and sensors."""

import contextlib
import os
import time
from collections.abc import Collection, Iterator
from typing import Protocol

from abstat import _chain
from abstat.measure.chain import Calibration, calibrate
from abstat.measure.sysfs import Sysfs

PROBE_CYCLES = 60_000  # about 20 microseconds
RAMP_TIME = 0.15  # an idle core takes up to this long to reach its working frequency


class Machine(Protocol):
    sysfs: Sysfs

    @property
    def chain(self) -> Calibration: ...

    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...

    def spin(self, seconds: float) -> None:
        """Keep the core busy."""

    def probe(self, cycles: int = PROBE_CYCLES) -> float | None:
        """The frequency in GHz of the core that this thread is on."""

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

    def spin(self, seconds: float) -> None:
        end = self.now() + seconds
        while self.now() < end:
            _chain.time_chain(True, 2000)

    def probe(self, cycles: int = PROBE_CYCLES) -> float | None:
        latency = self.chain.latency
        return (_chain.probe(latency, cycles) or None) if latency else None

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
