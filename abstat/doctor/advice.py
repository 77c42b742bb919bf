"""What each fact about a machine does to its timings, and how to change it."""

from collections.abc import Collection, Mapping

from abstat.doctor.diagnosis import Fact
from abstat.machine.protocol import Machine

_MATERIAL_STEAL = 0.01  # share of the time, from which another host is advised
_STEAL_EFFECT = (
    "Time that the hypervisor gave to others. It is taken out of a pinned run that has one thread "
    "and never sleeps; elsewhere it may be left in, as noise. No round is dropped for it."
)
_FREQUENCY_FACTS = {
    "governor": "Any but performance lets the clock fall while a variant waits.",
    "turbo": "Turbo makes the clock follow heat and other cores.",
    "energy_preference": "Any but performance makes the core slower to reach its full clock.",
}


def _frequency_fact(key: str, facts: Mapping[str, str], remedies: Mapping[str, str]) -> Fact:
    name = key.replace("_", " ")
    if key not in facts:
        return Fact(name, None, "No cpufreq driver offers it here.")
    return Fact(name, facts[key], _FREQUENCY_FACTS[key], remedies.get(key))


def _counters(source: str | None, machine: Machine, remedy: str | None) -> Fact:
    if source == "cycles":
        effect = "Cycles and instructions are counted, on any number of cores."
        return Fact("counters", "open", effect)
    if source:
        effect = "Counts leave out system calls, so cycles still come from the chain."
        return Fact("counters", "user mode only", effect, remedy)
    why = "They are refused" if machine.has_counters() else "The machine exposes none"
    effect = f"{why}, so cycles come from the chain, on one pinned core only."
    return Fact("counters", None, effect, remedy)


def _addresses(why_not: str | None) -> Fact:
    name = "same addresses"
    effect = "Programs that take turns at different addresses can collide in the branch predictor."
    if why_not is None:
        return Fact(name, "in use", f"{effect} abstat gives both the same, drawn for each round.")
    effect += f" abstat cannot give commands the same ones, since {why_not}."
    remedy = "docker run --security-opt seccomp=unconfined" if "refuses" in why_not else None
    return Fact(name, None, effect, remedy)


def _siblings(
    siblings: Collection[int], facts: Mapping[str, str], remedy: str | None, *, is_guest: bool
) -> Fact:
    effect = "A busy hyperthread slows this core at the same clock, which cycles do not correct."
    if is_guest:
        effect += " A virtual machine may hide one."
    if not siblings:
        return Fact("siblings", "none seen", effect)
    state = "idle" if facts.get("busy_siblings", "none") == "none" else "busy"
    return Fact("siblings", f"CPU {', '.join(map(str, sorted(siblings)))}, {state}", effect, remedy)


def diagnose(
    facts: Mapping[str, str], machine: Machine, cpu: int, steal: float | None, counted: str | None
) -> tuple[Fact, ...]:
    """`steal` is a share of the time just measured; `counted` names the counter that opened."""
    remedies = machine.remedies(cpu)
    power, virtual, quota = (facts.get(key) for key in ("power", "virtualisation", "cpu_quota"))
    is_guest = "machine" in (virtual or "")
    return (
        *(_frequency_fact(key, facts, remedies) for key in _FREQUENCY_FACTS),
        Fact(
            "battery",
            power and f"on {power}",
            "On battery, the clock is capped and changes often."
            if power
            else "No power supply is listed.",
            "plug in the charger" if power == "battery" else None,
        ),
        _siblings(machine.core(cpu).siblings, facts, remedies.get("siblings"), is_guest=is_guest),
        Fact(
            "virtualisation",
            virtual,
            "Under a hypervisor, other guests share the caches and the clock.",
            "use a bare-metal or dedicated host" if is_guest else None,
        ),
        Fact(
            "steal",
            None if steal is None else f"{steal:.1%}",
            _STEAL_EFFECT,
            "use a host with dedicated cores" if (steal or 0) > _MATERIAL_STEAL else None,
        ),
        Fact(
            "CPU quota",
            f"{quota} cores" if quota else "none",
            "A program that outruns its cgroup's quota is paused for the rest of the period.",
            "docker run --cpuset-cpus=N, in place of --cpus" if quota else None,
        ),
        _addresses(machine.why_no_shared_addresses()),
        _counters(counted, machine, remedies.get("counters")),
    )
