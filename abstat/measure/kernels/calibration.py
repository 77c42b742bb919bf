"""The trial of a row in its first workers, before anything is pinned or timed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from abstat.analysis.answers import first_difference
from abstat.errors import AbstatError
from abstat.measure.context import RunContext
from abstat.measure.executor import Budget
from abstat.measure.kernels.accounting import Timing
from abstat.measure.kernels.listing import RowSpec
from abstat.measure.kernels.replies import Tried
from abstat.measure.kernels.worker import Worker
from abstat.measure.kernels.workers import Workers, WorkerSpec
from abstat.measure.trial import Limits, Step, Trial, Usage, cores_for, try_out
from abstat.measure.unlike import around_difference
from abstat.model import caveats
from abstat.model.callers import advise
from abstat.model.cold import Answer
from abstat.model.pacing import Pacing
from abstat.model.plan import DEFAULT_MARGIN
from abstat.model.record import Caveat
from abstat.units import printable, quantity
from abstat.workers.first_call import TRIAL

_FASTEST_CALL = 1e-10  # seconds, in place of a time of zero
_GROWTH = 8  # the most by which one block's calls exceed the last's
_FLOOR_CALLS = range(100, 10_001)
_FLOOR_BLOCKS = 5
_LONGEST_PLACE = 200  # characters that are shown


@dataclass(frozen=True)
class BlockPlan:
    """How to time a row. Mappings are by variant."""

    entries: Mapping[int, Mapping[str, Any]]  # the fields of each `enter` request
    speeds: Mapping[int, Trial]
    first_calls: Mapping[int, float | None]  # seconds
    entering_time: float  # seconds
    calls: int  # in each block
    cpus: tuple[int, ...]  # empty for no pinning
    floor: float | None  # seconds for each pass of the empty loop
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
) -> BlockPlan:
    """Run a row that has been tried until its speed is known, in the same workers."""
    if row.same_output:
        _check_same_values(trials, spec)
    # All variants are treated alike, or the treatment would pass for a difference.
    refresh = any(trial.wants_refresh for trial in trials.values())
    warmup = max(trial.warmup for trial in trials.values())
    earlier_calls: dict[str, int] = {}
    for trial in trials.values():
        for earlier, calls in trial.earlier_calls.items():
            earlier_calls[earlier] = min(calls, earlier_calls.get(earlier, calls))
    entries = {
        variant: {
            "row": row.keys[variant],
            "refresh": refresh,
            "warmup": warmup,
            "warmup_calls": max(each.warmup_calls for each in trials.values()),
            "earlier_calls": earlier_calls,
            "learnt": trial.learnt,
        }
        for variant, trial in trials.items()
    }
    if not refresh and _references_will_do(trials, budget, context.pacing):
        speeds = {variant: _by_reference(trial) for variant, trial in trials.items()}
        calls = spec.runs_per_block or _calls_in_a_block(list(speeds.values()), context.pacing)
        notes = list(_doubts(row, trials, spec, context, is_refreshed=False))
        cpus, _ = cores_for([], row.name, context)
        return BlockPlan(entries, speeds, dict.fromkeys(trials), 0.0, calls, cpus, None, notes)
    began = context.machine.now()
    entered = workers.enter(entries, cpus=())
    entering_time = context.machine.now() - began + warmup
    speeds = {variant: _trial_of(workers[variant], budget, context) for variant in trials}
    calls = spec.runs_per_block or _calls_in_a_block(list(speeds.values()), context.pacing)
    floor = max(_floor_of(workers[variant], calls) for variant in trials)
    for variant in trials:
        workers[variant].leave()

    parallel = [spec.variants[each].label for each, speed in speeds.items() if speed.is_parallel]
    cpus, notes = cores_for(parallel, row.name, context)
    notes = [*_doubts(row, trials, spec, context, is_refreshed=refresh), *notes]
    first_calls = {variant: reply.first_call for variant, reply in entered.items()}
    return BlockPlan(entries, speeds, first_calls, entering_time, calls, cpus, floor, notes)


def _references_will_do(trials: Mapping[int, Tried], budget: Budget, pacing: Pacing) -> bool:
    """Whether each variant's reference timed the whole call, which kept just one core busy.

    A screen needs no more. Nor does a long call that never waits: a trial would only repeat it.
    """
    busy_within = pacing.parallel_cores if budget.is_screen else 1 + DEFAULT_MARGIN
    shortest = 0.0 if budget.is_screen else pacing.shortest_call_in_turns
    for trial in trials.values():
        is_serial = 1 / busy_within < trial.crowding < busy_within
        if not is_serial or trial.drained or (trial.reference or 0.0) <= shortest:
            return False
    return True


def _by_reference(tried: Tried) -> Trial:
    seconds = tried.reference or _FASTEST_CALL
    return Trial(
        cost=seconds,
        best_figure=seconds,
        settling_runs=0,
        is_settled=True,
        is_parallel=False,
        usage=Usage(span=seconds, cpu=seconds),
    )


def _trial_of(worker: Worker, budget: Budget, context: RunContext) -> Trial:
    """Call a kernel until the kernel stops getting faster. The figure is the time of a call."""
    pacing = context.pacing
    now = context.machine.now
    calls = 1

    def take_step() -> dict[int, Step]:
        nonlocal calls
        began = now()
        timing = worker.time(calls)
        seconds = max(now() - began - timing.queued, timing.cpu, _FASTEST_CALL)
        step = Step(calls, seconds, max(timing.wall / calls, _FASTEST_CALL), _usage_of(timing))
        fitting = round(calls * pacing.kernel_block / seconds)
        calls = max(1, min(_GROWTH * calls, fitting))
        return {0: step}

    least = pacing.shortest_kernel_trial
    if budget.seconds is not None:
        least = min(least, pacing.trial_share * budget.seconds)
    limits = Limits(
        least, pacing.longest_kernel_trial, fewest_steps=2, settled_within=pacing.still_warming
    )
    return try_out(take_step, limits, pacing)[0]


def _usage_of(timing: Timing) -> Usage:
    """The accounts do not say when threads were ready, so all are taken to work side by side."""
    if timing.has_children:  # whose work is all the time that is missing
        return Usage(span=timing.cpu, cpu=timing.wall)
    asleep = max(0.0, timing.wall - timing.lost - timing.cpu)
    return Usage(span=timing.cpu - timing.in_threads, cpu=timing.cpu, asleep=asleep)


def _calls_in_a_block(speeds: Sequence[Trial], pacing: Pacing) -> int:
    fitting = pacing.kernel_block / fmean(speed.best_figure for speed in speeds)
    resolvable = pacing.shortest_kernel_block / min(speed.best_figure for speed in speeds)
    bearable = pacing.longest_kernel_block / max(speed.cost for speed in speeds)
    return max(1, round(min(max(fitting, resolvable), bearable)))


def _floor_of(worker: Worker, calls: int) -> float:
    passes = min(max(calls, _FLOOR_CALLS[0]), _FLOOR_CALLS[-1])
    return min(worker.time_empty_loop(passes) for _ in range(_FLOOR_BLOCKS)) / passes


def _check_same_values(trials: Mapping[int, Tried], spec: WorkerSpec) -> None:
    answers = {variant: trial.value or Answer() for variant, trial in trials.items()}
    if all(answer.nothing for answer in answers.values()):
        raise AbstatError("--same-output: the kernels return nothing; make each give its result")
    if any(answer.outline is None for answer in answers.values()):
        raise AbstatError("--same-output: a value shows nothing to compare; return plain data")
    baseline = min(answers)
    for candidate, answer in answers.items():
        difference = first_difference(answers[baseline].outline, answer.outline, exactly=True)
        if difference is None:
            continue
        place = difference.place and f", at {printable(difference.place[:_LONGEST_PLACE])}"
        lines = [f"--same-output: the values are not equal{place}:"]
        texts = around_difference(difference.baseline, difference.candidate)
        for variant, text in zip((baseline, candidate), texts, strict=True):
            lines.append(f"  {printable(spec.variants[variant].label)}: {text}")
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
        if trial.leaves:
            all_leave = () if all(each.leaves for each in trials.values()) else None
            yield caveats.LEAVES_WORK.caveat(
                row.name, label, undermines=all_leave, work=trial.leaves
            )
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
