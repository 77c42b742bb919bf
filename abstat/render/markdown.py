"""A page as Markdown, fit for a pull request."""

import html
import re
from collections.abc import Iterable

from abstat.render.columns import table_text
from abstat.render.page import (
    Bullets,
    Figure,
    Folded,
    Heading,
    Page,
    Paragraph,
    Part,
    Table,
    Verbatim,
    abridged,
)
from abstat.units import printable

_MOST_ROWS = (400, 200, 100, 50, 25, 10, 3, 1)  # that are tried, to make a page fit
_SPECIAL = re.compile(r"[\\`*_\[\]|~$#]|^[-+=](?= )|(?<=^\d)[.)](?= )")


def _escape(text: str) -> str:
    escaped = _SPECIAL.sub(r"\\\g<0>", html.escape(printable(text), quote=False))
    return escaped.replace("@", "@<!---->")  # a name must not notify whoever has that handle


def _part(part: Part) -> str:
    match part:
        case Heading(text):
            return f"#### {_escape(text)}"
        case Paragraph(text, strong):
            return f"**{_escape(text).strip()}**" if strong else _escape(text)
        case Bullets(items, numbered=True):
            return "\n".join(f"{n}. {_escape(item)}" for n, item in enumerate(items, 1))
        case Bullets(items):
            return "\n".join(f"- {_escape(item)}" for item in items)
        case Verbatim(text):
            return f"```\n{text}\n```"
        case Table(headers, rows, numeric):
            cells = [[_escape(cell) for cell in row] for row in rows]
            return table_text(Table([_escape(h) for h in headers], cells, numeric), "pipe")
        case Figure():
            return (
                f"{_escape(part.caption)}\n\n```\n{part.characters}\n```" if part.characters else ""
            )
        case Folded(summary, parts):
            label = html.escape(printable(summary))
            return f"<details><summary>{label}</summary>\n\n{_parts(parts)}\n\n</details>"


def _parts(parts: Iterable[Part]) -> str:
    return "\n\n".join(filter(None, map(_part, parts)))


def markdown(page: Page) -> str:
    """The page's parts as Markdown."""
    return _parts(page.parts) + "\n"


def markdown_within(page: Page, size: int) -> str:
    """A page in under so many bytes, with its tables and lists cut short if need be."""
    text = markdown(page)
    for most in _MOST_ROWS:
        if len(text.encode(errors="backslashreplace")) < size:
            break
        text = markdown(abridged(page, most))
    return text
