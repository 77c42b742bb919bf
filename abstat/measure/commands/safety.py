"""Evidence that commands can run side by side, which nobody asked for when abstat chooses."""

import itertools
from collections.abc import Sequence

from abstat.analysis.checks import uses_memory_differently
from abstat.measure.commands.runner import Runner
from abstat.model.callers import advise
from abstat.model.record import Block

_WORTH_SLICING = 0.005  # seconds; whole runs that are shorter alternate about as often as turns
_MOSTLY = 0.5
_SHARE_OF_MEMORY = 0.5
_MOST_AT_ONCE = 8  # processes
_INSIST = "; [--slice] slices them all the same"


def _no_evidence(runner: Runner, why: str) -> str:
    return advise(why + _INSIST, runner.bench.caller)


def reason_for_whole_runs(runner: Runner, warmups: Sequence[Block]) -> str | None:
    """Judged by the warm-up, and by watching one more untimed run of each variant."""
    variants, names = runner.spec.variants, [variant.label for variant in runner.spec.variants]
    if any(variant.prepare or variant.conclude for variant in variants):
        return _no_evidence(runner, "there are hooks around each run")
    if not warmups:
        return _no_evidence(runner, "with no warm-up, nothing shows that they cannot interfere")
    if runner.bench.show_output or any(variant.output == "inherit" for variant in variants):
        return "their output would be mixed"
    if max(runner.lengths) < _WORTH_SLICING:
        return "they are too short to take turns"
    for name, block in zip(names, warmups, strict=True):
        if block.conditions.asleep > _MOSTLY * block.conditions.span:
            return f"{name} mostly sleeps or waits"
    peaks = [min(block.readings["rss"]) for block in warmups]
    if uses_memory_differently(min(peaks), max(peaks)):
        return "they use memory so differently that turns would evict one's data"

    footprints = []
    for variant, name in enumerate(names):
        if (footprint := runner.watch(variant)) is None:
            return _no_evidence(runner, "a run could not be traced, to see what it touches")
        if footprint.objection:
            return f"{name} {footprint.objection}"
        footprints.append(footprint)
    for (name, one), (other_name, other) in itertools.permutations(
        zip(names, footprints, strict=True), 2
    ):
        if path := one.spoils(other):
            return f"{name} writes {path}, which {other_name} also uses"
    # A peak is that of the largest process.
    pairs = zip(peaks, footprints, strict=True)
    needed = sum(peak * min(footprint.processes, _MOST_AT_ONCE) for peak, footprint in pairs)
    if needed > _SHARE_OF_MEMORY * (runner.bench.machine.free_memory() or 0):
        return "together they might not fit in memory"
    return None
