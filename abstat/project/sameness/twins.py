"""Whether a path holds the same in both builds, apart from the two copies' own paths."""

import filecmp
import functools
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from abstat.machine import elf
from abstat.machine.javascript_calls import RECORDINGS
from abstat.project.building.builds import Build

# Python and pytest make these from files that they look up as well. Recorded code is followed.
CACHES = frozenset({"__pycache__", ".pytest_cache", RECORDINGS})


class Twins:
    """Two builds, whose roots have names of one length. Paths are from those roots."""

    def __init__(self, builds: Sequence[Build]) -> None:
        self._old, self._new = (build.root for build in builds)
        self.are_alike = functools.cache(self._are_alike)
        self.unlike_in = functools.cache(self._unlike_in)

    def own(self, path: str) -> Path | None:
        """An absolute path, from the root that it lies in. None if it lies in neither."""
        for root in (self._old, self._new):
            if Path(path).is_relative_to(root):
                return Path(path).relative_to(root)
        return None

    def as_in_new(self, text: str) -> str:
        """A text of the baseline's, with the candidate's root in place of its own."""
        return text.replace(str(self._old), str(self._new))

    def _are_alike(self, path: Path) -> bool:
        """Whether both lack it, or it leads to the same kind of thing, with the same contents."""
        old = self._old / path
        new = self._new / path
        if self.as_in_new(os.path.realpath(old)) != self.as_in_new(os.path.realpath(new)):
            return False
        mode = _mode_of(old)
        if mode != _mode_of(new) or os.path.islink(old) != os.path.islink(new):
            return False
        return not stat.S_ISREG(mode) or self.have_same_contents(old, new)

    def have_same_contents(self, old: Path, new: Path) -> bool:
        """Whether two files are the same. Programs may differ in what only a debugger reads."""
        if filecmp.cmp(old, new, shallow=False):
            return True
        if elf.is_binary(old) and elf.is_binary(new):
            return elf.contents_digest(old, self.moved) == elf.contents_digest(new, self.moved)
        return self._have_same_bytes(old, new)

    def are_alike_as_data(self, file: Path) -> bool:
        """Whether a file that `are_alike` is the same in every byte, even if it is a program."""
        old = self._old / file
        new = self._new / file
        return not elf.is_binary(new) or self._have_same_bytes(old, new)

    def _have_same_bytes(self, old: Path, new: Path) -> bool:
        if old.stat().st_size != new.stat().st_size:
            return False
        return self.moved(old.read_bytes()) == new.read_bytes()

    def moved(self, data: bytes) -> bytes:
        """A file's contents, with the candidate's root in place of the baseline's."""
        return data.replace(bytes(self._old), bytes(self._new))

    def unlike_names(self, folder: Path) -> set[Path]:
        """What a folder lists on one side only, but for caches."""
        listings = []
        for root in (self._old, self._new):
            with os.scandir(root / folder) as entries:
                listings.append({(each.name, each.is_dir()) for each in entries})
        return {folder / name for name, _ in listings[0] ^ listings[1] if name not in CACHES}

    def names_in(self, folder: Path) -> set[str]:
        """All that either build has in a folder."""
        names: set[str] = set()
        for root in (self._old, self._new):
            if (root / folder).is_dir():
                names.update(os.listdir(root / folder))
        return names - CACHES

    def _unlike_in(self, folder: Path) -> list[Path]:
        """The files and links below a folder that differ. An installer's notes do not count."""
        unlike = []
        for name in sorted(self.names_in(folder)):
            path = folder / name
            if path.suffix == ".dist-info":
                continue
            places = (self._old / path, self._new / path)
            if any(map(Path.is_file, places)) or any(map(Path.is_symlink, places)):
                unlike += [] if self.are_alike(path) else [path]
            else:
                unlike += self._unlike_in(path)
        return unlike


def _mode_of(path: Path) -> int:
    """Its kind and its permissions, or 0 if it is not there."""
    try:
        return path.stat().st_mode
    except OSError:
        return 0
