"""The rows that one of a harness's processes runs: their trial, their rounds and their methods."""

import random
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import TypeVar

from abstat.machine.footprint import Footprints
from abstat.machine.own_clock import with_own_clock
from abstat.machine.sampling import Profile
from abstat.measure.commands.profiled import sample_together
from abstat.measure.commands.self_timed import SelfTimedRounds, start_self_timed
from abstat.measure.context import RunContext
from abstat.measure.executor import Budget, RowSample
from abstat.measure.failures import RunFailed
from abstat.measure.harnesses.lengths import LEAST_WORK, Costs, ShortRuns
from abstat.measure.harnesses.runner import HarnessRunner
from abstat.measure.harnesses.tool_runs import RowByTool, SuiteByTool
from abstat.measure.methods import Method, Objection
from abstat.measure.observations import Description, Observation, as_row
from abstat.measure.reference import ApartFromTool
from abstat.measure.rounds import Round, groups_of
from abstat.model import caveats
from abstat.model.cold import ColdRun
from abstat.model.record import Role, Variant
from abstat.model.specs import HarnessSuiteSpec, SuiteRow, ToolRow
from abstat.tools.harness import ShortcutFailed, Work

T = TypeVar("T")
_LONGER_THAN_SET_UP = 1.5  # times the least run, for a run to hold anything but its set-up


