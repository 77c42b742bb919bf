"""What a file's columns mean: one series, a column for each variant, or a name and a value."""

import re

import numpy as np

from abstat.formats.builder import Builder, metric_name
from abstat.formats.cells import BLANKS, is_date, is_number, is_unit
from abstat.formats.columns import Column, ColumnReader
from abstat.formats.layout import ColumnOptions, Layout, find_layout, is_row_label
from abstat.formats.source import Source
from abstat.record import Record, distinct
from abstat.units import normalise

_BENCHMARK_HEADINGS = ("benchmark", "bench", "case", "name", "test", "workload")
_METRIC_HEADING = re.compile(r"(time|wall|real|elapsed|user|sys|cpu|mem|rss)", re.I)
_SUMMARY_HEADINGS = ("stddev", "stdev", "std", "sd")


def _measured(layout: Layout) -> list[int]:
    """The numeric columns, less any that only numbers the rows."""
    first, *others = layout.numeric
    labels = [c for c in others if layout.header and is_row_label(layout.name(c) or "?")]
    labels += [first] if others and layout.counts_rows(first) else []
    return [column for column in layout.numeric if column not in labels] or layout.numeric


def _chosen(source: Source, layout: Layout, choice: str) -> int:
    if choice.isdecimal():
        return int(choice) - 1
    names = [layout.name(column) for column in range(layout.width)]
    for fold in (str, str.casefold, lambda name: re.sub(r"\s*[(\[].*", "", name).casefold()):
        matches = [index for index, name in enumerate(names) if fold(name) == fold(choice)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise source.error(f"several columns are named {choice!r}; give its number")
    known = f"its columns are {', '.join(names)}" if layout.header else "it has no header"
    raise source.error(f"no column is named {choice!r}: {known}")


def _layout(source: Source, options: ColumnOptions) -> tuple[Layout, list[str]]:
    layout = find_layout(source, options)
    if not layout.numeric:
        raise source.error("no column holds numbers throughout", layout.body[0].line)
    guessed = layout.decimal == "comma" and layout.delimiters == BLANKS and not options.decimal
    return layout, [f"{source.name}: read its commas as decimal marks"] if guessed else []


def read_column(source: Source, options: ColumnOptions) -> tuple[Column, list[str]]:
    """One column, as ministat takes it, and what is worth a mention."""
    layout, mentions = _layout(source, options)
    if options.column:
        index = _chosen(source, layout, options.column)
    else:
        candidates = _measured(layout) if layout.header else layout.numeric
        index = candidates[0]
        if index or (layout.header and len(candidates) > 1):
            name = f" ({layout.name(index)})" if layout.name(index) else ""
            mentions.append(f"{source.name}: read column {index + 1}{name}; -C chooses another")
    if index not in layout.numeric and (text := layout.body[0].cell(index)):
        if not is_number(text):
            raise source.error(f"{text[:40]!r} is not a number", layout.body[0].line)
    (column,), skipped = ColumnReader(source, layout, [index]).read()
    return column, mentions + skipped


def _label_columns(layout: Layout) -> list[int]:
    """The text columns that say which benchmark or variant a row belongs to."""
    labels = []
    for column in range(layout.width):
        cells = [cell for row in layout.body if (cell := row.cell(column))]
        repeats = 2 * len(set(cells)) <= len(cells) + 2 and len(set(cells)) < len(cells)
        named = layout.name(column).lower() in _BENCHMARK_HEADINGS
        if (
            column not in layout.numeric
            and 2 * len(cells) > len(layout.body)
            and (repeats or named or len(_measured(layout)) == 1 < len(cells) <= 2)
            and not all(is_unit(cell) and cell != "B" for cell in cells)
            and not is_date(cells[0])
            and not (layout.header and is_row_label(layout.name(column) or "?"))
        ):
            labels.append(column)
    # The variant is the last, unless a heading says that it is the benchmark.
    return sorted(labels, key=lambda c: layout.name(c).lower() not in _BENCHMARK_HEADINGS)


def read_text(source: Source, options: ColumnOptions) -> Record:
    layout, mentions = _layout(source, options)
    indexes = [_chosen(source, layout, options.column)] if options.column else _measured(layout)
    if not options.column and any(layout.name(c).lower() in _SUMMARY_HEADINGS for c in indexes):
        raise source.error("these are summaries, and an interval needs the samples behind them")
    labels = _label_columns(layout)
    units = [c for c in range(layout.width) if layout.name(c).lower() in ("unit", "units")]
    labels = [column for column in labels if column not in units]
    columns, skipped = ColumnReader(source, layout, indexes, [*labels, *units[:1]]).read()
    builder = Builder("")
    names = distinct(column.name or f"column {column.index + 1}" for column in columns)
    for name, column in zip(names, columns, strict=True):
        groups: dict[tuple[str, ...], list[int]] = {}
        for position, key in enumerate(column.labels):
            groups.setdefault(key, []).append(position)
        for key, positions in groups.items() or [((), None)]:
            key, unit = (key[:-1], key[-1]) if units and key else (key, column.unit or "")
            values = column.values if positions is None else column.values[np.array(positions)]
            benchmark, variant, metric = _place(layout, labels, key, name, len(columns))
            builder.readings(benchmark, variant).add(metric or metric_name(unit), values, unit)
    for mention in mentions + skipped:
        builder.note("mention", mention)
    return builder.record()


def _place(
    layout: Layout, labels: list[int], key: tuple[str, ...], column: str, columns: int
) -> tuple[str, str, str | None]:
    """The benchmark, variant and metric that a column's values with these labels belong to."""
    rows_are_benchmarks = all(layout.name(c).lower() in _BENCHMARK_HEADINGS for c in labels)
    units = {normalise(layout.header_unit(c) or "")[1] for c in _measured(layout)}
    figures = len(units) > 1 or any(
        _METRIC_HEADING.match(layout.name(c)) for c in _measured(layout)
    )
    if columns > 1 and rows_are_benchmarks and not (labels and figures):
        return "/".join(key), column, None
    return "/".join(key[:-1]), "".join(key[-1:]), column if columns > 1 else None
