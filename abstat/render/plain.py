"""Page parts as text for a terminal."""

import textwrap
from collections.abc import Iterable

from tabulate import tabulate

from abstat.render.page import Bullets, Figure, Folded, Heading, Paragraph, Part, Table, Verbatim
from abstat.units import printable

WIDTH = 79


def wrap(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
        break_long_words=False,
    )


def table_text(table: Table, style: str = "plain") -> str:
    rest = "right" if table.numeric else "left"
    text = tabulate(
        [[printable(cell) for cell in row] for row in table.rows],
        [printable(header) for header in table.headers],
        tablefmt=style,
        disable_numparse=True,
        colalign=["left", *[rest] * (len(table.headers) - 1)] if table.rows else None,
    )
    return "\n".join(line.rstrip() for line in text.splitlines())


def _part_text(part: Part) -> str:
    match part:
        case Heading(text) | Paragraph(text):
            return wrap(text)
        case Bullets(items, marker, hang):
            return "\n".join(wrap(item, marker, hang) for item in items)
        case Verbatim(text):
            return text
        case Table():
            return table_text(part)
        case Figure():
            return f"{wrap(part.caption)}\n{part.characters}" if part.characters else ""
        case Folded(_, parts):
            return parts_text(parts)


def parts_text(parts: Iterable[Part]) -> str:
    return "\n\n".join(filter(None, map(_part_text, parts)))
