"""From a kernel's description on the command line to what its worker must load."""

import ast
import keyword
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from abstat.errors import AbstatError
from abstat.measure import shell
from abstat.measure.failures import tail
from abstat.measure.hooks import environment
from abstat.measure.kernels import _cloop, timer
from abstat.model.specs import KernelVariant, PythonVariant

DEFAULT_CFLAGS = "-O2"
# Every function starts a cache line, so code added elsewhere does not move it within one.
_LIBRARY_FLAGS = ("-shared", "-fPIC", "-falign-functions=64", "-fno-semantic-interposition")
# Through a loader, which uses the cached bytecode; a script would be compiled at every start.
RUN_TIMER = (
    f"__file__ = {timer.__file__!r}; from importlib.machinery import SourceFileLoader as L; "
    "exec(L(__name__, __file__).get_code(__name__))"
)
_REFERENCE = re.compile(r"(.+):([^\W\d][\w.]*)")
_MODULE = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")
_FILE = re.compile(r".+\.(py|c|dylib|so(\.\d+)*)")


@dataclass(frozen=True)
class Loadable:
    """A kernel that is ready to start. A library built here is copied for each new worker."""

    kernel: KernelVariant
    interpreter: tuple[str, ...]
    kind: str
    source: str
    name: str
    built: bool = False

    def command(self, manner: str) -> list[str]:
        source, init = self.source, self.kernel.init
        if self.built:
            # The copy lies in other physical pages, which is part of a layout's luck.
            source += ".copy"
            Path(source).unlink(missing_ok=True)
            shutil.copy(self.source, source)
        if self.kind == "c":
            init = _cloop.__file__
        arguments = [self.kind, source, self.name, init, self.kernel.init_each, manner]
        return [*self.interpreter, "-c", RUN_TIMER, *arguments]


def reference(text: str) -> tuple[str, str] | None:
    """The file or module and the function that `text` names, unless it is a statement."""
    match = _REFERENCE.fullmatch(text)
    if match and (
        _FILE.fullmatch(match[1])
        or (_MODULE.fullmatch(match[1]) and not keyword.iskeyword(match[1]))
    ):
        return match[1], match[2]
    return None


def is_native(text: str) -> bool:
    """True of a kernel in C, or in a compiled library."""
    source, _ = reference(text) or ("", "")
    return _FILE.fullmatch(source) is not None and not source.endswith(".py")


def is_c_source(text: str) -> bool:
    source, _ = reference(text) or ("", "")
    return source.endswith(".c")


def _parse(source: str, what: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError) as error:
        reason = getattr(error, "msg", error)
        raise AbstatError(f"{what}: {source!r} is not valid Python: {reason}") from None


def _standard_modules(*trees: ast.Module) -> str:
    """The standard modules that statements use by name, as in `math.fsum(xs)`."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    used = {
        n.value.id for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)
    }
    bound = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    bound |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    return " ".join(sorted((used - bound) & sys.stdlib_module_names))


def _compile(kernel: KernelVariant, source: str, folder: Path) -> str:
    env, library, log = environment(kernel), folder / "kernel.so", folder / "compiler.log"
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


def interpreter_of(variant: PythonVariant) -> tuple[str, ...]:
    python = shell.split(variant.python, "--python") if variant.python else [sys.executable]
    return shell.find(python[0], environment(variant), variant.directory), *python[1:]


def prepare(kernel: KernelVariant, folder: Path) -> Loadable:
    interpreter = interpreter_of(kernel)
    _parse(kernel.init, "--init")
    fresh = _parse(kernel.init_each, "--init-each")
    named = reference(kernel.text)
    if named is None:
        if _FILE.fullmatch(kernel.text) and os.path.exists(kernel.text):
            raise AbstatError(f"name the function to call, as in {kernel.text}:f")
        statement = _parse(kernel.text, "kernel")
        if not statement.body:
            raise AbstatError("a kernel is empty")
        return Loadable(
            kernel, interpreter, "statement", kernel.text, _standard_modules(statement, fresh)
        )
    source, function = named
    if not _FILE.fullmatch(source):
        return Loadable(kernel, interpreter, "module", source, function)
    path = os.path.abspath(os.path.join(kernel.directory, source))
    if not os.path.isfile(path):
        raise AbstatError(f"{source}: no such file")
    if source.endswith(".py"):
        return Loadable(kernel, interpreter, "file", path, function)
    if kernel.init or kernel.init_each:
        raise AbstatError(f"--init and --init-each are Python; in C, define {function}_setup")
    built = source.endswith(".c")
    library = _compile(kernel, path, folder) if built else path
    return Loadable(kernel, (sys.executable, "-S"), "c", library, function, built)
