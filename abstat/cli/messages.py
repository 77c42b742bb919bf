"""What goes to stderr."""

import sys

import typer

from abstat.units import printable


def mention(message: str) -> None:
    typer.echo(f"abstat: {printable(message)}", err=True)


def complain(message: str) -> None:
    """An error, which may go on for some lines with the end of a program's output."""
    typer.echo("abstat: " + "\n".join(map(printable, message.split("\n"))), err=True)


def announce(activity: str) -> None:
    if sys.stderr.isatty():
        mention(activity)
