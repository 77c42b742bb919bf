"""The commands, under typer. Each imports what it needs when it runs, so --help stays quick."""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from abstat import __version__
from abstat.cli import (
    check,
    clock,
    compare,
    doctor,
    history,
    init,
    kernel,
    ministat,
    report,
    suite,
    track,
)
from abstat.cli.groups import flattened
from abstat.cli.hyperfine_flags import REPLACEMENTS
from abstat.cli.loading import load_numerics_without_threads
from abstat.cli.messages import mention
from abstat.errors import AbstatError

if TYPE_CHECKING:
    from abstat.machine.protocol import Machine
    from abstat.model.pacing import Pacing

_FOR_ANY_SYSTEM = ("ministat", "report", "history")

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


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, in_order = self.make_parser(ctx).parse_args(args=list(args))
        for parameter, times in Counter(in_order).items():
            if times > 1 and parameter.metavar and not parameter.multiple:
                mention(f"warning: {parameter.opts[0]} is given {times} times; the last is used")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        if sys.platform != "linux" and self.name not in _FOR_ANY_SYSTEM:
            others = ", ".join(_FOR_ANY_SYSTEM)
            raise AbstatError(f"{self.name} needs Linux. These work on any system: {others}")
        load_numerics_without_threads()
        return super().invoke(ctx)


for _command in (
    compare.compare,
    kernel.kernel,
    ministat.ministat,
    report.report,
    init.init,
    check.check,
    suite.suite,
    track.track,
    history.history,
    clock.clock,
    doctor.doctor,
):
    app.command(cls=_Command)(flattened(_command))


def _usage_message(error: typer.TyperException) -> str:
    flag = getattr(error, "option_name", None)
    context = getattr(error, "ctx", None)
    if flag in REPLACEMENTS and context and context.info_name == "compare":
        return f"{flag} is hyperfine's; here, use {REPLACEMENTS[flag]}"
    path = context.command_path if context else "abstat"
    return f"{error.format_message().rstrip('.')} (see {path} --help)"


def dispatch(arguments: list[str], machine: "Machine | None", pacing: "Pacing | None") -> int:
    """Run the command that the arguments name, and return its exit code."""
    try:
        code = app(
            arguments or ["--help"],
            prog_name="abstat",
            standalone_mode=False,
            obj=(machine, pacing),
        )
    except typer.Abort:
        raise KeyboardInterrupt from None
    except typer.TyperException as error:
        raise AbstatError(_usage_message(error)) from None
    return code if isinstance(code, int) else 0
