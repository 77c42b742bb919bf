"""The workers that are alive, one for each variant, and the blocks that they run."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from abstat.machine.sampling import Profile
from abstat.measure.executor import Observation, Round, benchmark_of, draw_rounds
from abstat.measure.hooks import stage_of
from abstat.measure.kernels.audition import (
    BLOCK_TIME,
    Audition,
    audition,
    check_same_values,
    remarks,
)
from abstat.measure.kernels.workers import Supplier, Timing, Worker
from abstat.measure.workbench import Workbench
from abstat.model import caveats
from abstat.model.metrics import METRICS
from abstat.model.record import Benchmark, Block, Caveat, Conditions
from abstat.model.specs import KernelSpec

_SHORTEST_BLOCK, _LONGEST_BLOCK = 50e-6, 50e-3
_SAMPLED_ROUND = 0.02  # seconds: long enough that its edges hold few samples
_CPU_CLOCK = "process CPU clock"


def variables_for(round: Round) -> dict[str, str]:
    return {**round.padding, "PYTHONHASHSEED": str(round.draw)}


class Crew:
    def __init__(self, spec: KernelSpec, bench: Workbench, agencies: Sequence[Supplier]) -> None:
        self._spec, self._bench, self._agencies = spec, bench, agencies
        self._weighs = "allocation" in (spec.metric or bench.judged)
        self._allocations: dict[int, float] = {}
        self._workers: dict[int, Worker] = {}
        self._auditions: list[Audition] = []
        self._accountable = True  # all the time that other work takes can be proven
        self.first_calls: list[list[float]] = [[] for _ in spec.variants]
        self.calls = spec.runs_per_block or 0  # in each block
        self.cpus: tuple[int, ...] = ()
        self.hiring_time = 0.0
        self.floor: float | None = None
        self.notes: list[Caveat] = []
        bench.callback(self.retire)

    @property
    def round_time(self) -> float:
        """What the auditions lead one to expect."""
        return self.calls * sum(found.cost for found in self._auditions)

    def audition(self) -> None:
        """Unpinned, since a library that is loaded on one core starts no threads."""
        now, same_output = self._bench.machine.now, self._spec.same_output
        for variant, agency in enumerate(self._agencies):
            self._enter(variant)
            began = now()
            worker = self._workers[variant] = agency.hire({}, "keep" if same_output else "trial")
            first_call = worker.wait_until_loaded()
            self.hiring_time += now() - began
            self._auditions.append(audition(worker, first_call, now))
            self.first_calls[variant].append(self._auditions[-1].first_call.seconds)
        if same_output:
            check_same_values(self._spec, self._workers, self._bench.new_folder())
        if not self.calls:
            fitting = BLOCK_TIME / fmean(found.per_call for found in self._auditions)
            resolvable = _SHORTEST_BLOCK / min(found.per_call for found in self._auditions)
            bearable = _LONGEST_BLOCK / max(found.cost for found in self._auditions)
            self.calls = max(1, round(min(max(fitting, resolvable), bearable)))
        calls = max(100, min(self.calls, 10_000))
        self.floor = max(
            min(worker.time(calls, empty=True).wall for _ in range(5)) / calls
            for worker in self._workers.values()
        )
        self.retire()
        self.notes += remarks(self._spec, self._auditions, self._bench.caller)
        self._choose_cores()

    def _choose_cores(self) -> None:
        bench, spec = self._bench, self._spec
        pairs = zip(spec.variants, self._auditions, strict=True)
        parallel = [variant.label for variant, found in pairs if found.parallel]
        if parallel and bench.may_unpin:
            name, caller = parallel[0], bench.caller
            self.notes.append(caveats.SEVERAL_CORES.caveat(spec.name, caller=caller, name=name))
        else:
            self.cpus = bench.placement.cpus

    def _enter(self, variant: int) -> None:
        self._bench.hooks.enter(self._spec.variants[variant], self._spec.shell)
        self._bench.sit_on(self.cpus)

    def _start(self, variants: Sequence[int], env: Mapping[str, str]) -> None:
        """Start workers side by side, since starting is half the cost of a set.

        Each loads on as many cores as it will be timed on, and sizes its thread pools for them.
        """
        spare = self._bench.placement.spare if self.cpus else ()
        for position, variant in enumerate(variants):
            self._enter(variant)
            manner = "endless" if self._auditions[variant].first_call.endless else "usual"
            self._workers[variant] = self._agencies[variant].hire(env, manner)
            if position < min(len(spare), len(variants) - 1):
                self._workers[variant].pin([spare[position]])
        for variant in variants:
            self.first_calls[variant].append(self._workers[variant].wait_until_loaded().seconds)
            if spare:
                self._workers[variant].pin(self.cpus)

    def hire(self, round: Round) -> None:
        """Replace all the workers, and warm the new ones."""
        self.retire()
        env = variables_for(round)
        staged = any(map(stage_of, self._spec.variants))
        for together in [[variant] for variant in round.order] if staged else [list(round.order)]:
            self._start(together, env)
        if self.cpus:
            self._bench.look_for_interrupts()
        for variant in round.order:
            self._enter(variant)
            found = self._auditions[variant]
            remaining = found.settling_calls + (self.calls if found.cost < _LONGEST_BLOCK else 0)
            for _ in range(0, remaining, self.calls):
                self._workers[variant].time(self.calls)

    def weigh(self) -> None:
        """Take each peak allocation in an untimed call, for the next block to carry."""
        for variant, worker in self._workers.items() if self._weighs else ():
            self._enter(variant)
            self._allocations[variant] = worker.ask("allocation")["peak"]
            worker.time(self.calls)  # tracing has cooled the caches

    def retire(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _block(self, variant: int) -> tuple[Timing, Block]:
        bench = self._bench
        self._enter(variant)
        start = bench.elapsed()
        timing = self._workers[variant].time(self.calls)
        conditions = Conditions(
            span=timing.wall,
            lost=timing.lost,
            interrupts=bench.interrupts,
            crowded=float(timing.helpers > 0 or self._auditions[variant].parallel),
            background=timing.background,
            ghz=bench.machine.probe() if len(self.cpus) == 1 else None,
        )
        readings = {"wall": (timing.wall / self.calls,), "cpu": (timing.cpu / self.calls,)}
        if variant in self._allocations:
            readings["allocation"] = (self._allocations.pop(variant),)
        return timing, Block(readings, runs=self.calls, start=start, conditions=conditions)

    def run_round(self, round: Round) -> list[Observation]:
        taken = {variant: self._block(variant) for variant in round.order}
        # Taking out only one variant's share of a neighbour would favour that variant.
        if len(self.cpus) != 1 or any(t.helpers or t.children for t, _ in taken.values()):
            self._accountable = False
        return [
            Observation(variant, _without_others(block) if self._accountable else block)
            for variant, (_, block) in taken.items()
        ]

    def sample(self, round: Round, seconds: float) -> dict[int, Profile]:
        """In new workers, for about this long."""
        self.hire(round)
        profiles = {variant: Profile() for variant in round.order}
        scratch = self._bench.new_folder() / "samples"
        calls = self.calls * max(1, int(_SAMPLED_ROUND / self.round_time))
        orders = draw_rounds(len(profiles), random.Random(round.draw))
        for _ in range(max(1, int(seconds / self.round_time * self.calls / calls))):
            for variant in next(orders).order:
                self._enter(variant)
                self._workers[variant].sample(calls, profiles[variant], scratch)
        self.retire()
        return profiles

    def described(self, observations: Sequence[Observation], lives: Sequence[int]) -> Benchmark:
        """`lives` are in rounds."""
        no_cycles = self._bench.chain.problem
        if len(self.cpus) != 1:
            no_cycles = "the chain speaks for one core, and the kernels were not pinned to one"
        metrics = {"wall": METRICS["wall"].metric(), "cpu": METRICS["cpu"].metric(_CPU_CLOCK)}
        if self._weighs:
            metrics["allocation"] = METRICS["allocation"].metric()
        return replace(
            benchmark_of(self._spec, observations),
            metrics=metrics,
            mode="kernels",
            cpus=self.cpus,
            no_cycles=no_cycles,
            floor=self.floor,
            lives=tuple(rounds * self.calls for rounds in lives if rounds),
            work=self._spec.work,
        )


def _without_others(block: Block) -> Block:
    met = block.conditions
    if not met.lost:
        return block
    own = met.span - met.lost
    return replace(
        block,
        readings={**block.readings, "wall": (own / block.runs,)},
        conditions=replace(met, span=own, lost=0.0, excluded=met.lost),
    )
