"""Untimed, unpinned shell commands around runs and comparisons."""

import contextlib
import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from abstat.machine.footprint import Footprint
from abstat.machine.processes import INHERIT, STDERR, Job, Launcher, Request
from abstat.machine.protocol import Machine
from abstat.measure import shell
from abstat.measure.failures import RunFailed, check_run
from abstat.measure.setups import SetUp, confined_to, identity_of
from abstat.model.specs import VariantSpec

_PATIENCE = 3600.0  # seconds for which a set-up is traced: in effect, to its end


def environment(variant: VariantSpec) -> dict[str, str]:
    """The variables that a variant's programs and hooks run with."""
    if variant.base_env is None:
        return {**os.environ, **variant.env}
    return {**variant.base_env, **variant.env}


class Hooks:
    """Runs hooks on the user's terminal, and keeps track of which set-ups are in force.

    Each folder has at most one in force. What hooks leave running lives until close(), but for a
    server that would answer in another variant's place.
    """

    def __init__(self, machine: Machine, scratch: Path, *, show_output: bool = False) -> None:
        self._machine = machine
        self._log = scratch / "hook.log"
        self._show_output = show_output
        self._launchers: dict[int | None, Launcher] = {}  # by the id of a set-up, or of none
        self._known: list[SetUp] = []
        self._in_force: dict[str, SetUp] = {}  # by folder; each can stand beside all the others

    def run(
        self,
        command: str | None,
        name: str,
        variant: VariantSpec,
        chosen_shell: str | None = None,
        *,
        timeout: float | None = None,
    ) -> None:
        """Run a command in a variant's folder and environment, and raise if it fails."""
        job = self._job_for(command, variant, chosen_shell)
        if job is None:
            return
        (run,) = self._launcher_for(variant).run(Request([job], timeout=timeout))
        check_run(run, job, f"{name} {command!r}")

    def enter(self, variant: VariantSpec, chosen_shell: str | None) -> None:
        """Put this variant's set-up in force, first undoing those that cannot stand beside it."""
        current = self._in_force.get(variant.directory)
        if current is not None and current.identity == identity_of(variant):
            return
        setup = self._find(variant)
        if setup is None:
            setup = SetUp(variant, chosen_shell, identity_of(variant))
            self._known.append(setup)
            # Only a revision has a folder of its own, so only its set-up could have company.
            if variant.directory and self._enter_traced(setup):
                return
        self._undo(self._rivals_of(setup))
        self._end_servers_in_the_way_of(variant)
        self._in_force[variant.directory] = setup
        self.run(variant.setup, "--setup", variant, setup.shell)

    def enter_all(self, variants: Sequence[VariantSpec], chosen_shell: str | None) -> bool:
        """Enter each set-up, and say whether all can be in force at once."""
        for variant in variants:
            self.enter(variant, chosen_shell)
        return self.can_coexist(variants)

    def can_coexist(self, variants: Sequence[VariantSpec]) -> bool:
        """Whether these variants' set-ups can all be in force at once. Enter each one first."""
        if not any(variant.setup or variant.cleanup for variant in variants):
            return True
        for one, other in itertools.combinations(variants, 2):
            if identity_of(one) == identity_of(other):
                continue
            first = self._find(one)
            second = self._find(other)
            if first is None or second is None or not first.can_stand_beside(second):
                return False
        return True

    def leave(self) -> None:
        """Undo every set-up that is in force."""
        self._undo(list(self._in_force.values()))

    def close(self) -> None:
        """End whatever the hooks have left running."""
        while self._launchers:
            _, launcher = self._launchers.popitem()
            launcher.close()

    def _end_servers_in_the_way_of(self, variant: VariantSpec) -> None:
        """End the servers of undone set-ups that would keep this variant's from its port."""
        if not variant.setup:
            return
        for other in self._known:
            launcher = self._launchers.get(id(other))
            is_own = other.identity == identity_of(variant)
            if launcher is None or is_own or other is self._in_force.get(other.variant.directory):
                continue
            ports = launcher.ports()
            if other.variant.directory == variant.directory:  # each may have a port of its own
                named = re.findall(r"\d+", f"{variant.setup} {variant.text}")
                ports = {port for port in ports if str(port) in named}
            if ports:
                self._launchers.pop(id(other)).close()

    def _find(self, variant: VariantSpec) -> SetUp | None:
        identity = identity_of(variant)
        for setup in self._known:
            if setup.identity == identity:
                return setup
        return None

    def _rivals_of(self, setup: SetUp) -> list[SetUp]:
        return [other for other in self._in_force.values() if not setup.can_stand_beside(other)]

    def _enter_traced(self, setup: SetUp) -> bool:
        """Run a set-up for the first time, and learn what it touches.

        False if it has been undone again, since that run cannot be relied on.
        """
        folder = setup.variant.directory
        # Until it shows otherwise, it is taken to touch nothing.
        self._undo(self._rivals_of(replace(setup, footprint=Footprint())))
        self._end_servers_in_the_way_of(setup.variant)
        self._in_force[folder] = setup
        traced = self._trace(setup)
        if traced is None or traced.is_privileged:
            # Tracing may have broken it, and then its cleanup may well fail too.
            with contextlib.suppress(RunFailed):
                self._undo([setup])
            return False
        setup.footprint = confined_to(folder, traced)
        if self._rivals_of(setup):
            # It may have seen a rival's work, and the rival's cleanup may damage its own.
            self._undo([setup])
            return False
        return True

    def _trace(self, setup: SetUp) -> Footprint | None:
        variant = setup.variant
        job = self._job_for(variant.setup, variant, setup.shell)
        if job is not None:
            return self._launcher_for(variant).watch(job, _PATIENCE, None)
        if variant.cleanup:
            return Footprint(objection="undoes what the benchmark does, which is not seen")
        return Footprint()

    def _undo(self, setups: Sequence[SetUp]) -> None:
        """Run these set-ups' cleanups, the latest first, and all of them even if one fails."""
        with contextlib.ExitStack() as cleanups:
            for setup in setups:
                variant = setup.variant
                del self._in_force[variant.directory]
                cleanups.callback(self.run, variant.cleanup, "--cleanup", variant, setup.shell)

    def _launcher_for(self, variant: VariantSpec) -> Launcher:
        """Each set-up has its own, which is the parent of what its variants' hooks leave."""
        setup = self._in_force.get(variant.directory)
        if setup is None or setup.variant.setup != variant.setup:
            setup = self._find(variant)
        key = id(setup) if setup and variant.setup else None
        if key not in self._launchers:
            self._launchers[key] = self._machine.launcher(for_hooks=True)
            self._launchers[key].pin(self._machine.allowed_cpus())
        return self._launchers[key]

    def _job_for(
        self, command: str | None, variant: VariantSpec, chosen_shell: str | None
    ) -> Job | None:
        """The job that runs a hook, with its log made ready; None if the hook is empty."""
        if not command or not command.strip():
            return None
        if chosen_shell in (None, "none"):
            chosen_shell = "default"
        argv = shell.arguments(command, shell.choose_shell([command], chosen_shell))
        env = environment(variant)
        program = shell.find(argv[0], env, variant.directory)
        job = Job(program, argv, env, variant.directory, stdin=INHERIT)
        if self._show_output:
            return replace(job, stdout=STDERR, stderr=INHERIT)
        # A fresh file, since a server from an earlier hook may still be writing to the last.
        self._log.unlink(missing_ok=True)
        return replace(job, stdout=str(self._log), stderr=str(self._log))
