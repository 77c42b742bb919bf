"""What a Python program's imports cost, by module, as `python -X importtime` prints that."""

import re
import sys
from collections import defaultdict

VARIABLE = "PYTHONPROFILEIMPORTTIME"
_LINE = re.compile(r"^import time: +(\d+) \| +\d+ \| ( *)(\S+)$", re.MULTILINE)


def seconds_by_module(printed: str) -> dict[str, float]:
    """The time of all the imports, shared out among the modules that a reader could act on.

    Each module of a package that the program imports has its own time. A module from outside that
    package also has the time of all that it imports in turn.
    """
    seconds: dict[str, float] = defaultdict(float)
    importers: list[str] = []  # of the present module, the outermost first
    for microseconds, indent, module in reversed(_LINE.findall(printed)):  # a child comes first
        importers[len(indent) // 2 :] = [module]
        seconds[_answerable(importers)] += int(microseconds) / 1e6
    return seconds


def _answerable(importers: list[str]) -> str:
    package = importers[0].partition(".")[0]
    if package in sys.stdlib_module_names:
        return importers[0]
    outside = (module for module in importers if module.partition(".")[0] != package)
    return next(outside, importers[-1])
