"""Untimed rounds after the measuring, which sample where each variant spends its time."""

import contextlib
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from abstat.errors import AbstatError, explained
from abstat.machine.sampling import Profile
from abstat.measure.executor import FEWEST_UNITS, Executor, draw_rounds
from abstat.model.record import THE_REST, Benchmark, Record

_MOST_FUNCTIONS = 200
_Rounds = list[Mapping[int, Profile]]


@dataclass(frozen=True)
class Allowance:
    """For each benchmark: a time, or a number of rounds. A bounded one may take too few."""

    seconds: float | None
    rounds: int | None
    is_bounded: bool


def _with_profiles(benchmark: Benchmark, rounds: _Rounds) -> Benchmark:
    own = [[taken[index].per_run() for taken in rounds] for index in range(len(benchmark.variants))]
    totals: dict[str, float] = defaultdict(float)
    for seconds in (seconds for profile in own for seconds in profile):
        for name, value in seconds.items():
            totals[name] += value
    kept = {name for name, _ in Counter(totals).most_common(_MOST_FUNCTIONS)}

    def brief(seconds: Mapping[str, float]) -> dict[str, float]:
        lumped: dict[str, float] = defaultdict(float)
        for name, value in seconds.items():
            lumped[name if name in kept else THE_REST] += value
        return {name: float(f"{value:.4g}") for name, value in lumped.items()}

    variants = []
    for index, variant in enumerate(benchmark.variants):
        defined = {names for taken in rounds for names in taken[index].defined}
        unseen = kept.difference(*own[index])
        idle = sorted(name for name in unseen if any(name in names for names in defined))
        variants.append(replace(variant, profile=tuple(map(brief, own[index])), idle=tuple(idle)))
    return replace(benchmark, variants=tuple(variants))


def _take(
    executor: Executor,
    found: Mapping[str, _Rounds],
    allowance: Allowance,
    seed: int | None,
    now: Callable[[], float],
) -> None:
    until = now() + (allowance.seconds or 0) * len(found)
    fewest = 0 if allowance.is_bounded and allowance.seconds else FEWEST_UNITS
    for round in draw_rounds(len(executor.spec.variants), random.Random(seed)):
        if round.index >= max(fewest, allowance.rounds or 0) and now() >= until:
            return
        for name, profiles in executor.sample(round, found.keys()).items():
            found[name].append(profiles)


def with_samples(
    record: Record,
    sources: Sequence[tuple[Executor, Collection[str]]],
    allowance: Allowance,
    now: Callable[[], float],
) -> Record:
    """`sources` gives each executor's benchmarks to sample. Nothing here can spoil the result."""
    taken: dict[str, _Rounds] = {name: [] for _, names in sources for name in names}
    reasons = dict.fromkeys(taken, "too few rounds fitted in the time; --explain allows more")
    with contextlib.suppress(KeyboardInterrupt):
        for executor, names in sources:
            try:
                _take(
                    executor,
                    {name: taken[name] for name in names},
                    allowance,
                    record.plan.seed,
                    now,
                )
            except (AbstatError, OSError) as error:
                reasons |= dict.fromkeys(names, explained(error).partition("\n")[0])

    def finished(benchmark: Benchmark) -> Benchmark:
        if benchmark.name not in taken:
            return benchmark
        if len(taken[benchmark.name]) < FEWEST_UNITS // 2:
            return replace(benchmark, unexplained=reasons[benchmark.name])
        return _with_profiles(benchmark, taken[benchmark.name])

    return replace(record, benchmarks=tuple(map(finished, record.benchmarks)))
