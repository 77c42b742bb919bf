"""The machine that abstat is running on."""

import contextlib
import functools
import os
import subprocess
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from abstat import _chain
from abstat.machine import addresses, facts
from abstat.machine.accounts import LinuxAccounts
from abstat.machine.chain import Calibration, calibrate
from abstat.machine.forked_peers import fork_peers
from abstat.machine.launcher import NativeLauncher
from abstat.machine.peer import NativePeer
from abstat.machine.ports import free_ports
from abstat.machine.processes import LAUNCHER, Accounts, Job, Launcher, Peer, Server
from abstat.machine.protocol import Machine
from abstat.machine.server import LinuxServer
from abstat.machine.sysfs import Sysfs

_PROBE_CYCLES = 60_000  # about 20 microseconds
_SPIN_TURNS = 8000  # about half a millisecond
_FASTEST_TICK = 1_000_000  # ns


class Linux(Sysfs, Machine):
    """The real machine: its clock and processes, and the cores and sensors that its files show."""

    def __init__(self, root: Path = Path("/")) -> None:
        super().__init__(root)
        self._allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()

    @functools.cached_property
    def chain(self) -> Calibration:
        # Checked on first use, which is on the pinned core: hybrid cores differ in latency.
        return calibrate()

    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def spin(self, seconds: float) -> float:
        end = self.now() + seconds
        multiplies = 0
        while self.now() < end:
            _chain.time_chain(True, _SPIN_TURNS)
            multiplies += _SPIN_TURNS * _chain.LINKS
        return multiplies

    def probe(self) -> float | None:
        if not self.chain.latency:
            return None
        return _chain.probe(self.chain.latency, _PROBE_CYCLES) or None

    def allowed_cpus(self) -> set[int]:
        return set(self._allowed)

    def pin(self, cpus: Collection[int]) -> None:
        if cpus:
            os.sched_setaffinity(0, cpus)

    def can_pin(self, cpu: int) -> bool:
        if not self._allowed:
            return False
        before = os.sched_getaffinity(0)
        try:
            os.sched_setaffinity(0, {cpu})
        except OSError:
            return False
        os.sched_setaffinity(0, before)
        return True

    def interrupts(self) -> float:
        return _chain.interrupted_share(_FASTEST_TICK)

    def facts(self, cpu: int) -> dict[str, str]:
        return facts.facts(self, cpu)

    def remedies(self, cpu: int) -> dict[str, str]:
        return facts.remedies(self, cpu)

    def launcher(self, *, for_hooks: bool = False) -> Launcher:
        return NativeLauncher(self, for_hooks=for_hooks)

    def start_peer(self, job: Job) -> Peer:
        return NativePeer(job)

    def fork_peers(self, parent: Job, jobs: Sequence[Job]) -> list[Peer]:
        return list(fork_peers(parent, jobs))

    def why_no_shared_addresses(self) -> str | None:
        return addresses.why_unavailable()

    def free_ports(self, count: int) -> list[int]:
        return free_ports(count)

    def start_server(self, job: Job) -> Server:
        return LinuxServer(job)

    def accounts(self, pid: int, thread: int) -> Accounts:
        return LinuxAccounts(pid, thread)

    @contextlib.contextmanager
    def loaded(self, cpus: Collection[int]) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for cpu in cpus:
                spinner = stack.enter_context(subprocess.Popen([LAUNCHER, "spin"]))
                stack.callback(spinner.kill)
                os.sched_setaffinity(spinner.pid, [cpu])
            yield
