"""One comparison against its margin: the gate's one-sided bounds, widened by the caveats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from abstat.analysis.thresholds import THRESHOLDS
from abstat.model.caveats import CATALOGUE, CRASHED, EXITS_DIFFER, INCOMPLETE, NO_DIRECTION
from abstat.model.plan import Plan
from abstat.model.record import EVERY_METRIC, Caveat
from abstat.model.report import Comparison, Finding, Outcome
from abstat.stats.estimates import Contrast
from abstat.stats.student import critical_value

_MAY_CLEAR_UP = {kind.code for kind in CATALOGUE if kind.may_clear_up}
_EXCUSES = {kind.code for kind in CATALOGUE if kind.excuses}
_EITHER_WAY = {kind.code for kind in CATALOGUE if kind.either_way}
_BAR_GAINS = {kind.code for kind in CATALOGUE if kind.bars_gains}
_CAN_BE_ACCEPTED = {kind.code for kind in CATALOGUE if kind.can_be_accepted}
# These say that the runs were not those of a working benchmark, whatever its bytes.
_OUTWEIGH_PROOF = {kind.code for kind in (CRASHED, EXITS_DIFFER, INCOMPLETE)}
_ROUNDING_ULPS = 8  # by which a slowdown of exactly the margin may seem to exceed it


@dataclass(frozen=True)
class Terms:
    """What the gate holds one benchmark's comparisons to."""

    margin: float
    gated_comparisons: int  # in the whole check, which share the chance of a false failure
    plan: Plan
    caveats: Sequence[Caveat]  # about this benchmark, or about all
    was_cut_short: bool  # before it had the runs that a small failure waits for
    screened_out: float | None = None  # the least slowdown that its screen ruled out, if any
    has_accepted_costs: bool = False  # the user has accepted what its gain costs

    def with_costs_accepted(self) -> "Terms":
        """The terms without the caveats that only ask whether a gain is worth its cost."""
        kept = [caveat for caveat in self.caveats if caveat.code not in _CAN_BE_ACCEPTED]
        return replace(self, caveats=kept, has_accepted_costs=len(kept) < len(self.caveats))

    @property
    def why_either_way(self) -> Caveat | None:
        """A caveat by which a gain is as much in doubt as a slowdown."""
        return next((caveat for caveat in self.caveats if caveat.code in _EITHER_WAY), None)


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

    def samples_to_clear(self, limit: float, critical: float) -> float:
        """Times the samples at which a bound would no longer reach from the estimate to a limit."""
        contrast = self.contrast
        allowed = self.sign * limit * math.copysign(1, contrast.baseline)
        distance = abs(contrast.difference - allowed * contrast.baseline)
        reach = contrast.half_width(critical, allowed)
        if math.isinf(reach):  # the stopping rule allows no bound yet
            return 1.0
        if not distance:
            return math.inf
        return (reach / distance) * (reach / distance)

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
            return caveat, max(terms.margin, THRESHOLDS.large_change)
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
    caveats = [caveat for caveat in terms.caveats if _undermines(caveat, comparison)]
    hidden_factor = math.prod(1 + _size(caveat) for caveat in caveats)
    gravest = max(caveats, key=_size, default=None)
    if contrast is None:
        withheld_by = gravest if hidden_factor > 1 + margin else None
        comparison = replace(comparison, gate="undecided")
        return replace(finding, comparison=comparison, withheld_by=withheld_by)
    to_fail, to_pass = _critical_values(contrast, terms)
    slowdown = _Slowdown(contrast, sign=-1 if comparison.higher_is_better else 1)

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
        blocked_by = gravest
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
    finding = replace(finding, comparison=comparison, is_blocked_for_good=is_blocked_for_good)
    if outcome != "undecided":
        return finding

    # What would become of it with more samples, if the estimate stayed where it is.
    if not exceeds_with_caveats(0):
        passing = slowdown.scaled(margin, 1 / hidden_factor)
        return replace(finding, samples_to_decide=slowdown.samples_to_clear(passing, to_pass))
    if blocked_by or hidden_factor > 1 + margin:  # with that, even no change would not pass
        return replace(finding, withheld_by=blocked_by or gravest)
    if slowdown.exceeds(least_failure, 0):
        return replace(finding, samples_to_decide=slowdown.samples_to_clear(least_failure, to_fail))
    withheld_by = excuse if slowdown.exceeds(margin, 0) else None
    return replace(finding, withheld_by=withheld_by, samples_to_decide=math.inf)


def _blocked_for_good(finding: Finding, comparison: Comparison) -> Finding:
    return replace(
        finding, comparison=comparison, is_blocked_for_good=True, withheld_by=comparison.blocked_by
    )


def judge_screened(finding: Finding, terms: Terms) -> Finding:
    """Judge sides that run no code that differs. Their figures have not said otherwise."""
    comparison = replace(finding.comparison, max_slowdown=terms.margin)
    for caveat in terms.caveats:
        if caveat.code in _OUTWEIGH_PROOF and _undermines(caveat, comparison):
            comparison = replace(comparison, gate="undecided", blocked_by=caveat)
            return _blocked_for_good(finding, comparison)
    comparison = replace(comparison, gate="pass", slowdown_at_most=terms.screened_out)
    if comparison.identical:
        comparison = replace(comparison, slowdown_at_least=0.0, slowdown_at_most=0.0)
    return replace(finding, comparison=comparison)


def judge_speedup(finding: Finding, terms: Terms, wanted: float) -> Finding:
    """The finding, saying whether a gain of this size is proven, ruled out or neither."""
    own = [each for each in terms.caveats if each.variant in (None, finding.comparison.candidate)]
    is_barred = any(caveat.code in _BAR_GAINS for caveat in own)
    if finding.comparison.is_screened or is_barred:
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
    if comparison.gate == "pass":  # so the gain is all that is left to decide
        enough = slowdown.scaled(-wanted, 1 / hidden_factor)
        critical = to_rule_out if slowdown.exceeds(enough, 0) else to_prove
        finding = replace(finding, samples_to_decide=slowdown.samples_to_clear(enough, critical))
    return replace(finding, comparison=comparison)


def judge_either_way(finding: Finding, terms: Terms) -> Finding:
    """Judge a figure whose change has no known meaning: it passes if small, and never fails."""
    finding = judge_finding(finding, terms)
    comparison = finding.comparison
    mirror_image = replace(comparison, higher_is_better=not comparison.higher_is_better)
    mirrored = judge_finding(replace(finding, comparison=mirror_image), terms)
    outcomes = {comparison.gate, mirrored.comparison.gate}
    if outcomes == {"pass"}:
        return finding
    comparison = replace(comparison, gate="undecided")
    if "fail" not in outcomes:
        still_open = mirrored if finding.comparison.gate == "pass" else finding
        return replace(still_open, comparison=comparison)
    caveat = terms.why_either_way or NO_DIRECTION.caveat(
        comparison.benchmark,
        comparison.candidate,
        caller=terms.plan.caller,
        metric=comparison.metric,
    )
    return _blocked_for_good(finding, replace(comparison, blocked_by=caveat))
