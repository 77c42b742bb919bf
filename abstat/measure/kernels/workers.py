"""Handles on kernels that are ready to be timed: in a worker process, or in this one."""

import functools
import json
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from abstat.errors import AbstatError
from abstat.machine.processes import DISCARD, STDERR, Job
from abstat.machine.sampling import Profile, add_log, sampled
from abstat.measure.failures import describe_exit, noexec_hint, tail
from abstat.measure.hooks import environment
from abstat.measure.kernels import sources, timer
from abstat.measure.workbench import Workbench
from abstat.model.callers import advise
from abstat.model.specs import Call, KernelSpec, KernelVariant, VariantSpec
from abstat.units import printable, quantity

_TIMEOUT = 60.0


class Timing(NamedTuple):
    """Seconds, for all the calls together, by the names in timer.py."""

    wall: float
    cpu: float
    lost: float  # to other work, for certain
    helpers: float = 0.0  # CPU time in other threads
    children: float = 0.0  # 1 if it has child processes
    background: float = 0.0  # CPU time in other threads since the last block


class FirstCall(NamedTuple):
    seconds: float
    endless: bool
    changed: tuple[str, ...]  # the names of the inputs that it changed

    @classmethod
    def of(cls, facts: Mapping[str, float]) -> "FirstCall":
        changed = (name.removeprefix("changed:") for name in facts if name.startswith("changed:"))
        return cls(facts["first"], "endless" in facts, tuple(sorted(changed)))


def _account(profile: Profile, timing: Timing, calls: int) -> None:
    profile.cpu += timing.cpu
    profile.waiting += max(0.0, timing.wall - timing.lost - timing.cpu)
    profile.runs += calls


class Worker(Protocol):
    def pin(self, cpus: Collection[int]) -> None:
        """Move all its threads."""

    def wait_until_loaded(self) -> FirstCall: ...

    def ask(self, verb: str, argument: object = "") -> dict[str, float]:
        """The verbs are those of timer.py and inspection.py."""

    def time(self, calls: int, *, empty: bool = False) -> Timing:
        """Time the kernel, or the loop with nothing in it."""
        return Timing(**self.ask("empty" if empty else "kernel", calls))

    def sample(self, calls: int, profile: Profile, scratch: Path) -> None:
        """Make some calls, and add where their time went."""
        timing = Timing(**self.ask("sample", f"{calls} {scratch}"))
        for name, seconds in json.loads(scratch.read_text()).items():
            profile.weights[name] += seconds
        _account(profile, timing, calls)

    def close(self) -> None: ...


class Supplier(Protocol):
    def hire(self, env: Mapping[str, str], manner: str) -> Worker:
        """`env` holds variables to set, unless the user has; timer.py explains `manner`."""


class LocalWorker(Worker):
    def __init__(self, call: Call, manner: str) -> None:
        scope: dict[str, object] = {"args": call.args, "kwargs": call.kwargs}
        scope = {name: value for name, value in scope.items() if value}
        fresh = ""
        if call.init_each:
            fresh, scope["_fresh"] = "args = _fresh()", call.fresh_arguments
        self._kernel = timer.load_callable(call.function, fresh, scope, manner)

    def pin(self, cpus: Collection[int]) -> None:
        """It is abstat's own thread, which is pinned already."""

    def wait_until_loaded(self) -> FirstCall:
        return FirstCall.of(self._kernel.first_call)

    def ask(self, verb: str, argument: object = "") -> dict[str, float]:
        facts = self._kernel.answer(verb, str(argument))
        facts.pop("background", None)  # this process's other threads are not the kernel's
        return facts

    def close(self) -> None:
        """It stays loaded: one process has one layout, however often it is replaced."""


