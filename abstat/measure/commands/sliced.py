"""The executor for commands that start together and take turns on the core."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from abstat.measure.commands.runner import Runner
from abstat.measure.commands.warmup import warm_up
from abstat.measure.executor import Executor, Observation, Round
from abstat.model.metrics import METRICS
from abstat.model.record import Benchmark, Caveat

TURNS = (0.001, 0.003)
FIRST_CONTROLS = 2
_WARMUP_RUNS = 1  # and the first control rounds
_CONTROL_EVERY = 15  # odd, so that controls do not keep to one place in the order
_NEAR = 2.0
_LENGTH_MEMORY = 0.7


class SlicedRuns(Executor):
    def __init__(self, runner: Runner) -> None:
        self._runner, self.spec = runner, runner.spec
        self._taken = self._sliced = 0
        self.wants_a_control = False

    def start(self, budget: float | None, rounds: int | None) -> list[Observation]:
        return warm_up(self._runner, _WARMUP_RUNS, self._runner.job)

    @property
    def is_due_a_control(self) -> bool:
        number = self._taken + 1
        routine = number <= FIRST_CONTROLS or number % _CONTROL_EVERY == 0
        return routine or self.wants_a_control

    def run_round(self, round: Round) -> list[Observation]:
        if self.is_due_a_control:
            observations = [
                seen._replace(block=replace(seen.block, aside="control"))
                for seen in self._runner.run_whole(round)
            ]
        else:
            observations = self._run_in_turns(round)
        self._taken += 1
        return observations

    def _run_in_turns(self, round: Round) -> list[Observation]:
        runner = self._runner
        memory = _LENGTH_MEMORY if self._sliced else 0
        turn = TURNS[self._sliced % 2]
        # A run alone is too noisy to tell near lengths apart, and a wrong guess would leave one
        # variant to finish by itself.
        if not self._sliced and max(runner.lengths) < _NEAR * min(runner.lengths):
            runner.lengths = [min(runner.lengths)] * len(runner.lengths)
        self._sliced += 1
        jobs = {variant: runner.job(variant, round) for variant in round.order}
        observations = runner.run_timed(jobs, runner.runs_per_block, turn)
        for variant, block, _ in observations:
            latest = median(block.readings["wall"])
            runner.lengths[variant] = memory * runner.lengths[variant] + (1 - memory) * latest
        return observations

    def unit_time(self) -> float:
        return self._runner.round_time

    def notes(self) -> list[Caveat]:
        return self._runner.all_notes()

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        benchmark = self._runner.benchmark(observations, "sliced")
        wall = METRICS["wall"].metric("sum of its turns")
        return [replace(benchmark, metrics={**benchmark.metrics, "wall": wall})]
