"""What the executors of one run share: the machine, a core, a scratch folder and the hooks."""

import contextlib
import functools
import math
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from abstat.machine.cores import place
from abstat.machine.footprint import Footprints
from abstat.machine.processes import Launcher, Watchlist
from abstat.machine.protocol import Machine
from abstat.measure.hooks import Hooks
from abstat.measure.progress import Listeners
from abstat.model.pacing import Pacing
from abstat.model.specs import BenchmarkSpec, Settings


class Withheld(NamedTuple):
    """Seconds so far in which abstat's children were not allowed to run."""

    steal: float  # by the hypervisor, from one core
    throttled: float  # by a CPU quota


class RunContext(contextlib.ExitStack):
    """Holds a core and a scratch folder for one run. Closing it undoes set-ups and frees both."""

    def __init__(
        self, machine: Machine, settings: Settings, pacing: Pacing, listeners: Listeners
    ) -> None:
        super().__init__()
        self.machine = machine
        self.settings = settings
        self.pacing = pacing
        self.announce = listeners.announce
        self.warn = listeners.warn
        self.activity = listeners.activity
        self.footprints: Mapping[str, Footprints] = {}  # by row, where the survey has traced it
        self.watchlist = Watchlist()  # for traced runs
        self.piped_inputs: dict[str, str] = {}  # the copy of each --input that is a pipe
        self.placement = place(machine, settings.cpu, self, pacing.load_watch)
        self._began = machine.now()
        self._last_busy = -math.inf
        self._own_cpus: Collection[int] = machine.allowed_cpus()
        self.callback(machine.pin, machine.allowed_cpus())
        scratch = tempfile.TemporaryDirectory(prefix="abstat-", ignore_cleanup_errors=True)
        self._scratch = Path(self.enter_context(scratch))
        self.hooks = Hooks(machine, self._scratch, show_output=settings.show_output)
        self.callback(self.hooks.close)
        self.callback(self.hooks.leave)
        if self.placement.core is not None:
            self.pin_self(self.placement.cpus)
        self.chain = machine.chain
        self.interrupts = 0.0  # their share of the core's CPU time, which a probe leaves out
        self._interrupt_shares: list[float] = []
        for _ in range(pacing.interrupt_polls):
            self.time_interrupts()

    @property
    def may_unpin(self) -> bool:
        """Whether parallel variants can be given more cores than the one that was chosen."""
        return self.placement.automatic and len(self.machine.allowed_cpus()) > 1

    @functools.cached_property
    def launcher(self) -> Launcher:
        """What runs the timed commands. It starts when it is first needed."""
        return self.enter_context(contextlib.closing(self.machine.launcher()))

    def judged_metrics(self, spec: BenchmarkSpec) -> tuple[str, ...]:
        """The metrics that the user named for this benchmark, if any."""
        return spec.metric or self.settings.metric

    def patience_for(self, spec: BenchmarkSpec) -> float | None:
        """Seconds for which a suite's row may keep the others waiting, when it is first run."""
        if spec.timeout or spec.size == 1 or self.settings.blocks:
            return None
        share = self.pacing.open_ended_budget
        if self.settings.max_time:
            share = self.settings.max_time / spec.size
        return max(self.pacing.least_patience, self.pacing.patience_in_shares * share)

    def time_interrupts(self) -> None:
        """Improve the estimate of `interrupts`. abstat's thread must be on the pinned core."""
        if self.placement.core is None:
            return
        share = self.machine.interrupts()
        if share < self.pacing.stalled_share:
            self._interrupt_shares.append(share)
            self.interrupts = round(fmean(self._interrupt_shares), 4)

    def withheld(self, core: int | None) -> Withheld:
        """The time that has been kept from this core, or from no one core if it is None."""
        steal = 0.0
        if core is not None and (times := self.machine.core_times().get(core)):
            steal = times.steal
        return Withheld(steal, self.machine.throttled())

    def new_folder(self) -> Path:
        """A scratch folder. All have names of one length, so no variant's path is longer."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def elapsed(self) -> float:
        """Seconds since the run began, as a block records its start."""
        return round(self.machine.now() - self._began, 6)

    def pin_self(self, cpus: Collection[int]) -> None:
        """Move abstat's own thread to these CPUs, or to all that are allowed if none is given."""
        cpus = set(cpus) or self.machine.allowed_cpus()
        if cpus != self._own_cpus:
            self.machine.pin(cpus)
            self._own_cpus = cpus

    def mark_busy(self) -> None:
        """Note that the pinned core has been working until now."""
        self._last_busy = self.machine.now()

    def mark_warmed_so_far(self) -> None:
        """Note that abstat itself has kept the pinned core busy since the run began."""
        ramp_left = max(0.0, self.pacing.ramp_time - self.elapsed())
        self._last_busy = self.machine.now() - ramp_left

    def warming_time(self) -> float:
        """How long to spin before timing: as long as the core may have idled, up to a full ramp."""
        idle = self.machine.now() - self._last_busy
        if idle <= self.pacing.shortest_idle:
            return 0.0
        return min(idle, self.pacing.ramp_time)
