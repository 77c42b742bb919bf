"""What a table means: one series, a column for each variant, or names and figures in each row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath

import numpy as np

from abstat.formats.builder import Readings, RecordBuilder, metric_name
from abstat.formats.directions import DOUBTS, RATES, TIME_WORDS, higher_is_better, words_of
from abstat.formats.source import Source
from abstat.formats.table import roles
from abstat.formats.table.columns import Column, ColumnReader
from abstat.formats.table.headings import NEUTRAL, only_names_a_figure, unit_of
from abstat.formats.table.layout import ColumnOptions
from abstat.formats.table.roles import ColumnTable
from abstat.formats.table.selection import open_table
from abstat.model.record import Array, Record, distinct
from abstat.units import normalise

_Labels = dict[int, list[str]]


def _folded(label: str) -> str:
    """One spelling for each accent. NFKC would go too far, and make 10³ the same name as 103."""
    return unicodedata.normalize("NFC", label)


def _appearance(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def _look_alikes(source: Source, labels: set[str]) -> list[str]:
    counts = Counter(map(_appearance, labels))
    alike = sorted(label for label in labels if counts[_appearance(label)] > 1)
    if not alike:
        return []
    return [f"{source.name}: kept apart, though they look alike: {', '.join(alike)}"]


def _are_variants(columns: Sequence[Column]) -> bool:
    units = {normalise(column.unit or "")[1] for column in columns}
    return (
        len(columns) > 1
        and len(units) == 1
        and not any(only_names_a_figure(c.name) for c in columns)
    )


def _variant_column(
    table: ColumnTable, names: list[int], labels: _Labels, *, wide: bool
) -> int | None:
    if table.options.by:
        return None
    headed = [column for column in names if table.kind(column) == "variant"]
    if headed or wide:
        return next(iter(headed), None)
    others = [c for c in names if table.kind(c) == "unknown" and c not in table.layout.numeric]
    if len(others) != 1:
        return None
    cells = labels[others[0]]
    is_named = table.title(others[0]).lower() == "name"
    return others[0] if is_named or len(set(cells)) < len(cells) or len(cells) == 2 else None


def _without_aliases(
    table: ColumnTable, names: list[int], labels: _Labels, variant: int
) -> list[int]:
    """Text that goes with the variant, such as its commit or its flags, names no benchmark."""
    count = len(set(labels[variant]))
    return [
        column
        for column in names
        if column != variant
        and (
            table.kind(column) not in ("unknown", "variant")
            or column in table.layout.numeric
            or table.options.keys is not None
            or len(set(zip(labels[column], labels[variant], strict=True))) > count
        )
    ]


def _add(
    readings: Readings, metric: str, values: Array, unit: str, heading: str, name: str
) -> None:
    """The direction comes from the unit and heading; or, if these say nothing, from the row."""
    higher = higher_is_better(heading, unit)
    if not unit and NEUTRAL.issuperset(words_of(heading)):
        is_odd = (RATES | DOUBTS).intersection(words_of(name)) or higher_is_better(name, "")
        higher = None if is_odd else False
    readings.add(metric, values, unit, higher=bool(higher))
    if higher is None:
        readings.mark_undirected(metric)


def _add_column(
    builder: RecordBuilder,
    table: ColumnTable,
    column: Column,
    title: str,
    keys: Sequence[int],
    parts: tuple[list[int], int | None],
    wide: bool,
    unused: Mapping[str, str],
) -> None:
    """`title` is the column's name as a variant or a metric; empty if it is the only one."""
    names, variant_column = parts
    groups: dict[tuple[str, ...], list[int]] = {}
    kinds = {key: table.kind(key) for key in keys}
    used = [k for k in keys if k in names or k == variant_column or kinds[k] in ("unit", "metric")]
    places = [keys.index(key) for key in used]
    for position, texts in enumerate(column.labels):
        groups.setdefault(tuple(_folded(texts[place]) for place in places), []).append(position)
    heading = column.name
    if not table.layout.header and column.labels:  # as in lines of `Requests/sec: 1000`
        constant = (c for k, c in zip(keys, column.labels[0], strict=True) if k not in used)
        heading = " ".join(constant)
    # With nothing but numbers, or as a variant, a column's heading may be any label.
    is_label = wide or not ((table.layout.header and names) or variant_column is not None)
    is_telling = only_names_a_figure(heading) or higher_is_better(heading, "")
    if is_label and not (is_telling or DOUBTS.intersection(words_of(heading))):
        heading = ""
    for group, positions in groups.items() or [((), None)]:
        cells = dict(zip(used, group, strict=True))
        said = {kinds[key]: cell for key, cell in cells.items() if key not in names}
        unit = column.unit or said.get("unit") or unit_of(said.get("metric", heading)) or ""
        unit = unit_of(f"({unit})") or unit if said.get("unit") and not column.unit else unit
        benchmark = "/".join(
            f"{table.title(key)}={cells[key]}"
            if key in table.layout.numeric or roles.is_by(table, key)
            else cells[key]
            for key in names
        )
        variant = "" if variant_column is None else cells[variant_column]
        metric = said.get("metric") or metric_name(unit)
        if wide:
            variant = title
        elif title:
            metric = title
        values = column.values if positions is None else column.values[np.array(positions)]
        readings = builder.readings(benchmark, variant)
        readings.unused = unused
        _add(readings, metric, values, unit, said.get("metric", heading), f"{benchmark} {variant}")


