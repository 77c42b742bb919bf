"""The executor for commands that start together and take turns on the core."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median

from abstat.measure.commands.runner import Runner
from abstat.measure.commands.warmup import warm_up
from abstat.measure.executor import Executor, Observation, Round
from abstat.model.metrics import METRICS
from abstat.model.record import Benchmark, Caveat

TURNS = (0.001, 0.003)
FIRST_CONTROLS = 2
_WARMUP_RUNS = 1  # and the first control rounds
_CONTROL_EVERY = 15  # odd, so that controls do not keep to one place in the order
_NEAR, _NEAR_BY_WHOLE_RUNS = 1.05, 2.0


class SlicedRuns(Executor):
    def __init__(self, runner: Runner) -> None:
        self._runner, self.spec = runner, runner.spec
        self._taken = 0
        self._totals = [0.0] * len(self.spec.variants)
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
                seen._replace(block=replace(seen.block, role="control"))
                for seen in self._runner.run_whole(round)
            ]
        else:
            observations = self._run_in_turns(round)
        self._taken += 1
        return observations

    def _expected_lengths(self) -> list[float]:
        """Equal unless they plainly differ. Following the noise would tie rounds together."""
        lengths, near = self._totals, _NEAR
        if not any(lengths):  # runs alone are far noisier
            lengths, near = self._runner.lengths, _NEAR_BY_WHOLE_RUNS
        scale = fmean(self._runner.lengths) / fmean(lengths)
        if max(lengths) < near * min(lengths):
            return [scale * fmean(lengths)] * len(lengths)
        return [scale * length for length in lengths]

    def _run_in_turns(self, round: Round) -> list[Observation]:
        runner = self._runner
        # One length for a whole Latin square, so that the effects of order cancel within it.
        turn = TURNS[(round.index // len(round.order) + 1) % 2]
        runner.lengths = self._expected_lengths()
        jobs = {variant: runner.job(variant, round) for variant in round.order}
        observations = runner.run_timed(jobs, runner.runs_per_block, turn)
        for variant, block, _ in observations:
            self._totals[variant] += median(block.readings["wall"])
        return observations

    def unit_time(self) -> float:
        return self._runner.round_time

    def notes(self) -> list[Caveat]:
        return self._runner.all_notes()

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        benchmark = self._runner.benchmark(observations, "sliced")
        wall = METRICS["wall"].metric("sum of its turns")
        return [replace(benchmark, metrics={**benchmark.metrics, "wall": wall})]
