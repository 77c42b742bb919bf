"""The entry point: signals, errors and exit codes."""

import errno
import gc
import io
import os
import signal
import sys
import tempfile
from typing import TYPE_CHECKING, NoReturn

from abstat.cli.app import dispatch
from abstat.cli.messages import complain
from abstat.cli.signals import ENDING_SIGNALS
from abstat.errors import AbstatError, explained

if TYPE_CHECKING:
    from abstat.machine.protocol import Machine
    from abstat.model.pacing import Pacing

ERROR = 2
INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 250_000  # with the usual 700, collecting is a tenth of the start-up


def run(
    arguments: list[str], machine: "Machine | None" = None, pacing: "Pacing | None" = None
) -> int:
    """Run a command line, and return its exit code. Tests give their own machine and pacing."""
    try:
        return dispatch(arguments, machine, pacing)
    except KeyboardInterrupt:
        return INTERRUPTED
    except (AbstatError, OSError) as error:
        message = explained(error)
    except MemoryError:
        message = "out of memory"
    if os.strerror(errno.ENOSPC) in message:  # a write that fails does not say where
        message += f"\nabstat builds and runs in {tempfile.gettempdir()}; TMPDIR chooses another."
    complain(message)
    return ERROR


def _fill_closed_streams() -> None:
    """Otherwise the next pipe or file that is opened would take their place."""
    for number, (name, mode) in enumerate((("stdin", "r"), ("stdout", "w"), ("stderr", "w"))):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            os.set_inheritable(number, True)
            setattr(sys, name, open(number, mode, closefd=False))  # noqa: SIM115


def main() -> NoReturn:
    """Run the command line, and exit with its code."""
    _fill_closed_streams()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = run(sys.argv[1:])
    except Exception:
        # A fault of abstat's own. Python's exit status for it, 1, would mean a proven regression.
        sys.excepthook(*sys.exc_info())
        code = ERROR
    gc.freeze()  # spares the exit a last collection, which can take a tenth of a second
    sys.exit(code)
