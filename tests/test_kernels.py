"""abstat kernel and abstat.compare, with real workers."""

import gc
import os
import platform
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from simulated import GHZ, SimulatedMachine, steady
from support import SHORT_LIVES, assert_all_end, lines, needs_two_cores, start, wait_until, write

import abstat as package
from abstat.machine.chain import calibrate
from abstat.measure.kernels.sources import prepare
from abstat.model.specs import KernelVariant

C_KERNEL = """
#include <stdint.h>
uint64_t f(uint64_t x) {
    for (int i = 0; i < STEPS; i++) { x ^= x << 13; x ^= x >> 7; }
    return x;
}
"""


@pytest.fixture
def kernel(as_json):
    return lambda *arguments: as_json("kernel", *arguments, "--blocks", 8)


def test_statements_run_in_at_least_eight_sets_of_workers(as_json):
    init = "import os; xs = list(range(999)); print(os.getpid(), os.environ.get('PYTHONHASHSEED'), file=open('pids', 'a'))"
    kernels = "--init", init, "sum(xs[:9])", "math.fsum(xs)"
    outcome = as_json("kernel", *kernels, "--blocks", 8, pacing=SHORT_LIVES)
    pids, seeds = zip(*map(str.split, lines("pids")[2:]), strict=True)
    assert outcome.comparison()["n"] >= 4
    assert len(set(pids)) >= 16 and len(set(seeds)) == len(seeds) / 2
    variants = outcome.json["benchmarks"][0]["variants"]
    assert len({b["runs"] for v in variants for b in v["blocks"] if "round" in b}) == 1


def test_the_report_states_the_loops_cost(abstat):
    flags = ("--work", 99, "--blocks", 8, "--runs-per-block", 1000)
    text = abstat("kernel", "pass", "sum(range(99))", *flags).text
    assert "the loop's own cost" in text and "pass: at the cost of the timing loop" in text


def test_the_report_gives_items_per_cycle(on):
    machine = SimulatedMachine(kernels=[steady(2000 / (GHZ * 1e9))] * 2)
    text = on(machine)("kernel", "a", "b", "--work", 1000, "--blocks", 8).text
    assert "items per cycle: x 0.5000, + 0.5000" in text


def test_fresh_input_is_made_outside_the_timing(kernel):
    fresh = "--init-each", "xs = [3, 1, 2]; sum(range(200_000))"
    outcome = kernel(*fresh, "assert xs.pop() == 2", "sum(range(200_000))", "--runs-per-block", 1)
    assert outcome.code == 0 and outcome.comparison("cpu")["change"] > 3
    write("lib.py", "def f(xs):\n    assert xs.pop() == 2\n")
    assert kernel("lib.py:f", "lib:f", "--init-each", "args = ([1, 2],)").code == 0


@pytest.mark.parametrize(
    "body",
    [
        "async def f():\n    await asyncio.sleep(0.002)",
        "def f():\n    yield time.sleep(0.002)",
        "async def f():\n    yield time.sleep(0.002)",
    ],
)
def test_coroutines_and_generators_run_their_bodies(body):
    scope = {}
    exec(f"import asyncio, time\n{body}", scope)
    assert package.compare(scope["f"], scope["f"], blocks=8).comparisons[0].baseline_mean >= 0.002


def test_two_files_of_one_name_keep_their_own_imports(kernel):
    for side, size in (("old", 10), ("new", 3000)):
        write(f"{side}/util.py", f"SIZE = {size}")
        write(f"{side}/lib.py", "import util\ndef f():\n    return sum(range(util.SIZE))")
    assert kernel("old/lib.py:f", "new/lib.py:f").comparison("cpu")["change"] > 3


def test_a_file_in_a_package_may_import_relatively(kernel):
    write("pkg/__init__.py", "")
    write("pkg/util.py", "N = 9")
    write("pkg/lib.py", "from .util import N\ndef f():\n    return N")
    assert kernel("pkg/lib.py:f", "pkg.lib:f").code == 0


