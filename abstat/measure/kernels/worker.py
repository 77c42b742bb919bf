"""abstat's end of one worker: a method for each request of docs/workers.md."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from abstat.errors import AbstatError
from abstat.machine.processes import Account, Accounts
from abstat.machine.sampling import CannotSample, Profile, add_log
from abstat.measure.context import RunContext
from abstat.measure.kernels import replies
from abstat.measure.kernels.accounting import Timing, accounted, least_time, unaccounted
from abstat.measure.kernels.connections import Connection
from abstat.model.specs import VariantSpec
from abstat.model.validation import validated
from abstat.units import printable

R = TypeVar("R")
_OTHER_THREADS = "[other threads]"


class Worker:
    """One life of one variant. Requests that may be slow come in two halves, to run side by side.

    `sample_log` is given if it lives under the native sampler, which writes there.
    """

    def __init__(
        self,
        connection: Connection,
        variant: VariantSpec,
        shell: str | None,
        context: RunContext,
        sample_log: Path | None = None,
    ) -> None:
        self._connection = connection
        self._variant = variant
        self._shell = shell
        self._context = context
        self._sample_log = sample_log
        self._abilities: Collection[str] = ()
        self._accounts: Accounts | None = None
        self._last_account: Account | None = None
        self._before_call: Account | None = None
        self._cpus: Collection[int] | None = None
        self._entry: Mapping[str, Any] = {}  # the request by which it entered its present row
        self._calls_left: int | None = None  # before the row must be entered again

    def _send(self, request: str, **fields: object) -> None:
        self._context.hooks.enter(self._variant, self._shell)
        self._connection.send({"request": request, **fields})

    def _receive(self, kind: type[R], patience: float | None = None) -> R:
        reply = self._connection.receive(patience)
        try:
            return validated(kind, reply)
        except AbstatError as error:
            name = printable(self._variant.label)
            raise AbstatError(f"the worker for {name} sent a bad reply: {error}") from None

    def pin(self, cpus: Collection[int]) -> None:
        """Move all its threads to these CPUs, or to all that are allowed if none is given."""
        cpus = set(cpus) or self._context.machine.allowed_cpus()
        if cpus != self._cpus:
            self._connection.pin(cpus)
            self._cpus = cpus

    def begin_loading(self, load: Mapping[str, object]) -> None:
        """Ask it to import its kernel or collect its suite."""
        self._send("load", **load)

    def finish_loading(self) -> replies.Loaded:
        """Wait for the rows that it has."""
        hello = self._receive(replies.Hello)
        self._abilities = hello.abilities
        self._follow(hello.pid)
        return self._receive(replies.Loaded)

    def _follow(self, pid: int) -> None:
        """Read this process's accounts from now on."""
        if self._accounts:
            self._accounts.close()
        self._accounts = self._context.machine.accounts(pid, self._connection.thread or pid)

    def begin_trying(self, key: str, *, keep_value: bool, seconds: float | None) -> None:
        """Execute a row once, to learn how it must be measured. `seconds` is for a reference."""
        if keep_value:
            self._require("value", "--same-output")
        pacing = self._context.pacing
        self._send(
            "try",
            row=key,
            keep_value=keep_value,
            seconds=seconds or pacing.reference_time,
            longest_warmup=pacing.longest_kernel_trial,
        )

    def begin_tracing(self, key: str) -> None:
        """Execute a row for as many calls as a trace needs. `finish_trying` waits for the end."""
        pacing = self._context.pacing
        calls = 1 if self._context.watchlist.repeats_rows else pacing.traced_calls
        self._send("try", row=key, keep_value=False, seconds=pacing.traced_time, calls=calls)

    def finish_trying(self, patience: float | None) -> replies.Tried:
        """The reply to `try`."""
        return self._receive(replies.Tried, patience)

    @property
    def can_run_cold(self) -> bool:
        """Whether it answers `begin_cold_run`."""
        return "cold" in self._abilities

    def begin_cold_run(self, entry: Mapping[str, Any], *, counts: bool, keep_value: bool) -> None:
        """Make a row's cold run. `finish_trying` waits for the end."""
        self._send("try", **entry, cold=True, counts=counts, keep_value=keep_value)

    def read_figure(self, key: str) -> float:
        """Execute a row that gives its own figure."""
        self._send("read", row=key)
        reply = self._receive(replies.Read)
        if reply.figure is None:
            raise self._no_longer_runs(key, reply.skipped)
        return reply.figure

    def begin_entering(self, entry: Mapping[str, Any]) -> None:
        """Ask it to make a row ready for blocks. `entry` holds the fields of the request."""
        self._entry = entry
        self._send("enter", **entry)

    def finish_entering(self) -> replies.Entered:
        """Wait until the row is ready."""
        entered = self._receive(replies.Entered)
        if entered.skipped is not None:
            raise self._no_longer_runs(self._entry["row"], entered.skipped)
        self._calls_left = entered.most_calls or None
        self._last_account = None
        if entered.pid:
            self._follow(entered.pid)
        if self._accounts:
            self._accounts.had_children()  # those of its set-up are not the row's
        return entered

    def _no_longer_runs(self, key: str, why: str | None) -> AbstatError:
        return AbstatError(f"{key} ran at first in {self._variant.label}, then was skipped: {why}")

    def _allowed_parts(self, calls: int) -> Iterator[int]:
        """The calls in parts. A row that limits its calls is entered again as often as needed."""
        while calls:
            if self._calls_left == 0:
                self.leave()
                self.begin_entering(self._entry)
                self.finish_entering()
            part = calls
            if self._calls_left is not None:
                part = min(calls, self._calls_left)
                self._calls_left -= part
            yield part
            calls -= part

    def time(self, calls: int) -> Timing:
        """Time a block of calls."""
        total = Timing(0.0, 0.0)
        for part in self._allowed_parts(calls):
            timing, _ = self._run_block("time", part, empty=False)
            total = total.plus(timing)
        return total

    def begin_call(self) -> None:
        """Start one timed call, which shares the core with other workers' until `finish_call`."""
        next(self._allowed_parts(1))
        self._before_call = self._account()
        self._send("time", calls=1, empty=False)

    def finish_call(self) -> Timing:
        """Wait for that call. What the other workers took of its time is in `lost`."""
        timed = self._receive(replies.Timed)
        # Its reply may have waited while abstat read another's, so the round trip says nothing.
        return self._timing_of(timed, 1, timed.wall, self._before_call)

    def time_empty_loop(self, calls: int) -> float:
        """Seconds that the loop takes with nothing in it."""
        self._send("time", calls=calls, empty=True)
        return self._receive(replies.Timed).wall

    def _run_block(
        self, request: str, calls: int, **fields: object
    ) -> tuple[Timing, replies.Timed]:
        now = self._context.machine.now
        self._context.hooks.enter(self._variant, self._shell)
        before = self._account()
        began = now()
        self._send(request, calls=calls, **fields)
        timed = self._receive(replies.Timed)
        return self._timing_of(timed, calls, now() - began, before), timed

    def _account(self) -> Account | None:
        assert self._accounts is not None
        return self._accounts.read()

    def _timing_of(
        self, timed: replies.Timed, calls: int, round_trip: float, before: Account | None
    ) -> Timing:
        assert self._accounts is not None
        after = self._account()
        if before is None or after is None:
            return unaccounted(timed)
        timing = accounted(timed, round_trip, self._last_account, before, after)
        timing = timing._replace(at_least=least_time(timed, calls, before, after))
        self._last_account = after
        if self._connection.thread:  # this process's other threads are not the kernel's
            timing = timing._replace(background=0.0)
        # Children on the same core would pass for other work.
        if timing.wall > timing.cpu and self._accounts.had_children():
            timing = timing._replace(lost=0.0, has_children=True)
        return timing

    def _require(self, ability: str, flag: str) -> None:
        if ability not in self._abilities:
            raise AbstatError(f"{flag}: the worker for {self._variant.label} cannot do that")

    def peak_allocation(self) -> float:
        """The most bytes that one untimed call holds."""
        self._require("allocation", "--metric allocation")
        next(self._allowed_parts(1))
        self._send("allocation")
        return self._receive(replies.Allocated).peak

    def add_to_profile(self, profile: Profile, calls: int) -> None:
        """Make some calls, and add where their time went."""
        if self._sample_log is not None:
            self._add_native_samples(profile, calls, self._sample_log)
            return
        if "profile" not in self._abilities:
            raise CannotSample("abstat cannot sample kernels in this language")
        for part in self._allowed_parts(calls):
            timing, timed = self._run_block("profile", part)
            for function, seconds in timed.functions.items():
                profile.weights[function] += seconds
            for function, seconds in timed.callers.items():
                profile.callers[function] += seconds
            if timing.in_threads:
                profile.weights[_OTHER_THREADS] += timing.in_threads
            profile.cpu += timing.cpu
            profile.waiting += max(0.0, timing.wall - timing.lost - timing.cpu)
            profile.runs += part

    def _add_native_samples(self, profile: Profile, calls: int, sample_log: Path) -> None:
        with sample_log.open("rb") as log:
            log.seek(0, os.SEEK_END)
            timing = self.time(calls)
            # The first and the last may be of the talk with abstat, and carry much of the block.
            lines = b"".join(log.readlines()[1:-1])
        earlier_waiting = profile.waiting
        add_log(profile, lines, "")
        profile.cpu += timing.cpu
        profile.runs += calls
        # The sampler's stops would pass for waiting by the worker's own clock.
        off_cpu = max(0.0, timing.wall - timing.cpu)
        profile.waiting = min(profile.waiting, earlier_waiting + off_cpu)

    def leave(self) -> None:
        """Let the present row run on to its end."""
        self._send("leave")
        self._receive(replies.Done)

    def begin_stopping(self) -> None:
        """Ask it to tear down whatever it has set up."""
        self._send("stop")

    def finish_stopping(self) -> None:
        """Wait until it has."""
        self._receive(replies.Done)

    def wait_for_end(self) -> None:
        """Wait until it is gone, once it has stopped."""
        self._connection.wait_for_end()

    def close(self) -> None:
        """End it, in whatever state it is."""
        if self._accounts:
            self._accounts.close()
        self._connection.close()
