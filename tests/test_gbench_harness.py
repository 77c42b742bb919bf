import json
import os
import shutil
import subprocess

import pytest
from local_revision import LocalRevision, figures, output_of

from abstat.errors import AbstatError
from abstat.model.specs import ToolRow
from abstat.tools.harness import Work
from abstat.tools.known import TOOLS

GBENCH = TOOLS["gbench"]
BRIEFLY = Work(seconds=1e-6)
ROW = ToolRow(name="BM_a", program="/p", directory="/", selector="BM_a")

# Each benchmark reports its own number as its time, which shows that the right one ran.
AWKWARD = r"""
#include <benchmark/benchmark.h>
#include <cstdio>
using benchmark::State;

static void costs(State& state, int seconds) {
  for (auto _ : state) state.SetIterationTime(seconds);
  state.counters["n"] = state.iterations();
  state.SetComplexityN(1);
  std::printf("{\"noise\": ");
}
static auto add(const char* name, int seconds) {
  return benchmark::RegisterBenchmark(name, costs, seconds)->UseManualTime();
}
static void rises(State& state) { static int seconds = 10; costs(state, seconds++); }
static void plain(State& state) { for (auto _ : state) benchmark::ClobberMemory(); }
static void breaks(State& state) { state.SkipWithError("no input"); }

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  std::puts("a banner");
  add("a", 1);
  add("aa", 2);
  add("a.", 3);
  add("-f<a, b[2]>(c|d){1}*+?^$\\ \"é\"", 4);
  add("twice", 5);
  add("twice", 6);
  add("fixed", 7)->Iterations(3);
  add("summed", 8)->Repetitions(2)->ReportAggregatesOnly();
  add("fit", 9)->Arg(1)->Arg(10)->Repetitions(2)->Complexity(benchmark::o1);
  add("long", 12)->MinTime(30);
  benchmark::RegisterBenchmark("rises", rises)->UseManualTime()->Repetitions(3);
  benchmark::RegisterBenchmark("plain", plain)->Threads(2)->UseRealTime();
  benchmark::RegisterBenchmark("plain", plain);
  benchmark::RegisterBenchmark("breaks", breaks);
  return benchmark::RunSpecifiedBenchmarks() == 0;
}
"""
COSTS = {
    "a/manual_time": 1,
    "aa/manual_time": 2,
    "a./manual_time": 3,
    '-f<a, b[2]>(c|d){1}*+?^$\\ "é"/manual_time': 4,
    "twice/manual_time": 5,
    "twice/manual_time (2)": 6,
    "fixed/iterations:3/manual_time": 7,
    "summed/repeats:2/manual_time": 8,
    "fit/1/repeats:2/manual_time": 9,
    "fit/10/repeats:2/manual_time": 9,
    "long/min_time:30.000/manual_time": 12,
    "rises/repeats:3/manual_time": 11,
}
OTHERS = ["plain/real_time/threads:2", "plain", "breaks"]
# It lists as 1.8 and later do, whichever version is installed.
LATER_VERSION = """#!/bin/sh
case "$*" in
*--help) echo '[--benchmark_min_time=`<integer>x` OR `<float>s` ]' ;;
*'filter=^$') ;;
*) printf '%s\\n' BM_a BM_b/iterations:5 BM_c BM_c ;;
esac
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    revision = LocalRevision(tmp_path_factory.mktemp("gbench"), {"bench.cc": AWKWARD})
    where = subprocess.check_output(["g++", "-print-file-name=libbenchmark.so"], text=True)
    if not os.path.isabs(where):
        pytest.skip("needs Google Benchmark")
    revision.output(["g++", "bench.cc", "-o", "bench", "-lbenchmark", "-pthread"])
    return revision


def rows_of(revision, text="bench"):
    return {row.name: row for row in GBENCH.list_rows(text, revision).rows}


def script(folder, text):
    revision = LocalRevision(folder, {"bench": text})
    (folder / "bench").chmod(0o755)
    return revision


def read(scratch, *runs):
    (scratch / "results.json").write_text(json.dumps({"benchmarks": runs}))
    return GBENCH.read([ROW], output_of(""), scratch)


def test_each_row_is_listed_and_selects_only_itself(built):
    rows = rows_of(built)
    assert list(rows) == [*COSTS, *OTHERS]
    for name, seconds in COSTS.items():
        _, results = built.measure(GBENCH, rows[name], BRIEFLY)
        assert list(results.benchmarks) == [name]
        assert figures(results, name)["wall"] == pytest.approx(seconds)
        assert not results.notes


@pytest.mark.parametrize("name", ["plain", "plain/real_time/threads:2"])
def test_time_comes_first(built, name):
    _, results = built.measure(GBENCH, rows_of(built)[name], BRIEFLY)
    assert list(figures(results, name)) == ["wall", "cpu"]


def test_a_row_that_takes_iterations_makes_that_many(built):
    rows = rows_of(built)
    if rows["plain"].length_control != "iterations":
        pytest.skip("needs Google Benchmark 1.8")
    for name in ("a/manual_time", "long/min_time:30.000/manual_time"):
        _, results = built.measure(GBENCH, rows[name], Work(1, iterations=17))
        assert figures(results, name)["n"] == 17


def test_an_error_is_a_failure(built):
    _, results = built.measure(GBENCH, rows_of(built)["breaks"], BRIEFLY)
    assert not results.benchmarks
    (note,) = results.notes
    assert note.code == "failed"
    assert "breaks failed (no input)" in note.text


def test_the_users_filter_narrows_the_list_and_not_the_runs(built):
    rows = rows_of(built, "./bench '--benchmark_filter=^aa?/'")
    assert list(rows) == ["a/manual_time", "aa/manual_time"]
    printed, _ = built.measure(GBENCH, rows["a/manual_time"], BRIEFLY)
    assert "aa/" not in printed


def test_iterations_are_given_only_where_they_can_be_obeyed(tmp_path):
    rows = rows_of(script(tmp_path, LATER_VERSION))
    amounts = {}
    for name, row in rows.items():
        argv = GBENCH.command([row], Work(0.04, iterations=9), tmp_path).argv
        amounts[name] = dict(flag.split("=") for flag in argv[1:])["--benchmark_min_time"]
    assert amounts == {
        "BM_a": "9x",
        "BM_b/iterations:5": "0.040000",
        "BM_c": "0.040000",
        "BM_c (2)": "0.040000",
    }
    assert [row.process for row in rows.values()] == [None, None, "BM_c", "BM_c"]


def test_a_skipped_row_is_absent_and_no_failure(tmp_path):
    results = read(tmp_path, {"name": "BM_a", "skipped": True, "skip_message": "no AVX"})
    assert not results.benchmarks
    (note,) = results.notes
    assert note.code == "skipped"
    assert "no AVX" in note.text


@pytest.mark.parametrize("names", [[], ["BM_b"], ["BM_a", "BM_b"]])
def test_results_of_other_benchmarks_are_refused(tmp_path, names):
    with pytest.raises(AbstatError, match="must obey --benchmark_filter"):
        read(tmp_path, *({"name": name, "real_time": 1} for name in names))


def test_a_run_with_no_results_says_what_the_program_said(tmp_path):
    with pytest.raises(AbstatError, match="BM_a wrote no results:\nFailed to match"):
        GBENCH.read([ROW], output_of("", "Failed to match"), tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must start with a program"),
        ("--benchmark_filter=a", "must start with a program"),
        ("build/bench", "there is no program build/bench"),
        ("/bin/true", "the same program in every revision"),
        ("bench --benchmark_min_time=2", "leave out --benchmark_min_time"),
        ("bench --benchmark_out=a.json", "leave out --benchmark_out"),
        ("bench", "lists no benchmarks"),
    ],
)
def test_bad_text_is_refused(tmp_path, text, message):
    with pytest.raises(AbstatError, match=message):
        GBENCH.list_rows(text, script(tmp_path, "#!/bin/sh\necho hello\n"))
