"""A row that fails, hangs or is too slow is named, and the others are still measured."""

import shutil
import sys
from dataclasses import replace

import pytest
from simulated import SimulatedMachine, Work
from support import HURRIED, commit, write
from test_environments import package  # noqa: F401

from abstat.measure.progress import Activity
from abstat.model.specs import Settings, SuiteRow, ToolRow, WorkerSuiteSpec, WorkerVariant
from abstat.session import Session
from abstat.tools.go.reference import _culprit_in

# A listing also links its program, which takes seconds on a busy machine.
IMPATIENT = replace(HURRIED, least_patience=3.0, listing_timeout=10.0)
PYTEST = """
import os, time
def test_first(benchmark): benchmark(sum, range(999))
def test_broken(benchmark): benchmark(lambda: 1 / 0)
def test_sleeps(benchmark): benchmark(time.sleep, 100)
def test_later(benchmark):
    if os.path.exists("seen"): os.abort()
    open("seen", "w").close()
    benchmark(sum, range(999))
def test_last(benchmark): benchmark(sum, range(999))
"""
GO = """package m
import ("testing"; "time")
func spin(b *testing.B) { for i := 0; i < b.N; i++ { time.Now() } }
func BenchmarkFirst(b *testing.B) { spin(b) }
func BenchmarkBroken(b *testing.B) { b.Fatal("no input") }
func BenchmarkSleeps(b *testing.B) { time.Sleep(100 * time.Second) }
func BenchmarkLater(b *testing.B) { if b.N > 1 { panic("later") } }
func BenchmarkSub(b *testing.B) {
    b.Run("panics", func(b *testing.B) { panic("oh") })
    b.Run("last", spin)
}
"""
QUICK = "--max-time", "0.01s", "--measure-identical", "--layouts", 1, "--no-explain"


def measured(outcome):
    return [row["name"] for row in outcome.json["benchmarks"]]


@pytest.mark.usefixtures("package")
def test_in_a_python_suite(as_json):
    write("bench/test_a.py", PYTEST)
    write("abstat.toml", '[benchmarks.s]\npytest = "bench"')
    commit()
    outcome = as_json("check", "HEAD", *QUICK, pacing=IMPATIENT)
    assert outcome.refused("s/test_broken", "ZeroDivisionError", "s/test_sleeps", "too slow")
    assert outcome.json["crashed"] == ["s/test_broken", "s/test_sleeps", "s/test_later"]
    assert measured(outcome) == ["s/test_first", "s/test_last"]


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_in_a_go_suite(as_json, repository):
    write("go.mod", "module m\n")
    write("a_test.go", GO)
    write("abstat.toml", '[benchmarks.s]\ngo = "."')
    commit()
    outcome = as_json("check", "HEAD", *QUICK, pacing=IMPATIENT)
    assert outcome.refused("s/Broken", "no input", "s/Sleeps", "timed out")
    assert set(outcome.json["crashed"]) == {"s/Broken", "s/Sleeps", "s/Later", "s/Sub/panics"}
    assert measured(outcome) == ["s/First", "s/Sub/last"]


@pytest.mark.parametrize("after", ["", "BenchmarkSub\n", "BenchmarkSub\nBenchmarkSub/last\n"])
def test_a_panic_is_not_blamed_on_a_benchmark_that_go_begins_meanwhile(after):
    first = "BenchmarkFirst\nBenchmarkFirst-2   \t     100\t        50.0 ns/op\n"
    later = "BenchmarkLater\nBenchmarkLater-2   \t       0\t               NaN ns/op\n"
    panic = "panic: later\n\ngoroutine 5 [running]:\nm.BenchmarkLater(0x18ef29b6c608?)\n"
    assert _culprit_in(f"{first}{later}{after}{panic}") == "BenchmarkLater"


@pytest.mark.parametrize(
    "ending", ["", "--- FAIL: BenchmarkBroken\n", "panic: oh\n\nm.BenchmarkBroken(0x1)\n"]
)
def test_a_benchmark_that_skips_late_is_not_blamed_for_the_next(ending):
    skips = "BenchmarkSkips\nBenchmarkSkips-2    \t       0\t               NaN ns/op\n"
    assert _culprit_in(f"{skips}BenchmarkBroken\n{ending}") == "BenchmarkBroken"


