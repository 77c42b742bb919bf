"""Finding Go's benchmarks."""

from pathlib import Path

from abstat.project.discovery.found import Found
from abstat.project.git.files import Files


def find_go(files: Files) -> Found | None:
    """Those of this folder's module. `./...` does not reach a module within it."""
    if not files.has("go.mod"):
        return None
    mentioning = files.containing("func Benchmark", "*_test.go")
    modules = {path: files.owner(path, "go.mod") for path in mentioning}
    sources = [path for path, module in modules.items() if module == Path()]
    elsewhere = sorted(set(modules.values()) - {Path()})
    return Found("go", "./...", sources, elsewhere=elsewhere) if sources else None
