"""The benchmarks' own files that differ between the sides, in parts that a side can take alone."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from abstat.git.files import is_own
from abstat.model.specs import ToolRow
from abstat.project.building.builds import Build
from abstat.tools.benchmark_code import holds_no_product, own_folder, words_in
from abstat.tools.known import MANIFESTS
from abstat.tools.protocol import Tool

_SHAPES_A_BUILD = re.compile(
    r"CMakeLists\.txt|.*\.(cmake|mk|bazel|lock)|(GNU)?[Mm]akefile.*|meson\.build|BUILD"
    r"|requirements.*|.*\.(md|rst)|README.*"
)
_ANOTHER_TEST = re.compile(r"test_.*\.py|.*_test\.\w+|.*\.(test|spec)\.\w+")
_FIXTURES = "conftest.py"

Contents = Mapping[Path, bytes | None]
"""By path from the repository's top. None for a file that is absent."""


@dataclass(frozen=True, eq=False)
class EditedPart:
    """One package, target or module of benchmarks, or else the files that those share."""

    name: str  # for the report
    sides: tuple[Contents, Contents]  # of the files that differ
    sources: Sequence[Path]  # the files of code, changed or not. The shared files have none.
    is_package: bool = False
    is_mixed: bool = False  # it holds some of the product, so no side can take it

    def is_in(self, side: int) -> bool:
        """Whether a side has anything to give."""
        return self.is_package or any(data is not None for data in self.sides[side].values())

    def holds(self, row: ToolRow, build: Build) -> bool:
        """Whether a row of this build may be defined in the part, or may use the part."""
        if self.is_package:
            return Path(row.directory) == build.tree / self.sources[0].parent
        if not self.sources or not row.file or self.is_mixed:
            return True
        file = Path(row.directory or build.folder, row.file)
        return any(file == build.tree / source for source in self.sources)


class EditedFiles:
    """Compares one tool's benchmarks in two builds, before either has taken anything."""

    def __init__(self, tool: Tool, sources: Collection[Path], builds: Sequence[Build]) -> None:
        """`sources` define the benchmarks in either build, and are from the repository's top."""
        self._tool = tool
        self._sources = sorted(sources)
        self._builds = builds
        self._every_file = {file for build in builds for file in build.sources}
        self._texts: dict[EditedPart, list[list[str]]] = {}  # of each part's sources, by side
        self.parts = [part for part in (self._shared(), *self._with_sources()) if part]

    def has_edited_code(self, part: EditedPart, selector: str | None) -> bool:
        """Whether one benchmark's own code or data differs in a part; with None, whether any's."""
        if part.sides[0].keys() - part.sources:
            return True
        old, new = (
            self._tool.own_code(texts, selector, is_mixed=part.is_mixed)
            for texts in self._texts[part]
        )
        return old != new

    def _with_sources(self) -> list[EditedPart]:
        renamed = self._maybe_renamed()
        parts = list(filter(None, [self._part(set(renamed), renamed)]))
        seen = set(renamed)
        for source in self._sources:
            if source in seen:
                continue
            package = self._tool.files_of_one(source, self._every_file)
            files = package or {source}
            seen |= files
            beside = [file for file in sorted(files) if file.parent == source.parent]
            is_mixed = not package and not holds_no_product(source)
            part = self._part(files, beside, is_package=bool(package), is_mixed=is_mixed)
            if part and self.has_edited_code(part, None):
                parts.append(part)
        return parts

    def _maybe_renamed(self) -> list[Path]:
        """The sources that one side alone has, if each side has some. They go together."""
        loose = [each for each in self._sources if not self._tool.files_of_one(each, [each])]
        old, new = (build.sources for build in self._builds)
        removed = [each for each in filter(holds_no_product, loose) if each not in new]
        added = [each for each in filter(holds_no_product, loose) if each not in old]
        return [*removed, *added] if removed and added else []

    def _shared(self) -> EditedPart | None:
        """The data, helpers and fixtures that lie with the benchmarks."""
        sources = [each for each in self._sources if not self._tool.files_of_one(each, [each])]
        sources = list(filter(holds_no_product, sources))
        texts = [_text(build.tree / source) for source in sources for build in self._builds]
        mentioned = words_in(" ".join(texts))
        files = set()
        for folder in filter(None, set(map(own_folder, sources))):
            if self._every_file.isdisjoint(folder / name for name in MANIFESTS):
                files |= {file for file in self._every_file if _goes_with(file, folder, mentioned)}
        if self._tool.interpreter == "python":
            files |= {folder / _FIXTURES for source in sources for folder in source.parents}
        return self._part(files - set(self._sources), [])

    def _part(self, files: set[Path], sources: Sequence[Path], **kind: bool) -> EditedPart | None:
        old = {}
        new = {}
        for file in sorted(files):
            before, after = (_contents(build.tree / file) for build in self._builds)
            if before != after:
                old[file] = before
                new[file] = after
        if not new:
            return None
        first, *others = new
        name = f"{first} and {len(others)} more" if others else str(first)
        part = EditedPart(name, (old, new), sources, **kind)
        self._texts[part] = [_texts_in(build.tree, sources) for build in self._builds]
        return part


def _goes_with(file: Path, folder: Path, mentioned: Collection[str]) -> bool:
    """Whether a file in the benchmarks' folder is theirs, and not the build's or another test's."""
    if not file.is_relative_to(folder) or _SHAPES_A_BUILD.fullmatch(file.name):
        return False
    within = file.relative_to(folder)
    if "src" in within.parts or not (is_own(within) or "testdata" in within.parts):
        return False
    return not _ANOTHER_TEST.fullmatch(file.name) or file.stem in mentioned


def _contents(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() and not file.is_symlink() else None


def _texts_in(tree: Path, sources: Sequence[Path]) -> list[str]:
    return [_text(tree / source) for source in sources]


def _text(file: Path) -> str:
    return (_contents(file) or b"").decode(errors="replace")
