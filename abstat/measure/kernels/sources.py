"""From a kernel's or a suite's description to the worker that runs it, and what that must load."""

import ast
import keyword
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from abstat import workers
from abstat.errors import AbstatError
from abstat.measure import shell
from abstat.measure.failures import tail
from abstat.measure.hooks import environment
from abstat.measure.kernels import javascript
from abstat.model.specs import KernelVariant, WorkerVariant
from abstat.tools.known import tool_for
from abstat.tools.protocol import NodeTool

Language = Literal["python", "c", "javascript"]

DEFAULT_CFLAGS = "-O2"
# Every function starts a cache line, so code added elsewhere does not move it within one.
_LIBRARY_FLAGS = ("-shared", "-fPIC", "-falign-functions=64", "-fno-semantic-interposition")
_WORKERS = Path(workers.__file__).parent
# abstat's folder gets another name, since the project that is measured may have an abstat too.
# json comes first, while no file in the project's folder can stand in for a module that it needs.
IMPORT_WORKERS = (
    "import sys; here = sys.path.pop(0); import json; "
    "package = sys.modules['_abstat_worker'] = type(sys)('_abstat_worker'); "
    f"package.__path__ = [{str(_WORKERS.parent)!a}]; "
)
START_PYTHON_WORKER = (
    f"{IMPORT_WORKERS}from _abstat_worker.workers.main import main; "
    "sys.path.insert(0, here); main()"
)
_REFERENCE = re.compile(r"(.+):((?:[^\W\d]|\$)[\w.$]*)")
_MODULE = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")
_FILES: dict[Language, re.Pattern[str]] = {
    "python": re.compile(r".+\.py"),
    "c": re.compile(r".+\.(c|dylib|so(\.\d+)*)"),
    "javascript": re.compile(r".+\.([cm]?[jt]s|tsx)"),
}


@dataclass(frozen=True)
class Program:
    """How to start one variant's workers."""

    argv: tuple[str, ...]
    load: Mapping[str, object]  # the fields of the `load` request
    is_compiled: bool = False  # so it is profiled from outside, by its symbols
    library: str | None = None  # that was built here

    def argv_for(self, draw: int, *, is_profiled: bool) -> tuple[str, ...]:
        """The command for a life with this draw."""
        if self.argv[-1] == javascript.WORKER:
            return javascript.for_life(self.argv, draw, is_profiled=is_profiled)
        return self.argv

    def next_load(self) -> Mapping[str, object]:
        """The `load` request for a new worker, which gets its own copy of a library built here."""
        if self.library is None:
            return self.load
        # The copy lies in other physical pages, which is part of a layout's luck.
        copy = f"{self.library}.copy"
        Path(copy).unlink(missing_ok=True)
        shutil.copy(self.library, copy)
        return {**self.load, "source": copy}


def _language_of_file(path: str) -> Language | None:
    for language, pattern in _FILES.items():
        if pattern.fullmatch(path):
            return language
    return None


def reference(text: str) -> tuple[str, str] | None:
    """The file or module and the function that `text` names, unless it is a statement."""
    match = _REFERENCE.fullmatch(text)
    if match is None:
        return None
    source, function = match.groups()
    is_module = _MODULE.fullmatch(source) and not keyword.iskeyword(source)
    if is_module or _language_of_file(source):
        return source, function
    return None


def language_of(text: str) -> Language:
    """The language of a kernel. A compiled library counts as C."""
    source, _ = reference(text) or ("", "")
    return _language_of_file(source) or "python"


def is_c_source(text: str) -> bool:
    """Whether a kernel is in a file that abstat must compile."""
    source, _ = reference(text) or ("", "")
    return source.endswith(".c")


def prepare_suite(variant: WorkerVariant, key: str, folder: Path, *, is_listed: bool) -> Program:
    """The worker for a variant of a tool's suite. `folder` is the variant's own scratch."""
    load = {"kind": "suite", "tool": key, "source": variant.text, "folder": str(folder)}
    tool = tool_for(key)
    if not isinstance(tool, NodeTool):
        return Program(_python_worker(variant), load)
    if not shell.locate("node", environment(variant), variant.directory):
        raise AbstatError(f"`{key}` needs Node.js, as `node` on the PATH")
    flags = (*javascript.FLAGS, *javascript.FLAGS_FOR_RECORDINGS)
    fields = {
        **javascript.places_of_suite(variant, key),
        **tool.load_fields(variant.text, Path(variant.directory).resolve()),
        "records": not is_listed,
    }
    return Program((*_found(["node"], variant), *flags, javascript.WORKER), {**load, **fields})


def prepare(kernel: KernelVariant, folder: Path) -> Program:
    """Check a kernel, compile it into `folder` if it is C, and choose its worker."""
    _check_language(kernel)
    named = reference(kernel.text)
    if named is None:
        return _statement(kernel)
    source, function = named
    language = _language_of_file(source)
    if language is None:
        return _python_program(kernel, kind="module", source=source, function=function)
    path = os.path.abspath(os.path.join(kernel.directory, source))
    if not os.path.isfile(path):
        raise AbstatError(f"{source}: no such file")
    if language == "c":
        return _c_program(kernel, path, function, folder)
    if language == "javascript":
        return _javascript_program(kernel, path, function, folder)
    return _python_program(kernel, kind="file", source=path, function=function)


