"""A figure as SVG or PNG. matplotlib is optional, and loaded only here."""

import importlib.util
import io
import textwrap
import warnings
from typing import Any

from abstat.errors import AbstatError
from abstat.render.page import Figure
from abstat.units import Scale, printable

# Okabe and Ito's palette, which stays distinct under colour blindness. Shapes differ too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
SHAPES = "osD^vP*"
GREY = "#666666"
_WIDTH = 5.4  # inches: narrow enough that the labels can be read on a phone
_STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.formatter.useoffset": False,
    "font.size": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "text.parse_math": False,
}


def can_draw() -> bool:
    return importlib.util.find_spec("matplotlib") is not None


def require_matplotlib(why: str) -> None:
    if not can_draw():
        raise AbstatError(f"{why} needs matplotlib, abstat's plot extra: pip install matplotlib")


def look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": SHAPES[index % len(SHAPES)]}


def label(name: str, width: int = 22) -> str:
    """A name on at most two lines. The end is kept, since that is where names tend to differ."""
    text = printable(name)
    if len(text) > 2 * width:
        text = f"…{text[1 - 2 * width :]}"
    lines = textwrap.wrap(text, width)
    return "\n".join(lines if len(lines) <= 2 else [text[:width], text[width:]])


def axis_label(title: str, scale: Scale) -> str:
    text = label(title, 30)
    return f"{text} ({scale.heading})" if scale.heading else text


def image(figure: Figure, kind: str) -> bytes:
    import matplotlib
    import matplotlib.figure

    output = io.BytesIO()
    with (
        matplotlib.rc_context({**_STYLE, "svg.hashsalt": figure.caption}),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # a glyph that the font lacks is not the user's concern
        canvas = matplotlib.figure.Figure((_WIDTH, figure.height), layout="constrained")
        figure.draw(canvas)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type")) if kind == "svg" else {}
        canvas.savefig(output, format=kind, dpi=180, metadata=metadata)
    return output.getvalue()
