"""Reading the atoms of ELF object files, and the members of archives.

The tables are unpacked directly, since pyelftools takes 0.1 ms for each of their many entries.
"""

import bisect
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from abstat.machine.atoms import Atom, Reference, usual_name
from abstat.machine.elf import Unreadable

_ARCHIVE = b"!<arch>\n"
_MEMBER_HEADER = struct.Struct("16s32x10s2x")  # its name and its size
_OBJECT = re.compile(rb"\x7fELF\x02\x01.{10}\x01\x00", re.S)  # 64 bits, little-endian, to be linked
_SECTION = struct.Struct("<IIQ8xQQII8xQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")

# From elf.h.
_SYMTAB, _RELA, _NOBITS = 2, 4, 8
_WRITE, _ALLOC, _EXECUTE, _MERGE, _STRINGS = 0x1, 0x2, 0x4, 0x10, 0x20
_LOCAL, _GLOBAL = 0, 1
_SECTION_SYMBOL = 3
_FIRST_SPECIAL_SECTION = 0xFF00
_X86_RELATIVE = (2, 4)  # in code, these count from the end of their four bytes

_FOLLOWS_FROM_CODE = re.compile(r"\.(eh_frame|gcc_except_table|note|sframe).*")
_UNNAMED = re.compile(r"\.L|anon\.|alloc_|vtable\.|\$[xd]")
_NUMBERED_STATIC = re.compile(r"\.\d+$")
# A call, a jump or an address, by a distance that the assembler has already worked out.
_X86_DISTANCE = re.compile(rb"(?:[\xe8\xe9]|\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d])(?=.{4})", re.S)
_RUST_LOCATION_SIZE = 24  # the address and length of a file's name, a line and a column


class _Section(NamedTuple):
    name_offset: int
    kind: int
    flags: int
    offset: int
    size: int
    link: int
    info: int
    entry_size: int


class _Symbol(NamedTuple):
    name: str
    binding: int
    kind: int
    is_hidden: bool
    section: int
    value: int
    size: int


def members_of(data: bytes) -> Iterator[bytes]:
    """The members of an archive. Any other file is its own only member."""
    if not data.startswith(_ARCHIVE):
        yield data
        return
    position = len(_ARCHIVE)
    while position + _MEMBER_HEADER.size <= len(data):
        _, size = _MEMBER_HEADER.unpack_from(data, position)
        start = position + _MEMBER_HEADER.size
        end = start + int(size)
        yield data[start:end]
        position = end + end % 2


def is_object(data: bytes) -> bool:
    """Whether this is an ELF file that has yet to be linked."""
    return _OBJECT.match(data) is not None


def atoms_in(objects: Sequence[bytes]) -> list[Atom]:
    """The named atoms of some objects that are linked together."""
    try:
        files = [_ObjectFile(data) for data in objects]
        unnamed = {name: atom for file in files for name, atom in file.shared_unnamed.items()}
        for file in files:
            file.add_references(unnamed)
    except (struct.error, IndexError, ValueError) as error:
        raise Unreadable(f"an object file could not be read ({error})") from None
    for file in files:
        file.forget_line_numbers()
    return [atom for file in files for atom in file.named]


