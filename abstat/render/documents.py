"""Each output format, from a Rendering."""

import csv
import io
import json
import sys
from collections.abc import Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.model.gates_view import in_gates_view
from abstat.model.record import Record
from abstat.model.report import Report
from abstat.render.images import image
from abstat.render.junit import junit
from abstat.render.markdown import markdown_within
from abstat.render.page import Bullets, Figure, Page, Paragraph, Part, Rendering
from abstat.render.plain import parts_text
from abstat.render.report_data import report_document, report_rows
from abstat.render.sections import document_page, terminal_page
from abstat.render.short_json import short_document
from abstat.render.webpage import webpage
from abstat.units import printable

_JSON_DEPTH_ON_LINES = 2
_LONGEST_COMMENT = 60_000  # GitHub's hold 65,536 characters


def rendering_of(report: Report, *, verbose: bool = False) -> Rendering:
    """Every form of a report. A gate's Markdown fits a pull request, unless it is verbose."""
    for_people = in_gates_view(report)
    return Rendering(
        text=lambda: parts_text(terminal_page(for_people, verbose=verbose).parts) + "\n",
        page=lambda: document_page(for_people, verbose=verbose),
        data=lambda: report_document(report),
        rows=lambda: report_rows(report),
        short_data=lambda: short_document(for_people),
        junit=lambda: junit(for_people),
        longest_markdown=_LONGEST_COMMENT if report.gate and not verbose else sys.maxsize,
    )


def rendering_of_error(record: Record) -> Rendering:
    """Every form of a run that ended in an error before it had any result."""
    message, *details = (record.error or "").splitlines() or [""]
    parts: list[Part] = [Paragraph(f"abstat could not finish: {message}", strong=True)]
    if details:
        parts.append(Bullets([line.strip() for line in details]))
    return replace(
        rendering_of(Report(record, results=(), caveats=())),
        text=lambda: parts_text(parts) + "\n",
        page=lambda: Page("abstat", parts),
        longest_markdown=_LONGEST_COMMENT,
    )


def _json(data: object, depth: int = 0) -> str:
    """Indented near the top, and compact below, where the readings are."""
    if depth >= _JSON_DEPTH_ON_LINES or not data or not isinstance(data, dict | list | tuple):
        return json.dumps(data, allow_nan=False)
    if isinstance(data, dict):
        ends = "{}"
        items = [f"{json.dumps(k)}: {_json(v, depth + 1)}" for k, v in data.items()]
    else:
        ends = "[]"
        items = [_json(item, depth + 1) for item in data]
    indent = "\n" + "  " * depth
    return ends[0] + ",".join(f"{indent}  {item}" for item in items) + indent + ends[1]


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = printable(value)
    # A spreadsheet would run these as formulas.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _csv(rows: Sequence[Sequence[object]]) -> str:
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return output.getvalue()


def as_text(rendering: Rendering, kind: str) -> str:
    """A result in one of the formats that are text, such as JSON or Markdown."""
    match kind:
        case "json":
            return _json(rendering.data()) + "\n"
        case "short-json":
            return _json((rendering.short_data or rendering.data)()) + "\n"
        case "csv":
            return _csv(rendering.rows())
        case "markdown":
            return markdown_within(rendering.page(), rendering.longest_markdown)
        case "junit":
            if rendering.junit is None:
                raise AbstatError("this result has no gate, to be written as JUnit's tests")
            return rendering.junit()
        case "html":
            return webpage(rendering.page())
    return rendering.text()


def as_bytes(rendering: Rendering, kind: str) -> bytes:
    """The content of an exported file of this kind."""
    if kind not in ("svg", "png"):
        return as_text(rendering, kind).encode(errors="backslashreplace")
    for part in rendering.page().parts:
        if isinstance(part, Figure):
            return image(part, kind)
    raise AbstatError("this result has no figure to draw")
