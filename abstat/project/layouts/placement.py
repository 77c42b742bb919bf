"""A linker script that puts each section of code where a seed says, alike on both sides.

An input section is placed so that its anchor, the largest function that both sides have in it,
lies at the seed's offset. Unchanged code then has the same luck on both sides, even in a file that
changed. Each four layouts give every section all four positions in a cache line.
"""

import itertools
import random
import re
import zlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from abstat.machine import elf
from abstat.project.layouts import recorder
from abstat.project.layouts.links import CannotVary, Link

PLACED_SECTION = ".text.placed"  # the output section that the script makes
_PAGE = 4096  # bytes
_CACHE_LINE = 64
_FUNCTION_ALIGNMENT = 16  # what compilers give by default
POSITIONS_IN_LINE = _CACHE_LINE // _FUNCTION_ALIGNMENT
_FUNCTIONS_TO_A_PAGE = 32  # a page for each function would be unlike any real program
_RUSTC_HASH = re.compile(r"17h[0-9a-f]{16}E|\.llvm\.\d+|(?<=Cs)\w{10,11}_")
_NOT_ALLOWED_IN_SCRIPT = re.compile(r"[^\w.$+-]", re.ASCII)


class InputSection(NamedTuple):
    """Code that the linker moves as a whole: an object's, or one function's."""

    pattern: str  # selects it in a script
    anchor: elf.Symbol
    placed_in_page: bool  # or else only within a cache line, so that it needs less padding


def functions_in(files: Sequence[Path]) -> list[elf.Symbol]:
    """The functions that these programs, objects or archives define."""
    return [symbol for symbol in elf.code_symbols(files) if symbol.is_function]


def stable_name(function: elf.Symbol) -> str:
    """A function's name, less the hashes that differ from one revision to the next."""
    return _RUSTC_HASH.sub("", function.name)


def input_sections(
    link: Link, root: Path, linked: Collection[str], on_both_sides: Collection[str]
) -> list[InputSection]:
    """The sections of a link that can be moved.

    `root` is its build's, and `linked` names the functions that reached its output.
    `on_both_sides` holds stable names.
    """
    by_section: dict[tuple[str, str | None, str], list[elf.Symbol]] = {}
    for function in functions_in(_input_files(link, root)):
        is_code = function.section.startswith(".text")
        is_cold = function.section.startswith(".text.unlikely")
        if function.name in linked and is_code and not is_cold:
            place = (function.file, function.member, function.section)
            by_section.setdefault(place, []).append(function)
    if not by_section:
        raise CannotVary("its objects show no functions to move")

    def fitness_as_anchor(function: elf.Symbol) -> tuple[bool, int, str]:
        return stable_name(function) in on_both_sides, function.size, function.name

    by_pattern: dict[str, InputSection] = {}
    for (file, member, section), functions in by_section.items():
        anchor = max(functions, key=fitness_as_anchor)
        is_one_functions = any(section.endswith(f".{function.name}") for function in functions)
        if is_one_functions:
            pattern = f"*({_as_pattern(section)})"
            is_first = not by_pattern
            is_drawn = _checksum(stable_name(anchor)) % _FUNCTIONS_TO_A_PAGE == 0
            placed_in_page = is_first or is_drawn
        else:
            pattern = f"{_file_pattern(Path(file), member)}({_as_pattern(section)})"
            placed_in_page = True
        by_pattern.setdefault(pattern, InputSection(pattern, anchor, placed_in_page))
    return list(by_pattern.values())


def linker_script(sections: Iterable[InputSection], seed: int, layout: int) -> str:
    """The script for one layout. It adds to the linker's own script, and does not replace it."""
    lines = [f"SECTIONS {{ {PLACED_SECTION} : ALIGN({_PAGE}) {{"]
    for section in sections:
        span = _PAGE if section.placed_in_page else _CACHE_LINE
        anchor_offset = _offset_in_page(stable_name(section.anchor), seed, layout)
        start = (anchor_offset - section.anchor.address) % span
        least_padding = f". = ALIGN(. + {span - start}, {span}) + {start} - {span};"
        lines.append(f"{least_padding} {section.pattern}")
    other_code_offset = _offset_in_page("", seed, layout)
    lines.append(f". = ALIGN({_PAGE}); . += {other_code_offset};")
    lines.append("} } INSERT BEFORE .text;\n")
    return "\n".join(lines)


def _offset_in_page(name: str, seed: int, layout: int) -> int:
    """Where the function of this name lies. It depends on nothing else, so the sides agree."""
    cycle, step = divmod(layout, POSITIONS_IN_LINE)
    generator = random.Random(f"{seed}/{cycle}/{name}".encode(errors="replace"))
    positions = generator.sample(range(POSITIONS_IN_LINE), POSITIONS_IN_LINE)
    line = _checksum(f"{seed}/{layout}/{name}") % (_PAGE // _CACHE_LINE)
    return line * _CACHE_LINE + positions[step] * _FUNCTION_ALIGNMENT


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _values_of(flag: str, words: Sequence[str]) -> list[str]:
    """The values of a short flag, whether they are written as `-Lx` or as `-L x`."""
    values = []
    for word, following in itertools.pairwise([*words, ""]):
        if word == flag:
            values.append(following)
        elif word.startswith(flag):
            values.append(word.removeprefix(flag))
    return values


def _input_files(link: Link, root: Path) -> list[Path]:
    """The objects and archives that the link names, and the build's own that it finds by -l."""
    paths = [Path(link.cwd, word) for word in link.words if word.endswith((".o", ".a", ".rlib"))]
    folders = [Path(link.cwd, value) for value in _values_of("-L", link.words)]
    own_folders = [folder for folder in folders if folder.resolve().is_relative_to(root)]
    for library in _values_of("-l", link.words):
        paths += [folder / f"lib{library}.a" for folder in own_folders]
    return [path for path in dict.fromkeys(paths) if path.is_file()]


def _as_pattern(text: str) -> str:
    return _NOT_ALLOWED_IN_SCRIPT.sub("?", text)


def _file_pattern(path: Path, member: str | None) -> str:
    """The pattern that selects an object, or a member of an archive, in a script."""
    pattern = _as_pattern(path.name)
    # A copied input lies in a folder of its own, which tells it from others of its name.
    if path.parent.parent.name == recorder.INPUTS:
        pattern = f"{_as_pattern(path.parent.name)}/{pattern}"
    if member:
        pattern += f":{_as_pattern(member)}"
    return f"*{pattern}"
