"""The rows of a tool's own CSV, whose header is known."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from abstat.formats.directions import words_of
from abstat.formats.source import Source
from abstat.formats.table.cells import (
    Decimal,
    decimal_mark,
    is_number,
    parse_cell,
    split_row,
    with_rows_on_one_line,
)
from abstat.formats.table.layout import check_length

_GLANCE = 1 << 13


@dataclass(frozen=True)
class NamedRow:
    """One row's cells, by their headings."""

    source: Source
    line: int
    cells: dict[str, str]
    decimal: Decimal | None

    def number(self, key: str) -> float:
        text = self.cells.get(key, "")
        if re.fullmatch("-?(nan|inf)", text, re.I):
            return math.nan
        if (cell := parse_cell(text, self.decimal)) is None:
            raise self.source.error(f"{key}: {text[:40]!r} is not a number", self.line)
        return cell.value


def _folded(heading: str) -> str:
    return " ".join(words_of(heading))


@dataclass(frozen=True)
class Header:
    """Headings, as a spreadsheet may have re-spelt and re-ordered them."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    def read(self, line: str) -> tuple[str, list[str]] | None:
        """The delimiter and the columns' names, if this line is the header."""
        if not re.search(_folded(self.required[0]).split()[0], line, re.I):
            return None
        spelling = {_folded(name): name for name in (*self.required, *self.optional)}
        for delimiter in ",;\t":
            names = [spelling.get(_folded(name), name) for name in split_row(line, delimiter)]
            if set(self.required) <= set(names):
                return delimiter, names
        return None

    def is_in(self, text: str) -> bool:
        return any(map(self.read, text[:_GLANCE].split("\n")))


def named_rows(source: Source, header: Header) -> Iterator[NamedRow]:
    """The header may come again, after a new preamble."""
    names: list[str] = []
    delimiter = ","
    rows = []
    for number, line in enumerate(with_rows_on_one_line(source.text).split("\n"), 1):
        check_length(source, line, number)
        if found := header.read(line):
            delimiter, names = found
        elif names and len(cells := split_row(line, delimiter)) > 3 and any(cells):
            if len(cells) < len(names) or any(cells[len(names) :]):
                raise source.error(f"expected {len(names)} fields, as the header has", number)
            row = dict(zip(names, cells, strict=False))
            if not row[header.required[-1]]:
                raise source.error(f"its {header.required[-1]} is empty", number)
            rows.append((number, row))
        elif names and line.startswith('"'):
            raise source.error("the line is cut short", number)
    decimal = decimal_mark(cell for _, row in rows for cell in row.values() if is_number(cell))
    return (NamedRow(source, number, row, decimal) for number, row in rows)
