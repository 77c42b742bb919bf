"""The files below one folder, as a revision or the working tree has them."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from abstat.formats.source import text_of
from abstat.git.repository import Repository

_OTHERS_CODE = re.compile(
    r"(^|/)(\..*|_deps|deps|extern|external|node_modules|site-packages|testdata|_?vendor(ed)?"
    r"|(third|3rd)[-_]?party)/"
)


def is_own(path: Path) -> bool:
    """False of a file in a hidden folder, or in one that usually holds other people's code."""
    return not _OTHERS_CODE.search(path.as_posix())


def toml_table(text: str) -> dict[str, Any]:
    """The table in a TOML text. If it cannot be read, the tool that owns it will say why."""
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}


def nested(data: object, *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one. The tool that owns a file judges its form."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def texts(data: object) -> list[str]:
    """The strings in what should be a list of them."""
    return [item for item in data if isinstance(item, str)] if isinstance(data, list) else []


@dataclass(frozen=True)
class Files:
    """Paths are from the folder. Files that git ignores, and submodules, are not listed."""

    repository: Repository
    subfolder: Path  # from the top of the repository
    revision: str | None = None  # a commit or a tree; None for the working tree

    @cached_property
    def paths(self) -> list[Path]:
        """The project's own files."""
        if self.revision:
            names = self.repository.listing("ls-tree", "-r", "--name-only", self.revision)
        else:
            names = self.repository.listing("ls-files", "-co", "--exclude-standard")
            names = sorted(set(names) - set(self.repository.listing("ls-files", "--deleted")))
        return self._own(names)

    def _own(self, names: list[str]) -> list[Path]:
        within = [Path(name) for name in names if Path(name).is_relative_to(self.subfolder)]
        return list(filter(is_own, (path.relative_to(self.subfolder) for path in within)))

    def has(self, name: str | Path) -> bool:
        """True if there is such a file."""
        return Path(name) in self.paths

    def named(self, pattern: str) -> list[Path]:
        """The files whose whole name matches a regular expression, the shallowest first."""
        found = [path for path in self.paths if re.fullmatch(pattern, path.name)]
        return sorted(found, key=lambda path: len(path.parts))

    def containing(self, text: str, *globs: str) -> list[Path]:
        """Those of the files that match a glob, such as `*.py`, and hold this text."""
        return self.containing_any([text], *globs)

    def containing_any(self, wanted: Iterable[str], *globs: str) -> list[Path]:
        """Those of the files that match a glob, and hold at least one of these texts."""
        where = self.revision or "--untracked"
        patterns = [f"-e{text}" for text in wanted]
        printed = self.repository.try_run("grep", "-lzIF", *patterns, where, "--", *globs) or ""
        names = [name.removeprefix(f"{self.revision}:") for name in printed.split("\0") if name]
        return self._own(names)

    def text(self, name: str | Path) -> str:
        """A file's text, which is empty if there is no such file."""
        path = self.subfolder / name
        contents = None
        if self.revision:
            contents = self.repository.file_at(self.revision, path)
        elif (self.repository.top / path).is_file():
            contents = (self.repository.top / path).read_bytes()
        return text_of(contents or b"")

    def toml(self, name: str | Path) -> dict[str, Any]:
        """A file's table, which is empty if it cannot be read."""
        return toml_table(self.text(name))

    def owner(self, path: Path, *manifests: str) -> Path:
        """The nearest folder above a file that has one of these manifests, or else this folder."""
        for folder in path.parents:
            if any(self.has(folder / name) for name in manifests):
                return folder
        return Path()
