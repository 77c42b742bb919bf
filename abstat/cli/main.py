"""The entry point: signals, errors and exit codes."""

import gc
import io
import signal
import sys
from typing import NoReturn

from abstat.cli.app import dispatch
from abstat.cli.messages import complain
from abstat.errors import AbstatError

ERROR, INTERRUPTED = 2, 130


def run(arguments: list[str]) -> int:
    """Run a command line, and return its exit code."""
    try:
        return dispatch(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except AbstatError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        message = "out of memory"
    complain(message)
    return ERROR


def main() -> NoReturn:
    for number in (signal.SIGTERM, signal.SIGHUP):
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
