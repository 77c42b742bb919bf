"""Starting and stopping the workers of all a spec's variants, which live side by side."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from abstat.machine.addresses import at_same_addresses
from abstat.machine.footprint import Footprint
from abstat.machine.own_clock import with_own_clock
from abstat.machine.processes import DISCARD, STDERR, Job, Peer
from abstat.machine.sampling import sampled
from abstat.machine.watching import footprint_of, watched
from abstat.measure.context import RunContext
from abstat.measure.failures import noexec_hint
from abstat.measure.hooks import environment
from abstat.measure.kernels import replies, sources
from abstat.measure.kernels.connections import LocalConnection, ProcessConnection, local_kernel
from abstat.measure.kernels.forking import parent_of
from abstat.measure.kernels.worker import Worker
from abstat.measure.rounds import Round, untimed_round
from abstat.model.cold import ColdRun
from abstat.model.specs import KernelSpec, KernelVariant, WorkerSuiteSpec
from abstat.workers.kernel import Statement

WorkerSpec = KernelSpec | WorkerSuiteSpec
Purpose = Literal["time", "profile", "trace", "count"]
"""What a life is for."""


class WorkerFactory:
    """Starts the workers of one variant."""

    def __init__(self, spec: WorkerSpec, index: int, context: RunContext) -> None:
        self._spec = spec
        self._index = index
        self._variant = spec.variants[index]
        self._context = context
        self._folder = context.new_folder()
        self._stderr = STDERR if context.settings.show_output else str(self._folder / "stderr")
        self._trace_log = self._folder / "trace"
        self._program: sources.Program | None = None

    def prepare(self) -> None:
        """Check the kernel and compile it, if that is still to do. Its set-up must be in force."""
        if self._program or self._local_kernel:
            return
        if isinstance(self._spec, WorkerSuiteSpec):
            self._program = sources.prepare_suite(
                self._variant, self._spec.tool, self._folder, is_listed=bool(self._spec.found)
            )
        else:
            self._program = sources.prepare(self._spec.variants[self._index], self._folder)

    @functools.cached_property
    def _local_kernel(self) -> Statement | None:
        if isinstance(self._variant, KernelVariant) and self._variant.function:
            return local_kernel(self._variant.function)
        return None

    def job(self, round: Round, purpose: Purpose) -> Job | None:
        """A new worker's job, unless the worker needs no process."""
        context = self._context
        context.hooks.enter(self._variant, self._spec.shell)
        if self._local_kernel:
            return None
        self.prepare()
        assert self._program
        variables = {**round.padding, "PYTHONHASHSEED": str(round.draw)}  # the user's own win
        argv = self._program.argv_for(round.draw, is_profiled=purpose == "profile")
        job = with_own_clock(self._job(argv, variables), self._folder)
        if purpose == "trace":
            job = replace(job, watchlist=context.watchlist)
            job = watched(job, self._trace_log, context.pacing.survey_trace * self._spec.size)
        if sample_log := self._sample_log(purpose):
            job = sampled(job, str(sample_log))
        return job

    def _sample_log(self, purpose: Purpose) -> Path | None:
        is_sampled = purpose == "profile" and self._program and self._program.is_compiled
        return self._folder / "samples" if is_sampled else None

    def worker(self, peer: Peer | None, purpose: Purpose) -> Worker:
        """A worker that has begun loading: in the process of its `job`, or else in this one."""
        context = self._context
        variant = self._variant
        if self._local_kernel:
            worker = Worker(LocalConnection(self._local_kernel), variant, None, context)
            worker.begin_loading({})
            return worker
        assert peer and self._program
        hint = noexec_hint() if self._program.library else ""
        connection = ProcessConnection(
            variant.label, peer, self._stderr, context, self._timeout(), hint
        )
        worker = Worker(connection, variant, self._spec.shell, context, self._sample_log(purpose))
        worker.begin_loading({**self._program.next_load(), "counts": purpose == "count"})
        return worker

    def footprint(self) -> Footprint | None:
        """What its last traced worker touched."""
        return footprint_of(self._trace_log)

    def _job(self, argv: Sequence[str], variables: Mapping[str, str]) -> Job:
        env = {**variables, **environment(self._variant)}
        directory = self._variant.directory
        if self._stderr == STDERR:
            return Job(argv[0], argv, env, directory, stdout=STDERR, stderr=STDERR)
        return Job(argv[0], argv, env, directory, stdout=DISCARD, stderr=self._stderr, trim=True)

    def _timeout(self) -> float:
        pacing = self._context.pacing
        is_suite = isinstance(self._spec, WorkerSuiteSpec)
        return self._spec.timeout or (pacing.suite_timeout if is_suite else pacing.kernel_timeout)


