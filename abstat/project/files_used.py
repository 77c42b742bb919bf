"""The files that each side of a benchmark runs or reads."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from abstat.model.specs import BenchmarkSpec, CommandSpec, HarnessSuiteSpec
from abstat.project.builds import TREE, VENV, Build
from abstat.session import Session

# A word of a command or a kernel. Linux allows 255 bytes in the name of a file.
_POSSIBLE_PATH = re.compile(r"[^\s'\"`;|&<>()$=:]{1,255}")

FilesUsed = Mapping[str, Sequence[set[Path]]]
"""By the name of a benchmark, the files that each side uses."""


def find_files_used(
    specs: Sequence[BenchmarkSpec], builds: Sequence[Build], session: Session
) -> FilesUsed:
    """Trace one run of each command. What is not traced may use any of its build's libraries."""
    commands = [spec for spec in specs if isinstance(spec, CommandSpec)]
    traces = session.footprints(commands)
    libraries_in = functools.cache(shared_libraries)
    used = {}
    for spec in specs:
        if isinstance(spec, HarnessSuiteSpec):
            used[spec.name] = [
                programs_of(spec, side) | libraries_in(build.root)
                for side, build in enumerate(builds)
            ]
            continue
        words = _POSSIBLE_PATH.findall(spec.variants[0].measured_text)
        footprints = traces.get(spec.name, [None] * len(builds))
        sides = []
        for build, footprint in zip(builds, footprints, strict=True):
            # A long trace is cut short, so what the command names is always added.
            paths = {build.folder / word for word in words}
            if footprint:
                paths |= {Path(path) for path in footprint.read}
            else:
                paths |= libraries_in(build.root)
            sides.append({path for path in paths if os.path.isfile(path)})
        used[spec.name] = sides
    return used


def programs_of(spec: HarnessSuiteSpec, side: int) -> set[Path]:
    """The programs that one side runs for a suite's rows, once those are listed."""
    rows = [row.in_harness[side] for row in spec.found]
    return {Path(row.program) for row in rows if row}


def shared_libraries(root: Path) -> set[Path]:
    """The shared libraries anywhere in a build."""
    paths = {*root.glob(f"{TREE}/**/*.so*"), *root.glob(f"{VENV}/**/*.so")}
    return {path for path in paths if path.is_file()}
