"""Working out how a file of columns is laid out, from its first rows."""

import functools
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from abstat.formats.source import Source
from abstat.formats.table.cells import (
    BLANKS,
    SPREADSHEET_ERROR,
    Decimal,
    decimal_mark,
    is_number,
    is_spoilt_number,
    is_unit,
    parse_cell,
    split_row,
)
from abstat.formats.table.headings import kind_of, only_names_a_figure, unit_of

LONGEST_LINE = 1 << 16
_SAMPLE_CHARACTERS = 1 << 19
_SAMPLE_ROWS = 400
_SUMMARY = re.compile(
    r"(grand )?(sub)?totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?|count|"
    r"st(an)?d(ard)?[ ._]?dev(iation)?|std|stdev|sd",
    re.I,
)
RULE = re.compile(r"[-=_*+|:~ \t]{3,}")


@dataclass(frozen=True)
class ColumnOptions:
    """What the user has said about a file of columns; the rest is worked out."""

    column: str | None = None  # a number from 1, or a header's name
    delimiters: str | None = None
    decimal: Decimal | None = None
    keys: tuple[str, ...] | None = None  # the columns that name a row, if the user has said
    by: str | None = None


class Line(NamedTuple):
    """The cells of one line."""

    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def first(self) -> str:
        return next(filter(None, self.cells), "").rstrip(":").lower()

    def sums_up(self, firsts: Counter[str]) -> bool:
        """True of a row such as `Total 123`, unless many rows begin so and it is a name."""
        return firsts[self.first] <= 1 and _SUMMARY.fullmatch(self.first) is not None


def may_hold_a_summary(lines: str, firsts: Counter[str]) -> bool:
    """Whether any of these lines starts like a row of totals."""
    found = re.finditer(rf"\n\W*+({_SUMMARY.pattern})\b", f"\n{lines}", re.I)
    return any(Line(0, [word]).sums_up(firsts) for word in {match[1] for match in found})


@dataclass(frozen=True)
class Layout:
    """How a file's lines split into columns, and which of those hold numbers."""

    delimiters: str
    decimal: Decimal | None
    preamble: list[Line]  # titles and the header
    body: list[Line]  # the first rows of data
    numeric: list[int]
    width: int

    @functools.cached_property
    def header(self) -> Line | None:
        last = _with_units(*self.preamble[-2:]) if self.preamble else None
        if last and self.width == 1:
            return Line(last.line, [" ".join(last.cells)])
        if last and self.delimiters == BLANKS:  # as in `old (ms)  new (ms)`
            joined = re.sub(r"\0(?=[(\[])", " ", "\0".join(last.cells))
            last = Line(last.line, joined.split("\0"))
        return last if last and len(last.cells) == self.width else None

    def name(self, column: int) -> str:
        return self.header.cell(column) if self.header else ""

    def header_unit(self, column: int) -> str | None:
        return unit_of(self.name(column))

    def counts_rows(self, column: int) -> bool:
        """True of a column that only numbers the rows."""
        cells = [row.cell(column) for row in self.body if is_number(row.cell(column))]
        if self.header and kind_of(self.name(column)) == "run":
            return True
        return len(cells) > 2 and any(
            cells == [str(first + step) for step in range(len(cells))] for first in (0, 1)
        )


def _with_units(*rows: Line) -> Line:
    """The last row; or if it only gives units, the row above with those units in brackets."""
    names = rows[0]
    units = [cell.strip("()[]") for cell in rows[-1].cells]
    only_units = all(is_unit(unit) or unit in ("", "-") for unit in units)
    if names is rows[-1] or not only_units or len(names.cells) != len(units):
        return rows[-1]
    pairs = zip(names.cells, units, strict=True)
    return Line(names.line, [f"{name} ({unit})" if is_unit(unit) else name for name, unit in pairs])


def check_length(source: Source, line: str, number: int) -> None:
    """Refuse a line that is past the limit of length."""
    if len(line) > LONGEST_LINE:
        raise source.error(f"longer than the limit of {LONGEST_LINE} characters", number)


