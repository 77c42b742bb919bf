"""Caveats as sentences: every one, or each kind once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from abstat.model.caveats import CRASHED, SUITE_CHANGED
from abstat.model.record import Caveat
from abstat.model.report import Report
from abstat.render.phrases import some_of


class Kind(NamedTuple):
    """All of a report's caveats that have one code."""

    code: str
    number: int
    line: str


def _in_brief(caveat: Caveat) -> str:
    """Of a crash, the first line and the last. The error message has its whole log."""
    if caveat.code != CRASHED.code:
        return caveat.text
    first, *rest = caveat.text.splitlines()
    return " ... ".join([first, *map(str.strip, rest[-1:])])


def _listed(report: Report) -> list[Caveat]:
    """All but the changes to the suite, which head the report."""
    return [caveat for caveat in report.caveats if caveat.code != SUITE_CHANGED.code]


def caveat_lines(report: Report) -> list[str]:
    """Every caveat. One that holds for several benchmarks in the same words is said once."""
    names_by_text: dict[str, list[str]] = {}
    for caveat in _listed(report):
        names = names_by_text.setdefault(_in_brief(caveat), [])
        if caveat.benchmark:
            names.append(caveat.benchmark)
    lines = []
    for text, names in names_by_text.items():
        listed = ", ".join(names)
        is_the_only_one = len(report.results) == 1 and report.results[0].benchmark.name == listed
        if listed and not is_the_only_one:
            lines.append(f"{listed}: {text}")
        else:
            lines.append(text)
    return lines


def _line_for(caveats: Sequence[Caveat]) -> str:
    """The first of them stands for the rest."""
    first = caveats[0]
    alike = [caveat for caveat in caveats if caveat.text == first.text]
    line = _in_brief(first)
    if names := [caveat.benchmark for caveat in alike if caveat.benchmark]:
        line = f"{some_of(list(dict.fromkeys(names)))}: {line}"
    if len(alike) < len(caveats):
        line += f" ({len(caveats) - len(alike):,} more like it.)"
    return line


def caveat_kinds(report: Report) -> list[Kind]:
    """Each kind of caveat once, by its gravest case. Those that bear on the verdict come first."""
    withholding = {each.withheld_by for each in report.findings}
    not_passed = {each.benchmark for each in report.comparisons if each.gate not in (None, "pass")}
    not_passed.update(report.lacking, report.unmeasured, report.crashed)

    def gravity(caveat: Caveat) -> tuple[bool, bool, bool, float]:
        is_open = caveat.benchmark in not_passed
        return caveat in withholding, is_open, bool(caveat.undermines), caveat.size or 0.0

    by_code: dict[str, list[Caveat]] = defaultdict(list)
    for caveat in sorted(_listed(report), key=gravity, reverse=True):
        by_code[caveat.code].append(caveat)
    return [Kind(code, len(caveats), _line_for(caveats)) for code, caveats in by_code.items()]
