"""Finding Go's benchmarks."""

from pathlib import Path

from abstat.project.discovery.found import Found
from abstat.project.git.files import Files


def find_go(files: Files) -> Found | None:
    """Those of this folder's module. `./...` does not reach a module within it."""
    if not files.has("go.mod"):
        return None
    sources = files.containing("func Benchmark", "*_test.go")
    sources = [path for path in sources if files.owner(path, "go.mod") == Path()]
    return Found("go", "./...", sources) if sources else None
