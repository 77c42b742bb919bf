"""What each fact about a machine does to its timings, and how to change it."""

from collections.abc import Mapping

from abstat.doctor.diagnosis import Fact
from abstat.machine.sysfs import Sysfs

_MATERIAL_STEAL = 0.01


def _write(value: str, path: str) -> str:
    return f"echo {value} | sudo tee {path}"


def _frequency_facts(facts: Mapping[str, str], sysfs: Sysfs, cpu: int) -> list[Fact]:
    cpufreq = f"/sys/devices/system/cpu/cpu{cpu}/cpufreq"
    found = [
        Fact(
            name,
            value := facts.get(key),
            effect if value else "No cpufreq driver offers it here.",
            _write("performance", f"{cpufreq}/{file}")
            if value not in (None, "performance")
            else None,
        )
        for name, key, file, effect in (
            (
                "governor",
                "governor",
                "scaling_governor",
                "Any but performance lets the clock fall while a variant waits.",
            ),
            (
                "energy preference",
                "energy_preference",
                "energy_performance_preference",
                "Any but performance makes the core slower to reach its full clock.",
            ),
        )
    ]
    turbo = sysfs.turbo(cpu)
    effect = (
        "Turbo makes the clock follow heat and other cores."
        if turbo
        else "No driver offers it here."
    )
    remedy = _write(turbo[2], turbo[1]) if turbo and turbo[0] else None
    return [found[0], Fact("turbo", facts.get("turbo"), effect, remedy), found[1]]


def _counters(source: str | None, sysfs: Sysfs) -> Fact:
    if source == "cycles":
        return Fact(
            "counters", "open", "Cycles and instructions are counted, on any number of cores."
        )
    paranoid = sysfs.number("proc/sys/kernel/perf_event_paranoid")
    has_pmu = any((sysfs.root / "sys/bus/event_source/devices").glob("[ac][rp][mu]*"))
    remedy = "sudo sysctl kernel.perf_event_paranoid=1" if has_pmu and (paranoid or 0) > 1 else None
    if source:
        effect = "Counts leave out system calls, so cycles still come from the chain."
        return Fact("counters", "user mode only", effect, remedy)
    why = "They are refused" if has_pmu else "The machine exposes none"
    return Fact(
        "counters", None, f"{why}, so cycles come from the chain, on one pinned core only.", remedy
    )


def diagnose(
    facts: Mapping[str, str], sysfs: Sysfs, cpu: int, steal: float | None, counted: str | None
) -> tuple[Fact, ...]:
    """`steal` is a share of the time just measured; `counted` names the counter that opened."""
    siblings = sorted(sysfs.siblings(cpu))
    busy = facts.get("busy_siblings", "none") != "none"
    power, virtual, quota = (facts.get(key) for key in ("power", "virtualisation", "cpu_quota"))
    is_guest = "machine" in (virtual or "")
    return (
        *_frequency_facts(facts, sysfs, cpu),
        Fact(
            "battery",
            power and f"on {power}",
            "On battery, the clock is capped and changes often."
            if power
            else "No power supply is listed.",
            "plug in the charger" if power == "battery" else None,
        ),
        Fact(
            "siblings",
            f"CPU {', '.join(map(str, siblings))}, {'busy' if busy else 'idle'}"
            if siblings
            else "none seen",
            "A busy hyperthread slows this core at the same clock, which cycles do not correct."
            + (" A virtual machine may hide one." if is_guest else ""),
            _write("0", f"/sys/devices/system/cpu/cpu{siblings[0]}/online") if siblings else None,
        ),
        Fact(
            "virtualisation",
            virtual,
            "Under a hypervisor, other guests share the caches and the clock.",
            "use a bare-metal or dedicated host" if is_guest else None,
        ),
        Fact(
            "steal",
            None if steal is None else f"{steal:.1%}",
            "Time that the hypervisor gave to others; rounds that lose it are retaken.",
            "use a host with dedicated cores" if (steal or 0) > _MATERIAL_STEAL else None,
        ),
        Fact(
            "CPU quota",
            f"{quota} cores" if quota else "none",
            "A program that outruns its cgroup's quota is paused for the rest of the period.",
            "docker run --cpuset-cpus=N, in place of --cpus" if quota else None,
        ),
        _counters(counted, sysfs),
    )
