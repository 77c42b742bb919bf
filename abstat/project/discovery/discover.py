"""The suite that a project's own benchmarks make, when nobody has written one."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abstat.errors import AbstatError
from abstat.project.discovery.cargo import find_cargo
from abstat.project.discovery.cmake import find_gbench
from abstat.project.discovery.found import Found
from abstat.project.discovery.golang import find_go
from abstat.project.discovery.python import find_asv, find_pytest
from abstat.project.discovery.vitest import find_vitest
from abstat.project.git.files import Files
from abstat.project.git.repository import Repository
from abstat.units import plural

_FINDERS = (find_pytest, find_asv, find_go, find_cargo, find_gbench, find_vitest)
_MANIFESTS = r"pyproject\.toml|setup\.py|go\.mod|Cargo\.toml|CMakeLists\.txt|package\.json"
_MOST_FOLDERS = 40  # that are searched for the sake of a message


@dataclass(frozen=True)
class Discovery:
    """The benchmarks that were found for one folder."""

    folder: Path
    found: Sequence[Found]

    def table(self) -> dict[str, Any]:
        """The suite, as if it had been read from abstat.toml."""
        table: dict[str, Any] = {}
        if builds := [found.build for found in self.found if found.build]:
            table["build"] = " && ".join(builds)
        table["benchmarks"] = {}
        for found in self.found:
            env = {"env": dict(found.env)} if found.env else {}
            table["benchmarks"][found.key] = {found.key: found.value, **env}
        return table

    def toml(self) -> str:
        """The text of that abstat.toml."""
        table = self.table()
        lines = [f"build = {_quoted(table['build'])}", ""] if "build" in table else []
        for found in self.found:
            lines += [f"[benchmarks.{found.key}]", f"{found.key} = {_quoted(found.value)}"]
            lines += [f"env.{name} = {_quoted(value)}" for name, value in found.env.items()]
            lines.append("")
        return "\n".join(lines)

    def description(self) -> str:
        """What was found, as in "benchmarks for go (3 files)"."""
        kinds = [f"{found.key} ({plural(len(found.sources), 'file')})" for found in self.found]
        text = f"benchmarks for {' and '.join(kinds)}"
        if folders := self.elsewhere():
            text += f", but not those of the separate project in {', '.join(folders)}"
        return text

    def elsewhere(self) -> list[str]:
        """The folders with more benchmarks, which must be run from there."""
        return [str(folder) for found in self.found for folder in found.elsewhere]


def _quoted(text: str) -> str:
    """JSON's strings are also TOML's."""
    return json.dumps(text, ensure_ascii=False)


def discover_in(repository: Repository, folder: Path, commit: str | None = None) -> Discovery:
    """What this folder has in a commit, or else in the working tree. It may be nothing."""
    files = Files(repository, folder.relative_to(repository.top), commit)
    return Discovery(folder, [found for find in _FINDERS if (found := find(files))])


def discover(repository: Repository, start: Path) -> Discovery:
    """The benchmarks of the nearest folder, from `start` upwards, that has any."""
    for folder in (start, *start.parents):
        discovery = discover_in(repository, folder)
        if discovery.found:
            return discovery
        if folder == repository.top:
            break
    raise AbstatError(_nothing_found(repository, start))


def _nothing_found(repository: Repository, start: Path) -> str:
    manifests = Files(repository, Path()).named(_MANIFESTS)
    folders = list(dict.fromkeys(repository.top / path.parent for path in manifests))
    for folder in folders[:_MOST_FOLDERS]:
        discovery = discover_in(repository, folder)
        if discovery.found:
            where = os.path.relpath(folder, start)
            return (
                f"no benchmarks here, but {where} has {discovery.description()}: run abstat there"
            )
    return (
        "no benchmarks: found none for pytest, asv, Go, Criterion, libtest, vitest, or Google "
        "Benchmark under CMake. Name a command that does a fixed amount of work, as in "
        "abstat check --build make --run './prog input'. Or name a function in Python, C or "
        "JavaScript, with kernel = 'FILE:FUNCTION' under [benchmarks.NAME] in abstat.toml"
    )
