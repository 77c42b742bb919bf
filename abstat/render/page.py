"""A page, in parts that can be written as text, Markdown or HTML. All strings are plain text."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import matplotlib.figure

Canvas: TypeAlias = "matplotlib.figure.Figure"
_SHORTEST_CUT = 400  # characters, to which a page that must fit may cut a text


@dataclass(frozen=True)
class Heading:
    """The title of the parts that follow."""

    text: str


@dataclass(frozen=True)
class Paragraph:
    """A run of text, in bold if it is strong."""

    text: str
    strong: bool = False


@dataclass(frozen=True)
class Bullets:
    """A list of sentences."""

    items: Sequence[str]
    marker: str = "- "  # what leads each item in a terminal
    hang: str = "  "  # and its later lines
    numbered: bool = False  # in a document


@dataclass(frozen=True)
class Verbatim:
    """Lines that abstat has laid out itself, and that hold no user's text unescaped."""

    text: str


@dataclass(frozen=True)
class Table:
    """Rows of cells under headers."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: bool = True  # the columns after the first align right
    together: int = 1  # columns that a narrow terminal does not part, counted off from the right


def machine_table(facts: Mapping[str, str]) -> Table:
    """What is known of the machine, a fact to a row."""
    rows = [[name.replace("_", " "), value] for name, value in facts.items()]
    return Table(["machine", ""], rows, numeric=False)


@dataclass(frozen=True)
class Figure:
    """A picture, which is drawn only if the format can show it."""

    caption: str
    draw: Callable[[Canvas], None]
    height: float = 3.0  # inches
    characters: str | None = None  # the same picture for a terminal


@dataclass(frozen=True)
class Folded:
    """Parts that a reader opens by their summary."""

    summary: str
    parts: Sequence["Part"]


Part = Heading | Paragraph | Bullets | Verbatim | Table | Figure | Folded


@dataclass(frozen=True)
class Page:
    """A result as parts, which a terminal, Markdown and HTML each lay out in their own way."""

    title: str
    parts: Sequence[Part]


def _cut(text: str, most: int) -> str:
    length = _SHORTEST_CUT + 10 * most
    return text if len(text) <= length else f"{text[:length]}…"


def _abridged_parts(parts: Sequence[Part], most: int) -> list[Part]:
    kept: list[Part] = []
    for part in parts:
        left_out = 0
        if isinstance(part, Table):
            left_out = len(part.rows) - most
            rows = [[_cut(cell, most) for cell in row] for row in part.rows[:most]]
            part = replace(part, rows=rows)
        elif isinstance(part, Bullets):
            left_out = len(part.items) - most
            part = replace(part, items=[_cut(item, most) for item in part.items[:most]])
        elif isinstance(part, Paragraph):
            part = replace(part, text=_cut(part.text, most))
        elif isinstance(part, Folded):
            part = replace(part, parts=_abridged_parts(part.parts[:most], most))
        kept.append(part)
        if left_out > 0:
            kept.append(Paragraph(f"And {left_out:,} more."))
    return kept


def abridged(page: Page, most: int) -> Page:
    """The page with at most so many rows or items in each part."""
    note = Paragraph("Cut to fit. The HTML and JSON exports have it whole, as does --verbose.")
    return Page(page.title, [*_abridged_parts(page.parts, most), note])


@dataclass(frozen=True)
class Rendering:
    """Everything that a command's result can be turned into, each made only on demand."""

    text: Callable[[], str]
    page: Callable[[], Page]
    data: Callable[[], object]
    rows: Callable[[], Sequence[Sequence[object]]]
    short_data: Callable[[], object] | None = None  # if there is a shorter form than `data`
    junit: Callable[[], str] | None = None
    longest_markdown: int = sys.maxsize  # bytes
