"""Finding vitest's benchmarks, and the command that installs a JavaScript project."""

import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from abstat.git.files import Files, nested
from abstat.tools.protocol import Found

_MANIFEST = "package.json"
_BENCHMARK_FILE = r".*\.bench(mark)?\.[cm]?[jt]sx?"
_SOURCES = ("*.js", "*.mjs", "*.ts", "*.mts", "*.jsx", "*.tsx")
_IMPORTS_BENCH = re.compile(r"""import\s*\{[^}]*\bbench\b[^}]*\}\s*from\s*["']vitest["']""")
_IMPORTS_A_BUILD = re.compile(r"""["']\.[./]*/(dist|build)\b""")
_CONFIG = re.compile(r"\bvitest\b[^&|;]*\s(?:--config|-c)[ =](\S+)")


def _manifest(files: Files) -> dict[str, Any]:
    try:
        return nested(json.loads(files.text(_MANIFEST)))
    except (ValueError, RecursionError):  # npm will say why
        return {}


def _package_manager(files: Files) -> tuple[str, str]:
    """The command for it, and the arguments that install what the lock file says."""
    pinned = re.match(r"(pnpm@|yarn@1\.)[\d.]+", str(_manifest(files).get("packageManager")))
    if files.has("pnpm-lock.yaml"):
        return f"npx --yes {pinned[0] if pinned else 'pnpm'}", "install --frozen-lockfile"
    if "__metadata:" in files.text("yarn.lock"):  # Yarn 2 and later are not on npm
        return "corepack yarn", "install --immutable"
    if files.has("yarn.lock"):
        return f"npx --yes {pinned[0] if pinned else 'yarn'}", "install --frozen-lockfile"
    if files.has("package-lock.json") or files.has("npm-shrinkwrap.json"):
        return "npm", "ci"
    return "npm", "install"


def find_benchmarks(files: Files) -> Found | None:
    """Files that use vitest's `bench`, in a project that depends on vitest."""
    manifest = _manifest(files)
    if "vitest" not in nested(manifest, "devDependencies") | nested(manifest, "dependencies"):
        return None
    mentioning = files.containing("bench", *_SOURCES)
    sources = [path for path in mentioning if _uses_bench(path.name, files.text(path))]
    if not sources:
        return None
    manager, install = _package_manager(files)
    build = f"{manager} {install}"
    scripts = nested(manifest, "scripts")
    if "build" in scripts and _needs_its_build(files, sources):
        build += f" && {manager} run build"
    words = []
    for script in map(str, scripts.values()):
        if re.search(r"\bvitest\b.* bench\b", script) and (config := _CONFIG.search(script)):
            words = ["--config", config[1]]
    return Found(value=shlex.join(words), sources=sources, build=build)


def _needs_its_build(files: Files, sources: Sequence[Path]) -> bool:
    """A package that imports itself by name gets what its `exports` lead to, which is built."""
    if any(_IMPORTS_A_BUILD.search(files.text(path)) for path in sources):
        return True
    name = _manifest(files).get("name")
    imports = [f"from {quote}{name}{end}" for quote in "\"'" for end in (quote, "/")]
    return bool(files.containing_any(imports, *_SOURCES))


def _uses_bench(name: str, text: str) -> bool:
    if re.fullmatch(_BENCHMARK_FILE, name) and re.search(r"(?<![.\w])bench\(", text):
        return True  # `bench` may be a global
    return bool(_IMPORTS_BENCH.search(text))
