"""The benchmarks that `go test` leaves out, and the code that only those would have run."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from abstat.git.files import is_own
from abstat.tools.go.building import GoBuild
from abstat.tools.harness import BuiltProject
from abstat.tools.protocol import Listing, Unreached

_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.M)
_IMPORTS = re.compile(r"^import\s*(\([^)]*\)|.*)", re.M)
_QUOTED = re.compile(r'"([^"]+)"')
_CONSTRAINT = re.compile(r"^//go:build (.*)", re.M)
_TAG = re.compile(r"[\w.]+")
# No flag can meet these, or they mark a file that is never to be built.
_NOT_FOR_USERS = re.compile(
    r"aix|android|darwin|dragonfly|\w+bsd|illumos|ios|js|linux|plan9|solaris|unix|wasip\d|windows"
    r"|386|amd64|arm\w*|loong64|mips\w*|ppc64\w*|riscv64|s390x|wasm|go1\.\d+|gc|gccgo|ignore"
)


class _Modules:
    """The modules of one revision of the repository."""

    def __init__(self, top: Path) -> None:
        self.folders: dict[str, Path] = {}  # by import path
        self._top = top
        for manifest in self._own(top.rglob("go.mod")):
            if match := _MODULE.search(_text(manifest)):
                self.folders[match[1]] = manifest.parent

    def _own(self, paths: Iterable[Path]) -> list[Path]:
        return sorted(path for path in paths if is_own(path.relative_to(self._top)))

    def files_of(self, module: Path) -> list[Path]:
        """A module's Go files, without those of a module within it."""
        inner = [each for each in self.folders.values() if module in each.parents]
        files = self._own(module.rglob("*.go"))
        return [file for file in files if not any(map(file.is_relative_to, inner))]

    def packages_run_by(self, tests: Iterable[Path]) -> set[Path]:
        """The folders of the repository's packages that some tests are in, or import."""
        packages: set[Path] = set()
        waiting = list(tests)
        while waiting:
            file = waiting.pop()
            for package in {file.parent, *self._imported_by(file)} - packages:
                packages.add(package)
                waiting += _code_in(package)
        return packages

    def _imported_by(self, file: Path) -> list[Path]:
        folders = []
        for path in _QUOTED.findall(" ".join(_IMPORTS.findall(_text(file)))):
            owners = [module for module in self.folders if f"{path}/".startswith(f"{module}/")]
            if module := max(owners, key=len, default=None):
                folders.append(self.folders[module] / os.path.relpath(path, module))
        return folders


def left_out(build: GoBuild, revision: BuiltProject) -> Listing:
    """Files behind a tag, modules within the suite's, and modules that come from an index."""
    modules = _Modules(revision.top)
    measured = set(map(Path, build.used("own", "cgo")))
    skipped = {}
    unreached = {}

    def leave_out(place: Path, why: str, tests: Iterable[Path]) -> None:
        name = os.path.relpath(place, revision.folder)
        skipped[name] = why
        packages = modules.packages_run_by(tests) - measured
        files = [file for package in packages for file in _code_in(package)]
        unreached[name] = Unreached(why=why, files=files)

    for file in filter(_has_benchmarks, build.ignored_files):
        tests = [file] if _needs_a_tag(file) else []
        leave_out(file, "its build constraint is not met; see go's -tags", tests)

    built = {Path(program.directory) for program in build.programs}
    for module, folder in modules.folders.items():
        files = modules.files_of(folder)
        if module in build.used("release"):
            why = "the benchmarks use its release, and not this copy; add a replace to their go.mod"
            code = [file for file in files if not _is_test(file)]
            unreached[module] = Unreached(why=why, files=code)
        is_within = revision.folder in folder.parents and not build.flags.names_one_package
        if is_within and not any(file.parent in built for file in files):
            tests = [file for file in files if file not in build.ignored_files]
            if tests := list(filter(_has_benchmarks, tests)):
                leave_out(folder, "it is a module of its own; add it to go.work", tests)
    return Listing(skipped=skipped, unreached=unreached)


def _text(file: Path) -> str:
    return file.read_text(errors="replace")


def _is_test(file: Path) -> bool:
    return file.name.endswith("_test.go")


def _has_benchmarks(file: Path) -> bool:
    return _is_test(file) and "func Benchmark" in _text(file)


def _code_in(package: Path) -> list[Path]:
    return [file for file in package.glob("*.go") if not _is_test(file)]


def _needs_a_tag(file: Path) -> bool:
    tags = _TAG.findall(" ".join(_CONSTRAINT.findall(_text(file))))
    return not all(map(_NOT_FOR_USERS.fullmatch, tags))
