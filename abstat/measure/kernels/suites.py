"""The executor for pytest's and asv's suites: fresh processes that visit each benchmark in step."""

import contextlib
import itertools
import math
import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from abstat.analysis.ageing import ages
from abstat.errors import AbstatError
from abstat.formats.directions import higher_is_better
from abstat.machine.sampling import CannotSample, Profile
from abstat.measure.executor import (
    FEWEST_UNITS,
    Executor,
    Observation,
    Round,
    benchmark_of,
    draw_rounds,
    margin_of_row,
)
from abstat.measure.kernels import sets
from abstat.measure.kernels.crew import Crew, variables_for
from abstat.measure.kernels.visits import Host, Visitor, stop
from abstat.measure.workbench import Workbench
from abstat.model import caveats
from abstat.model.record import Benchmark, Block, Caveat, Conditions, Metric, Variant, is_named_by
from abstat.model.specs import KernelSpec, KernelVariant, PythonSuiteSpec, SuiteRow
from abstat.units import normalise, quantity

SHORTEST_VISIT = 0.04
_PARTS = 5  # of a visit, each kept as one block: a suite's single blocks would swamp the record
_ONE_SIDED_VISITS = 2
_SUMMED = ("span", "lost", "excluded", "background")


def _merged(blocks: Sequence[Block]) -> Block:
    met = [block.conditions for block in blocks]
    clocks = [conditions.ghz for conditions in met if conditions.ghz]
    conditions = Conditions(
        **{name: sum(getattr(each, name) for each in met) for name in _SUMMED},
        interrupts=met[0].interrupts,
        crowded=fmean(each.crowded for each in met),
        ghz=fmean(clocks) if clocks else None,
    )
    readings = {
        name: (fmean(block.readings[name][0] for block in blocks if name in block.readings),)
        for name in blocks[0].readings
    }
    runs = sum(block.runs for block in blocks)
    return Block(readings, runs, start=blocks[0].start, conditions=conditions)


class _Row:
    """One benchmark. `keys` has the variants that run it."""

    def __init__(self, found: SuiteRow, keys: dict[int, str], suite: PythonSuiteSpec) -> None:
        self.found, self.keys = found, keys
        self.spec = KernelSpec(
            name=f"{suite.name}/{found.name}",
            variants=tuple(
                KernelVariant(**{**dict(suite.variants[index]), "text": key})
                for index, key in keys.items()
            ),
            shell=suite.shell,
            runs_per_block=suite.runs_per_block,
            max_slowdown=margin_of_row(found.name, suite.margins, suite.max_slowdown),
            metric=suite.metric,
        )
        self.crew: Crew | None = None  # unless it gives its own figure
        self.seen: list[Observation] = []  # by position among `keys`
        self.used = self.overrun = self.entering = 0.0
        self.young_rounds = self.old_rounds = 0
        self.is_old = False


