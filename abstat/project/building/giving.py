"""Writing another revision's files into a build, and putting the build's own back."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from abstat.project.building.builds import TREE, VENV


class GivenFiles:
    """The files that one build has been given. Paths are from the top of its tree."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.present: dict[Path, bytes | None] = {}  # None for a file that is removed
        self._own: dict[Path, bytes | None] = {}

    def give(self, files: Mapping[Path, bytes | None]) -> None:
        """Write these files. A build that is made afresh needs the same again."""
        for path, contents in files.items():
            own = self._root / TREE / path
            self._own.setdefault(path, own.read_bytes() if own.is_file() else None)
            self._write(path, contents)
        self.present |= files

    def take_back(self, paths: Iterable[Path]) -> None:
        """Put back what the build had in place of these files."""
        for path in self.present.keys() & set(paths):
            self._write(path, self._own[path])
            del self.present[path]

    def _write(self, path: Path, contents: bytes | None) -> None:
        for file in (self._root / TREE / path, *self._installed_copies(path)):
            if not file.parent.resolve().is_relative_to(self._root):  # a link leads out of the copy
                continue
            earlier = file.stat() if file.is_file() else None
            file.unlink(missing_ok=True)  # an installer may have linked it to its cache
            if contents is None:
                continue
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents)
            if earlier:
                file.chmod(earlier.st_mode)
            # Python trusts bytecode whose source has the same size, and the same whole second.
            if earlier and file.suffix == ".py" and file.stat().st_mtime < earlier.st_mtime + 1:
                os.utime(file, (earlier.st_mtime + 1, earlier.st_mtime + 1))

    def _installed_copies(self, path: Path) -> Iterator[Path]:
        """Benchmarks that lie within a Python package are imported from where it is installed."""
        for site in self._root.glob(f"{VENV}/lib/*/site-packages"):
            for start in range(len(path.parts) - 1):
                copy = site.joinpath(*path.parts[start:])
                if copy.parent.is_dir():
                    yield copy
