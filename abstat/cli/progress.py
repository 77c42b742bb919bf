"""One line of progress on a terminal. It has no thread: it is drawn only between blocks."""

import contextlib
import math
import os
import sys
import time
from collections.abc import Callable, Iterator

from abstat.measure.scheduler import Progress

_BAR = 24
_REDRAW = 0.25
_ERASE = "\r\x1b[K"


@contextlib.contextmanager
def progress_line(*, wanted: bool = True) -> Iterator[Callable[[Progress], None]]:
    if not wanted or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield lambda progress: None
        return
    drawn_at = -math.inf

    def draw(progress: Progress) -> None:
        nonlocal drawn_at
        if time.monotonic() - drawn_at < _REDRAW:
            return
        drawn_at = time.monotonic()
        bar = "#" * round(_BAR * min(1.0, progress.fraction))
        left = progress.seconds_left
        count = "" if progress.rounds is None else f" round {progress.rounds},"
        remaining = f" about {max(0, left):.0f} s left" if math.isfinite(left) else ""
        print(
            f"{_ERASE}[{bar:<{_BAR}}]{count}{remaining}",
            end="",
            file=sys.stderr,
            flush=True,
        )

    try:
        yield draw
    finally:
        print(_ERASE, end="", file=sys.stderr, flush=True)
