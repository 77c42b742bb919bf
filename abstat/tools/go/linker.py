"""Go's own linker: recording its links, and the flags that move its code."""

import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from abstat.tools.go.objects import GoPackages
from abstat.tools.protocol import Linker, LinkInputs

_SEEDS = 2**31  # -randlayout takes 1 up to this; 0 turns it off


class GoLinker(Linker):
    """Go shuffles functions from version 1.23 on, and aligns them from 1.25."""

    without_debugging = "-w"

    def recording(self, env: Mapping[str, str], shims: Path, recorder: str) -> Mapping[str, str]:
        # Go takes one -toolexec, and splits GOFLAGS at spaces.
        if "-toolexec" in env.get("GOFLAGS", "") or " " in str(shims):
            return {}
        shim = shims / "go-tool"
        script = f'#!/bin/sh\ncase "$1" in */link) exec {recorder} "$@";; esac\nexec "$@"\n'
        shim.write_text(script, errors="surrogateescape")
        shim.chmod(0o755)
        return {"GOFLAGS": f"{_users_flags(env)} -toolexec={shim}".strip()}

    def recognises(self, words: Sequence[str]) -> bool:
        return "-importcfg" in words

    def aligning(self, alignment: int) -> str:
        return f"-funcalign={alignment}"

    def shuffling(self, seed: int) -> str:
        return f"-randlayout={1 + seed % _SEEDS}"

    def inputs(self, words: Sequence[str], cwd: str) -> LinkInputs:
        return GoPackages(words, cwd)


def _users_flags(env: Mapping[str, str]) -> str:
    """The user's flags for Go. Setting GOFLAGS would hide those that `go env -w` saved."""
    go = shutil.which("go", path=env.get("PATH"))
    if env.get("GOFLAGS") or go is None:
        return env.get("GOFLAGS", "")
    asked = subprocess.run([go, "env", "GOFLAGS"], env=env, cwd="/", capture_output=True, text=True)
    return asked.stdout.strip()
