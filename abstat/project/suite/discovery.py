"""The suite that a project's own benchmarks make, when nobody has written one."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abstat.errors import AbstatError
from abstat.git.files import Files
from abstat.git.repository import Repository
from abstat.tools.known import MANIFESTS, TOOLS
from abstat.tools.protocol import Found
from abstat.units import plural

_MOST_FOLDERS = 40  # that are searched for the sake of a message


@dataclass(frozen=True)
class Discovery:
    """The benchmarks that were found for one folder."""

    folder: Path
    found: Mapping[str, Found]  # by the key of their tool, which also names the benchmark
    has_build: bool  # the user said how to build

    def table(self) -> dict[str, Any]:
        """The suite, as if it had been read from abstat.toml."""
        table: dict[str, Any] = {}
        if builds := [found.build for found in self.found.values() if found.build]:
            table["build"] = " && ".join(builds)
        table["benchmarks"] = {}
        for key, found in self.found.items():
            env = {"env": dict(found.env)} if found.env else {}
            table["benchmarks"][key] = {key: found.value, **env}
        return table

    def toml(self) -> str:
        """The text of that abstat.toml."""
        table = self.table()
        lines = [f"build = {_quoted(table['build'])}", ""] if "build" in table else []
        for key, found in self.found.items():
            lines += [f"[benchmarks.{key}]", f"{key} = {_quoted(found.value)}"]
            lines += [f"env.{name} = {_quoted(value)}" for name, value in found.env.items()]
            lines.append("")
        return "\n".join(lines)

    def description(self) -> str:
        """What was found, as in "benchmarks for go (3 files)"."""
        kinds = [
            f"{key} ({plural(len(found.sources), 'file')})" for key, found in self.found.items()
        ]
        text = f"benchmarks for {' and '.join(kinds)}"
        if folders := self.elsewhere():
            text += f", but not those of the separate project in {', '.join(folders)}"
        return text

    def elsewhere(self) -> list[str]:
        """The folders with more benchmarks, which must be run from there."""
        return [str(folder) for found in self.found.values() for folder in found.elsewhere]


def _quoted(text: str) -> str:
    """JSON's strings are also TOML's."""
    return json.dumps(text, ensure_ascii=False)


def discover_in(
    repository: Repository, folder: Path, commit: str | None = None, *, has_build: bool = False
) -> Discovery:
    """The benchmarks, if any, that a folder has in a commit, or else in the working tree."""
    files = Files(repository, folder.relative_to(repository.top), commit)
    found = {}
    for key, tool in TOOLS.items():
        if benchmarks := tool.find(files, has_build=has_build):
            found[key] = benchmarks
    return Discovery(folder, found, has_build)


def discover(repository: Repository, start: Path, *, has_build: bool = False) -> Discovery:
    """The benchmarks of the nearest folder, from `start` upwards, that has any."""
    for folder in (start, *start.parents):
        discovery = discover_in(repository, folder, has_build=has_build)
        if discovery.found:
            return discovery
        if folder == repository.top:
            break
    raise AbstatError(_nothing_found(repository, start))


def _nothing_found(repository: Repository, start: Path) -> str:
    names = [*MANIFESTS, "CMakeLists.txt"]
    manifests = Files(repository, Path()).named("|".join(map(re.escape, names)))
    folders = list(dict.fromkeys(repository.top / path.parent for path in manifests))
    for folder in folders[:_MOST_FOLDERS]:
        discovery = discover_in(repository, folder)
        if discovery.found:
            where = os.path.relpath(folder, start)
            return (
                f"no benchmarks here, but {where} has {discovery.description()}: run abstat there"
            )
    needing_build = discover_in(repository, start, has_build=True)
    if needing_build.found:
        return (
            f"found {needing_build.description()}, but not how to build them: "
            "say how, as in abstat check --build make"
        )
    files = Files(repository, start.relative_to(repository.top))
    for tool in TOOLS.values():
        if why := tool.why_not_found(files):
            return f"no benchmarks: {why}"
    titles = ", ".join(tool.title for tool in TOOLS.values())
    return (
        f"no benchmarks: found none for {titles}. "
        "Name a command that does a fixed amount of work, as in "
        "abstat check --build make --run './prog input'. Or name a function in Python, C or "
        "JavaScript, with kernel = 'FILE:FUNCTION' under [benchmarks.NAME] in abstat.toml"
    )
