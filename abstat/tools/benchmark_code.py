"""Telling a benchmark's own files and code from the product's, and from other tests'."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_WORDS = r"bench(es|marks?|marking)?|perf(ormance)?|tests?"
_OWN_NAME = re.compile(rf"((?i:(^|[^a-z])({_WORDS})([^a-z]|$))|Bench)")
_OWN_FOLDER = re.compile(rf"_*(\w+[-_])?({_WORDS})_*", re.I)
_COMMENT_LINE = re.compile(r"^\s*//.*\n", re.M)


class CodePart(NamedTuple):
    """One top-level definition in a source file."""

    names: frozenset[str]  # that it defines. A part with none may affect any benchmark.
    text: str


def own_folder(source: Path) -> Path | None:
    """The nearest folder above a file whose name says that it holds benchmarks or tests."""
    return next(filter(lambda each: _OWN_FOLDER.fullmatch(each.name), source.parents), None)


def holds_no_product(source: Path) -> bool:
    """Whether a file's name, or its folder's, says that the file holds benchmarks or tests."""
    if _OWN_NAME.search(source.stem):
        return True
    folder = own_folder(source)
    return folder is not None and "src" not in source.relative_to(folder).parts


def words_in(text: str) -> set[str]:
    """The identifiers in some code."""
    return set(re.findall(r"\w+", text))


def without_comment_lines(text: str) -> str:
    """The code of a language whose comments start with //, less the lines that are only those."""
    return _COMMENT_LINE.sub("", text)


def reached_from(roots: Iterable[str], parts: Iterable[CodePart]) -> list[str]:
    """The text of the parts that some names lead to, in an order that no move of code changes."""
    wanted = set(roots)
    left = list(parts)
    texts = []
    while found := [part for part in left if not part.names or not wanted.isdisjoint(part.names)]:
        left = [part for part in left if part not in found]
        for part in found:
            texts.append(" ".join(part.text.split()))
            wanted |= words_in(part.text)
    return sorted(texts)


def blocks_at(start: re.Pattern[str], text: str) -> Iterator[str]:
    """From each match, the code up to the end of its statement, or of its block in braces."""
    for match in start.finditer(text):
        depth = 0
        for mark in re.compile("[{};]").finditer(text, match.start()):
            depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
            if depth <= 0:
                yield " ".join(text[match.start() : mark.end()].split())
                break
