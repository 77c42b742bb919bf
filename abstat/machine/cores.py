"""Choosing where to measure."""

from dataclasses import dataclass

from abstat.errors import AbstatError
from abstat.machine.linux import Machine
from abstat.machine.sysfs import parse_cpu_list

_WATCH = 0.05
_FAST_ENOUGH = 0.9  # favoured cores differ by a few percent; efficiency cores by far more


@dataclass(frozen=True)
class Placement:
    cpus: tuple[int, ...]  # empty for no pinning
    automatic: bool
    busy: frozenset[int] = frozenset()
    spare: tuple[int, ...] = ()  # allowed cores beside a single pinned one, on the same package

    @property
    def core(self) -> int | None:
        return self.cpus[0] if len(self.cpus) == 1 else None


def _watch_load(machine: Machine) -> dict[int, float]:
    before = machine.sysfs.ticks()
    machine.sleep(_WATCH)
    load = {}
    for cpu, ticks in machine.sysfs.ticks().items():
        busy, idle, _ = (
            now - then for now, then in zip(ticks, before.get(cpu, ticks), strict=True)
        )
        load[cpu] = busy / max(1, busy + idle)
    return load


def place(machine: Machine, choice: str | None) -> Placement:
    """The CPUs that `--cpu` names, or else the best single one."""
    allowed, sysfs = machine.allowed_cpus(), machine.sysfs
    if choice == "none" or (choice is None and not allowed):
        return Placement((), automatic=False)
    load = _watch_load(machine)
    busy = frozenset(cpu for cpu, share in load.items() if share > 0.5)
    fastest = max(map(sysfs.speed_rank, allowed), default=0)

    def drawbacks(cpu: int) -> tuple[float, ...]:
        with_siblings = sum(load.get(other, 0) for other in {cpu} | sysfs.siblings(cpu))
        slow = sysfs.speed_rank(cpu) < _FAST_ENOUGH * fastest
        # CPU 0 comes last among equals: it takes more than its share of interrupts.
        return cpu in busy, slow, round(with_siblings * 2), -cpu

    cpus = (min(allowed, key=drawbacks),) if choice is None else _chosen(choice, allowed)
    near = {cpu for cpu in allowed if sysfs.package(cpu) == sysfs.package(cpus[0])} - set(cpus)
    spare = sorted(near, key=drawbacks) if len(cpus) == 1 else []
    return Placement(cpus, choice is None, busy, tuple(spare))


def _chosen(choice: str, allowed: set[int]) -> tuple[int, ...]:
    try:
        cpus = parse_cpu_list(choice)
    except ValueError:
        cpus = set()
    if not cpus:
        raise AbstatError(f"--cpu: {choice!r} is not a CPU, a range such as 2-5, or none")
    if not cpus <= allowed:
        usable = ", ".join(map(str, sorted(allowed))) or "none on this system"
        raise AbstatError(f"--cpu: CPU {min(cpus - allowed)} is not among those allowed ({usable})")
    return tuple(sorted(cpus))
