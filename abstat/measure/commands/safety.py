"""Whether commands can run side by side: what forbids it, and the evidence that it is safe."""

import os
from collections.abc import Sequence

from abstat.analysis.checks import uses_memory_differently
from abstat.machine.footprint import Footprint, shared_path
from abstat.measure.commands.results import STDOUT
from abstat.measure.commands.runner import Runner
from abstat.measure.commands.warmup import WarmUp
from abstat.model.callers import advise
from abstat.model.metrics import SPOILT_BY_TURNS

_MOSTLY = 0.5


def obstacle_to_turns(runner: Runner, warmup: WarmUp) -> str | None:
    """What rules turns out, even if the user asks for them."""
    if warmup.core is None:
        return "taking turns needs a single pinned core"
    variants = runner.spec.variants
    hooks_around_runs = {(variant.prepare, variant.conclude) for variant in variants}
    if len(hooks_around_runs) > 1 or not runner.context.hooks.can_coexist(variants):
        return "the variants' hooks differ, so they cannot run at the same time"
    if runner.spec.mode == "results":  # its metrics are its own
        return _shared_results(runner)
    for name in runner.context.judged_metrics(runner.spec):
        if name in SPOILT_BY_TURNS:
            return f"{name} cannot be measured in turns"
    return None


def reason_for_whole_runs(runner: Runner, warmup: WarmUp) -> str | None:
    """Why abstat would not choose turns, by the warm-up and by tracing one more run of each."""
    variants = runner.spec.variants
    pacing = runner.context.pacing
    if any(variant.prepare or variant.conclude for variant in variants):
        return _no_evidence(runner, "there are hooks around each run")
    if not warmup.observations:
        return _no_evidence(runner, "with no warm-up, nothing shows that they cannot interfere")
    shows_output = runner.context.settings.show_output
    if shows_output or any(variant.output == "inherit" for variant in variants):
        return "their output would be mixed"
    if max(warmup.lengths) < pacing.shortest_sliced_run:
        return "they are too short to take turns"
    for index, block, _ in warmup.observations:
        if block.conditions.asleep > _MOSTLY * block.conditions.span:
            return f"{variants[index].label} mostly sleeps or waits"
    peaks = [min(observation.block.readings["rss"]) for observation in warmup.observations]
    tolerated = pacing.self_timed_memory_ratio if runner.spec.mode == "results" else 1.0
    if max(peaks) > tolerated * min(peaks) and uses_memory_differently(min(peaks), max(peaks)):
        return "they use memory so differently that turns would evict one's data"

    footprints = []
    for index, variant in enumerate(variants):
        footprint = runner.watch(index, warmup.lengths[index], warmup.cpus)
        if footprint is None:
            return _no_evidence(runner, "a run could not be traced, to see what it touches")
        if footprint.objection:
            return f"{variant.label} {footprint.objection}"
        footprints.append(footprint)
    names = [variant.label for variant in variants]
    return shared_path(footprints, names) or _lack_of_memory(runner, peaks, footprints)


def _shared_results(runner: Runner) -> str | None:
    paths = set()
    for variant in runner.spec.variants:
        if variant.results in (None, STDOUT):
            continue
        path = os.path.realpath(os.path.join(variant.directory, variant.results or ""))
        if path in paths:
            return f"they all write their results to {variant.results}"
        paths.add(path)
    return None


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
