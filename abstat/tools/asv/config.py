"""asv.conf.json: where a project's asv benchmarks are, and the packages that they need."""

import os
from pathlib import Path
from typing import Any

import json5

from abstat.errors import AbstatError
from abstat.git.files import Files, nested

NAME = r"asv\.conf\.jsonc?"
_LONGEST = 100_000  # characters; the parser is slow
_NOT_PACKAGES = ("python", "env", "env_nobuild", "req")


def _read(files: Files, path: Path) -> dict[str, Any]:
    text = files.text(path)
    if len(text) > _LONGEST:
        raise AbstatError(f"{path}: it is longer than {_LONGEST:,} characters")
    if not text.strip():
        raise AbstatError(f"{path}: it is empty")
    try:
        return nested(json5.loads(text))
    except ValueError as error:
        raise AbstatError(f"{path}:{str(error).removeprefix('<string>:')}") from None
    except RecursionError:
        raise AbstatError(f"{path}: nested too deeply") from None


def benchmark_folder(files: Files, path: Path) -> Path:
    """The folder of benchmarks that this file names."""
    named = _read(files, path).get("benchmark_dir", "benchmarks")
    if not isinstance(named, str):
        raise AbstatError(f"{path}: benchmark_dir must be the name of a folder")
    return Path(os.path.normpath(path.parent / named))


def requirements(files: Files, path: Path) -> list[str]:
    """The packages of its matrix, each at the first version that it lists."""
    matrix = nested(_read(files, path), "matrix")
    found = []
    for name, versions in (matrix | nested(matrix, "req")).items():
        listed = versions if isinstance(versions, list) else [versions]
        wanted = [version for version in listed or [""] if version is not None]
        if name in _NOT_PACKAGES or not wanted:
            continue
        package = name.removeprefix("pip+")
        found.append(f"{package}=={wanted[0]}" if wanted[0] else package)
    return found
