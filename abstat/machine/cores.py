"""Choosing where to measure."""

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from abstat.errors import AbstatError
from abstat.machine.protocol import Machine

_FAST_ENOUGH = 0.9  # favoured cores differ by a few percent; efficiency cores by far more


@dataclass(frozen=True)
class Placement:
    """The cores that a run is pinned to, and what is known of the others."""

    cpus: tuple[int, ...]  # empty for no pinning
    automatic: bool
    busy: frozenset[int] = frozenset()
    spare: tuple[int, ...] = ()  # allowed cores beside a single pinned one, on the same package

    @property
    def core(self) -> int | None:
        return self.cpus[0] if len(self.cpus) == 1 else None


def parse_cpu_list(text: str) -> set[int]:
    """The CPUs in a list such as `0-3,8`; none if it is not such a list."""
    cpus: set[int] = set()
    for part in text.split(","):
        if not (match := re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", part.strip(), re.ASCII)):
            return set()
        cpus.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return cpus


def _watch_load(machine: Machine, seconds: float) -> dict[int, float]:
    before = machine.core_times()
    machine.sleep(seconds)
    load = {}
    for cpu, now in machine.core_times().items():
        then = before.get(cpu, now)
        busy = now.busy - then.busy
        idle = now.idle - then.idle
        load[cpu] = busy / (busy + idle) if busy else 0.0
    return load


def _claim_first(machine: Machine, cpus: Sequence[int], claims: contextlib.ExitStack) -> int:
    """The first that no other abstat is measuring on, if there is one."""
    for cpu in cpus:
        if release := machine.claim(cpu):
            claims.callback(release)
            return cpu
    return cpus[0]


def place(
    machine: Machine, choice: str | None, claims: contextlib.ExitStack, watch_time: float
) -> Placement:
    """The CPUs that `--cpu` names, or else the best single one, held until `claims` closes.

    If anything else is running, the cores' load is watched for `watch_time` seconds.
    """
    allowed = machine.allowed_cpus()
    if choice == "none" or (choice is None and not allowed):
        return Placement((), automatic=False)
    load = _watch_load(machine, watch_time) if machine.has_other_work() else {}
    cores = {cpu: machine.core(cpu) for cpu in allowed}
    busy = frozenset(cpu for cpu, share in load.items() if share > 0.5)
    fastest = max((core.speed for core in cores.values()), default=0)

    def drawbacks(cpu: int) -> tuple[float, ...]:
        with_siblings = sum(load.get(other, 0) for other in {cpu} | cores[cpu].siblings)
        slow = cores[cpu].speed < _FAST_ENOUGH * fastest
        # CPU 0 comes last among equals: it takes more than its share of interrupts.
        return cpu in busy, slow, round(with_siblings * 2), -cpu

    cpus = tuple(sorted(allowed, key=drawbacks)) if choice is None else _chosen(choice, machine)
    if choice is None or len(cpus) == 1:
        cpus = (_claim_first(machine, cpus, claims),)
    spare = []
    if len(cpus) == 1:
        package = machine.core(cpus[0]).package
        spare = [cpu for cpu in allowed - set(cpus) if cores[cpu].package == package]
    return Placement(cpus, choice is None, busy, tuple(sorted(spare, key=drawbacks)))


def _chosen(choice: str, machine: Machine) -> tuple[int, ...]:
    cpus = parse_cpu_list(choice)
    if not cpus:
        raise AbstatError(f"--cpu: {choice!r} is not a CPU, a range such as 2-5, or none")
    allowed = machine.allowed_cpus()
    if refused := next((str(c) for c in sorted(cpus - allowed) if not machine.can_pin(c)), None):
        usable = ", ".join(map(str, sorted(allowed))) or "none on this system"
        raise AbstatError(f"--cpu: CPU {refused} is not among those allowed ({usable})")
    return tuple(sorted(cpus))


def facts_at(machine: Machine, placement: Placement) -> dict[str, str]:
    """The machine's facts, as they are for the chosen core."""
    if not placement.cpus:
        return machine.facts(0)
    cpu = placement.cpus[0]
    busy = sorted(machine.core(cpu).siblings & placement.busy)
    return {**machine.facts(cpu), "busy_siblings": ",".join(map(str, busy)) or "none"}


@contextlib.contextmanager
def pinned(machine: Machine, cpus: Collection[int]) -> Iterator[None]:
    """Run this thread on `cpus`, and afterwards on all that are allowed."""
    machine.pin(cpus)
    try:
        yield
    finally:
        machine.pin(machine.allowed_cpus())
