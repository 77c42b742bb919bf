"""The commands, under typer. Each imports what it needs when it runs, so --help stays quick."""

import functools
from collections.abc import Callable
from typing import Annotated

import typer

from abstat import __version__
from abstat.cli import check, clock, compare, doctor, history, kernel, ministat, report, track
from abstat.cli.hyperfine_flags import REPLACEMENTS
from abstat.cli.loading import load_numerics_without_threads
from abstat.errors import AbstatError

app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"abstat {__version__}")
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


def _register(command: Callable[..., None]) -> None:
    @functools.wraps(command)
    def run(**flags: object) -> None:
        load_numerics_without_threads()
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


def dispatch(arguments: list[str]) -> int:
    try:
        code = app(arguments or ["--help"], prog_name="abstat", standalone_mode=False)
    except typer.Abort:
        raise KeyboardInterrupt from None
    except typer.TyperException as error:
        raise AbstatError(_usage_message(error)) from None
    return code if isinstance(code, int) else 0