class Workers:
    """One worker for each variant. They are started and stopped together, once for each life."""

    def __init__(self, spec: WorkerSpec, context: RunContext) -> None:
        self._spec = spec
        self._context = context
        indexes = range(len(spec.variants))
        self._factories = [WorkerFactory(spec, index, context) for index in indexes]
        self._alive: dict[int, Worker] = {}
        self._have_set_up = False
        self._folder = context.new_folder()
        self.listings: dict[int, replies.Loaded] = {}  # by variant, of the latest life
        self.starting_time = 0.0  # seconds that the latest life took to start

    @property
    def are_local(self) -> bool:
        """Whether the kernels are functions in abstat's own process."""
        variant = self._spec.variants[0]
        return isinstance(variant, KernelVariant) and variant.function is not None

    def __getitem__(self, variant: int) -> Worker:
        return self._alive[variant]

    @contextlib.contextmanager
    def living(
        self,
        round: Round,
        cpus: Sequence[int],
        purpose: Purpose = "time",
        *,
        shares_addresses: bool = False,
    ) -> Iterator[None]:
        """One life. Each loads on as many cores as `cpus` has, and sizes its thread pools so."""
        try:
            self._start(round, cpus, purpose, shares_addresses)
            yield
            for batch in self._batches(round.order):
                for variant in batch:
                    self._alive[variant].begin_stopping()
                for variant in batch:
                    self._alive[variant].finish_stopping()
                    if purpose == "trace":  # its log is whole only then
                        self._alive[variant].wait_for_end()
        finally:
            while self._alive:
                _, worker = self._alive.popitem()
                worker.close()

    def trial_life(self, purpose: Purpose = "time") -> contextlib.AbstractContextManager[None]:
        """A life in which nothing is pinned: a library loaded on one core starts no threads."""
        return self.living(untimed_round(len(self._factories)), (), purpose)

    def trace(self, rows: Sequence[Mapping[int, str]]) -> list[Footprint | None]:
        """What each variant touches in a life that runs these rows once. Each has its keys."""
        patience = self._context.patience_for(self._spec)
        with self.trial_life("trace"):
            for keys in rows:
                for batch in self._batches(list(keys)):
                    for variant in batch:
                        self._alive[variant].begin_tracing(keys[variant])
                    for variant in batch:
                        self._alive[variant].finish_trying(patience)
        return [factory.footprint() for factory in self._factories]

    def try_row(
        self,
        keys: Mapping[int, str],
        *,
        keep_value: bool = False,
        patience: float | None = None,
        seconds: float | None = None,
    ) -> dict[int, replies.Tried]:
        """Execute a row once in each variant that has a key. `seconds` is for a reference."""
        batches = self._batches(list(keys))
        if len(keys) > len(self._context.machine.allowed_cpus()):  # they would spoil the reference
            batches = [[variant] for variant in keys]
        tried = {}
        for batch in batches:
            for variant in batch:
                worker = self._alive[variant]
                worker.begin_trying(keys[variant], keep_value=keep_value, seconds=seconds)
            for variant in batch:
                tried[variant] = self._alive[variant].finish_trying(patience)
        return tried

    def run_cold(
        self,
        entries: Mapping[int, Mapping[str, Any]],
        cpus: Sequence[int],
        *,
        counts: bool,
        keep_value: bool,
    ) -> dict[int, ColdRun]:
        """A row's cold run in each variant. A run that is timed has the core to itself."""
        variants = [variant for variant in entries if self._alive[variant].can_run_cold]
        is_timed = not counts and not keep_value
        batches = self._batches(variants)
        if is_timed:
            batches = [[variant] for variant in variants]
        runs = {}
        for batch in batches:
            for variant in batch:
                worker = self._alive[variant]
                worker.pin(cpus if is_timed else ())
                worker.begin_cold_run(entries[variant], counts=counts, keep_value=keep_value)
            for variant in batch:
                tried = self._alive[variant].finish_trying(patience=None)
                if tried.cold:
                    runs[variant] = replace(tried.cold, answer=tried.value)
        return runs

    def _start(
        self, round: Round, cpus: Sequence[int], purpose: Purpose, shares_addresses: bool
    ) -> None:
        if not self._have_set_up:  # only running the set-ups shows whether they can coexist
            self._have_set_up = True
            if self._context.hooks.enter_all(self._spec.variants, self._spec.shell):
                with ThreadPoolExecutor(os.cpu_count()) as compilers:
                    self._context.pin_self(())
                    list(compilers.map(WorkerFactory.prepare, self._factories))
        began = self._context.machine.now()
        self._context.pin_self(cpus)
        for batch in self._batches(round.order):
            jobs = [self._factories[variant].job(round, purpose) for variant in batch]
            peers = self._peers(list(filter(None, jobs)), round.draw if shares_addresses else None)
            for variant, peer in itertools.zip_longest(batch, peers):
                self._alive[variant] = self._factories[variant].worker(peer, purpose)
            for variant, own_cpus in self._spread(batch, cpus).items():
                self._alive[variant].pin(own_cpus)
            for variant in batch:
                self.listings[variant] = self._alive[variant].finish_loading()
        self.starting_time = self._context.machine.now() - began

    def _peers(self, jobs: Sequence[Job], draw: int | None) -> list[Peer]:
        """Start the jobs. With a draw, they get the same addresses where that can be done."""
        machine = self._context.machine
        if draw is not None and len(jobs) > 1:
            if parent := parent_of(jobs):
                return machine.fork_peers(parent, jobs)
            if not machine.why_no_shared_addresses():
                jobs = at_same_addresses(jobs, draw, self._folder)
        return [machine.start_peer(job) for job in jobs]

    def enter(
        self, entries: Mapping[int, Mapping[str, Any]], cpus: Sequence[int]
    ) -> dict[int, replies.Entered]:
        """Make a row ready for blocks on `cpus`. `entries` has each variant's request, in order."""
        self._context.pin_self(cpus)
        entered = {}
        # A worker that warmed on a spare core, or before the other did, would be a tenth slower
        # until it had met its whole heap again. So those that must warm share the core.
        must_warm = any(entry["warmup"] for entry in entries.values())
        for batch in self._batches(list(entries)):
            places = dict.fromkeys(batch, cpus) if must_warm else self._spread(batch, cpus)
            for variant, own_cpus in places.items():
                self._alive[variant].pin(own_cpus)
                self._alive[variant].begin_entering(entries[variant])
            for variant in batch:
                entered[variant] = self._alive[variant].finish_entering()
                self._alive[variant].pin(cpus)
        return entered

    def _batches(self, variants: Sequence[int]) -> list[Sequence[int]]:
        """The variants that may work at once: all of them, unless their set-ups exclude that."""
        if self._context.hooks.can_coexist(self._spec.variants):
            return [variants]
        return [[variant] for variant in variants]

    def _spread(self, batch: Sequence[int], cpus: Sequence[int]) -> dict[int, Sequence[int]]:
        """Where each works while it is not timed. Spare cores halve the cost of a life."""
        places = dict.fromkeys(batch, cpus)
        if cpus:
            for variant, spare in zip(batch[:-1], self._context.placement.spare, strict=False):
                places[variant] = [spare]
        return places
