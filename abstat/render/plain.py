"""Page parts as text for a terminal."""

import textwrap
from collections.abc import Iterable

from abstat.model.plan import ACCEPT_TRAILER
from abstat.render.columns import WIDTH, terminal_table
from abstat.render.page import Bullets, Figure, Folded, Heading, Paragraph, Part, Table, Verbatim
from abstat.units import printable


def wrap(text: str, first: str = "", rest: str = "") -> str:
    """Fill text to the report's width, with one indent for its first line and one for the rest."""
    if text.startswith(f"{ACCEPT_TRAILER}:"):  # git would not read one that is broken in two
        return first + printable(text)
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
        break_long_words=False,
    )


def _part_text(part: Part) -> str:
    match part:
        case Heading(text) | Paragraph(text):
            return wrap(text)
        case Bullets(items, marker, hang):
            return "\n".join(wrap(item, marker, hang) for item in items)
        case Verbatim(text):
            return text
        case Table():
            return terminal_table(part)
        case Figure():
            return f"{wrap(part.caption)}\n{part.characters}" if part.characters else ""
        case Folded(_, parts):
            return parts_text(parts)


def parts_text(parts: Iterable[Part]) -> str:
    """The parts as text, with a blank line between them."""
    return "\n\n".join(filter(None, map(_part_text, parts)))
