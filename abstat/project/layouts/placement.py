"""A linker script that puts each piece of code where a seed says, alike on both sides.

A piece is one input section. It is placed so that its anchor, the largest function that both
sides have in it, lies at the seed's offset. Unchanged code then has the same luck on both sides,
even in a file that changed. Each four layouts give every piece all four positions in a cache line.
"""

import os
import random
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from abstat.project.layouts.links import CannotVary, Link, run_tool

BALANCE = 4
_PAGE, _LINE = 4096, 64
_FUNCTIONS_TO_A_PAGE = 32  # a page for each function would be unlike any real program
_VARYING_PART = re.compile(r"17h[0-9a-f]{16}E|\.llvm\.\d+|(?<=Cs)\w{10,11}_")  # rustc's hashes
_NOT_IN_A_SCRIPT = re.compile(r"[^\w.$+-]", re.ASCII)


class Function(NamedTuple):
    file: str  # an object, or archive:member
    name: str
    address: int
    size: int
    section: str

    @property
    def key(self) -> str:
        """Its name, as it is in the other revision too."""
        return _VARYING_PART.sub("", self.name)


class Piece(NamedTuple):
    pattern: str  # that selects it in a script
    anchor: Function
    starts_a_page: bool


def functions_in(files: Sequence[str | Path]) -> Iterator[Function]:
    file = ""
    listing = run_tool(
        ["nm", "--format=sysv", "--defined-only", *files], env={**os.environ, "LC_ALL": "C"}
    )
    for line in listing.splitlines():
        if heading := re.fullmatch(r"Symbols from (.*?)(?:\[(.*)\])?:", line):
            file = ":".join(filter(None, heading.groups()))
        elif len(cells := [cell.strip() for cell in line.split("|")]) == 7 and cells[3] == "FUNC":
            yield Function(file, cells[0], int(cells[1], 16), int(cells[4] or "0", 16), cells[6])


def _inputs(link: Link, root: Path) -> list[str]:
    """The objects and archives that the link names, and the build's own that it finds by -l."""
    words = list(link.words)
    joined = [
        word + after if word in ("-L", "-l") else word
        for word, after in zip(words, [*words[1:], ""], strict=True)
    ]
    folders = [Path(link.cwd, word[2:]) for word in joined if word.startswith("-L")]
    libraries = (
        folder / f"lib{word[2:]}.a"
        for word in joined
        if word.startswith("-l")
        for folder in folders
        if folder.resolve().is_relative_to(root)
    )
    named = (Path(link.cwd, word) for word in words if word.endswith((".o", ".a", ".rlib")))
    return [str(path) for path in dict.fromkeys([*named, *libraries]) if path.is_file()]


def _file_pattern(file: str) -> str:
    path, colon, member = file.rpartition(":") if ":" in file else (file, "", "")
    parts = Path(path).parts
    # A copied input lies in a folder of its own, which tells it from others of its name.
    own = parts[-2:] if parts[-3:-2] == ("inputs",) else parts[-1:]
    name = "/".join(_NOT_IN_A_SCRIPT.sub("?", part) for part in own)
    return f"*{name}{colon}{_NOT_IN_A_SCRIPT.sub('?', member)}"


def pieces_of(
    link: Link, root: Path, linked: Collection[str], common: Collection[str]
) -> list[Piece]:
    """`linked` holds the names of the product's functions, and `common` both sides' keys."""
    sections: dict[tuple[str, str], list[Function]] = {}
    for function in functions_in(_inputs(link, root)):
        is_cold = function.section.startswith(".text.unlikely")
        if function.name in linked and function.section.startswith(".text") and not is_cold:
            sections.setdefault((function.file, function.section), []).append(function)
    pieces: dict[str, Piece] = {}
    for (file, section), functions in sections.items():
        anchor = max(functions, key=lambda f: (f.key in common, f.size, f.name))
        name = _NOT_IN_A_SCRIPT.sub("?", section)
        if any(section.endswith(f".{function.name}") for function in functions):
            by_chance = zlib.crc32(anchor.key.encode(errors="replace")) % _FUNCTIONS_TO_A_PAGE == 0
            piece = Piece(f"*({name})", anchor, by_chance or not pieces)
        else:
            piece = Piece(f"{_file_pattern(file)}({name})", anchor, True)
        pieces.setdefault(piece.pattern, piece)
    if not pieces:
        raise CannotVary("its objects show no functions to move")
    return list(pieces.values())


def offset_of(key: str, seed: int, layout: int) -> int:
    """Within a page."""
    group, place = divmod(layout, BALANCE)
    quarters = random.Random(f"{seed}/{group}/{key}".encode(errors="replace")).sample(
        range(BALANCE), BALANCE
    )
    line = zlib.crc32(f"{seed}/{layout}/{key}".encode(errors="replace")) % (_PAGE // _LINE)
    return line * _LINE + quarters[place] * _LINE // BALANCE


def script(pieces: Iterable[Piece], seed: int, layout: int) -> str:
    lines = []
    for pattern, anchor, starts_a_page in pieces:
        span = _PAGE if starts_a_page else _LINE
        start = (offset_of(anchor.key, seed, layout) - anchor.address) % span
        # The least padding that reaches this offset.
        lines.append(f". = ALIGN(. + {span - start}, {span}) + {start} - {span}; {pattern}")
    lines.append(f". = ALIGN({_PAGE}); . += {offset_of('', seed, layout)};")  # for all other code
    body = "\n".join(lines)
    return f"SECTIONS {{ .text.placed : ALIGN({_PAGE}) {{\n{body}\n}} }} INSERT BEFORE .text;\n"
