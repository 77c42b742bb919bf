"""Reading the values in a file's columns."""

import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from abstat.errors import AbstatError
from abstat.formats.source import Source
from abstat.formats.table import _scan
from abstat.formats.table.cells import (
    BLANKS,
    Cell,
    is_number,
    is_spoilt_number,
    is_unit,
    parse_cell,
    split_row,
)
from abstat.formats.table.layout import (
    LONGEST_LINE,
    RULE,
    Layout,
    Line,
    check_length,
    may_hold_a_summary,
)
from abstat.model.record import Array
from abstat.units import LARGEST_NUMBER, normalise, plural

_FIRST_CHUNK = 1 << 12
_CHUNK = 1 << 20


@dataclass
class Column:
    """The values that were read from one column, and the labels of their rows."""

    index: int
    name: str
    unit: str | None
    unit_attached: bool = False  # written on the numbers themselves, as in 12ms
    gap: int | None = None  # the first line of data that has no value in this column
    values: Array = field(default_factory=lambda: np.empty(0))
    labels: list[tuple[str, ...]] = field(default_factory=list)


class _Collector:
    """Keeps values as written while they share a unit, and converts them once they do not."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.values = array("d")
        self._default = column.unit

    def add(self, cell: Cell) -> bool:
        column = self.column
        value = cell.value
        unit = cell.unit or self._default
        if unit != column.unit and (value or unit):
            if not any(self.values):
                column.unit = unit
            else:
                if unit is None or column.unit is None:
                    return False
                factor, base = normalise(unit)
                old_factor, old_base = normalise(column.unit)
                if base != old_base:
                    return False
                if old_factor != 1:
                    self.values = array("d", (earlier * old_factor for earlier in self.values))
                column.unit = base
                value = value * factor
        self.values.append(value)
        return True


class ColumnReader:
    """Reads chosen columns, and with `labels`, the text beside each value."""

    def __init__(
        self, source: Source, layout: Layout, columns: Sequence[int], labels: Sequence[int] = ()
    ) -> None:
        self._source = source
        self._layout = layout
        self._labels = labels
        self._collectors = [
            _Collector(Column(index, layout.name(index), layout.header_unit(index)))
            for index in columns
        ]
        self._skipped: dict[str, list[int]] = {}
        self._doubtful: list[tuple[Line, str]] = []  # an error if more data follows
        self._firsts = Counter(row.first for row in layout.body)
        self._headings = [row.cells for row in layout.preamble]

    def read(self) -> tuple[list[Column], list[str]]:
        """The columns, and a sentence for each kind of line that was skipped."""
        self._check_preamble()
        for first_line, chunk, is_inner in self._chunks():
            if not (is_inner and self._read_quickly(chunk)):
                for number, line in enumerate(chunk.split("\n"), first_line):
                    self._read_line(number, line)
        for row, text in self._doubtful:
            if is_spoilt_number(text):
                raise self._bad_value(row, text)
            self._skip("text below the data", row.line)
        for collector in self._collectors:
            collector.column.values = np.frombuffer(collector.values, dtype=float)
        mentions = [
            f"{self._source.name}: skipped {plural(len(lines), 'line')} "
            f"({'from ' if len(lines) > 1 else ''}line {lines[0]}): {why}"
            for why, lines in self._skipped.items()
        ]
        return [collector.column for collector in self._collectors], mentions

    @property
    def skipped_with_digits(self) -> int:
        """How many lines above the header and below the data hold numbers of their own."""
        above = self._layout.preamble[: -1 if self._layout.header else None]
        rows = {row.line: row for row in (*above, *(row for row, _ in self._doubtful))}
        return sum(bool(re.search(r"\d", " ".join(row.cells))) for row in rows.values())

    def _skip(self, why: str, line: int) -> None:
        lines = self._skipped.setdefault(why, [])
        if line not in lines[-1:]:
            lines.append(line)

    def _check_preamble(self) -> None:
        layout = self._layout
        for row in layout.preamble:
            self._skip("a header or title", row.line)
        if not layout.preamble or len((last := layout.preamble[-1]).cells) != layout.width:
            return
        # A first row with a bad value in it must not pass for a header.
        cells = [last.cell(column) for column in layout.numeric]
        if all(is_number(cell) or is_spoilt_number(cell) for cell in cells) or (
            any(map(is_number, cells)) and len(layout.preamble) > 1
        ):
            for collector in self._collectors:
                if not is_number(text := last.cell(collector.column.index)):
                    raise self._bad_value(last, text)

    def _chunks(self) -> Iterator[tuple[int, str, bool]]:
        """Pieces of whole lines. The first and last are small, and always read line by line."""
        text = self._source.text
        line = self._layout.body[0].line
        start = 0
        for _ in range(line - 1):
            start = text.index("\n", start) + 1
        first = start
        while start < len(text):
            inner = start > first and len(text) - start > 2 * _FIRST_CHUNK
            size = min(_CHUNK, len(text) - start - _FIRST_CHUNK) if inner else _FIRST_CHUNK
            end = text.find("\n", start + size)
            chunk = text[start : len(text) if end < 0 else end]
            yield line, chunk, inner
            line += chunk.count("\n") + 1
            start += len(chunk) + 1

    def _read_quickly(self, chunk: str) -> bool:
        """Read a chunk of plain numbers; False leaves it to be read line by line."""
        layout = self._layout
        delimiter = self._layout.delimiters
        if self._labels or self._doubtful or '"' in chunk or "#" in chunk:
            return False
        if any(c.column.unit != layout.header_unit(c.column.index) for c in self._collectors):
            return False
        if layout.decimal == "comma":
            if "." in chunk or delimiter == ",":
                return False
            chunk = chunk.replace(",", ".")
        mark = b"" if delimiter == BLANKS else delimiter.encode()
        if len(mark) > 1 or mark == b" ":
            return False
        only_numbers = len(layout.numeric) == layout.width
        if not only_numbers and may_hold_a_summary(chunk, self._firsts):
            return False
        wanted = [collector.column.index for collector in self._collectors]
        # Past the usual last field there may be a unit, or the rest of a number with a comma in it.
        closed = mark == b"," or (not mark and only_numbers)
        fields = range(max(max(wanted) + 1, layout.width if closed else 0))
        read = wanted if mark or not only_numbers else list(fields)
        slots = np.array([read.index(i) if i in read else -1 for i in fields], dtype=np.intc)
        table = np.empty((chunk.count("\n") + 1, len(read)))
        rows = _scan.scan(chunk.encode(), mark, slots, table, closed, LONGEST_LINE)
        if not rows or not np.abs(table[:rows]).max() <= LARGEST_NUMBER:
            return False
        for collector, index in zip(self._collectors, wanted, strict=True):
            collector.values.frombytes(table[:rows, read.index(index)].tobytes())
        return True

    def _read_line(self, number: int, line: str) -> None:
        check_length(self._source, line, number)
        row = Line(number, split_row(line, self._layout.delimiters))
        if not any(row.cells):
            return
        if row.cells in self._headings or RULE.fullmatch(line):
            return self._skip("a rule or a repeated header", number)
        if row.sums_up(self._firsts):
            return self._skip("a total or summary", number)
        surplus = row.cells[self._layout.width :] if self._layout.delimiters == "," else []
        if surplus and self._layout.header and all(map(is_number, surplus)):
            raise self._source.error("more fields than the header; is a comma unquoted?", number)
        for collector in self._collectors:
            self._read_cell(collector, row)

    def _read_cell(self, collector: _Collector, row: Line) -> None:
        column = collector.column
        text = row.cell(collector.column.index)
        if not text:
            column.gap = column.gap or row.line
            return self._skip(f"nothing in column {column.index + 1}", row.line)
        cell = parse_cell(text, self._layout.decimal)
        if cell is None:
            return self._doubtful.append((row, text))
        if self._doubtful:
            raise self._bad_value(*self._doubtful[0])
        column.unit_attached |= cell.unit is not None
        if self._layout.delimiters == BLANKS and cell.unit is None:
            cell = self._with_next_word(cell, row, column.index)
        if not collector.add(cell):
            earlier = f"are in {column.unit}" if column.unit else "have no unit"
            raise self._source.error(
                f"{text!r} does not fit the values above, which {earlier}", row.line
            )
        if self._labels:
            column.labels.append(tuple(row.cell(index) for index in self._labels))

    def _with_next_word(self, cell: Cell, row: Line, index: int) -> Cell:
        word = row.cell(index + 1)
        if is_unit(word) and (len(word) > 1 or word == "s"):
            return Cell(cell.value, word)
        if self._layout.width == 1 and re.fullmatch(
            r"\d{1,3} \d{3}([.,]\d+)?", " ".join(row.cells)
        ):
            raise self._source.error(
                f"{' '.join(row.cells)!r} may be one number or two; for one, pass --delimiter ';'",
                row.line,
            )
        return cell

    def _bad_value(self, row: Line, text: str) -> AbstatError:
        if is_number(text):
            advice = "its decimal mark is unclear; give --decimal comma or --decimal point"
            return self._source.error(f"{text[:40]!r}: {advice}", row.line)
        return self._source.error(f"{text[:40]!r} is not a number", row.line)
