"""Finding vitest's benchmarks."""

import re
import shlex
from pathlib import Path

from abstat.git.files import Files, nested
from abstat.tools.javascript_imports import SOURCES
from abstat.tools.javascript_manifests import MANIFEST, dependencies_of, manifest_in
from abstat.tools.protocol import Found

_BENCHMARK_FILE = r".*\.bench(mark)?\.[cm]?[jt]sx?"
_USES_BENCH = re.compile(r"(?<![.\w])bench[(.]")
_IMPORTS_BENCH = re.compile(r"""import\s*\{[^}]*\bbench\b[^}]*\}\s*from\s*["']vitest["']""")
_TAKES_BENCH = re.compile(r"\(\s*\{[^{}]*\bbench\b[^{}]*\}\s*\)\s*=>")  # from a test's context
_HAS_ITS_OWN_BENCH = re.compile(r"(\{[^{}]*\bbench\b[^{}]*\}\s*(from|=)|(const|let|var) bench\b)")
_CONFIG = re.compile(r"\bvitest\b[^&|;]*\s(?:--config|-c)[ =](\S+)")


def find_benchmarks(files: Files) -> Found | None:
    """Files that use vitest's `bench`, in a project or a workspace that depends on vitest."""
    everything = Files(files.repository, Path(), files.revision)
    folders = [files.subfolder, *files.subfolder.parents]
    if not files.has(MANIFEST) or not any(
        "vitest" in dependencies_of(manifest_in(everything, folder)) for folder in folders
    ):
        return None
    mentioning = files.containing("bench", *SOURCES)
    sources = [path for path in mentioning if _uses_bench(path.name, files.text(path))]
    scripts = _bench_scripts(files, Path())
    # A package with such a script of its own may have paths that hold only in its folder.
    is_left_to_packages = not scripts and all(
        _bench_scripts(files, files.owner(source, MANIFEST)) for source in sources
    )
    if not sources or is_left_to_packages:
        return None
    words = []
    for config in filter(None, map(_CONFIG.search, scripts)):
        words = ["--config", config[1]]
    return Found(value=shlex.join(words), sources=sources)


def _bench_scripts(files: Files, folder: Path) -> list[str]:
    """The scripts of a package that run `vitest bench`."""
    scripts = map(str, nested(manifest_in(files, folder), "scripts").values())
    return [script for script in scripts if re.search(r"\bvitest\b.* bench\b", script)]


def _uses_bench(name: str, text: str) -> bool:
    if _IMPORTS_BENCH.search(text) or (_TAKES_BENCH.search(text) and "vitest" in text):
        return True
    is_named_so = re.fullmatch(_BENCHMARK_FILE, name)  # `bench` may be a global
    return bool(is_named_so and _USES_BENCH.search(text) and not _HAS_ITS_OWN_BENCH.search(text))
