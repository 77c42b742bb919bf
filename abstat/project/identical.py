"""Did two revisions build to the same thing? Then any difference between them is noise."""

import filecmp
import os
import re
from collections.abc import Sequence
from pathlib import Path

from abstat.machine.elf import is_binary
from abstat.model.specs import BenchmarkSpec, HarnessSuiteSpec
from abstat.project.builds import Build, files_in
from abstat.project.files_used import programs_of, shared_libraries
from abstat.tools.known import harnesses

_WORD = re.compile(r"[^\s'\"`;|&<>()$=]+")


def words_of(command: str) -> list[str]:
    """The parts of a command that may name files, whatever the shell's syntax around them."""
    return _WORD.findall(command)


def is_same_in_both(builds: Sequence[Build], path: Path) -> bool:
    """True if both trees have the same file, or the same symbolic link, at this path."""
    old, new = (build.tree / path for build in builds)
    if old.is_symlink() or new.is_symlink():
        return old.is_symlink() and new.is_symlink() and old.readlink() == new.readlink()
    return old.is_file() and new.is_file() and filecmp.cmp(old, new, shallow=False)


def are_identical(specs: Sequence[BenchmarkSpec], builds: Sequence[Build]) -> bool:
    """True if the sources are the same, or the benchmarks run only products that are."""
    baseline, candidate = builds
    if all(is_same_in_both(builds, path) for path in baseline.sources | candidate.sources):
        return True
    suites = [spec for spec in specs if isinstance(spec, HarnessSuiteSpec)]
    others = [spec for spec in specs if not isinstance(spec, HarnessSuiteSpec)]
    if not specs or not all(_has_same_programs(suite, builds) for suite in suites):
        return False
    return not others or _run_same_products(others, builds)


def _has_same_programs(spec: HarnessSuiteSpec, builds: Sequence[Build]) -> bool:
    """True if each row's program is the same on both sides, and so are the builds' libraries."""
    if harnesses()[spec.tool].interpreter or len(spec.variants) < len(builds):
        return False
    paths = set()
    for side, build in enumerate(builds):
        programs = programs_of(spec, side)
        if not all(map(is_binary, programs)):  # a script may run anything
            return False
        for path in programs | shared_libraries(build.root):
            real_path = path.resolve()
            if not real_path.is_relative_to(build.tree):
                return False
            paths.add(real_path.relative_to(build.tree))
    return all(is_same_in_both(builds, path) for path in paths)


def _run_same_products(specs: Sequence[BenchmarkSpec], builds: Sequence[Build]) -> bool:
    baseline = builds[0]
    products: set[Path] = set()
    for build in builds:
        products |= files_in(build.tree) - build.sources
    subfolder = baseline.folder.relative_to(baseline.tree)
    for spec in specs:
        words = words_of(spec.variants[0].measured_text)
        if not words:
            return False
        program = Path(os.path.normpath(subfolder / words[0]))
        if program not in products:
            return False
    return all(is_same_in_both(builds, path) for path in products)
