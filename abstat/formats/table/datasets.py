"""abstat ministat: one column from each file."""

from collections.abc import Callable, Sequence

from abstat.errors import AbstatError
from abstat.formats.source import STDIN, load
from abstat.formats.table.columns import Column
from abstat.formats.table.layout import ColumnOptions
from abstat.formats.table.selection import read_column
from abstat.model.plan import Plan
from abstat.model.record import Record, distinct
from abstat.units import normalise

FEWEST_POINTS = 3
MOST_SETS = 7


def _in_one_unit(columns: dict[str, Column], mention: Callable[[str], None]) -> None:
    """Leave the numbers as written if they share a unit; otherwise convert them all."""
    known = {name: column.unit for name, column in columns.items() if column.unit}
    if not known:
        return
    (first, unit), *_ = known.items()
    for name, column in columns.items():
        if column.unit is None:
            if any(c.unit_attached for c in columns.values()) or len(set(known.values())) > 1:
                raise AbstatError(f"{name} has no unit, and {first} is in {unit}; give it one")
            mention(f"{name} has no unit; took it to be in {unit}, as {first} is")
            column.unit = unit
        elif normalise(column.unit)[1] != normalise(unit)[1]:
            raise AbstatError(f"{name} is in {column.unit} and {first} in {unit}: not comparable")
    if len(set(known.values())) > 1:
        mention(f"the files' units differ; all values are shown in {normalise(unit)[1]}")
        for column in columns.values():
            factor, column.unit = normalise(column.unit or "")
            column.values = column.values * factor


def read_sets(
    files: Sequence[str], options: ColumnOptions, mention: Callable[[str], None], *, paired: bool
) -> tuple[list[str], list[Column]]:
    """The name and the chosen column of each file."""
    if len(files) > MOST_SETS:
        raise AbstatError(f"too many datasets: ministat takes at most {MOST_SETS}")
    names = ["<stdin>" if file == STDIN else file for file in files]
    columns = []
    for file, name in zip(files, names, strict=True):
        column, mentions = read_column(load(file), options)
        if len(column.values) < FEWEST_POINTS:
            raise AbstatError(
                f"Dataset {name} must contain at least {FEWEST_POINTS} data points; "
                f"column {column.index + 1} has {len(column.values)}"
            )
        columns.append(column)
        if paired and len(column.values) != len(columns[0].values):
            raise AbstatError(
                f"--paired: {name} has {len(column.values)} values, "
                f"and {names[0]} has {len(columns[0].values)}"
            )
        if paired and column.gap:
            raise AbstatError(f"--paired: {name}, line {column.gap}: no value, so pairs would slip")
        for sentence in mentions:
            mention(sentence)
    _in_one_unit(dict(zip(distinct(names), columns, strict=True)), mention)
    return names, columns


def record_of(
    names: Sequence[str],
    columns: Sequence[Column],
    plan: Plan,
) -> Record:
    """A record with a variant for each column."""
    from abstat.formats.builder import RecordBuilder, metric_name  # ministat's text needs none

    builder = RecordBuilder("")
    for name, column in zip(distinct(names), columns, strict=True):
        unit = column.unit or ""
        builder.readings(variant=name).add(metric_name(unit), column.values, unit)
    return Record(builder.record().benchmarks, plan)
