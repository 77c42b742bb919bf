"""check --list: a suite's rows, the cost of one call of each, and whether the change touches it."""

from dataclasses import replace
from typing import NamedTuple

from abstat.model.caveats import CRASHED, UNMEASURED
from abstat.model.record import Benchmark, Record, owner_of
from abstat.model.report import Report
from abstat.render.caveats import caveat_lines
from abstat.render.page import Bullets, Page, Part, Rendering, Table
from abstat.render.phrases import some_of
from abstat.render.plain import parts_text
from abstat.render.reach import functions_text, not_run_lines
from abstat.render.report_data import HEADER
from abstat.units import quantity


class _Row(NamedTuple):
    benchmark: str
    cost: float | None = None
    unit: str | None = None
    reach: str | None = None  # identical, untouched or touched
    why: str | None = None  # it is touched


def _why_touched(benchmark: Benchmark, record: Record) -> str | None:
    if benchmark.is_screened:
        return None
    if benchmark.touched_by:
        return f"by {functions_text(benchmark.touched_by)}"
    why = record.not_identical.get(owner_of(benchmark.name, record.not_identical))
    return f"since {why}" if why else None


def _rows(report: Report) -> list[_Row]:
    rows = []
    for result, benchmark in zip(report.results, report.record.benchmarks, strict=True):
        if not result.main:
            continue
        (sample,) = result.main.samples.values()
        why = _why_touched(benchmark, report.record)
        reach = "touched" if why else None
        if benchmark.is_screened:
            reach = "identical" if benchmark.identical else "untouched"
        rows.append(_Row(benchmark.name, sample.mean, result.main.metric.unit, reach, why))
    for caveat in report.caveats:
        if caveat.code in (CRASHED.code, UNMEASURED.code):
            rows.append(_Row(caveat.benchmark or ""))
    return rows


def _cost_text(cost: float | None, unit: str | None) -> str:
    if cost is None:
        return "unavailable"
    return quantity(cost, unit or "")


def _why_lines(rows: list[_Row]) -> list[str]:
    names_by_why: dict[str, list[str]] = {}
    for row in rows:
        if row.why:
            names_by_why.setdefault(row.why, []).append(row.benchmark)
    return [f"{some_of(names)}: touched {why}." for why, names in names_by_why.items()]


def _data_of(row: _Row) -> dict[str, object]:
    reach = {"reach": row.reach, "why": row.why} if row.reach else {}
    return {"benchmark": row.benchmark, "cost": row.cost, "unit": row.unit, **reach}


def listing_of(report: Report) -> Rendering:
    """From a report on the candidate alone. A row that gives its own figure shows that."""
    rows = _rows(report)
    headings = ["benchmark", "one call, roughly"]
    cells = [[row.benchmark, _cost_text(row.cost, row.unit)] for row in rows]
    if any(row.reach for row in rows):
        headings.append("in a check")
        cells = [[*own, row.reach or ""] for own, row in zip(cells, rows, strict=True)]
    notes = caveat_lines(replace(report, caveats=report.record.notes))
    parts: list[Part] = [
        Table(headings, cells),
        Bullets([*_why_lines(rows), *not_run_lines(report)], "", "  "),
        Bullets(notes, "Caveat: "),
    ]
    return Rendering(
        text=lambda: parts_text(parts) + "\n",
        page=lambda: Page("abstat check --list", parts),
        data=lambda: {
            **HEADER,
            "kind": "rows",
            "rows": list(map(_data_of, rows)),
        },
        rows=lambda: [_Row._fields, *rows],
    )
