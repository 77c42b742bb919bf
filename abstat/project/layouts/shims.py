"""The scripts that make a build link through recorder.py, with no change to the project."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from abstat.project.layouts import recorder
from abstat.tools.known import TOOLS

_FORWARDERS = Path(__file__).with_name("linkers")
_LINKER_NAMES = ("real-ld", "ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold")


def recording_environment(env: Mapping[str, str], store: Path) -> dict[str, str]:
    """An environment in which the links of every compiler are recorded in `store`."""
    shims = store / recorder.SHIMS
    shims.mkdir(parents=True)
    (shims / recorder.SHIMS_MARK).touch()
    record = shlex.join([sys.executable, "-I", "-S", recorder.__file__, str(store)])
    for name in _LINKER_NAMES:
        script = f'#!/bin/sh\nexec {record} {name} "$@"\n'
        (shims / name).write_text(script, errors="surrogateescape")
        (shims / name).chmod(0o755)
    recording = dict(env)
    # ccache hashes COMPILER_PATH, so it names a folder that is the same for every build.
    recording["COMPILER_PATH"] = str(_FORWARDERS)
    recording["ABSTAT_SHIMS"] = str(shims)
    if env.get("COMPILER_PATH"):
        recording["COMPILER_PATH"] += f":{env['COMPILER_PATH']}"
    for tool in TOOLS.values():
        if tool.linker:
            recording |= tool.linker.recording(env, shims, record)
    return recording
