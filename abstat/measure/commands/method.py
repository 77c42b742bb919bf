"""Choosing how a benchmark's commands are measured, and changing that when it proves unsound."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from abstat.errors import AbstatError
from abstat.machine.sampling import Profile
from abstat.measure.commands import guards
from abstat.measure.commands.counted import CountedByValgrind, needs_valgrind
from abstat.measure.commands.reported import ReportedRuns
from abstat.measure.commands.runner import Runner
from abstat.measure.commands.safety import reason_for_whole_runs
from abstat.measure.commands.sampled import sample_round
from abstat.measure.commands.sliced import FIRST_CONTROLS, SlicedRuns
from abstat.measure.commands.whole import WholeRuns
from abstat.measure.executor import Executor, Observation, Round
from abstat.measure.failures import RunFailed
from abstat.measure.workbench import Workbench
from abstat.model import caveats
from abstat.model.record import Benchmark, Block, Caveat
from abstat.model.specs import CommandSpec

_FIRST_REVIEW = 3  # sliced rounds
_LARGE = 0.10


def _all_differ(rounds: Sequence[Sequence[Block]], by: float) -> bool:
    """Whether every candidate is far from the baseline in every round, and on the same side."""
    changes = [np.log1p(guards.typical_changes(rounds[0], own)) for own in rounds[1:]]
    return all(max(own.min(), -own.max()) > math.log1p(by) for own in changes)


class SlicedWhileSound(Executor):
    """Slices until there is a reason not to, and from then on measures whole runs.

    The rounds that lead to whole runs are not counted among them, so the choice cannot lean on
    the estimate.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner, self.spec = runner, runner.spec
        self._chooses = runner.spec.slice is None
        self._sliced, self._whole = SlicedRuns(runner), WholeRuns(runner)
        self._current: Executor = self._sliced
        self._seen: list[Observation] = []
        self._next_review = _FIRST_REVIEW
        self._is_suspicious = False
        self._objection: str | None = None

    def start(self, budget: float | None, rounds: int | None) -> list[Observation]:
        observations = (self._whole if self._chooses else self._sliced).start(budget, rounds)
        self._objection = guards.obstacle(self._runner)
        if self._chooses and not self._objection:
            self._objection = reason_for_whole_runs(self._runner, [o.block for o in observations])
        if not self.change_method():
            self._runner.bench.mark_busy()  # the first control rounds warm the core
        return observations

    def run_round(self, round: Round) -> list[Observation]:
        if self._current is self._whole:
            return self._whole.run_round(round)
        is_control = self._sliced.is_due_a_control
        try:
            observations = self._sliced.run_round(round)
        except RunFailed as failure:
            if is_control:
                raise
            self._objection = guards.interference(failure)
            return []
        self._seen += (o._replace(block=replace(o.block, round=round.index)) for o in observations)
        self._next_review -= not is_control
        self._sliced.wants_a_control = False
        if is_control or not self._next_review or self._is_suspicious:
            benchmark = self._sliced.describe(self._seen)[0]
            self._objection = self._review(benchmark)
            # Extra controls alternate with sliced rounds, since either could be the odd ones.
            self._is_suspicious = guards.needs_more_controls(benchmark)
            self._sliced.wants_a_control = self._is_suspicious and not is_control
        return observations

    def _review(self, benchmark: Benchmark) -> str | None:
        """Made early and often, so that little is lost if slicing must be given up."""
        controls = [variant.with_role("control") for variant in benchmark.variants]
        kept = [variant.measured for variant in benchmark.variants]
        self._next_review = self._next_review or len(kept[0])
        if len(controls[0]) < FIRST_CONTROLS:
            return None
        if self._chooses and len(kept[0]) <= _FIRST_REVIEW:
            # Two whole rounds can be far out by chance, but not by this far.
            large = _all_differ(kept, _LARGE) if kept[0] else _all_differ(controls, 10 * _LARGE)
            if large:
                return "the difference is large enough to be clear from them"
        return guards.disagreement(benchmark)

    def change_method(self, finished: Sequence[Benchmark] = ()) -> bool:
        if self._current is self._whole:
            return False
        if finished:
            self._objection = guards.disagreement(finished[0])
        if self._objection is None:
            return False
        self._current = self._whole
        if not self._chooses:
            caller, reason = self._runner.bench.caller, self._objection
            self._runner.notes.append(
                caveats.UNSLICED.caveat(self.spec.name, caller=caller, reason=reason)
            )
        return True

    def sample(self, round: Round, names: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        return sample_round(self._runner, round, sliced=self._current is self._sliced)

    def unit_time(self) -> float:
        return self._runner.round_time

    def notes(self) -> list[Caveat]:
        return self._runner.all_notes()

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        (benchmark,) = self._current.describe(observations)
        if not self._chooses:
            return [replace(benchmark, unsliced=self._objection)]
        method = "sliced, since the commands cannot interfere and differ little"
        if self._current is self._whole:
            method = f"whole runs, since {self._objection}"
        return [replace(benchmark, method=method)]


def command_executor(spec: CommandSpec, bench: Workbench) -> Executor:
    if spec.reads_output and spec.slice:
        raise AbstatError(
            "--slice cannot go with --results or --extract: the program's own clock "
            "would count the others' turns"
        )
    if spec.higher_is_better and not spec.reads_output:
        raise AbstatError("--higher-is-better is for figures from --extract or --results")
    if spec.margins and spec.variants[0].results is None:
        raise AbstatError(f"{spec.name}: margins is for the rows of results; use max-slowdown")
    runner = Runner(spec, bench)
    if spec.reads_output:
        return ReportedRuns(runner)
    may_slice = spec.slice is not False and len(spec.variants) > 1
    executor = SlicedWhileSound(runner) if may_slice else WholeRuns(runner)
    return CountedByValgrind(executor, runner) if needs_valgrind(runner) else executor
