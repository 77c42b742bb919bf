"""What a kernel's first worker shows, before anything is pinned or timed."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from abstat.errors import AbstatError
from abstat.measure.kernels.first_call import TRIAL
from abstat.measure.kernels.workers import FirstCall, Timing, Worker
from abstat.model import caveats
from abstat.model.plan import Caller
from abstat.model.record import Caveat
from abstat.model.specs import KernelSpec
from abstat.units import printable

BLOCK_TIME = 0.6e-3
_WINDOW, _LONGEST_WARMUP = 0.03, 2.0
# Speed on a shared machine wanders by tens of percent, so only more than that is a kernel warming.
_STILL_WARMING = 1.5
_SPINNING = 0.25  # seconds for which a new thread pool may spin before it sleeps
_HELPED = 0.25


@dataclass(frozen=True)
class Audition:
    first_call: FirstCall
    per_call: float
    cost: float  # of one call with whatever surrounds it, such as making fresh input
    settling_calls: int  # how many it takes a new worker to reach that speed
    parallel: bool


def _is_helped(timings: Sequence[Timing]) -> bool:
    wall, cpu = sum(t.wall for t in timings), sum(t.cpu for t in timings)
    waits_for_children = any(t.children for t in timings) and cpu < (1 - _HELPED) * wall
    return waits_for_children or sum(t.helpers for t in timings) > _HELPED * cpu


def audition(worker: Worker, first_call: FirstCall, now: Callable[[], float]) -> Audition:
    """Call a kernel until it stops getting faster."""
    began, calls, made = now(), 1, 0
    history: list[tuple[int, float]] = []
    best = cost = math.inf
    while True:
        before, window_ends = best, now() + _WINDOW
        window: list[Timing] = []
        while not window or now() < window_ends:
            start = now()
            window.append(worker.time(calls))
            per_call, spent = max(window[-1].wall / calls, 1e-10), now() - start
            history.append((made, per_call))
            made, best, cost = made + calls, min(best, per_call), min(cost, spent / calls)
            calls = max(1, min(8 * calls, round(calls * BLOCK_TIME / max(spent, 1e-9))))
        age, parallel = now() - began, _is_helped(window)
        steady = before < _STILL_WARMING * best or age > _LONGEST_WARMUP
        if steady and (not parallel or age > _SPINNING):
            break
    settling = next(made for made, per_call in history if per_call < _STILL_WARMING * best)
    return Audition(first_call, best, cost, settling, parallel)


def check_same_values(spec: KernelSpec, workers: Mapping[int, Worker], folder: Path) -> None:
    """The workers must have been told to keep what their first calls returned."""
    shown = {}
    for index, worker in workers.items():
        worker.ask("keep", folder / str(index))
        shown[index] = printable((folder / f"{index}.txt").read_text("utf-8"))
    if set(shown.values()) == {"None"}:
        raise AbstatError("--same-output: the kernels return nothing; make each give its result")
    for index, variant in enumerate(spec.variants[1:], 1):
        if not workers[index].ask("compare", folder / "0")["same"]:
            raise AbstatError(
                "--same-output: the values are not equal:\n"
                f"  {printable(spec.variants[0].label)}: {shown[0]}\n"
                f"  {printable(variant.label)}: {shown[index]}"
            )


def remarks(spec: KernelSpec, auditions: Sequence[Audition], caller: Caller) -> Iterator[Caveat]:
    # Variants that all change their input are still compared like for like.
    alike = () if all(found.first_call.changed for found in auditions) else None
    for variant, found in zip(spec.variants, auditions, strict=True):
        if found.first_call.endless:
            yield caveats.ENDLESS.caveat(spec.name, variant.label, trial=f"{TRIAL:g} s")
        if names := ", ".join(found.first_call.changed):
            yield caveats.CHANGES_INPUT.caveat(
                spec.name, variant.label, caller=caller, undermines=alike, names=names
            )
