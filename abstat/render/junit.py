"""A gate as JUnit XML, which GitLab and other CI systems show as tests."""

from collections.abc import Iterator
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from abstat.model.caveats import SKIPPED, UNMEASURED
from abstat.model.report import Finding, Report
from abstat.render.changes import listed_comparisons
from abstat.render.gate import gate_line, outcome_lines
from abstat.render.outlook import outlook_lines
from abstat.render.phrases import change_text, full_name
from abstat.render.revisions import suite_changes
from abstat.units import printable

_SUITE = "abstat"
_Tag = Literal["system-out", "skipped", "failure", "error"]
_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


class _Case(NamedTuple):
    name: str
    tag: _Tag  # of the element that holds its text; a pass has only output
    text: str


def _tag_for(outcome: str | None, *, is_noise: bool, report: Report) -> _Tag:
    if outcome == "pass":
        return "system-out"
    if outcome == "fail" or (outcome and report.record.plan.undecided == "fail"):
        return "failure"
    return "skipped" if is_noise or outcome is None else "error"


def _case_of(finding: Finding, report: Report) -> _Case:
    comparison = finding.comparison
    text = f"no gate: {change_text(comparison)}"
    if comparison.gate:
        text = gate_line(comparison, report)
    if comparison.gate == "undecided" and finding.withheld_by:
        text += f". {finding.withheld_by.text}"
    tag = _tag_for(comparison.gate, is_noise=not finding.withheld_by, report=report)
    return _Case(full_name(comparison, report), tag, text)


def _cases(report: Report) -> Iterator[_Case]:
    """The whole gate, which can turn on what no comparison shows, each comparison, and the rest."""
    if report.record.error:
        yield _Case("the gate", "error", report.record.error)
    elif report.gate:
        is_noise = report.outlook is not None and report.outlook.noise_alone
        text = " ".join([*outcome_lines(report), *outlook_lines(report), *suite_changes(report)])
        yield _Case("the gate", _tag_for(report.gate, is_noise=is_noise, report=report), text)
    listed = set(map(id, listed_comparisons(report)))
    for finding in report.findings:
        if id(finding.comparison) in listed:
            yield _case_of(finding, report)
    for caveat in report.caveats:
        if caveat.code == SKIPPED.code:
            yield _Case(caveat.text.partition(" was skipped")[0], "skipped", caveat.text)
        elif caveat.code == UNMEASURED.code:
            yield _Case(caveat.benchmark or "", "skipped", caveat.text)


def junit(report: Report) -> str:
    """A test for each comparison. One that noise left undecided is skipped."""
    cases = list(_cases(report))
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=_SUITE, tests=str(len(cases)))
    for attribute, tag in _COUNTED.items():
        suite.set(attribute, str(sum(case.tag == tag for case in cases)))
    for case in cases:
        test = ElementTree.SubElement(suite, "testcase", classname=_SUITE)
        test.set("name", printable(case.name))
        detail = ElementTree.SubElement(test, case.tag)
        detail.text = "\n".join(map(printable, case.text.split("\n")))
        if case.tag != "system-out":
            detail.set("message", detail.text.partition("\n")[0])
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document.decode() + "\n"
