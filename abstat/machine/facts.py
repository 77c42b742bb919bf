"""The facts about a Linux machine that bear on its timings, and how to change them."""

import os
import platform

from abstat.machine.sysfs import Sysfs

_POLICIES = {"governor": "scaling_governor", "energy_preference": "energy_performance_preference"}


def _virtualisation(sysfs: Sysfs) -> str | None:
    flags = sysfs.cpuinfo("flags")
    hypervisor = sysfs.text("sys/hypervisor/type")
    layers = []
    if hypervisor or "hypervisor" in (flags or "").split():
        vendor = hypervisor or sysfs.text("sys/class/dmi/id/sys_vendor")
        layers.append(f"virtual machine ({vendor})" if vendor else "virtual machine")
    if any(sysfs.text(marker) is not None for marker in (".dockerenv", "run/.containerenv")):
        layers.append("container")
    if flags and not layers:
        return "none"
    return ", ".join(layers)


def facts(sysfs: Sysfs, cpu: int) -> dict[str, str]:
    """What a record keeps about the machine, as seen from one core."""
    found = {
        "host": platform.node(),
        "cpu": sysfs.model(cpu) or platform.machine(),
        "cpu_count": str(os.cpu_count()),
        "kernel": f"{platform.system()} {platform.release()}",
        "virtualisation": _virtualisation(sysfs),
        "driver": sysfs.cpufreq(cpu, "scaling_driver"),
        **{fact: sysfs.cpufreq(cpu, file) for fact, file in _POLICIES.items()},
        "load": (sysfs.text("proc/loadavg") or "").partition(" ")[0],
    }
    if turbo := sysfs.turbo(cpu):
        found["turbo"] = "on" if turbo.on else "off"
    if (mains := sysfs.on_mains()) is not None:
        found["power"] = "mains" if mains else "battery"
    if quota := sysfs.cpu_quota():
        found["cpu_quota"] = f"{quota:g}"
    return {name: value for name, value in found.items() if value}


def _write(value: str, path: str) -> str:
    return f"echo {value} | sudo tee {path}"


def remedies(sysfs: Sysfs, cpu: int) -> dict[str, str]:
    """The command that would steady each setting, for those that need it."""
    found = {
        fact: _write("performance", f"/sys/devices/system/cpu/cpu{cpu}/cpufreq/{file}")
        for fact, file in _POLICIES.items()
        if sysfs.cpufreq(cpu, file) not in (None, "performance")
    }
    if (turbo := sysfs.turbo(cpu)) and turbo.on:
        found["turbo"] = _write(turbo.off_value, turbo.switch)
    if siblings := sysfs.core(cpu).siblings:
        found["siblings"] = _write("0", f"/sys/devices/system/cpu/cpu{min(siblings)}/online")
    if sysfs.has_counters() and (sysfs.number("proc/sys/kernel/perf_event_paranoid") or 0) > 1:
        found["counters"] = "sudo sysctl kernel.perf_event_paranoid=1"
    return found