def test_another_interpreter_needs_no_abstat_and_gets_the_environment(kernel, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/libs")
    init = (
        "import os, sys; print(sys.prefix, os.environ['LD_LIBRARY_PATH'], file=open('seen', 'a'))"
    )
    outcome = kernel(
        "pass", "--init", init, "--python", sys.executable, "--python", "bare/bin/python"
    )
    assert outcome.comparison()["candidate"] == "pass (bare/bin/python)"
    assert set(lines("seen")) == {
        f"{prefix} /opt/libs" for prefix in (sys.prefix, Path("bare").resolve())
    }


def test_c_kernels_with_flags_for_each(kernel):
    write("k.c", C_KERNEL)
    outcome = kernel("k.c:f", "--cflags", "-DSTEPS=500", "--cflags", "-O3 -DSTEPS=5000")
    assert outcome.comparison("cpu", candidate="k.c:f (-O3 -DSTEPS=5000)")["change"] > 3


def test_a_library_is_set_up_before_it_is_called(kernel):
    write(
        "k.c",
        "#include <stdlib.h>\nstatic int ready;\nvoid f_setup(void) { ready = 1; }\nvoid f(void) { if (!ready) abort(); }",
    )
    subprocess.run(["cc", "-shared", "-fPIC", "k.c", "-o", "k.so"], check=True)
    assert kernel("k.so:f", "k.c:f").code == 0


def test_an_unused_function_does_not_move_a_kernel_within_its_cache_line(tmp_path_factory):
    offsets = set()
    for extra in ("", "int unused(int x) { return x * x + 7; }"):
        write("k.c", f"#define STEPS 9\n{extra}\n{C_KERNEL}")
        library = prepare(KernelVariant(text="k.c:f"), tmp_path_factory.mktemp("c")).library
        symbols = subprocess.run(["nm", "-D", library], capture_output=True, text=True).stdout
        offsets |= {
            int(line.split()[0], 16) % 64 for line in symbols.splitlines() if line.endswith(" f")
        }
    assert offsets == {0}


def test_a_c_function_whose_work_was_deleted_is_said_to_take_no_time(kernel):
    write("k.c", "void f(void) { unsigned x = 1; for (int i = 0; i < 9999; i++) x *= 3; }")
    assert "floor" in kernel("k.c:f", "k.c:f").caveats


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 assembly")
def test_dependent_multiplies_read_their_latency_in_cycles(kernel):
    write(
        "k.c",
        'long f(long x) { __asm__ volatile(".rept 1000; imul %0, %0; .endr" : "+r"(x)); return x; }',
    )
    if (chain := calibrate()).problem:
        pytest.skip(chain.problem)
    cycles = kernel("k.c:f", "k.c:f").comparison("cycles")["baseline_mean"]
    assert cycles == pytest.approx(1000 * chain.latency, rel=0.3)


@pytest.mark.parametrize(
    "command", [("kernel", "sum(range(99))", "sum(range(99))"), ("compare", "true", "true")]
)
def test_cycles_leave_out_what_interrupts_take(as_json, monkeypatch, command):
    if (chain := calibrate()).problem:
        pytest.skip(chain.problem)
    monkeypatch.setattr("abstat.machine.linux.Linux.interrupts", lambda self: 0.1)
    outcome = as_json(*command, "--blocks", 8)
    benchmark = outcome.json["benchmarks"][0]
    if "cycles" in benchmark["metrics"]:
        pytest.skip("hardware counters are used here")
    clocks = [b["signals"]["ghz"] for b in benchmark["variants"][0]["blocks"] if "aside" not in b]
    cycles, cpu = (outcome.comparison(metric)["baseline_mean"] for metric in ("cycles", "cpu"))
    assert 0.8999 * min(clocks) <= cycles / cpu / 1e9 <= 0.9001 * max(clocks)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["1 / 0"], "ZeroDivisionError"),
        (["os.abort()"], "signal 6"),
        (["sys.exit(0)"], "exited"),
        (["time.sleep(300)", "--timeout", "0.5s"], "hung"),
        (["for"], "not valid Python"),
        (["absent.py:f"], "absent.py"),
        (["json:absent"], "absent"),
        (["k.c:f"], "STEPS"),
        (["k.c:g", "--cflags", "-DSTEPS=1"], "no exported function g"),
        (["pass", "--python", "no-such-python"], "no-such-python"),
    ],
)
def test_a_broken_kernel_is_a_clear_error(kernel, arguments, cause):
    write("k.c", C_KERNEL)
    assert kernel("pass", *arguments).refused(cause)


