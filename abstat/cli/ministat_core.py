"""abstat ministat, apart from typer, which takes as long to load as all the rest takes to run."""

import functools
import getopt
import shutil
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from abstat.cli.loading import load_numpy_without_threads
from abstat.cli.messages import mention
from abstat.cli.parsing import column_options, confidence_level
from abstat.errors import AbstatError

if TYPE_CHECKING:
    from abstat.cli.options import DecimalChoice

_WIDTH, WIDEST = 74, 10_000
_SWITCHES = {"-A": "no_plot", "-n": "summary", "-q": "quiet", "-s": "separate"}
_VALUES = {"-C": "column", "-c": "confidence", "-d": "delimiter", "-w": "width"}


class Flags(NamedTuple):
    files: Sequence[str] | None = None
    no_plot: bool = False
    summary: bool = False
    quiet: bool = False
    separate: bool = False
    column: str | None = None
    confidence: str | None = None
    delimiter: str | None = None
    width: int | None = None
    decimal: "DecimalChoice | None" = None
    classic: bool = False
    welch: bool = False
    paired: bool = False
    format: str = "text"
    export: Sequence[str] | None = None


def plain_flags(arguments: list[str]) -> Flags | None:
    """A sound command line with ministat's own flags only. Any other is left to typer."""
    try:
        options, files = getopt.gnu_getopt(arguments, "AnqsC:c:d:w:")
    except getopt.GetoptError:
        return None
    given: dict[str, Any] = {_SWITCHES[flag]: True for flag, _ in options if flag in _SWITCHES}
    given |= {_VALUES[flag]: value for flag, value in options if flag in _VALUES}
    if (width := given.get("width")) is not None:
        if not (width.isdecimal() and len(width) < 9 and 1 <= int(width) <= WIDEST):
            return None
        given["width"] = int(width)
    # Under POSIXLY_CORRECT, getopt takes the flags after a file for files.
    return None if any(f.startswith("-") and f != "-" for f in files) else Flags(files, **given)


def _plot_width() -> int:
    if sys.stdout.isatty():
        return max(2, min(WIDEST, shutil.get_terminal_size((_WIDTH + 2, 0)).columns - 2))
    return _WIDTH


def run(flags: Flags) -> None:
    load_numpy_without_threads()
    from abstat.cli.destination import Output
    from abstat.formats.table.datasets import read_sets, record_of
    from abstat.render.ministat import Style, ministat_text
    from abstat.render.page import Rendering

    if flags.classic + flags.welch + flags.paired > 1:
        raise AbstatError("give only one of --classic, --welch and --paired")
    test: Literal["welch", "pooled", "paired"] = (
        "paired" if flags.paired else "welch" if flags.welch else "pooled"
    )
    style = Style(
        confidence_level(flags.confidence, "-c", lowest=1),
        test,
        flags.classic,
        flags.width or _plot_width(),
        names=not flags.quiet,
        plot=not (flags.no_plot or flags.summary or flags.quiet),
        separate_bars=flags.separate,
        comparisons=not flags.summary,
    )
    destination = Output(flags.format, flags.export, flags.files or ())
    options = column_options(flags.column, flags.delimiter, flags.decimal)
    names, columns = read_sets(flags.files or ["-"], options, mention, paired=flags.paired)

    @functools.cache
    def in_general() -> Rendering:
        from abstat.analysis.comparisons import analyse
        from abstat.render.documents import rendering_of

        return rendering_of(analyse(record_of(names, columns, style.confidence, test)))

    rendering = Rendering(
        text=lambda: ministat_text(names, [column.values for column in columns], style),
        page=lambda: in_general().page(),
        data=lambda: in_general().data(),
        rows=lambda: in_general().rows(),
    )
    destination.emit(rendering, highlight=False)
