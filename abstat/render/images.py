"""A figure as SVG or PNG. matplotlib is optional, and loaded only here."""

import importlib.util
import io
import re
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from abstat.errors import AbstatError
from abstat.render.page import Figure
from abstat.units import Scale, printable

# Okabe and Ito's palette, which stays distinct under colour blindness. Shapes differ too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
SHAPES = "osD^vP*"
GREY = "#666666"
_WIDTH = 5.4  # inches: narrow enough that the labels can be read on a phone
_LABEL_WIDTH = 22  # characters
_WORD = re.compile(r"[^\W_]+[\W_]*|[\W_]+")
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
    """Whether matplotlib is installed."""
    return importlib.util.find_spec("matplotlib") is not None


def require_matplotlib(why: str) -> None:
    """Refuse, with how to install it, if matplotlib is absent."""
    if not can_draw():
        raise AbstatError(f"{why} needs matplotlib, abstat's plot extra: pip install matplotlib")


def look(index: int) -> dict[str, Any]:
    """The colour and marker of a variant."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": SHAPES[index % len(SHAPES)]}


def _lines(name: str, width: int) -> list[str]:
    """A name in lines that break after a space or a punctuation mark, where it has any."""
    lines = [""]
    for word in _WORD.findall(printable(name)):
        for piece in textwrap.wrap(word, width, drop_whitespace=False):
            if len(lines[-1] + piece.rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


def label(name: str, width: int = _LABEL_WIDTH) -> str:
    """A name on at most two lines. The end is kept, since that is where names tend to differ."""
    lines = _lines(name, width)
    return ("…" if len(lines) > 2 else "") + "\n".join(lines[-2:])


def labels(names: Sequence[str]) -> list[str]:
    """Labels that can be told apart. Where two would be alike, they say where they differ."""
    by_label: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(names):
        by_label[label(name)].append(name)
    found = {}
    for short, namesakes in by_label.items():
        for name in namesakes:
            found[name] = short if len(namesakes) == 1 else _where_unlike(name, namesakes)
    return [found[name] for name in names]


def _where_unlike(name: str, namesakes: Sequence[str]) -> str:
    """The lines of a name that tell it from the others, above its last."""
    lines = _lines(name, _LABEL_WIDTH)
    places = set()
    for other in namesakes:
        pairs = enumerate(zip(lines[:-1], _lines(other, _LABEL_WIDTH), strict=False))
        places.add(next((place for place, (own, its) in pairs if own != its), None))
    telling = [f"{line}…" for place, line in enumerate(lines) if place in places]
    return "\n".join([*telling, lines[-1]])


def axis_label(title: str, scale: Scale) -> str:
    """An axis's title, with its unit."""
    text = label(title, 30)
    return f"{text} ({scale.heading})" if scale.heading else text


def image(figure: Figure, kind: str) -> bytes:
    """Draw a figure as the bytes of an SVG or PNG file."""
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
