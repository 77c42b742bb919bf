"""What a traced worker for JavaScript executed, as workers/node/coverage.cjs logs that."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

RECORDINGS = ".abstat-recordings"
"""The folder, in a suite's, that holds the code as the project's tools have transformed it."""

Span = tuple[int, int]
"""Where a function begins and ends in its script, in UTF-16 code units."""


class ScriptRun(NamedTuple):
    """One script that V8 compiled, and the functions in it that ran."""

    text: bytes  # in UTF-16
    ran: Sequence[Span]


@dataclass(frozen=True)
class JavaScriptCalls:
    """By a row's key in its worker, the scripts that the row's process ran, by path or URL."""

    rows: Mapping[str, Mapping[str, ScriptRun]] = field(default_factory=dict)
    read_by_node: frozenset[str] = frozenset()  # the scripts that came from no recording


def javascript_calls_in(folder: Path) -> JavaScriptCalls:
    """Read the log and the texts that a worker has left in a folder."""
    log = folder / "log"
    if not log.exists():
        return JavaScriptCalls()
    texts = {path.name: path.read_bytes() for path in folder.iterdir()}
    rows: dict[str, dict[str, ScriptRun]] = {}
    read_by_node: set[str] = set()
    for entry in map(json.loads, texts[log.name].splitlines()):
        scripts = rows.setdefault(entry["row"], {})
        for script in entry["scripts"]:
            name = script["file"]
            text = texts[script["text"]]
            while name in scripts and scripts[name].text != text:  # one file may give two scripts
                name += "+"
            earlier = scripts[name].ran if name in scripts else ()
            scripts[name] = ScriptRun(text, [*earlier, *map(tuple, script["ran"])])
        if entry["reads_sources"]:
            read_by_node.update(scripts)
    return JavaScriptCalls(rows, frozenset(read_by_node))
