"""Whether revisions need Python environments. One is slow to make, so it is spared if it can be."""

import re
from collections.abc import Sequence
from pathlib import Path

from abstat.machine.elf import is_binary
from abstat.measure.kernels.sources import language_of
from abstat.model.specs import (
    BenchmarkSpec,
    KernelSpec,
)
from abstat.project.suite.definition import Suite, parse_toml, text_in
from abstat.tools.known import tool_for
from abstat.tools.python_projects import PYPROJECT

_MENTIONS_PYTHON = re.compile(r"py|\b(pip3?|uvx?|tox|nox|maturin|meson|scons|conan)\b|VIRTUAL_ENV")
_SEVERAL_COMMANDS = re.compile(r"[|;&`(]")


def is_python_project(folder: Path) -> bool:
    """True if this folder declares a Python package, or what one needs."""
    pyproject = parse_toml(text_in(folder, PYPROJECT) or "", PYPROJECT)
    return (folder / "setup.py").exists() or "project" in pyproject or "build-system" in pyproject


def needs_environment(suite: Suite, specs: Sequence[BenchmarkSpec], folder: Path) -> bool:
    """True if the suite asks for one, or its build or these benchmarks may import the project."""
    settings = suite.settings
    if settings.install is not None or settings.python:
        return True
    if any(tool_for(spec.tool).interpreter == "python" for spec in specs):
        return True
    if not is_python_project(folder):
        return False
    if _MENTIONS_PYTHON.search(settings.build or ""):
        return True
    return any(_may_use_python(spec, folder) for spec in specs)


def _may_use_python(spec: BenchmarkSpec, folder: Path) -> bool:
    (variant,) = spec.variants
    if isinstance(spec, KernelSpec):
        return language_of(variant.text) == "python"
    if spec.tool:
        hooks = [variant.setup or "", variant.cleanup or ""]
        return any(_MENTIONS_PYTHON.search(hook) for hook in hooks)
    for value in dict(variant).values():  # the command and its hooks
        if isinstance(value, str) and _MENTIONS_PYTHON.search(value):
            return True
    if _SEVERAL_COMMANDS.search(variant.measured_text):
        return True
    words = variant.measured_text.split()
    if not words or "/" not in words[0]:  # a program by name may be one that the project installs
        return True
    program = folder / words[0]
    if not program.exists():  # the build will make it
        return False
    return not is_binary(program)  # a script may call anything
