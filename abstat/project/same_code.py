"""Does a benchmark really run each revision's own code?"""

import filecmp
import functools
import os
import re
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from abstat.errors import AbstatError
from abstat.measure import shell
from abstat.measure.hooks import environment
from abstat.measure.kernels.sources import reference
from abstat.model.specs import BenchmarkSpec, CommandSpec, CommandVariant, PythonVariant
from abstat.project.builds import Build, files_in
from abstat.project.layouts.links import is_binary
from abstat.session import Session

_WORD = re.compile(r"[^\s'\"`;|&<>()$=]+")
_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
# These find the code to run in the current folder, without being told where.
_RUNNER = re.compile(
    rf"{_PYTHON.pattern}|pytest|tox|uv|poetry|make|ninja|cmake|ctest|cargo|go|node|npm|npx|yarn|"
    r"pnpm|bun|deno|java|mvn|gradle|sbt|dotnet|ruby|bundle|perl|php|lua|julia|Rscript|mix|zig|swift"
)
_SCRIPT = re.compile(r".*\.(sh|bash|py|pl|rb|[mc]?js|ts|php|lua|jl|R|awk|sed|sql|jar|tcl|wasm)")
_NOT_THE_PRODUCT = {
    "setup",
    "conftest",
    "test",
    "tests",
    "docs",
    "examples",
    "benchmarks",
    "scripts",
}
_WHERE_FROM = """
import importlib.util, sys
sys.path[0] = sys.argv[1]
for name in sys.argv[2:]:
    spec = importlib.util.find_spec(name)
    print(name, spec.origin if spec and spec.origin else "")
"""
_EXTERNAL = "If that is meant, set external = true for it."


def _same_file(builds: Sequence[Build], path: Path) -> bool:
    a, b = (build.tree / path for build in builds)
    if a.is_symlink() or b.is_symlink():
        return a.is_symlink() and b.is_symlink() and a.readlink() == b.readlink()
    return a.is_file() and b.is_file() and filecmp.cmp(a, b, shallow=False)


def _own_modules(folder: Path) -> list[str]:
    patterns = ("*.py", "src/*.py", "*/__init__.py", "src/*/__init__.py")
    paths = (path for pattern in patterns for path in folder.glob(pattern))
    names = {path.parent.name if path.stem == "__init__" else path.stem for path in paths}
    return sorted(filter(str.isidentifier, names - _NOT_THE_PRODUCT - sys.stdlib_module_names))


