"""A machine on virtual time, so that the truth is known and tests take no time.

The real scheduler, executors, analysis and command line all run on it. Only the processes are
made up: a command is a function that gives its next run's Work, and a kernel one that gives the
seconds taken by a range of its calls.
"""

import bisect
import contextlib
import itertools
import json
import random
from dataclasses import dataclass

import numpy as np
from support import SHORT_LIVES

from abstat.machine.chain import Calibration
from abstat.machine.linux import Linux
from abstat.machine.processes import Account, Request, Run
from abstat.machine.protocol import Core, CoreTime, Machine, Sensors
from abstat.model.specs import CommandSpec, CommandVariant, KernelSpec, KernelVariant, Settings
from abstat.session import Session

GHZ = 3.0  # the clock at which costs are stated
NAMES = "abcdefgh"

# A laptop core's medians over a minute, as measured by Akiki.
PHASE_ENDS = (0.5, 10, 20, 30, 40, 50, 60)
PHASE_MHZ = (3894, 3844, 3400, 3400, 4102, 4140, 4123)
PHASE_TURNS = (966.6, 959.4, 849.0, 845.0, 1013.9, 1026.5, 1027.1)


def steady(seconds):
    """A kernel whose every call costs the same."""
    return lambda first, calls: seconds * calls


def phase(time):
    return min(bisect.bisect_right(PHASE_ENDS, time), len(PHASE_ENDS) - 1)


def laptop_ghz(time):
    return 4 * PHASE_TURNS[phase(time)] / 1e3


def normal_noise(seed, size):
    rng = random.Random(seed)
    return lambda time: rng.gauss(1, size)


@dataclass
class Work:
    """One run: it computes, then computes on two threads, then sleeps. All are in seconds."""

    alone: float
    threaded: float = 0.0
    sleep: float = 0.0
    clock: float = 1.0  # by how much it scales the core's frequency
    rss: int = 1_000_000
    faults: int = 100
    status: int = 0
    when_sliced: object = None  # given the turn's length, the Work that it is beside others


class SimulatedLauncher:
    def __init__(self, machine):
        self.machine, self.cores = machine, 2

    def pin(self, cpus):
        self.cores = len(cpus)

    def close(self):
        pass

    def watch(self, job, patience, timeout):
        self.run(Request([job]))
        return self.machine.footprint(job)

    def run(self, request):
        machine, runs = self.machine, []
        machine.time += request.warm
        for _ in range(request.runs):
            # Jobs that take turns meet the same noise.
            slowness = machine.noise(machine.time)
            jobs = range(len(request.jobs))
            runs += [machine.distort(self._run(request, index, slowness)) for index in jobs]
            if any(run.status for run in runs):
                break
        return runs

    def _run(self, request, index, slowness):
        machine, job, sliced = self.machine, request.jobs[index], len(request.jobs) > 1
        work = machine.work_of(job)
        if sliced:
            work = work.when_sliced(request.turn) if work.when_sliced else work
            slowness *= machine.rng.normal(1, 0.002)
        ghz = machine.probe() * work.clock
        alone, threaded = (cost * slowness * GHZ / ghz for cost in (work.alone, work.threaded))
        lost_alone, lost_threaded = machine.taken(alone, 1), machine.taken(threaded, 2)
        sharing = self.cores == 1
        # A sleep goes on during the other jobs' turns.
        sleep = work.sleep / len(request.jobs)
        ends = list(
            itertools.accumulate(
                (alone + lost_alone, (threaded if sharing else threaded / 2) + lost_threaded, sleep)
            )
        )
        machine.spend(ends[2], idle=sleep)
        seen = self._wakes(request, ends)
        pauses = sum(seen)
        swaps = int(threaded / 0.003) if sharing else 0
        delay = lost_alone + lost_threaded + (threaded / 2 if sharing else 0)
        return Run(
            job=index,
            status=work.status << 8,
            turns=round(1e9 * ends[2]),
            delay=round(1e9 * delay),
            ran=round(1e9 * (alone + threaded / 2)),
            asleep=round(1e9 * seen[2] * request.turn) if request.look else 0,
            probing=1000 * (request.latency > 0),
            hz=round(1e9 * ghz) if request.latency else 0,
            pauses=pauses,
            looks=pauses if request.look else 0,
            looks_awake=seen[0] + seen[1] if request.look else 0,
            looks_crowded=seen[1] if request.look else 0,
            busiest_ran=round(1e9 * (alone + threaded / 2)),
            busiest_delay=round(1e9 * delay),
            user=round(1e9 * (alone + threaded)),
            rss=work.rss,
            sleeps=1 + (threaded > 0) + (sleep > 0) + (pauses if sliced else 0),
            preemptions=swaps + (seen[0] + seen[1] if sharing else 0),
            minor_faults=work.faults,
        )

    def _wakes(self, request, ends):
        """How often the launcher wakes in each part of a run."""
        offset = self.machine.rng.random()
        wakes = [int(end / request.turn + offset) for end in (0, *ends)]
        return [later - earlier for earlier, later in itertools.pairwise(wakes)]


