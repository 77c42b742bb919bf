"""From a place in a program's file to the function that holds the place."""

import bisect
import functools
import os
import re
from pathlib import Path
from typing import NamedTuple

from abstat.machine import elf
from abstat.machine.frames import Frame, Frames

# What a compiler adds to the names of a function's parts and copies.
_DECORATION = re.compile(
    r"(\.(constprop|isra|part|cold|lto_priv|llvm|abi0|localalias)[.\d]*"
    r"| \[clone [^]]*\]|::h[0-9a-f]{16}|@.*)+$"
)
_HASH_OF_SOURCE = re.compile(r"(?<=^_cgo_)[0-9a-f]{12}_|(?<=\w)\[[0-9a-f]{12,16}\]")
_ASSEMBLERS_PREFIXES = ("$", ".")  # of its own marks and labels
_FILES_REMEMBERED = 64


class _Function(NamedTuple):
    address: int
    size: int
    name: str


class Symbols:
    """The functions of one program or shared library. A file that cannot be read has none."""

    def __init__(self, path: str) -> None:
        try:
            self._segments = elf.loaded_segments(Path(path))
            self._functions = _functions_in(Path(path))
        except elf.Unreadable:
            self._segments = []
            self._functions = []
        self._addresses = [function.address for function in self._functions]
        self.names = frozenset(function.name for function in self._functions)
        self._path = Path(path)
        self.at = functools.cache(self._at)
        self.frame_at = functools.cache(self._frame_at)

    @functools.cached_property
    def _frames(self) -> Frames:
        return Frames(self._path)

    def _address_of(self, offset: int) -> int:
        for segment in self._segments:
            if segment.offset <= offset < segment.offset + segment.size:
                return segment.address + offset - segment.offset
        return -1

    def _frame_at(self, offset: int) -> Frame | None:
        """The frame of the instruction at this offset in the file, if the file says."""
        return self._frames.at(self._address_of(offset))

    def _at(self, offset: int) -> str | None:
        """The name of the function at this offset in the file, if a symbol covers the offset."""
        address = self._address_of(offset)
        begun = bisect.bisect_right(self._addresses, address)
        if begun == 0:
            return None
        function = self._functions[begun - 1]
        if address >= function.address + function.size:
            return None
        return function.name


def symbols_of(path: str) -> Symbols | None:
    """The functions of a file as it is now, since a layout may replace it. None if it is gone."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return _cached_symbols(path, version=(status.st_ino, status.st_ctime_ns))


@functools.lru_cache(_FILES_REMEMBERED)
def _cached_symbols(path: str, version: object) -> Symbols:
    return Symbols(path)


def undecorated(name: str) -> str:
    """A function's name, without what a compiler adds for a part or a copy."""
    return _HASH_OF_SOURCE.sub("", _DECORATION.sub("", name))


def _functions_in(path: Path) -> list[_Function]:
    """A file's functions in order of address, under the names that its source gives them."""
    symbols = elf.code_symbols([path], demangle=True)
    if not symbols:  # it is stripped
        symbols = elf.code_symbols([path], demangle=True, dynamic=True)
    functions = []
    for symbol in symbols:
        if not symbol.name.startswith(_ASSEMBLERS_PREFIXES):
            name = undecorated(symbol.name)
            functions.append(_Function(symbol.address, symbol.size, name))
    return sorted(functions, key=_order)


def _order(function: _Function) -> tuple[int, bool, int, str]:
    """Of several names for one address, the last is used: one with a size, and the shortest."""
    return function.address, function.size > 0, -len(function.name), function.name
