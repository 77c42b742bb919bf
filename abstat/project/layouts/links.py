"""The links that a build made, and which of them gave a file that a benchmark runs."""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from abstat.project.layouts import recorder

_LINKER_NAMES = ("real-ld", "ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold")
_OWN_LAYOUT = {
    r"-T.*|--?script(=.*)?|--section-start.*": "its link has a script of its own",
    r"--?(symbol|section|call-graph)-ordering-file.*": "its link has an ordering file",
    r"'-f(auto-profile|profile-use|profile-sample-use).*": "it is laid out by a profile",
    r"'-flto.*|--?plugin-opt=(mcpu|thinlto).*": "link-time optimisation hides its objects",
}
# Symbols must be kept to see them move, and the build's own side files must not be rewritten.
_DROPPED = re.compile(r"-s|--?strip-all|--?(Map|dependency-file)=.*")


class CannotVary(Exception):
    """Why a product is measured as built."""


def run_tool(command: Sequence[str | Path], **settings: object) -> str:
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, **settings)  # type: ignore[call-overload]
    except OSError as error:
        raise CannotVary(f"{command[0]} could not be run ({error.strerror})") from None
    if done.returncode and not done.stdout:
        last = os.fsdecode(done.stderr).strip().rpartition("\n")[2][-200:]
        raise CannotVary(f"{Path(command[0]).name} failed ({last})")
    return os.fsdecode(done.stdout)


def code_of(binary: Path) -> str:
    """A digest of its machine code, which copying and stripping leave as it is."""
    with tempfile.NamedTemporaryFile(prefix="abstat-") as code:
        run_tool(["objcopy", "-O", "binary", "--only-section=.text", binary, code.name])
        return hashlib.sha256(Path(code.name).read_bytes()).hexdigest()


@dataclass(frozen=True)
class Link:
    linker: str
    words: Sequence[str]  # its arguments, but for the output
    cwd: str
    env: Mapping[str, str]
    output: Path  # a copy

    @property
    def is_go(self) -> bool:
        return "-importcfg" in self.words

    @functools.cached_property
    def code(self) -> str:
        return code_of(self.output)

    def check_free_to_move(self) -> None:
        words = [*self.words, *self.env.get("COLLECT_GCC_OPTIONS", "").split()]
        for pattern, reason in _OWN_LAYOUT.items():
            if any(re.fullmatch(pattern, word) for word in words):
                raise CannotVary(reason)

    def again(self, output: Path, *extra: str, linker: str | None = None) -> None:
        words = [word for word in self.words if not _DROPPED.fullmatch(word)]
        if "-Map" in words:
            del words[words.index("-Map") : words.index("-Map") + 2]
        no_debugging = "-w" if self.is_go else "--strip-debug"
        # The folder may have been one of pip's or a script's own, and the inputs were copied.
        cwd = self.cwd if os.path.isdir(self.cwd) else None
        command = [linker or self.linker, "-o", str(output), no_debugging, *extra, *words]
        run_tool(command, cwd=cwd, env=self.env)


def _script(path: Path, body: str) -> None:
    path.write_text(f"#!/bin/sh\n{body}\n", errors="surrogateescape")
    path.chmod(0o755)


def recording(env: Mapping[str, str], store: Path) -> dict[str, str]:
    """An environment in which GCC, Clang, rustc and Go link through the recorder."""
    shims = store / "shims"
    shims.mkdir(parents=True)
    (shims / "abstat-shims").touch()
    record = shlex.join([sys.executable, "-I", "-S", recorder.__file__, str(store)])
    for name in _LINKER_NAMES:
        _script(shims / name, f'exec {record} {name} "$@"')
    _script(shims / "go-tool", f'case "$1" in */link) exec {record} "$@";; esac\nexec "$@"')
    changes = {"COMPILER_PATH": ":".join(filter(None, [str(shims), env.get("COMPILER_PATH")]))}
    if "-toolexec" not in env.get("GOFLAGS", "") and " " not in str(shims):
        changes["GOFLAGS"] = f"{_go_flags(env)} -toolexec={shims / 'go-tool'}".strip()
    return {**env, **changes}


def _go_flags(env: Mapping[str, str]) -> str:
    """Setting the variable would hide those that `go env -w` saved."""
    try:
        return env.get("GOFLAGS") or run_tool(["go", "env", "GOFLAGS"], env=env, cwd="/").strip()
    except CannotVary:
        return ""


def recorded(store: Path) -> list[Link]:
    """The latest first. Go's link ends after that of the C linker which it calls."""
    files = sorted(store.glob("link-*/link.json"), key=lambda file: -file.stat().st_mtime_ns)
    return [Link(**json.loads(file.read_text()), output=file.with_name("output")) for file in files]


def is_binary(path: Path) -> bool:
    """True of an ELF program or shared library."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        header = file.read(18)
    return header.startswith(b"\x7fELF") and header[16:18] in (b"\2\0", b"\3\0")


def link_behind(product: Path, links: Sequence[Link]) -> Link | None:
    """Builds copy, hard-link and strip what they link, so a product is known by its code."""
    if not links:
        return None
    code = code_of(product)
    link = next((link for link in links if link.code == code), None)
    # Setting a run path adds a page or two.
    if link and product.stat().st_size > link.output.stat().st_size + 16384:
        raise CannotVary("the build adds to it after linking it")
    return link
