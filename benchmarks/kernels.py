"""abstat kernel beside pyperf and pytest-benchmark, with equal time for each."""

import functools
import json
import statistics
import subprocess
import sys
from pathlib import Path

import harness

# Multiplies cost the same however many there are. A loop of shifts may not: on Ice Lake, 1% more
# steps can take over 2% longer.
C_KERNEL = """
#include <stdint.h>
uint64_t f(uint64_t call) {{
    uint64_t x = call | 1;
    for (int i = 0; i < {steps}; i++) x *= x;
    return x;
}}
"""
PYTHON_KERNEL = """
def f():
    total = 0
    for i in range(1000, 1000 + {steps}):
        total ^= i * i
    return total
"""
# The peers time Python only, so they reach the C kernels through ctypes.
C_WRAPPER = "import ctypes\nf = ctypes.CDLL('./{name}.so').f\n"
PYTEST_SUITE = """
import {0}, {1}
def test_a(benchmark): benchmark({0}.f)
def test_b(benchmark): benchmark({1}.f)
"""
PYPERF_PROCESS_TIME = 0.25  # its start-up, a warm-up and three values
# language, steps in the baseline and in the candidate, seconds
CASES = {
    "C, +1%": ("c", 20_000, 20_200, 2),
    "C, identical": ("c", 20_000, 20_000, 2),
    "Python, +2%": ("py", 1000, 1020, 5),
    "Python, identical": ("py", 1000, 1000, 2),
}


def write_kernels(language: str, *steps: int) -> list[str]:
    names = [f"{side}_{language}{count}" for side, count in zip("ab", steps, strict=True)]
    for name, count in zip(names, steps, strict=True):
        if language == "py":
            Path(f"{name}.py").write_text(PYTHON_KERNEL.format(steps=count))
        elif not Path(f"{name}.c").exists():
            Path(f"{name}.c").write_text(C_KERNEL.format(steps=count))
            Path(f"{name}_ctypes.py").write_text(C_WRAPPER.format(name=name))
            subprocess.run(
                ["cc", "-O2", "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so"], check=True
            )
    return names


def pyperf(modules: list[str], seconds: float, per_call: float) -> dict:
    processes, loops = round(seconds / 2 / PYPERF_PROCESS_TIME), round(0.03 / per_call)
    means = []
    for module in modules:
        Path("pyperf.json").unlink(missing_ok=True)
        flags = f"timeit -q -p {processes} -l {loops} -o pyperf.json -s".split()
        setup = f"import sys; sys.path.insert(0, '.'); from {module} import f"
        subprocess.run(
            [sys.executable, "-m", "pyperf", *flags, setup, "f()"], check=True, capture_output=True
        )
        runs = json.loads(Path("pyperf.json").read_text())["benchmarks"][0]["runs"]
        means.append([statistics.fmean(run["values"]) for run in runs])
    return harness.t_test(*means)


def pytest_benchmark(modules: list[str], seconds: float) -> dict:
    Path("test_suite.py").write_text(PYTEST_SUITE.format(*modules))
    flags = ["-q", f"--benchmark-max-time={seconds / 2}", "--benchmark-json=pytest.json"]
    only_this_plugin = ["--disable-plugin-autoload", "-p", "pytest_benchmark.plugin"]
    command = [sys.executable, "-B", "-m", "pytest", "test_suite.py", *only_this_plugin, *flags]
    subprocess.run(command, check=True, capture_output=True)
    results = json.loads(Path("pytest.json").read_text())["benchmarks"]
    return harness.t_test(*(result["stats"]["data"] for result in results))


def trial(language: str, baseline: int, candidate: int, seconds: float, number: int) -> dict:
    names = write_kernels(language, baseline, candidate)
    ours = harness.abstat(
        "kernel", "--max-time", f"{seconds}s", *(f"{n}.{language}:f" for n in names)
    )
    found = {"abstat": ours["estimate"]}
    if number % 2 == 0:  # the peers take part in every other trial
        modules = [f"{name}_ctypes" if language == "c" else name for name in names]
        per_call = ours["record"]["comparisons"][0]["baseline_mean"]
        found["pyperf"] = pyperf(modules, seconds, per_call)
        found["pytest-benchmark"] = pytest_benchmark(modules, seconds)
    return found


if __name__ == "__main__":
    settings = harness.options(__doc__, trials=40)
    cases = {name: functools.partial(trial, *case) for name, case in CASES.items()}
    with harness.workloads(settings.work):
        trials = harness.run_trials(settings, "kernels", cases)
    harness.show(
        ["kernels", "machine", "tool", "mean", "spread", "said slower", "said faster"],
        [
            [
                f"{case}, {CASES[case][3]} s",
                state,
                tool,
                f"{statistics.fmean(t[tool]['change'] for t in own):+.2%}",
                f"{harness.spread(own, tool):.2%}",
                harness.claims(own, tool, [1]),
                harness.claims(own, tool, [-1]),
            ]
            for case in cases
            for state in harness.CONDITIONS
            for tool in ("abstat", "pyperf", "pytest-benchmark")
            if len(own := [t for t in harness.select(trials, case, state) if tool in t]) > 1
        ],
    )
