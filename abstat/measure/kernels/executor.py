"""The executor for kernels and suites. A kernel is a suite of one row."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.machine.sampling import CannotSample, Profile
from abstat.measure.context import RunContext
from abstat.measure.executor import (
    Budget,
    Description,
    Executor,
    Observation,
    ReadyRow,
    RowSample,
    SampleRequest,
    Started,
)
from abstat.measure.kernels.calibration import calibrate
from abstat.measure.kernels.listing import RowSpec, row_specs
from abstat.measure.kernels.row import FigureRow, TimedRow
from abstat.measure.kernels.workers import Workers, WorkerSpec
from abstat.measure.rounds import Round
from abstat.model import caveats
from abstat.model.record import Caveat


class Kernels(Executor):
    """A sample is a life: a new worker for each variant, which runs every row that is due."""

    spec: WorkerSpec

    def __init__(self, spec: WorkerSpec, context: RunContext) -> None:
        self.spec = spec
        self._context = context
        self._workers = Workers(spec, context)
        self._rows: dict[str, TimedRow | FigureRow] = {}

    def start(self, budget: Budget) -> Started:
        """Run each row once as its author wrote it, and then see how to time it."""
        now = self._context.machine.now
        specs = row_specs(self.spec)
        ready_rows = []
        notes: list[Caveat] = []
        with self._workers.trial_life():
            share_of_starting = self._workers.starting_time / len(specs)
            for row_spec in specs:
                began = now()
                if ready := self._try_out(row_spec, budget, notes):
                    sample_time = ready.sample_time + share_of_starting
                    ready_rows.append(
                        replace(ready, seconds=now() - began, sample_time=sample_time)
                    )
        if not ready_rows:
            raise AbstatError(f"{self.spec.name}: nothing runs. {notes[0].text}")
        return Started(ready_rows, notes)

    def _try_out(self, row_spec: RowSpec, budget: Budget, notes: list[Caveat]) -> ReadyRow | None:
        """Make a row ready, unless every variant skips it. Each skip is added to `notes`."""
        trials = {}
        for variant, key in row_spec.keys.items():
            trial = self._workers[variant].try_row(key, keep_value=row_spec.same_output)
            if trial.unmeasured:
                notes.append(caveats.UNMEASURED.caveat(row_spec.name, why=trial.unmeasured))
            elif trial.skipped is None:
                trials[variant] = trial
            else:
                notes.append(caveats.SKIPPED.caveat(name=row_spec.name, why=f" ({trial.skipped})"))
        if not trials:
            return None
        row_spec = replace(row_spec, keys={variant: row_spec.keys[variant] for variant in trials})
        ready = ReadyRow(row_spec.name, is_one_sided=len(trials) < len(self.spec.variants))
        if row_spec.figure:
            self._rows[ready.name] = FigureRow(row_spec, row_spec.figure, self.spec, self._workers)
            return ready
        calibration = calibrate(row_spec, trials, self._workers, self.spec, self._context)
        self._rows[ready.name] = TimedRow(
            row_spec, calibration, self.spec, self._workers, budget, self._context
        )
        return replace(ready, sample_time=calibration.entering_time + calibration.round_time)

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        """Give the rows one life."""
        now = self._context.machine.now
        samples = {}
        with self._workers.living(request.round, self._cpus_for_loading()):
            for name in request.rows:
                began = now()
                observations = self._rows[name].live(request)
                samples[name] = RowSample(observations, seconds=now() - began)
        return samples

    def _timed_rows(self) -> dict[str, TimedRow]:
        return {name: row for name, row in self._rows.items() if isinstance(row, TimedRow)}

    def _cpus_for_loading(self) -> Sequence[int]:
        """No core in particular, if any row is parallel and needs its thread pools."""
        are_pinned = all(row.calibration.cpus for row in self._timed_rows().values())
        return self._context.placement.cpus if are_pinned else ()

    def confirm(self, row: str) -> bool:
        """Check a row's short blocks against the witness."""
        timed = self._rows[row]
        return timed.confirm() if isinstance(timed, TimedRow) else True

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        """The row's one benchmark."""
        return self._rows[row].describe(observations)

    def profile(self, round: Round, rows: Collection[str]) -> Mapping[str, Mapping[int, Profile]]:
        """Profile the rows in a life of their own."""
        timed = {name: row for name, row in self._timed_rows().items() if name in rows}
        if not timed:
            raise CannotSample("it gives its own figure, and is not timed")
        with self._workers.living(round, self._cpus_for_loading(), for_profile=True):
            share_of_starting = self._workers.starting_time / len(timed)
            seconds = max(self._context.pacing.profiled_life, share_of_starting)
            return {name: row.profile(round.draw, seconds) for name, row in timed.items()}
