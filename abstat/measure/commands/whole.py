"""The executor for whole runs: each block has the core to itself."""

from collections.abc import Collection, Mapping, Sequence

from abstat.machine.sampling import Profile
from abstat.measure.commands.runner import Runner
from abstat.measure.commands.sampled import sample_round
from abstat.measure.commands.warmup import warm_up
from abstat.measure.executor import Executor, Observation, Round
from abstat.model.record import Benchmark, Caveat

WARMUP_RUNS = 3


class WholeRuns(Executor):
    def __init__(self, runner: Runner) -> None:
        self._runner, self.spec = runner, runner.spec

    def start(self, budget: float | None, rounds: int | None) -> list[Observation]:
        return warm_up(self._runner, WARMUP_RUNS, self._runner.job)

    def run_round(self, round: Round) -> list[Observation]:
        return self._runner.run_whole(round)

    def sample(self, round: Round, names: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        return sample_round(self._runner, round, sliced=False)

    def unit_time(self) -> float:
        return self._runner.round_time

    def notes(self) -> list[Caveat]:
        return self._runner.all_notes()

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        return [self._runner.benchmark(observations, "commands")]
