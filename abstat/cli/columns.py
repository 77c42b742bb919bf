"""From flags to the way in which a file of columns is read."""

import re

from abstat.errors import AbstatError
from abstat.formats.table.cells import Decimal
from abstat.formats.table.layout import ColumnOptions


def column_options(
    column: str | None, delimiter: str | None, decimal: Decimal | None
) -> ColumnOptions:
    """How to read a file of columns, from --column, --delimiter and --decimal."""
    if column is not None and re.fullmatch(r"-\d+|0*|\d{7,}", column):
        raise AbstatError(f"--column (-C): {column!r} should be a number from 1, or a header")
    if delimiter == "":
        raise AbstatError("--delimiter (-d) is empty")
    return ColumnOptions(column, delimiter and delimiter.replace("\\t", "\t"), decimal)
