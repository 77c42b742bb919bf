"""Go's own linker: recording its links, and the flags that move its code."""

import filecmp
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from abstat.tools.go.atoms import go_atoms
from abstat.tools.go.objects import LISTED_PACKAGE, GoPackages
from abstat.tools.protocol import Linker


def _recording(env: Mapping[str, str], shims: Path, recorder: str) -> Mapping[str, str]:
    # Go takes one -toolexec, and splits GOFLAGS at spaces.
    if "-toolexec" in env.get("GOFLAGS", "") or " " in str(shims):
        return {}
    shim = shims / "go-tool"
    script = f'#!/bin/sh\ncase "$1" in */link) exec {recorder} "$@";; esac\nexec "$@"\n'
    shim.write_text(script, errors="surrogateescape")
    shim.chmod(0o755)
    return {"GOFLAGS": f"{_users_flags(env)} -toolexec={shim}".strip()}


def _users_flags(env: Mapping[str, str]) -> str:
    """The user's flags for Go. Setting GOFLAGS would hide those that `go env -w` saved."""
    go = shutil.which("go", path=env.get("PATH"))
    if env.get("GOFLAGS") or go is None:
        return env.get("GOFLAGS", "")
    asked = subprocess.run([go, "env", "GOFLAGS"], env=env, cwd="/", capture_output=True, text=True)
    return asked.stdout.strip()


def _packages(words: Sequence[str], cwd: str) -> dict[str, Path]:
    """The archive of each package in a link, but for the list of tests that `go test` makes."""
    listing = Path(words[words.index("-importcfg") + 1]).read_text()
    packages = {}
    for key, file in LISTED_PACKAGE.findall(listing):
        packages[key.removeprefix("packagefile ").removesuffix("=")] = Path(cwd, file)
    main = Path(cwd, words[-1])
    packages = {name: file for name, file in packages.items() if not filecmp.cmp(file, main)}
    return packages if b"_testmain.go" in main.read_bytes() else {**packages, "main": main}


LINKER = Linker(
    mark="-importcfg",
    without_debugging="-w",
    aligning="-funcalign={}",  # from Go 1.25 on
    shuffling="-randlayout={}",  # from Go 1.23 on
    inputs=GoPackages,
    recording=_recording,
    packages=_packages,
    atoms=go_atoms,
)