class HarnessProcess:
    """Rows that one program runs together. Every variant is given the same work."""

    _rounds: SelfTimedRounds  # once the process has started

    def __init__(
        self,
        rows: Sequence[SuiteRow],
        spec: HarnessSuiteSpec,
        by_tool: SuiteByTool,
        context: RunContext,
    ) -> None:
        self.rows = {f"{spec.name}/{row.name}": row for row in rows}
        self.patience = context.patience_for(spec) if len(rows) == 1 else None
        self._spec = spec
        self._context = context
        by_variant: dict[int, list[ToolRow]] = {}
        for variant in range(len(spec.variants)):
            sides = [row.sides[variant] for row in rows]
            if own_rows := list(filter(None, sides)):
                by_variant[variant] = own_rows
        self.runner = HarnessRunner(by_variant, spec, context)
        self._shortcut = Method()  # the tool's quick way to end a run, if the tool has one
        self._short_runs = ShortRuns(context.pacing)
        self._way_given_up: str | None = None  # why the rows now run in a way nearer to the tool's
        self._by_tool = by_tool
        self._apart: dict[str, ApartFromTool] = {}  # by row, once the process has started
        self._unmeasured: dict[str, str] = {}  # why, by row
        self._started_without: tuple[str | None, ...] = ()  # the objections at the last start
        self._budget = Budget(None, None)
        self._costs = Costs()
        self._usual_seconds = 0.0  # of timed work in each row
        self._long_seconds = 0.0
        self._variants: dict[str, Sequence[Variant]] = {}  # by row, as last described

    @property
    def _objections(self) -> tuple[str | None, ...]:
        return self._shortcut.objection, self._short_runs.objection

    @property
    def round_time(self) -> float:
        """Seconds that a round of all the rows should take."""
        return self._rounds.warmup.round_time

    @property
    def has_one_benchmark(self) -> bool:
        """Whether a run holds one benchmark, and nothing of any other."""
        return self.runner.first_row.process is None and not self._way_given_up

    def methods_of(self, row: str) -> list[Method]:
        """The methods that are in force for one row."""
        methods = [self._apart[row], self._shortcut, *self._rounds.turns.methods]
        is_far_longer = (
            self._long_seconds >= self._context.pacing.long_life_worth * self._usual_seconds
        )
        is_compared = len(self.runner.variants) > 1
        if is_far_longer and is_compared and self.runner.first_row.length_control != "none":
            methods.append(self._short_runs)
        return methods

    def trace_with_siblings(self, slowest_iteration: float) -> Footprints:
        """What each variant touches in a run of the rows, and of any that share their set-up."""
        pacing = self._context.pacing
        work = Work(pacing.traced_time)
        if 0 < pacing.traced_calls * slowest_iteration < pacing.traced_time:
            calls = max(pacing.traced_calls, int(pacing.shortest_life / slowest_iteration))
            work = Work(calls * slowest_iteration, calls)
        rows = self.runner.rows
        if self.runner.first_row.nearer_ways:
            rows = {variant: [_in_nearer_way(own)] for variant, (own,) in rows.items()}
        return HarnessRunner(rows, self._spec, self._context, work).watch_each(self.patience)

    def start(self, budget: Budget) -> None:
        """Choose the work of a run, and the method. `budget` is that of each row."""
        self._budget = budget
        pacing = self._context.pacing
        for name, row in self.rows.items():
            runs = RowByTool(self._by_tool, row)
            self._apart.setdefault(name, ApartFromTool(runs, pacing, is_screen=budget.is_screen))
        try:
            _retrying(self._start)
        except (ShortcutFailed, RunFailed) as failure:
            self._shortcut.fall_back(self._blame_shortcut(failure).reason)
            self._start()

    def _start(self) -> None:
        pacing = self._context.pacing
        rows = self.runner.rows
        plainer = self.runner.harness.plainer
        # If one side cannot take the tool's shortcut, no side does.
        if self._shortcut.objection or not all(plainer(own[0]) for own in rows.values()):
            rows = {variant: self._without_shortcut(own) for variant, own in rows.items()}
        self._long_seconds = pacing.long_life
        budget = self._budget.seconds
        if budget is not None:
            self._long_seconds = min(self._long_seconds, pacing.trial_share * budget)
        trying = HarnessRunner(rows, self._spec, self._context)
        known = trying.costs_by_reference() if self._budget.is_screen else None
        longest = min(self._long_seconds, pacing.long_life_worth * pacing.shortest_life)
        self._costs = known or trying.find_costs(longest, self.patience)

        count = len(self.rows)
        seconds = self._costs.usual_seconds(len(rows), budget and count * budget, pacing)
        self._usual_seconds = max(seconds / count, pacing.shortest_life)
        if self._short_runs.objection:
            self._usual_seconds = max(self._usual_seconds, pacing.long_life)
        self.runner = HarnessRunner(
            rows, self._spec, self._context, self._work(self._usual_seconds)
        )
        if known:
            self.runner.warmup_runs = 0
        self._rounds = start_self_timed(self.runner, self.runner)
        self._started_without = self._objections

    def _without_shortcut(self, rows: Sequence[ToolRow]) -> list[ToolRow]:
        return [self.runner.harness.plainer(row) or row for row in rows]

    def _work(self, seconds: float) -> Work:
        return self._costs.work_for(seconds, len(self.rows))

    def _blame_shortcut(self, failure: ShortcutFailed | RunFailed) -> Objection:
        """An objection to the tool's shortcut, if the rows take one. Otherwise the failure."""
        if self.runner.harness.plainer(self.runner.first_row) is None:
            raise failure
        return Objection(self._shortcut, str(failure))

    def take_sample(self, round: Round, plain: Collection[Role]) -> Mapping[str, RowSample]:
        """Run one round. `plain` holds the roles of the plain samples that the rows are due."""
        self._heed_the_tool()
        if self._unmeasured.keys() == self.rows.keys():
            return {}
        samples = self._run_round(round, plain)
        for name, row in self.rows.items():
            sample = samples.get(name, RowSample())
            ran = {seen.variant for seen in sample.observations}
            if not sample.objection and not ran.issuperset(row.references):
                reason = "it runs under its own tool, and not by itself on abstat's core"
                samples[name] = RowSample(objection=Objection(self._apart[name], reason))
        return {name: samples[name] for name in samples if name not in self._unmeasured}

    def _heed_the_tool(self) -> None:
        """Run a row that its tool has objected to in a nearer way, or else leave the row out."""
        for name, method in self._apart.items():
            if method.objection is None:
                continue
            rows = self.runner.rows
            if len(self.rows) == 1 and all(own.nearer_ways for (own,) in rows.values()):
                nearer = {variant: [_in_nearer_way(own)] for variant, (own,) in rows.items()}
                self.runner = HarnessRunner(nearer, self._spec, self._context)
                self._way_given_up = method.objection
                self._started_without = ()
                method.objection = None
            else:
                self._unmeasured[name] = method.objection

    def _run_round(self, round: Round, plain: Collection[Role]) -> dict[str, RowSample]:
        if self._started_without != self._objections:
            self.start(self._budget)
        order = tuple(variant for variant in round.order if variant in self.runner.variants)
        # A fixed amount of work would always hold the same whole number of collections or flushes,
        # and a small change could then add one to every run, or to none.
        spread = self._context.pacing.harness_run_spread
        seconds = self._usual_seconds * random.Random(round.draw).uniform(1 - spread, 1 + spread)
        is_long = set(plain) == {"old"}
        work = self._work(self._long_seconds if is_long else seconds)
        round = replace(round, order=order)
        try:
            samples = _retrying(lambda: self._rounds.run(round, plain, work))
        except (ShortcutFailed, RunFailed) as failure:
            return dict.fromkeys(self.rows, RowSample(objection=self._blame_shortcut(failure)))
        for sample in samples.values():
            if sample.objection:
                return dict.fromkeys(self.rows, sample)
        for row, sample in samples.items():
            counted = [self._with_calls(seen, work) for seen in sample.observations]
            if is_long:
                counted = [seen.with_role("old") for seen in counted]
            samples[row] = RowSample(counted)
        return samples

    def _with_calls(self, seen: Observation, work: Work) -> Observation:
        """The observation, with the calls that the harness was told to make, or to fit in."""
        control = self.runner.first_row.length_control
        seconds = fmean(seen.block.readings.get("wall", [0.0]))
        if control == "none" or seconds <= 0:
            return seen
        calls = work.iterations if control == "iterations" else None
        calls = calls or max(1, int(work.seconds / seconds))
        return seen._replace(block=replace(seen.block, calls=calls * seen.block.runs))

    def run_cold(self, round: Round) -> dict[int, ColdRun]:
        """Each variant's shortest run."""
        order = [variant for variant in round.order if variant in self.runner.variants]
        return {each: self.runner.run_cold(each, self._rounds.warmup.cpus) for each in order}

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        """One row's benchmark, in which only time is judged unless more is asked for."""
        if row in self._unmeasured:
            return Description(None, [caveats.UNMEASURED.caveat(row, why=self._unmeasured[row])])
        benchmark, notes = self._rounds.describe(row, observations)
        if benchmark is None:
            return Description(None, notes)
        benchmark = as_row(benchmark, self.rows[row].keys, self.rows[row].references)
        self._variants[row] = benchmark.variants
        metrics = {}
        for name, metric in benchmark.metrics.items():
            if name in self._spec.higher_is_better:
                metric = replace(metric, higher_is_better=True, undirected=False)
            metrics[name] = replace(metric, incidental=name != "wall")
        remarks = [benchmark.method, self.runner.first_row.remark]
        if self._way_given_up:
            remarks.append(f"with the benchmarks around it, since {self._way_given_up}")
        if self._short_runs.objection:
            remarks.append(f"long runs, since {self._short_runs.objection}")
        method = "; ".join(filter(None, remarks)) or None
        return Description(replace(benchmark, metrics=metrics, method=method), notes)

    def profile(self, round: Round, row: str) -> dict[int, Profile]:
        """Where a long run of one row spends its time, less what a run with no work spends.

        The variants take turns, since a busy neighbour slows some functions more than others.
        """
        seconds = max(self._context.pacing.profiled_time, self._usual_seconds, self._costs.start_up)
        profiles = {}
        for group in groups_of(round.order, sliced=self._rounds.turns.is_in_force):
            whole = self._sampled(group, self._work(seconds))
            set_up = self._sampled(group, LEAST_WORK)
            for variant in group:
                profiles[variant] = _without(set_up[variant], whole[variant])
                # The harness chose how much to do, so the samples only share out the time of one.
                blocks = self._variants[row][variant].measured
                profiles[variant].cpu = fmean(fmean(block.readings["wall"]) for block in blocks)
        return profiles

    def _sampled(self, variants: Sequence[int], work: Work) -> dict[int, Profile]:
        runner = self.runner
        jobs = {variant: runner.job(variant, work) for variant in variants}
        if len(variants) > 1:  # a harness that is given a time would do half the work
            jobs = {each: with_own_clock(job, runner.folders[each]) for each, job in jobs.items()}
        profiles = {variant: Profile() for variant in variants}
        sample_together(runner, jobs, self._rounds.warmup.cpus, profiles)
        return profiles


def _in_nearer_way(row: ToolRow) -> ToolRow:
    """A count of iterations would also apply to the other benchmarks that now run."""
    arguments, *later_ways = row.nearer_ways
    changes = {"arguments": arguments, "nearer_ways": later_ways, "length_control": "seconds"}
    return row.model_copy(update=changes)


def _retrying(act: Callable[[], T]) -> T:
    failures = 0
    while True:
        try:
            return act()
        except ShortcutFailed as failure:
            failures += 1
            if failures > failure.retries:
                raise


def _without(set_up: Profile, whole: Profile) -> Profile:
    rest = Profile(whole.per_run(), whole.with_callees(), runs=1, defined=whole.defined)
    if whole.cpu > _LONGER_THAN_SET_UP * set_up.cpu:
        _subtract(set_up.per_run(), rest.weights)
        _subtract(set_up.with_callees(), rest.callers)
    return rest


def _subtract(part: Mapping[str, float], seconds: dict[str, float]) -> None:
    for function in part.keys() & seconds.keys():
        seconds[function] = max(0.0, seconds[function] - part[function])
