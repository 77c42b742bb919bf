"""The links that a build made, and which of them gave a file that a benchmark runs."""

import contextlib
import functools
import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from abstat.machine import elf
from abstat.project.layouts import recorder
from abstat.tools.known import TOOLS
from abstat.tools.protocol import Linker

# Arguments that settle the layout, each with its reason. GCC hands on its own in quotes.
_FIXES_LAYOUT = {
    r"-T.*|--?script(=.*)?|--section-start.*": "its link has a script of its own",
    r"--?(symbol|section|call-graph)-ordering-file.*": "its link has an ordering file",
    r"'-f(auto-profile|profile-use|profile-sample-use).*": "it is laid out by a profile",
    r"'-flto.*|--?plugin-opt=(mcpu|thinlto).*": "link-time optimisation hides its objects",
}
# Symbols must be kept to see them move, and the build's own side files must not be rewritten.
_NOT_REPEATED = re.compile(r"-s|--?strip-all|--?(Map|dependency-file)=.*")
_LONGEST_REASON = 200  # characters of a tool's complaint


class CannotVary(Exception):
    """A program cannot be put in other layouts. The message says why."""


@dataclass(frozen=True)
class Link:
    """One call of the linker, as recorder.py kept it."""

    linker: str
    words: Sequence[str]  # its arguments, but for the output
    cwd: str
    env: Mapping[str, str]
    written_to: str  # where it put its output
    output: Path  # a copy

    @property
    def tools_linker(self) -> Linker | None:
        """The tool's own linker that made this link. None stands for the system's."""
        for tool in TOOLS.values():
            if tool.linker and tool.linker.mark in self.words:
                return tool.linker
        return None

    @functools.cached_property
    def code_digest(self) -> str:
        """A digest of the machine code that it gave."""
        return elf.code_digest(self.output)

    @functools.cached_property
    def contents_digest(self) -> str:
        """A digest of all that it gave."""
        return elf.contents_digest(self.output)

    def check_free_to_move(self) -> None:
        """Raise if the project has chosen this layout, or it cannot be reached by a script."""
        words = [*self.words, *self.env.get("COLLECT_GCC_OPTIONS", "").split()]
        for pattern, reason in _FIXES_LAYOUT.items():
            if any(re.fullmatch(pattern, word) for word in words):
                raise CannotVary(reason)

    def repeat(
        self, output: Path, *extra: str, linker: str | None = None, strips: bool = True
    ) -> None:
        """Link the same inputs into `output`, with extra arguments, and perhaps another linker."""
        words = [word for word in self.words if not _NOT_REPEATED.fullmatch(word)]
        if "-Map" in words:
            index = words.index("-Map")
            del words[index : index + 2]
        no_debugging = "--strip-debug"
        if self.tools_linker:
            no_debugging = self.tools_linker.without_debugging
        # The folder may have been one of pip's or a script's own, and the inputs were copied.
        cwd = self.cwd if os.path.isdir(self.cwd) else None
        flags = [no_debugging, *extra] if strips else extra
        command = [linker or self.linker, "-o", str(output), *flags, *words]
        run_tool(command, env=self.env, cwd=cwd)


def recorded_links(store: Path) -> list[Link]:
    """A build's links, the latest first. Go's ends after that of the C linker which it calls."""
    files = list(store.glob(f"{recorder.LINK_PREFIX}*/{recorder.ARGUMENTS}"))
    files.sort(key=lambda file: file.stat().st_mtime_ns, reverse=True)
    links = []
    for file in files:
        fields = json.loads(file.read_text())
        links.append(Link(**fields, output=file.with_name(recorder.OUTPUT)))
    return links


def link_behind(binary: Path, links: Sequence[Link]) -> Link | None:
    """The link that gave a file, which the build may since have copied and stripped."""
    if not links:
        return None
    code = elf.code_digest(binary)
    with_same_code = [link for link in links if link.code_digest == code]
    if not with_same_code:
        return None
    contents = elf.contents_digest(binary)
    for link in with_same_code:
        if link.contents_digest == contents:
            return link
    raise CannotVary("the build changes it or adds to it after linking it")


def why_unrecorded(store: Path) -> str:
    """Why a build has no record of some link."""
    with contextlib.suppress(OSError):
        return (store / recorder.TROUBLE).read_text(errors="replace")
    return "abstat did not see it being linked"


def run_tool(
    command: Sequence[str | Path], env: Mapping[str, str] | None = None, cwd: str | None = None
) -> str:
    """What a tool prints. If it fails, the layout cannot be varied."""
    try:
        done = subprocess.run(
            command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise CannotVary(f"{command[0]} could not be run ({error.strerror})") from None
    if done.returncode:
        _, _, last_line = os.fsdecode(done.stderr).strip().rpartition("\n")
        raise CannotVary(f"{Path(command[0]).name} failed ({last_line[-_LONGEST_REASON:]})")
    return os.fsdecode(done.stdout)
