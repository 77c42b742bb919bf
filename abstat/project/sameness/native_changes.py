"""The functions that differ between two builds of a program, by the objects that were linked."""

import filecmp
import functools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from abstat.machine import elf
from abstat.machine.atoms import Atom, AtomSet, CodeChanges, changes_between, usual_name
from abstat.machine.object_files import atoms_in, is_object, members_of
from abstat.machine.symbols import undecorated
from abstat.project.building.builds import Build
from abstat.project.layouts.links import (
    CannotVary,
    Link,
    link_behind,
    recorded_links,
    why_unrecorded,
)
from abstat.project.sameness.twins import Twins

# These name a file or an id of one link, and shape no code.
_OF_ONE_LINK = re.compile(
    r"-buildid=|-plugin-opt=-fresolution=|-L|--?(Map|dependency-file|version-script)"
)
_BITCODE = b"BC\xc0\xde"


class NotComparable(Exception):
    """Two builds of a file cannot be compared by function. The message says why."""


@dataclass(frozen=True)
class ProgramChanges:
    """How a program or a library has changed. Names are as the source gives them."""

    traps: dict[tuple[str, int], str]  # by file and offset, each changed function on either side
    edited: set[str]  # the user's functions whose own code is new or different
    inlined: dict[str, set[str]]  # by a function with a trap, the edited ones that it holds

    @property
    def tells_inlining(self) -> bool:
        """Whether the objects say what was inlined where, as Go's do."""
        return any(self.inlined.values())


class NativeChanges:
    """Compares the programs of two builds."""

    def __init__(self, builds: Sequence[Build], twins: Twins) -> None:
        self._builds = builds
        self._twins = twins
        self.compared: dict[Path, ProgramChanges] = {}  # by path from the builds' roots
        self.obstacles: dict[Path, str] = {}  # why each of the others was not compared

    @functools.cached_property
    def _links(self) -> list[list[Link]]:
        return [recorded_links(build.links) for build in self._builds]

    def compare(self, path: Path) -> None:
        """Compare a file that differs, unless that has been done."""
        if path in self.compared or path in self.obstacles:
            return
        try:
            self.compared[path] = self._changes_in(path)
        except (NotComparable, CannotVary, elf.Unreadable, OSError) as reason:
            self.obstacles[path] = str(reason)

    def _changes_in(self, path: Path) -> ProgramChanges:
        links = []
        for build, recorded in zip(self._builds, self._links, strict=True):
            link = link_behind(build.root / path, recorded)
            if link is None:
                raise NotComparable(why_unrecorded(build.links))
            links.append(link)
        old, new = links
        if self._twins.as_in_new(_flags_of(old)) != _flags_of(new):
            raise NotComparable("it is linked with other flags")
        offsets = [_offsets_in(link.output) for link in links]
        if not all(offsets):
            raise NotComparable("it has no symbols")
        atoms, changes = self._compare_inputs(old, new, offsets[0].keys() & offsets[1].keys())
        if "-shared" in new.words:
            _refuse_exported_data(atoms[1], changes)

        symbols = sorted(changes.functions)
        names = dict(zip(symbols, map(undecorated, elf.demangled(symbols)), strict=True))
        traps: dict[tuple[str, int], str] = {}
        for build, own in zip(self._builds, offsets, strict=True):
            file = os.path.realpath(build.root / path)
            for symbol in symbols:
                traps |= {(file, offset): names[symbol] for offset in own.get(symbol, ())}
        edited = set()
        inlined = {}
        for symbol in symbols:
            for atom in atoms[1].by_name.get(symbol, ()):
                inlined[names[symbol]] = set(atom.inlined)
                if symbol in changes.edited and atom.is_users:
                    edited.add(names[symbol])
        return ProgramChanges(traps, edited, inlined)

    def _compare_inputs(
        self, old: Link, new: Link, in_both: set[str]
    ) -> tuple[list[AtomSet], CodeChanges]:
        """An object that both sides share is read only if it names data that has changed."""
        own_atoms, objects = self._inputs(old, new)
        shared = objects[0] & objects[1]
        unread = set(shared)
        while True:
            atoms = [
                AtomSet([*own, *atoms_in(sorted(files - unread))])
                for own, files in zip(own_atoms, objects, strict=True)
            ]
            changes = changes_between(atoms[0], atoms[1], in_both)
            names = [name.encode() for name in changes.data]
            users = {data for data in unread if any(name in data for name in names)}
            if not users:
                return atoms, changes
            unread -= users

    def _inputs(self, old: Link, new: Link) -> tuple[list[list[Atom]], list[set[bytes]]]:
        """For each side, the atoms that a tool's own compiler made, and the ELF objects."""
        linker = new.tools_linker
        if linker is None:
            return [[], []], self._objects_in([list(_input_files(link)) for link in (old, new)])
        packages = [linker.packages(link.words, link.cwd) for link in (old, new)]
        unlike = []
        for own, other in zip(packages, reversed(packages), strict=True):
            unlike.append(
                {
                    name: file
                    for name, file in own.items()
                    if name not in other or not filecmp.cmp(file, other[name], shallow=False)
                }
            )
        atoms = [
            linker.atoms({name: self._read(file) for name, file in own.items()}) for own in unlike
        ]
        return atoms, self._objects_in([list(own.values()) for own in unlike])

    def _objects_in(self, files_by_side: Sequence[Sequence[Path]]) -> list[set[bytes]]:
        """The objects among each side's files. A file that both use is the system's."""
        shared = set(files_by_side[0]) & set(files_by_side[1])
        sides = []
        for files in files_by_side:
            members = [
                each for file in set(files) - shared for each in members_of(self._read(file))
            ]
            if any(member.startswith(_BITCODE) for member in members):
                raise NotComparable("link-time optimisation hides its functions")
            sides.append(set(filter(is_object, members)))
        return sides

    def _read(self, file: Path) -> bytes:
        return self._twins.moved(file.read_bytes())


def _flags_of(link: Link) -> str:
    flags = [word for word in link.words if word.startswith("-") and not _OF_ONE_LINK.match(word)]
    return " ".join(flags)


def _input_files(link: Link) -> Iterator[Path]:
    """The files that a link names, and the archives that its -l flags lead to."""
    folders = []
    for previous, word in zip(["", *link.words], link.words, strict=False):
        if previous == "-L" or word.startswith("-L"):
            folders.append(Path(link.cwd, word.removeprefix("-L")))
    for word in link.words:
        candidates = [Path(link.cwd, word)]
        if word.startswith("-l"):
            name = word[3:] if word.startswith("-l:") else f"lib{word[2:]}.a"
            candidates = [folder / name for folder in folders]
        yield from [file.resolve() for file in candidates if os.path.isfile(file)][:1]


def _offsets_in(program: Path) -> dict[str, list[int]]:
    """Where in the file each function begins."""
    segments = elf.loaded_segments(program)
    offsets: dict[str, list[int]] = {}
    for symbol in elf.code_symbols([program]):
        for segment in segments:
            if segment.address <= symbol.address < segment.address + segment.size:
                offset = symbol.address - segment.address + segment.offset
                offsets.setdefault(usual_name(symbol.name), []).append(offset)
    return offsets


def _refuse_exported_data(atoms: AtomSet, changes: CodeChanges) -> None:
    for name in sorted(changes.data):
        if any(atom.is_exported for atom in atoms.by_name.get(name, ())):
            raise NotComparable(f"any program may read its {name}, which has changed")