def _check_imports(
    name: str, build: Build, python: str, script: str | None, env: Mapping[str, str]
) -> None:
    if not (modules := _own_modules(build.folder)):
        return
    first_on_path = (build.folder / script).parent if script else build.folder
    done = subprocess.run(
        [python, "-c", _WHERE_FROM, first_on_path, *modules],
        cwd=build.folder,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    for line in os.fsdecode(done.stdout).splitlines():
        module, _, origin = line.partition(" ")
        if os.path.isabs(origin) and not Path(origin).resolve().is_relative_to(build.root):
            raise AbstatError(
                f"{name}: both revisions would import the same code, {module} from {origin}. "
                "Remove that editable install or PYTHONPATH, or use the `python` that abstat "
                f"sets up for each revision. {_EXTERNAL}"
            )


def _differs_or_runs(word: str, builds: Sequence[Build]) -> bool:
    """True if this word of a command names something in the revision that bears on the result."""
    path = Path(os.path.normpath(builds[-1].folder / word))
    if not path.is_relative_to(builds[-1].tree) or not path.resolve().is_relative_to(
        builds[-1].root
    ):
        return False
    if not path.is_file():
        return "/" in word and not path.exists()  # a hook may make it
    relative = path.relative_to(builds[-1].tree)
    return (
        os.access(path, os.X_OK)
        or bool(_SCRIPT.fullmatch(word))
        or not _same_file(builds, relative)
    )


def check_own_code(spec: BenchmarkSpec, builds: Sequence[Build], top: Path) -> None:
    """Raise if both sides of this benchmark would run the very same files."""
    build, variant = builds[-1], spec.variants[-1]
    env, folder = environment(variant), str(build.folder)
    if isinstance(variant, PythonVariant):
        source, _ = reference(variant.text) or ("", "")
        if os.path.isabs(source) and not source.endswith(".py"):
            raise AbstatError(
                f"{spec.name}: both revisions would load the same {source}. {_EXTERNAL}"
            )
        python = shell.split(variant.python, "python")[0] if variant.python else sys.executable
        return _check_imports(spec.name, build, python, None, env)

    assert isinstance(variant, CommandVariant)
    words = _WORD.findall(variant.text)
    programs = {word: shell.locate(word, env, folder) for word in words}
    found = {
        w: Path(p) for w, p in programs.items() if p and os.path.isfile(p) and os.access(p, os.X_OK)
    }
    runners = [word for word, path in found.items() if _RUNNER.fullmatch(path.name)]
    for word in runners:
        if _PYTHON.fullmatch(found[word].name):
            script = next((word for word in words if word.endswith(".py")), None)
            _check_imports(
                spec.name, build, str(found[word]), None if "-m" in words else script, env
            )
    outside = {
        w: p for w, p in found.items() if w not in runners and not p.is_relative_to(build.root)
    }
    for word, path in outside.items():
        shadowed = word == words[0] and (build.folder / word).is_file()
        if shadowed or path.is_relative_to(top):
            raise AbstatError(
                f"{spec.name}: both revisions would run the same code, {path}. Give its path "
                f"within the project, as in ./{path.name}. {_EXTERNAL}"
            )
    inside = any(word not in outside for word in found)
    if (
        outside
        and not inside
        and not any(_differs_or_runs(w, builds) for w in [*words, variant.input or "."])
    ):
        raise AbstatError(
            f"{spec.name}: both revisions would run the same code, {next(iter(outside.values()))}, "
            f"and nothing of their own. {_EXTERNAL}"
        )


def files_used(
    specs: Sequence[BenchmarkSpec], builds: Sequence[Build], session: Session
) -> dict[str, list[set[Path]]]:
    """The files that each side of each benchmark touches; or, untraced, those that it may."""
    traced = session.footprints([spec for spec in specs if isinstance(spec, CommandSpec)])
    libraries = functools.cache(
        lambda root: {*root.glob("tree/**/*.so*"), *root.glob("venv/**/*.so")}
    )
    used: dict[str, list[set[Path]]] = {}
    for spec in specs:
        used[spec.name] = []
        for build, footprint in zip(
            builds, traced.get(spec.name, [None] * len(builds)), strict=True
        ):
            # A long trace is cut short, so what the command names is always added.
            files = {
                build.folder / word
                for word in re.findall(r"[^\s'\"`;|&<>()$=:]{1,255}", spec.variants[0].text)
            }
            files |= set(map(Path, footprint.read)) if footprint else libraries(build.root)
            used[spec.name].append({file for file in files if os.path.isfile(file)})
    return used


def check_own_products(
    name: str, used: Sequence[Collection[Path]], builds: Sequence[Build], built_by: float
) -> None:
    """Raise if both sides run a program that a build wrote, which can be only one side's."""
    for path in sorted({file.resolve() for file in used[0]} & {file.resolve() for file in used[1]}):
        is_program = os.access(path, os.X_OK) or _SCRIPT.fullmatch(path.name) or is_binary(path)
        if is_program and min(build.began for build in builds) <= path.stat().st_ctime <= built_by:
            raise AbstatError(
                f"{name}: both revisions would run the same code, {path}, which one of the builds "
                "wrote. Make the build write inside the project; for cargo, remove target-dir or "
                f"set CARGO_TARGET_DIR=target. {_EXTERNAL}"
            )


def are_identical(specs: Sequence[BenchmarkSpec], builds: Sequence[Build]) -> bool:
    """True if the sources are the same, or the benchmarks run only products that are."""
    if all(_same_file(builds, path) for path in builds[0].sources | builds[1].sources):
        return True
    products = {path for build in builds for path in files_in(build.tree) - build.sources}
    subfolder = builds[0].folder.relative_to(builds[0].tree)
    programs = (_WORD.findall(spec.variants[0].text)[:1] for spec in specs)
    return all(
        words and Path(os.path.normpath(subfolder / words[0])) in products for words in programs
    ) and all(_same_file(builds, path) for path in products)