class _ObjectFile:
    """One object. Data that has no symbol of its own stands or falls with its whole section."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        start, count, names_index = struct.unpack_from("<Q12xHH", data, 0x28)
        headers = data[start : start + count * _SECTION.size]
        self._sections = [_Section(*fields) for fields in _SECTION.iter_unpack(headers)]
        self._section_names = self._contents(self._sections[names_index])
        self._symbols = list(self._read_symbols())
        if any(symbol.name == "__gnu_lto_slim" for symbol in self._symbols):
            raise Unreadable("link-time optimisation hides its functions")
        self._by_symbol: dict[_Symbol, Atom] = {}
        self._ends: list[Atom] = []  # the linker's names for the ends of a section
        self._whole: dict[int, Atom] = {}  # by section
        self._parts: dict[int, list[tuple[int, int, Atom]]] = {}  # by section: start, end, atom
        in_section: dict[int, list[_Symbol]] = {}
        for symbol in self._symbols:
            if symbol.kind != _SECTION_SYMBOL and symbol.name:
                in_section.setdefault(symbol.section, []).append(symbol)
        self._loaded: set[int] = set()  # the sections that hold atoms
        for index, section in enumerate(self._sections):
            name = _text_at(self._section_names, section.name_offset)
            if not section.flags & _ALLOC or _FOLLOWS_FROM_CODE.fullmatch(name):
                continue
            self._loaded.add(index)
            symbols = sorted(in_section.get(index, ()), key=lambda each: (each.value, each.name))
            if section.flags & _EXECUTE:
                self._split_code(index, symbols)
            else:
                self._split_data(index, name, symbols)

    @property
    def named(self) -> list[Atom]:
        return [atom for atom in (*self._by_symbol.values(), *self._ends) if atom.name]

    @property
    def shared_unnamed(self) -> dict[str, Atom]:
        """Constants that the compiler has split off into this object, by their made-up names."""
        shared = self._by_symbol.items()
        return {each.name: atom for each, atom in shared if each.binding and not atom.name}

    def _contents(self, section: _Section) -> bytes:
        if section.kind == _NOBITS:
            return b""
        return self._data[section.offset : section.offset + section.size]

    def _read_symbols(self) -> Iterator[_Symbol]:
        for table in (each for each in self._sections if each.kind == _SYMTAB):
            names = self._contents(self._sections[table.link])
            for name, info, other, *place in _SYMBOL.iter_unpack(self._contents(table)):
                yield _Symbol(_text_at(names, name), info >> 4, info & 0xF, bool(other & 3), *place)

    def _add(self, symbol: _Symbol, name: str | None, body: bytes, end: int) -> None:
        is_code = bool(self._sections[symbol.section].flags & _EXECUTE)
        atom = Atom(name, is_code, body, is_weak=symbol.binding > _GLOBAL)
        atom.is_exported = symbol.binding != _LOCAL and not symbol.is_hidden
        self._by_symbol[symbol] = atom
        self._parts.setdefault(symbol.section, []).append((symbol.value, end, atom))

    def _split_code(self, index: int, symbols: Sequence[_Symbol]) -> None:
        """A label in assembly that has no size reaches to the next."""
        code = self._contents(self._sections[index])
        symbols = [symbol for symbol in symbols if not _UNNAMED.match(symbol.name)]
        starts = sorted({*(symbol.value for symbol in symbols), len(code)})
        if starts[0]:
            raise Unreadable("some of its code has no name")
        for symbol in symbols:
            following = starts[min(bisect.bisect_right(starts, symbol.value), len(starts) - 1)]
            end = symbol.value + symbol.size if symbol.size else following
            self._add(symbol, usual_name(symbol.name), code[symbol.value : end], end)
        if len(starts) > 2:
            self._name_distances(self._parts[index])

    def _name_distances(self, functions: Sequence[tuple[int, int, Atom]]) -> None:
        """Make a reference of each distance to another function of the same section."""
        by_start = {start: atom for start, _, atom in functions}
        for start, end, atom in functions:
            body = bytearray(atom.body)
            for match in _X86_DISTANCE.finditer(atom.body):
                (distance,) = struct.unpack_from("<i", atom.body, match.end())
                target = start + match.end() + 4 + distance
                if distance and target in by_start and not start <= target < end:
                    body[match.end() : match.end() + 4] = bytes(4)
                    atom.references.append(Reference((match.end(),), by_start[target]))
            atom.body = bytes(body)

    def _split_data(self, index: int, section_name: str, symbols: Sequence[_Symbol]) -> None:
        section = self._sections[index]
        contents = self._contents(section)
        # Two variables that start out alike are still two.
        label = "" if _UNNAMED.search(section_name) or not section.flags & _WRITE else section_name
        self._whole[index] = Atom(None, False, contents + f"{label}{section.size}".encode())
        if section_name.isidentifier():
            whole = [Reference((), self._whole[index])]
            for edge in ("start", "stop"):
                self._ends.append(Atom(f"__{edge}_{section_name}", False, b"", whole))
        for symbol in symbols:
            size = symbol.size
            if not size and section.flags & _STRINGS and section.entry_size == 1:
                size = contents.index(0, symbol.value) + 1 - symbol.value
            elif not size and section.flags & (_MERGE | _STRINGS) == _MERGE:
                size = section.entry_size
            if not size and symbol.binding == _LOCAL:
                continue
            end = symbol.value + size if size else section.size
            name = _NUMBERED_STATIC.sub("", usual_name(symbol.name))
            body = contents[symbol.value : end] + str(end - symbol.value).encode()
            self._add(symbol, None if _UNNAMED.match(name) else name, body, end)

    def add_references(self, unnamed: Mapping[str, Atom]) -> None:
        """Give each atom its relocations. `unnamed` holds the other objects' constants."""
        for table in self._sections:
            if table.kind != _RELA or table.info not in self._loaded:
                continue
            is_in_code = table.info not in self._whole
            relocations = sorted(_RELOCATION.iter_unpack(self._contents(table)))
            offsets = [relocation[0] for relocation in relocations]
            parts = list(self._parts.get(table.info, ()))
            if not is_in_code:
                parts.append((0, self._sections[table.info].size, self._whole[table.info]))
            for start, end, atom in parts:
                first = bisect.bisect_left(offsets, start)
                last = bisect.bisect_left(offsets, end)
                for offset, kind, symbol, addend in relocations[first:last]:
                    bias = 4 if is_in_code and kind in _X86_RELATIVE else 0
                    target, distance = self._target(self._symbols[symbol], addend + bias, unnamed)
                    is_code = isinstance(target, Atom) and target.is_code
                    is_inside = is_in_code and is_code and distance != 0
                    place = (offset - start, kind, distance)
                    atom.references.append(Reference(place, target, is_inside))

    def _target(
        self, symbol: _Symbol, addend: int, unnamed: Mapping[str, Atom]
    ) -> tuple[Atom | str, int]:
        """The atom that a relocation leads to, and how far into the atom."""
        if symbol in self._by_symbol:
            return self._by_symbol[symbol], addend
        position = symbol.value + addend
        if symbol.section in self._whole:
            section = self._sections[symbol.section]
            if section.flags & _STRINGS and section.entry_size == 1:
                start = section.offset + position
                text = self._data[start : self._data.index(0, start) + 1]
                return Atom(None, False, text + b"%d" % len(text)), 0
            return self._whole[symbol.section], position
        if 0 < symbol.section < _FIRST_SPECIAL_SECTION and symbol.section in self._parts:
            functions = self._parts[symbol.section]
            index = bisect.bisect_right(functions, position, key=lambda part: part[0])
            start, _, atom = functions[max(0, index - 1)]
            return atom, position - start
        return unnamed.get(symbol.name, usual_name(symbol.name)), addend

    def forget_line_numbers(self) -> None:
        """Rust keeps the line and column of each place that may panic."""
        for atom in (*self._whole.values(), *self._by_symbol.values()):
            if len(atom.references) != 1 or not atom.body.endswith(b"%d" % _RUST_LOCATION_SIZE):
                continue
            target = atom.references[0].target
            if isinstance(target, Atom) and re.search(rb"\.rs\0?\d+$", target.body):
                atom.body = atom.body[:16]


def _text_at(table: bytes, offset: int) -> str:
    return table[offset : table.index(0, offset)].decode(errors="replace")
