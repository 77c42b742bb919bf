"""The same bytes cannot be slower: finding the rows that pass by proof. Any doubt means no."""

import functools
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from abstat.machine import elf
from abstat.machine.footprint import Footprint, Footprints
from abstat.measure.kernels import sources
from abstat.model.specs import (
    BenchmarkSpec,
    CommandVariant,
    KernelSpec,
    SuiteRow,
    VariantSpec,
)
from abstat.project.building.builds import VENV, Build
from abstat.project.sameness.twins import CACHES, Twins
from abstat.project.survey.traces import Traces, named_files, programs_of
from abstat.tools.known import tool_for

_NUMBER = re.compile(r"\d+")
_PROSE = re.compile(r".*\.(md|rst|adoc)|README.*")


class Prover:
    """Compares what each row touches in two builds, if the row may be identical."""

    def __init__(self, builds: Sequence[Build], traces: Traces) -> None:
        self._builds = builds
        self._traces = traces
        self._twins = Twins(builds)
        self.doubts: dict[str, str] = {}  # by spec, the first reason why it must be measured

    def identical_rows(self, specs: Sequence[BenchmarkSpec]) -> set[str]:
        """The names of the rows that are proven identical."""
        names: set[str] = set()
        for spec in specs:
            try:
                if doubt := self._doubt_before_running(spec):
                    self.doubts[spec.name] = doubt
                else:
                    names |= self._identical_when_traced(spec)
            except (OSError, elf.Unreadable) as error:
                self.doubts[spec.name] = f"a file could not be compared ({error})"
        return names

    def _identical_when_traced(self, spec: BenchmarkSpec) -> set[str]:
        if programs_of(spec, side=-1):
            rows = tuple(filter(self._has_same_program, spec.found))
            if len(rows) < len(spec.found):
                self.doubts[spec.name] = "a program of its differs"
            if not rows:
                return set()
            spec = spec.model_copy(update={"found": rows})
        traces = self._traces.of(spec)
        if not traces:
            self.doubts.setdefault(spec.name, "its traced run failed")
        names = set()
        doubts: dict[int, str | None] = {}  # by the identity of footprints, which rows may share
        is_compiled_here = sources.is_c_source(spec.variants[0].text)
        for name, footprints in traces.items():
            if id(footprints) not in doubts:
                doubts[id(footprints)] = self._doubt_in(footprints, is_compiled_here)
            if doubt := doubts[id(footprints)]:
                self.doubts.setdefault(spec.name, doubt)
            else:
                names.add(name)
        return names

    # What can be seen with no run, which spares most commits a traced one.

    def _doubt_before_running(self, spec: BenchmarkSpec) -> str | None:
        if any(map(_has_hooks, spec.variants)):
            return "it has hooks"
        if not tool_for(spec.tool).can_be_proven:
            return f"abstat does not trace {spec.tool}"
        texts = {repr(variant.model_dump(exclude={"name"})) for variant in spec.variants}
        if len(spec.variants) == 1 or len(set(map(self._twins.as_in_new, texts))) > 1:
            return "the sides are not run alike"
        if self._unlike_installed:
            return f"{self._unlike_installed} differs"
        if spec.tool:
            is_by_row = bool(programs_of(spec, side=-1))
            has_same_rows = all(row.keys.get(0) == row.keys.get(1) for row in spec.found)
            return None if has_same_rows or is_by_row else "the sides have other rows"
        for file in sorted(named_files(spec, self._builds[-1])):
            path = self._twins.own(str(file))
            if path and not self._twins.are_alike(path):
                return f"{path} differs"
        return None if self._compiles_alike(spec) else "it compiles to other code"

    @functools.cached_property
    def _unlike_installed(self) -> Path | None:
        """A module that is imported only now and then would not show in a trace."""
        return self._twins.first_unlike_in(Path(VENV, "lib"))

    def _has_same_program(self, row: SuiteRow) -> bool:
        old, new = row.sides
        if old is None or new is None:
            return False
        old_way, new_way = (repr(each.model_dump(exclude={"reference"})) for each in (old, new))
        if self._twins.as_in_new(old_way) != new_way:
            return False
        program = self._twins.own(new.program)
        return program is not None and self._twins.are_alike(program)

    def _compiles_alike(self, spec: BenchmarkSpec) -> bool:
        """abstat compiles a C kernel itself, so its sources are in no trace."""
        if not isinstance(spec, KernelSpec) or not sources.is_c_source(spec.variants[0].text):
            return True
        with tempfile.TemporaryDirectory(prefix="abstat-") as scratch:
            libraries = []
            for variant in spec.variants:
                program = sources.prepare(variant, Path(tempfile.mkdtemp(dir=scratch)))
                libraries.append(Path(program.library or ""))
            return self._twins.have_same_contents(*libraries)

    # What the traces show.

    def _doubt_in(self, footprints: Footprints, is_compiled_here: bool) -> str | None:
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
        return {path for path in own if path and not _follows_from_others(path)}

    def _differences(
        self, footprints: Sequence[Footprint], is_compiled_here: bool
    ) -> Iterator[str]:
        touched: set[Path] = set()
        listed: set[Path] = set()
        loaded: set[str] = set()
        made_by_any: set[Path] = set()
        for footprint in footprints:
            made = self._own(footprint.new | footprint.temporary)
            made_by_any |= made
            loaded |= footprint.loaded
            for path in self._own(footprint.written) - made:
                yield f"it changes {path}, so what that held is not known"
            touched |= self._own(footprint.spelt | footprint.read | footprint.attempted) - made
            listed |= self._own(footprint.listed) - made
        files = {path for path in touched if (self._builds[-1].root / path).is_file()}
        if not files and not is_compiled_here:
            yield "it uses no file of the project's"
        for path in sorted(touched | self._others_like(files)):
            if not self._twins.are_alike(path):
                yield f"{path} differs"
        for file in sorted(files):
            is_code = os.path.realpath(self._builds[-1].root / file) in loaded
            if not is_code and not self._twins.are_alike_as_data(file):
                yield f"{file} differs"
        yield from self._unlike_bytecode(footprints)
        for folder in listed:
            if not self._twins.have_same_names(folder, made_by_any):
                yield f"{folder} holds other names"
        for package in _packages_of(files):
            if unlike := self._twins.first_unlike_in(package):
                yield f"{unlike} differs"

    def _unlike_bytecode(self, footprints: Sequence[Footprint]) -> Iterator[str]:
        """Bytecode follows from its source, but a side that has none must compile at each start."""
        for footprint in footprints:
            for path in map(self._twins.own, sorted(footprint.read)):
                if path is None or path.suffix != ".pyc":
                    continue
                if len({(build.root / path).exists() for build in self._builds}) > 1:
                    yield f"only one side has {path}"

    def _others_like(self, files: set[Path]) -> set[Path]:
        """The files that a later run, or a later iteration, may read in place of these.

        At the top of a project those are the ones of the same kind. Below it, they are all that
        lie beside a file of data.
        """
        build = self._builds[-1]
        tops = (build.tree, build.folder)
        by_folder: dict[Path, list[Path]] = defaultdict(list)
        for file in files:
            if file.parts[0] != VENV and not elf.is_binary(build.root / file):
                by_folder[file.parent].append(file)
        others = set()
        for folder, used in by_folder.items():
            kinds = set(map(_kind_of, used))
            holds_data = build.root / folder not in tops
            for name in self._twins.names_in(folder):
                if _kind_of(Path(name)) in kinds or (holds_data and not _PROSE.fullmatch(name)):
                    others.add(folder / name)
        return others


def _follows_from_others(path: Path) -> bool:
    """True of a cache, and of an installer's list of digests, which cover the copy's own path."""
    return path.match("*.dist-info/RECORD") or not CACHES.isdisjoint(path.parts)


def _kind_of(file: Path) -> str:
    return file.suffix or _NUMBER.sub("0", file.name)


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
