"""Did two revisions build to the same thing? Then any difference between them is noise."""

import filecmp
import os
import re
from collections.abc import Sequence
from pathlib import Path

from abstat.model.specs import BenchmarkSpec
from abstat.project.builds import Build, files_in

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
    products: set[Path] = set()
    for build in builds:
        products |= files_in(build.tree) - build.sources
    subfolder = baseline.folder.relative_to(baseline.tree)
    for spec in specs:
        words = words_of(spec.variants[0].text)
        if not words:
            return False
        program = Path(os.path.normpath(subfolder / words[0]))
        if program not in products:
            return False
    return all(is_same_in_both(builds, path) for path in products)
