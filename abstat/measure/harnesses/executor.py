"""The executor for a harness's suite, whose rows are run by programs that time themselves."""

import contextlib
import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.machine.footprint import Footprints
from abstat.machine.pages import move_to_fresh_pages
from abstat.machine.sampling import Profile
from abstat.measure.context import RunContext
from abstat.measure.executor import (
    Budget,
    ColdRequest,
    ColdRuns,
    Executor,
    ReadyRow,
    RowSample,
    SampleRequest,
)
from abstat.measure.failures import RunFailed, tail
from abstat.measure.harnesses.process import HarnessProcess
from abstat.measure.harnesses.tool_runs import SuiteByTool
from abstat.measure.methods import Method
from abstat.measure.observations import Description, Observation
from abstat.measure.rounds import Round
from abstat.model.specs import HarnessSuiteSpec, SuiteRow
from abstat.tools.protocol import Listing


class HarnessSuite(Executor):
    """A sample is a round of each row that is due, so both sides are always in the same row.

    Rows that share a process are each charged an equal part of its time.
    """

    spec: HarnessSuiteSpec

    def __init__(self, spec: HarnessSuiteSpec, context: RunContext) -> None:
        self.spec = spec
        self._context = context
        self._by_tool = SuiteByTool(spec, context)
        self._processes: dict[str, HarnessProcess] = {}  # by row

    def _new_processes(self) -> Iterator[HarnessProcess]:
        groups: dict[tuple[str, str], list[SuiteRow]] = {}
        for row in self.spec.found:
            shared = row.latest.process
            key = ("row", row.name) if shared is None else ("process", shared)
            groups.setdefault(key, []).append(row)
        for rows in groups.values():
            yield HarnessProcess(rows, self.spec, self._by_tool, self._context)

    def list_rows(self) -> list[Listing]:
        return self._by_tool.listings()

    def start(self, budget: Budget) -> Iterable[ReadyRow]:
        """Find how much work each row needs, and whether the row can take turns."""
        for process in self._new_processes():
            yield from self._tried(process, budget)

    def _tried(self, process: HarnessProcess, budget: Budget) -> Iterator[ReadyRow]:
        now = self._context.machine.now
        began = now()
        self._context.activity.begin("warming up", process.runner.name)
        count = len(process.rows)
        try:
            process.start(budget)
        except AbstatError as error:
            for name in process.rows:
                yield ReadyRow(name, seconds=(now() - began) / count, failure=_named(error, name))
            return
        seconds = (now() - began) / count
        for name, row in process.rows.items():
            self._processes[name] = process
            is_one_sided = None in row.sides
            sample_time = process.round_time / count
            yield ReadyRow(
                name, sample_time=sample_time, seconds=seconds, is_one_sided=is_one_sided
            )

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        """Run one round of each process that has a row which is due."""
        now = self._context.machine.now
        samples: dict[str, RowSample] = {}
        processes = list(dict.fromkeys(self._processes[name] for name in request.rows))
        began = now()
        _move_programs(processes, request.round.draw)
        moving = (now() - began) / len(processes)
        for process in processes:
            self._context.activity.begin("measuring", process.runner.name)
            plain = {request.plain[name] for name in process.rows if name in request.plain}
            began = now()
            try:
                own = process.take_sample(request.round, plain)
            except AbstatError as error:
                own = {name: RowSample(failure=_named(error, name)) for name in process.rows}
            seconds = (moving + now() - began) / len(process.rows)
            samples |= {name: replace(sample, seconds=seconds) for name, sample in own.items()}
        return samples

    def methods(self, row: str) -> Sequence[Method]:
        return self._processes[row].methods_of(row)

    def run_cold(self, request: ColdRequest) -> ColdRuns:
        """A harness does not show its answers, so only the rows with a gain are run."""
        rows = request.counted if request.answered else request.rows
        runs = {}
        for row in rows:
            with contextlib.suppress(AbstatError):
                runs[row] = self._processes[row].run_cold(request.round)
        return runs

    def trace(self) -> Mapping[str, Footprints]:
        """Rows that may leave data for each other are traced together."""
        families: dict[object, list[HarnessProcess]] = {}
        for process in self._new_processes():
            row = process.runner.first_row
            key = (row.program, row.nearer_ways[0]) if row.nearer_ways else process
            families.setdefault(key, []).append(process)
        footprints: dict[str, Footprints] = {}
        for family in families.values():
            self._context.activity.begin("tracing", family[0].runner.name)
            rows = {name: row for process in family for name, row in process.rows.items()}
            slowest = max(row.latest.reference or 0.0 for row in rows.values())
            footprints |= dict.fromkeys(rows, family[0].trace_with_siblings(slowest))
        return footprints

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        return self._processes[row].describe(row, observations)

    def profile(self, round: Round, rows: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        return {row: self._processes[row].profile(round, row) for row in rows}

    def why_no_profile(self, row: str) -> str | None:
        if self._processes[row].has_one_benchmark:
            return None
        return "abstat cannot profile a row that shares its process with other benchmarks"


def _move_programs(processes: Sequence[HarnessProcess], draw: int) -> None:
    """Put each program in other memory, so that no round of a row has the last one's luck."""
    programs = sorted({each for process in processes for each in process.runner.movable_programs()})
    # Each copy takes the memory that the last one freed, so a fixed order would repeat its places.
    random.Random(draw).shuffle(programs)
    for program in programs:
        move_to_fresh_pages(program)


def _named(error: AbstatError, row: str) -> AbstatError:
    if not isinstance(error, RunFailed):
        return error
    # Test runners say what went wrong on stdout.
    return AbstatError(f"{row}: {error.summary}{tail(error.job.stdout)}{tail(error.job.stderr)}")