def _sample(source: Source) -> list[tuple[int, str]]:
    lines = source.text[:_SAMPLE_CHARACTERS].split("\n")
    if len(source.text) > _SAMPLE_CHARACTERS and len(lines) > 1:
        check_length(source, lines.pop(), len(lines) + 1)
    sample = []
    for number, line in enumerate(lines, 1):
        check_length(source, line, number)
        comment = re.match(r"\s*#(?![,;\t])", line) and not SPREADSHEET_ERROR.match(line)
        if line.strip() and not RULE.fullmatch(line) and not comment:
            sample.append((number, line))
        if len(sample) == _SAMPLE_ROWS:
            break
    return sample


def _mostly(flags: list[bool]) -> bool:
    return 2 * sum(flags) > len(flags)


def _commas_are_in_numbers(
    source: Source, data: list[tuple[int, str]], above: list[str], options: ColumnOptions
) -> bool:
    rows = [split_row(line, BLANKS) for _, line in data]
    words = [word for row in rows for word in row if "," in word]
    wanted = int(options.column) if options.column and options.column.isdecimal() else 1
    if not all(map(is_number, words)) or wanted > max(map(len, rows)):
        return False
    if options.decimal:
        return True
    if above:  # a header says how many columns there are
        headings = split_row(above[-1], ",")
        is_one = (
            is_unit(headings[-1]) and only_names_a_figure(headings[0]) and not unit_of(headings[0])
        )
        return is_one or len(headings) != len(split_row(data[0][1], ","))  # as `time, ms` is
    firsts = [word.partition(",")[0] for word in words]
    counting = len(firsts) > 2 and any(
        firsts == [str(first + step) for step in range(len(firsts))] for first in (0, 1)
    )
    unquoted = all("," in line and '"' not in line for _, line in data)
    if unquoted and len(rows[0]) == 1 and (counting or decimal_mark(words) != "comma"):
        raise source.error(
            f"{words[0]!r} could be one number or two columns; say which with --decimal comma, "
            "--decimal point or --delimiter ,",
            data[0][0],
        )
    return True


def _delimiters(source: Source, sample: list[tuple[int, str]], options: ColumnOptions) -> str:
    if options.delimiters:
        return options.delimiters
    if declared := re.fullmatch(r'"?sep=(.)"?', sample[0][1]):
        return declared[1]
    for delimiter in "\t;|,":
        rows = [split_row(line, delimiter) for _, line in sample]
        numeric = [len(row) > 1 and any(map(is_number, row)) for row in rows]
        with_digits = [re.search(r"\d", line) is not None for _, line in sample]
        if 2 * sum(numeric) <= sum(with_digits[numeric.index(True) :] if any(numeric) else [1]):
            continue
        first = numeric.index(True)
        data = [entry for entry, has in zip(sample, numeric, strict=True) if has]
        above = [line for _, line in sample[:first]]
        if delimiter == "\t":
            # Tabs that merely align columns are blanks, as they are to ministat.
            widths = {len(row) for row, has in zip(rows, numeric, strict=True) if has}
            lines = [*above[-1:], *(line for _, line in data)]
            aligned = len({len(split_row(line, BLANKS)) for line in lines}) == 1
            headed = bool(above) and len(rows[first - 1]) >= max(widths)
            if headed and widths == {len(rows[first - 1])} and "" in rows[first - 1]:
                return delimiter
            if aligned or (len(widths) > 1 and not headed):
                return BLANKS
        if delimiter == ",":
            rest = [entry for entry in sample[first:] if re.search(r"\d", entry[1])]
            if _commas_are_in_numbers(source, rest, above, options):
                return BLANKS
        return delimiter
    return BLANKS


def _has_spoilt_number(row: Line, numeric: list[int], width: int) -> bool:
    cells = [row.cell(column) for column in numeric]
    if len(row.cells) != width or not any(map(is_number, cells)):
        return False
    return all(is_number(cell) or is_spoilt_number(cell) for cell in cells)


def _check_fields_against_header(source: Source, header: Line, body: list[Line]) -> None:
    """Refuse rows that all have digits beyond the header, which may be a number's decimals."""
    surplus = [row.cells[len(header.cells) :] for row in body]
    is_header = len(header.cells) > 1 and not re.search(r"\b\d", " ".join(header.cells))
    if is_header and all(cells and all(map(str.isdecimal, cells)) for cells in surplus):
        raise source.error("more fields than the header; is a comma unquoted?", body[0].line)


