"""The executor for functions: blocks of about a millisecond, in sets of workers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from abstat.measure.executor import FEWEST_UNITS, Executor, Observation, Round, benchmark_of
from abstat.measure.hooks import stage_of
from abstat.measure.kernels.workers import Agency, Worker
from abstat.measure.workbench import Workbench
from abstat.model.metrics import METRICS
from abstat.model.record import Benchmark, Block, Conditions
from abstat.model.specs import KernelSpec

BLOCK_TIME = 0.6e-3
_SHORTEST_BLOCK, _LONGEST_BLOCK = 50e-6, 50e-3
_SET_TIME, _SET_ROUNDS = 0.02, 20
_WARM_WINDOW, _LONGEST_WARMUP = 0.03, 2.0
# Speed on a shared machine wanders by tens of percent, so only more than that is a kernel warming.
_STILL_WARMING = 1.5
_METRICS = {
    "wall": METRICS["wall"].metric(),
    "cpu": METRICS["cpu"].metric("process CPU clock"),
}


@dataclass(frozen=True)
class _Pace:
    per_call: float
    cost: float  # of one call with whatever surrounds it, such as making fresh input
    settling_calls: int  # how many it takes a new worker to reach that speed


class WorkerSets(Executor):
    """All variants' workers are replaced together, and each such set is one sample."""

    def __init__(self, spec: KernelSpec, bench: Workbench) -> None:
        self.spec, self._bench, self._work = spec, bench, spec.work
        self.notes = []
        self._agencies = [Agency(variant, spec, bench) for variant in spec.variants]
        self._calls = spec.runs_per_block or 0
        self._workers: dict[int, Worker] = {}
        self._first_calls: list[list[float]] = [[] for _ in spec.variants]
        self._paces: list[_Pace] = []
        self._floor: float | None = None
        self._group = -1
        self._rounds_left, self._set_ends = math.inf, math.inf
        bench.callback(self._retire)

    def start(self, budget: float | None, rounds: int | None) -> list[Observation]:
        self._longest_set = math.inf if budget is None else budget / (2 * FEWEST_UNITS)
        self._rounds_per_set = (
            math.inf if rounds is None else max(1, min(_SET_ROUNDS, rounds // FEWEST_UNITS))
        )
        for variant in range(len(self.spec.variants)):
            self._hire([variant], {})
            self._paces.append(self._find_pace(self._workers[variant]))
        if not self._calls:
            fitting = BLOCK_TIME / fmean(pace.per_call for pace in self._paces)
            resolvable = _SHORTEST_BLOCK / min(pace.per_call for pace in self._paces)
            bearable = _LONGEST_BLOCK / max(pace.cost for pace in self._paces)
            self._calls = max(1, round(min(max(fitting, resolvable), bearable)))
        calls = max(100, min(self._calls, 10_000))
        self._floor = max(
            min(worker.time(calls, empty=True).wall for _ in range(5)) / calls
            for worker in self._workers.values()
        )
        self._retire()
        return []

    def _hire(self, variants: Sequence[int], env: Mapping[str, str]) -> None:
        """Start workers side by side, since starting is half the cost of a set.

        Each loads on a single core, so that a library sizes its thread pool as it will be timed.
        """
        cpus, spare = self._bench.placement.cpus, self._bench.placement.spare
        for position, variant in enumerate(variants):
            self._enter(variant)
            self._workers[variant] = self._agencies[variant].hire(env)
            if position < min(len(spare), len(variants) - 1):
                self._workers[variant].pin([spare[position]])
        for variant in variants:
            self._first_calls[variant].append(self._workers[variant].wait_until_loaded())
            if spare:
                self._workers[variant].pin(cpus)

    def _enter(self, variant: int) -> None:
        self._bench.hooks.enter(self.spec.variants[variant], self.spec.shell)
        self._bench.sit_on(self._bench.placement.cpus)

    def _retire(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _find_pace(self, worker: Worker) -> _Pace:
        """Call a kernel until it stops getting faster."""
        now = self._bench.machine.now
        began, calls, made = now(), 1, 0
        history: list[tuple[int, float]] = []
        best = cost = math.inf
        while True:
            before, window_ends = best, now() + _WARM_WINDOW
            while True:
                start = now()
                per_call = max(worker.time(calls).wall / calls, 1e-10)
                spent = now() - start
                history.append((made, per_call))
                made, best, cost = made + calls, min(best, per_call), min(cost, spent / calls)
                calls = max(1, min(8 * calls, round(calls * BLOCK_TIME / max(spent, 1e-9))))
                if now() >= window_ends:
                    break
            if before < _STILL_WARMING * best or now() - began > _LONGEST_WARMUP:
                break
        settling = next(made for made, per_call in history if per_call < _STILL_WARMING * best)
        return _Pace(best, cost, settling)

    def _new_set(self, round: Round) -> None:
        machine = self._bench.machine
        began = machine.now()
        env = {**round.padding, "PYTHONHASHSEED": str(round.draw)}
        staged = any(map(stage_of, self.spec.variants))
        for together in [[variant] for variant in round.order] if staged else [list(round.order)]:
            self._hire(together, env)
        self._bench.look_for_interrupts()
        for variant in round.order:
            self._enter(variant)
            self._settle(self._workers[variant], self._paces[variant])
        self._group += 1
        self._rounds_left = self._rounds_per_set
        # More sets are worth more than longer ones, until starting them takes most of the time.
        length = min(max(_SET_TIME, (machine.now() - began) / 2), self._longest_set)
        self._set_ends = machine.now() + length

    def _settle(self, worker: Worker, pace: _Pace) -> None:
        remaining = pace.settling_calls + (self._calls if pace.cost < _LONGEST_BLOCK else 0)
        while remaining > 0:
            worker.time(self._calls)
            remaining -= self._calls

    def _run_block(self, variant: int) -> Block:
        bench = self._bench
        self._enter(variant)
        start = bench.elapsed()
        timing = self._workers[variant].time(self._calls)
        ghz = bench.machine.probe() if bench.placement.core is not None else None
        conditions = Conditions(
            span=timing.wall,
            lost=timing.lost,
            interrupts=bench.interrupts,
            crowded=float(timing.helpers > 0),
            ghz=ghz,
        )
        return Block(
            {"wall": (timing.wall / self._calls,), "cpu": (timing.cpu / self._calls,)},
            runs=self._calls,
            group=self._group,
            start=start,
            conditions=conditions,
        )

    def run_round(self, round: Round) -> list[Observation]:
        if not self._workers:
            self._new_set(round)
        observations = [Observation(v, self._run_block(v)) for v in round.order]
        self._rounds_left -= 1
        if self._rounds_left <= 0 or self._bench.machine.now() >= self._set_ends:
            self._retire()
        return observations

    def can_pause(self) -> bool:
        return not self._workers

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        placement, no_cycles = self._bench.placement, self._bench.chain.problem
        if placement.core is None:
            no_cycles = "the chain speaks for one core, and the kernels were not pinned to one"
        warmups = [
            Observation(variant, Block({}, conditions=Conditions(first=min(times)), aside="warmup"))
            for variant, times in enumerate(self._first_calls)
        ]
        benchmark = replace(
            benchmark_of(self.spec, [*warmups, *observations]),
            metrics=_METRICS,
            mode="kernels",
            cpus=placement.cpus,
            no_cycles=no_cycles,
            floor=self._floor,
            work=self._work,
        )
        return [benchmark]
