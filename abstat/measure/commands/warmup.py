"""The trial of commands: untimed runs that show the cores to use, and the size of a block."""

import filecmp
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

from abstat.errors import AbstatError
from abstat.machine.processes import Job, Request, Run
from abstat.measure import shell
from abstat.measure.commands.blocks import block_of
from abstat.measure.commands.intrusion import needs_polls
from abstat.measure.commands.parallel import (
    has_parallel_timed_part,
    run_watched,
    usage_of,
    without_spare_threads,
)
from abstat.measure.commands.runner import CommandRunner, Runner
from abstat.measure.hooks import environment
from abstat.measure.observations import Observation
from abstat.measure.trial import Limits, Step, Trial, cores_for, trial_of, try_out
from abstat.measure.unlike import first_unlike_line
from abstat.model.record import Block, Caveat, Conditions

_UNKNOWN_LENGTH = 1.0  # seconds, for a command that had no trial
_FEWEST_POLLS = 6  # fewer can find a runtime's helpers ready by chance


@dataclass(frozen=True, kw_only=True)
class WarmUp:
    """What the untimed runs showed. Mappings are by variant."""

    observations: Sequence[Observation]  # none under --warmup 0
    trials: Mapping[int, Trial]  # none under --warmup 0
    lengths: Mapping[int, float]  # seconds of the quickest run
    single_threaded: set[int]
    parallel: set[int]
    needs_polls: bool  # some variant's threads hide what other work took
    floods_stderr: bool  # writing so much to a file would be timed
    runs_per_block: int
    cpus: tuple[int, ...]  # empty for no pinning
    floor: float | None  # seconds that a run of nothing takes
    notes: Sequence[Caveat]

    @property
    def round_time(self) -> float:
        """Seconds that a round should take; 0 if that is unknown."""
        if not self.observations:
            return 0.0
        return self.runs_per_block * sum(self.lengths.values())

    @property
    def core(self) -> int | None:
        """The one core that the commands are pinned to, if there is one."""
        return self.cpus[0] if len(self.cpus) == 1 else None


def warm_up(runner: Runner, most_runs: int) -> WarmUp:
    """Run each variant up to `most_runs` times, unless --warmup says how many."""
    context = runner.context
    runs_by_variant = {}
    trials = {}
    observations = []
    if runner.warmup_runs != 0:
        for variant in runner.variants:
            job = runner.job(variant)
            start = context.elapsed()
            runs, trials[variant] = _try(runner, variant, job, most_runs)
            runs_by_variant[variant] = runs
            observations.append(Observation(variant, _warmup_block(runner, runs, start)))
    runner.level_run_numbers()
    if isinstance(runner, CommandRunner) and runner.spec.same_output:
        _check_same_output(runner)

    lengths = dict.fromkeys(runner.variants, _UNKNOWN_LENGTH)
    lengths |= {variant: trial.cost for variant, trial in trials.items()}
    fitting = max(1, round(context.pacing.command_block / fmean(lengths.values())))
    parallel = [
        variant
        for variant, trial in trials.items()
        if _needs_cores(runner, variant, trial, runs_by_variant[variant][-1])
    ]
    if runner.seems_parallel and not trials:
        parallel = list(runner.variants)
    names = [runner.variants[variant].label for variant in parallel]
    cpus, notes = cores_for(names, runner.name, context)
    every_run = [run for runs in runs_by_variant.values() for run in runs]
    floor = _time_nothing(runner, cpus)
    return WarmUp(
        observations=observations,
        trials=trials,
        lengths=lengths,
        single_threaded={each for each, runs in runs_by_variant.items() if _has_one_thread(runs)},
        parallel=set(parallel),
        needs_polls=any(needs_polls(run, context.pacing, sliced=False) for run in every_run),
        floods_stderr=any(run.logged for run in every_run),
        runs_per_block=runner.spec.runs_per_block or fitting,
        cpus=cpus,
        floor=floor,
        notes=notes,
    )


def _try(runner: Runner, variant: int, job: Job, most_runs: int) -> tuple[list[Run], Trial]:
    pacing = runner.context.pacing
    runs: list[Run] = []

    def take_step() -> dict[int, Step]:
        runs.append(run_watched(runner, variant, job))
        return {variant: _step_of(runs[-1])}

    limits = Limits(pacing.warmup_time, pacing.warmup_time, most_steps=most_runs)
    if runner.usual_work:  # runs of other lengths will settle any doubt
        return runs, trial_of([take_step()[variant]], limits.settled_within, pacing)
    if runner.warmup_runs is None:
        return runs, try_out(take_step, limits, pacing)[variant]
    steps = [take_step()[variant] for _ in range(runner.warmup_runs)]
    if sum(run.looks for run in runs) < _FEWEST_POLLS:
        steps = [step._replace(usage=step.usage._replace(ready=0.0)) for step in steps]
    return runs, trial_of(steps, limits.settled_within, pacing)


def _step_of(run: Run) -> Step:
    seconds = run.elapsed / 1e9
    return Step(runs=1, seconds=seconds, figure=seconds, usage=usage_of(run))


def _warmup_block(runner: Runner, runs: Sequence[Run], start: float) -> Block:
    conditions = Conditions()
    # A first run that the user expects to differ proves nothing, nor does its wait for the disk.
    if runner.warmup_runs is None:
        first = runs[0]
        nanoseconds = first.cpu if first.reads else first.elapsed - first.kept_waiting
        conditions = Conditions(first=nanoseconds / 1e9)
    return replace(block_of(runs, start, conditions, runner.context.pacing), role="warmup")


def _has_one_thread(runs: Sequence[Run]) -> bool:
    was_seen_awake = any(run.looks_awake for run in runs)
    return was_seen_awake and not any(run.looks_crowded for run in runs)


def _needs_cores(runner: Runner, variant: int, trial: Trial, last_run: Run) -> bool:
    """Whether the timed part of a run is parallel."""
    if runner.spec.mode != "results":
        return trial.is_parallel  # all of the run is timed
    if runner.usual_work:
        return has_parallel_timed_part(runner, variant, last_run)
    if trial.is_parallel and (job := without_spare_threads(runner.job(variant))):
        return _try(runner, variant, job, most_runs=1)[1].is_parallel
    return trial.is_parallel


def _check_same_output(runner: Runner) -> None:
    outputs = [str(folder / "same-output") for folder in runner.folders.values()]
    names = [variant.label for variant in runner.spec.variants]
    for variant, output in enumerate(outputs):
        run_watched(runner, variant, replace(runner.job(variant), stdout=output))
        if not filecmp.cmp(outputs[0], output, shallow=False):
            where = first_unlike_line(_lines_of(output), _lines_of(outputs[0]))
            raise AbstatError(
                f"--same-output: the output of {names[variant]!r} differs from that of "
                f"{names[0]!r}{where}"
            )


def _lines_of(path: str) -> Iterator[str]:
    with open(path, encoding="utf-8", errors="backslashreplace", newline="") as file:
        yield from file


def _time_nothing(runner: Runner, cpus: Sequence[int]) -> float | None:
    argv = [*runner.shell, "-c", ":"] if runner.shell else ["true"]
    variant = runner.variants[min(runner.variants)]
    env = environment(variant)
    program = shell.locate(argv[0], env, variant.directory)
    if program is None:
        return None
    runner.pin(cpus)
    count = runner.context.pacing.floor_runs
    runs = runner.context.launcher.run(Request([Job(program, argv, env)], count))
    if len(runs) < count:
        return None
    return median(run.elapsed - run.kept_waiting for run in runs) / 1e9
