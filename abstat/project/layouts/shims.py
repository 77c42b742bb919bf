"""The scripts that make a build link through recorder.py, with no change to the project."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from abstat.project.layouts import recorder
from abstat.project.layouts.links import CannotVary, run_tool

_FORWARDERS = Path(__file__).with_name("linkers")
_LINKER_NAMES = ("real-ld", "ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold")


def recording_environment(env: Mapping[str, str], store: Path) -> dict[str, str]:
    """An environment in which the links of GCC, Clang, rustc and Go are recorded in `store`."""
    shims = store / recorder.SHIMS
    shims.mkdir(parents=True)
    (shims / recorder.SHIMS_MARK).touch()
    record = shlex.join([sys.executable, "-I", "-S", recorder.__file__, str(store)])
    for name in _LINKER_NAMES:
        _write_script(shims / name, f'exec {record} {name} "$@"')
    go_shim = shims / "go-tool"
    _write_script(go_shim, f'case "$1" in */link) exec {record} "$@";; esac\nexec "$@"')

    recording = dict(env)
    # ccache hashes COMPILER_PATH, so it names a folder that is the same for every build.
    recording["COMPILER_PATH"] = str(_FORWARDERS)
    recording["ABSTAT_SHIMS"] = str(shims)
    if env.get("COMPILER_PATH"):
        recording["COMPILER_PATH"] += f":{env['COMPILER_PATH']}"
    # Go takes one -toolexec, and splits GOFLAGS at spaces.
    if "-toolexec" not in env.get("GOFLAGS", "") and " " not in str(shims):
        recording["GOFLAGS"] = f"{_go_flags(env)} -toolexec={go_shim}".strip()
    return recording


def _write_script(path: Path, body: str) -> None:
    path.write_text(f"#!/bin/sh\n{body}\n", errors="surrogateescape")
    path.chmod(0o755)


def _go_flags(env: Mapping[str, str]) -> str:
    """The user's flags for Go. Setting the variable would hide those that `go env -w` saved."""
    if env.get("GOFLAGS"):
        return env["GOFLAGS"]
    try:
        return run_tool(["go", "env", "GOFLAGS"], env=env, cwd="/").strip()
    except CannotVary:  # there is no Go
        return ""
