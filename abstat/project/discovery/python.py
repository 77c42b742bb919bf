"""Finding pytest's and asv's benchmarks."""

import re
import shlex
from pathlib import Path

from abstat.project import asv_config
from abstat.project.discovery.found import Found
from abstat.project.discovery.pytest_sources import pytest_sources
from abstat.project.git.files import Files
from abstat.project.suite import PYPROJECT

_COLLECTED = re.compile(r"test_.*\.py|.*_test\.py")  # by default, from a folder
_FOR_BENCHMARKS = re.compile("bench|perf", re.I)
_CONFIGS = (PYPROJECT, "pytest.ini", "setup.cfg", "tox.ini")
_DESELECTED = re.compile(r"-m\b.*\bnot \w*(bench|perf|codspeed)")
_ASV_BENCHMARK = re.compile(r"\bdef (time|timeraw|mem|peakmem|track)_")


def _is_installable(files: Files, folder: Path) -> bool:
    keys = files.toml(folder / PYPROJECT).keys() if files.has(folder / PYPROJECT) else ()
    return files.has(folder / "setup.py") or "project" in keys or "build-system" in keys


def _is_in_a_package(files: Files, path: Path) -> bool:
    return any(_is_installable(files, folder) for folder in path.parents)


def _of_this_project(files: Files, paths: list[Path]) -> list[Path]:
    """Benchmarks must be run from the folder of the package that they measure, if there is one."""
    if _is_installable(files, Path()):
        return paths
    if files.subfolder.parts:
        return []
    return [path for path in paths if not _is_in_a_package(files, path)]


def _argument_for(path: Path) -> Path:
    """A folder of benchmarks, so that new files count. Other tests may import what is absent."""
    if _COLLECTED.fullmatch(path.name):
        for folder in reversed(path.parents):
            if _FOR_BENCHMARKS.search(folder.name):
                return folder
    return path


def find_pytest(files: Files) -> Found | None:
    """Tests that use pytest-benchmark's or pytest-codspeed's fixture or marker."""
    sources = _of_this_project(files, pytest_sources(files))
    if not sources:
        return None
    words = [str(path) for path in dict.fromkeys(map(_argument_for, sources))]
    if any(_DESELECTED.search(files.text(name)) for name in _CONFIGS):
        words += ["-m", ""]
    return Found("pytest", shlex.join(words), sources)


def find_asv(files: Files) -> Found | None:
    """The folder that asv.conf.json names."""
    for config in _of_this_project(files, files.named(asv_config.NAME)):
        folder = asv_config.benchmark_folder(files, config)
        within = [path for path in files.named(r".*\.py") if path.is_relative_to(folder)]
        sources = [path for path in within if _ASV_BENCHMARK.search(files.text(path))]
        if sources:
            return Found("asv", shlex.quote(str(folder)), sources)
    return None
