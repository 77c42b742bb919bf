"""The gate's outcomes in words."""

from abstat.model.caveats import CRASHED, OTHER_JOB
from abstat.model.report import Comparison, Outcome, Report
from abstat.render.phrases import (
    change_text,
    full_name,
    names_of,
    some_of,
    too_few,
    why_no_interval,
)
from abstat.render.reach import screened_out
from abstat.units import AS_A_FACTOR, percent, percents, plural, quantity

_SHORT_HASH = 10  # digits
_SPEEDUP_WORDS = {"pass": "proven", "fail": "ruled out", "undecided": "still open"}


def gate_word(comparison: Comparison) -> str:
    """A gated comparison's outcome, in one word."""
    return "accepted" if comparison.accepted else str(comparison.gate)


def margin_size(comparison: Comparison) -> str:
    """The margin that a comparison was held to."""
    return f"{100 * (comparison.max_slowdown or 0):g}%"


def margin_text(comparison: Comparison, report: Report) -> str:
    """The margin, and any caveat that keeps the bounds from deciding."""
    text = f"margin {margin_size(comparison)}"
    if caveat := report.withholding.get(id(comparison)):
        text += f", but a caveat undermines it ({caveat.code})"
    return text


def _evidence(comparison: Comparison) -> str:
    """The gate's bounds, in words."""
    if comparison.identical:
        return "identical"
    if comparison.untouched:
        return f"untouched, and {screened_out([comparison])}"
    least = comparison.slowdown_at_least
    most = comparison.slowdown_at_most
    if least is None or most is None:
        before = quantity(comparison.baseline_mean, comparison.unit)
        after = quantity(comparison.candidate_mean, comparison.unit)
        if comparison.difference_margin is None:
            return f"{before} to {after}; {why_no_interval(comparison)}"
        return f"{before} to {after}"
    if comparison.verdict == "changed":
        return f"changed by {change_text(comparison)}"
    if lack := too_few(comparison):
        return f"{lack} to tell"
    if least == most == 0:
        return "unchanged"
    if least > 0 or most >= AS_A_FACTOR:
        return "worse by at least {}, at most {}".format(*percents(least, most))
    best = percent(abs(least), signed=False)
    worst = percent(abs(most), signed=False)
    if most < 0:
        return f"better by at least {worst}, at most {best}"
    if most == 0:
        return f"no worse, and at most {best} better"
    return f"between {best} better and {worst} worse"


def gate_line(comparison: Comparison, report: Report) -> str:
    """A comparison's outcome, with the bounds that decided it."""
    name = full_name(comparison, report)
    evidence = _evidence(comparison)
    line = f"{gate_word(comparison)}: {name}: {evidence}; {margin_text(comparison, report)}"
    if comparison.speedup:
        line += f"; the gain is {_SPEEDUP_WORDS[comparison.speedup]}"
    if comparison.accepted_by:
        line += f"; accepted by commit {comparison.accepted_by[:_SHORT_HASH]}"
    return line


def _with_outcome(report: Report, outcome: Outcome) -> list[Comparison]:
    return [comparison for comparison in report.comparisons if comparison.gate == outcome]


def gate_lines(report: Report) -> list[str]:
    """Each outcome with the bounds that decided it, the worst last."""
    lines = []
    for outcome in ("pass", "undecided", "fail"):
        lines += [gate_line(comparison, report) for comparison in _with_outcome(report, outcome)]
    return lines


def blind_spot_lines(report: Report) -> list[str]:
    """What a pass could have missed."""
    spot = report.blind_spot
    if spot is None:
        return []
    if spot.calls is None:
        seen = plural(spot.runs, "run")
        return [
            f"In {seen} a side, a slow run rarer than 1 in {spot.one_in:,} could have been missed."
        ]
    return [
        f"In {spot.lives:,} lives and {spot.calls:,} calls a side, these could have been missed: "
        f"a slow life rarer than 1 in {spot.one_life_in:,}, a slow call rarer than 1 in "
        f"{spot.one_call_in:,}, and a cost that first comes after "
        f"{plural(spot.longest_life or 0, 'call')}."
    ]


