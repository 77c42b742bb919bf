"""Choosing which of a file's columns to read."""

import re
from dataclasses import replace

from abstat.formats.source import Source
from abstat.formats.table.cells import BLANKS, is_number, with_rows_on_one_line
from abstat.formats.table.columns import Column, ColumnReader
from abstat.formats.table.headings import kind_of
from abstat.formats.table.layout import ColumnOptions, Layout, find_layout


def measured_columns(layout: Layout) -> list[int]:
    """The numeric columns, less any that only numbers the rows."""
    first, *others = layout.numeric
    labels = [c for c in others if layout.name(c) and kind_of(layout.name(c)) == "run"]
    labels += [first] if others and layout.counts_rows(first) else []
    return [column for column in layout.numeric if column not in labels] or layout.numeric


def chosen_column(source: Source, layout: Layout, choice: str) -> int:
    """The index of the column that the user chose, by its number or its heading."""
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


def open_table(source: Source, options: ColumnOptions) -> tuple[Source, Layout, list[str]]:
    """A file with each row on one line, its layout, and what to mention about reading it."""
    source = replace(source, text=with_rows_on_one_line(source.text))
    layout = find_layout(source, options)
    if not layout.numeric:
        raise source.error("no column holds numbers throughout", layout.body[0].line)
    guessed = layout.decimal == "comma" and layout.delimiters == BLANKS and not options.decimal
    return source, layout, [f"{source.name}: read its commas as decimal marks"] if guessed else []


def read_column(source: Source, options: ColumnOptions) -> tuple[Column, list[str]]:
    """One column, as ministat takes it, and what is worth a mention."""
    source, layout, mentions = open_table(source, options)
    if options.column:
        index = chosen_column(source, layout, options.column)
    else:
        candidates = measured_columns(layout) if layout.header else layout.numeric
        index = candidates[0]
        if index or (layout.header and len(candidates) > 1):
            name = f" ({layout.name(index)})" if layout.name(index) else ""
            mentions.append(f"{source.name}: read column {index + 1}{name}; -C chooses another")
    text = layout.body[0].cell(index)
    if text and index not in layout.numeric and not is_number(text):
        raise source.error(f"{text[:40]!r} is not a number", layout.body[0].line)
    (column,), skipped = ColumnReader(source, layout, [index]).read()
    return column, mentions + skipped
