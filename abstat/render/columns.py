"""Tables as text, in a terminal's 80 columns."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

from tabulate import tabulate

from abstat.render.page import Table
from abstat.units import printable

WIDTH = 79
_GAP = 2  # between columns; tabulate also adds it to each heading
_LEAST_FOR_NAMES = 16  # columns
_NARROWEST_HEADING = 12  # to which one is wrapped


def _tabulated(table: Table, style: str) -> list[str]:
    rest = "right" if table.numeric else "left"
    text = tabulate(
        table.rows,
        table.headers,
        tablefmt=style,
        disable_numparse=True,
        colalign=["left", *[rest] * (len(table.headers) - 1)] if table.rows else None,
    )
    return [line.rstrip() for line in text.splitlines()]


def _made_printable(table: Table) -> Table:
    rows = [[printable(cell) for cell in row] for row in table.rows]
    return replace(table, headers=[printable(header) for header in table.headers], rows=rows)


def table_text(table: Table, style: str) -> str:
    """A table in one of tabulate's styles, however wide that is."""
    return "\n".join(_tabulated(_made_printable(table), style))


def _widest_cell(table: Table, column: int) -> int:
    return max((len(row[column]) for row in table.rows), default=0)


def _width(table: Table, columns: Sequence[int]) -> int:
    """What these columns take, each with the gap before it."""
    total = 0
    for column in columns:
        heading = max(map(len, table.headers[column].split("\n"))) + _GAP
        total += _GAP + max(heading, _widest_cell(table, column))
    return total


def _with_wrapped_headings(table: Table) -> Table:
    headers = [table.headers[0]]
    for column, header in enumerate(table.headers[1:], 1):
        width = max(_NARROWEST_HEADING, _widest_cell(table, column) - _GAP)
        headers.append(textwrap.fill(header, width))
    return replace(table, headers=headers)


def _columns_that_fit(table: Table) -> list[list[int]]:
    """The columns after the first, in sets that each leave room for the names."""
    room = WIDTH - min(_LEAST_FOR_NAMES, _width(table, [0]))
    sets: list[list[int]] = [[]]
    start = 1
    for end in reversed(range(len(table.headers), 1, -table.together)):
        columns = list(range(start, end))
        if sets[-1] and _width(table, sets[-1] + columns) > room:
            sets.append([])
        sets[-1] += columns
        start = end
    return sets


def _narrow_lines(table: Table, columns: Sequence[int]) -> list[str]:
    """A name that is too long gets a line of its own, above its figures, so that none is cut."""
    room = max(_NARROWEST_HEADING, WIDTH - _width(table, columns))
    headers = [textwrap.fill(table.headers[0], room - _GAP)]
    headers += [table.headers[column] for column in columns]
    rows = []
    for row in table.rows:
        name = row[0] if len(row[0]) <= room else ""
        rows.append([name or "." * room, *(row[column] for column in columns)])
    laid_out = _tabulated(replace(table, headers=headers, rows=rows), "plain")
    heading_height = len(laid_out) - len(rows)
    lines = laid_out[:heading_height]
    for row, line in zip(table.rows, laid_out[heading_height:], strict=True):
        if not 0 < len(row[0]) <= room:
            lines += textwrap.wrap(row[0], WIDTH, subsequent_indent="  ", break_on_hyphens=False)
            line = " " * room + line[room:]
        lines.append(line)
    return lines


def terminal_table(table: Table) -> str:
    """A table for a terminal. One that is too wide becomes several, which each repeat the names."""
    table = _made_printable(table)
    if _width(table, range(len(table.headers))) - _GAP <= WIDTH:
        return "\n".join(_tabulated(table, "plain"))
    table = _with_wrapped_headings(table)
    pieces = [_narrow_lines(table, columns) for columns in _columns_that_fit(table)]
    return "\n\n".join(map("\n".join, pieces))
