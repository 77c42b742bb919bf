"""A machine and an executor on virtual time, so that the truth is known and tests take no time."""

import bisect
import contextlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from abstat.machine.chain import Calibration
from abstat.machine.sysfs import Sysfs
from abstat.measure.executor import Observation
from abstat.measure.scheduler import Scheduler
from abstat.model.plan import Plan
from abstat.model.record import Benchmark, Block, Metric, Variant
from abstat.session import conclude, unsettled

# A laptop core's medians over a minute, as measured by Akiki.
PHASE_ENDS = (0.5, 10, 20, 30, 40, 50, 60)
PHASE_MHZ = (3894, 3844, 3400, 3400, 4102, 4140, 4123)
PHASE_TURNS = (966.6, 959.4, 849.0, 845.0, 1013.9, 1026.5, 1027.1)


def phase(time):
    return min(bisect.bisect_right(PHASE_ENDS, time), len(PHASE_ENDS) - 1)


def laptop_ghz(time):
    return 4 * PHASE_TURNS[phase(time)] / 1e3


class SimulatedSysfs(Sysfs):
    def __init__(self, read_sensors):
        super().__init__(Path("/nonexistent"))
        self.read_sensors = read_sensors

    def sensors(self, cpu):
        return self.read_sensors()


class SimulatedMachine:
    chain = Calibration(3)

    def __init__(self, ghz=lambda time: 3.0, sensors=lambda time: {}, load_costs=0.0):
        self.time = 0.0
        self._ghz, self._load_costs, self._speed = ghz, load_costs, 1.0
        self.sysfs = SimulatedSysfs(lambda: sensors(self.time))

    def now(self):
        return self.time

    def sleep(self, seconds):
        """An idle core's history does not matter here, so the clock's script waits too."""

    def probe(self, cycles=0):
        return self._ghz(self.time) * self._speed

    def interrupts(self):
        return 0.0

    def spin(self, seconds):
        cycles = self.probe() * 1e9 * seconds
        self.time += seconds
        return cycles / self.chain.latency

    @contextlib.contextmanager
    def loaded(self, cpus):
        self._speed = 1 - self._load_costs
        yield
        self._speed = 1.0

    def allowed_cpus(self):
        return {0, 1}

    def pin(self, cpus, pid=0):
        pass


@dataclass
class SimulatedExecutor:
    """Each variant costs some cycles, times what `noise(time)` gives, at the machine's clock."""

    machine: SimulatedMachine
    cycles: tuple
    noise: object = lambda time: 1.0
    name: str = "simulated"
    own_clock: tuple | None = None  # by how much each variant scales the clock
    lost: object = lambda time: 0.0  # the share of the core that other work takes
    probed: bool = True
    order: list = field(default_factory=list)

    @property
    def variant_count(self):
        return len(self.cycles)

    def start(self, budget, rounds):
        pass

    def run_block(self, variant):
        start = self.machine.time
        ghz = self.machine.probe() * (self.own_clock[variant] if self.own_clock else 1)
        cpu = self.cycles[variant] * self.noise(start) / (ghz * 1e9)
        wall = cpu / (1 - self.lost(start))
        self.machine.time += wall
        self.order.append(variant)
        if not self.probed:
            return Block({"wall": (wall,)})
        signals = {"ghz": ghz, "span": wall, "lost": wall - cpu}
        return Block({"wall": (wall,), "cpu": (cpu,)}, start=start, signals=signals)

    def run_round(self, round):
        return [Observation(self.name, variant, self.run_block(variant)) for variant in round.order]

    def can_pause(self):
        return True

    def review(self, benchmarks):
        pass

    def describe(self):
        variants = tuple(Variant(name) for name in "abcdefgh"[: self.variant_count])
        metrics = {name: Metric("s") for name in ("wall", "cpu")[: 1 + self.probed]}
        return [Benchmark(self.name, variants, metrics, mode="commands", cpus=(1,))], []


def normal_noise(seed, size):
    rng = np.random.default_rng(seed)
    return lambda time: 1 + size * rng.standard_normal()


def simulate(*executors, **plan):
    """The real scheduler, analysis and gate, on simulated executors."""
    plan = Plan(**{"seed": 1, **plan})
    keep_going = unsettled if plan.sequential else None
    return conclude(Scheduler(executors, plan, executors[0].machine, keep_going).run())


def by_metric(report):
    return {comparison.metric: comparison for comparison in report.comparisons}
