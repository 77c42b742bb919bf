"""A page, in parts that can be written as text, Markdown or HTML. All strings are plain text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import matplotlib.figure


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    strong: bool = False


@dataclass(frozen=True)
class Bullets:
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
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: bool = True  # the columns after the first align right


def machine_table(facts: Mapping[str, str]) -> Table:
    rows = [[name.replace("_", " "), value] for name, value in facts.items()]
    return Table(["machine", ""], rows, numeric=False)


@dataclass(frozen=True)
class Figure:
    caption: str
    draw: Callable[["matplotlib.figure.Figure"], None]
    height: float = 3.0  # inches
    characters: str | None = None  # the same picture for a terminal


@dataclass(frozen=True)
class Folded:
    summary: str
    parts: Sequence["Part"]


Part = Heading | Paragraph | Bullets | Verbatim | Table | Figure | Folded


@dataclass(frozen=True)
class Page:
    title: str
    parts: Sequence[Part]


def abridged(page: Page, most: int) -> Page:
    """Without what is folded away, and with at most so many rows or items in each part."""
    parts: list[Part] = []
    for part in page.parts:
        if isinstance(part, Table):
            parts.append(replace(part, rows=part.rows[:most]))
        elif isinstance(part, Bullets):
            parts.append(replace(part, items=[item[: 10 * most] for item in part.items[:most]]))
        elif not isinstance(part, Folded | Figure):
            parts.append(part)
    note = Paragraph(f"Cut to fit, with at most {most} rows to a table; --export gives it whole.")
    return Page(page.title, [*parts, note])


@dataclass(frozen=True)
class Rendering:
    """Everything that a command's result can be turned into, each made only on demand."""

    text: Callable[[], str]
    page: Callable[[], Page]
    data: Callable[[], object]
    rows: Callable[[], Sequence[Sequence[object]]]
