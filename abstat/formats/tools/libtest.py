"""The output of cargo bench, and of Criterion's bencher format."""

import re

from abstat.formats.builder import Builder, metric_name
from abstat.formats.source import Source
from abstat.model.record import Record

# Criterion may print its progress between a benchmark's name and its figure.
_START = re.compile(r"^test (?!result:)(.+?) +\.\.\. ", re.M)
_FIGURE = re.compile(r"bench: +(\d[\d,]*(?:\.\d+)?) (\w+)/iter \(\+/- [\d,.]+\)")
_TARGET = re.compile(r"^ +Running .*?([\w-]+?)(?:-[0-9a-f]{16})?\)?$", re.M)


def recognises_text(text: str) -> bool:
    return "bench:" in text and bool(_START.search(text) and _FIGURE.search(text))


def read_text(source: Source) -> Record:
    """Each line is one sample. Its deviation is a range within one process, and is left out."""
    builder, text = Builder("cargo bench"), source.text
    starts = list(_START.finditer(text))
    targets = [(match.start(), match[1]) for match in _TARGET.finditer(text)]
    ends = [*(match.start() for match in starts[1:]), len(text)]
    for start, end in zip(starts, ends, strict=True):
        name, rest = start[1], text[start.end() : end]
        scope = next((target for at, target in reversed(targets) if at < start.start()), None)
        if figure := _FIGURE.search(rest):
            value = float(figure[1].replace(",", ""))
            builder.readings(name, scope=scope).add(metric_name(figure[2]), [value], figure[2])
        elif not rest.startswith(("ignored", "ok")):
            builder.failed(name, "it has no figure")
    return builder.record()