class SuitePairs(Executor):
    """A round is a fresh process for each variant, and is one sample of each benchmark.

    After the first few, one stays long in each benchmark, as in sets.py, if the budget allows.
    """

    spec: PythonSuiteSpec

    def __init__(self, spec: PythonSuiteSpec, bench: Workbench) -> None:
        self.spec, self._bench = spec, bench
        self._hosts = [Host(variant, spec, bench) for variant in spec.variants]
        self._rows: list[_Row] = []
        self._notes: list[Caveat] = []
        self._unsettled: Collection[str] | None = None
        self._numbers, self._groups = itertools.count(), itertools.count()
        self._pairs, self._starting, self._owes_a_long_life = 0, 0.0, False

    @contextlib.contextmanager
    def _processes(self, round: Round, cpus: Sequence[int]) -> Iterator[None]:
        """Started side by side, each on as many cores as it will be timed on."""
        bench, began = self._bench, self._bench.machine.now()
        spare = list(bench.placement.spare if cpus else ())[: len(self._hosts) - 1]
        try:
            bench.sit_on(cpus)
            for variant in round.order:
                self._hosts[variant].start(variables_for(round))
                if spare:
                    self._hosts[variant].process.pin([spare.pop()])
            for host in self._hosts:
                host.process.reply()
            self._starting = bench.machine.now() - began
            yield
            stop(self._hosts)
        finally:
            for host in self._hosts:
                host.kill()

    def _try_out(self, found: SuiteRow) -> _Row | None:
        """Run it once as its author wrote it, and then see how to time it."""
        keys, changed = {}, {}
        for index, (host, key) in enumerate(zip(self._hosts, found.keys, strict=True)):
            if key is None:
                continue
            self._bench.hooks.enter(host.variant, self.spec.shell)
            trial = host.run(key, "trial")
            if trial["skipped"] is None:
                keys[index], changed[index] = key, trial["changed"]
                continue
            name, why = f"{self.spec.name}/{found.name}", f" ({trial['skipped']})"
            self._notes.append(caveats.SKIPPED.caveat(name=name, why=why))
        if not keys:
            return None
        row = _Row(found, keys, self.spec)
        if found.figure is None:
            visitors = [Visitor(self._hosts[i], keys[i], changed[i], self._bench) for i in keys]
            for visitor in visitors if self.spec.tool == "asv" and any(changed.values()) else ():
                visitor.manner = "fresh"
            row.crew = Crew(row.spec, self._bench, visitors)
            row.crew.audition()
            row.entering = row.crew.hiring_time
        return row

    def start(self, budget: float | None, rounds: int | None) -> list[Observation]:
        now, count = self._bench.machine.now, len(self.spec.found)
        self._share = math.inf if budget is None else budget / count
        with self._processes(Round(0, tuple(range(len(self._hosts))), 0), ()):
            # Those that give their own figures come first, before the process has grown.
            for found in sorted(self.spec.found, key=lambda found: found.figure is None):
                began = now()
                if row := self._try_out(found):
                    row.used = now() - began
                    self._rows.append(row)
        if not self._rows:
            raise AbstatError(f"{self.spec.name}: nothing runs. {self._notes[0].text}")
        self._life = min(sets.LONG_LIFE * len(self._hosts), self._share / 5)
        return []

    def _visit_length(self, row: _Row, rows: int) -> float:
        """More pairs are worth more than longer ones, until starting them takes most time."""
        return min(
            max(SHORTEST_VISIT, self._starting / 2 / rows + 2 * row.entering),
            self._share / (2 * FEWEST_UNITS),
        )

    def _read(self, row: _Row) -> list[Observation]:
        observations, number = [], next(self._numbers)
        factor, _ = normalise(row.found.unit)
        for position, (index, key) in enumerate(row.keys.items()):
            self._bench.hooks.enter(self._hosts[index].variant, self.spec.shell)
            if (value := self._hosts[index].run(key, "usual")["value"]) is None:
                raise self._hosts[index].no_longer_runs(key)
            block = Block({str(row.found.figure): (value * factor,)}, round=number)
            observations.append(Observation(position, block))
        return observations

    def _time(self, row: _Row, crew: Crew, round: Round, length: float) -> list[Observation]:
        """The counts are settled first: a visit that ended by the clock would end on its pauses."""
        orders = draw_rounds(len(row.keys), random.Random(f"{round.draw}/{row.found.name}"))
        fitting = max(1, int(length / crew.round_time))
        each = max(1, fitting // _PARTS)
        stretches, parts = 1, fitting // each
        if row.is_old:
            stretches = FEWEST_UNITS
            parts = max(1, int(self._life / crew.round_time / each / stretches))
            row.old_rounds = stretches * parts * each
        else:
            row.young_rounds = parts * each
        observations = []
        crew.hire(next(orders))
        for _ in range(stretches):
            group = next(self._groups)
            crew.weigh()
            for _ in range(parts):
                blocks, number = defaultdict(list), next(self._numbers)
                for order in itertools.islice(orders, each):
                    for variant, block, _ in crew.run_round(order):
                        blocks[variant].append(block)
                for variant, own in blocks.items():
                    block = replace(_merged(own), round=number, life=group)
                    observations.append(
                        Observation(variant, replace(block, role="old") if row.is_old else block)
                    )
        crew.retire()
        return observations

    def _due(self) -> list[_Row]:
        """At first all; then the unsettled, and of those first the ones that are owed time."""
        if self._owes_a_long_life:
            return [row for row in self._rows if row.is_old]
        whole = [row for row in self._rows if len(row.keys) == len(self._hosts)]
        rows = self._rows if self._pairs < _ONE_SIDED_VISITS else whole or self._rows
        if self._pairs < FEWEST_UNITS:
            return rows
        if self._unsettled is not None:
            rows = [row for row in rows if row.spec.name in self._unsettled] or rows
        return [row for row in rows if row.used < self._share] or rows

    def _plan_lives(self) -> None:
        if self._owes_a_long_life:
            self._owes_a_long_life = False
            for row in self._rows:
                row.is_old = row.is_old and ages(self._described(row, row.seen))
            return
        self._pairs += 1
        for row in self._rows if self._pairs == FEWEST_UNITS else ():
            if row.crew and len(row.keys) == len(self._hosts) > 1:
                worth = max(FEWEST_UNITS, sets.WORTH_A_LONG_LIFE * row.young_rounds)
                row.is_old = self._life / row.crew.round_time >= worth
                self._owes_a_long_life |= row.is_old

    def run_round(self, round: Round) -> list[Observation]:
        rows, now, observations = self._due(), self._bench.machine.now, list[Observation]()
        with self._processes(round, self._cpus):
            for row in rows:
                began, length = now(), self._visit_length(row, len(rows))
                own = self._time(row, row.crew, round, length) if row.crew else self._read(row)
                row.used += now() - began
                if self._pairs < FEWEST_UNITS:
                    row.overrun = max(0.0, row.used - self._share)
                row.seen += own
                observations += [seen._replace(row=row.found.name) for seen in own]
        self._plan_lives()
        return observations

    def sample(self, round: Round, names: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        rows = [row for row in self._rows if row.spec.name in names and row.crew]
        if not rows:
            raise CannotSample("it gives its own figure, and is not timed")
        with self._processes(round, self._cpus):
            seconds = max(sets.SAMPLED_TIME, self._starting / len(rows))
            return {row.spec.name: row.crew.sample(round, seconds) for row in rows if row.crew}

    @property
    def _cpus(self) -> Sequence[int]:
        are_pinned = all(row.crew.cpus for row in self._rows if row.crew)
        return self._bench.placement.cpus if are_pinned else ()

    def focus(self, unsettled: Collection[str]) -> None:
        self._unsettled = unsettled

    def overrun(self) -> float:
        return sum(row.overrun for row in self._rows)

    def can_pause(self) -> bool:
        return not self._owes_a_long_life

    def unit_time(self) -> float:
        visits = (row.entering + row.crew.round_time for row in self._rows if row.crew)
        return self._starting + sum(visits)

    def notes(self) -> list[Caveat]:
        own = (note for row in self._rows if row.crew for note in row.crew.notes)
        return list(dict.fromkeys([*self._notes, *own]))

    def _own_metric(self, row: _Row) -> Metric:
        unit = row.found.unit
        higher = higher_is_better(row.found.name.rpartition(".")[2] if not unit else "", unit)
        if any(is_named_by(pattern, row.found.name) for pattern in self.spec.higher_is_better):
            higher = True
        return Metric(normalise(unit)[1], bool(higher), "asv", undirected=higher is None)

    def _described(self, row: _Row, observations: Sequence[Observation]) -> Benchmark:
        if row.crew is None:
            metrics = {str(row.found.figure): self._own_metric(row)}
            benchmark = replace(
                benchmark_of(row.spec, observations), metrics=metrics, mode="results"
            )
        else:
            life = "no process had a long life, for want of budget; late costs could be missed"
            if row.old_rounds:
                life = f"one pair stayed for {quantity(self._life, 's')}, to meet late costs"
            benchmark = row.crew.described(observations, [row.young_rounds, row.old_rounds])
            benchmark = replace(benchmark, method=f"in fresh {self.spec.tool} processes; {life}")
        own = dict(zip(row.keys, benchmark.variants, strict=True))
        variants = (own.get(i, Variant(v.label)) for i, v in enumerate(self.spec.variants))
        return replace(benchmark, variants=tuple(variants))

    def describe(self, observations: Sequence[Observation]) -> list[Benchmark]:
        by_row: dict[str, list[Observation]] = defaultdict(list)
        for seen in observations:
            by_row[seen.row].append(seen)
        return [self._described(row, by_row[row.found.name]) for row in self._rows]
