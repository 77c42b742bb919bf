"""The entry point. Commands import what they need when they run, so --help stays quick."""

import functools
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from abstat.cli import check, clock, compare, doctor, history, kernel, ministat, report, track
from abstat.cli.hyperfine_flags import REPLACEMENTS
from abstat.cli.messages import complain
from abstat.errors import AbstatError
from abstat.version import VERSION

ERROR, INTERRUPTED = 2, 130

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"abstat {VERSION}")
        raise typer.Exit


@app.callback()
def _abstat(
    version: Annotated[
        bool,
        typer.Option(
            "--version", "-V", callback=_print_version, is_eager=True, help="Show the version."
        ),
    ] = False,
) -> None:
    """Is B faster than A, by how much, and how sure is that?

    \b
    Example:
      abstat compare ./a ./b --blocks 30
    """


def _load_numpy_without_threads() -> None:
    """Its idle pool would spin beside the first blocks. Children must not inherit the setting."""
    variable = "OPENBLAS_NUM_THREADS"
    before = os.environ.get(variable)
    os.environ[variable] = "1"
    import numpy  # noqa: F401

    if before is None:
        del os.environ[variable]
    else:
        os.environ[variable] = before


def _register(command: Callable[..., None]) -> None:
    @functools.wraps(command)
    def run(**flags: object) -> None:
        _load_numpy_without_threads()
        command(**flags)

    app.command()(run)


for _command in (
    compare.compare,
    kernel.kernel,
    ministat.ministat,
    report.report,
    check.check,
    track.track,
    history.history,
    clock.clock,
    doctor.doctor,
):
    _register(_command)


def _usage_message(error: typer.TyperException) -> str:
    flag = getattr(error, "option_name", None)
    context = getattr(error, "ctx", None)
    if flag in REPLACEMENTS and context and context.info_name == "compare":
        return f"{flag} is hyperfine's; here, use {REPLACEMENTS[flag]}"
    path = context.command_path if context else "abstat"
    return f"{error.format_message().rstrip('.')} (see {path} --help)"


def run(arguments: list[str]) -> int:
    """Run a command line, and return its exit code."""
    try:
        code = app(arguments or ["--help"], prog_name="abstat", standalone_mode=False)
        return code if isinstance(code, int) else 0
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except typer.TyperException as error:
        message = _usage_message(error)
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
    sys.exit(code)