def test_a_crash_is_an_error_until_it_is_accepted(as_json, abstat, project):
    with open("abstat.toml", "a") as suite:
        suite.write('[benchmarks.broken]\nrun = "sh broken.sh"\n')
    write("broken.sh", "echo no input >&2; exit 4")
    commit()
    flags = "check", "HEAD", "--blocks", 2, "--undecided", "pass"
    outcome = as_json(*flags, "--export", "../r.json")
    assert outcome.refused("broken", "no input") and outcome.json["error"]
    assert outcome.comparison("cost")["gate"] == "pass" and outcome.json["gate"] == "undecided"
    assert abstat("report", "../r.json").refused("broken")
    assert abstat("report", "../r.json", "--accept", "broken").code == 0
    accepted = as_json(*flags, "--accept", "broken")
    assert accepted.code == 0 and accepted.json["gate"] == "pass" and "error" not in accepted.json


def test_the_readings_of_a_row_that_breaks_late_are_kept_and_do_not_pass(as_json):
    runs = iter(range(10**6))

    def program(job):
        return Work(0.01, status=int(job.argv[1] == "1" and next(runs) > 20))

    flags = "--param", "n=1,2", "--blocks", 40, "--max-slowdown", "50%"
    machine = SimulatedMachine(0.01, program)
    outcome = as_json("compare", "./a {n}", "./b {n}", *flags, machine=machine)
    gates = [each["gate"] for each in outcome.json["comparisons"] if each["gate"]]
    assert outcome.code == 2 and gates == ["undecided", "pass"]


def simulated_suite(costs):
    rows = {name: lambda _, calls, cost=cost: calls * cost for name, cost in costs.items()}
    machine = SimulatedMachine(kernels=[rows, rows])
    spec = WorkerSuiteSpec(
        name="s",
        tool="pytest",
        variants=[WorkerVariant(text=name, python=sys.executable) for name in "ab"],
        found=[SuiteRow(name=name, sides=[ToolRow(name=name)] * 2) for name in costs],
    )
    return machine, spec


def test_an_overrun_is_told_early_with_the_rows_to_blame():
    costs = {"quick": 1e-5, "slow": 2.0} | {f"r{number}": 1e-5 for number in range(99)}
    machine, spec = simulated_suite(costs)
    warnings = []
    session = Session(
        machine, Settings(max_time=3), warn=lambda text: warnings.append((machine.time, text))
    )
    session.measure([spec])
    when, text = warnings[0]
    assert when < machine.time / 4 and "need most of it so far: s/slow (" in text


def test_progress_names_the_row_and_the_phase():
    machine, spec = simulated_suite({"one": 1e-5, "two": 1e-5})
    shown = []
    activity = Activity(machine.now, shown.append)
    Session(machine, Settings(blocks=8), activity=activity).measure([spec])
    assert {"warming up s/one", "measuring s/two"} <= set(shown)
    assert sum(activity.seconds_by_phase().values()) == pytest.approx(machine.time, abs=0.01)


def test_verbose_gives_the_time_of_each_phase(abstat, project):
    text = abstat("check", "--blocks", 2, "--verbose").text
    assert "phases: preparing" in text and ", building " in text and ", measuring " in text


def test_list_gives_the_rows_and_their_costs_with_one_build(as_json, abstat, project, scratch):
    with open("abstat.toml", "a") as suite:
        suite.write('[benchmarks.nap]\nrun = "sleep 0.02"\n')
    commit()
    outcome = as_json("check", "HEAD", "--list", "--build", f"cp cost built; echo >> {scratch}/log")
    cost, nap = outcome.json["rows"]
    assert outcome.code == 0 and (scratch / "log").read_text() == "\n"
    assert cost == {"benchmark": "cost", "cost": 100, "unit": ""}
    assert nap["cost"] >= 0.02 and nap["unit"] == "s"
    assert abstat("check", "--list", "--filter", "none").refused("matches no benchmark")
