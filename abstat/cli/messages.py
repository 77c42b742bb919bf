"""What goes to stderr."""

import sys

from abstat.units import printable


def mention(message: str) -> None:
    """Tell the user something that is no part of the result."""
    print(f"abstat: {printable(message)}", file=sys.stderr)


def complain(message: str) -> None:
    """An error, which may go on for some lines with the end of a program's output."""
    print("abstat: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
