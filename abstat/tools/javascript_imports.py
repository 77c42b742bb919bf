"""What a project's JavaScript and TypeScript files import, as far as their text shows."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from abstat.git.files import Files

SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".jsx", ".tsx")
SOURCES = tuple(f"*{suffix}" for suffix in SUFFIXES)
_SPECIFIER = re.compile(r"""\b(?:from|import|require)\s*\(?\s*["'`]([^"'`\n]+)["'`]""")
_ONLY_TYPES_OR_COMMENT = re.compile(r"^\s*(import type\b[^\"']*.*|//.*|\*.*)$", re.M)


class Imports:
    """The imports among some files."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._paths = set(files.paths)
        self._specifiers: dict[Path, list[str]] = {}

    def specifiers(self, file: Path) -> list[str]:
        """All that a file imports or requires, as the file spells each."""
        if file not in self._specifiers:
            code = _ONLY_TYPES_OR_COMMENT.sub("", self._files.text(file))
            self._specifiers[file] = _SPECIFIER.findall(code)
        return self._specifiers[file]

    def relative_paths(self, file: Path) -> list[Path]:
        """The paths that a file imports, whether or not they exist before a build."""
        relative = [each for each in self.specifiers(file) if each.startswith(".")]
        return [Path(os.path.normpath(file.parent / each)) for each in relative]

    def file_at(self, path: Path) -> Path | None:
        """The source that an imported path means. TypeScript spells a.ts as a.js, or as a."""
        stems = [f"{path}", f"{path.parent / path.stem}", f"{path}/index"]
        spellings = [path, *(Path(stem + suffix) for stem in stems for suffix in SUFFIXES)]
        return next(filter(self._paths.__contains__, spellings), None)

    def reached_from(self, files: Iterable[Path]) -> set[Path]:
        """These files, and all the sources that they import by path, at any depth."""
        reached = set(files)
        waiting = list(reached)
        while waiting:
            for file in filter(None, map(self.file_at, self.relative_paths(waiting.pop()))):
                if file not in reached and file.suffix in SUFFIXES:
                    reached.add(file)
                    waiting.append(file)
        return reached
