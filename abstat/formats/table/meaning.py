"""What a table means: one series, a column for each variant, or a name and a value in each row."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np

from abstat.formats.builder import Builder, metric_name
from abstat.formats.source import Source
from abstat.formats.table.cells import is_date, is_unit
from abstat.formats.table.columns import ColumnReader
from abstat.formats.table.layout import ColumnOptions, Layout, is_row_label
from abstat.formats.table.selection import chosen_column, measured_columns, open_table
from abstat.model.record import Record, distinct
from abstat.units import normalise

_BENCHMARK_HEADINGS = ("benchmark", "bench", "case", "test", "workload")
_VARIANT_HEADINGS = ("variant", "version", "branch", "impl", "implementation", "command", "name")
_METRIC_HEADING = re.compile(r"(time|wall|real|elapsed|user|sys|cpu|mem|rss)(?!.*(old|new))", re.I)
_SUMMARY_HEADINGS = ("stddev", "stdev", "std", "sd")


@dataclass(frozen=True)
class _Roles:
    """The text columns that say what a row's values belong to."""

    benchmark: list[int]
    variant: list[int]  # one at most; with none, each column of numbers is a variant
    unit: list[int]
    ignored: list[int]


def _text_columns(layout: Layout) -> dict[int, set[str]]:
    found = {}
    for column in range(layout.width):
        cells = [cell for row in layout.body if (cell := row.cell(column))]
        if column in layout.numeric or 2 * len(cells) <= len(layout.body) or is_date(cells[0]):
            continue
        if not (layout.header and is_row_label(layout.name(column) or "?")):
            found[column] = set(cells)
    return found


def _columns_are_metrics(layout: Layout, columns: list[int]) -> bool:
    units = {normalise(layout.header_unit(column) or "")[1] for column in columns}
    return len(units) > 1 or any(_METRIC_HEADING.match(layout.name(c)) for c in columns)


def _roles(layout: Layout, columns: list[int]) -> _Roles:
    texts = _text_columns(layout)

    def headed(*headings: str) -> list[int]:
        return [c for name in headings for c in texts if layout.name(c).lower() == name]

    # Between blanks, a unit is the word after its number, and has been read with it.
    unit = headed("unit", "units")[:1]
    plain_units = [c for c, cells in texts.items() if all(is_unit(x) and x != "B" for x in cells)]
    benchmark, variant = headed(*_BENCHMARK_HEADINGS), headed(*_VARIANT_HEADINGS)[:1]
    if len(columns) > 1 and not _columns_are_metrics(layout, columns):
        if variant == headed("name"):
            benchmark, variant = benchmark + variant, []
    elif not variant:
        rows = len(layout.body)
        repeating = [c for c, cells in texts.items() if len(cells) < rows or rows == 2]
        variant = [c for c in repeating if c not in (*benchmark, *unit, *plain_units)][-1:]
    others = [c for c in texts if c not in (*benchmark, *variant, *unit, *plain_units)]
    # A column under any other heading names benchmarks only if it is crossed with the variants.
    for column in others if variant else ():
        seen = {(row.cell(column), row.cell(variant[0])) for row in layout.body}
        if len(texts[column]) > 1 and len(seen) >= math.prod(
            len(texts[c]) for c in (column, *variant)
        ):
            benchmark = [*benchmark, column]
    return _Roles(benchmark, variant, unit, [c for c in others if c not in benchmark])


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


def read_text(source: Source, options: ColumnOptions) -> Record:
    source, layout, mentions = open_table(source, options)
    chosen = options.column
    indexes = [chosen_column(source, layout, chosen)] if chosen else measured_columns(layout)
    if not chosen and any(layout.name(c).lower() in _SUMMARY_HEADINGS for c in indexes):
        raise source.error("these are summaries, and an interval needs the samples behind them")
    roles, builder = _roles(layout, indexes), Builder("")
    labels = [*roles.benchmark, *roles.variant, *roles.unit]
    columns, skipped = ColumnReader(source, layout, indexes, labels).read()
    names = distinct(column.name or f"column {column.index + 1}" for column in columns)
    # The baseline is the first variant named, even if its first value is missing.
    order = [_folded(row.cell(c)) for row in layout.body for c in roles.variant]
    variants, benchmarks = set(), set()
    for name, column in zip(names, columns, strict=True):
        groups: dict[tuple[str, ...], list[int]] = {}
        for position, key in enumerate(column.labels):
            groups.setdefault(tuple(map(_folded, key)), []).append(position)
        for key, positions in groups.items() or [((), None)]:
            cells = dict(zip(labels, key, strict=False))
            unit = next((cells.get(c) for c in roles.unit), None) or column.unit or ""
            variant, metric = name if len(columns) > 1 else "", metric_name(unit)
            if roles.variant:
                variant, metric = cells.get(roles.variant[0], ""), variant or metric
            values = column.values if positions is None else column.values[np.array(positions)]
            benchmark = "/".join(cells.get(c, "") for c in roles.benchmark)
            builder.readings(benchmark, variant).add(metric, values, unit)
            variants.add(variant)
            benchmarks.add(benchmark)
    ignored = [f"{source.name}: ignored the text in column {c + 1}" for c in roles.ignored]
    alike = (*_look_alikes(source, variants), *_look_alikes(source, benchmarks))
    builder.mentions += (*mentions, *skipped, *ignored, *alike)
    return builder.record(order=order)
