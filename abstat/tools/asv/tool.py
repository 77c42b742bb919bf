"""Finding asv's benchmarks, and what they need installed."""

import re
import shlex
from pathlib import Path

from abstat.git.files import Files
from abstat.tools.asv import config
from abstat.tools.protocol import Found, PythonTool
from abstat.tools.python_projects import of_this_project

_BENCHMARK = re.compile(r"\bdef (time|timeraw|mem|peakmem|track)_")


class Asv(PythonTool):
    """The key `asv`: a folder of benchmarks."""

    title = "asv"
    fresh_input = "a setup method, and number = 1"
    packages_file = config.NAME

    def find(self, files: Files, *, has_build: bool) -> Found | None:
        """The folder that asv.conf.json names."""
        for file in of_this_project(files, files.named(config.NAME)):
            folder = config.benchmark_folder(files, file)
            within = [path for path in files.named(r".*\.py") if path.is_relative_to(folder)]
            sources = [path for path in within if _BENCHMARK.search(files.text(path))]
            if sources:
                return Found(value=shlex.quote(str(folder)), sources=sources)
        return None

    def named_paths(self, text: str) -> list[Path]:
        return [Path(word) for word in shlex.split(text)]

    def runner_packages(self, text: str, folder: Path) -> list[str]:
        sources = (folder / text).rglob("*.py")
        is_imported = any(b"asv_runner" in source.read_bytes() for source in sources)
        return ["asv_runner"] if is_imported else []

    def packages_in(self, files: Files, path: Path) -> list[str]:
        return config.requirements(files, path)
