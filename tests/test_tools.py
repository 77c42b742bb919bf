"""What other tools really write: read rightly, or refused by name."""

import json
import shutil

import pytest
from support import FIXTURES, QUICK, SHARED, column, needs_shared, write

FAULTS = SHARED / "faults"
GATE = "--max-slowdown", "2%"


def pair(folder, suffix=""):
    return [next((FAULTS / folder).glob(f"{side}{suffix}.*")) for side in ("old", "new")]


@needs_shared
@pytest.mark.parametrize(
    ("folder", "code", "benchmarks"),
    [
        ("gbench-csv-inverted", 1, {"fold"}),
        ("jmh-csv", 1, {f"demo.B.f/size={n}" for n in (10, 100, 1000)}),
        ("perf-stat-csv", 1, {""}),
        ("go-test-json", 1, {"Read-2"}),
        ("libtest", 3, {"parse", "emit"}),
        ("csv-size-column-pooled", 1, {"sort/size=1000", "sort/size=1000000"}),
        ("gbench-duplicate-names", 1, {"fold", "fold (2)"}),
        ("go-panic-passes", 3, {"Read-2"}),
        ("gone-benchmark-passes", 3, {"Read-2"}),
    ],
)
def test_pairs_of_files(as_json, folder, code, benchmarks):
    outcome = as_json("report", *pair(folder), *GATE)
    assert (outcome.code, {c["benchmark"] for c in outcome.json["comparisons"]}) == (
        code,
        benchmarks,
    )


@needs_shared
@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("criterion-console/old.txt", "--output-format bencher"),
        ("real/criterion-console.txt", "--output-format bencher"),
        ("hyperfine-markdown/table.md", "--export-json"),
        ("csv-summary-columns/summary.csv", "summaries"),
        ("real/nanobench.json", "nanobench's"),
        ("real/nanobench.csv", "nanobench's"),
        ("catch2-xml/out.xml", "Catch2's"),
        ("criterion-baseline-order/criterion", "--baseline one of feature, main"),
    ],
)
def test_what_is_refused_is_named(abstat, path, words):
    assert abstat("report", FAULTS / path).refused(words)


@needs_shared
@pytest.mark.parametrize(
    ("path", "count", "first"),
    [
        ("real/libtest-1.txt", 84, 349e-9),
        ("real/libtest-2.txt", 2, 135e-9),
        ("real/jmh.csv", 116, 2953256.471106),
        ("gbench-lowercase-nan/old.json", 1, 100e-9),
    ],
)
def test_real_files(as_json, path, count, first):
    found = as_json("report", FAULTS / path, FAULTS / path).json["comparisons"]
    assert len({c["benchmark"] for c in found}) == count
    assert found[0]["baseline_mean"] == pytest.approx(first)


@needs_shared
def test_a_size_is_part_of_the_name(as_json):
    found = as_json("report", FAULTS / "csv-unequal-sizes-reversed/runs.csv").json["comparisons"]
    assert {(c["benchmark"], round(c["change"], 2)) for c in found} == {
        ("size=10", -0.9),
        ("size=20", -0.9),
    }
    first = as_json("report", FAULTS / "real/sizes.csv").json["comparisons"][0]
    assert (first["benchmark"], first["baseline"], first["baseline_n"]) == (
        "size=50",
        "BioPython 1.84",
        3,
    )


@needs_shared
def test_unlike_work_and_a_lone_fork_have_caveats(as_json):
    for files in ([FAULTS / "criterion-throughput/criterion"], pair("jmh-threads-differ")):
        outcome = as_json("report", *files, *GATE)
        assert "unlike-work" in outcome.caveats and outcome.code != 0
    assert "at least two" in as_json("report", *pair("jmh-one-fork")).out


def criterion(**baselines):
    for name, time in baselines.items():
        write(
            f"criterion/pack/{name}/sample.json",
            json.dumps({"iters": [1, 2, 3], "times": [time, 2.01 * time, 3 * time]}),
        )
    return "criterion"


def test_the_baseline_is_named_and_a_copy_is_no_second_run(abstat, as_json):
    outcome = abstat("report", criterion(base=100, new=100))
    assert "--save-baseline" in outcome.err and "no difference" not in outcome.text
    shutil.rmtree("criterion")
    folder = criterion(main=100, feature=200, new=200)
    outcome = as_json("report", folder, "--baseline", "main", *GATE)
    assert outcome.code == 1 and [c["candidate"] for c in outcome.json["comparisons"]] == [
        "feature"
    ]
    assert abstat("report", folder, "--baseline", "trunk").refused("trunk", "feature, main")


def go(name, times, suffix="-8"):
    return "".join(f"Benchmark{name}{suffix} \t 100 \t {time} ns/op\n" for time in times)


def test_by_turns_a_part_of_the_names_into_variants(abstat, as_json):
    sides = [(n, impl, n * cost) for n in (1, 10) for impl, cost in (("list", 100), ("deque", 50))]
    write("go", "".join(go(f"Pop/n={n}/impl={impl}", [t, t + 1]) for n, impl, t in sides))
    found = as_json("report", "go", "--by", "impl", "--baseline", "impl=deque").json["comparisons"]
    assert [(c["benchmark"], c["baseline"], c["candidate"]) for c in found] == [
        (f"Pop/n={n}-8", "deque", "list") for n in (1, 10)
    ]
    assert abstat("report", "go", "--by", "size").refused("they have n, impl")
    write("t", "algo,input,time\n" + "a,x,1\na,x,1.1\nb,x,2\nb,x,2.1\n")
    assert as_json("report", "t", "--by", "algo").comparison(
        "value", benchmark="x", baseline="a", candidate="b"
    )


