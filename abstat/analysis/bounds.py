"""One comparison against its margin: the gate's one-sided bounds, widened by the caveats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.caveats import CATALOGUE, CRASHED, EXITS_DIFFER, INCOMPLETE, NO_DIRECTION, NO_TIME
from abstat.model.plan import Plan
from abstat.model.record import EVERY_METRIC, Caveat
from abstat.model.report import Comparison, Finding, Outcome
from abstat.stats.estimates import Contrast
from abstat.stats.student import critical_value

_MAY_CLEAR_UP = {kind.code for kind in CATALOGUE if kind.may_clear_up}
_EXCUSES = {kind.code for kind in CATALOGUE if kind.excuses}
# These say that the runs were not those of a working benchmark, whatever its bytes.
_OUTWEIGH_PROOF = {kind.code for kind in (CRASHED, EXITS_DIFFER, INCOMPLETE, NO_TIME)}
_ROUNDING_ULPS = 8  # by which a slowdown of exactly the margin may seem to exceed it


@dataclass(frozen=True)
class Terms:
    """What the gate holds one benchmark's comparisons to."""

    margin: float
    gated_comparisons: int  # in the whole check, which share the chance of a false failure
    plan: Plan
    caveats: Sequence[Caveat]  # about this benchmark, or about all
    was_cut_short: bool  # before it had the runs that a small failure waits for


@dataclass(frozen=True)
class _Slowdown:
    """A contrast, read so that positive is worse whichever way its metric runs."""

    contrast: Contrast
    sign: int  # of a change for the worse

    def exceeds(self, limit: float, critical: float) -> bool:
        """Whether the bound at this critical value is a larger slowdown than the limit.

        A positive critical value gives the upper bound, and a negative one the lower.
        """
        # Testing at the limit itself equals comparing Fieller's bounds with it, and still works
        # where a baseline of zero leaves no ratio.
        contrast = self.contrast
        allowed = self.sign * limit * math.copysign(1, contrast.baseline)
        excess = self.sign * (contrast.difference - allowed * contrast.baseline)
        rounding = _ROUNDING_ULPS * math.ulp(contrast.baseline)
        return excess + contrast.half_width(critical, allowed) > rounding

    def scaled(self, slowdown: float, factor: float) -> float:
        """What a slowdown would be, if the candidate's cost were so many times greater."""
        if factor == 1:
            return slowdown
        return self.sign * ((1 + self.sign * slowdown) * factor**self.sign - 1)

    def at_least(self, critical: float) -> float | None:
        """The lower bound, if there is one."""
        interval = self.contrast.change_interval(critical)
        if interval is None:
            return None
        return min(self.sign * end for end in interval)

    def at_most(self, critical: float) -> float | None:
        """The upper bound, if there is one."""
        interval = self.contrast.change_interval(critical)
        if interval is None:
            return None
        return max(self.sign * end for end in interval)


def _undermines(caveat: Caveat, comparison: Comparison) -> bool:
    if caveat.variant not in (None, comparison.baseline, comparison.candidate):
        return False
    return EVERY_METRIC in caveat.undermines or comparison.metric in caveat.undermines


def _size(caveat: Caveat) -> float:
    return math.inf if caveat.size is None else caveat.size


def _excuse(terms: Terms) -> tuple[Caveat | None, float]:
    """The caveat that keeps a small slowdown from failing, and the slowdown that still does."""
    for caveat in terms.caveats:
        if caveat.code in _EXCUSES:
            return caveat, max(terms.margin, THRESHOLDS.largest_layout_effect)
    for caveat in terms.caveats:
        if caveat.code == INCOMPLETE.code and terms.was_cut_short:
            return caveat, max(terms.margin, THRESHOLDS.plainly_slower)
    return None, terms.margin


def _critical_values(contrast: Contrast, terms: Terms) -> tuple[float, float]:
    """For a claim that any one comparison may make, and for one that all must make together."""
    alpha = 1 - terms.plan.confidence
    rule = terms.plan.rule
    by_any = critical_value(alpha / terms.gated_comparisons, contrast.df, sides=1, stopping=rule)
    by_all = critical_value(alpha, contrast.df, sides=1, stopping=rule)
    return by_any, by_all


