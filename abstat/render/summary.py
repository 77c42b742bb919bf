"""A gated suite in one screen: counts, the rows that need a look, and what holds for the rest."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from abstat.model.report import Comparison, Report
from abstat.render import revisions
from abstat.render.caveats import caveat_kinds
from abstat.render.changes import IN_ONE_LAYOUT, by_heading
from abstat.render.conditions import condition_lines
from abstat.render.explanations import shortest_explanations
from abstat.render.gate import blind_spot_lines, margin_size, outcome_lines
from abstat.render.outlook import outlook_lines
from abstat.render.page import Bullets, Part, Table
from abstat.render.phrases import change_text, row_name, some_of
from abstat.render.reach import not_run_lines, screened_out, touched_lines
from abstat.render.sweeps import order_lines
from abstat.units import percent, plural, quantity

_FEW = 6  # comparisons, up to which all are listed
_MOST_ROWS = {"failed": 10, "undecided": 5, "accepted": 2, "improved": 2, IN_ONE_LAYOUT: 2}
_ROOM_FOR_NOTES = 450  # characters, in a report of a pass
_ROOM_FOR_CHANGES = 200  # characters


def has_summary(report: Report) -> bool:
    """Whether this is a gated suite, whose rows are too many to be read one by one."""
    return report.gate is not None and len(report.results) > 1


def _gated(report: Report) -> list[Comparison]:
    return [comparison for comparison in report.comparisons if comparison.gate]


def _counts(report: Report) -> str:
    gated = _gated(report)
    outcomes = Counter(each.gate for each in gated if not each.accepted)
    counts = {
        "failed": outcomes["fail"],
        "undecided": outcomes["undecided"],
        "accepted": sum(each.accepted for each in gated),
        "passed": outcomes["pass"],
    }
    benchmarks = len({comparison.benchmark for comparison in gated})
    subject = plural(benchmarks, "benchmark")
    if len(gated) > benchmarks:
        subject = f"{plural(len(gated), 'comparison')} in {subject}"
    text = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    left_out = {
        "gone": len(report.lacking),
        "not measured": len(report.unmeasured),
        "broken": len(report.crashed),
    }
    others = ", ".join(f"{count:,} {word}" for word, count in left_out.items() if count)
    return "; ".join(filter(None, [f"{subject}: {text or 'none judged'}", others])) + "."


def _ruled_out(report: Report) -> str:
    """What is known of the comparisons that passed."""
    passed = [each for each in _gated(report) if each.gate == "pass" and not each.accepted]
    identical = sum(each.identical for each in passed)
    bounds = [each.slowdown_at_most or 0.0 for each in passed if not each.is_screened]
    clauses = []
    if identical:
        clauses.append(f"{identical:,} passed by proof, since both sides run the same bytes.")
    if untouched := [each for each in passed if each.untouched]:
        verb = "runs" if len(untouched) == 1 else "run"
        clauses.append(f"{len(untouched):,} {verb} no changed code, and {screened_out(untouched)}.")
    if bounds:
        those = "the others" if clauses else "those"
        slowdown = "any slowdown"
        if max(bounds) > 0:
            slowdown = f"a slowdown over {percent(max(bounds), signed=False)}"
        clauses.append(f"In {those} that passed, {slowdown} is ruled out.")
    return " ".join(clauses)


def _withheld(report: Report) -> str:
    """How many rows a caveat keeps undecided, which a failure's last line does not say."""
    count = len(report.withholding)
    if report.gate != "fail" or not count:
        return ""
    return f"A caveat keeps {count:,} undecided."


def count_lines(report: Report) -> list[str]:
    """How many comparisons had each outcome, and what has been ruled out for those that passed."""
    sentences = [_counts(report), _withheld(report), _ruled_out(report)]
    return [" ".join(filter(None, sentences))]


def _table(heading: str, comparisons: Sequence[Comparison], report: Report) -> Table:
    most = _MOST_ROWS.get(heading, _FEW) if len(_gated(report)) > _FEW else _FEW
    rows = []
    for comparison in comparisons[:most]:
        before = quantity(comparison.baseline_mean, comparison.unit)
        cells = [before, change_text(comparison), margin_size(comparison)]
        rows.append([row_name(comparison, report), *cells])
    if len(comparisons) > most:
        heading += f", {most} of {len(comparisons):,}"
    return Table([heading, "baseline", "change", "margin"], rows)


def _tables(report: Report) -> list[Table]:
    """The worst news comes last, where a terminal leaves it in view."""
    tables = []
    for heading, comparisons in by_heading(_gated(report), report).items():
        if heading in _MOST_ROWS or len(_gated(report)) <= _FEW:
            tables.append(_table(heading, comparisons, report))
    return tables[::-1]


def _note_lines(report: Report) -> list[str]:
    """Each kind of caveat, and what was done to the code. What does not fit is only named."""
    room = _ROOM_FOR_NOTES if report.gate == "pass" else 2 * _ROOM_FOR_NOTES
    lines = revisions.layout_summary(report)
    room -= sum(map(len, lines))
    only_named = []
    for kind in caveat_kinds(report):
        if len(kind.line) <= room:
            lines.append(f"Caveat: {kind.line}")
            room -= len(kind.line)
        else:
            only_named.append(f"{kind.code} ({kind.number:,})")
    if only_named:
        lines.append(f"Other caveats: {', '.join(only_named)}.")
    return lines


def _allocation_lines(report: Report) -> list[str]:
    """A line on the allocations that are proven to differ, where no gate judges them."""
    changes = []
    for each in report.comparisons:
        if "alloc" in each.metric and not each.gate and each.verdict != "inconclusive":
            means = f"{each.baseline_mean:,g} to {each.candidate_mean:,g}"
            changes.append(f"{each.benchmark} ({means} {each.unit or each.metric})")
    return [f"Allocations changed in {some_of(changes)}."] if changes else []


def _heading_lines(report: Report) -> list[str]:
    lines = []
    if changes := " ".join(revisions.suite_changes(report)):
        lines.append(f"Caveat: {textwrap.shorten(changes, _ROOM_FOR_CHANGES)}")
    return [*lines, *revisions.commits(report), *condition_lines(report.results)[:1]]


def summary_parts(report: Report) -> list[Part]:
    """The summary for a terminal, which ends on the answer."""
    closing = [
        *order_lines(report),
        *_allocation_lines(report),
        *not_run_lines(report),
        f"{count_lines(report)[0]} --verbose shows all.",
        *blind_spot_lines(report),
        *outlook_lines(report),
        *outcome_lines(report),
    ]
    return [
        Bullets([*_heading_lines(report), *_note_lines(report)], "", "  "),
        *_tables(report),
        Bullets(touched_lines(report), "", "  "),
        *shortest_explanations(report),
        Bullets(closing, "", ""),
    ]
