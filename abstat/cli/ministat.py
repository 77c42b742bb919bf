from typing import Annotated

from abstat.cli import options as o
from abstat.cli.ministat_core import WIDEST, Flags, run


def ministat(
    files: Annotated[o.Texts, o.arguments("[FILE...]", "Up to 7; stdin for - or none.")] = None,
    no_plot: Annotated[bool, o.option("-A", None, "Leave out the plot.")] = False,
    summary: Annotated[bool, o.option("-n", None, "Leave out the plot and comparisons.")] = False,
    quiet: Annotated[bool, o.option("-q", None, "Leave out the names and the plot.")] = False,
    separate: Annotated[bool, o.option("-s", None, "Give each set's bar its own line.")] = False,
    column: Annotated[o.Text, o.option("--column -C", "COLUMN", o.COLUMN_HELP)] = None,
    confidence: Annotated[
        o.Text, o.option("--confidence -c", "PERCENT", "The confidence level (95).")
    ] = None,
    delimiter: Annotated[o.Text, o.option("--delimiter -d", "CHARS", o.DELIMITER_HELP)] = None,
    width: Annotated[
        int | None,
        o.option("-w", "WIDTH", "The plot's width (74, or the terminal's).", min=1, max=WIDEST),
    ] = None,
    decimal: o.Decimal = None,
    classic: Annotated[
        bool, o.option("--classic", None, "Debian's dialect, with its rounded t.")
    ] = False,
    welch: Annotated[bool, o.option("--welch", None, "Do not assume equal variances.")] = False,
    paired: Annotated[bool, o.option("--paired", None, "Pair the values row by row.")] = False,
    format: o.Format = o.FormatChoice.text,
    export: o.Export = None,
) -> None:
    """Compare columns of numbers, as ministat does.

    \b
    Example:
      abstat ministat -s before.txt after.txt
    """
    run(Flags(**locals()))