class SimulatedWorker:
    """It speaks the workers' protocol, and keeps the accounts that Linux would.

    A kernel is one cost function. A suite is a dict of them, by row.
    """

    def __init__(self, machine):
        self.machine = machine
        self.pid = len(machine.workers)
        machine.workers.append(self)
        machine.time += 0.02
        self.replies = [{"protocol": 1, "pid": self.pid}]
        self.requests = []
        self.account = Account(0.0, 0.0, 0.0, 0, is_asleep=True)

    def send(self, line):
        request = json.loads(line)
        self.requests.append(request)
        self.replies.append(getattr(self, f"on_{request['request']}")(request))

    def receive(self, timeout):
        return json.dumps(self.replies.pop(0)).encode()

    def on_load(self, request):
        self.source = request["source"]
        costs = self.machine.kernels[self.source]
        self.costs = costs if isinstance(costs, dict) else {"": costs}
        return {"rows": [{"key": key, "name": key} for key in self.costs]}

    def on_enter(self, request):
        self.cost = self.costs[request["row"]]
        self.calls = 1
        self.layout = self.machine.rng.normal(1, self.machine.layout_noise)
        return {"first_call": self.cost(0, 1)}

    def on_time(self, request):
        machine, calls = self.machine, request["calls"]
        cpu = 1e-9 * calls
        if not request["empty"]:
            cpu = self.cost(self.calls, calls) * self.layout * machine.noise(machine.time)
            self.calls += calls
        lost = machine.taken(cpu, 1)
        machine.spend(cpu + lost + 20e-6)
        ran, _, delay, sleeps, _ = self.account
        self.account = Account(ran + cpu, ran + cpu, delay + lost, sleeps + 1, is_asleep=True)
        return {"wall": cpu + lost, "cpu": cpu}

    def on_try(self, request):
        return self.machine.trials.get(self.source, {})

    def on_leave(self, request):
        return {}

    on_stop = on_leave

    def exit_code(self, timeout):
        return 0

    def read(self):
        return self.account

    def had_children(self):
        return False

    def pin(self, cpus):
        pass

    def close(self):
        pass