def pytest_file(name, *tests):
    benchmarks = [
        {
            "name": test,
            "fullname": f"{module}::{test}",
            "params": params,
            "stats": {"mean": mean, "stddev": 0.01, "rounds": 9},
        }
        for module, test, params, mean in tests
    ]
    return write(name, json.dumps({"benchmarks": benchmarks}))


def test_by_takes_parameters_too(as_json):
    pytest_file(
        "p",
        *(
            ("t.py", f"test_enc[{impl}]", {"impl": impl}, mean)
            for impl, mean in (("list", 2), ("deque", 1))
        ),
    )
    assert (
        as_json("report", "p", "--by", "impl").comparison(benchmark="test_enc", candidate="deque")[
            "change"
        ]
        == -0.5
    )
    write(
        "h",
        json.dumps(
            {
                "results": [
                    {"command": "make", "parameters": {"j": j}, "times": [1, 2]} for j in "12"
                ]
            }
        ),
    )
    assert as_json("report", "h").comparison(baseline="make (j=1)", candidate="make (j=2)")
    assert as_json("report", "h", "--by", "j").comparison(baseline="1", candidate="2")


def test_a_namesake_in_another_module_hides_no_test(as_json):
    pytest_file("old", ("a.py", "test_f", None, 1))
    pytest_file("new", ("a.py", "test_f", None, 2), ("b.py", "test_f", None, 0.1))
    assert as_json("report", "old", "new", *GATE).code == 1
    assert as_json("compare", "cat old", "cat new", "--results", "-", *QUICK, *GATE).code == 1


@pytest.mark.parametrize(("count", "n"), [(2, 6), (3, 3)])
def test_files_with_one_name_are_pooled(as_json, count, n):
    files = [column(f"old{run}", [10 + run, 11 + run, 12 + run]) for run in range(count)]
    names = [word for name in ["old"] * count + ["new"] for word in ("-n", name)]
    (c,) = as_json("report", *files, column("new", [20, 21]), *names).json["comparisons"]
    assert (c["baseline_n"], c["baseline_mean"]) == (n, 11 + (count - 1) / 2)


@pytest.mark.parametrize(
    "line", ["BenchmarkB-8 \thello 100\t 5 ns/op", "helloBenchmarkB-8 \thello100\t 5 ns/op"]
)
def test_a_go_result_that_was_printed_over_is_named(as_json, line):
    write("go", go("A", [5, 5]) + line)
    outcome = as_json("report", "go", "go", *GATE)
    assert outcome.code == 3 and "B-8 on line 3 is damaged" in outcome.out


def test_indented_go_logs_are_not_settings(as_json):
    write(
        "go", "".join(f"{go('A', [n])}--- BENCH: BenchmarkA-8\n    seed: {n}\n" for n in (4, 5, 6))
    )
    assert as_json("report", "go", "go").comparison()["n"] == 3


def perf(seconds, before="", counter=""):
    return f"{before}\n Performance counter stats for './a':\n\n{counter}\n {seconds} seconds time elapsed\n\n"


def test_runs_that_crashed_are_failed_runs(abstat, as_json):
    old, crash = write("old", perf("1.00") + perf("1.01")), perf("0.05", "./a: Segmentation fault")
    assert abstat("report", old, write("new", crash * 2), *GATE).refused("Segmentation fault")
    outcome = as_json("report", old, write("new", perf("0.50") + crash + perf("0.51")), *GATE)
    assert outcome.code == 3 and outcome.comparison()["n"] == 2


def test_a_scaled_count_has_a_caveat(as_json):
    write("p", perf("1.00", counter="  1,234,567      cpu_core/cycles/      (0.43%)"))
    assert "multiplexed" in as_json("report", "p").caveats


def test_jmhs_percentiles_are_left_out(as_json):
    (benchmark,) = json.loads((FIXTURES / "formats/jmh-sampled.json").read_text())
    benchmark["secondaryMetrics"] = {
        "p0.99": {"score": 1, "scoreUnit": "us/op", "rawData": [[1], [2]]}
    }
    write("j", json.dumps([benchmark]))
    assert [c["metric"] for c in as_json("report", "j", "j").json["comparisons"]] == ["wall"]


@pytest.mark.parametrize(
    "name",
    ["gbench.csv", "jmh.csv", "perf-stat.csv", "go-events.txt", "time-busybox.txt"],
)
def test_each_reader_works_under_results(as_json, name):
    path = FIXTURES / "formats" / name
    live = as_json("compare", f"cat {path}", f"cat {path}", "--results", "-", *QUICK).json[
        "comparisons"
    ][0]
    saved = as_json("report", path, path).json["comparisons"][0]
    assert live["baseline_mean"] == pytest.approx(saved["baseline_mean"])


@pytest.mark.parametrize("name", ["gbench.csv", "jmh.csv"])
def test_a_tools_csv_survives_a_spreadsheet(as_json, name):
    header, *rows = (
        line.split(",")[::-1] for line in (FIXTURES / "formats" / name).read_text().splitlines()
    )
    write("copy", "\n".join([";".join(header).upper(), *(";".join(row) for row in rows)]))
    assert as_json("report", "copy", "copy").comparison()["baseline_mean"] == pytest.approx(0.012)
