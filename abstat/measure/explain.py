"""Untimed rounds after the measuring, which find where each variant spends its time."""

import contextlib
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from abstat.analysis.reports import report_on
from abstat.errors import AbstatError, explained
from abstat.machine.sampling import Profile
from abstat.measure.context import RunContext
from abstat.measure.rounds import draw_rounds
from abstat.measure.scheduler import RowGroup
from abstat.model.metrics import MOVED_BY_CODE
from abstat.model.pacing import Pacing
from abstat.model.record import THE_REST, Benchmark, Record

_MOST_FUNCTIONS = 200  # that a record keeps apart
_TOO_FEW = "too few rounds fitted in the time; --explain allows more"

_Rounds = list[Mapping[int, Profile]]
"""For each profiled round of one benchmark, each variant's profile."""


@dataclass(frozen=True)
class ExplanationPlan:
    """The benchmarks to explain, and the least time and rounds to spend on each."""

    benchmarks: Collection[str]
    seconds: float
    rounds: int


def plan_explanations(
    record: Record,
    groups: Sequence[RowGroup],
    touched_by: Mapping[str, Set[str]],
    pacing: Pacing,
    *,
    only_failures: bool,
) -> ExplanationPlan:
    """Explaining takes as long as the measuring, or a bounded time if nobody asked for it."""
    plan = record.plan
    seconds = (plan.max_time or 0.0) / max(1, len(record.benchmarks))
    rounds = pacing.fewest_samples
    if only_failures:
        failed = _failed_on_time(record, groups)
        names = _one_for_each_change(failed, touched_by)[: pacing.most_failures_explained]
        seconds = min(max(seconds, pacing.explaining_time / 2), pacing.explaining_time)
        rounds = 0
    else:
        names = [benchmark.name for benchmark in record.benchmarks if _is_compared(benchmark)]
    if plan.blocks:
        return ExplanationPlan(names, 0.0, max(plan.blocks, pacing.fewest_samples))
    return ExplanationPlan(names, seconds, rounds)


def _is_compared(benchmark: Benchmark) -> bool:
    variants = benchmark.variants
    return len(variants) > 1 and all(variant.has_data for variant in variants)


def _failed_on_time(record: Record, groups: Sequence[RowGroup]) -> list[str]:
    """The benchmarks whose time failed the gate, the worst first."""
    try:
        report = report_on(record)
    except AbstatError:
        return []
    timed = {
        benchmark.name
        for benchmark in record.benchmarks
        if benchmark.is_timed_by_abstat or benchmark.has_servers
    }
    for group in groups:
        if group.executor.spec.tool:  # abstat chooses the work of a tool's rows
            timed |= {row.name for row in group.rows}
    failures = [
        comparison
        for comparison in report.comparisons
        if comparison.gate == "fail"
        and comparison.metric in MOVED_BY_CODE
        and comparison.benchmark in timed
    ]
    failures.sort(key=lambda comparison: comparison.change or 0, reverse=True)
    return list(dict.fromkeys(comparison.benchmark for comparison in failures))


def _one_for_each_change(failed: Sequence[str], touched_by: Mapping[str, Set[str]]) -> list[str]:
    """Of the failed benchmarks that run the same changed functions, only the first."""
    firsts: dict[object, str] = {}
    for name in failed:
        changes = frozenset(touched_by.get(name, ()))
        firsts.setdefault(changes or name, name)
    return list(firsts.values())


def with_profiles(
    record: Record, groups: Sequence[RowGroup], plan: ExplanationPlan, context: RunContext
) -> Record:
    """The record with profiles added, or the reason for none. Nothing here can spoil the result."""
    taken: dict[str, _Rounds] = {name: [] for name in plan.benchmarks}
    reasons = dict.fromkeys(taken, _TOO_FEW)
    with contextlib.suppress(KeyboardInterrupt):
        for group in groups:
            names = []
            for name in (row.name for row in group.rows if row.name in taken):
                if reason := group.executor.why_no_profile(name):
                    reasons[name] = reason
                else:
                    names.append(name)
            if not names:
                continue
            try:
                _profile(group, {name: taken[name] for name in names}, plan, record, context)
            except (AbstatError, OSError) as error:
                reasons |= dict.fromkeys(names, explained(error).partition("\n")[0])
    benchmarks = []
    for benchmark in record.benchmarks:
        if benchmark.name in taken:
            rounds = taken[benchmark.name]
            if len(rounds) >= max(2, context.pacing.fewest_samples // 2):
                benchmark = _with_rounds(benchmark, rounds)
            else:
                benchmark = replace(benchmark, unexplained=reasons[benchmark.name])
        benchmarks.append(benchmark)
    return replace(record, benchmarks=tuple(benchmarks))


def _profile(
    group: RowGroup,
    taken: Mapping[str, _Rounds],
    plan: ExplanationPlan,
    record: Record,
    context: RunContext,
) -> None:
    """Add rounds to `taken` as they are made, so that an interrupt keeps them."""
    executor = group.executor
    until = context.machine.now() + plan.seconds * len(taken)
    for round in draw_rounds(len(executor.spec.variants), random.Random(record.plan.seed)):
        if round.index >= plan.rounds and context.machine.now() >= until:
            return
        if group.layouts:
            group.layouts.arrange_for_profile(round.index)
        for name, profiles in executor.profile(round, taken.keys()).items():
            taken[name].append(profiles)


def _with_rounds(benchmark: Benchmark, rounds: _Rounds) -> Benchmark:
    every = [profile for profiles in rounds for profile in profiles.values()]
    largest = _largest(map(Profile.per_run, every))
    largest_callers = _largest(map(Profile.with_callees, every))
    modules = _largest(profile.imports for profile in every)
    variants = []
    for index, variant in enumerate(benchmark.variants):
        own = [profiles[index] for profiles in rounds]
        per_run = [profile.per_run() for profile in own]
        unseen = largest.difference(*per_run)
        defined = {functions for profile in own for functions in profile.defined}
        idle = set[str]().union(*(unseen & functions for functions in defined))
        profiled = replace(
            variant,
            profile=tuple(_lumped(seconds, largest) for seconds in per_run),
            callers=_only([profile.with_callees() for profile in own], largest_callers),
            imports=_only([profile.imports for profile in own], modules),
            idle=tuple(sorted(idle)),
        )
        variants.append(profiled)
    return replace(benchmark, variants=tuple(variants))


def _largest(rounds: Iterable[Mapping[str, float]]) -> set[str]:
    totals: Counter[str] = Counter()
    for seconds in rounds:
        totals.update(seconds)
    return {function for function, _ in totals.most_common(_MOST_FUNCTIONS)}


def _only(rounds: Sequence[Mapping[str, float]], names: set[str]) -> tuple[dict[str, float], ...]:
    """These names' part of each round; or no rounds, if there are no names."""
    if not names:
        return ()
    parts = []
    for seconds in rounds:
        part = {name: own for name, own in seconds.items() if name in names}
        parts.append(_rounded(part))
    return tuple(parts)


def _lumped(seconds: Mapping[str, float], largest: Collection[str]) -> dict[str, float]:
    """A profile with its small functions as one."""
    lumped: dict[str, float] = defaultdict(float)
    for function, value in seconds.items():
        lumped[function if function in largest else THE_REST] += value
    return _rounded(lumped)


def _rounded(seconds: Mapping[str, float]) -> dict[str, float]:
    return {function: float(f"{value:.4g}") for function, value in seconds.items()}
