"""Untimed, unpinned shell commands around runs and comparisons."""

import os
from collections.abc import Sequence
from pathlib import Path

from abstat.machine.processes import INHERIT, STDERR, Job, Launcher, Request
from abstat.machine.protocol import Machine
from abstat.measure import shell
from abstat.measure.failures import check_run
from abstat.model.specs import VariantSpec


def environment(variant: VariantSpec) -> dict[str, str]:
    inherited = os.environ if variant.base_env is None else variant.base_env
    return {**inherited, **variant.env}


def stage_of(variant: VariantSpec) -> tuple[object, ...] | None:
    """Equal for variants that can share one run of the set-up; None if they have none."""
    if not variant.setup and not variant.cleanup:
        return None
    return variant.setup, variant.cleanup, variant.directory, variant.base_env, variant.env


class Hooks:
    """Runs hooks on the user's terminal. What they leave running lives until close()."""

    def __init__(self, machine: Machine, scratch: Path, *, show_output: bool = False) -> None:
        self._machine = machine
        self._log = INHERIT if show_output else str(scratch / "hook.log")
        self._launcher: Launcher | None = None
        self._staged: tuple[VariantSpec, str | None] | None = None

    def run(
        self, command: str | None, name: str, variant: VariantSpec, chosen_shell: str | None = None
    ) -> None:
        """Run a command in a variant's folder and environment."""
        if not command or not command.strip():
            return
        if self._launcher is None:
            self._launcher = self._machine.launcher(for_hooks=True)
            self._launcher.pin(self._machine.allowed_cpus())
        if chosen_shell in (None, "none"):
            chosen_shell = "default"
        argv = shell.arguments(command, shell.choose_shell([command], chosen_shell))
        # A fresh file, since a server from an earlier hook may still be writing to the last.
        if self._log:
            Path(self._log).unlink(missing_ok=True)
        env = environment(variant)
        job = Job(
            shell.find(argv[0], env, variant.directory),
            argv,
            env,
            variant.directory,
            stdin=INHERIT,
            stdout=self._log or STDERR,
            stderr=self._log,
        )
        (run,) = self._launcher.run(Request([job]))
        check_run(run, job, f"{name} {command!r}")

    def enter(self, variant: VariantSpec, chosen_shell: str | None) -> None:
        """Make this variant's set-up the one in force, undoing another's first."""
        stage = stage_of(variant)
        if self._staged and stage_of(self._staged[0]) == stage:
            return
        self.leave()
        if stage:
            self._staged = variant, chosen_shell
            self.run(variant.setup, "--setup", variant, chosen_shell)

    def can_coexist(self, variants: Sequence[VariantSpec]) -> bool:
        """Whether these variants' set-ups can all be in force at once. Enter each one first."""
        return all(stage_of(variant) == stage_of(variants[0]) for variant in variants)

    def leave(self) -> None:
        staged, self._staged = self._staged, None
        if staged:
            variant, chosen_shell = staged
            self.run(variant.cleanup, "--cleanup", variant, chosen_shell)

    def close(self) -> None:
        if self._launcher:
            self._launcher.close()
