"""Untimed, unpinned shell commands around runs and comparisons."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from abstat.machine.launcher import INHERIT, STDERR, Job, Launcher
from abstat.machine.linux import Machine
from abstat.measure import shell
from abstat.measure.failures import check_run


@dataclass(frozen=True)
class Surroundings:
    """Where a variant runs, and the hooks around it."""

    directory: str = ""
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    setup: str | None = None
    cleanup: str | None = None
    prepare: str | None = None
    conclude: str | None = None
    shell: str | None = None

    @property
    def stage(self) -> tuple[object, ...] | None:
        """Equal for variants that can share one run of the set-up."""
        if not self.setup and not self.cleanup:
            return None
        return self.setup, self.cleanup, self.directory, self.env


class Hooks:
    """Runs hooks on the user's terminal. What they leave running lives until close()."""

    def __init__(self, machine: Machine, scratch: Path, *, show_output: bool = False) -> None:
        self._machine = machine
        self._log = INHERIT if show_output else str(scratch / "hook.log")
        self._launcher: Launcher | None = None
        self._staged: Surroundings | None = None

    def run(self, command: str | None, name: str, place: Surroundings) -> None:
        if not command or not command.strip():
            return
        if self._launcher is None:
            self._launcher = Launcher(shares_terminal=True)
            self._machine.pin(self._machine.allowed_cpus(), self._launcher.pid)
        chosen = None if place.shell == "none" else place.shell
        argv = shell.arguments(command, shell.choose_shell([command], chosen or "default"))
        # A fresh file, since a server from an earlier hook may still be writing to the last.
        if self._log:
            Path(self._log).unlink(missing_ok=True)
        job = Job(
            shell.find(argv[0], place.env, place.directory),
            argv,
            place.env,
            place.directory,
            stdin=INHERIT,
            stdout=self._log or STDERR,
            stderr=self._log,
        )
        (run,) = self._launcher.run([job])
        check_run(run, job, f"{name} {command!r}")

    def enter(self, place: Surroundings) -> None:
        """Make this variant's set-up the one in force, undoing another's first."""
        if place.stage == (self._staged.stage if self._staged else None):
            return
        self.leave()
        if place.stage:
            self._staged = place
            self.run(place.setup, "--setup", place)

    def leave(self) -> None:
        place, self._staged = self._staged, None
        if place:
            self.run(place.cleanup, "--cleanup", place)

    def close(self) -> None:
        if self._launcher:
            self._launcher.close()
