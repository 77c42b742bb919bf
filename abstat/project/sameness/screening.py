"""Screening the rows that should not have changed. The figures may send a row to be measured."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from abstat.analysis.screen import screening_of
from abstat.measure.progress import Progress
from abstat.model import caveats
from abstat.model.record import Record, owner_of
from abstat.model.specs import BenchmarkSpec
from abstat.project.sameness.proof import Proof
from abstat.project.survey.rows import SurveyedRow, specs_with
from abstat.session import Session

_OVERTURNED = "its screen showed a slowdown"


@dataclass(frozen=True, kw_only=True)
class Screened:
    """What the screen leaves."""

    record: Record | None  # of the rows that have passed; None if no row has
    rest: Sequence[SurveyedRow]  # the rows to measure
    proof: Proof  # less the rows that the screen did not pass


def screen(rows: Sequence[SurveyedRow], proof: Proof, session: Session) -> Screened:
    """Give a few short rounds to each row that is identical or untouched."""
    proven = proof.identical | proof.untouched
    screened = [row for row in rows if row.name in proven]
    if not screened:
        return Screened(record=None, rest=rows, proof=proof)
    specs = [_in_whole_runs(spec) for spec in specs_with(screened)]
    session = replace(session, pacing=session.pacing.for_a_screen())
    record = session.with_settings(explain=False).record(specs, only_screen=True)
    if session.on_progress:  # the screen's own says nothing of the measuring that follows
        session.on_progress(Progress(rounds=None, fraction=0.0, seconds_left=math.inf))
    if record.ended != "complete":
        return Screened(record=replace(record, benchmarks=()), rest=(), proof=proof)

    names = {row.name for row in screened}
    doubts = {}
    for benchmark in record.benchmarks:
        if screening_of(benchmark, record.plan) == "overturned":
            doubts[owner_of(benchmark.name, names)] = _OVERTURNED
    for note in record.notes:  # measuring knows when a failure ends the whole check
        if note.code == caveats.CRASHED.code and not record.benchmarks:
            doubts |= dict.fromkeys(names, "its screen failed")
    proof = proof.overturned(doubts)
    benchmarks = [each for each in record.benchmarks if owner_of(each.name, names) not in doubts]
    notes = [note for note in record.notes if owner_of(note.benchmark or "", names) not in doubts]
    passed = proof.added_to(replace(record, benchmarks=tuple(benchmarks), notes=tuple(notes)))
    rest = [row for row in rows if row.name not in names or row.name in doubts]
    return Screened(record=None if names <= doubts.keys() else passed, rest=rest, proof=proof)


def _in_whole_runs(spec: BenchmarkSpec) -> BenchmarkSpec:
    """Finding whether a row can take turns would cost more runs than the row is to get."""
    return spec if spec.mode == "kernels" else spec.model_copy(update={"slice": False})
