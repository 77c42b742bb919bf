"""One life of every variant's server: starting them, seeing that they are ready, ending them."""

import contextlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from abstat.errors import AbstatError
from abstat.machine.processes import STDERR, Job, Server
from abstat.machine.sampling import sampled
from abstat.measure import shell
from abstat.measure.commands.runner import CommandRunner
from abstat.measure.commands.with_port import with_port
from abstat.measure.failures import RunFailed, describe_exit, tail
from abstat.measure.hooks import environment
from abstat.measure.rounds import Round
from abstat.units import printable, quantity

_IN_THE_FOREGROUND = "; it must stay in the foreground"


class RunningServers(contextlib.ExitStack):
    """A server for each variant, on a port of its own. Closing it ends them."""

    def __init__(self, runner: CommandRunner) -> None:
        """`runner` runs their loads, and is told the ports."""
        super().__init__()
        self._runner = runner
        self._spec = runner.spec
        self._context = runner.context
        self._servers: dict[int, Server] = {}
        self.programs: dict[int, str] = {}

    def __getitem__(self, variant: int) -> Server:
        return self._servers[variant]

    def start(self, round: Round, cpus: Sequence[int], *, is_sampled: bool = False) -> None:
        """Start them on these cores, by which they size their pools. Return once all are ready."""
        context = self._context
        self._runner.ports = context.machine.free_ports(len(self._spec.variants))
        for variant in round.order:
            job = self._job(variant, round)
            self.programs[variant] = job.program
            if is_sampled:
                job = sampled(job, str(self.sample_log(variant)))
            context.pin_self(cpus)
            self._servers[variant] = context.machine.start_server(job)
            self.callback(self._servers[variant].close)
        context.pin_self(())
        for variant in round.order:
            self._wait_until_ready(variant)

    def sample_log(self, variant: int) -> Path:
        """Where a sampled server's places are logged."""
        return self._runner.folders[variant] / "server-samples"

    def _log(self, variant: int) -> Path:
        return self._runner.folders[variant] / "server.log"

    def _job(self, index: int, round: Round) -> Job:
        variant = with_port(self._spec.variants[index], self._runner.ports[index])
        command = variant.serve or ""
        argv = shell.arguments(command, shell.choose_shell([command], self._spec.shell))
        env = {"PYTHONHASHSEED": str(round.draw), **round.padding, **environment(variant)}
        program = shell.find(argv[0], env, variant.directory)
        job = Job(program, argv, env, variant.directory, stderr=str(self._log(index)), trim=True)
        if self._context.settings.show_output:
            return replace(job, stderr=STDERR, trim=False)
        return job

    def _error(self, variant: int, what: str) -> AbstatError:
        label = printable(self._spec.variants[variant].label)
        return AbstatError(f"the server of {label} {what}{tail(self._log(variant))}")

    def check(self, variants: Iterable[int]) -> None:
        """Raise if one of these servers has died, or if its port is not its own alone."""
        for variant in variants:
            code = self[variant].exit_code()
            if code is not None:
                advice = "" if code else _IN_THE_FOREGROUND
                raise self._error(variant, describe_exit(code) + advice)
            port = self._runner.ports[variant]
            if self[variant].shares(port):
                raise self._error(
                    variant,
                    f"does not hold its port, {port}: a process that it did not start listens "
                    "there, so abstat cannot count what the requests cost",
                )

    def _wait_until_ready(self, variant: int) -> None:
        machine = self._context.machine
        pacing = self._context.pacing
        patience = self._spec.timeout or pacing.server_start_timeout
        began = machine.now()
        while obstacle := self._why_not_ready(variant):
            waited = machine.now() - began
            if waited > patience:
                raise self._error(
                    variant, f"was not ready in {quantity(patience, 's')}: {obstacle}"
                )
            machine.sleep(max(pacing.server_poll, pacing.ready_poll_share * waited))

    def _why_not_ready(self, index: int) -> str | None:
        self.check([index])
        server = self[index]
        port = self._runner.ports[index]
        held = server.ports()
        if port not in held:
            others = f", but on {', '.join(map(str, sorted(held)))}" if held else ""
            return f"it does not listen on port {port}{others}. Give it {{port}} or $PORT"
        variant = with_port(self._spec.variants[index], port)
        if not variant.ready:
            return None if server.accepts(port) else f"port {port} refuses TCP on loopback"
        try:
            self._context.hooks.run(
                variant.ready,
                "--ready",
                variant,
                self._spec.shell,
                timeout=self._spec.timeout or self._context.pacing.server_start_timeout,
            )
        except RunFailed as failure:
            return str(failure)
        return None

    def wait_for_the_dying(self, variants: Iterable[int]) -> None:
        """Wait for those that have closed their ports to exit, which takes a moment longer."""
        machine = self._context.machine
        pacing = self._context.pacing
        deadline = machine.now() + pacing.longest_backlog
        for variant in variants:
            while self._is_dying(variant) and machine.now() < deadline:
                machine.sleep(pacing.server_poll)

    def _is_dying(self, variant: int) -> bool:
        server = self[variant]
        return server.exit_code() is None and self._runner.ports[variant] not in server.ports()

    def wait_until_quiet(self, variants: Collection[int]) -> list[int]:
        """Wait for the work that servers do after they reply. Gives those that never stopped."""
        machine = self._context.machine
        pacing = self._context.pacing
        deadline = machine.now() + pacing.longest_backlog
        quiet_polls = dict.fromkeys(variants, 0)
        while quiet_polls and machine.now() < deadline:
            machine.sleep(pacing.server_poll)
            for variant in list(quiet_polls):
                quiet_polls[variant] = 0 if self[variant].is_busy() else quiet_polls[variant] + 1
                if quiet_polls[variant] == pacing.quiet_polls:
                    del quiet_polls[variant]
        return list(quiet_polls)
