"""Whether the files that two traced runs used differ, other than in code that is followed."""

import os
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from abstat.machine.footprint import Footprint
from abstat.project.building.builds import VENV, Build, shown
from abstat.project.sameness.changes import INSTALLED, Changes
from abstat.project.sameness.twins import CACHES, Twins
from abstat.tools.javascript_imports import SUFFIXES
from abstat.tools.known import python_tools

_NODE_PACKAGE = re.compile(r"(.*node_modules/(@[^/]+/)?[^/]+).*")
_NUMBER = re.compile(r"\d+")
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")  # in which Python's tools look for theirs
_PROSE = re.compile(r".*\.(md|rst|adoc)|README.*")
_NEVER_RUN = re.compile(r".*\.(md|rst|adoc|pyi|pyx|pxd|c|cpp|h|rs|dist-info)|README.*|py\.typed")


class FilesUsedByBoth:
    """The files of one traced run of each side."""

    def __init__(
        self,
        footprints: Sequence[Footprint],
        builds: Sequence[Build],
        twins: Twins,
        changes: Changes,
    ) -> None:
        self._footprints = footprints
        self._builds = builds
        self._twins = twins
        self._changes = changes
        self._loaded = self._own({path for each in footprints for path in each.loaded})
        self._has_scripts = all(each.javascript.rows for each in footprints)
        self.has_changed_code = False  # some file differs, and `doubts` has let that pass

    def doubts(self, *, is_compiled_here: bool) -> Iterator[str]:
        """The reasons why the runs may differ, whatever functions they were seen to run."""
        for footprint in self._footprints:
            if footprint.objection or footprint.uses_sockets or footprint.is_privileged:
                yield "it does what a trace cannot follow"
            if footprint.python.is_blind:
                yield "it has a tracer of its own"
            if footprint.leaves_processes:
                yield "it leaves processes running"
            if self._reads_what_a_build_left_outside(footprint):
                yield "it reads a file that only one of the builds can have written"
        yield from self._differences(is_compiled_here)

    def _reads_what_a_build_left_outside(self, footprint: Footprint) -> bool:
        for path in footprint.read:
            if self._twins.own(path) is None and os.path.isfile(path):
                written = os.stat(path).st_ctime
                was_built = any(build.began <= written <= build.ended for build in self._builds)
                if was_built and not path.startswith(("/proc/", "/sys/")):
                    return True
        return False

    def _own(self, paths: set[str]) -> set[Path]:
        own = [self._twins.own(path) for path in paths]
        return {path for path in own if path and not _follows_from_others(path)}

    def _differences(self, is_compiled_here: bool) -> Iterator[str]:
        touched: set[Path] = set()
        listed: set[Path] = set()
        made_by_any: set[Path] = set()
        for footprint in self._footprints:
            made = self._own(footprint.new | footprint.temporary)
            made_by_any |= made
            for path in self._own(footprint.written) - made:
                yield f"it changes {shown(path)}, so what that held is not known"
            touched |= self._own(footprint.spelt | footprint.read | footprint.attempted) - made
            listed |= self._own(footprint.listed) - made
        touched = {path for path in touched if not self._is_only_for_other_tools(path)}
        files = {path for path in touched if (self._builds[-1].root / path).is_file()}
        if not files and not is_compiled_here and not self._has_scripts:
            yield "it uses no file of the project's"
        for path in sorted(touched | self._others_like(files)):
            if not self._twins.are_alike(path) and not self._is_followed(path):
                yield self._why_unlike(path)
        for file in sorted(files):
            if self._real(file) not in self._loaded and not self._twins.are_alike_as_data(file):
                yield f"{shown(file)} differs"
        yield from self._unlike_bytecode()
        for folder in listed:
            unlike = self._twins.unlike_names(folder) - made_by_any
            if not all(map(self._is_only_for_imports, unlike)):
                yield f"{shown(folder)} holds other names"
        # A module may be imported only now and then, and so may what it reads.
        for package in (INSTALLED, *_packages_of(files)):
            for path in self._twins.unlike_in(package):
                if not self._is_only_for_imports(path) and not self._is_followed(path):
                    yield self._why_unlike(path)

    def _is_only_for_other_tools(self, path: Path) -> bool:
        """Whether only the suite's tool can have read a file of settings, and its own are alike."""
        if path.name not in _SETTINGS:
            return False
        files = [build.root / path for build in self._builds]
        for file, footprint in zip(files, self._footprints, strict=True):
            if str(file) in footprint.python.data or not footprint.python.is_from_worker:
                return False
        if self._twins.are_alike(path):
            return True
        if path.suffix != ".toml" or not all(map(Path.is_file, files)):
            return False
        old, new = (tomllib.loads(file.read_text()).get("tool", {}) for file in files)
        self.has_changed_code = True
        tables = [tool.settings_table for tool in python_tools().values()]
        return all(old.get(table) == new.get(table) for table in tables)

    def _real(self, path: Path) -> Path | None:
        return self._twins.own(os.path.realpath(self._builds[-1].root / path))

    def _why_unlike(self, path: Path) -> str:
        why = self._changes.native.obstacles.get(self._real(path) or path)
        return f"{shown(path)} differs, and {why}" if why else f"{shown(path)} differs"

    def _is_followed(self, path: Path) -> bool:
        """Whether a file that differs is code, and the trace would show any change that ran."""
        if self._is_only_a_script(path):
            self.has_changed_code = True
            return True  # what V8 compiled is compared, and not the source
        is_followed = self._real(path) in self._changes.native.compared
        if path in self._changes.python.unlike:
            sides = zip(self._builds, self._footprints, strict=True)
            is_followed = all(self._is_only_imported(path, *side) for side in sides)
        self.has_changed_code |= is_followed
        return is_followed

    def _is_only_a_script(self, path: Path) -> bool:
        """Whether a source in JavaScript was opened for nothing but a traced worker to compile."""
        if not self._has_scripts or path.suffix not in SUFFIXES or "node_modules" in path.parts:
            return False
        for build, footprint in zip(self._builds, self._footprints, strict=True):
            file = str(build.root / path)
            if footprint.opened[file] > (file in footprint.javascript.read_by_node):
                return False
        return True

    def _is_only_imported(self, path: Path, build: Build, footprint: Footprint) -> bool:
        """False if a Python file is read as data, or by a Python that has no tracer."""
        file = build.root / path
        if str(file) in footprint.python.data or not footprint.python.modules:
            return False
        if str(file) in footprint.python.modules or not file.exists():
            return True
        bytecode = f"{file.parent}/__pycache__/{file.stem}."
        return not any(each == str(file) or each.startswith(bytecode) for each in footprint.opened)

    def _is_only_for_imports(self, path: Path) -> bool:
        """Whether a name in a folder matters to no run that has not been seen to import it."""
        if not any(footprint.python.modules for footprint in self._footprints):
            return False
        if _NEVER_RUN.fullmatch(path.name):
            return True
        return self._is_followed(path) or self._is_followed(path / "__init__.py")

    def _unlike_bytecode(self) -> Iterator[str]:
        """Bytecode follows from its source, but a side that has none must compile at each start."""
        by_both = set.intersection(*(self._own(each.read) for each in self._footprints))
        for footprint in self._footprints:
            for path in map(self._twins.own, sorted(footprint.read)):
                if path is None or path.suffix != ".pyc":
                    continue
                source = path.parent.parent / f"{path.name.partition('.')[0]}.py"
                is_on_one_side = len({(build.root / path).exists() for build in self._builds}) > 1
                if is_on_one_side and source in by_both:
                    yield f"only one side has {shown(path)}"

    def _others_like(self, files: set[Path]) -> set[Path]:
        """The files that a later run, or a later iteration, may read in place of these.

        At the top of a project those are the ones of the same kind. Below it, they are all that
        lie beside a file of data.
        """
        build = self._builds[-1]
        tops = (build.tree, build.folder)
        by_folder: dict[Path, list[Path]] = defaultdict(list)
        for file in files:
            if file.parts[0] != VENV and self._real(file) not in self._loaded:
                by_folder[file.parent].append(file)
        others = set()
        for folder, used in by_folder.items():
            kinds = set(map(_kind_of, used))
            holds_data = build.root / folder not in tops
            for name in self._twins.names_in(folder):
                if _kind_of(Path(name)) in kinds or (holds_data and not _PROSE.fullmatch(name)):
                    others.add(folder / name)
        return {path for path in others if not self._is_only_for_imports(path)}


def _follows_from_others(path: Path) -> bool:
    """True of a cache, and of an installer's notes, which hold the version and the copy's path."""
    is_a_note = any(part.endswith(".dist-info") for part in path.parts)
    return is_a_note or not CACHES.isdisjoint(path.parts)


def _kind_of(file: Path) -> str:
    return file.suffix or _NUMBER.sub("0", file.name)


def _packages_of(files: set[Path]) -> set[Path]:
    """The folders in the tree from which more may be imported, later or only now and then."""
    packages = set()
    for file in files:
        if file.parts[0] == VENV:
            continue
        if "node_modules" in file.parts:
            packages.add(Path(_NODE_PACKAGE.sub(r"\1", str(file))))
        elif file.name == "__init__.py":
            packages.add(file.parent)
    return packages
