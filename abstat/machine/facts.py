"""The facts about a machine that bear on its timings. Those it does not offer are left out."""

import os
import platform

from abstat.machine.cores import Placement
from abstat.machine.linux import Machine
from abstat.machine.sysfs import Sysfs


def _virtualisation(sysfs: Sysfs) -> str | None:
    flags = sysfs.cpuinfo("flags")
    layers = []
    if "hypervisor" in (flags or "").split() or sysfs.text("sys/hypervisor/type"):
        vendor = sysfs.text("sys/hypervisor/type") or sysfs.text("sys/class/dmi/id/sys_vendor")
        layers.append(f"virtual machine ({vendor})" if vendor else "virtual machine")
    if any(sysfs.text(marker) is not None for marker in (".dockerenv", "run/.containerenv")):
        layers.append("container")
    return ", ".join(layers) or ("none" if flags else None)


def machine_facts(machine: Machine, placement: Placement) -> dict[str, str]:
    sysfs = machine.sysfs
    cpu = placement.cpus[0] if placement.cpus else 0
    turbo, mains, quota = sysfs.turbo(cpu), sysfs.on_mains(), sysfs.cpu_quota()
    busy_siblings = sorted(sysfs.siblings(cpu) & placement.busy)
    facts = {
        "host": platform.node(),
        "cpu": sysfs.cpuinfo("model name") or platform.machine(),
        "cpu_count": str(os.cpu_count()),
        "kernel": f"{platform.system()} {platform.release()}",
        "virtualisation": _virtualisation(sysfs),
        "governor": sysfs.cpufreq(cpu, "scaling_governor"),
        "driver": sysfs.cpufreq(cpu, "scaling_driver"),
        "turbo": None if turbo is None else ("on" if turbo[0] else "off"),
        "energy_preference": sysfs.cpufreq(cpu, "energy_performance_preference"),
        "power": None if mains is None else ("mains" if mains else "battery"),
        "load": (sysfs.text("proc/loadavg") or "").partition(" ")[0],
        "busy_siblings": (",".join(map(str, busy_siblings)) or "none") if placement.cpus else None,
        "cpu_quota": None if quota is None else f"{quota:g}",
    }
    return {name: value for name, value in facts.items() if value}
