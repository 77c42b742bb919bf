"""The executor for commands under --results or --extract, which report their own figures."""

from collections.abc import Iterable, Mapping, Sequence

from abstat.machine.footprint import Footprints
from abstat.measure.commands.failures_within import FailuresWithin
from abstat.measure.commands.results import UsersResults
from abstat.measure.commands.runner import CommandRunner
from abstat.measure.commands.self_timed import SelfTimedRounds, start_self_timed
from abstat.measure.context import RunContext
from abstat.measure.executor import Budget, Executor, ReadyRow, RowSample, SampleRequest
from abstat.measure.methods import Method
from abstat.measure.observations import Description, Observation
from abstat.model.record import Caveat
from abstat.model.specs import CommandSpec


class ReportedCommands(Executor):
    """A sample is a round. Only a run shows which rows there are, so each round may add some."""

    spec: CommandSpec
    _rounds: SelfTimedRounds  # once the executor has started

    def __init__(self, spec: CommandSpec, context: RunContext) -> None:
        self.spec = spec
        self._source = UsersResults(spec, context)
        self._runner = CommandRunner(spec, context)
        self._failures_within = FailuresWithin(self._runner)

    def start(self, budget: Budget) -> Iterable[ReadyRow]:
        """Until the first round, the spec's own name stands for the rows."""
        self._rounds = start_self_timed(self._runner, self._source)
        return [ReadyRow(self.spec.name, sample_time=self._rounds.warmup.round_time)]

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        samples = self._rounds.run(request.round, set(request.plain.values()))
        return {
            row: sample
            for row, sample in samples.items()
            if sample.objection or self.spec.wants(row.removeprefix(f"{self.spec.name}/"))
        }

    def methods(self, row: str) -> Sequence[Method]:
        return self._rounds.turns.methods

    def doubts_about_gain(self, row: str, variant: int) -> Sequence[Caveat]:
        return self._failures_within.caveats(row, variant)

    def trace(self) -> Mapping[str, Footprints]:
        return {self.spec.name: self._runner.watch_each()}

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        return self._rounds.describe(row, observations)
