"""A page as one self-contained HTML file."""

import html
from collections.abc import Iterable

from abstat.render.images import can_draw, image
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
)
from abstat.units import printable

_COLUMNS_ON_A_PHONE = 3
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
       max-width: 60rem; margin: 0 auto; padding: 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1rem; color: #555; margin: 0; }
h2, summary { font-size: 1.1rem; font-weight: 600; margin: 1.6rem 0 .4rem; }
.answer { font-size: 1.2rem; font-weight: 600;
          border-left: 4px solid #0072b2; padding-left: .8rem; }
.table { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; width: 100%; font-size: .9rem; overflow-wrap: normal; }
th, td { padding: .25rem .5rem; border-bottom: 1px solid #ddd;
         text-align: left; vertical-align: top; }
.numeric :is(th, td):not(:first-child) { text-align: right; font-variant-numeric: tabular-nums; }
.numeric td:first-child { overflow-wrap: anywhere; }
.numeric td:not(:first-child, :last-child) { white-space: nowrap; }
@media (max-width: 50rem) {
  .wide thead, .wide td:empty { display: none; }
  .wide tr { display: block; border-bottom: 1px solid #ddd; padding: .3rem 0; }
  .wide td { display: block; border: 0; padding: 0; }
  .wide td:first-child { font-weight: 600; }
  .wide td:not(:first-child, :last-child) { white-space: normal; }
  .wide td:not(:first-child)::before { content: attr(data-name); float: left; color: #555; }
}
figure { margin: 1.4rem 0; }
figcaption { font-size: .9rem; color: #555; }
svg { width: 100%; max-width: 40rem; height: auto; display: block; }
"""


def _text(text: str) -> str:
    return html.escape(printable(text))


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{_text(text)}</{tag}>" for text in texts)


def _table(table: Table) -> str:
    def cells(row: Iterable[str]) -> str:
        pairs = zip(table.headers, row, strict=True)
        return "".join(f'<td data-name="{_text(name)}">{_text(cell)}</td>' for name, cell in pairs)

    kinds = ["table"]
    if table.numeric:
        kinds.append("numeric")
    if len(table.headers) > _COLUMNS_ON_A_PHONE:
        kinds.append("wide")
    body = "\n".join(f"<tr>{cells(row)}</tr>" for row in table.rows)
    head = f"<thead><tr>{_each('th', table.headers)}</tr></thead>"
    return f'<div class="{" ".join(kinds)}"><table>{head}\n{body}</table></div>'


def _part(part: Part) -> str:
    match part:
        case Heading(text):
            return _each("h2", [text])
        case Paragraph(text, strong):
            return f'<p class="answer">{_text(text)}</p>' if strong else _each("p", [text])
        case Bullets(items, numbered=True):
            return f"<ol>{_each('li', items)}</ol>"
        case Bullets(items):
            return f"<ul>{_each('li', items)}</ul>" if items else ""
        case Verbatim(text):
            return f"<pre>{html.escape(text)}</pre>"
        case Table():
            return _table(part)
        case Figure():
            svg = image(part, "svg").decode()
            return (
                f"<figure>{svg[svg.index('<svg') :]}{_each('figcaption', [part.caption])}</figure>"
            )
        case Folded(summary, parts):
            return f"<details>{_each('summary', [summary])}\n{_parts(parts)}</details>"


def _parts(parts: Iterable[Part]) -> str:
    return "\n".join(map(_part, parts))


def fragment(page: Page) -> str:
    """For a notebook, which has its own styles."""
    parts = (part for part in page.parts if can_draw() or not isinstance(part, Figure))
    return f"<div>{_parts(parts)}</div>"


def webpage(page: Page) -> str:
    """The page as HTML, with its styles and pictures inside it."""
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{_each("title", [page.title])}
<style>{_STYLE}</style>
</head>
<body>
{_each("h1", [page.title])}
{_parts(page.parts)}
</body>
</html>
"""