def _check_language(kernel: KernelVariant) -> None:
    """Refuse a function in a file that no worker loads, which would be taken for Python."""
    match = _REFERENCE.fullmatch(kernel.text)
    if match is None or _language_of_file(match[1]):
        return
    if os.path.isfile(os.path.join(kernel.directory, match[1])) and "." in match[1]:
        raise AbstatError(
            f"{match[1]}: a kernel must be in Python, JavaScript, TypeScript or C, or in a shared "
            "library; compile it to one of those first"
        )


def _found(command: list[str], variant: WorkerVariant) -> tuple[str, ...]:
    program, *arguments = command
    path = shell.find(program, environment(variant), variant.directory)
    if not os.access(path, os.X_OK):
        raise AbstatError(f"{program!r}: no such program")
    return path, *arguments


# Python.


def _python_worker(variant: WorkerVariant) -> tuple[str, ...]:
    python = shell.split(variant.python, "--python") if variant.python else [sys.executable]
    return *_found(python, variant), "-c", START_PYTHON_WORKER


def _python_program(kernel: KernelVariant, **load: object) -> Program:
    _parse(kernel.init, "--init")
    _parse(kernel.init_each, "--init-each")
    load = {**load, "init": kernel.init, "init_each": kernel.init_each}
    return Program(_python_worker(kernel), load)


def _statement(kernel: KernelVariant) -> Program:
    if _language_of_file(kernel.text) and os.path.exists(kernel.text):
        raise AbstatError(f"name the function to call, as in {kernel.text}:f")
    statement = _parse(kernel.text, "kernel")
    if not statement.body:
        raise AbstatError("a kernel is empty")
    imports = _standard_modules(statement, _parse(kernel.init_each, "--init-each"))
    return _python_program(kernel, kind="statement", source=kernel.text, imports=imports)


def _parse(source: str, what: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError) as error:
        reason = getattr(error, "msg", error)
        raise AbstatError(f"{what}: {source!r} is not valid Python: {reason}") from None


def _standard_modules(*trees: ast.Module) -> list[str]:
    """The standard modules that statements use by name, as in `math.fsum(xs)`."""
    used = set()
    bound = set()
    for tree in trees:
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                used.add(node.value.id)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                bound.add(node.id)
            elif isinstance(node, ast.arg):
                bound.add(node.arg)
    return sorted((used - bound) & sys.stdlib_module_names)


# JavaScript.


def _javascript_program(kernel: KernelVariant, path: str, function: str, folder: Path) -> Program:
    node = shell.split(kernel.node, "--node") if kernel.node else ["node"]
    if not shell.locate(node[0], environment(kernel), kernel.directory):
        raise AbstatError(f"{kernel.text} needs {node[0]!r}, which was not found; see --node")
    argv = (*_found(node, kernel), *javascript.FLAGS)
    load = {"kind": "file", "source": path, "function": function}
    load |= {"init": kernel.init, "init_each": kernel.init_each}
    if not path.endswith("js"):
        argv += javascript.FLAGS_FOR_RECORDINGS
        load["source"] = os.path.realpath(path)
        load["recording"] = javascript.record_kernel(argv, kernel, load["source"], folder)
    return Program((*argv, javascript.WORKER), load)


# C.


def _c_program(kernel: KernelVariant, path: str, function: str, folder: Path) -> Program:
    if kernel.init or kernel.init_each:
        raise AbstatError(f"--init and --init-each are not for C; define {function}_setup")
    library = _compile(kernel, path, folder) if path.endswith(".c") else None
    argv = (sys.executable, "-S", "-c", START_PYTHON_WORKER)
    load = {"kind": "c", "source": library or path, "function": function}
    return Program(argv, load, is_compiled=True, library=library)


def _compile(kernel: KernelVariant, source: str, folder: Path) -> str:
    env = environment(kernel)
    library = folder / "kernel.so"
    log = folder / "compiler.log"
    compiler = shell.split(env.get("CC") or "cc", "$CC")
    if not shell.locate(compiler[0], env, kernel.directory):
        raise AbstatError(f"{source} needs a C compiler, and {compiler[0]!r} was not found; set CC")
    flags = shell.split(kernel.cflags, "--cflags") if kernel.cflags else []
    argv = [*compiler, *_LIBRARY_FLAGS, DEFAULT_CFLAGS, source, *flags, "-lm", "-o", str(library)]
    with log.open("wb") as output:
        done = subprocess.run(
            argv, cwd=kernel.directory or None, env=env, stdout=output, stderr=output
        )
    if done.returncode:
        raise AbstatError(f"{source} did not compile{tail(log)}")
    return str(library)
