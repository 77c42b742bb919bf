"""The signals that end abstat as Ctrl-C does, and holding them back."""

import contextlib
import signal
import sys
from collections.abc import Iterator

ENDING_SIGNALS = () if sys.platform == "win32" else (signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """They take effect only afterwards, except on Windows, which cannot hold them."""
    if not ENDING_SIGNALS:
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, *ENDING_SIGNALS})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
