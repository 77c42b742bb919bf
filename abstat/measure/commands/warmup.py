"""The untimed runs that come first, and what they settle: the cores, and the size of a block."""

import filecmp
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean, median, median_high

from abstat.errors import AbstatError
from abstat.machine.processes import Job, Request, Run
from abstat.measure import shell
from abstat.measure.commands.blocks import block_of
from abstat.measure.commands.runner import Runner
from abstat.measure.executor import Observation
from abstat.measure.hooks import environment
from abstat.model import caveats
from abstat.model.record import Block, Conditions

BLOCK_TIME = 0.02
_SEVERAL_CORES = 1.3  # CPU time over wall time
_IN_ONE_THREAD = 0.85
_WARMUP_TIME = 0.05
_FEWEST_SIGHTINGS, _MOSTLY = 6, 0.6
_SECOND_LOOK_TIME = 0.25
_FLOOR_RUNS = 7


def _warm(runner: Runner, variant: int, job: Job, most: int) -> list[Run]:
    if runner.spec.warmup is not None:
        return [runner.run_untimed(variant, job) for _ in range(runner.spec.warmup)]
    runs: list[Run] = []
    while len(runs) < most and sum(run.elapsed for run in runs) <= _WARMUP_TIME * 1e9:
        runs.append(runner.run_untimed(variant, job))
    # A few looks can find a runtime's helpers ready by chance, and unpinning costs much precision.
    while _is_crowded(runs) and sum(run.elapsed for run in runs) <= _SECOND_LOOK_TIME * 1e9:
        runs.append(runner.run_untimed(variant, job))
    return runs


def _warmup_block(runner: Runner, runs: Sequence[Run], start: float) -> Block:
    conditions, first = Conditions(), runs[0]
    # A first run that was cold on disk, or that the user expects to differ, proves nothing.
    if runner.spec.warmup is None:
        own = first.cpu if first.reads else first.elapsed - first.kept_waiting
        conditions = Conditions(first=own / 1e9)
    return replace(block_of(runs, start, conditions), role="warmup")


def _is_parallel(runs: Sequence[Run]) -> bool:
    """It used several cores; or, since they may all be busy, had the threads to use them."""
    if runs and median_high(run.cpu / max(1, run.elapsed) for run in runs) > _SEVERAL_CORES:
        return True
    return _is_crowded(runs)


def _is_crowded(runs: Sequence[Run]) -> bool:
    # A runtime's housekeeping threads are often ready, and do next to nothing.
    if sum(run.ran for run in runs) > _IN_ONE_THREAD * sum(run.cpu for run in runs):
        return False
    looks, crowded = sum(run.looks for run in runs), sum(run.looks_crowded for run in runs)
    return crowded >= max(_FEWEST_SIGHTINGS, _MOSTLY * looks)


def _check_same_output(runner: Runner) -> None:
    outputs = [str(folder / "same-output") for folder in runner.folders]
    names = [variant.label for variant in runner.spec.variants]
    for variant, output in enumerate(outputs):
        runner.run_untimed(variant, replace(runner.job(variant), stdout=output))
        if not filecmp.cmp(outputs[0], output, shallow=False):
            raise AbstatError(
                f"--same-output: the output of {names[variant]!r} differs from that of {names[0]!r}"
            )


def _time_nothing(runner: Runner) -> float | None:
    argv = [*runner.shell, "-c", ":"] if runner.shell else ["true"]
    variant = runner.spec.variants[0]
    env = environment(variant)
    program = shell.locate(argv[0], env, variant.directory)
    if program is None:
        return None
    runner.pin()
    runs = runner.bench.launcher.run(Request([Job(program, argv, env)], _FLOOR_RUNS))
    if len(runs) < _FLOOR_RUNS:
        return None
    return median(run.elapsed - run.kept_waiting for run in runs) / 1e9


def warm_up(runner: Runner, most: int, job_of: Callable[[int], Job]) -> list[Observation]:
    """Run each variant up to `most` times, unless --warmup says how many."""
    spec, bench = runner.spec, runner.bench
    warmups, observations = [], []
    for variant in range(len(spec.variants)):
        job, start = job_of(variant), bench.elapsed()
        warmups.append(runs := _warm(runner, variant, job, most))
        if runs:
            observations.append(Observation(variant, _warmup_block(runner, runs, start)))
        seen_awake = any(run.looks_awake for run in runs)
        runner.one_thread[variant] = seen_awake and not any(run.looks_crowded for run in runs)
    runner.level_run_numbers()
    if spec.same_output:
        _check_same_output(runner)
    if all(warmups):
        runner.lengths = [min(run.elapsed for run in runs) / 1e9 for runs in warmups]
        fitting = max(1, round(BLOCK_TIME / fmean(runner.lengths)))
        runner.runs_per_block = spec.runs_per_block or fitting
        runner.round_time = runner.runs_per_block * sum(runner.lengths)
    parallel = [v for v, runs in zip(spec.variants, warmups, strict=True) if _is_parallel(runs)]
    if parallel and bench.may_unpin:
        name = parallel[0].label
        runner.notes.append(caveats.SEVERAL_CORES.caveat(spec.name, caller=bench.caller, name=name))
    else:
        runner.cpus = bench.placement.cpus
    runner.floor = _time_nothing(runner)
    bench.mark_cold()
    return observations