class SimulatedMachine(Machine):
    """`neighbour(time)` is the share of the core that other work takes from a single thread."""

    chain = Calibration(3)

    def __init__(
        self,
        *programs,
        kernels=(),
        ghz=lambda time: GHZ,
        noise=lambda time: 1.0,
        neighbour=lambda time: 0.0,
        sensors=lambda time: Sensors(),
        layout_noise=0.0,
        load_costs=0.0,
        seed=1,
    ):
        self.programs = {f"./{name}": p for name, p in zip(NAMES, programs, strict=False)}
        self.kernels = dict(zip(NAMES, kernels, strict=False))
        self.noise, self.neighbour, self.layout_noise = noise, neighbour, layout_noise
        self.rng = np.random.default_rng(seed)
        self.time = self._idle = 0.0
        self.workers = []
        self.trials = {}  # what a kernel's first worker says of it
        self.log = []  # the jobs that were run
        self._ghz, self._sensors, self._load_costs, self._speed = ghz, sensors, load_costs, 1.0

    def footprint(self, job):
        """Unless a test gives one, commands cannot be traced, and so are sliced only on request."""

    def free_memory(self):
        return 1_000_000_000

    def distort(self, run):
        """A test may replace this, for a kernel whose accounts are different."""
        return run

    def work_of(self, job):
        """A program is seconds of computing, or Work, or a function of its job giving either."""
        program = self.programs.get(job.argv[0], 0.0005)
        if job.argv[0] in self.programs:
            self.log.append(job)
        work = program(job) if callable(program) else program
        return work if isinstance(work, Work) else Work(work)

    def taken(self, computing, threads):
        """What the neighbour takes meanwhile, in bursts of 2 ms, with an equal thread's weight."""
        share = self.neighbour(self.time)
        if not share or not computing:
            return 0.0
        return 0.002 * self.rng.poisson(computing * share / (1 - share) / threads / 0.002)

    def spend(self, seconds, idle=0.0):
        self._idle += idle * max(0.0, 1 - 2 * self.neighbour(self.time))
        self.time += seconds

    def now(self):
        return self.time

    def sleep(self, seconds):
        """An idle core's history does not matter here, so the clock's script waits too."""

    def spin(self, seconds):
        cycles = self.probe() * 1e9 * seconds
        self.time += seconds
        return cycles / self.chain.latency

    def probe(self):
        return self._ghz(self.time) * self._speed

    def allowed_cpus(self):
        return {0, 1}

    def core(self, cpu):
        return Core()

    def pin(self, cpus):
        pass

    def can_pin(self, cpu):
        return False

    def claim(self, cpu):
        return lambda: None

    def core_times(self):
        return {1: CoreTime(round(self.time - self._idle, 2), round(self._idle, 2), 0.0)}

    def has_other_work(self):
        return True

    def throttled(self):
        return 0.0

    def interrupts(self):
        return 0.0

    def sensors(self, cpu):
        return self._sensors(self.time)

    def facts(self, cpu):
        return {"cpu": "simulated"}

    def remedies(self, cpu):
        return {}

    def has_counters(self):
        return False

    def launcher(self, *, for_hooks=False):
        """Hooks and builds are untimed, so they really run."""
        if not for_hooks:
            return SimulatedLauncher(self)
        launcher = Linux().launcher(for_hooks=True)
        launcher.pin = lambda cpus: None
        return launcher

    def start_peer(self, job):
        return SimulatedWorker(self)

    def fork_peers(self, parent, jobs):
        return [self.start_peer(job) for job in jobs]

    def why_no_shared_addresses(self):
        return None

    def accounts(self, pid, thread):
        return self.workers[pid]

    @contextlib.contextmanager
    def loaded(self, cpus):
        self._speed = 1 - self._load_costs
        yield
        self._speed = 1.0


def simulate(machine, pacing=SHORT_LIVES, **settings):
    """The Report on a comparison of all the machine's programs, or of its kernels."""
    own = {key: settings.pop(key) for key in [*settings] if key not in Settings.model_fields}
    if machine.kernels:
        variants = [KernelVariant(text=name) for name in machine.kernels]
        spec = KernelSpec(name="kernel", named=False, variants=variants, **own)
    else:
        variants = [
            CommandVariant(text=text, name=text[2:], base_env={}) for text in machine.programs
        ]
        spec = CommandSpec(name="compare", named=False, variants=variants, **own)
    return Session(machine, Settings(**{"seed": 1, **settings}), pacing=pacing).measure([spec])


def by_metric(report):
    return {comparison.metric: comparison for comparison in report.comparisons}


def codes(report):
    return [caveat.code for caveat in report.caveats]