def _start(rows: list[Line], numeric: list[int], width: int, wanted: list[int]) -> int:
    """The index of the first row of data."""

    def filled(row: Line, columns: list[int]) -> bool:
        cells = [cell for column in columns if (cell := row.cell(column))]
        return bool(cells) and all(map(is_number, cells))

    start = next(
        (i for i, row in enumerate(rows) if len(row.cells) == width and filled(row, numeric)), 0
    )
    # A header of 1, 2, 3... set apart from the data names instruments or runs.
    numbering = [str(column + 1) for column in range(width)]
    if width > 1 and rows[start].cells == numbering and start + 2 < len(rows):
        first, second, third = (row.line for row in rows[start : start + 3])
        if second > first + 1 and third == second + 1:
            return start + 1
    # A row that bears one of the data's own labels is data, whatever has become of its value.
    labels = Counter(row.cell(0) for row in rows[start:] if 0 not in numeric and row.cell(0))
    while (
        start > 0
        and labels[rows[start - 1].cell(0)]
        and rows[start - 1].cells not in (row.cells for row in rows[start:])
    ):
        start -= 1
    # So is a row under a header that has a word such as n/a among its numbers.
    while start > 1 and _has_spoilt_number(rows[start - 1], numeric, width):
        start -= 1
    # So is a row with a number in it, under the heading of a lone column of figures.
    for index, row in enumerate(rows[1:start], 1):
        heading = " ".join(rows[index - 1].cells)
        if width == 1 and only_names_a_figure(heading) and any(map(is_number, row.cells)):
            return index
    # Rows of another width are data too, unless they read as a title: "10 runs of gzip".
    while start > 0 and filled(row := rows[start - 1], wanted):
        words = sum(not is_number(cell) for cell in row.cells if cell)
        if words > width - len(numeric) + 1 or (0 in numeric and not filled(row, [0])):
            break
        start -= 1
    return start


def find_layout(source: Source, options: ColumnOptions) -> Layout:
    """Work out a file's delimiter, decimal mark, header and numeric columns."""
    sample = _sample(source)
    if not sample:
        raise source.error("it holds no data")
    delimiters = _delimiters(source, sample, options)
    rows = [Line(n, cells) for n, line in sample if any(cells := split_row(line, delimiters))]
    firsts = Counter(row.first for row in rows)
    with_numbers = [r for r in rows if any(map(is_number, r.cells)) and not r.sums_up(firsts)]
    if not with_numbers:
        last = rows[-1] if rows else Line(sample[0][0], [sample[0][1]])
        advice = "give columns of numbers, or see abstat compare --extract"
        raise source.error(f"no number found in {' '.join(last.cells)[:60]!r}; {advice}", last.line)
    typical = with_numbers[-max(1, len(with_numbers) * 2 // 3) :]
    width = Counter(len(row.cells) for row in reversed(typical)).most_common(1)[0][0]
    numeric = [
        column
        for column in range(max(len(row.cells) for row in with_numbers))
        if _mostly(
            [is_number(cell) for row in typical if (cell := row.cell(column))]
            or [is_number(cell) for row in with_numbers if (cell := row.cell(column))]
        )
    ]
    chosen = options.column or ""
    wanted = [int(chosen) - 1] if chosen.isdecimal() else numeric[:1]
    start = _start(rows, numeric, width, wanted)
    body = rows[start:]
    if start and delimiters == "," and not options.delimiters:
        _check_fields_against_header(source, rows[start - 1], body)
    numeric = [column for column in numeric if any(is_number(row.cell(column)) for row in body)]
    numbers = [(r.line, cell) for r in body for c in numeric if is_number(cell := r.cell(c))]
    decimal = options.decimal or decimal_mark(cell for _, cell in numbers)
    unsettled = [cell for _, cell in numbers if parse_cell(cell, decimal) is None]
    if decimal is None and unsettled and delimiters == ";":
        decimal = "comma" if all("." not in cell for _, cell in numbers) else None
    width = max(width, len(rows[start - 1].cells) if start and delimiters != BLANKS else 0)
    return Layout(delimiters, decimal, rows[:start], body, numeric, width)
