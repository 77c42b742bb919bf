"""The benchmarks of `vitest bench`, gathered by the project's own copy of vitest."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from abstat.errors import AbstatError
from abstat.formats.source import load, parse_json
from abstat.git.files import Files
from abstat.model.validation import validated
from abstat.tools.protocol import Found, NodeTool
from abstat.tools.toolchains import words_of
from abstat.tools.vitest.finding import find_benchmarks

_OLDEST_VERSION = 2
_FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")
_REFUSED = {
    "each run must end by itself, and open no port": (
        "-w --watch --ui --open --api --browser --inspect --inspectBrk --standalone"
    ),
    "abstat reads and compares the results itself": (
        "--reporter --outputFile --outputJson --compare --mergeReports --coverage"
    ),
    "abstat chooses which benchmarks each run has": "--changed --shard --bail --retry",
    "vitest does not apply it to benchmarks; set benchmark.exclude in its config": "--exclude",
    "the revisions run with no cache": "--cache",
    "it would run no benchmark": "-h --help -v --version --clearCache --listTags",
}


@dataclass(frozen=True)
class _Package:
    version: str


class Vitest(NodeTool):
    """The key `vitest`: arguments of `vitest bench`."""

    title = "vitest"
    transforms_code = True
    fresh_input = "a copy within the benchmark's function, or from vitest 5 the option beforeEach"

    def find(self, files: Files, *, has_build: bool) -> Found | None:
        return find_benchmarks(files)

    def load_fields(self, text: str, folder: Path) -> Mapping[str, object]:
        words = words_of("vitest", text)
        _check_flags(words)
        manifest = _installed_manifest(folder)
        data, _ = parse_json(load(str(manifest)))
        version = validated(_Package, data, str(manifest)).version
        major = version.partition(".")[0]
        if not major.isdecimal() or int(major) < _OLDEST_VERSION:
            raise AbstatError(
                f"this project has vitest {version}, and abstat needs {_OLDEST_VERSION} or later"
            )
        return {"arguments": words, "package": str(manifest.parent.resolve()), "major": int(major)}


def _installed_manifest(folder: Path) -> Path:
    """The package.json of the vitest that Node would import from a folder."""
    for parent in (folder, *folder.parents):
        manifest = parent / "node_modules" / "vitest" / "package.json"
        if manifest.is_file():
            return manifest
    raise AbstatError("vitest is not installed; add it to package.json, or install it in `build`")


def _check_flags(words: Sequence[str]) -> None:
    """Refuse the flags that abstat cannot obey. main.mjs refuses those that vitest lacks."""
    for flag in (match[0] for match in map(_FLAG.match, words) if match):
        for reason, refused in _REFUSED.items():
            if not flag.startswith("--no-") and _spelling(flag) in map(_spelling, refused.split()):
                raise AbstatError(f"vitest: leave out {flag}, since {reason}")


def _spelling(flag: str) -> str:
    """One spelling for --fileParallelism, --file-parallelism and --no-file-parallelism."""
    return flag.removeprefix("--no-").replace("-", "").lower()
