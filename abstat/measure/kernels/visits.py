"""abstat's end of a pytest or asv process, and of its stay inside one benchmark."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from abstat.errors import AbstatError
from abstat.machine.sampling import Profile
from abstat.measure.kernels import sources
from abstat.measure.kernels.workers import (
    FirstCall,
    ProcessWorker,
    Supplier,
    Timing,
    Worker,
    start_worker,
)
from abstat.measure.workbench import Workbench
from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.model.specs import PythonSuiteSpec, PythonVariant, SuiteRow

_NOTES = "notes.json"  # as in hosting.py
_TIMEOUT = 600.0  # a test's fixtures and all its pedantic rounds come before one answer


class Host:
    """One variant's processes, one at a time."""

    def __init__(self, variant: PythonVariant, spec: PythonSuiteSpec, bench: Workbench) -> None:
        self.variant, self._spec, self._bench = variant, spec, bench
        self._folder = bench.new_folder()
        self._process: ProcessWorker | None = None
        bench.callback(self.kill)

    @property
    def process(self) -> ProcessWorker:
        assert self._process is not None
        return self._process

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start(self, env: Mapping[str, str]) -> None:
        variant, spec, bench = self.variant, self._spec, self._bench
        bench.hooks.enter(variant, spec.shell)
        python = [*sources.interpreter_of(variant), "-c", sources.RUN_TIMER]
        argv = [*python, spec.tool, variant.text, str(self._folder)]
        timeout = spec.timeout or _TIMEOUT
        self._process = start_worker(variant, argv, env, self._folder, bench, timeout)

    def notes(self) -> dict[str, Any]:
        found: dict[str, Any] = json.loads((self._folder / _NOTES).read_text())
        return found

    def listing(self) -> dict[str, Any]:
        self.process.reply()
        return self.notes()

    def run(self, key: str, manner: str) -> dict[str, Any]:
        """Execute a row that will not stop to be timed."""
        self.process.ask(manner, json.dumps(key))
        return self.notes()

    def no_longer_runs(self, key: str) -> AbstatError:
        why = self.notes()["skipped"]
        return AbstatError(f"{key} ran at first in {self.variant.label}, then was skipped: {why}")

    def kill(self) -> None:
        process, self._process = self._process, None
        if process:
            process.close()


def stop(hosts: Sequence[Host]) -> None:
    """End the processes once they have torn their fixtures down."""
    for host in hosts:
        host.process.send("leave")
    for host in hosts:
        host.process.reply()
        host.kill()


class Visitor(Worker, Supplier):
    """One row of one variant, as a kernel. A test that limits its calls is run again as needed."""

    def __init__(self, host: Host, key: str, changed: Sequence[str], bench: Workbench) -> None:
        self._host, self._key, self._changed, self._bench = host, key, tuple(changed), bench
        self.manner = "usual"
        self._limit = self._made = 0

    def hire(self, env: Mapping[str, str], manner: str) -> Worker:
        self.pin(self._bench.sitting_on)
        self._host.process.send(self.manner, json.dumps(self._key))
        return self

    def pin(self, cpus: Collection[int]) -> None:
        self._host.process.pin(cpus)

    def wait_until_loaded(self) -> FirstCall:
        facts = self._host.process.reply()
        if "limit" not in facts:
            raise self._host.no_longer_runs(self._key)
        self._limit, self._made = int(facts["limit"]), 0
        return FirstCall(0.0, False, () if self.manner == "fresh" else self._changed)

    def _allowed(self, calls: int) -> int:
        if not self._limit:
            return calls
        if self._made == self._limit:
            self.close()
            self._host.process.send(self.manner, json.dumps(self._key))
            self.wait_until_loaded()
        calls = min(calls, self._limit - self._made)
        self._made += calls
        return calls

    def ask(self, verb: str, argument: object = "") -> dict[str, float]:
        if verb == "allocation":
            self._allowed(1)
        return self._host.process.ask(verb, argument)

    def time(self, calls: int, *, empty: bool = False) -> Timing:
        if empty:
            return Timing(**self.ask("empty", calls))
        parts = []
        while calls:
            allowed = self._allowed(calls)
            parts.append(Timing(**self.ask("kernel", allowed)))
            calls -= allowed
        return Timing(*map(sum, zip(*parts, strict=True)))

    def sample(self, calls: int, profile: Profile, scratch: Path) -> None:
        while calls:
            allowed = self._allowed(calls)
            self._host.process.sample(allowed, profile, scratch)
            calls -= allowed

    def close(self) -> None:
        if self._host.is_running:
            self._host.process.ask("leave")


def discover(spec: PythonSuiteSpec, bench: Workbench) -> tuple[list[SuiteRow], list[Caveat]]:
    """Every variant's rows, matched by name, and the modules that were skipped whole."""
    hosts = [Host(variant, spec, bench) for variant in spec.variants]
    bench.sit_on(())
    for host in hosts:
        host.start({"PYTHONHASHSEED": "0"})
    listings = [host.listing() for host in hosts]
    stop(hosts)
    counts = [Counter(row["name"] for row in listing["rows"]) for listing in listings]
    keys: dict[str, list[str | None]] = {}
    about: dict[str, dict[str, str]] = {}
    for index, listing in enumerate(listings):
        for row in listing["rows"]:
            key, name = row.pop("key"), row.pop("name")
            name = key if any(count[name] > 1 for count in counts) else name
            keys.setdefault(name, [None] * len(hosts))[index] = key
            about[name] = row
    notes = [
        caveats.SKIPPED.caveat(name=name, why=f" ({why})")
        for listing in listings
        for name, why in listing["skipped"].items()
    ]
    if not keys:
        skipped = "".join(f" {note.text}" for note in notes[:1])
        text = spec.variants[-1].text
        raise AbstatError(f"{spec.name}: {spec.tool} finds no benchmark in {text!r}.{skipped}")
    rows = [SuiteRow(name=name, keys=tuple(keys[name]), **about[name]) for name in keys]
    return rows, list(dict.fromkeys(notes))