def judge_finding(finding: Finding, terms: Terms) -> Finding:
    """The finding with its outcome, its bounds, and any caveat that alone blocks a verdict."""
    margin = terms.margin
    comparison = replace(finding.comparison, max_slowdown=margin)
    contrast = finding.contrast
    if contrast is None:
        return replace(finding, comparison=replace(comparison, gate="undecided"))
    to_fail, to_pass = _critical_values(contrast, terms)
    slowdown = _Slowdown(contrast, sign=-1 if comparison.higher_is_better else 1)
    caveats = [caveat for caveat in terms.caveats if _undermines(caveat, comparison)]
    hidden_factor = math.prod(1 + _size(caveat) for caveat in caveats)

    def exceeds_with_caveats(critical: float) -> bool:
        if math.isinf(hidden_factor):
            return True
        return slowdown.exceeds(slowdown.scaled(margin, 1 / hidden_factor), critical)

    excuse, least_failure = _excuse(terms)
    outcome: Outcome = "undecided"
    if slowdown.exceeds(least_failure, -to_fail):
        outcome = "fail"
    elif not exceeds_with_caveats(to_pass):
        outcome = "pass"

    blocked_by = None
    if outcome == "undecided" and not slowdown.exceeds(margin, to_pass):
        blocked_by = max(caveats, key=_size, default=None)
    is_blocked_for_good = False
    if blocked_by and blocked_by.code not in _MAY_CLEAR_UP:
        is_blocked_for_good = exceeds_with_caveats(-to_pass)
    if outcome == "undecided" and slowdown.exceeds(margin, -to_fail):
        blocked_by = excuse
        is_blocked_for_good = not slowdown.exceeds(least_failure, to_pass)

    at_most = slowdown.at_most(to_pass)
    if at_most is not None and math.isfinite(hidden_factor):
        at_most = slowdown.scaled(at_most, hidden_factor)
    comparison = replace(
        comparison,
        gate=outcome,
        slowdown_at_least=slowdown.at_least(to_fail),
        slowdown_at_most=at_most,
        blocked_by=blocked_by,
    )
    return replace(finding, comparison=comparison, is_blocked_for_good=is_blocked_for_good)


def judge_identical(finding: Finding, terms: Terms) -> Finding:
    """Judge sides that run the same bytes. Their figures are only noise, and decide nothing."""
    comparison = replace(finding.comparison, max_slowdown=terms.margin)
    for caveat in terms.caveats:
        if caveat.code in _OUTWEIGH_PROOF and _undermines(caveat, comparison):
            comparison = replace(comparison, gate="undecided", blocked_by=caveat)
            return replace(finding, comparison=comparison, is_blocked_for_good=True)
    comparison = replace(comparison, gate="pass", slowdown_at_least=0.0, slowdown_at_most=0.0)
    return replace(finding, comparison=comparison)


def judge_speedup(finding: Finding, terms: Terms, wanted: float) -> Finding:
    """The finding, saying whether a gain of this size is proven, ruled out or neither."""
    if finding.comparison.identical:
        return replace(finding, comparison=replace(finding.comparison, speedup="fail"))
    comparison = replace(finding.comparison, speedup="undecided")
    contrast = finding.contrast
    caveats = [caveat for caveat in terms.caveats if _undermines(caveat, comparison)]
    hidden_factor = math.prod(1 + _size(caveat) for caveat in caveats)
    if any(caveat.code in _EXCUSES for caveat in terms.caveats):  # luck can give a gain too
        hidden_factor *= 1 + THRESHOLDS.largest_layout_effect
    if contrast is None or math.isinf(hidden_factor):
        return replace(finding, comparison=comparison)
    to_prove, to_rule_out = _critical_values(contrast, terms)
    slowdown = _Slowdown(contrast, sign=-1 if comparison.higher_is_better else 1)
    at_most = slowdown.at_most(to_prove)
    if at_most is not None:
        at_least = -slowdown.scaled(at_most, hidden_factor)
        comparison = replace(comparison, speedup_at_least=at_least)
        if at_least >= wanted and at_least > 0:
            comparison = replace(comparison, speedup="pass")
    if slowdown.exceeds(slowdown.scaled(-wanted, hidden_factor), -to_rule_out):
        comparison = replace(comparison, speedup="fail")
    return replace(finding, comparison=comparison)


def judge_either_way(finding: Finding, terms: Terms) -> Finding:
    """Judge a figure with no known direction: it passes within the margin, and never fails."""
    finding = judge_finding(finding, terms)
    comparison = finding.comparison
    mirror_image = replace(comparison, higher_is_better=not comparison.higher_is_better)
    mirrored = judge_finding(replace(finding, comparison=mirror_image), terms)
    outcomes = {comparison.gate, mirrored.comparison.gate}
    if outcomes == {"pass"}:
        return finding
    comparison = replace(comparison, gate="undecided")
    if "fail" not in outcomes:
        return replace(finding, comparison=comparison)
    caveat = NO_DIRECTION.caveat(
        comparison.benchmark,
        comparison.candidate,
        caller=terms.plan.caller,
        metric=comparison.metric,
    )
    comparison = replace(comparison, blocked_by=caveat)
    return replace(finding, comparison=comparison, is_blocked_for_good=True)
