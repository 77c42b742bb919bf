"""Timed blocks of programs that time themselves, and what each run of them reported."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from abstat.machine.own_clock import with_own_clock
from abstat.machine.processes import Job, Request, Run
from abstat.measure.commands.results import ResultSource
from abstat.measure.commands.runner import Runner
from abstat.measure.commands.timing import BlockTimer
from abstat.measure.commands.warmup import WarmUp
from abstat.measure.observations import Observation
from abstat.measure.rounds import Round
from abstat.model.record import Block, Record

_TURNS_IN_A_SHORT_RUN = 10


class UntimedRun(NamedTuple):
    """One run that tests a clock."""

    record: Record
    stretch: float  # the run's length by the date, over its length without the stops


class ReportedRun(NamedTuple):
    """One run: what it reported, and the process's own block."""

    record: Record
    process: Block  # whose conditions are those that the program's figures met


class ReportingTimer(BlockTimer):
    """Reads each run's results as it ends, and holds them until they are collected."""

    def __init__(self, runner: Runner, warmup: WarmUp, source: ResultSource) -> None:
        super().__init__(runner, replace(warmup, runs_per_block=runner.spec.runs_per_block or 1))
        self.clock_use = "never"
        self._source = source
        self._reported: dict[int, list[ReportedRun]] = defaultdict(list)

    def run(
        self, jobs: Mapping[int, Job], round: Round, runs: int, turn: float | None = None
    ) -> list[Observation]:
        """A block for each run of each job, as abstat itself timed it."""
        observations = []
        for _ in range(runs):
            expected = {variant: self._source.expect(variant, job) for variant, job in jobs.items()}
            capturing = {variant: results.job for variant, results in expected.items()}
            for variant, (block, (run,)) in self.time_blocks(capturing, round, 1, turn).items():
                process = self._as_its_clock_saw_it(block, run)
                self._reported[variant].append(ReportedRun(expected[variant].read(), process))
                observations.append(Observation(variant, block))
        return observations

    def _as_its_clock_saw_it(self, block: Block, run: Run) -> Block:
        """What abstat left out of its own time is still in the program's, unless it was hidden."""
        conditions = block.conditions
        left_in = conditions.excluded
        if self.is_clock_proven and run.own_time:
            left_in = min(left_in, max(0.0, run.own_time / 1e9 - conditions.span))
        conditions = replace(
            conditions,
            peak=run.rss,
            span=round(conditions.span + left_in, 9),
            lost=round(conditions.lost + left_in, 9),
            excluded=round(conditions.excluded - left_in, 9),
        )
        return replace(block, conditions=conditions)

    def collect(self) -> dict[int, list[ReportedRun]]:
        """Each variant's runs since this was last called."""
        reported = dict(sorted(self._reported.items()))
        self._reported.clear()
        return reported

    def run_untimed(self, variant: int, stop: float = 0.0) -> UntimedRun:
        """One short run on its own clock, held for `stop` seconds after each short turn."""
        runner = self.runner
        turn = min(runner.context.pacing.turns)
        job = runner.job(variant, runner.work_of(_TURNS_IN_A_SHORT_RUN * turn))
        results = self._source.expect(variant, job)
        job = with_own_clock(results.job, runner.folders[variant])
        (run,) = runner.launch([variant], Request([job], turn=turn, stop=stop), self.warmup.cpus)
        return UntimedRun(results.read(), stretch=1 + run.pauses * stop * 1e9 / max(1, run.turns))
