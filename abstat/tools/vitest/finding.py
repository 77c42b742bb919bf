"""Finding vitest's benchmarks."""

import re
import shlex
from pathlib import Path

from abstat.git.files import Files, nested
from abstat.tools.javascript_imports import SOURCES
from abstat.tools.javascript_manifests import dependencies_of, manifest_in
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
    if not files.has("package.json") or not any(
        "vitest" in dependencies_of(manifest_in(everything, folder)) for folder in folders
    ):
        return None
    mentioning = files.containing("bench", *SOURCES)
    sources = [path for path in mentioning if _uses_bench(path.name, files.text(path))]
    if not sources:
        return None
    words = []
    for script in map(str, nested(manifest_in(files, Path()), "scripts").values()):
        if re.search(r"\bvitest\b.* bench\b", script) and (config := _CONFIG.search(script)):
            words = ["--config", config[1]]
    return Found(value=shlex.join(words), sources=sources)


def _uses_bench(name: str, text: str) -> bool:
    if _IMPORTS_BENCH.search(text) or (_TAKES_BENCH.search(text) and "vitest" in text):
        return True
    is_named_so = re.fullmatch(_BENCHMARK_FILE, name)  # `bench` may be a global
    return bool(is_named_so and _USES_BENCH.search(text) and not _HAS_ITS_OWN_BENCH.search(text))
