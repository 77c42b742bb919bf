"""What Linux says about the processor, read from /sys and /proc under a given root."""

import fcntl
import functools
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from abstat.machine.cores import parse_cpu_list
from abstat.machine.protocol import Core, CoreTime, Sensors

_CPU = "sys/devices/system/cpu"


_TICK = 0.01  # the unit of /proc/stat


class Turbo(NamedTuple):
    """Whether turbo is on, and how to turn it off."""

    on: bool
    switch: str  # the file
    off_value: str


class Sysfs:
    """Every reading is None, or empty, where this machine does not have it."""

    def __init__(self, root: Path = Path("/")) -> None:
        self.root = root
        self._thermometers: dict[int, dict[str, Path]] = {}
        self._cgroups = self._find_cgroups("cpu")

    def text(self, path: str | Path) -> str | None:
        try:
            return (self.root / path).read_bytes().decode(errors="replace").strip()
        except OSError:
            return None

    def number(self, path: str | Path) -> int | None:
        text = self.text(path)
        return int(text) if text and re.fullmatch(r"-?\d+", text) else None

    def _cpus(self, path: str) -> set[int]:
        return parse_cpu_list(self.text(path) or "")

    def core_times(self) -> dict[int, CoreTime]:
        found = {}
        for match in re.finditer(r"^cpu(\d+)((?: +\d+){8})", self.text("proc/stat") or "", re.M):
            user, nice, system, idle, io, irq, softirq, steal = map(int, match[2].split())
            busy = user + nice + system + irq + softirq
            found[int(match[1])] = CoreTime(busy * _TICK, (idle + io) * _TICK, steal * _TICK)
        return found

    def has_other_work(self) -> bool:
        # The fourth field counts the threads that are ready, and then all the threads.
        return " 1/" not in (self.text("proc/loadavg") or "")

    def core(self, cpu: int) -> Core:
        siblings = self._cpus(f"{_CPU}/cpu{cpu}/topology/thread_siblings_list") - {cpu}
        package = self.number(f"{_CPU}/cpu{cpu}/topology/physical_package_id") or 0
        return Core(frozenset(siblings), package, self._speed_rank(cpu))

    def _speed_rank(self, cpu: int) -> int:
        if fast := self._cpus("sys/devices/cpu_core/cpus"):
            return 1000 if cpu in fast else 500
        capacities = {self.text(path) for path in (self.root / _CPU).glob("cpu*/cpu_capacity")}
        # x86 gives every core the same capacity, however they differ.
        source = "cpu_capacity" if len(capacities) > 1 else "cpufreq/cpuinfo_max_freq"
        return self.number(f"{_CPU}/cpu{cpu}/{source}") or 0

    def claim(self, cpu: int) -> Callable[[], None] | None:
        """A lock on the core's own folder is seen by every user's abstat, and leaves no file."""
        try:
            folder = os.open(self.root / f"{_CPU}/cpu{cpu}", os.O_RDONLY)
        except OSError:
            return lambda: None
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(folder)
            return None
        except OSError:
            pass
        return lambda: os.close(folder)

    def has_counters(self) -> bool:
        return any((self.root / "sys/bus/event_source/devices").glob("[ac][rp][mu]*"))

    def hybrid_pmu(self, cpus: Collection[int]) -> int:
        """The perf type of the counters for this kind of core; 0 if there is no one kind."""
        for name in ("cpu_core", "cpu_atom"):
            if self._cpus(f"sys/devices/{name}/cpus").issuperset(cpus):
                return self.number(f"sys/devices/{name}/type") or 0
        return 0

    def cpufreq(self, cpu: int, name: str) -> str | None:
        return self.text(f"{_CPU}/cpu{cpu}/cpufreq/{name}")

    def turbo(self, cpu: int) -> Turbo | None:
        for path, off in (
            (f"{_CPU}/intel_pstate/no_turbo", "1"),
            (f"{_CPU}/cpufreq/boost", "0"),
            (f"{_CPU}/cpu{cpu}/cpufreq/boost", "0"),
        ):
            if (value := self.text(path)) is not None:
                return Turbo(value != off, f"/{path}", off)
        return None

    def on_mains(self) -> bool | None:
        supplies = [
            supply
            for supply in (self.root / "sys/class/power_supply").glob("*")
            if self.text(supply / "scope") != "Device"  # a mouse's battery, say
        ]
        if any(self.text(supply / "status") == "Discharging" for supply in supplies):
            return False
        online = [self.text(s / "online") for s in supplies if self.text(s / "type") != "Battery"]
        return "1" in online if online else None

    def cpuinfo(self, key: str) -> str | None:
        match = re.search(rf"^{key}\s*: *(.*)$", self.text("proc/cpuinfo") or "", re.M)
        return match[1] if match else None

    def model(self, cpu: int) -> str | None:
        """The processor's name. AArch64 has only numbers, which differ between kinds of core."""
        if name := self.cpuinfo("model name"):
            return name
        own = rf"^processor\s*: {cpu}$.*?^CPU implementer\s*: (\w+).*?^CPU part\s*: (\w+)"
        match = re.search(own, self.text("proc/cpuinfo") or "", re.M | re.S)
        return f"Arm implementer {match[1]}, part {match[2]}" if match else None

    def sensors(self, cpu: int) -> Sensors:
        if cpu not in self._thermometers:
            self._thermometers[cpu] = self._find_thermometers(cpu)
        sources = {name: (path, 1e3) for name, path in self._thermometers[cpu].items()}
        sources["cpufreq"] = Path(f"{_CPU}/cpu{cpu}/cpufreq/scaling_cur_freq"), 1e6
        readings = {
            name: value / per_unit
            for name, (path, per_unit) in sources.items()
            if (value := self.number(path)) is not None
        }
        return Sensors(**readings)

    def _find_thermometers(self, cpu: int) -> dict[str, Path]:
        core = self.number(f"{_CPU}/cpu{cpu}/topology/core_id")
        package = self.core(cpu).package
        amd: list[Path] = []
        for chip in sorted((self.root / "sys/class/hwmon").glob("*"), key=Path.resolve):
            inputs = {
                self.text(label): label.with_name(label.name.replace("_label", "_input"))
                for label in chip.glob("temp*_label")
            }
            name = self.text(chip / "name")
            if name == "coretemp" and f"Package id {package}" in inputs:
                labels = {"package_temp": f"Package id {package}", "core_temp": f"Core {core}"}
                return {key: inputs[label] for key, label in labels.items() if label in inputs}
            if name == "k10temp":
                # Tctl can carry an offset meant for the fans; Tdie is the temperature itself.
                amd.append(inputs.get("Tdie", chip / "temp1_input"))
        return {"package_temp": amd[package]} if 0 <= package < len(amd) else {}

    def _find_cgroups(self, controller: str) -> list[Path]:
        """This process's cgroup and its ancestors, whose limits apply too."""
        entries = [line.split(":", 2) for line in (self.text("proc/self/cgroup") or "").split("\n")]
        paths = {names: path for _, names, path in (e for e in entries if len(e) == 3)}
        names = next((names for names in paths if controller in names.split(",")), "")
        own = Path(paths.get(names, "/").lstrip("/"))
        base = self.root / "sys/fs/cgroup" / (controller if names else "")
        return [base / part for part in (own, *own.parents) if (base / part).is_dir()]

    def free_memory(self) -> int | None:
        match = re.search(r"^MemAvailable: +(\d+) kB", self.text("proc/meminfo") or "", re.M)
        if not match:
            return None
        free = int(match[1]) * 1024
        for group in self._find_cgroups("memory"):
            limit = self.number(group / "memory.max") or self.number(
                group / "memory.limit_in_bytes"
            )
            # The rest of what a cgroup uses is page cache, which gives way.
            used = re.search(
                r"^(?:anon|total_rss) (\d+)", self.text(group / "memory.stat") or "", re.M
            )
            if limit:
                free = min(free, limit - (int(used[1]) if used else 0))
        return free

    def _limits(self) -> list[tuple[float, Path]]:
        limits = []
        for group in self._cgroups:
            quota, _, period = (self.text(group / "cpu.max") or "").partition(" ")
            if not period:
                quota = self.text(group / "cpu.cfs_quota_us") or ""
                period = self.text(group / "cpu.cfs_period_us") or ""
            if quota.isdigit() and period.isdigit() and int(period):
                limits.append((int(quota) / int(period), group))
        return limits

    def cpu_quota(self) -> float | None:
        """How many cores' worth of time the cgroup allows."""
        return min((cores for cores, _ in self._limits()), default=None)

    @functools.cached_property
    def _limited_groups(self) -> list[Path]:
        return [group for _, group in self._limits()]

    def throttled(self) -> float:
        """Seconds for which a CPU quota has held this process's cgroups back."""
        seconds = 0.0
        for group in self._limited_groups:
            if match := re.search(
                r"throttled_(usec|time) (\d+)", self.text(group / "cpu.stat") or ""
            ):
                seconds += int(match[2]) * (1e-6 if match[1] == "usec" else 1e-9)
        return seconds
