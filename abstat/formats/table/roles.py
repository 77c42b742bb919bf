"""What each column of a table is for. Where that is not plain, the table is refused."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from abstat.errors import AbstatError
from abstat.formats.directions import words_of
from abstat.formats.source import Source
from abstat.formats.table.cells import BLANKS, is_date, is_number, is_unit, parse_cell
from abstat.formats.table.headings import SIDES, Kind, kind_of
from abstat.formats.table.layout import ColumnOptions, Layout
from abstat.formats.table.selection import chosen_column

_TIME_OF_DAY = re.compile(r"\d\d:\d\d:\d\d\S*|1\d{9}(\d{3})*(\.\d+)?")
_FINE = ("0", "ok", "pass", "passed", "success", "true", "")


@dataclass(frozen=True)
class ColumnTable:
    """A file of columns, with its layout and what the user has said about it."""

    source: Source
    layout: Layout
    options: ColumnOptions

    def title(self, column: int) -> str:
        return self.layout.name(column) or f"column {column + 1}"

    def cells(self, column: int) -> list[str]:
        """From the first rows."""
        return [cell for row in self.layout.body if (cell := row.cell(column))]

    def kind(self, column: int) -> Kind:
        heading = self.layout.name(column)
        cells = self.cells(column)
        kind = kind_of(heading) if self.layout.header else "unknown"
        if column not in self.layout.numeric:
            if cells and all(is_unit(cell) and cell != "B" for cell in cells):
                return "unit"
            if cells and all(map(is_date, cells)):
                return "run"
            is_numbered = len({re.sub(r"\d+", "", cell) for cell in cells}) == 1
            if kind == "run" and (is_numbered or (heading and len(set(cells)) == len(cells))):
                return "run"
            return "unknown" if kind in ("run", "figure", "spread") else kind
        if kind == "run" and words_of(heading) in (["id"], ["sample"], []):
            return "run" if self._is_a_count(column) else "unknown"
        if len(self.layout.numeric) > 1:
            if (
                all(map(_TIME_OF_DAY.fullmatch, cells))
                and cells == sorted(cells)
                and "time" in words_of(heading)
            ):
                return "run"
            if not heading and column == self.layout.numeric[0] and self.layout.counts_rows(column):
                return "run"
        has_unit = any((parse_cell(cell, self.layout.decimal) or (0, None))[1] for cell in cells)
        return "figure" if kind == "unknown" and has_unit else kind

    def _is_a_count(self, column: int) -> bool:
        """Whole numbers that never repeat at once, as those of a case that is rerun would."""
        cells = self.cells(column)
        return all(map(str.isdecimal, cells)) and all(map(str.__ne__, cells, cells[1:]))

    def unclear(self, problem: str, remedy: str) -> AbstatError:
        names = ", ".join(self.title(column)[:30] for column in range(min(self.layout.width, 30)))
        return self.source.error(f"{problem}. Its columns are: {names}. {remedy}")

    def unclear_role(self, column: int) -> AbstatError:
        return self.unclear(
            f"it is not plain whether {self.title(column)!r} names the rows",
            "Give the figure with --column, and the columns that name a row with --key (or "
            "--key none).",
        )


def _looks_like_settings(table: ColumnTable, column: int) -> bool:
    """Whole numbers that were chosen rather than measured: far apart, and repeated or rising."""
    cells = table.cells(column)
    if SIDES.intersection(words_of(table.layout.name(column))) or not all(
        map(str.isdecimal, cells)
    ):
        return False
    values = [int(cell[:99]) for cell in cells]
    if max(values) < 2 * min(values) or len(set(values)) < 2:
        return False
    return is_balanced(cells) or (len(values) > 2 and values == sorted(set(values)))


def is_balanced(cells: Sequence[str]) -> bool:
    """Whether every value occurs equally often, and more than once."""
    counts = set(Counter(cells).values())
    return len(counts) == 1 and counts != {1}


def _log(table: ColumnTable, line: int | None = None) -> AbstatError:
    return table.source.error(
        "this reads as a log, not a table. Export the samples as JSON or CSV, name a column with "
        "--column, or run the program under abstat compare --extract",
        line,
    )


def check_rows_are_alike(table: ColumnTable) -> None:
    """Refuse a file whose rows have their numbers in different places, as a log's do."""
    layout = table.layout
    if layout.delimiters != BLANKS:
        return
    for row in layout.body:
        is_short = not layout.header and len(row.cells) <= layout.numeric[-1]
        misplaced = row.cells if is_short else row.cells[layout.width :]
        if any(map(is_number, misplaced)) and not row.sums_up(Counter()):
            raise _log(table, row.line)


