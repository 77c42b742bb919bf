"""Reading what a benchmark program prints, for --results and --extract."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.formats.builder import Builder
from abstat.formats.combine import flattened, qualified, with_directions
from abstat.formats.detect import read_json, read_source
from abstat.formats.source import Source, parse_json, printed_source, source_of
from abstat.formats.table.cells import decimal_mark, parse_cell
from abstat.formats.table.layout import ColumnOptions
from abstat.model.record import Record

_JSON_ON_A_LINE = re.compile(r'^(?:\{\s*"|\[\s*\{)', re.M)


def _patterns(texts: Sequence[str]) -> dict[str, re.Pattern[str]]:
    patterns = {}
    for text in texts:
        name, _, pattern = text.partition("=")
        if not name or not pattern or name in patterns:
            raise AbstatError(f"--extract: {text!r} should be NAME=REGEX, with a name of its own")
        try:
            patterns[name] = re.compile(pattern, re.M)
        except re.error as error:
            raise AbstatError(f"--extract {name}: bad regular expression: {error}") from None
    return patterns


def _extracted(patterns: dict[str, re.Pattern[str]], sources: Sequence[Source]) -> Record:
    builder = Builder("the program's output")
    for name, pattern in patterns.items():
        matches = next(filter(None, (list(pattern.finditer(s.text)) for s in sources)), None)
        if not matches:
            raise sources[0].error(f"--extract {name}: nothing matches {pattern.pattern!r}")
        # The last, since programs print progress first and their result at the end.
        text = (matches[-1][1 if pattern.groups else 0] or "").strip()
        cell = parse_cell(text, decimal_mark([text]) or "point")
        if cell is None:
            raise sources[0].error(f"--extract {name}: {text[:40]!r} is not a number")
        builder.readings().add(name, [cell.value], cell.unit or "")
    return builder.record()


def _results(source: Source) -> Record:
    if not source.text.strip():
        raise source.error("it is empty, so there are no results to read")
    # A test runner prints its own lines around the document.
    for start in list(_JSON_ON_A_LINE.finditer(source.text))[:1]:
        with contextlib.suppress(AbstatError):
            return read_json(parse_json(source, start.start())[0], source)
    return read_source(source, ColumnOptions())


def output_reader(
    extract: Sequence[str], higher_is_better: Sequence[str]
) -> Callable[[Sequence[bytes], str, bool], Record]:
    patterns = _patterns(extract)

    def read(outputs: Sequence[bytes], name: str, is_file: bool) -> Record:
        decode = source_of if is_file else printed_source
        if patterns:
            record = _extracted(patterns, [decode(output, name) for output in outputs])
        else:
            record = _results(decode(outputs[0] or outputs[-1], name))
        record = replace(record, benchmarks=qualified(list(flattened(record).values())))
        return with_directions(record, higher_is_better)

    return read
