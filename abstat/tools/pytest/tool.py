"""Finding pytest's benchmarks, and what they need installed."""

import re
import shlex
from pathlib import Path

from abstat.git.files import Files
from abstat.tools.protocol import Found, PythonTool
from abstat.tools.pytest.sources import pytest_sources
from abstat.tools.python_projects import PYPROJECT, of_this_project

_COLLECTED = re.compile(r"test_.*\.py|.*_test\.py")  # by default, from a folder
_FOR_BENCHMARKS = re.compile("bench|perf", re.I)
_CONFIGS = (PYPROJECT, "pytest.ini", "setup.cfg", "tox.ini")
_EVERY_MARKER = ("-m", "")
_DESELECTED = re.compile(r"-m\b.*\bnot \w*(bench|perf|codspeed)")


class Pytest(PythonTool):
    """The key `pytest`: arguments of pytest."""

    title = "pytest"
    settings_table = "pytest"
    fresh_input = "benchmark.pedantic(target, setup=...)"

    def find(self, files: Files, *, has_build: bool) -> Found | None:
        """Tests that use pytest-benchmark's or pytest-codspeed's fixture or marker."""
        sources = of_this_project(files, pytest_sources(files))
        if not sources:
            return None
        words = [str(path) for path in dict.fromkeys(map(_argument_for, sources))]
        if any(_DESELECTED.search(files.text(name)) for name in _CONFIGS):
            words += _EVERY_MARKER
        return Found(value=shlex.join(words), sources=sources)

    def text_for_either(self, own: str, other: str, folder: Path) -> str:
        """The paths of both, as far as the folder has them, and then the flags."""
        words = [*shlex.split(own), *shlex.split(other)]
        paths = [word for word in dict.fromkeys(words) if word and (folder / word).exists()]
        return shlex.join([*paths, *(_EVERY_MARKER if _EVERY_MARKER[0] in words else [])])

    def named_paths(self, text: str) -> list[Path]:
        return [Path(word.partition("::")[0]) for word in shlex.split(text) if word]

    def runner_packages(self, text: str, folder: Path) -> list[str]:
        return ["pytest"]

    def test_sources(self, files: Files) -> list[Path]:
        return pytest_sources(files)


def _argument_for(path: Path) -> Path:
    """A folder of benchmarks, so that new files count. Other tests may import what is absent."""
    if _COLLECTED.fullmatch(path.name):
        for folder in reversed(path.parents):
            if _FOR_BENCHMARKS.search(folder.name):
                return folder
    return path
