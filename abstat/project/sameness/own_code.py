"""Refusing a benchmark whose text shows that both sides would run one copy of the code."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from abstat.errors import AbstatError
from abstat.measure import shell
from abstat.measure.hooks import environment
from abstat.measure.kernels.sources import language_of, reference
from abstat.model.specs import BenchmarkSpec, CommandVariant, VariantSpec, WorkerVariant
from abstat.project.building.builds import Build
from abstat.project.sameness.twins import Twins
from abstat.tools.known import tool_for

_WORD = re.compile(r"[^\s'\"`;|&<>()$=]+")  # of a command, whatever the shell's syntax around it
_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
# These find the code to run in the current folder, without being told where.
_RUNNER = re.compile(
    rf"{_PYTHON.pattern}|pytest|tox|uv|poetry|make|ninja|cmake|ctest|cargo|go|node|npm|npx|yarn|"
    r"pnpm|bun|deno|java|mvn|gradle|sbt|dotnet|ruby|bundle|perl|php|lua|julia|Rscript|mix|zig|swift"
)
SCRIPT = re.compile(r".*\.(sh|bash|py|pl|rb|[mc]?js|ts|php|lua|jl|R|awk|sed|sql|jar|tcl|wasm)")
# Many projects have modules of these names, so finding another's says nothing.
_COMMON_MODULES = {
    "setup",
    "conftest",
    "test",
    "tests",
    "docs",
    "examples",
    "benchmarks",
    "scripts",
}
_PRINT_ORIGINS = """
import importlib.util, sys
sys.path[0] = sys.argv[1]
for name in sys.argv[2:]:
    spec = importlib.util.find_spec(name)
    print(name, spec.origin if spec and spec.origin else "")
"""
EXTERNAL_HINT = "If that is meant, set external = true for it."


def check_own_code(spec: BenchmarkSpec, builds: Sequence[Build], repository_top: Path) -> None:
    """Raise if a benchmark's text shows that both sides would run the very same files."""
    variant = spec.variants[-1]
    if tool_for(spec.tool).interpreter == "node":
        _check_node_modules(spec.name, variant, builds[-1], repository_top)
    elif isinstance(variant, WorkerVariant):
        _check_kernel_or_suite(spec.name, variant, builds[-1])
        if language_of(variant.text) == "javascript":
            _check_node_modules(spec.name, variant, builds[-1], repository_top)
    elif isinstance(variant, CommandVariant):
        _check_command(spec.name, variant, builds, repository_top)


def _check_kernel_or_suite(name: str, variant: WorkerVariant, build: Build) -> None:
    if language_of(variant.text) == "python":
        # Its own file may lie anywhere, so long as what it imports is the revision's.
        python = sys.executable
        if variant.python:
            python = shell.split(variant.python, "python")[0]
        _check_imports(name, build, python, build.folder, environment(variant))
        return
    source, _ = reference(variant.text) or ("", "")
    if os.path.isabs(source):
        raise AbstatError(f"{name}: both revisions would load the same {source}. {EXTERNAL_HINT}")


def _check_node_modules(
    name: str, variant: VariantSpec, build: Build, repository_top: Path
) -> None:
    """Refuse a folder in which Node looks, outside the build, if it leads to the working tree."""
    node_path = environment(variant).get("NODE_PATH", "")
    folders = [build.folder / entry for entry in node_path.split(os.pathsep) if entry]
    folders += [parent / "node_modules" for parent in build.root.parents]
    for folder in folders:
        for package in (*folder.glob("*"), *folder.glob("@*/*")):
            path = package.resolve()
            is_installed = "node_modules" in path.parts or path.is_relative_to(build.root)
            if path.is_relative_to(repository_top) and not is_installed:
                raise AbstatError(
                    f"{name}: both revisions could load the same code, {path}, through {folder}. "
                    f"Unset NODE_PATH, or keep the builds outside the project. {EXTERNAL_HINT}"
                )


def _check_command(
    name: str, variant: CommandVariant, builds: Sequence[Build], repository_top: Path
) -> None:
    build = builds[-1]
    env = environment(variant)
    words = _WORD.findall(variant.measured_text)
    programs = _programs_among(words, env, build.folder)
    shared = {}  # the programs that are the same for both sides, and run nothing of theirs
    for word, path in programs.items():
        if _PYTHON.fullmatch(path.name):
            _check_imports(name, build, str(path), _first_import_folder(words, build), env)
        if not _RUNNER.fullmatch(path.name) and not path.is_relative_to(build.root):
            shared[word] = path
    for word, path in shared.items():
        hides_projects_own = word == words[0] and (build.folder / word).is_file()
        if hides_projects_own or path.is_relative_to(repository_top):
            raise AbstatError(
                f"{name}: both revisions would run the same code, {path}. Give its path "
                f"within the project, as in ./{path.name}. {EXTERNAL_HINT}"
            )
    if not programs or len(shared) < len(programs):
        return
    arguments = list(words)
    if variant.input:
        arguments.append(variant.input)
    if not any(_bears_on_result(argument, builds) for argument in arguments):
        program = next(iter(shared.values()))
        raise AbstatError(
            f"{name}: both revisions would run the same code, {program}, "
            f"and nothing of their own. {EXTERNAL_HINT}"
        )


def _programs_among(words: Sequence[str], env: Mapping[str, str], folder: Path) -> dict[str, Path]:
    """The path of each word that names a program."""
    programs = {}
    for word in words:
        path = shell.locate(word, env, str(folder))
        if path and os.path.isfile(path) and os.access(path, os.X_OK):
            programs[word] = Path(path)
    return programs


def _bears_on_result(word: str, builds: Sequence[Build]) -> bool:
    """True if a word of a command names a file of the revision's that is run, or that differs."""
    build = builds[-1]
    path = Path(os.path.normpath(build.folder / word))
    if not path.is_relative_to(build.tree) or not path.resolve().is_relative_to(build.root):
        return False
    if not path.is_file():
        return "/" in word and not path.exists()  # a hook may make it
    if os.access(path, os.X_OK) or SCRIPT.fullmatch(word):
        return True
    return not Twins(builds).are_alike(path.relative_to(build.root))


def _first_import_folder(words: Sequence[str], build: Build) -> Path:
    """The folder that Python puts first on sys.path, when it is run with these words."""
    scripts = [word for word in words if word.endswith(".py")]
    if scripts and "-m" not in words:
        return (build.folder / scripts[0]).parent
    return build.folder


def _own_modules(folder: Path) -> list[str]:
    """The names of the top-level modules and packages that a project defines."""
    names = set()
    for pattern in ("*.py", "src/*.py", "*/__init__.py", "src/*/__init__.py"):
        for path in folder.glob(pattern):
            is_package = path.stem == "__init__"
            names.add(path.parent.name if is_package else path.stem)
    names -= _COMMON_MODULES | sys.stdlib_module_names
    return sorted(name for name in names if name.isidentifier())


def _check_imports(
    name: str, build: Build, python: str, first_folder: Path, env: Mapping[str, str]
) -> None:
    """Raise if this Python finds one of the project's modules outside the build."""
    modules = _own_modules(build.folder)
    if not modules:
        return
    done = subprocess.run(
        [python, "-c", _PRINT_ORIGINS, first_folder, *modules],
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
                f"sets up for each revision. {EXTERNAL_HINT}"
            )
