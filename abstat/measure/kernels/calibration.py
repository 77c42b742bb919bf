"""What a row's first workers show, before anything is pinned or timed."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from abstat.errors import AbstatError
from abstat.measure.context import RunContext
from abstat.measure.executor import Budget
from abstat.measure.kernels.accounting import Timing
from abstat.measure.kernels.listing import RowSpec
from abstat.measure.kernels.replies import Tried
from abstat.measure.kernels.worker import Worker
from abstat.measure.kernels.workers import Workers, WorkerSpec
from abstat.measure.unlike import around_difference
from abstat.model import caveats
from abstat.model.callers import advise
from abstat.model.pacing import Pacing
from abstat.model.record import Caveat
from abstat.units import printable, quantity
from abstat.workers.first_call import TRIAL

_FASTEST_CALL = 1e-10  # seconds, in place of a time of zero
_GROWTH = 8  # the most by which one block's calls exceed the last's
_FLOOR_CALLS = range(100, 10_001)
_FLOOR_BLOCKS = 5
_LONGEST_VALUE = 200  # characters that are shown


@dataclass(frozen=True)
class Speed:
    """How one variant runs once it is warm."""

    per_call: float  # seconds
    cost: float  # seconds for a call with whatever surrounds it, such as making fresh input
    settling_calls: int  # that a new worker needs to reach this speed
    is_parallel: bool
    only_computes: bool  # in one thread, with no sleep


@dataclass(frozen=True)
class Calibration:
    """How to time a row. Mappings are by variant."""

    entries: Mapping[int, Mapping[str, Any]]  # the fields of each `enter` request
    speeds: Mapping[int, Speed]
    first_calls: Mapping[int, float | None]  # seconds
    entering_time: float  # seconds
    calls: int  # in each block
    cpus: tuple[int, ...]  # empty for no pinning
    floor: float  # seconds for each pass of the empty loop
    notes: Sequence[Caveat]
    takes_turns: bool = False  # the variants' calls run at once, and share the core

    @property
    def round_time(self) -> float:
        """Seconds that one block of each variant should take."""
        return self.calls * sum(speed.cost for speed in self.speeds.values())


def calibrate(
    row: RowSpec,
    trials: Mapping[int, Tried],
    workers: Workers,
    spec: WorkerSpec,
    budget: Budget,
    context: RunContext,
) -> Calibration:
    """Run a row that has been tried until its speed is known, in the same workers."""
    if row.same_output:
        _check_same_values(trials, workers, spec)
    # All variants are treated alike, or the treatment would pass for a difference.
    refresh = any(trial.wants_refresh for trial in trials.values())
    warmup = max(trial.warmup for trial in trials.values())
    entries = {
        variant: {
            "row": row.keys[variant],
            "refresh": refresh,
            "warmup": warmup,
            "learnt": trial.learnt,
        }
        for variant, trial in trials.items()
    }
    began = context.machine.now()
    entered = workers.enter(entries, cpus=())
    entering_time = context.machine.now() - began + warmup
    window = context.pacing.calibration_window
    if budget.seconds is not None:
        window = min(window, context.pacing.calibration_share * budget.seconds)
    speeds = {variant: _speed_of(workers[variant], window, context) for variant in trials}
    calls = spec.runs_per_block or _calls_in_a_block(list(speeds.values()), context.pacing)
    floor = max(_floor_of(workers[variant], calls) for variant in trials)
    for variant in trials:
        workers[variant].leave()

    notes = list(_doubts(row, trials, spec, context, is_refreshed=refresh))
    cpus = context.placement.cpus
    parallel = [variant for variant, speed in speeds.items() if speed.is_parallel]
    if parallel and context.may_unpin:
        cpus = ()
        name = spec.variants[parallel[0]].label
        caller = context.settings.caller
        notes.append(caveats.SEVERAL_CORES.caveat(row.name, caller=caller, name=name))
    first_calls = {variant: reply.first_call for variant, reply in entered.items()}
    return Calibration(entries, speeds, first_calls, entering_time, calls, cpus, floor, notes)


def _speed_of(worker: Worker, window_length: float, context: RunContext) -> Speed:
    """Call a kernel until it stops getting faster."""
    pacing = context.pacing
    now = context.machine.now
    began = now()
    calls = 1
    calls_made = 0
    history: list[tuple[int, float]] = []  # the calls before each block, and its time for one
    best = math.inf
    cost = math.inf
    while True:
        best_before = best
        window: list[Timing] = []
        window_ends = now() + window_length
        while not window or now() < window_ends:
            start = now()
            window.append(worker.time(calls))
            spent = max(now() - start, _FASTEST_CALL)
            per_call = max(window[-1].wall / calls, _FASTEST_CALL)
            history.append((calls_made, per_call))
            calls_made += calls
            best = min(best, per_call)
            cost = min(cost, spent / calls)
            fitting = round(calls * pacing.kernel_block / spent)
            calls = max(1, min(_GROWTH * calls, fitting))
        age = now() - began
        is_parallel = _is_parallel(window, pacing)
        is_steady = best_before < pacing.still_warming * best or age > pacing.longest_calibration
        if is_steady and (not is_parallel or age > pacing.pool_spin_time):
            break
    settling_calls = next(made for made, time in history if time < pacing.still_warming * best)
    return Speed(best, cost, settling_calls, is_parallel, _only_computes(window, pacing))


def _only_computes(timings: Sequence[Timing], pacing: Pacing) -> bool:
    if any(timing.in_threads or timing.has_children for timing in timings):
        return False
    own_time = sum(timing.wall - timing.lost for timing in timings)
    return sum(timing.cpu for timing in timings) > (1 - pacing.material_wait) * own_time


def _is_parallel(timings: Sequence[Timing], pacing: Pacing) -> bool:
    wall = sum(timing.wall for timing in timings)
    cpu = sum(timing.cpu for timing in timings)
    if any(timing.has_children for timing in timings) and cpu < (1 - pacing.parallel_share) * wall:
        return True
    return sum(timing.in_threads for timing in timings) > pacing.parallel_share * cpu


def _calls_in_a_block(speeds: Sequence[Speed], pacing: Pacing) -> int:
    fitting = pacing.kernel_block / fmean(speed.per_call for speed in speeds)
    resolvable = pacing.shortest_kernel_block / min(speed.per_call for speed in speeds)
    bearable = pacing.longest_kernel_block / max(speed.cost for speed in speeds)
    return max(1, round(min(max(fitting, resolvable), bearable)))


def _floor_of(worker: Worker, calls: int) -> float:
    passes = min(max(calls, _FLOOR_CALLS[0]), _FLOOR_CALLS[-1])
    return min(worker.time_empty_loop(passes) for _ in range(_FLOOR_BLOCKS)) / passes


def _check_same_values(trials: Mapping[int, Tried], workers: Workers, spec: WorkerSpec) -> None:
    values = {variant: trial.value or {} for variant, trial in trials.items()}
    if all(value.get("nothing") for value in values.values()):
        raise AbstatError("--same-output: the kernels return nothing; make each give its result")
    baseline, *candidates = values
    for candidate in candidates:
        compared = workers[candidate].compare_value(values[baseline])
        if compared.same:
            continue
        lines = ["--same-output: the values are not equal:"]
        pair = (baseline, candidate)
        texts = around_difference(*(str(values[variant].get("text")) for variant in pair))
        for variant, text in zip(pair, texts, strict=True):
            lines.append(f"  {printable(spec.variants[variant].label)}: {text}")
        if compared.where:
            lines.append(f"They first differ {printable(compared.where[:_LONGEST_VALUE])}")
        raise AbstatError("\n".join(lines))


def _doubts(
    row: RowSpec,
    trials: Mapping[int, Tried],
    spec: WorkerSpec,
    context: RunContext,
    *,
    is_refreshed: bool,
) -> Iterator[Caveat]:
    caller = context.settings.caller
    set_up = row.fresh_input or advise("[--init-each]", caller)
    # Variants that all change their input are still compared like for like.
    undermines = () if all(trial.changed for trial in trials.values()) else None
    for variant, trial in trials.items():
        label = spec.variants[variant].label
        if trial.endless:
            yield caveats.ENDLESS.caveat(row.name, label, trial=f"{TRIAL:g} s")
        if trial.unsettled:
            warmup = quantity(trial.warmup, "s")
            yield caveats.UNSETTLED.caveat(row.name, label, caller=caller, warmup=warmup)
        if trial.unfinished:
            yield caveats.UNFINISHED.caveat(row.name, label)
        if is_refreshed:
            continue
        if trial.used_up:
            yield caveats.USED_UP.caveat(
                row.name, label, names=", ".join(trial.used_up), set_up=set_up
            )
        elif trial.changed:
            names = ", ".join(trial.changed)
            yield caveats.CHANGES_INPUT.caveat(
                row.name, label, undermines=undermines, names=names, set_up=set_up
            )
