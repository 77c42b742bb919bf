"""Whether a program needs several cores. Only the part of a run that is timed counts."""

from dataclasses import replace

from abstat.machine.processes import Job, Request, Run
from abstat.measure.commands.intrusion import asleep
from abstat.measure.commands.runner import Runner
from abstat.measure.trial import Usage

_ENOUGH_TO_BE_CROWDED = 2  # threads that are ready at once
_UNEVEN_THREADS = 2  # times as long as the busiest thread, that another may wait for a core
_MOST_OVERRUN = 2  # times the seconds that a harness was given, for which its timed part lasts


def run_watched(runner: Runner, variant: int, job: Job) -> Run:
    """An untimed run on all the cores, in which the launcher counts the threads that are ready."""
    request = Request([job], turn=runner.context.pacing.poll_interval, look=_ENOUGH_TO_BE_CROWDED)
    (run,) = runner.launch([variant], request)
    return run


def usage_of(run: Run) -> Usage:
    """What a watched run used."""
    seconds = run.elapsed / 1e9
    crowded = _crowded_seconds(run)
    if run.busiest_ran:
        # On a busy machine, a runtime's idle threads are often ready, and do next to nothing. So
        # they count only as far as their work would have kept them ready.
        stretch = 1 + run.busiest_delay / run.busiest_ran
        beyond_one_thread = max(0.0, run.cpu / 1e9 * stretch - seconds)
        crowded = min(crowded, _UNEVEN_THREADS * beyond_one_thread)
    ready = seconds + crowded
    return Usage(seconds, run.cpu / 1e9, ready, asleep(run, sliced=False) / 1e9)


def _crowded_seconds(run: Run) -> float:
    return run.elapsed / 1e9 * run.looks_crowded / max(1, run.looks)


def without_spare_threads(job: Job) -> Job | None:
    """The job with its runtime kept off spare cores, if its tool knows how."""
    from abstat.tools.known import TOOLS  # a plain command starts sooner without every tool

    for tool in TOOLS.values():
        if serial := tool.serial_variables(job.program):
            return replace(job, env={**job.env, **serial})
    return None


def has_parallel_timed_part(runner: Runner, variant: int, usual_run: Run) -> bool:
    """For a runner that can be told its work: whether more work adds time on several cores."""
    pacing = runner.context.pacing
    assert runner.usual_work
    usual_seconds = runner.usual_work.seconds

    def seems_parallel(run: Run) -> bool:
        beyond_one_core = max(_crowded_seconds(run), (run.cpu - run.elapsed) / 1e9)
        return beyond_one_core >= (pacing.parallel_cores - 1) * usual_seconds

    def run_with(seconds: float) -> Run:
        job = runner.job(variant, runner.work_of(seconds))
        return run_watched(runner, variant, without_spare_threads(job) or job)

    # Most often a collector was the cause, and a short run without it shows that.
    if not seems_parallel(usual_run) or not seems_parallel(run_with(usual_seconds)):
        return False
    least = usage_of(run_with(0.0))
    seconds = max(pacing.parallel_watch, min(least.span, pacing.long_life))
    whole = usage_of(run_with(seconds))
    added = Usage(*(more - less for more, less in zip(whole, least, strict=True)))
    span = max(added.span, seconds / _MOST_OVERRUN)
    if runner.usual_work.iterations is None:  # the harness has set up again, to find its count
        span = min(span, _MOST_OVERRUN * seconds)
    untimed = added.span - span
    timed = Usage(span, cpu=added.cpu - untimed, ready=added.ready - untimed)
    return timed.is_parallel(pacing)