def _names(comparisons: list[Comparison], report: Report) -> str:
    """The worst first."""
    by_bound = sorted(comparisons, key=lambda each: each.slowdown_at_least or 0, reverse=True)
    return names_of(by_bound, report)


def _accepted_name(comparison: Comparison, report: Report) -> str:
    name = full_name(comparison, report)
    if comparison.accepted_by:
        name += f" by commit {comparison.accepted_by[:_SHORT_HASH]}"
    return name


def _gain(report: Report) -> str:
    return f"a gain of {100 * (report.record.plan.min_speedup or 0):g}%"


def _with_speedup(report: Report, outcome: Outcome) -> list[Comparison]:
    return [comparison for comparison in report.comparisons if comparison.speedup == outcome]


def _passed(report: Report) -> str:
    lead = "PASS:"
    if report.speedup:
        lead += f" {_gain(report)} is proven in {_names(_with_speedup(report, 'pass'), report)};"
    broken = [note.benchmark or "" for note in report.caveats if note.code == CRASHED.code]
    if broken:
        lead += f" it is accepted that {some_of(broken)} failed or timed out;"
    accepted = [comparison for comparison in report.comparisons if comparison.accepted]
    if not accepted:
        is_partial = any(comparison.untouched for comparison in report.comparisons)
        where = " wherever changed code was seen to run" if is_partial else ""
        return f"{lead} a slowdown beyond the margin is ruled out{where}."
    names = [_accepted_name(comparison, report) for comparison in accepted]
    return f"{lead} a slowdown is accepted in {some_of(names)}, and ruled out elsewhere."


def _failed(report: Report) -> str:
    if not _with_outcome(report, "fail"):
        sentence = f"FAIL: {_gain(report)} is ruled out in every benchmark that counts."
        if unearned := [note for note in report.caveats if note.code == OTHER_JOB.code]:
            names = some_of([note.benchmark or "" for note in unearned])
            sentence += f" It is not earned in {names}: {unearned[0].text}"
        return sentence
    names = _names(_with_outcome(report, "fail"), report)
    return f"FAIL: a slowdown beyond the margin is proven in {names}."


def _withheld(report: Report) -> str:
    """The first kind of caveat is blamed only for the comparisons that it keeps undecided."""
    undecided = _with_outcome(report, "undecided")
    caveats = [report.withholding.get(id(comparison)) for comparison in undecided]
    caveat = next(filter(None, caveats))
    own = [
        comparison
        for comparison, its_caveat in zip(undecided, caveats, strict=True)
        if its_caveat and its_caveat.code == caveat.code
    ]
    others = ""
    if len(own) < len(undecided):
        others = f" Other reasons leave {len(undecided) - len(own):,} more undecided."
    return (
        f"UNDECIDED in {names_of(own, report)}, because of a caveat ({caveat.code}): "
        f"{caveat.text}{others}"
    )


def _undecided(report: Report) -> str:
    if report.crashed:
        return (
            f"ERROR: {some_of(report.crashed)} failed or timed out. "
            "To go on without it, name it with --accept, or leave it out with --filter."
        )
    if report.lacking:
        return (
            f"UNDECIDED: the candidate lacks {some_of(report.lacking)}, which the baseline has. "
            "Restore it, or accept its removal with --accept."
        )
    if report.unmeasured:
        return (
            f"UNDECIDED: abstat could not measure {some_of(report.unmeasured)}. "
            "To go on without it, name it with --accept, or leave it out with --filter."
        )
    if not _with_outcome(report, "undecided"):
        where = _names(_with_speedup(report, "undecided"), report) or "what was not measured here"
        return f"UNDECIDED: {_gain(report)} is neither proven nor ruled out in {where}."
    if report.withholding:
        return _withheld(report)
    names = _names(_with_outcome(report, "undecided"), report)
    return f"UNDECIDED: a slowdown beyond the margin is neither proven nor ruled out in {names}."


def outcome_lines(report: Report) -> list[str]:
    """The gate's sentence, if there is a gate."""
    match report.gate:
        case "pass":
            return [_passed(report)]
        case "fail":
            return [_failed(report)]
        case "undecided":
            return [_undecided(report)]
    return []