def _unused_words(
    table: ColumnTable, labels: _Labels, used: Collection[int | None]
) -> dict[str, str]:
    """Each column that holds one word throughout, which may say that every run failed.

    A word with digits is a version or a commit, and the file's own name is only its label.
    """
    if table.options.keys is not None or not table.layout.header:
        return {}
    own_name = PurePath(table.source.name).stem.casefold()
    unused = {}
    for column, cells in labels.items():
        if column in used or table.kind(column) != "unknown" or len(set(cells)) != 1:
            continue
        word = cells[0]
        if not re.search(r"\d", word) and word.casefold() != own_name:
            unused[table.title(column)] = word or "nothing"
    return unused


def _time_first(column: Column) -> bool:
    return not TIME_WORDS.intersection(words_of(column.name))


def read_text(source: Source, options: ColumnOptions) -> Record:
    """The record in a table that no known tool wrote."""
    source, layout, mentions = open_table(source, options)
    table = ColumnTable(source, layout, options)
    builder = RecordBuilder("")
    if not options.column:
        roles.check_rows_are_alike(table)
    figures = roles.figures_of(table)
    keys = roles.labels_of(table, figures)
    reader = ColumnReader(source, layout, figures, keys)
    columns, skipped = reader.read()
    fullest = max(columns, key=lambda column: len(column.values))
    if not options.column:
        roles.check_is_no_log(table, len(fullest.values), reader.skipped_with_digits)
    labels = {key: [cells[place] for cells in fullest.labels] for place, key in enumerate(keys)}
    names = roles.naming(table, labels, max(figures))
    variant = _variant_column(table, names, labels, wide=_are_variants(columns))
    wide = variant is None and _are_variants(columns)
    order = []
    if variant is not None:
        names = _without_aliases(table, names, labels, variant)
        # The baseline is the first variant named, even if its first value is missing.
        order = [_folded(row.cell(variant)) for row in layout.body]
    if not wide:
        columns.sort(key=_time_first)
    titles = distinct(table.title(column.index) for column in columns) if len(columns) > 1 else [""]
    unused = _unused_words(table, labels, used=[*names, variant])
    for title, column in zip(titles, columns, strict=True):
        _add_column(builder, table, column, title, keys, (names, variant), wide, unused)
    builder.mentions += (*mentions, *skipped)
    for key, cells in labels.items():
        if key in names or key == variant:
            builder.mentions += _look_alikes(source, set(map(_folded, cells)))
        elif table.kind(key) == "unknown" and len(set(cells)) > 1:
            builder.mentions.append(f"{source.name}: ignored the text in column {key + 1}")
    return builder.record(order=order)
