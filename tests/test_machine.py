"""Sysfs readers on trees laid out as the kernel documents them, clock and doctor."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from simulated import PHASE_MHZ, PHASE_TURNS, SimulatedMachine, laptop_ghz, phase
from support import needs_two_cores, wait_until, write

from abstat.doctor import trace
from abstat.doctor.advice import diagnose
from abstat.doctor.clock import ClockSpec, record_trace
from abstat.doctor.clock_view import clock_rendering
from abstat.machine.chain import calibrate
from abstat.machine.cores import place
from abstat.machine.linux import Linux
from abstat.machine.processes import LAUNCHER
from abstat.machine.protocol import Sensors
from abstat.model.specs import Settings
from abstat.session import Session

CPU = "sys/devices/system/cpu"
HWMON = "sys/class/hwmon"


def machine_with(files):
    for name, text in files.items():
        write(name, f"{text}\n")
    return Linux(Path.cwd())


def trace_on(machine, **spec):
    return record_trace(ClockSpec(**spec), Session(machine, Settings()))[0]


@pytest.mark.parametrize(
    ("driver", "switch", "value", "turbo", "remedy"),
    [
        ("intel_pstate", "intel_pstate/no_turbo", 0, "on", "echo 1"),
        ("intel_pstate", "intel_pstate/no_turbo", 1, "off", None),
        ("amd-pstate-epp", "cpu1/cpufreq/boost", 1, "on", "echo 0"),
        ("acpi-cpufreq", "cpufreq/boost", 0, "off", None),
    ],
)
def test_cpufreq_drivers(driver, switch, value, turbo, remedy):
    policy = {
        "scaling_driver": driver,
        "scaling_governor": "powersave",
        "scaling_cur_freq": 3400000,
    }
    policy |= {"energy_performance_preference": "balance_power"} if "pstate" in driver else {}
    machine = machine_with(
        {f"{CPU}/{switch}": value} | {f"{CPU}/cpu1/cpufreq/{k}": v for k, v in policy.items()}
    )
    facts = machine.facts(1)
    assert (facts["driver"], facts["governor"], facts["turbo"]) == (driver, "powersave", turbo)
    assert facts.get("energy_preference") == policy.get("energy_performance_preference")
    assert machine.sensors(1) == Sensors(cpufreq=3.4)
    advice = {fact.name: fact.remedy for fact in diagnose(facts, machine, 1, 0.0, None)}
    assert advice["turbo"] == (remedy and f"{remedy} | sudo tee /{CPU}/{switch}")
    assert advice["governor"] == f"echo performance | sudo tee /{CPU}/cpu1/cpufreq/scaling_governor"


def chip(number, name, readings):
    files = {f"{HWMON}/hwmon{number}/name": name}
    for index, (label, degrees) in enumerate(readings.items(), 1):
        files |= {
            f"{HWMON}/hwmon{number}/temp{index}_{k}": v
            for k, v in (("label", label), ("input", degrees * 1000))
        }
    return files


def test_coretemp_finds_the_cores_own_package():
    topology = {f"{CPU}/cpu1/topology/core_id": 4, f"{CPU}/cpu1/topology/physical_package_id": 1}
    chips = chip(0, "nvme", {"Composite": 30}) | chip(
        1, "coretemp", {"Package id 0": 50, "Core 4": 51}
    )
    chips |= chip(2, "coretemp", {"Package id 1": 60, "Core 0": 61, "Core 4": 62})
    assert machine_with(topology | chips).sensors(1) == Sensors(None, 62, 60)


@pytest.mark.parametrize(
    ("readings", "degrees"), [({"Tctl": 70, "Tdie": 50}, 50), ({"Tctl": 70, "Tccd1": 40}, 70)]
)
def test_k10temp(readings, degrees):
    assert machine_with(chip(0, "k10temp", readings)).sensors(1) == Sensors(package_temp=degrees)


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/job/step",
            "sys/fs/cgroup/job/step/cpu.max": "max 100000",
            "sys/fs/cgroup/job/cpu.max": "150000 100000",
            "sys/fs/cgroup/job/cpu.stat": "nr_throttled 3\nthrottled_usec 2500000",
        },
        {
            "proc/self/cgroup": "4:cpu,cpuacct:/job\n0::/",
            "sys/fs/cgroup/cpu/job/cpu.cfs_quota_us": 150000,
            "sys/fs/cgroup/cpu/job/cpu.cfs_period_us": 100000,
            "sys/fs/cgroup/cpu/job/cpu.stat": "throttled_time 2500000000",
        },
    ],
)
def test_cgroup_quota_and_throttling(files):
    machine = machine_with(files)
    assert (machine.facts(0)["cpu_quota"], machine.throttled()) == ("1.5", pytest.approx(2.5))


def test_power_ignores_a_mouses_battery():
    supply = "sys/class/power_supply"
    mouse = {f"{supply}/hid/scope": "Device", f"{supply}/hid/status": "Discharging"}
    assert "power" not in machine_with(mouse).facts(0)
    assert (
        machine_with({f"{supply}/AC/type": "Mains", f"{supply}/AC/online": 1}).facts(0)["power"]
        == "mains"
    )
    assert machine_with({f"{supply}/BAT0/status": "Discharging"}).facts(0)["power"] == "battery"


def test_the_chosen_core_is_allowed_fast_and_idle_with_an_idle_sibling():
    def stat(busy, ticks):
        return "\n".join(
            f"cpu{n} {ticks * (n in busy)} 0 0 {ticks * (n not in busy)} 0 0 0 0" for n in range(10)
        )

    siblings = {
        f"{CPU}/cpu{n}/topology/thread_siblings_list": f"{n & ~1}-{n | 1}" for n in range(8)
    }
    machine = machine_with(
        {"proc/stat": stat((), 0), "sys/devices/cpu_core/cpus": "0-7", **siblings}
    )
    machine.allowed_cpus = lambda: {0, 1, 2, 4, 5, 8, 9}
    machine.sleep = lambda seconds: write("proc/stat", stat({3, 5}, 5))
    assert place(machine, None, contextlib.ExitStack(), 0.05).cpus == (1,)
    assert place(machine, "0-2", contextlib.ExitStack(), 0.05).cpus == (0, 1, 2)


def test_clock_reproduces_the_laptops_phases():
    machine = SimulatedMachine(
        ghz=laptop_ghz, sensors=lambda time: Sensors(PHASE_MHZ[phase(time)] / 1e3)
    )
    recorded = trace_on(machine, seconds=60)
    phases, false = trace.phases(recorded), trace.false_difference(recorded)
    assert [p.mhz for p in phases] == pytest.approx(PHASE_MHZ)
    assert [p.work for p in phases] == pytest.approx(PHASE_TURNS)
    assert all(0.247 <= p.work_per_cycle < 0.25 for p in phases)
    assert sum(tick.time < 0.499 for tick in recorded.samples) == 100
    assert false.sequential_worst > 0.115 and false.alternating_worst < 0.005
    assert "10-20 3400 849.0 0.250" in " ".join(clock_rendering(recorded).text().split())


def test_clock_finds_the_ramp_and_the_cost_of_load():
    machine = SimulatedMachine(ghz=lambda time: min(4.0, 1 + 30 * time), load_costs=0.07)
    recorded = trace_on(machine, seconds=12, load=True)
    assert trace.ramp_time(recorded) == pytest.approx(0.095, abs=0.006)
    assert trace.load_cost(recorded).change == pytest.approx(-0.07)
    assert "Work per cycle is unavailable" in " ".join(clock_rendering(recorded).text().split())


@needs_two_cores
def test_clock_runs_for_real(as_json):
    if problem := calibrate().problem:
        pytest.skip(problem)
    found = as_json("clock", "--seconds", 1, "--load", "--export", "trace.csv").json
    assert found["kind"] == "clock" and all(100 < p["mhz"] < 10_000 for p in found["phases"])
    assert len(Path("trace.csv").read_text().splitlines()) == len(found["samples"]) + 1


def test_doctor_says_what_becomes_of_steal():
    facts = {fact.name: fact for fact in diagnose({}, SimulatedMachine(), 1, 0.05, None)}
    effect = facts["steal"].effect
    assert "taken out of a pinned run" in effect
    assert "No round is dropped" in effect
    assert "retaken" not in effect


def test_doctor_runs_for_real(abstat):
    text = abstat("doctor", "--max-time", "0.1s").text
    for word in (
        "governor",
        "turbo",
        "energy preference",
        "battery",
        "siblings",
        "virtualisation",
        "steal",
        "CPU quota",
        "counters",
    ):
        assert f"{word}: " in text
    assert "with whole runs" in text and "with --slice" in text


def test_a_child_that_only_sleeps_or_only_spins_does_not_work_for_its_parent():
    program = """
import subprocess, time
children = subprocess.Popen("cat"), subprocess.Popen([{!r}, "spin"])
print(flush=True)
time.sleep(99)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", program.format(LAUNCHER)]
    with subprocess.Popen(command, **pipes, start_new_session=True) as parent:
        try:
            parent.stdout.readline()
            accounts = Linux().accounts(parent.pid, parent.pid)
            assert accounts.had_children()
            wait_until(lambda: not accounts.had_children(), patience=20)
            parent.stdin.write(b"work\n")
            parent.stdin.flush()
            parent.stdout.readline()
            wait_until(accounts.had_children, patience=20)  # it may not be asleep again yet
        finally:
            os.killpg(parent.pid, signal.SIGKILL)
