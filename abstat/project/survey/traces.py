"""What each row touches. A row is traced at most once, when that is first asked."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from abstat.machine.footprint import Footprints
from abstat.machine.processes import Watchlist
from abstat.model.specs import BenchmarkSpec
from abstat.project.building.builds import TREE, VENV, Build
from abstat.project.survey.kept import traces_of
from abstat.session import Session

# A word of a command or a kernel. Linux allows 255 bytes in the name of a file.
_POSSIBLE_PATH = re.compile(r"[^\s'\"`;|&<>()$=:]{1,255}")

FilesUsed = Mapping[str, Sequence[set[Path]]]
"""By the name of a spec, the files that each side uses."""


class Traces:
    """The traced runs of one check."""

    def __init__(self, builds: Sequence[Build], session: Session) -> None:
        self._builds = builds
        self._session = session
        self._by_spec: dict[str, Mapping[str, Footprints]] = {}
        self._libraries_in = functools.cache(_shared_libraries)

    def of(
        self, spec: BenchmarkSpec, watchlist: Watchlist | None = None
    ) -> Mapping[str, Footprints]:
        """The footprints of each of a spec's rows. There are none if its traced run failed."""
        if spec.name not in self._by_spec:
            watchlist = watchlist or Watchlist()
            self._by_spec[spec.name] = traces_of(spec, watchlist, self._builds[0], self._session)
        return self._by_spec[spec.name]

    def afresh(self, spec: BenchmarkSpec, watchlist: Watchlist) -> Mapping[str, Footprints]:
        """The footprints of another traced run, which are not kept."""
        return self._session.trace(spec, watchlist)

    def so_far(self) -> dict[str, Footprints]:
        """The footprints of all the rows that have been traced."""
        return {name: own for rows in self._by_spec.values() for name, own in rows.items()}

    def files_used(self, spec: BenchmarkSpec) -> list[set[Path]]:
        """The files that each side runs or reads. An untraced side may use any built library."""
        footprints = None
        if not spec.tool and spec.mode != "kernels":
            footprints = self.of(spec).get(spec.name)
        sides = []
        for side, build in enumerate(self._builds):
            # A long trace is cut short, so what the benchmark names is always added.
            paths = programs_of(spec, side) or named_files(spec, build)
            if footprints and (footprint := footprints[side]):
                paths |= {Path(path) for path in footprint.read if os.path.isfile(path)}
            else:
                paths |= self._libraries_in(build.root)
            sides.append(paths)
        return sides


def named_files(spec: BenchmarkSpec, build: Build) -> set[Path]:
    """The files that the text of a command or a kernel names."""
    words = _POSSIBLE_PATH.findall(spec.variants[0].measured_text)
    return {build.folder / word for word in words if os.path.isfile(build.folder / word)}


def programs_of(spec: BenchmarkSpec, side: int) -> set[Path]:
    """The programs that one side runs for a harness's rows."""
    rows = [row.sides[side] for row in spec.found]
    return {Path(row.program) for row in rows if row and row.program}


def _shared_libraries(root: Path) -> set[Path]:
    paths = {*root.glob(f"{TREE}/**/*.so*"), *root.glob(f"{VENV}/**/*.so")}
    return {path for path in paths if path.is_file()}
