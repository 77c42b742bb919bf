"""What the runs themselves show against turns: waiting, running out of turn, a plain difference."""

import math
from collections.abc import Sequence
from statistics import fmean, median

from abstat.analysis.cross_check import log_ratios
from abstat.analysis.samples import cpu_time, mean_of, wall_time
from abstat.model.pacing import Pacing
from abstat.model.plan import DEFAULT_MARGIN
from abstat.model.record import Block, Variant


def may_wait(variant: Variant, pacing: Pacing) -> bool:
    """Whether a run has slept, so that more controls should show how usual that is."""
    shares = _waiting_shares(variant.with_role("control"), pacing)
    return _naps_now_and_then(variant) or max(shares, default=0) > pacing.suspicious_wait


def escape_from_turns(variants: Sequence[Variant], pacing: Pacing) -> str | None:
    """How some variant goes on while it is stopped, if one does."""
    for variant in variants:
        if reason := _waiting(variant, variant.with_role("control"), pacing):
            return reason
    for variant in variants:
        if reason := _waiting(variant, variant.measured, pacing):
            return reason
        if _runs_out_of_turn(variant):
            return f"part of {variant.name} leaves its process group, and runs out of turn"
    return None


def all_differ(blocks_by_variant: Sequence[Sequence[Block]], by: float) -> bool:
    """Whether every candidate is far from the baseline in every round, and on the same side."""
    baseline, *candidates = blocks_by_variant
    for candidate in candidates:
        ratios = log_ratios(baseline, candidate, cpu_time)
        if not len(ratios) or max(ratios.min(), -ratios.max()) <= math.log1p(by):
            return False
    return True


def _waiting_shares(blocks: Sequence[Block], pacing: Pacing) -> list[float]:
    shares = []
    for block in blocks:
        wait = max(0.0, block.conditions.asleep - pacing.shortest_wait * block.runs)
        shares.append(wait / (block.conditions.span or 1.0))
    return shares


def _naps_now_and_then(variant: Variant) -> bool:
    """Whether only some sliced runs slept. A sleep may pass unseen in another variant's turn."""
    napped = [block.conditions.napped for block in variant.measured]
    return 0 < sum(napped) < len(napped)


def _waiting(variant: Variant, blocks: Sequence[Block], pacing: Pacing) -> str | None:
    """Timers and I/O go on while a process is stopped, so its waits would be counted short."""
    shares = _waiting_shares(blocks, pacing)
    # One block may have met a stall that no account shows.
    if len(shares) > 1 and not _naps_now_and_then(variant):
        shares.remove(max(shares))
    if shares and (share := fmean(shares)) > DEFAULT_MARGIN:
        name = variant.name
        return f"{name} sleeps or waits for {share:.0%} of its time, which goes on while stopped"
    return None


def _runs_out_of_turn(variant: Variant) -> bool:
    ratios = []
    for block in variant.measured:
        ratios.append((mean_of(cpu_time, block) or 0.0) / (mean_of(wall_time, block) or 1.0))
    return bool(ratios and median(ratios) > 1 + DEFAULT_MARGIN)