class ProcessWorker(Worker):
    def __init__(self, name: str, job: Job, bench: Workbench, timeout: float, hint: str) -> None:
        self._name, self._log, self._timeout = printable(name), job.stderr, timeout
        self._caller, self._hint = bench.caller, hint
        self._peer = bench.machine.start_peer(job)

    def pin(self, cpus: Collection[int]) -> None:
        self._peer.pin(cpus)

    def send(self, verb: str, argument: object = "") -> None:
        self._peer.send(os.fsencode(f"{verb} {argument}"))

    def reply(self) -> dict[str, float]:
        reply = self._peer.receive(self._timeout)
        if reply is None:
            patience, advice = quantity(self._timeout, "s"), advise("[--timeout]", self._caller)
            raise AbstatError(f"{self._name} hung: no answer in {patience} (see {advice})")
        if not reply:
            code = self._peer.exit_code(self._timeout)
            ending = "closed its pipe to abstat" if code is None else describe_exit(code)
            raise AbstatError(f"the worker for {self._name} {ending}{tail(self._log)}{self._hint}")
        fields = (field.partition("=") for field in reply.decode().split())
        return {name: float(value) for name, _, value in fields}

    def wait_until_loaded(self) -> FirstCall:
        return FirstCall.of(self.reply())

    def ask(self, verb: str, argument: object = "") -> dict[str, float]:
        self.send(verb, argument)
        return self.reply()

    def close(self) -> None:
        self._peer.close()


class SampledWorker(ProcessWorker):
    """For a kernel in C: it lives under the sampler, and each block has part of the log."""

    def __init__(self, name: str, job: Job, bench: Workbench, timeout: float, hint: str) -> None:
        self._samples = bench.new_folder() / "samples"
        super().__init__(name, sampled(job, str(self._samples)), bench, timeout, hint)

    def sample(self, calls: int, profile: Profile, scratch: Path) -> None:
        with self._samples.open("rb") as log:
            log.seek(0, os.SEEK_END)
            timing = self.time(calls)
            # The first and the last may be of the talk with abstat, and carry much of the block.
            lines = b"".join(log.readlines()[1:-1])
        waiting = profile.waiting
        add_log(profile, lines, "")
        profile.cpu, profile.runs = profile.cpu + timing.cpu, profile.runs + calls
        # The sampler's stops would pass for waiting by the worker's own clock.
        profile.waiting = waiting + min(
            profile.waiting - waiting, max(0.0, timing.wall - timing.cpu)
        )


def start_worker(
    variant: VariantSpec,
    argv: Sequence[str],
    env: Mapping[str, str],
    folder: Path,
    bench: Workbench,
    timeout: float,
    hint: str = "",
    kind: type[ProcessWorker] = ProcessWorker,
) -> ProcessWorker:
    stdout, stderr = DISCARD, str(folder / "stderr")
    if bench.show_output:
        stdout = stderr = STDERR
    job = Job(
        argv[0],
        argv,
        {**env, **environment(variant)},
        variant.directory,
        stdout=stdout,
        stderr=stderr,
        trim=stderr != STDERR,
    )
    return kind(variant.label, job, bench, timeout, hint)


class Agency(Supplier):
    """Supplies one variant's workers."""

    def __init__(self, variant: KernelVariant, spec: KernelSpec, bench: Workbench) -> None:
        self._variant, self._bench = variant, bench
        self._timeout = spec.timeout or _TIMEOUT
        self._folder = bench.new_folder()
        self._local: Worker | None = None
        self.is_sampling = False

    @functools.cached_property
    def _loadable(self) -> sources.Loadable:
        # Compiled when first needed, which is after the set-up.
        return sources.prepare(self._variant, self._folder)

    def hire(self, env: Mapping[str, str], manner: str) -> Worker:
        variant = self._variant
        if variant.function:
            self._local = self._local or LocalWorker(variant.function, manner)
            return self._local
        argv, hint = self._loadable.command(manner), noexec_hint() if self._loadable.built else ""
        kind = SampledWorker if self.is_sampling and self._loadable.kind == "c" else ProcessWorker
        return start_worker(
            variant, argv, env, self._folder, self._bench, self._timeout, hint, kind
        )
