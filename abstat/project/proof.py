"""The same bytes cannot be slower: finding the rows that pass by proof. Any doubt means no."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from abstat.harnesses.known import HARNESSES
from abstat.machine import elf
from abstat.machine.footprint import Footprint
from abstat.measure.kernels import sources
from abstat.model.specs import (
    BenchmarkSpec,
    CommandVariant,
    HarnessSuiteSpec,
    KernelVariant,
    SuiteRow,
    SuiteSpec,
    VariantSpec,
)
from abstat.project.builds import VENV, Build
from abstat.project.identical import words_of
from abstat.project.twins import CACHES, Twins
from abstat.session import Session

_NUMBER = re.compile(r"\d+")


class Prover:
    """Traces the benchmarks that may be identical in two builds, and compares what they touch."""

    def __init__(self, builds: Sequence[Build], session: Session) -> None:
        self._builds = builds
        self._session = session
        self._twins = Twins(builds)

    def identical_rows(self, specs: Sequence[BenchmarkSpec]) -> set[str]:
        """The names of the rows that are proven identical."""
        specs = [spec for spec in specs if self._is_run_alike(spec)]
        names: set[str] = set()
        try:
            # A module that is imported only now and then would not show in a trace.
            if not specs or self._twins.first_unlike_in(Path(VENV, "lib")):
                return names
            for spec in specs:
                names |= self._identical_rows_of(spec)
        except (OSError, elf.Unreadable):
            return set()
        return names

    def _identical_rows_of(self, spec: BenchmarkSpec) -> set[str]:
        if isinstance(spec, HarnessSuiteSpec):
            rows = tuple(filter(self._has_same_program, spec.found))
            spec = spec.model_copy(update={"found": rows})
        elif isinstance(spec, SuiteSpec):
            if not all(len(set(row.keys)) == 1 for row in spec.found):
                return set()
        elif not self._names_same_files(spec) or not self._compiles_alike(spec):
            return set()
        names = set()
        doubts: dict[int, str | None] = {}  # by the identity of footprints, which rows may share
        is_compiled_here = sources.is_c_source(spec.variants[0].text)
        for name, footprints in self._session.traces(spec).items():
            if id(footprints) not in doubts:
                doubts[id(footprints)] = self.doubt(footprints, is_compiled_here)
            if doubts[id(footprints)] is None:
                names.add(name)
        return names

    # What can be seen with no run.

    def _is_run_alike(self, spec: BenchmarkSpec) -> bool:
        if len(spec.variants) != len(self._builds) or any(map(_has_hooks, spec.variants)):
            return False
        if isinstance(spec, HarnessSuiteSpec) and not HARNESSES[spec.tool].is_native:
            return False
        old, new = (repr(variant.model_dump(exclude={"name"})) for variant in spec.variants)
        return self._twins.as_in_new(old) == self._twins.as_in_new(new)

    def _has_same_program(self, row: SuiteRow) -> bool:
        old, new = row.in_harness
        if old is None or new is None or self._twins.as_in_new(repr(old)) != repr(new):
            return False
        program = self._twins.own(new.program)
        return program is not None and self._twins.are_alike(program)

    def _names_same_files(self, spec: BenchmarkSpec) -> bool:
        """This spares most commits a traced run."""
        folder = self._builds[-1].folder
        paths = [self._twins.own(str(folder / word)) for word in words_of(spec.variants[0].text)]
        return all(self._twins.are_alike(path) for path in paths if path)

    def _compiles_alike(self, spec: BenchmarkSpec) -> bool:
        """abstat compiles a C kernel itself, so its sources are in no trace."""
        if not sources.is_c_source(spec.variants[0].text):
            return True
        with tempfile.TemporaryDirectory(prefix="abstat-") as scratch:
            libraries = []
            for variant in spec.variants:
                if not isinstance(variant, KernelVariant):
                    return True
                program = sources.prepare(variant, Path(tempfile.mkdtemp(dir=scratch)))
                libraries.append(Path(program.library or ""))
            return self._twins.have_same_contents(*libraries)

    # What the traces show.

    def doubt(self, footprints: Sequence[Footprint | None], is_compiled_here: bool) -> str | None:
        """The first reason why these runs, one of each side, are not proven identical."""
        traced = [footprint for footprint in footprints if footprint]
        if len(traced) < len(self._builds):
            return "it could not be traced"
        for footprint in traced:
            if footprint.objection or footprint.uses_sockets or footprint.is_privileged:
                return "it does what a trace cannot follow"
            if footprint.leaves_processes:
                return "it leaves processes running"
            if self._reads_what_a_build_left_outside(footprint):
                return "it reads a file that only one of the builds can have written"
        return next(self._differences(traced, is_compiled_here), None)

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
        return {path for path in own if path and CACHES.isdisjoint(path.parts)}

    def _differences(
        self, footprints: Sequence[Footprint], is_compiled_here: bool
    ) -> Iterator[str]:
        touched: set[Path] = set()
        listed: set[Path] = set()
        made_by_each = []
        for footprint in footprints:
            made = self._own(footprint.new | footprint.temporary)
            made_by_each.append(made)
            for path in self._own(footprint.written) - made:
                yield f"it changes {path}, so what that held is not known"
            touched |= self._own(footprint.spelt | footprint.read | footprint.attempted) - made
            listed |= self._own(footprint.listed) - made
        files = {path for path in touched if (self._builds[-1].root / path).is_file()}
        if not files and not is_compiled_here:
            yield "it uses no file of the project's"
        for path in sorted(touched | self._others_like(files, listed)):
            if not self._twins.are_alike(path):
                yield f"{path} differs"
        for folder in listed:
            if not self._twins.have_same_names(folder, set[Path]().union(*made_by_each)):
                yield f"{folder} holds other names"
        for package in _packages_of(files):
            if unlike := self._twins.first_unlike_in(package):
                yield f"{unlike} differs"

    def _others_like(self, files: set[Path], listed: set[Path]) -> set[Path]:
        """The files that another run may choose in place of these, by number or from a list."""
        others = set()
        for folder in {file.parent for file in files if file.parts[0] != VENV}:
            used = [file for file in files if file.parent == folder]
            numbered = {_NUMBER.sub("0", file.name) for file in used}
            suffixes = {file.suffix for file in used if file.suffix and folder in listed}
            for name in self._twins.names_in(folder):
                if _NUMBER.sub("0", name) in numbered or Path(name).suffix in suffixes:
                    others.add(folder / name)
        return others


def _has_hooks(variant: VariantSpec) -> bool:
    if isinstance(variant, CommandVariant) and (variant.prepare or variant.conclude):
        return True
    return bool(variant.setup or variant.cleanup)


def _packages_of(files: set[Path]) -> set[Path]:
    """The folders in the tree from which more may be imported, later or only now and then."""
    packages = set()
    for file in files:
        if file.parts[0] == VENV:
            continue
        if "node_modules" in file.parts:
            packages.add(Path(*file.parts[: file.parts.index("node_modules") + 1]))
        elif file.name == "__init__.py":
            packages.add(file.parent)
    return packages
