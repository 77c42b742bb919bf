"""An untimed round of commands, which shows where each spends its time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from abstat.machine import python_imports
from abstat.machine.processes import Job, Request
from abstat.machine.sampling import Profile, add_log, sampled
from abstat.measure.commands.runner import Runner
from abstat.measure.commands.timing import BlockTimer
from abstat.measure.rounds import Round, groups_of

_SLOWDOWN_WHEN_SAMPLED = 3  # at most
_ONLY_IN_PYTHON = "Py_Initialize"  # a function


def profile_round(timer: BlockTimer, round: Round, *, sliced: bool) -> dict[int, Profile]:
    """Each variant's profile over a few runs, made in turns if they were timed in turns."""
    profiles = {variant: Profile() for variant in round.order}
    seconds = timer.runner.context.pacing.profiled_time
    for _ in range(max(1, int(seconds / sum(timer.warmup.lengths.values())))):
        for group in groups_of(round.order, sliced=sliced):
            jobs = {variant: timer.job(variant, round) for variant in group}
            sample_together(timer.runner, jobs, timer.warmup.cpus, profiles)
    if sliced:  # they do not wait, or they would not be sliced
        for profile in profiles.values():
            profile.waiting = 0.0
    if any(_ONLY_IN_PYTHON in names for each in profiles.values() for names in each.defined):
        for variant in round.order:
            profiles[variant].imports = _imports_of(variant, timer, round)
    return profiles


def _imports_of(variant: int, timer: BlockTimer, round: Round) -> dict[str, float]:
    """Python times its imports by the clock, so this run is neither sampled nor in turns."""
    log = timer.runner.folders[variant] / "imports"
    job = timer.job(variant, round)
    job = replace(job, env={**job.env, python_imports.VARIABLE: "1"}, stderr=str(log))
    timer.runner.launch([variant], Request([job]), timer.warmup.cpus)
    return python_imports.seconds_by_module(log.read_text(errors="replace"))


def sample_together(
    runner: Runner, jobs: Mapping[int, Job], cpus: Sequence[int], profiles: Mapping[int, Profile]
) -> None:
    """Run each variant's job once, in turns if there are several, and add to its profile."""
    logs = {variant: runner.folders[variant] / "samples" for variant in jobs}
    request = Request(
        [sampled(job, str(logs[variant])) for variant, job in jobs.items()],
        timeout=runner.spec.timeout and _SLOWDOWN_WHEN_SAMPLED * runner.spec.timeout,
    )
    if len(jobs) > 1:
        request = request._replace(turn=max(runner.context.pacing.turns))
    runner.launch(list(jobs), request, cpus)
    for variant, job in jobs.items():
        add_log(profiles[variant], logs[variant].read_bytes(), job.program)
        profiles[variant].runs += 1
