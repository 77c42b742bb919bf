"""A linker script that puts each section of code where a seed says, alike on both sides.

An input section is placed so that its anchor, the largest function that both sides have in it,
lies at the seed's offset. Unchanged code then has the same luck on both sides, even in a file that
changed. Each four layouts give every section all four positions in a cache line.

The sections keep the build's order, and so its groups of hot code. Padding would make a program
sparse, so a small section mostly just follows the one before it.
"""

import collections
import itertools
import random
import re
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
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
_CODE_FOR_PADDING = 4  # bytes of code for each byte of a span. Padding then adds an eighth.
# The largest sections matter most, and are so few that their padding does not.
_ALWAYS_PLACED = 32
_ALWAYS_IN_PAGE = 4
_WORTH_A_PAGE = 1024  # bytes, from which any of those that are always placed gets one
_HOT = ".text.hot"
_RUSTC_HASH = re.compile(r"17h[0-9a-f]{16}E|\.llvm\.\d+|(?<=Cs)\w{10,11}_")
# The C library's stays where it is: lld needs something left in .text to put our section before.
_START_UP_CODE = re.compile(r"[Sr]?crt\w*\.o")
_NOT_ALLOWED_IN_SCRIPT = re.compile(r"[^\w.$+-]", re.ASCII)


class InputSection(NamedTuple):
    """Code that the linker moves as a whole: an object's, or one function's."""

    pattern: str  # selects it in a script
    anchor: elf.Symbol
    span: int  # within which it is placed: a page, a cache line, or 0 if it follows the last


def functions_in(files: Sequence[Path]) -> list[elf.Symbol]:
    """The functions that these programs, objects or archives define."""
    return [symbol for symbol in elf.code_symbols(files) if symbol.is_function]


def stable_name(function: elf.Symbol) -> str:
    """A function's name, less the hashes that differ from one revision to the next."""
    return _RUSTC_HASH.sub("", function.name)


def input_sections(
    link: Link, root: Path, linked: Sequence[elf.Symbol], on_both_sides: Collection[str]
) -> list[InputSection]:
    """The sections of a link that can be moved, in the order in which it laid them out.

    `root` is its build's, and `linked` holds the functions that reached its output.
    `on_both_sides` holds stable names.
    """
    by_pattern = _functions_by_pattern(link, root, {function.name for function in linked})
    if not by_pattern:
        raise CannotVary("its objects show no functions to move")

    def fitness_as_anchor(function: elf.Symbol) -> tuple[bool, int, str]:
        return stable_name(function) in on_both_sides, function.size, function.name

    sizes = {pattern: _extent(functions) for pattern, functions in by_pattern.items()}
    not_hot = [each for each in by_pattern if not by_pattern[each][0].section.startswith(_HOT)]
    largest = sorted(not_hot, key=sizes.__getitem__, reverse=True)[:_ALWAYS_PLACED]
    least_spans = {}
    for rank, pattern in enumerate(largest):
        has_page = rank < _ALWAYS_IN_PAGE or sizes[pattern] >= _WORTH_A_PAGE
        least_spans[pattern] = _PAGE if has_page else _CACHE_LINE
    sections: list[InputSection] = []
    for pattern in _in_built_order(by_pattern, linked):
        anchor = max(by_pattern[pattern], key=fitness_as_anchor)
        span = max(_span_for(anchor, sizes[pattern]), least_spans.get(pattern, 0))
        if not sections:
            span = _PAGE
        sections.append(InputSection(pattern, anchor, span))
    return sections


def _functions_by_pattern(
    link: Link, root: Path, linked: Collection[str]
) -> dict[str, list[elf.Symbol]]:
    """Each section's functions, by the pattern that selects it. Cold code stays where it is."""
    by_section: dict[tuple[str, str | None, str], list[elf.Symbol]] = {}
    for function in functions_in(_input_files(link, root)):
        is_code = function.section.startswith(".text")
        is_cold = function.section.startswith(".text.unlikely")
        if function.name in linked and is_code and not is_cold:
            place = (function.file, function.member, function.section)
            by_section.setdefault(place, []).append(function)
    by_pattern: dict[str, list[elf.Symbol]] = {}
    for (file, member, section), functions in by_section.items():
        is_one_functions = any(section.endswith(f".{function.name}") for function in functions)
        files = "*" if is_one_functions else _file_pattern(Path(file), member)
        by_pattern.setdefault(f"{files}({_as_pattern(section)})", functions)
    return by_pattern


def _extent(functions: Sequence[elf.Symbol]) -> int:
    return max(function.address + function.size for function in functions)


def _in_built_order(
    by_pattern: Mapping[str, Sequence[elf.Symbol]], linked: Sequence[elf.Symbol]
) -> list[str]:
    """A section whose functions all have namesakes stays after the last one of its name."""
    uses = collections.Counter(function.name for function in linked)
    addresses = {each.name: each.address for each in linked if uses[each.name] == 1}
    latest: dict[str, int] = {}  # by the name of a section
    places = {}
    for pattern, functions in by_pattern.items():
        name = functions[0].section
        known = [addresses[each.name] for each in functions if each.name in addresses]
        places[pattern] = min(known, default=latest.get(name, 0))
        latest[name] = places[pattern]
    return sorted(by_pattern, key=places.__getitem__)


def _span_for(anchor: elf.Symbol, size: int) -> int:
    """A span that is drawn by the anchor's name, so that the sides agree, with odds by size."""
    draw = _checksum(stable_name(anchor)) / 2**32
    for span in (_PAGE, _CACHE_LINE):
        if draw * span * _CODE_FOR_PADDING < size:
            return span
    return 0


def linker_script(sections: Iterable[InputSection], seed: int, layout: int) -> str:
    """The script for one layout. It adds to the linker's own script, and does not replace it."""
    lines = [f"SECTIONS {{ {PLACED_SECTION} : ALIGN({_PAGE}) {{"]
    for section in sections:
        span = section.span
        if not span:
            lines.append(section.pattern)
            continue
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
    movable = [path for path in dict.fromkeys(paths) if not _START_UP_CODE.fullmatch(path.name)]
    return [path for path in movable if path.is_file()]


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
