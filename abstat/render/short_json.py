"""A Report for a program that must only decide what to do next. docs/record.md has the keys."""

from abstat.model.report import Comparison, Report
from abstat.render.gate import gate_word, outcome_lines
from abstat.render.outlook import outlook_lines
from abstat.render.results import Fields
from abstat.render.sentences import answers

_DECIMALS = 4  # of a change


def _rounded(change: float | None) -> float | None:
    return None if change is None else round(change, _DECIMALS)


def _row(comparison: Comparison) -> Fields:
    return {
        "benchmark": comparison.benchmark,
        "candidate": comparison.candidate,
        "metric": comparison.metric,
        "change": _rounded(comparison.change),
        "low": _rounded(comparison.low),
        "high": _rounded(comparison.high),
        "verdict": "untouched" if comparison.is_screened else comparison.verdict,
        "gate": gate_word(comparison) if comparison.gate else None,
        "speedup": comparison.speedup,
    }


def short_document(report: Report) -> Fields:
    """The verdict, each judged change and the reasons, with no readings."""
    rows: list[Fields] = []
    for result in report.results:
        for name in result.judged:
            rows += map(_row, result.metrics[name].comparisons)
    reasons = [
        {"code": caveat.code, "benchmark": caveat.benchmark, "text": caveat.text}
        for caveat in report.caveats
    ]
    return {
        "gate": report.gate,
        "answer": " ".join(outcome_lines(report) or answers(report)),
        "error": report.record.error,
        "rows": rows,
        "reasons": reasons,
        "advice": outlook_lines(report),
    }
