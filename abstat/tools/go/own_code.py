"""The Go code that one benchmark depends on, within its package's test files."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from abstat.tools.benchmark_code import CodePart, reached_from, without_comment_lines

_DECLARATION = re.compile(r"^(?=(?:func|var|const|type|import|package)\b)", re.M)
_FUNCTION = re.compile(r"func\s*(?:\(\s*(?:\w+\s+)?\*?(\w+)[^)]*\)\s*)?(\w+)")
_IN_A_GROUP = re.compile(r"^\t(\w+(?:, \w+)*)", re.M)
_ALONE = re.compile(r"\w+\s+(\w+(?:,\s*\w+)*)")
_ALWAYS_RUN = {"init", "TestMain"}


def go_code(texts: Sequence[str], selector: str | None) -> list[str]:
    """The declarations that one benchmark's function leads to, or that any benchmark's does."""
    parts = _parts_of(texts)
    if selector is not None:
        return reached_from([selector.partition("/")[0]], parts)
    names = [name for part in parts for name in part.names]
    return reached_from([name for name in names if name.startswith("Benchmark")], parts)


def using(word: str, benchmarks: Collection[str], package: Path) -> set[str]:
    """Those of a package's benchmark functions that lead to a word, within its test files."""
    texts = [file.read_text("utf-8", "replace") for file in package.glob("*_test.go")]
    if not any(word in text for text in texts):
        return set()
    parts = _parts_of(texts)
    return {name for name in benchmarks if word in " ".join(reached_from([name], parts))}


def _parts_of(texts: Sequence[str]) -> list[CodePart]:
    parts = []
    for text in texts:
        for declaration in _DECLARATION.split(without_comment_lines(text)):
            if declaration.startswith(("func", "var", "const", "type")):
                parts.append(CodePart(_names_in(declaration), declaration))
    return parts


def _names_in(declaration: str) -> frozenset[str]:
    """A method goes by the name of its type."""
    if function := _FUNCTION.match(declaration):
        return frozenset({function[1] or function[2]}) - _ALWAYS_RUN
    alone = _ALONE.match(declaration)
    lists = [alone[1]] if alone else _IN_A_GROUP.findall(declaration)
    return frozenset(re.findall(r"\w+", " ".join(lists)))
