"""Go's compiled packages: giving a function more room, and moving data, which no flag can do.

The format is that of cmd/internal/goobj, in Go's sources. Only the size that a function declares
is changed, and the linker fills the rest with bytes that never run.
"""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

# It names the format's version, so an object in any other is left alone.
OBJECT_START = re.compile(rb"(?<=\n!\n)\x00go120ld")
# Where the definitions begin and end: the fourth and the eighth of the blocks' offsets.
_HEADER = struct.Struct("<32xI12xI")
# The name's length and offset, the ABI, the kind, two bytes of flags, the size, the alignment.
DEFINITION = struct.Struct("<IIHBBBII")
_GO_ABI = 1  # a function in another has the same name in the object, and another in the program
CODE = 1
LISTED_PACKAGE = re.compile(r"^(packagefile [^=]+=)(.+)$", re.M)
# The description of the build, which lies before all variables. Its readers skip empty lines.
_DESCRIPTION = re.compile(r'^modinfo ".*?\\n', re.M)


class GoSymbol(NamedTuple):
    """One symbol of an object."""

    name_length: int
    name_offset: int
    abi: int
    kind: int
    flags: int
    more_flags: int
    size: int
    alignment: int


def _functions(package: bytes) -> Iterator[tuple[str, int, GoSymbol]]:
    """Each function in a package's file: its name, where it is defined, and how."""
    for found in OBJECT_START.finditer(package):
        start = found.start()
        first, end = _HEADER.unpack_from(package, start)
        for position in range(start + first, start + end, DEFINITION.size):
            definition = GoSymbol(*DEFINITION.unpack_from(package, position))
            if definition.kind == CODE and definition.abi == _GO_ABI:
                name_start = start + definition.name_offset
                name = package[name_start : name_start + definition.name_length]
                yield name.decode(errors="replace"), position, definition


class GoPackages:
    """The inputs of a link by Go's linker."""

    def __init__(self, words: Sequence[str], cwd: str) -> None:
        self._words = words
        self._cwd = cwd
        self._listing_index = words.index("-importcfg") + 1
        self._listing = Path(words[self._listing_index]).read_text()
        listed = [file for _, file in LISTED_PACKAGE.findall(self._listing)]
        main_package = words[-1]
        self._names_by_file: dict[str, set[str]] = {}
        for file in [*listed, main_package]:
            package = Path(cwd, file).read_bytes()
            self._names_by_file[file] = {name for name, _, _ in _functions(package)}

    @property
    def functions(self) -> set[str]:
        """The names of the functions that can be given more room."""
        return set().union(*self._names_by_file.values())

    def padded(self, padding: Mapping[str, int], data_shift: int, folder: Path) -> Sequence[str]:
        """See LinkInputs."""
        folder.mkdir(exist_ok=True)
        copies: dict[str, str] = {}
        for file, names in self._names_by_file.items():
            if names.isdisjoint(padding):
                continue
            copy = folder / f"{len(copies)}.a"
            copy.write_bytes(_padded(Path(self._cwd, file).read_bytes(), padding))
            copies[file] = str(copy)

        def naming_copy(line: re.Match[str]) -> str:
            return line[1] + copies.get(line[2], line[2])

        listing = folder / "importcfg"
        text = LISTED_PACKAGE.sub(naming_copy, self._listing)
        listing.write_text(_DESCRIPTION.sub(lambda line: line[0] + r"\n" * data_shift, text))
        words = [copies.get(word, word) for word in self._words]
        words[self._listing_index] = str(listing)
        return words


def _padded(package: bytes, padding: Mapping[str, int]) -> bytearray:
    edited = bytearray(package)
    for name, position, definition in _functions(package):
        if name in padding:
            larger = definition._replace(size=definition.size + padding[name])
            DEFINITION.pack_into(edited, position, *larger)
    return edited
