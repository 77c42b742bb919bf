"""Tools whose benchmarks are scripts for Node, which use the tool as a library."""

import fnmatch
import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from abstat.errors import AbstatError
from abstat.git.files import Files, nested
from abstat.tools.benchmark_code import holds_no_product, own_folder
from abstat.tools.javascript_imports import SOURCES, SUFFIXES, Imports
from abstat.tools.javascript_manifests import manifest_in
from abstat.tools.protocol import Found, NodeTool
from abstat.tools.toolchains import words_of

_FLAGS_WITH_A_VALUE = {"--import", "--require", "-r", "--loader", "--conditions", "-C"}
_REFUSED_FLAGS = (
    "--watch",
    "--inspect",
    "--inspect-brk",
    "--test",
    "--eval",
    "-e",
    "--print",
    "-p",
)
_FOR_OTHERS = (".d.ts", ".min.js")
_OTHER_RUNTIMES = ("bun:", "jsr:", "https:")


class ScriptTool(NodeTool):
    """A tool whose key holds any flags for Node, and the scripts."""

    key: str
    package: str  # that the scripts import

    def find(self, files: Files, *, has_build: bool) -> Found | None:
        """The files that lead to the library, and that no other such file imports."""
        imports = Imports(files)
        quoted = [f"{quote}{self.package}{quote}" for quote in "\"'`"]
        mentioning = files.containing_any(quoted, *SOURCES)
        users = {file for file in mentioning if self.package in imports.specifiers(file)}
        named = _named_by_scripts(files) if users else set()
        users = {file for file in users if holds_no_product(file) or file in named}
        folders = {own_folder(file) or file.parent for file in users}
        near = {file for file in files.paths if not folders.isdisjoint(file.parents)}
        near = {file for file in near if file.suffix in SUFFIXES and holds_no_product(file)}
        reached = {file: imports.reached_from([file]) for file in near | users | named}
        sources = {file for file in reached if reached[file] & users}
        imported = {other for file in sources for other in reached[file] - {file}}
        scripts = [file for file in sorted(sources - imported) if _is_for_node(file, imports)]
        if not scripts:
            return None
        return Found(value=shlex.join(map(str, scripts)), sources=sorted(sources))

    def load_fields(self, text: str, folder: Path) -> Mapping[str, object]:
        flags, scripts = self._flags_and_scripts(text)
        if not scripts:
            example = f'{self.key} = "bench/parse.js"'
            raise AbstatError(f"`{self.key}` must name a script, as in {example}")
        for flag in flags:
            if flag.partition("=")[0] in _REFUSED_FLAGS:
                raise AbstatError(f"{self.key}: leave out {flag}, since Node must run the scripts")
        for script in scripts:
            if os.path.isabs(script):
                raise AbstatError(
                    f"{self.key}: {script} would be the same script in every revision; "
                    "give its path from the suite's folder"
                )
            if not (folder / script).is_file():
                raise AbstatError(f"{self.key}: there is no script {script}")
        return {"flags": flags, "scripts": scripts}

    def _flags_and_scripts(self, text: str) -> tuple[list[str], list[str]]:
        flags: list[str] = []
        scripts = []
        for word in words_of(self.key, text):
            if word.startswith("-") or (flags and flags[-1] in _FLAGS_WITH_A_VALUE):
                flags.append(word)
            else:
                scripts.append(os.path.normpath(word))
        return flags, scripts

    def named_paths(self, text: str) -> list[Path]:
        _, scripts = self._flags_and_scripts(text)
        return [own_folder(Path(script)) or Path(script) for script in scripts]

    def text_for_either(self, own: str, other: str, folder: Path) -> str:
        scripts = dict.fromkeys([*shlex.split(own), *shlex.split(other)])
        return shlex.join(script for script in scripts if (folder / script).is_file())


def _named_by_scripts(files: Files) -> set[Path]:
    """The sources that package.json runs under a name such as `bench`."""
    named = set()
    for name, command in nested(manifest_in(files, Path()), "scripts").items():
        if holds_no_product(Path(name.replace(":", "-"))) and name != "test":
            for word in map(os.path.normpath, str(command).split()):
                named |= {path for path in files.paths if fnmatch.fnmatch(str(path), word)}
    return {path for path in named if path.suffix in SUFFIXES}


def _is_for_node(script: Path, imports: Imports) -> bool:
    needs_another = any(each.startswith(_OTHER_RUNTIMES) for each in imports.specifiers(script))
    return not needs_another and not script.name.endswith(_FOR_OTHERS)
