"""What differs between two builds, as far as that can be told by function."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from abstat.machine import elf
from abstat.machine.processes import Watchlist
from abstat.project.building.builds import TREE, VENV, Build
from abstat.project.building.environments.dependencies import installed_versions
from abstat.project.sameness.native_changes import NativeChanges
from abstat.project.sameness.python_changes import PythonChanges
from abstat.project.sameness.twins import Twins
from abstat.tools.known import LOCKS

INSTALLED = Path(VENV, "lib")
_PYPROJECT = Path(TREE, "pyproject.toml")


class Changes:
    """The changed functions of two builds, in Python and in compiled code."""

    def __init__(self, builds: Sequence[Build], twins: Twins) -> None:
        self._builds = builds
        self._twins = twins
        self.native = NativeChanges(builds, twins)

    @functools.cached_property
    def _unlike_sources(self) -> list[Path]:
        sources = {Path(TREE, path) for build in self._builds for path in build.sources}
        return [path for path in sources if not self._twins.are_alike(path)]

    @functools.cached_property
    def python(self) -> PythonChanges:
        """The Python files that differ, in the trees and where they are installed."""
        unlike = [path for path in self._unlike_sources if path.suffix == ".py"]
        unlike += [path for path in self._twins.unlike_in(INSTALLED) if path.suffix == ".py"]
        return PythonChanges(self._builds, unlike)

    @functools.cached_property
    def other_dependency(self) -> str | None:
        """A Python package from an index that the sides have different versions of, if any."""
        old, new = (installed_versions(build.root) for build in self._builds)
        return min((name for name, _ in old.items() ^ new.items()), default=None)

    @functools.cached_property
    def other_lock(self) -> Path | None:
        """A file that gives the sides different dependencies to compile, if there is one."""
        return min((path for path in self._unlike_sources if path.name in LOCKS), default=None)

    def compare_linked_files(self, among: set[Path] | None) -> None:
        """Compare the programs and libraries that differ. With None, all that the builds made."""
        paths = self._made_by_builds if among is None else among | self._libraries
        for path in sorted(paths):
            if not self._twins.are_alike(path) and self._is_binary(path):
                self.native.compare(path)

    @functools.cached_property
    def _made_by_builds(self) -> set[Path]:
        build = self._builds[-1]
        paths = set(self._libraries)
        for file in build.tree.rglob("*"):
            path = file.relative_to(build.root)
            if file.relative_to(build.tree) not in build.sources and os.access(file, os.X_OK):
                paths.add(path)
        return paths

    @functools.cached_property
    def _libraries(self) -> set[Path]:
        root = self._builds[-1].root
        built = [file for file in root.glob(f"{TREE}/**/*.so*") if not file.is_symlink()]
        installed = [path for path in self._twins.unlike_in(INSTALLED) if ".so" in path.suffixes]
        return {*(file.relative_to(root) for file in built), *installed}

    def _is_binary(self, path: Path) -> bool:
        files = [build.root / path for build in self._builds]
        return not files[-1].is_symlink() and all(map(elf.is_binary, files))

    def watchlist(self) -> Watchlist:
        """What a trace must look out for."""
        traps = [trap for each in self.native.compared.values() for trap in each.traps]
        if not traps and not self.python.unlike and self._twins.are_alike(_PYPROJECT):
            return Watchlist(traps)
        starts = [f"{build.tree}/" for build in self._builds]
        for build in self._builds:
            starts += [str(build.root / path) for path in sorted(self._own_packages)]
        is_all_python = not traps and self.python.unlike.issuperset(self._unlike_sources)
        only_rewritten = is_all_python and self.python.only_rewrites_functions()
        return Watchlist(traps, starts, only_rewritten=only_rewritten)

    @functools.cached_property
    def _own_packages(self) -> set[Path]:
        """The folders and modules that the project itself has installed."""
        root = self._builds[-1].root
        packages = set()
        for site in root.glob(f"{INSTALLED}/*/site-packages"):
            paths = [root / path for path in self.python.unlike]
            for about in site.glob("*.dist-info/direct_url.json"):
                listed = about.with_name("RECORD").read_text(errors="replace").splitlines()
                paths += [site / line.partition(",")[0] for line in listed if ".py," in line]
            tops = {path.relative_to(site).parts[0] for path in paths if path.is_relative_to(site)}
            packages |= {site.relative_to(root) / top for top in tops - {".."}}
        return packages