def test_a_hung_worker_dies_with_abstat():
    process = start(
        "kernel", "pass", "print(os.getpid(), file=open('pids', 'w'), flush=True); time.sleep(300)"
    )
    wait_until(lambda: lines("pids"))
    process.kill()
    process.communicate()
    assert_all_end("pids")


def process_state():
    return (
        os.sched_getaffinity(0),
        gc.isenabled(),
        [signal.getsignal(n) for n in signal.valid_signals()],
    )


def test_the_python_api_compares_closures_and_leaves_the_process_as_it_was(abstat):
    before, xs = process_state(), list(range(5000))
    result = package.compare(lambda: sum(xs[:9]), lambda: sum(xs), names=["few", "all"], blocks=40)
    assert process_state() == before
    assert result.comparisons[0].metric == "wall" and result.comparisons[-1].change > 3
    assert "one-layout" in [caveat.code for caveat in result.caveats]
    assert abstat("report", write("saved.json", result.to_json())).out == f"{result}\n"


def test_the_python_api_passes_errors_on():
    before = process_state()
    with pytest.raises(ZeroDivisionError):
        package.compare(time.time, lambda: 1 / 0)
    with pytest.raises(package.AbstatError, match="confidence"):
        package.compare(time.time, time.time, confidence=95)
    assert process_state() == before


def test_lazy_results_are_consumed(kernel):
    init = "--init", "xs = list(range(3000))"
    assert kernel(*init, "[str(x) for x in xs]", "map(str, xs)").comparison("cpu")["change"] > -0.8
    assert kernel("pass", "open('log', 'w')").code == 0


def test_an_endless_iterator_is_left_alone(kernel):
    outcome = kernel("sum(range(999))", "itertools.count()", "--max-slowdown", "2%")
    assert "endless" in outcome.caveats and outcome.json["gate"] == "undecided"


def test_a_kernel_that_changes_its_input_gets_a_caveat(kernel):
    make = "xs = list(range(999, 0, -1))"
    outcome = kernel("--init", make, "sorted(xs)", "xs.sort()", "--max-slowdown", "999%")
    either = {"changes-input", "used-up"}  # the second, if the first call happened to be slow
    assert either & outcome.caveats and outcome.json["gate"] != "pass"
    assert not either & kernel("--init-each", make, "sorted(xs)", "xs.sort()").caveats
    assert either & kernel("--init", "it = iter(range(999))", "pass", "sum(it)").caveats
    write("lib.py", f"{make}\ndef f(): xs.sort()")
    assert either & kernel("lib:f", "lib:f").caveats


POOL = """
import hashlib, os
from concurrent.futures import ThreadPoolExecutor
size = len(os.sched_getaffinity(0))
pool, data = ThreadPoolExecutor(size), bytes(500_000)
def alone(): hashlib.sha256(data)
def pooled(): alone() if size == 1 else list(pool.map(hashlib.sha256, [data] * size))
def unfinished(): pool.submit(hashlib.sha256, data) if pool._work_queue.qsize() < 9 else None
"""


@needs_two_cores
def test_threads_are_seen_before_pinning_hides_them(kernel):
    write("lib.py", POOL)
    outcome = kernel("lib:alone", "lib:pooled")
    assert "several-cores" in outcome.caveats and "cpus" not in outcome.json["benchmarks"][0]
    assert "threads" in kernel("lib:alone", "lib:pooled", "--cpu", 0).caveats


def test_work_left_to_a_thread_gets_a_caveat(kernel):
    write("lib.py", POOL)
    assert "background" in kernel("lib:alone", "lib:unfinished").caveats
