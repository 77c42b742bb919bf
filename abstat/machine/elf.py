"""Reading programs, shared libraries and object files.

pyelftools reads headers and sections. Symbols come from `nm`, which also opens archives and
demangles, and lists the 20,000 of a Go program in 0.06 s where pyelftools takes 0.8 s.
"""

import contextlib
import hashlib
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

_RUNNABLE_TYPES = ("ET_EXEC", "ET_DYN")
# In nm's System V format, a heading names each file, and a row of cells describes each symbol.
_HEADING = re.compile(r"Symbols from (?P<path>.*?)(?:\[(?P<member>.*)\])?:")
_CELLS = 7
# Sections that stripping changes, and notes, such as the build's id.
_ONLY_FOR_TOOLS = re.compile(
    r"|\.(sym|str|shstr)tab|\.comment|\.(z?debug|gnu_debug|gdb_index|note|gnu\.build|stab).*"
)
_CODE_CLASSES = frozenset("tTwWi")  # nm's letters for local, global, weak and indirect code


class Unreadable(Exception):
    """A file could not be read as ELF. The message says why."""


class Symbol(NamedTuple):
    """A name for a place in a file's code."""

    file: str
    member: str | None  # the object that defines it, if the file is an archive
    section: str
    name: str
    address: int  # in an object, from the start of its section
    size: int  # 0 if it is not known
    is_function: bool  # rather than a bare label, as in assembly


class Segment(NamedTuple):
    """A part of a file that is loaded into memory."""

    offset: int  # in the file
    address: int
    size: int


def is_binary(path: Path) -> bool:
    """True of a program or a shared library."""
    if not path.is_file():
        return False
    try:
        with _opened(path) as elf:
            return elf["e_type"] in _RUNNABLE_TYPES
    except Unreadable:
        return False


def code_digest(path: Path) -> str:
    """A digest of a file's machine code alone. Different programs can have the same."""
    with _opened(path) as elf:
        section = elf.get_section_by_name(".text")
        code = b"" if section is None else section.data()
    return hashlib.sha256(code).hexdigest()


def contents_digest(path: Path, adjust: Callable[[bytes], bytes] = bytes) -> str:
    """A digest of all that a program can load or read of itself. Stripping leaves it as it is.

    `adjust` is applied to each section first.
    """
    digest = hashlib.sha256()
    with _opened(path) as elf:
        end = elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"]
        for section in elf.iter_sections():
            is_in_file = section["sh_type"] != "SHT_NOBITS"
            if is_in_file:
                end = max(end, section["sh_offset"] + section["sh_size"])
            if _ONLY_FOR_TOOLS.fullmatch(section.name):
                continue
            digest.update(repr((section.name, section["sh_addr"], section["sh_size"])).encode())
            if is_in_file:
                digest.update(adjust(section.data()))
        elf.stream.seek(end)
        digest.update(elf.stream.read())  # what was appended to it
    return digest.hexdigest()


def address_of_variables(path: Path) -> int:
    """Where the variables that start as zero begin, or 0 if a file has none."""
    with _opened(path) as elf:
        section = elf.get_section_by_name(".bss")
        return 0 if section is None else int(section["sh_addr"])


def loaded_segments(path: Path) -> list[Segment]:
    """The segments that say at which address each offset in a file is loaded."""
    with _opened(path) as elf:
        headers = elf.iter_segments("PT_LOAD")
        return [Segment(each["p_offset"], each["p_vaddr"], each["p_filesz"]) for each in headers]


def code_symbols(
    files: Sequence[Path], *, demangle: bool = False, dynamic: bool = False
) -> list[Symbol]:
    """The code that these files define. `dynamic` reads the table that stripping leaves."""
    if not files:
        return []  # nm would read a.out
    flags = ["--format=sysv", "--defined-only"]
    if demangle:
        flags.append("--demangle")
    if dynamic:
        flags.append("--dynamic")
    return _parse_listing(_run_binutil("nm", [*flags, *files]))


def frame_tables(path: Path) -> str:
    """readelf's tables of where each instruction of a file has its function's return address."""
    return _run_binutil("readelf", ["--debug-dump=frames-interp,no-follow-links", path])


def demangled(names: Sequence[str]) -> list[str]:
    """The names of functions, as their source gives them."""
    mangled = [name for name in names if name.startswith(("_Z", "_R"))]
    if not mangled:
        return list(names)
    plain = dict(zip(mangled, _run_binutil("c++filt", mangled).splitlines(), strict=True))
    return [plain.get(name, name) for name in names]


@contextlib.contextmanager
def _opened(path: Path) -> Iterator["ELFFile"]:
    # Imported here, since it takes 50 ms and most commands read no ELF file.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with path.open("rb") as file:
            yield ELFFile(file)
    # A damaged header may give any offset or size.
    except (ELFError, OSError, ValueError, OverflowError, MemoryError) as error:
        raise Unreadable(f"it could not be read as an ELF file ({error})") from None


def _run_binutil(program: str, arguments: Sequence[str | Path]) -> str:
    try:
        done = subprocess.run(
            [program, *arguments],
            env={**os.environ, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError as error:
        raise Unreadable(f"{program} could not be run ({error.strerror})") from None
    # It fails if any file or member is not an object, and still lists the others.
    if done.returncode and not done.stdout:
        _, _, last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")
        raise Unreadable(f"{program} failed ({last_line})")
    return done.stdout.decode(errors="replace")


def _parse_listing(listing: str) -> list[Symbol]:
    symbols = []
    file = ""
    member = None
    for line in listing.split("\n"):
        if heading := _HEADING.fullmatch(line):
            file = heading["path"]
            member = heading["member"]
            continue
        cells = line.rsplit("|", _CELLS - 1)  # from the right, for the sake of `operator|`
        if len(cells) != _CELLS:
            continue
        name, address, letter, kind, size, _, section = map(str.strip, cells)
        if letter not in _CODE_CLASSES:
            continue
        symbol = Symbol(
            file=file,
            member=member,
            section=section,
            name=name,
            address=int(address, 16),
            size=int(size or "0", 16),
            is_function=kind == "FUNC",
        )
        symbols.append(symbol)
    return symbols
