import functools
import shutil
import sys
from typing import Annotated

from abstat.cli import options as o
from abstat.cli.messages import mention
from abstat.errors import AbstatError

_WIDTH = 74
_WIDEST = 10_000


def _plot_width() -> int:
    if sys.stdout.isatty():
        return max(2, min(_WIDEST, shutil.get_terminal_size((_WIDTH + 2, 0)).columns - 2))
    return _WIDTH


def ministat(
    files: Annotated[o.Texts, o.arguments("[FILE...]", "Up to 7; stdin for - or none.")] = None,
    *,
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
        o.option("-w", "WIDTH", "The plot's width (74, or the terminal's).", min=1, max=_WIDEST),
    ] = None,
    decimal: o.Decimal = None,
    classic: Annotated[
        bool, o.option("--classic", None, "Debian's dialect, with its rounded t.")
    ] = False,
    welch: Annotated[bool, o.option("--welch", None, "Do not assume equal variances.")] = False,
    paired: Annotated[bool, o.option("--paired", None, "Pair the values row by row.")] = False,
    printing: o.Printing,
) -> None:
    """Compare columns of numbers, as ministat does.

    \b
    Example:
      abstat ministat -s before.txt after.txt
    """
    from abstat.analysis.ministat import summarise
    from abstat.cli.columns import column_options
    from abstat.cli.destination import Destination
    from abstat.formats.table.datasets import read_sets, record_of
    from abstat.model.plan import Plan, Test
    from abstat.model.values import confidence_level
    from abstat.render.ministat import Style, ministat_text
    from abstat.render.page import Rendering

    if [classic, welch, paired].count(True) > 1:
        raise AbstatError("give only one of --classic, --welch and --paired")
    test: Test = "pooled"
    if paired:
        test = "paired"
    elif welch:
        test = "welch"
    try:
        plan = Plan(confidence_level(confidence or "95", lowest=1), test=test)
    except ValueError as error:
        raise AbstatError(f"-c: {error}") from None
    style = Style(
        width or _plot_width(),
        names=not quiet,
        plot=not (no_plot or summary or quiet),
        separate_bars=separate,
        comparisons=not summary,
    )
    destination = Destination(printing, files or ())
    options = column_options(column, delimiter, decimal)
    names, columns = read_sets(files or ["-"], options, mention, paired=paired)
    sets = [column.values for column in columns]

    @functools.cache
    def in_general() -> Rendering:
        from abstat.analysis.reports import report_on
        from abstat.render.documents import rendering_of

        return rendering_of(report_on(record_of(names, columns, plan)))

    rendering = Rendering(
        text=lambda: ministat_text(summarise(names, sets, plan, classic=classic), style),
        page=lambda: in_general().page(),
        data=lambda: in_general().data(),
        rows=lambda: in_general().rows(),
    )
    destination.emit(rendering, highlight=False)
