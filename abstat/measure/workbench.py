"""What the executors of one run share: the machine, a core, a scratch folder and helpers."""

import contextlib
import functools
import tempfile
from collections.abc import Collection
from pathlib import Path
from statistics import fmean

from abstat.machine.cores import place
from abstat.machine.processes import Launcher
from abstat.machine.protocol import RAMP_TIME, Machine
from abstat.measure.hooks import Hooks
from abstat.model.specs import Settings

_SHORTEST_IDLE = 0.003
_FIRST_LOOKS = 20  # two periods of the slowest timer
_STALLED = 0.25  # more than interrupts take: a rare stall, or a clock too slow to read


class Workbench(contextlib.ExitStack):
    def __init__(self, machine: Machine, settings: Settings) -> None:
        super().__init__()
        self.machine, self.show_output = machine, settings.show_output
        self.caller, self.judged = settings.caller, settings.metric
        self.copies: dict[str, str] = {}  # of the inputs that are pipes
        self.placement = place(machine, settings.cpu, self)
        self._began = machine.now()
        self._last_busy = -RAMP_TIME + self._began
        self.sitting_on: Collection[int] = machine.allowed_cpus()
        self.callback(machine.pin, machine.allowed_cpus())
        self._scratch = Path(
            self.enter_context(
                tempfile.TemporaryDirectory(prefix="abstat-", ignore_cleanup_errors=True)
            )
        )
        self.hooks = Hooks(machine, self._scratch, show_output=self.show_output)
        self.callback(self.hooks.close)
        self.callback(self.hooks.leave)
        if self.placement.core is not None:
            self.sit_on(self.placement.cpus)
        self.chain = machine.chain
        self.interrupts = 0.0  # their share of the core's CPU time, which a probe leaves out
        self._interrupted: list[float] = []
        for _ in range(_FIRST_LOOKS):
            self.look_for_interrupts()

    @property
    def may_unpin(self) -> bool:
        """Whether parallel variants can be given more cores than the one that was chosen."""
        return self.placement.automatic and len(self.machine.allowed_cpus()) > 1

    def look_for_interrupts(self) -> None:
        """Add to the estimate. abstat's thread must be on the pinned core."""
        if self.placement.core is not None and (share := self.machine.interrupts()) < _STALLED:
            self._interrupted.append(share)
            self.interrupts = round(fmean(self._interrupted), 4)

    @functools.cached_property
    def launcher(self) -> Launcher:
        return self.enter_context(contextlib.closing(self.machine.launcher()))

    def withheld(self, core: int | None) -> tuple[float, float]:
        """Seconds so far that the hypervisor stole from a core, and that a quota held back."""
        times = None if core is None else self.machine.core_times().get(core)
        return times.steal if times else 0.0, self.machine.throttled()

    def new_folder(self) -> Path:
        """A scratch folder. All have names of one length, so no variant's path is longer."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def elapsed(self) -> float:
        return round(self.machine.now() - self._began, 6)

    def sit_on(self, cpus: Collection[int]) -> None:
        """Move abstat's own thread; to every allowed CPU if none is given."""
        cpus = set(cpus) or self.machine.allowed_cpus()
        if cpus != self.sitting_on:
            self.machine.pin(cpus)
            self.sitting_on = cpus

    def mark_busy(self) -> None:
        self._last_busy = self.machine.now()

    def mark_cold(self) -> None:
        self._last_busy = self.machine.now() - RAMP_TIME

    def warming_time(self) -> float:
        """How long to spin before timing: as long as the core may have idled, up to a full ramp."""
        idle = self.machine.now() - self._last_busy
        return min(idle, RAMP_TIME) if idle > _SHORTEST_IDLE else 0.0
