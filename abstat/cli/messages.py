"""What goes to stderr."""

import sys

from abstat.units import printable


def mention(message: str) -> None:
    print(f"abstat: {printable(message)}", file=sys.stderr)


def complain(message: str) -> None:
    """An error, which may go on for some lines with the end of a program's output."""
    print("abstat: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def ignored(flag: str, why: str) -> None:
    mention(f"warning: {flag} has no effect, since {why}")
