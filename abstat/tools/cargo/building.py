"""The commands of cargo itself, and what cargo's messages say of a build."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from abstat.tools import toolchains
from abstat.tools.cargo.flags import CargoFlags, parse_flags
from abstat.tools.handover import RUNNER, Handover
from abstat.tools.harness import BuiltProject, Command

KEY = "cargo"
Artifact = Mapping[str, Any]
"""One of cargo's messages, on something that it has built."""

_MESSAGES = "messages.json"
# In folders that the user's configuration shares, one build would replace the other.
_FOLDER_VARIABLES = ("CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")
_PARTS_WITH_A_PLATFORM = 4  # in PLATFORM/release/deps/PROGRAM


def _cargo_bench(flags: CargoFlags, *own: str) -> list[str]:
    return ["cargo", *flags.toolchain, "bench", *own, *flags.build_words]


def build_command(text: str) -> str:
    """Build the targets, and keep cargo's messages, which say where their programs are."""
    folder = toolchains.build_folder(KEY, text)
    build = _cargo_bench(parse_flags(text), "--no-run")
    # Long warnings would push an error out of the lines that are shown.
    build.append("--message-format=json-render-diagnostics,json-diagnostic-short")
    lines = [
        toolchains.requiring("cargo", "Install Rust from https://rustup.rs"),
        *(f'export {name}="$PWD/target"' for name in _FOLDER_VARIABLES),
        # Cargo runs a build script again after a change to any file that git does not ignore.
        f"mkdir -p {folder} && echo '*' >{folder}/.gitignore || exit",
        f"{shlex.join(build)} >{folder}/{_MESSAGES}",
    ]
    return "\n".join(lines)


class CargoBuild:
    """What `build_command` has left in a revision."""

    def __init__(self, text: str, revision: BuiltProject) -> None:
        self.flags = parse_flags(text)
        self._revision = revision
        self._target_folder = revision.folder / "target"
        path = revision.folder / toolchains.build_folder(KEY, text) / _MESSAGES
        self.artifacts: list[Artifact] = []
        for line in toolchains.read_built(path, KEY).split("\n"):
            if line.startswith('{"reason":"compiler-artifact"'):  # a macro may print here too
                self.artifacts.append(json.loads(line))

    @property
    def programs(self) -> list[Artifact]:
        """The programs that `cargo bench` would run, in a fixed order."""
        programs = [each for each in self.artifacts if each["executable"]]
        tests = [each for each in programs if each["profile"]["test"]]
        return sorted(tests, key=lambda artifact: artifact["target"]["src_path"])

    def added_variables(self) -> Mapping[str, Mapping[str, str]]:
        """What cargo gives each program, by the program's file name. No program is run."""
        handover = Handover(self._revision)
        command = self._handing_over(handover)
        self._revision.run(command)
        added = handover.added_variables(command.env)
        return {Path(program).name: variables for program, variables in added.items()}

    def run(self, commands: Mapping[str, Sequence[str]]) -> None:
        """Run `cargo bench`, in which a program runs only by its shell words in `commands`."""
        lines = ['case "$1" in']
        for program, words in commands.items():
            lines.append(f"*/{shlex.quote(Path(program).name)}) {' '.join(words)};;")
        handover = Handover(self._revision, then="\n".join([*lines, "esac\n"]))
        self._revision.run(self._handing_over(handover), may_hang=True)

    def _handing_over(self, handover: Handover) -> Command:
        env = dict.fromkeys(_FOLDER_VARIABLES, str(self._target_folder))
        for platform in self._platforms():
            env[f"CARGO_TARGET_{re.sub('[-.]', '_', platform).upper()}_RUNNER"] = RUNNER
        argv = _cargo_bench(self.flags, "--no-fail-fast")
        return Command(argv, {**env, **handover.variables})

    def _platforms(self) -> set[str]:
        """This machine's, and any that the project has asked for."""
        version = self._revision.run(Command(["cargo", *self.flags.toolchain, "-vV"]))
        platforms = set(re.findall(r"^host: (\S+)", version, re.M))
        for artifact in self.programs:
            parts = Path(artifact["executable"]).relative_to(self._target_folder).parts
            if len(parts) == _PARTS_WITH_A_PLATFORM:
                platforms.add(parts[0])
        return platforms