def check_is_no_log(table: ColumnTable, rows: int, skipped_with_digits: int) -> None:
    """Refuse a file in which as many lines with digits were skipped as were read."""
    is_bare = table.layout.width == 1 and rows > 2
    if skipped_with_digits >= max(1, rows) and not is_bare:
        raise _log(table)


def figures_of(table: ColumnTable) -> list[int]:
    """The columns that hold measurements."""
    layout = table.layout
    options = table.options
    if options.column:
        return [chosen_column(table.source, layout, options.column)]
    named = {chosen_column(table.source, layout, key) for key in options.keys or ()}
    kinds = {column: table.kind(column) for column in layout.numeric if column not in named}
    words = [set(words_of(layout.name(column))) for column in kinds]
    if "spread" in kinds.values() or all(
        any(end in own for own in words) for end in ("min", "max")
    ):
        raise table.unclear(
            "these are summaries, and an interval needs the samples behind them",
            "Export those; or, if each row is a run, name its figure with --column.",
        )
    figures = [column for column, kind in kinds.items() if kind == "figure"]
    if layout.header:
        _check_no_figure_is_empty(table, before=min(figures, default=layout.width))
    figures = figures or [column for column, kind in kinds.items() if kind == "unknown"]
    keys = [column for column, kind in kinds.items() if kind == "key"]
    if not figures and (layout.width == 1 or len(keys) == 1):
        figures = keys or list(kinds)
    if not figures or (len(figures) > 1 and not layout.header):
        raise table.unclear("it is not plain which column is the figure", "Name it with --column.")
    if len(figures) == 1 or options.keys is not None:
        return figures
    for column in figures:
        if _looks_like_settings(table, column):
            raise table.unclear_role(column)
    if not any(SIDES & own for own in words):
        _check_columns_can_be_variants(table, figures)
    return figures


def _check_no_figure_is_empty(table: ColumnTable, before: int) -> None:
    for column in range(before):
        if kind_of(table.layout.name(column)) == "figure" and not table.cells(column):
            raise table.unclear(
                f"{table.title(column)!r} is empty", "Choose another with --column."
            )


def _check_columns_can_be_variants(table: ColumnTable, figures: Sequence[int]) -> None:
    for column in set(range(table.layout.width)) - set(table.layout.numeric):
        cells = table.cells(column)
        is_telling = table.kind(column) == "unknown" and 1 < len(set(cells)) < len(cells)
        if is_telling and all(table.kind(figure) == "unknown" for figure in figures):
            raise table.unclear(
                f"the variants may be the columns, or be named in {table.title(column)!r}",
                "For the first, give that column to --key; for the second, the figure to --column.",
            )


def labels_of(table: ColumnTable, figures: Sequence[int]) -> list[int]:
    """The columns that may say what a row's figures belong to."""
    layout = table.layout
    options = table.options
    others = [column for column in range(layout.width) if column not in figures]
    if options.keys is not None:
        keys = [chosen_column(table.source, layout, key) for key in options.keys]
        return [c for c in others if c in keys or table.kind(c) == "unit" or is_by(table, c)]
    # Beside a chosen column with no plain heading, other such columns are its alternatives.
    has_peers = options.column and (not layout.header or table.kind(figures[0]) == "unknown")

    def may_name(column: int) -> bool:
        kind = table.kind(column)
        cells = table.cells(column)
        if kind in ("run", "remark", "figure", "spread") or not (cells or layout.name(column)):
            return False
        if kind == "unknown" and column in layout.numeric and options.column:
            is_measured = has_peers or not all(map(str.isdecimal, cells))
            return is_balanced(cells) or not is_measured
        return True

    return [column for column in others if is_by(table, column) or may_name(column)]


def is_by(table: ColumnTable, column: int) -> bool:
    """Whether --by names this column."""
    return table.layout.name(column).casefold() == (table.options.by or "\0").casefold()


def naming(table: ColumnTable, labels: dict[int, list[str]], last_figure: int) -> list[int]:
    """Those of the labels that tell rows apart, by all their cells."""
    found = []
    for column, cells in labels.items():
        kind = table.kind(column)
        distinct = set(cells)
        if kind in ("unit", "metric") and not is_by(table, column):
            continue
        if kind == "unknown" and table.options.keys is None and not is_by(table, column):
            is_status = {"status", "exit", "code"}.intersection(words_of(table.title(column)))
            if is_status and all(cell.lower() in _FINE for cell in distinct):
                continue
            is_text = column not in table.layout.numeric
            if is_text and (len(distinct) == 1 or 2 * cells.count("") >= len(cells)):
                continue  # the file's own label, or remarks
            is_placed_as_a_name = is_text and (column < last_figure or len(cells) == 2)
            if not (is_placed_as_a_name or is_balanced(cells) or len(cells) == 1):
                raise table.unclear_role(column)
        found.append(column)
    return found
