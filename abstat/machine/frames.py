"""Where on the stack a function keeps its return address, by its file's tables for unwinding."""

import bisect
import contextlib
import re
from pathlib import Path
from typing import NamedTuple

from abstat.machine import elf

_TABLE = re.compile(r"FDE .* pc=(\w+)\.\.(\w+)\n((?:.+\n)*)")
_ROW = re.compile(r"^([0-9a-f]+) (\S+).* (\S+) *$", re.MULTILINE)  # address, frame, return address
_FROM_STACK_POINTER = re.compile(r"r?sp\+(\d+) c-(\d+)")


class Frame(NamedTuple):
    """A function's part of the stack, in bytes up from the stack pointer."""

    return_address: int
    end: int


UNSIZED = Frame(-1, -1)
"""A frame whose table gives no size, as where the function uses a frame pointer."""


class Frames:
    """The frames of one program or shared library. A file that cannot be read has none."""

    def __init__(self, path: Path) -> None:
        text = ""
        with contextlib.suppress(elf.Unreadable):
            text = elf.frame_tables(path)
        tables = _TABLE.findall(text)
        self._tables = sorted((int(start, 16), int(end, 16), rows) for start, end, rows in tables)

    def at(self, address: int) -> Frame | None:
        """The frame at an instruction. None if no table covers the instruction."""
        begun = bisect.bisect_right(self._tables, address, key=lambda table: table[0])
        if begun == 0 or address >= self._tables[begun - 1][1]:
            return None
        rows = [
            row for row in _ROW.findall(self._tables[begun - 1][2]) if int(row[0], 16) <= address
        ]
        rule = rows and _FROM_STACK_POINTER.fullmatch(" ".join(rows[-1][1:]))
        if not rule:
            return UNSIZED
        return Frame(return_address=int(rule[1]) - int(rule[2]), end=int(rule[1]))
