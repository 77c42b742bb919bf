"""Whether commands can run side by side: what forbids turns, and what shows them to be safe."""

from collections.abc import Iterable, Sequence

from abstat.analysis.cross_check import use_memory_differently
from abstat.analysis.thresholds import THRESHOLDS
from abstat.machine.footprint import Footprint, shared_path
from abstat.measure.commands.runner import MIXED_OUTPUT, Runner
from abstat.measure.commands.warmup import WarmUp
from abstat.model.callers import advise
from abstat.model.metrics import SPOILT_BY_TURNS


def obstacle_to_turns(runner: Runner, warmup: WarmUp) -> str | None:
    """What rules turns out, even if the user asks for them."""
    if warmup.core is None:
        return "taking turns needs a single pinned core"
    variants = list(runner.variants.values())
    hooks_around_runs = {variant.hooks_around_runs for variant in variants}
    if len(hooks_around_runs) > 1 or not runner.context.hooks.can_coexist(variants):
        return "the variants' hooks differ, so they cannot run at the same time"
    for name in runner.context.judged_metrics(runner.spec):
        if name in SPOILT_BY_TURNS and runner.spec.mode == "commands":
            return f"{name} cannot be measured in turns"
    return runner.obstacle_to_turns()


def reason_for_whole_runs(runner: Runner, warmup: WarmUp) -> str | None:
    """Why abstat would not choose turns, by the trial and by a traced run of each variant."""
    pacing = runner.context.pacing
    if any(any(variant.hooks_around_runs) for variant in runner.variants.values()):
        return _no_evidence(runner, "there are hooks around each run")
    if not warmup.observations:
        return _no_evidence(runner, "with no warm-up, nothing shows that they cannot interfere")
    if runner.context.settings.show_output:
        return MIXED_OUTPUT
    if doubt := runner.doubt_about_turns():
        return doubt
    if max(warmup.lengths.values()) < pacing.shortest_sliced_run:
        return "they are too short to take turns"
    for variant, trial in warmup.trials.items():
        if trial.usage.asleep > THRESHOLDS.majority * trial.usage.span:
            return f"{runner.variants[variant].label} mostly sleeps or waits"
    peaks = [min(observation.block.readings["rss"]) for observation in warmup.observations]
    # A collector's timing alone can move the peak of one run of a harness by a third.
    tolerated = pacing.beyond_noise if runner.spec.mode == "results" else 1.0
    if max(peaks) > tolerated * min(peaks) and use_memory_differently(peaks):
        return "they use memory so differently that turns would evict one's data"

    # The survey saw a first run, which may have filled a cache that later runs only read.
    surveyed = runner.context.footprints.get(runner.name)
    if surveyed and not _interference(runner, surveyed, peaks):
        return None
    traced = (runner.watch(each, warmup.lengths[each], warmup.cpus) for each in runner.variants)
    return _interference(runner, traced, peaks)


def _interference(
    runner: Runner, traced: Iterable[Footprint | None], peaks: Sequence[float]
) -> str | None:
    names = [variant.label for variant in runner.variants.values()]
    footprints = []
    for name, footprint in zip(names, traced, strict=True):
        if footprint is None:
            return _no_evidence(runner, "a run could not be traced, to see what it touches")
        if footprint.objection:
            return f"{name} {footprint.objection}"
        footprints.append(footprint)
    return shared_path(footprints, names) or _lack_of_memory(runner, peaks, footprints)


def _no_evidence(runner: Runner, why: str) -> str:
    return advise(f"{why}; [--slice] slices them all the same", runner.context.settings.caller)


def _lack_of_memory(
    runner: Runner, peaks: Sequence[float], footprints: Sequence[Footprint]
) -> str | None:
    pacing = runner.context.pacing
    needed = 0.0
    for peak, footprint in zip(peaks, footprints, strict=True):
        # A peak is that of the largest process.
        needed += peak * min(footprint.processes, pacing.most_processes_at_once)
    if needed > pacing.memory_share * (runner.context.machine.free_memory() or 0):
        return "together they might not fit in memory"
    return None
