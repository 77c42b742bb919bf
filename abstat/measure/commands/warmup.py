"""The untimed runs that come first, and what they show: the cores, and the size of a block."""

import filecmp
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median, median_high

from abstat.errors import AbstatError
from abstat.machine.processes import Job, Request, Run
from abstat.measure import shell
from abstat.measure.commands.blocks import block_of
from abstat.measure.commands.intrusion import needs_polls
from abstat.measure.commands.runner import Runner
from abstat.measure.executor import Observation
from abstat.measure.hooks import environment
from abstat.measure.unlike import first_unlike_line
from abstat.model.pacing import Pacing
from abstat.model.record import Block, Conditions
from abstat.tools.known import TOOLS

_UNKNOWN_LENGTH = 1.0  # seconds, for a command that was not warmed up
_ENOUGH_TO_BE_CROWDED = 2  # threads that are ready at once


@dataclass(frozen=True)
class WarmUp:
    """What the untimed runs showed. A sequence has an item for each variant."""

    observations: Sequence[Observation]  # none under --warmup 0
    lengths: Sequence[float]  # seconds of the quickest run
    has_one_thread: Sequence[bool]
    is_parallel: Sequence[bool]
    needs_polls: bool  # some variant's threads hide what other work took
    floods_stderr: bool  # writing so much to a file would be timed
    runs_per_block: int
    cpus: tuple[int, ...]  # empty for no pinning
    floor: float | None  # seconds that a run of nothing takes

    @property
    def round_time(self) -> float:
        """Seconds that a round should take; 0 if that is unknown."""
        if not self.observations:
            return 0.0
        return self.runs_per_block * sum(self.lengths)

    @property
    def core(self) -> int | None:
        """The one core that the commands are pinned to, if there is one."""
        return self.cpus[0] if len(self.cpus) == 1 else None


def warm_up(
    runner: Runner, most_runs: int, has_serial_work: Callable[[Runner, int], bool] | None = None
) -> WarmUp:
    """Run each variant up to `most_runs` times, unless --warmup says how many.

    `has_serial_work` may clear a variant whose runs seem parallel.
    """
    spec = runner.spec
    context = runner.context
    runs_by_variant = []
    observations = []
    for variant in range(len(spec.variants)):
        job = runner.job(variant)
        start = context.elapsed()
        runs = _warm(runner, variant, job, most_runs)
        runs_by_variant.append(runs)
        if runs:
            observations.append(Observation(variant, _warmup_block(runner, runs, start)))
    runner.level_run_numbers()
    if spec.same_output:
        _check_same_output(runner)

    lengths = [_UNKNOWN_LENGTH] * len(spec.variants)
    fitting = 1
    if observations:
        lengths = list(map(_quickest, runs_by_variant))
        fitting = max(1, round(context.pacing.command_block / fmean(lengths)))
    is_parallel = []
    for variant, runs in enumerate(runs_by_variant):
        needs_cores = _needs_cores(runner, variant, runs)
        if needs_cores and has_serial_work:
            needs_cores = not has_serial_work(runner, variant)
        is_parallel.append(needs_cores)
    cpus = context.placement.cpus
    if any(is_parallel) and context.may_unpin:
        cpus = ()
    every_run = [run for runs in runs_by_variant for run in runs]
    floor = _time_nothing(runner, cpus)
    context.mark_cold()
    return WarmUp(
        observations=observations,
        lengths=lengths,
        has_one_thread=list(map(_has_one_thread, runs_by_variant)),
        is_parallel=is_parallel,
        needs_polls=any(needs_polls(run, context.pacing, sliced=False) for run in every_run),
        floods_stderr=any(run.logged for run in every_run),
        runs_per_block=spec.runs_per_block or fitting,
        cpus=cpus,
        floor=floor,
    )


def _run_untimed(runner: Runner, variant: int, job: Job) -> Run:
    request = Request([job], turn=runner.context.pacing.poll_interval, look=_ENOUGH_TO_BE_CROWDED)
    (run,) = runner.launch([variant], request)
    return run


def _quickest(runs: Sequence[Run]) -> float:
    return min(run.elapsed for run in runs) / 1e9


def _total_seconds(runs: Sequence[Run]) -> float:
    return sum(run.elapsed for run in runs) / 1e9


def _warm(runner: Runner, variant: int, job: Job, most_runs: int) -> list[Run]:
    if runner.spec.warmup is not None:
        return [_run_untimed(runner, variant, job) for _ in range(runner.spec.warmup)]
    pacing = runner.context.pacing
    runs: list[Run] = []
    while len(runs) < most_runs and _total_seconds(runs) <= pacing.warmup_time:
        runs.append(_run_untimed(runner, variant, job))
    # A few polls can find a runtime's helpers ready by chance, and unpinning costs much precision.
    while _is_crowded(runs, pacing) and _total_seconds(runs) <= pacing.crowded_warmup_time:
        runs.append(_run_untimed(runner, variant, job))
    return runs


def _warmup_block(runner: Runner, runs: Sequence[Run], start: float) -> Block:
    conditions = Conditions()
    # A first run that the user expects to differ proves nothing, nor does its wait for the disk.
    if runner.spec.warmup is None:
        first = runs[0]
        nanoseconds = first.cpu if first.reads else first.elapsed - first.kept_waiting
        conditions = Conditions(first=nanoseconds / 1e9)
    return replace(block_of(runs, start, conditions, runner.context.pacing), role="warmup")


def _has_one_thread(runs: Sequence[Run]) -> bool:
    was_seen_awake = any(run.looks_awake for run in runs)
    return was_seen_awake and not any(run.looks_crowded for run in runs)


def _is_crowded(runs: Sequence[Run], pacing: Pacing) -> bool:
    """Whether several of its threads were mostly ready at once."""
    in_main_thread = sum(run.ran for run in runs)
    # A runtime's housekeeping threads are often ready, and do next to nothing.
    if in_main_thread > pacing.main_thread_share * sum(run.cpu for run in runs):
        return False
    polls = sum(run.looks for run in runs)
    crowded = sum(run.looks_crowded for run in runs)
    return crowded >= max(pacing.fewest_crowded_polls, pacing.crowded_share * polls)


def _is_parallel(runs: Sequence[Run], pacing: Pacing) -> bool:
    """Whether it used several cores; or, since they may all be busy, had the threads to."""
    if not runs:
        return False
    cores_used = median_high(run.cpu / max(1, run.elapsed) for run in runs)
    return cores_used > pacing.parallel_cpu_ratio or _is_crowded(runs, pacing)


def _needs_cores(runner: Runner, variant: int, runs: Sequence[Run]) -> bool:
    pacing = runner.context.pacing
    if not _is_parallel(runs, pacing):
        return False
    job = runner.job(variant)
    serial: dict[str, str] = {}
    for tool in TOOLS.values():
        serial |= tool.serial_variables(job.program)
    if runner.spec.mode != "results" or not serial:
        return True
    job = replace(job, env={**job.env, **serial})
    return _is_parallel(_warm(runner, variant, job, most_runs=1), pacing)


def _check_same_output(runner: Runner) -> None:
    outputs = [str(folder / "same-output") for folder in runner.folders]
    names = [variant.label for variant in runner.spec.variants]
    for variant, output in enumerate(outputs):
        _run_untimed(runner, variant, replace(runner.job(variant), stdout=output))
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
    variant = runner.spec.variants[0]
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
