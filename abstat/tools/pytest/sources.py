"""The files that may hold pytest's benchmarks. One too many costs only its import."""

import re
from pathlib import Path

from abstat.git.files import Files

_FIXTURES = frozenset({"benchmark", "codspeed_benchmark", "benchmark_weave"})
_MARKER = re.compile(r"^\s*(@|pytestmark\b.*)[\w.]*mark\.(codspeed_)?benchmark\b", re.M)
_TEST = re.compile(r"^\s*(?:async )?def (?:test|bench)\w*(\(.*?\))[^()\n]*:", re.M | re.S)
_FIXTURE = re.compile(r"@[\w.]*fixture\b.*?\bdef (\w+)(\(.*?\))[^()\n]*:", re.S)
_ASKED_BY_NAME = re.compile(r"(?:getfixturevalue|usefixtures)(\([^)]*\))")
_CLASS = re.compile(r"^class (\w+)(\([^)]*\))?", re.M)


def _mentions(names: set[str], text: str) -> bool:
    return not names.isdisjoint(re.findall(r"\w+", text))


def _holds_benchmarks(text: str, names: set[str]) -> bool:
    uses = [*_TEST.findall(text), *_ASKED_BY_NAME.findall(text)]
    uses += [bases for _, bases in _CLASS.findall(text)]
    return bool(_MARKER.search(text)) or any(_mentions(names, use) for use in uses)


def pytest_sources(files: Files) -> list[Path]:
    """Those whose tests reach a benchmark's fixture, even by another fixture or a base class."""
    names: set[str] = set()  # of the fixtures and classes that lead to a benchmark
    new_names = set(_FIXTURES)
    sources = set()
    while new_names:
        names |= new_names
        reached: set[str] = set()
        for path in files.containing_any(sorted(new_names), "*.py"):
            text = files.text(path)
            for fixture, parameters in _FIXTURE.findall(text):
                if _mentions(names, parameters):
                    reached.add(fixture)
            if path.name != "conftest.py" and _holds_benchmarks(text, names):
                sources.add(path)
                reached.update(_classes_with_benchmarks(text, names))
        new_names = reached - names
    return sorted(sources)


def _classes_with_benchmarks(text: str, names: set[str]) -> list[str]:
    classes = []
    for block in re.split(r"^(?=class |def |async def )", text, flags=re.M):
        if (header := _CLASS.match(block)) and _holds_benchmarks(block, names):
            classes.append(header[1])
    return classes
