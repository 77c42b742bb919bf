"""The output of cargo bench, and of Criterion's bencher format."""

import re
from collections import Counter
from dataclasses import replace

from abstat.formats.builder import RecordBuilder, metric_name
from abstat.formats.source import Source
from abstat.model.record import Record

# Criterion may print its progress between a benchmark's name and its figure.
_START = re.compile(r"^test (?!result:)(.+?) +\.\.\. ", re.M)
_FIGURE = re.compile(r"bench: +(\d[\d,]*(?:\.\d+)?) (\w+)/iter \(\+/- [\d,.]+\)")
_ANY_FIGURE = re.compile(r"bench: +\d[\d,.]* (\S+) \(\+/- ")
_TARGET = re.compile(r"^ +Running .*?([\w-]+?)(?:-[0-9a-f]{16})?\)?$", re.M)


def recognises_text(text: str) -> bool:
    """Whether this text has a line of results from cargo bench."""
    return "bench:" in text and bool(_START.search(text) and _FIGURE.search(text))


def with_namesakes_numbered(source: Source) -> Source:
    """The output of one run, in which a repeated name is another target's benchmark.

    Cargo names the targets on stderr, so its stdout alone does not tell them apart.
    """
    if not recognises_text(source.text) or _TARGET.search(source.text):
        return source
    seen: Counter[str] = Counter()

    def numbered(start: re.Match[str]) -> str:
        name = start[1]
        seen[name] += 1
        if seen[name] == 1:
            return start[0]
        return f"test {name} ({seen[name]}) ... "

    return replace(source, text=_START.sub(numbered, source.text))


def read_text(source: Source) -> Record:
    """Each line is one sample. Its deviation is a range within one process, and is left out."""
    builder = RecordBuilder("cargo bench")
    text = source.text
    starts = list(_START.finditer(text))
    targets = [(match.start(), match[1]) for match in _TARGET.finditer(text)]
    ends = [*(match.start() for match in starts[1:]), len(text)]
    for start, end in zip(starts, ends, strict=True):
        name = start[1]
        rest = text[start.end() : end]
        scope = next((target for at, target in reversed(targets) if at < start.start()), None)
        if figure := _FIGURE.search(rest):
            value = float(figure[1].replace(",", ""))
            builder.readings(name, scope=scope).add(metric_name(figure[2]), [value], figure[2])
        elif other := _ANY_FIGURE.search(rest):
            line = text.count("\n", 0, start.end() + other.start()) + 1
            raise source.error(f"{name} is in {other[1]}, which is no cost for an iteration", line)
        elif not rest.startswith(("ignored", "ok")):
            builder.failed(name, "it has no figure")
    return builder.record()
