"""Showing that a long run is alive: one line that is redrawn on a terminal, and few in a log."""

import contextlib
import math
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator

from abstat.cli.messages import mention
from abstat.measure.progress import Progress
from abstat.units import percent, printable

_BAR = 10
_REDRAW = 0.25
_ERASE = "\r\x1b[K"


def _in_words(progress: Progress) -> str:
    parts = []
    if progress.rounds is not None:
        parts.append(f"round {progress.rounds}")
    if progress.estimate is not None:
        parts.append(
            f"{printable(progress.estimate.metric)} {percent(progress.estimate.change)} so far"
        )
    if math.isfinite(progress.seconds_left):
        roughly = "up to" if progress.may_stop_early else "about"
        parts.append(f"{roughly} {max(0, progress.seconds_left):.0f} s left")
    return ", ".join(parts)


class OnTerminal:
    """It has no thread, and draws only between blocks."""

    def __init__(self) -> None:
        self._drawn_at = -math.inf
        self._progress = ""
        self._activity = ""

    def announce(self, activity: str) -> None:
        self.close()
        mention(activity)

    def name_activity(self, activity: str) -> None:
        """Show it at once, since it may be the one that hangs."""
        if activity != self._activity:
            self._activity = activity
            self._draw()

    def show(self, progress: Progress) -> None:
        bar = "#" * round(_BAR * min(1.0, progress.fraction))
        self._progress = f"[{bar:<{_BAR}}] {_in_words(progress)}"
        if time.monotonic() - self._drawn_at >= _REDRAW:
            self._drawn_at = time.monotonic()
            self._draw()

    def _draw(self) -> None:
        line = "; ".join(filter(None, [self._progress, printable(self._activity)]))
        width = shutil.get_terminal_size().columns - 1  # a line that wraps cannot be erased
        print(_ERASE + line[:width], end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        print(_ERASE, end="", file=sys.stderr, flush=True)


class InLog:
    """A thread speaks now and then, since a build or a single run can outlast CI's patience."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._activity = "warming up"
        self._progress: Progress | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._speak, daemon=True)
        self._thread.start()

    def announce(self, activity: str) -> None:
        self._activity = activity

    name_activity = announce

    def show(self, progress: Progress) -> None:
        self._progress = progress

    def _speak(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        began = time.monotonic()
        while not self._closed.wait(self._interval):
            progress = self._progress and _in_words(self._progress)
            news = "; ".join(filter(None, [progress, printable(self._activity)]))
            mention(f"after {time.monotonic() - began:.0f} s: {news}")

    def close(self) -> None:
        self._closed.set()
        self._thread.join()


@contextlib.contextmanager
def progress_display(log_interval: float, *, redraw: bool) -> Iterator[OnTerminal | InLog]:
    """The display that suits stderr. A log gets a line every `log_interval` seconds."""
    can_redraw = redraw and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    with contextlib.closing(OnTerminal() if can_redraw else InLog(log_interval)) as display:
        yield display
