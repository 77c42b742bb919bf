"""check --list: a suite's rows, and the cost of one call of each."""

from dataclasses import replace

from abstat.model.caveats import CRASHED, UNMEASURED
from abstat.model.report import Report
from abstat.render.caveats import caveat_lines
from abstat.render.page import Bullets, Page, Part, Rendering, Table
from abstat.render.plain import parts_text
from abstat.render.report_data import HEADER
from abstat.units import quantity

_KEYS = ("benchmark", "cost", "unit")
_Row = tuple[str, float | None, str | None]


def _rows(report: Report) -> list[_Row]:
    rows: list[_Row] = []
    for result in report.results:
        if result.main:
            (sample,) = result.main.samples.values()
            rows.append((result.benchmark.name, sample.mean, result.main.metric.unit))
    for caveat in report.caveats:
        if caveat.code in (CRASHED.code, UNMEASURED.code):
            rows.append((caveat.benchmark or "", None, None))
    return rows


def _cost_text(cost: float | None, unit: str | None) -> str:
    if cost is None:
        return "unavailable"
    return quantity(cost, unit or "")


def listing_of(report: Report) -> Rendering:
    """From a report on the candidate alone. A row that gives its own figure shows that."""
    rows = _rows(report)
    cells = [[name, _cost_text(cost, unit)] for name, cost, unit in rows]
    notes = caveat_lines(replace(report, caveats=report.record.notes))
    parts: list[Part] = [
        Table(["benchmark", "one call, roughly"], cells),
        Bullets(notes, "Caveat: "),
    ]
    return Rendering(
        text=lambda: parts_text(parts) + "\n",
        page=lambda: Page("abstat check --list", parts),
        data=lambda: {
            **HEADER,
            "kind": "rows",
            "rows": [dict(zip(_KEYS, row, strict=True)) for row in rows],
        },
        rows=lambda: [_KEYS, *rows],
    )
