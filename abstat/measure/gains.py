"""Asking whether the gains are earned, once the measuring has proven them."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from abstat.analysis.earning import MOST_BATCHES, Gain
from abstat.analysis.margins import margin_of
from abstat.analysis.reports import analyse
from abstat.measure.answers import answer_caveats
from abstat.measure.executor import ColdRequest, ColdRuns, Executor
from abstat.measure.rounds import draw_rounds
from abstat.measure.rows import Row
from abstat.model.cold import ColdRun
from abstat.model.pacing import Pacing
from abstat.model.plan import Plan
from abstat.model.record import Caveat, Record
from abstat.model.report import BenchmarkResult, Comparison


class GainExaminer:
    """Examines each row's answer once, and each gain once. No cold run is a sample."""

    def __init__(self, plan: Plan, pacing: Pacing) -> None:
        self.doubts: list[Caveat] = []
        self._plan = plan
        self._pacing = pacing
        self._answered: set[str] = set()  # rows
        self._examined: set[tuple[str, str]] = set()  # rows, each with a candidate

    def has_new_doubts(self, record: Record, rows: Sequence[Row]) -> bool:
        """Examine what has been proven since the last time, and add to `doubts`."""
        executors = {row.name: row.executor for row in rows if _is_worth_examining(row)}
        benchmarks = tuple(each for each in record.benchmarks if each.name in executors)
        results = analyse(replace(record, benchmarks=benchmarks)).results
        known = len(self.doubts)
        for executor in dict.fromkeys(executors.values()):
            own = [each for each in results if executors[each.benchmark.name] is executor]
            self._examine(executor, [each for each in own if each.main and each.main.findings])
        return len(self.doubts) > known

    def _examine(self, executor: Executor, results: Sequence[BenchmarkResult]) -> None:
        places: dict[str, int] = {}
        gains = []
        for result in results:
            places = {each.name: place for place, each in enumerate(result.benchmark.variants)}
            for gain in self._new_gains(result):
                self.doubts += executor.doubts_about_gain(gain.benchmark, places[gain.candidate])
                if margin_of(result.benchmark, self._plan) is not None:
                    gains.append(gain)
        unanswered = []
        if executor.spec.compares_answers:
            names = [result.benchmark.name for result in results]
            unanswered = [name for name in names if name not in self._answered]
            self._answered.update(unanswered)
        if not gains and not unanswered:
            return
        rounds = draw_rounds(len(executor.spec.variants), random.Random(self._plan.seed))

        def run_cold(rows: Sequence[str], **wishes: Sequence[str]) -> ColdRuns:
            return executor.run_cold(ColdRequest(next(rounds), list(dict.fromkeys(rows)), **wishes))

        gaining = [gain.benchmark for gain in gains]
        runs = run_cold([*unanswered, *gaining], counted=gaining, answered=unanswered)
        self.doubts += answer_caveats(
            executor.spec, unanswered, runs, lambda rows: run_cold(rows, answered=rows)
        )
        benchmarks = {result.benchmark.name: result.benchmark for result in results}
        examined = []
        for gain in gains:
            if pair := _pair_in(runs, gain, places):
                examined.append(Gain(benchmarks[gain.benchmark], gain, self._plan, pair))
        for _ in range(MOST_BATCHES):
            in_doubt = [gain for gain in examined if gain.is_in_doubt()]
            for _ in range(self._pacing.fewest_samples if in_doubt else 0):
                runs = run_cold([gain.comparison.benchmark for gain in in_doubt])
                for each in in_doubt:
                    each.timed += filter(None, [_pair_in(runs, each.comparison, places)])
        self.doubts += [caveat for gain in examined for caveat in gain.caveats()]

    def _new_gains(self, result: BenchmarkResult) -> Iterator[Comparison]:
        assert result.main
        for comparison in result.main.comparisons:
            key = comparison.benchmark, comparison.candidate
            if comparison.verdict == "better" and key not in self._examined:
                self._examined.add(key)
                yield comparison


def _is_worth_examining(row: Row) -> bool:
    return not row.is_screened and not row.has_failed and len(row.executor.spec.variants) > 1


def _pair_in(
    runs: ColdRuns, comparison: Comparison, places: Mapping[str, int]
) -> tuple[ColdRun, ColdRun] | None:
    own = runs.get(comparison.benchmark, {})
    baseline = own.get(places[comparison.baseline])
    candidate = own.get(places[comparison.candidate])
    return (baseline, candidate) if baseline and candidate else None
