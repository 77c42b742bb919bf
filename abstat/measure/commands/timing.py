"""Timed blocks of commands that have been warmed up."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from abstat.machine.addresses import at_same_addresses
from abstat.machine.own_clock import with_own_clock
from abstat.machine.processes import DISCARD, PROBE_INTERVAL, Job, Request, Run
from abstat.measure.commands.blocks import block_of
from abstat.measure.commands.intrusion import Intrusion, needs_polls
from abstat.measure.commands.runner import Runner
from abstat.measure.commands.warmup import WarmUp
from abstat.measure.observations import Observation
from abstat.measure.rounds import Round
from abstat.model.record import Block, Caveat, Conditions
from abstat.tools.harness import Work


class TimedBlock(NamedTuple):
    """A block, and the runs that it was made from."""

    block: Block
    runs: Sequence[Run]


class BlockTimer:
    """Times blocks as the warm-up decided, and takes out of them what other work took."""

    def __init__(self, runner: Runner, warmup: WarmUp) -> None:
        self.runner = runner
        self.warmup = warmup
        self.clock_use: Literal["never", "in turns", "always"] = "in turns"  # of jobs' own clocks
        self.shares_addresses = False  # in the next round, if its jobs take turns
        self.was_clock_read = False
        self.is_clock_proven = False  # the program's figures are known to come from its own clock
        self._intrusions = {
            variant: Intrusion(runner.context.pacing) for variant in runner.variants
        }
        self._needs_polls = warmup.needs_polls

    def job(self, variant: int, round: Round, work: Work | None = None) -> Job:
        """A variant's job for this round, with its set-up in force."""
        job = self.runner.job(variant, work)
        return replace(
            job,
            env={**job.env, **round.padding},
            stderr=DISCARD if self.warmup.floods_stderr else job.stderr,
            length=self.warmup.lengths[variant],
        )

    def run_whole(self, round: Round, work: Work | None = None) -> list[Observation]:
        """A round of blocks that each have the core to themselves."""
        observations = []
        for variant in round.order:
            jobs = {variant: self.job(variant, round, work)}
            observations += self.run(jobs, round, self.warmup.runs_per_block)
        return observations

    def run(
        self, jobs: Mapping[int, Job], round: Round, runs: int, turn: float | None = None
    ) -> list[Observation]:
        """A block of each variant's job: of one alone, or of several that take a `turn` each."""
        timed = self.time_blocks(jobs, round, runs, turn)
        return [Observation(variant, block) for variant, (block, _) in timed.items()]

    def time_blocks(
        self, jobs: Mapping[int, Job], round: Round, runs: int, turn: float | None
    ) -> dict[int, TimedBlock]:
        """As `run`, by variant, and with the runs."""
        is_sliced = turn is not None
        if self.clock_use == "always" or (self.clock_use == "in turns" and is_sliced):
            folders = self.runner.folders
            jobs = {variant: with_own_clock(job, folders[variant]) for variant, job in jobs.items()}
        if is_sliced and self.shares_addresses:
            folder = self.runner.folders[min(jobs)]
            moved = at_same_addresses(list(jobs.values()), round.draw, folder)
            jobs = dict(zip(jobs, moved, strict=True))
        context = self.runner.context
        pacing = context.pacing
        core = self.warmup.core
        takes_out = core is not None  # on several cores, little can be proven
        is_polled = takes_out and self._needs_polls
        wake_interval = PROBE_INTERVAL
        if is_polled or self.clock_use == "always":
            wake_interval = pacing.poll_interval
        request = Request(
            list(jobs.values()),
            runs,
            turn=turn or wake_interval,
            look=1 if is_polled else 0,
            latency=0 if core is None else context.chain.latency,
            counters=True,
            # Turns are given up if a control round sleeps.
            sleepless=self.is_clock_proven and is_sliced,
        )
        before = context.withheld(core)
        start = context.elapsed()
        finished = self.runner.launch(list(jobs), request, self.warmup.cpus, is_timed=True)
        after = context.withheld(core)
        around = Conditions(
            steal=_to_nanosecond(after.steal - before.steal),
            throttled=_to_nanosecond(after.throttled - before.throttled),
            turn=turn,
        )
        if core is not None:
            sensors = context.machine.sensors(core)._asdict()
            around = replace(around, interrupts=context.interrupts, **sensors)
        self.was_clock_read |= any(run.own_time for run in finished)
        if any(needs_polls(run, pacing, sliced=is_sliced) for run in finished):
            self._needs_polls = True
        blocks = {}
        for position, variant in enumerate(jobs):
            own_runs = [run for run in finished if run.job == position]
            intrusions = None
            if takes_out:
                intrusion = self._intrusions[variant]
                intrusions = [intrusion.in_run(run, around, is_polled) for run in own_runs]
            has_one_thread = variant in self.warmup.single_threaded
            block = block_of(own_runs, start, around, pacing, intrusions, one_thread=has_one_thread)
            if core is not None and variant in self.warmup.parallel:
                # A program that sizes its pool by its cores shows no threads on one.
                block = replace(block, conditions=replace(block.conditions, crowded=1.0))
            blocks[variant] = TimedBlock(replace(block, round=round.index), own_runs)
        return blocks

    def notes(self, row: str) -> list[Caveat]:
        """What the warm-up and the runs since have shown of this row."""
        notes = [replace(note, benchmark=row) for note in self.warmup.notes]
        return notes + self.runner.notes(row)


def _to_nanosecond(seconds: float) -> float:
    return round(seconds, 9)
