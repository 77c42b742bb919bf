"""Where a difference lies: the statistics on made-up samples, and the naming on real processes."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from go_projects import benchmarks, gates, module, needs_go, product
from repositories import change
from scipy import stats
from simulated import SimulatedMachine, Work, simulate
from support import HURRIED, QUICK, commit, text_of, write

from abstat.analysis.reports import report_on
from abstat.machine.linux import Linux
from abstat.machine.python_imports import seconds_by_module
from abstat.machine.sampling import CannotSample, Profile, add_log
from abstat.machine.symbols import undecorated
from abstat.render.documents import as_text, rendering_of
from abstat.render.explanations import shortest_explanations
from abstat.render.phrases import short_function

SHARES = {f"f{n}": share for n, share in enumerate([0.3, 0.2, 0.1, 0.1] + [0.015] * 20)}
PROGRAM = r"""
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#define SPIN for (long i = 0, x = 1; i < 60000000; i++) __asm__ volatile("" : "+r"(x));
#ifdef LIBRARY
namespace lib { void in_library(int) { SPIN } }
#else
namespace lib { void in_library(int); }
extern "C" void *in_thread(void *) { SPIN return 0; }
extern "C" void in_child() { SPIN }
int main(int argc, char **argv) {
    pthread_t thread;
    if (argc < 2) return 0;
    if (!fork()) return in_child(), 0;
    pthread_create(&thread, 0, in_thread, 0);
    lib::in_library(0);
    pthread_join(thread, 0);
    wait(0);
    usleep(10000);
}
#endif
"""


@pytest.fixture(scope="module")
def measured():
    return simulate(SimulatedMachine(0.01, 0.0105), blocks=4).record


def explained(record, extra, seed=1, rounds=30, idle=()):
    """Both sides meet a round's weather, and each function's count of samples is Poisson."""
    rng = np.random.default_rng(seed)
    weather = rng.normal(1, 0.1, rounds)
    (benchmark,) = record.benchmarks
    slower = {name: SHARES.get(name, 0) + extra.get(name, 0) for name in SHARES | extra}
    variants = [
        replace(
            variant,
            idle=idle,
            profile=tuple(
                {name: 1e-5 * w * rng.poisson(1000 * share) for name, share in shares.items()}
                for w in weather
            ),
        )
        for variant, shares in zip(benchmark.variants, (SHARES, slower), strict=True)
    ]
    return report_on(replace(record, benchmarks=(replace(benchmark, variants=tuple(variants)),)))


def functions_seen(outcome, variant=1):
    profile = outcome.json["benchmarks"][0]["variants"][variant]["profile"]
    return {name for round in profile for name in round}


def test_a_planted_function_comes_first_with_an_interval_that_covers(measured):
    firsts = [explained(measured, {"f2": 0.05}, seed).explanations[0] for seed in range(40)]
    assert {first.function for first in firsts} == {"f2"}
    assert sum(first.low < 0.05 < first.high for first in firsts) >= 38


def test_the_intervals_hold_together_over_all_functions(measured):
    assert sum(bool(explained(measured, {}, seed).explanations) for seed in range(100)) <= 8


def test_the_interval_is_a_paired_t_over_rounds(measured):
    report = explained(measured, {"f2": 0.05})
    old, new = (variant.profile for variant in report.record.benchmarks[0].variants)
    totals = np.array([sum(round.values()) for round in old])
    extra = np.array([b["f2"] - a["f2"] for a, b in zip(old, new, strict=True)])
    (first,) = report.explanations
    for end in (first.low, first.high):
        assert stats.ttest_1samp(extra - end * totals, 0).pvalue == pytest.approx(0.05 / 25)


def test_it_never_changes_the_verdict_and_says_when_nothing_is_proven(measured):
    assert explained(measured, {"f0": -0.2}).comparisons == report_on(measured).comparisons
    assert "no function is proven to differ" in text_of(explained(measured, {}))


def test_a_function_on_one_side_only(measured):
    report = explained(measured, {"outlined": 0.1, "f1": -0.08})
    assert [(e.function, e.only_in) for e in report.explanations] == [
        ("outlined", "b"),
        ("f1", None),
    ]
    assert "outlined is only in b" in " ".join(text_of(report).split())
    _, note = shortest_explanations(report)
    assert note.text.startswith("outlined is only in b")
    uncalled = explained(measured, {"outlined": 0.1}, idle=("outlined",))
    assert uncalled.explanations[0].only_in is None


def test_native_code_is_named_across_threads_children_and_libraries(as_json, abstat):
    write("p.cc", PROGRAM)
    build = (
        "cc -DLIBRARY -shared -fPIC -fno-exceptions p.cc -o libp.so && "
        "cc -fno-exceptions -pthread p.cc -L. -lp -Wl,-rpath,$PWD -o p && strip p -o stripped"
    )
    if subprocess.run(build, shell=True).returncode:
        pytest.skip("no C++ compiler")
    flags = "--explain", "--no-slice", "--cpu", "none", *QUICK, "--export", "run.json"
    outcome = as_json(
        "compare",
        "./p",
        "./p work",
        "./stripped work",
        *flags,
        pacing=replace(HURRIED, fewest_samples=8),
    )
    assert functions_seen(outcome) >= {"in_thread", "in_child", "lib::in_library(int)", "[waiting]"}
    assert "[the program, without symbols]" in functions_seen(outcome, 2)
    assert not {"in_thread", "in_child"} & (functions_seen(outcome, 0) | functions_seen(outcome, 2))
    assert as_json("report", "run.json").json["explanations"] == outcome.json["explanations"]


def test_python_is_named_by_function(as_json):
    write("lib.py", "class Work:\n    def inner(self):\n        for _ in range(50_000): pass\n")
    write("k.py", "import lib\ndef f():\n    lib.Work().inner()\n")
    outcome = as_json("kernel", "pass", "k.py:f", "--explain", "--blocks", 8, "--runs-per-block", 2)
    assert "lib.Work.inner" in functions_seen(outcome) - functions_seen(outcome, 0)


def test_a_check_explains_only_what_fails(as_json, project):
    write("abstat.toml", "[benchmarks.n]\nrun = 'sh bench.sh {n}'\nparams = { n = [0, 1] }\n")
    commit()
    change(120)

    def work_of(job):
        is_slowed = job.argv[-1] == "1" and Path(job.directory, "cost").read_text() == "120"
        nanoseconds = (12_000_000 if is_slowed else 10_000_000) + len(machine.log)
        machine.log.append(job)
        if "sample" in job.argv:
            write(job.argv[2], f"kernel 1\ncpu {nanoseconds}\n")
        return Work(nanoseconds / 1e9 if "bench.sh" in job.argv else 0.0005)

    machine = SimulatedMachine()
    machine.work_of = work_of
    check = "check", "HEAD~", "--blocks", 8
    (found,) = as_json(*check, machine=machine).json["explanations"]
    assert (found["benchmark"], found["function"]) == ("n/n=1", "[in the kernel]")
    assert found["change"] == pytest.approx(0.2, abs=0.001)
    unexplained = as_json(*check, "--no-explain", machine=machine)
    assert unexplained.code == 1 and not unexplained.json["explanations"]


def test_where_sampling_is_not_possible_it_says_why_and_goes_on(abstat, as_json):
    with pytest.raises(CannotSample, match="/proc/PID/syscall"):
        add_log(Profile(), b"blind 1\n" * 9 + b"cpu 5000000\n", "prog")
    arguments = "compare", "echo 1", "echo 2", "--extract", r"n=(\d)", "--explain", *QUICK
    assert as_json(*arguments).json["explanations"] == []
    outcome = abstat(*arguments)
    assert outcome.code == 0 and "No explanation, because" in outcome.text


def test_a_functions_name_stays_text(abstat, measured):
    report = explained(measured, {"<b>a|b</b>\x1b": 0.2})
    write("run.json", as_text(rendering_of(report), "json"))
    outcome = abstat("report", "run.json", "--export", "o.md", "--export", "o.html")
    assert "<b>a|b" in outcome.out and "\x1b" not in outcome.out
    assert all("<b>a" not in Path(page).read_text() for page in ("o.md", "o.html"))
    assert r"a\|b" in Path("o.md").read_text() and "&lt;b&gt;a" in Path("o.html").read_text()
    (first,) = json.loads(Path("run.json").read_text())["explanations"]
    assert first.keys() >= {"benchmark", "candidate", "function", "change", "low", "high"}


@pytest.mark.skipif(not shutil.which("valgrind") or Linux().has_counters(), reason="no use for it")
def test_valgrind_counts_instructions(as_json, work):
    flags = "--metric", "instructions", "--max-slowdown", "2%", *QUICK
    outcome = as_json("compare", f"{work} spin 1", f"{work} spin 2", *flags)
    found = outcome.comparison("instructions")
    assert outcome.code == 1 and 1.85 < found["candidate_mean"] / found["baseline_mean"] < 2
    assert "valgrind" in outcome.json["benchmarks"][0]["metrics"]["instructions"]["source"]


def test_with_no_way_to_count_nothing_is_measured(on, monkeypatch):
    machine = SimulatedMachine(0.01, 0.01)
    for name in "ab":
        write(name, "", executable=True)
    monkeypatch.setenv("PATH", os.getcwd())
    outcome = on(machine)("compare", "./a", "./b", "--metric", "instructions")
    assert outcome.refused("--metric instructions", "valgrind") and not machine.log


CALLERS = r"""
#include <stdlib.h>
#define SPIN for (long i = 0, x = 1; i < 20000000; i++) __asm__ volatile("" : "+r"(x));
#define APART __attribute__((noinline))
APART void one(void) { SPIN }
APART void other(void) { SPIN __asm__ volatile("nop"); }
APART void deep(int n) { if (n) deep(n - 1); __asm__ volatile(""); }
APART void earlier(void) { deep(20); __asm__ volatile(""); }
APART void both(void) { volatile char unset[400]; unset[0] = 0; one(); other(); unset[1] = 0; }
int main(int count, char **words) { earlier(); if (count > 1) both(); return 0; }
"""


def test_a_function_has_its_callees_time_and_a_finished_call_has_none(as_json):
    write("p.c", CALLERS)
    subprocess.run(["cc", "-O1", "-fomit-frame-pointer", "p.c", "-o", "p"], check=True)
    flags = "--explain", "--no-slice", "--cpu", "none", *QUICK
    outcome = as_json(
        "compare", "./p", "./p work", *flags, pacing=replace(HURRIED, fewest_samples=8)
    )
    variant = outcome.json["benchmarks"][0]["variants"][1]
    for own, callers in zip(variant["profile"], variant["callers"], strict=True):
        leaves = own.get("one", 0) + own.get("other", 0)
        assert callers["main"] >= callers["both"] >= 0.99 * leaves > 0
        assert callers.get("deep", 0) < leaves / 2


def test_a_python_function_has_its_callees_time(as_json):
    write("k.py", "def inner():\n    for _ in range(50_000): pass\ndef f():\n    inner()\n")
    outcome = as_json("kernel", "pass", "k.py:f", "--explain", "--blocks", 8, "--runs-per-block", 2)
    rounds = outcome.json["benchmarks"][0]["variants"][1]["callers"]
    seen = [callers for callers in rounds if "inner" in callers]
    assert seen and all(callers["f"] >= callers["inner"] for callers in seen)


def with_callers(report, callees, touched_by=()):
    """The report's profiles, where `callees` says which functions' time each caller holds."""
    (benchmark,) = report.record.benchmarks
    variants = []
    for variant in benchmark.variants:
        callers = tuple(
            {caller: sum(own[name] for name in names) for caller, names in callees.items()}
            for own in variant.profile
        )
        variants.append(replace(variant, callers=callers))
    benchmark = replace(benchmark, variants=tuple(variants), touched_by=touched_by)
    return report_on(replace(report.record, benchmarks=(benchmark,)))


def test_a_spread_cost_is_put_to_the_innermost_caller_or_else_the_changed_one(measured):
    small = [f"f{n}" for n in range(4, 24)]
    callees = {"main": list(SHARES), "edited": ["f3", *small], "format": small, "part": small[:5]}
    spread = explained(measured, dict.fromkeys(small, 0.02))
    assert with_callers(spread, callees).breakdowns[0].caller.function == "format"
    report = with_callers(spread, callees, touched_by=("edited",))
    caller = report.breakdowns[0].caller
    assert caller.function == "edited" and caller.low < 0.4 < caller.high
    assert "edited, with its calls" in text_of(report)
    assert with_callers(explained(measured, {"f3": 0.4}), callees).breakdowns[0].caller is None


def test_a_function_around_all_the_work_is_named_only_if_it_has_changed(measured):
    spread = explained(measured, dict.fromkeys(SHARES, 0.01))
    callees = {"main": list(SHARES)}
    assert with_callers(spread, callees).breakdowns[0].caller is None
    assert with_callers(spread, callees, ("main",)).breakdowns[0].caller.function == "main"


@needs_go
def test_a_check_explains_one_failure_for_each_change(as_json, repository):
    functions = "//go:noinline\nfunc Shared() int {{ return {} }}\n"
    functions += "//go:noinline\nfunc Own() int {{ return {} }}"
    module()
    product(0, more=functions.format(100, 100))
    benchmarks(A="costs(b, Shared())", B="costs(b, Shared() + 100)", C="costs(b, Own())")
    commit()
    product(0, more=functions.format(400, 300))
    outcome = as_json("check", "HEAD", "--max-time", "0.01s", "--layouts", 1, "--no-slice")
    assert gates(outcome) == dict.fromkeys("ABC", "fail")
    rows = outcome.json["benchmarks"]
    tried = [
        row["name"] for row in rows if row.get("unexplained") or "profile" in row["variants"][0]
    ]
    assert tried == ["go/A", "go/C"]


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("example.com/user/words.Longest", "words.Longest"),
        ("example.com/user/words/v2.parse", "words/v2.parse"),
        ("example.com/user/words/v2_test.BenchmarkParse", "words/v2_test.BenchmarkParse"),
        ("example.com/user/words/v2/inner.parse", "inner.parse"),
        ("operator/(A, B)", "operator/(A, B)"),
    ],
)
def test_a_short_name_keeps_its_package(name, short):
    assert short_function(name) == short


def test_a_caller_that_is_no_longer_inlined_is_not_blamed_for_the_time_that_it_took_over(measured):
    report = with_callers(explained(measured, {"f0": 0.06}, rounds=200), {"wrapper": list(SHARES)})
    (benchmark,) = report.record.benchmarks
    baseline, candidate = benchmark.variants
    inlined = replace(baseline, callers=({},) * len(baseline.callers))
    benchmark = replace(benchmark, variants=(inlined, candidate), touched_by=("wrapper",))
    (breakdown,) = report_on(replace(report.record, benchmarks=(benchmark,))).breakdowns
    assert breakdown.caller is None
    assert breakdown.proven[0].function == "f0"


def test_an_import_has_the_time_of_what_it_brings_from_outside_its_package():
    lines = [(1, "  _abc"), (2, "abc"), (10, "      enum"), (20, "    re"), (40, "  logging")]
    lines += [(100, "    numpy.core"), (200, "  pkg.util"), (400, "pkg")]
    printed = "".join(f"import time: {own:9} | {0:10} | {name}\n" for own, name in lines)
    expected = {"abc": 3, "logging": 70, "numpy.core": 100, "pkg.util": 200, "pkg": 400}
    assert seconds_by_module(printed) == pytest.approx({k: v / 1e6 for k, v in expected.items()})


def test_a_python_command_has_its_imports_timed(as_json):
    write("old.py", "")
    write("new.py", "import logging\n")
    commands = [f"{sys.executable} -S -B -c 'import {module}'" for module in ("old", "new")]
    pacing = replace(HURRIED, fewest_samples=8)
    outcome = as_json("compare", *commands, "--explain", *QUICK, pacing=pacing)
    old, new = (variant["imports"] for variant in outcome.json["benchmarks"][0]["variants"])
    assert not any("logging" in seconds for seconds in old)
    assert new and all("logging" in seconds and "traceback" not in seconds for seconds in new)


def test_a_rust_name_loses_the_hash_of_each_crate():
    name = "<b[ba3af5e9f9709ee3]::f::{closure#0} as core[c1f1a4ba060b9bf]::Fn<[u8; 4]>>::call"
    assert undecorated(name) == "<b::f::{closure#0} as core::Fn<[u8; 4]>>::call"


def test_a_cgo_wrapper_keeps_its_name_when_its_source_changes():
    assert undecorated("_cgo_68a67ed2fbc1_Cfunc_f") == undecorated("_cgo_7a4584a1b0c0_Cfunc_f")
    assert undecorated("_cgo_68a67ed2fbc1_Cfunc_f") != undecorated("_cgo_68a67ed2fbc1_Cfunc_g")
