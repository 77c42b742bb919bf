"""Asking a tool how it runs its programs, by having it start each through a script of ours."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from abstat.tools.harness import BuiltProject

_SCRIPT = "ABSTAT_HANDOVER"
# Tools split this at spaces, so the script's path comes in a variable.
RUNNER = f'/bin/sh -c .${{IFS}}"${_SCRIPT}" sh'
"""What a tool is to put in front of each program's command."""

# A shell may drop a variable whose name holds a dash, so Linux is asked for those.
_RECORDING = f"""
{{ printf '%s\\0' "$1"; env -0; grep -sz '^[^=]*-[^=]*=' /proc/$$/environ; }} >"${_SCRIPT}.$$" || :
"""
_OF_THE_SHELL = {"_", "OLDPWD", "PWD", "SHLVL"}


class Handover:
    """One run of a tool. The script notes each program's variables, and then does `then`."""

    def __init__(self, revision: BuiltProject, then: str = "") -> None:
        self._script = Path(tempfile.mkdtemp(dir=revision.scratch), "script")
        self._script.write_text(_RECORDING + then, errors="surrogateescape")
        self._given = revision.variables
        self.variables = {_SCRIPT: str(self._script)}  # for the tool

    def added_variables(self, ours: Mapping[str, str]) -> dict[str, dict[str, str]]:
        """By program, what the tool added to the revision's environment and to `ours`."""
        given = {**self._given, **self.variables, **ours}
        by_program = {}
        for record in self._script.parent.glob("script.*"):
            program, *entries = os.fsdecode(record.read_bytes()).split("\0")
            added = {}
            for entry in sorted(filter(None, entries)):
                name, _, value = entry.partition("=")
                if given.get(name) != value and name not in _OF_THE_SHELL:
                    added[name] = value
            by_program[program] = added
        return by_program
