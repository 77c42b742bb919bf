"""Choosing how a benchmark's commands are measured, and changing that when it proves unsound."""

from collections.abc import Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.measure.commands import guards
from abstat.measure.commands.reported import ReportedRuns
from abstat.measure.commands.runner import Runner
from abstat.measure.commands.sliced import FIRST_CONTROLS, SlicedRuns
from abstat.measure.commands.whole import WholeRuns
from abstat.measure.executor import Executor, Observation, Round
from abstat.measure.failures import RunFailed
from abstat.measure.workbench import Workbench
from abstat.model import caveats
from abstat.model.record import Benchmark, Caveat
from abstat.model.specs import CommandSpec


class SlicedWhileSound(Executor):
    """Slices until a guard objects, and from then on measures whole runs."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self.spec = runner, runner.spec
        self._sliced, self._whole = SlicedRuns(runner), WholeRuns(runner)
        self._current: Executor = self._sliced
        self._first_rounds: list[list[Observation]] = []
        self._objection: str | None = None

    def start(self, budget: float | None, rounds: int | None) -> list[Observation]:
        observations = self._sliced.start(budget, rounds)
        self._objection = guards.obstacle(self._runner)
        self.change_method()
        return observations

    def run_round(self, round: Round) -> list[Observation]:
        side_by_side = self._current is self._sliced and not self._sliced.is_due_a_control
        try:
            observations = self._current.run_round(round)
        except RunFailed as failure:
            if not side_by_side:
                raise
            self._objection = guards.interference(failure)
            return []
        if self._current is self._sliced and len(self._first_rounds) < FIRST_CONTROLS:
            self._first_rounds.append(observations)
            if len(self._first_rounds) == FIRST_CONTROLS:
                controls = [seen for taken in self._first_rounds for seen in taken]
                self._objection = guards.waiting_alone(self._sliced.describe(controls)[0])
        return observations

    def change_method(self, finished: Sequence[Benchmark] = ()) -> bool:
        if self._current is self._whole:
            return False
        if finished:
            self._objection = guards.disagreement(finished[0])
        if self._objection is None:
            return False
        self._current = self._whole
        self._runner.notes.append(
            caveats.UNSLICED.caveat(
                self.spec.name, caller=self._runner.bench.caller, reason=self._objection
            )
        )
        return True

    def notes(self) -> list[Caveat]:
        return self._runner.all_notes()

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        (benchmark,) = self._current.describe(observations)
        return [replace(benchmark, unsliced=self._objection)]


def command_executor(spec: CommandSpec, bench: Workbench) -> Executor:
    if spec.reads_output and spec.slice:
        raise AbstatError(
            "--slice cannot go with --results or --extract: the program's own clock "
            "would count the others' turns"
        )
    if spec.higher_is_better and not spec.reads_output:
        raise AbstatError("--higher-is-better is for figures from --extract or --results")
    runner = Runner(spec, bench)
    if spec.reads_output:
        return ReportedRuns(runner)
    if spec.slice and len(spec.variants) > 1:
        return SlicedWhileSound(runner)
    return WholeRuns(runner)
