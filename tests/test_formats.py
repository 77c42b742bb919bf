"""abstat report, on each format."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import FIXTURES, column, write

from abstat.formats import source

SAMPLES = sorted((FIXTURES / "formats").iterdir())


def document(name, data):
    return write(name, json.dumps(data))


def go(name, **times):
    return write(
        name,
        "".join(f"Benchmark{b} 9 {t + d} ns/op\n" for b, t in times.items() for d in (-1, 0, 1)),
    )


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_each_sample_has_a_mean_of_twelve_milliseconds_however_it_is_saved(as_json, path):
    text = path.read_text()
    for data in (
        text,
        f"\ufeff{text}\n\n",
        text.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(text.encode()),
    ):
        found = as_json("report", path, write("copy", data)).comparison()
        assert (found["baseline_mean"], found["candidate_mean"]) == pytest.approx((0.012, 0.012))
        assert (found["baseline_n"], found["n"], found["unit"]) == (3, 3, "s")
        assert found["difference_margin"] == pytest.approx(
            stats.t.isf(0.025, 4) * 0.001 * (2 / 3) ** 0.5
        )


def test_the_first_format_of_record_still_opens_whole(as_json):
    path = FIXTURES / "record-v1.json"
    saved, again = json.loads(path.read_text()), as_json("report", path).json
    assert again["benchmarks"][0].pop("named") is False
    for key in ("plan", "machine", "benchmarks", "date", "gate"):
        assert again[key] == saved[key]
    for old, new in zip(saved["comparisons"], again["comparisons"], strict=True):
        assert {key: new[key] for key in old} == pytest.approx(old)


@pytest.mark.parametrize(
    "path",
    [FIXTURES / "record-v1.json", *(path for path in SAMPLES if path.suffix == ".json")],
    ids=lambda path: path.name,
)
def test_sorting_a_files_keys_changes_no_verdict(as_json, path):
    verdicts = []
    for sort_keys in (False, True):
        for name in "xy":
            write(name, json.dumps(json.loads(path.read_text()), sort_keys=sort_keys))
        found = as_json("report", "x", "y", "--max-slowdown", "2%").json["comparisons"]
        verdicts.append({(c["benchmark"], c["metric"]): c["gate"] for c in found})
    assert verdicts[0] == verdicts[1] and any(verdicts[0].values())


def test_a_record_with_no_metric_order_keeps_the_order_of_its_keys(as_json):
    path = FIXTURES / "record-v1.json"
    data = json.loads(path.read_text())
    del data["benchmarks"][0]["metric_order"]
    assert as_json("report", document("plain.json", data)).json == as_json("report", path).json


def test_a_record_from_the_future_is_refused(abstat):
    assert abstat("report", document("new.json", {"abstat": 2, "kind": "record"})).refused(
        "newer abstat"
    )


def test_two_records_are_unpaired_and_matched_by_variant(as_json):
    outcome = as_json("report", FIXTURES / "record-v1.json", FIXTURES / "record-v1.json")
    assert {c["method"] for c in outcome.json["comparisons"]} == {"Welch t"}
    assert len(outcome.json["benchmarks"]) == 2 and "unpaired" in outcome.caveats


@pytest.mark.parametrize(
    "text",
    [
        "old,new\n10,20\n11,21\n12,22\n",
        "run;old;new\n1;10,0;20,0\n2;11,0;21,0\n3;12,0;22,0\n4;;21,0\n",
        "name,value\nold,10\nnew,20\nold,11\nnew,21\nold,12\nnew,22\n",
        "old,new\n-,-\n10,20\n11,21\n12,22\n",
        "old,new,note\n10,20,ok\n11,21,ok\n12,22,warm\n",
        "name,value\nold,\nnew,20\nold,10\nnew,21\nold,12\nnew,22\n",
        'name,value,note\nold,10,"a\nb"\nnew,20,ok\nold,12,ok\nnew,22,ok\n',
        "old 10\nold 11\nold 12\nnew 20\nnew 21\nnew 22\n",
        "benchmark,variant,value\n"
        + "".join(f"x,{v},{t + d}\n" for v, t in (("old", 10), ("new", 20)) for d in range(3)),
    ],
)
def test_csv_with_a_column_or_a_name_for_each_variant(as_json, text):
    found = as_json("report", write("data.csv", text)).comparison(
        "value", baseline="old", candidate="new"
    )
    assert (found["baseline_mean"], found["candidate_mean"]) == pytest.approx((11, 21))


def test_names_in_a_table_are_the_same_only_if_they_are_the_same_text(as_json):
    rows = [("10³", 1), ("103", 5), ("caf\u00e9", 8), ("cafe\u0301", 10)] * 2
    outcome = as_json("report", write("t", "name,value\n" + "".join(f"{n},{v}\n" for n, v in rows)))
    found = [(c["baseline"], c["candidate"], c["change"]) for c in outcome.json["comparisons"]]
    assert found == [("10³", "103", 4), ("10³", "caf\u00e9", 8)]
    assert "look alike: 103, 10³" in outcome.err


def test_equal_values_and_a_zero_baseline_get_true_answers(abstat, as_json):
    zero, one = column("zero", [0, 0, 0]), column("one", [1, 1, 1])
    assert as_json("report", one, one).comparison("value", change=0, low=0, verdict="inconclusive")
    assert as_json("report", zero, one).comparison("value", change=None, low=None, verdict="worse")
    assert not {"nan", "inf", "+inf%"} & set(abstat("report", zero, one).out.split())


def test_throughput_beside_times_is_better_when_higher(as_json):
    old, new = (
        write(
            str(t), "".join(f"BenchmarkA 9 {t + d} ns/op {1e4 / (t + d)} MB/s\n" for d in range(3))
        )
        for t in (100, 50)
    )
    outcome = as_json("report", old, new)
    assert outcome.comparison()["verdict"] == "better"
    assert outcome.comparison("MB/s", higher_is_better=True, verdict="better")["change"] > 0


def test_one_sided_benchmarks_are_listed_and_kept_out_of_the_geomean(abstat):
    text = abstat(
        "report", go("old", A=100, B=100, Gone=5), go("new", A=200, B=800, Added=9999)
    ).text
    assert (
        "geomean +300.0%" in text and "Gone: Only in old" in text and "Added: Only in new" in text
    )
    assert text.count("drift") == 1


def test_filter_and_sort(as_json):
    files = go("old", B=100, C=100, A=100), go("new", B=50, C=300, A=200)
    for flags, order in (
        ([], "BCA"),
        (["--sort", "name"], "ABC"),
        (["--sort", "change"], "CAB"),
        (["--filter", "A|B"], "BA"),
    ):
        assert (
            "".join(c["benchmark"] for c in as_json("report", *files, *flags).json["comparisons"])
            == order
        )


def test_too_few_samples_show_the_change_and_how_many_are_needed(abstat):
    text = abstat("report", column("a", [10]), column("b", [12])).text
    assert "+20.0%" in text and "at least 2 samples" in text


def test_go_benchmarks_stay_apart_by_package_and_suffix(as_json):
    text = "".join(
        f"pkg: {pkg}\nBenchmarkA-4 9 {t} ns/op\nBenchmarkA-8 9 {t + 1} ns/op\n"
        for pkg, t in (("x", 10), ("y", 20))
    )
    means = {
        c["benchmark"]: c["baseline_mean"] * 1e9
        for c in as_json("report", write("a", text), "a").json["comparisons"]
    }
    assert means == pytest.approx({"x.A-4": 10, "x.A-8": 11, "y.A-4": 20, "y.A-8": 21})


def test_a_go_result_may_follow_what_its_benchmark_printed(as_json):
    text = "BenchmarkA 9 5 ns/op\nBenchmarkB-4 \tlog: hello\nmore: output\n  100\t 7 ns/op\n"
    assert as_json("report", write("a", text), "a").comparison(benchmark="B-4")[
        "baseline_mean"
    ] == pytest.approx(7e-9)


def test_skipped_and_failed_rows_are_listed_and_left_out(as_json):
    good = [{"name": "ok", "real_time": time} for time in (100, 100.1, 99.9)]
    bad = [
        {"name": "broke", "real_time": 0, "error_occurred": True},
        {"name": "skip", "real_time": 0, "skipped": True},
    ]
    outcome = as_json(
        "report", document("a", {"benchmarks": good + bad}), "a", "--max-slowdown", "5%"
    )
    assert [c["benchmark"] for c in outcome.json["comparisons"]] == ["ok"]
    assert {"failed", "skipped"} <= outcome.caveats and outcome.code == 3


def test_failed_runs_are_not_averaged_in(as_json):
    runs = {"results": [{"command": "x", "times": [1, 1.2, 0.001], "exit_codes": [0, 0, 1]}]}
    log = "Command exited with non-zero status 1\n" + "".join(
        f"0.00user 0.00system 0:0{t}elapsed 0%CPU\n" for t in ("0.01", "1.00", "1.20")
    )
    outcome = as_json("report", document("a", runs), write("b", log))
    assert (
        outcome.comparison(baseline_n=2, n=2)["change"] == pytest.approx(0)
        and "failed" in outcome.caveats
    )


def test_files_from_different_machines_say_so(as_json):
    a, b = (write(cpu, f"cpu: {cpu}\nBenchmarkA 9 5 ns/op\n") for cpu in ("Xeon", "EPYC"))
    assert "machines-differ" in as_json("report", a, b).caveats
    assert "machines-differ" not in as_json("report", a, a).caveats


def test_a_criterion_folder_holds_its_baselines(as_json):
    for baseline, time in (("base", 10), ("new", 20)):
        document(
            f"criterion/fib/{baseline}/sample.json", {"iters": [1, 2], "times": [time, 2 * time]}
        )
    assert as_json("report", "criterion").comparison(benchmark="fib", baseline="base", change=1)


def test_limits_refuse(abstat):
    assert abstat("report", write("deep.json", "[" * 100_000)).refused("deep.json", "nested")
    assert abstat("report", write("deep.json", "[" * 70 + "]" * 70)).refused("nested")
    assert abstat("report", write("wide", "1 " * 100_000)).refused("wide, line 1", "limit")
    mebibyte = gzip.compress(bytes(1 << 20))
    assert abstat("report", write("bomb.gz", mebibyte * 257)).refused("limit of 256 MiB")
    os.truncate(write("large", "1\n"), source.MOST_BYTES + 1)  # sparse, so it takes no room
    assert abstat("report", "large").refused("limit of 256 MiB")
    assert abstat("ministat", "/dev/zero").refused("limit of 256 MiB")


def test_damage_is_named(abstat):
    assert abstat("report", write("a.json", '{"results": [\n{"comm')).refused("a.json, line 2")
    assert abstat(
        "report", document("b.json", {"results": [{"command": "x", "times": [1, "x"]}]})
    ).refused("results[0].times[1]")
    assert abstat("report", document("c.json", {"other": 1})).refused("none of the formats")
    assert abstat("report", write("d.txt", "BenchmarkA 9 5 ns/op\nBenchmarkA 9 5\n")).refused(
        "d.txt, line 2"
    )


def real_tool_files(tool):
    if tool == "hyperfine":
        subprocess.run(
            [tool, "-N", "-r3", "--export-json", "out", "sleep 0.01"],
            check=True,
            capture_output=True,
        )
        return json.loads(Path("out").read_text())["results"][0].get("mean")
    if tool == "pyperf":
        subprocess.run(
            [
                sys.executable,
                *["-m", "pyperf", "timeit", "-p3", "-n2", "-l9", "-o", "out.json.gz", "pass"],
            ],
            check=True,
            capture_output=True,
        )
        runs = json.loads(gzip.decompress(Path("out.json.gz").rename("out").read_bytes()))[
            "benchmarks"
        ][0]["runs"]
        return sum(value for run in runs for value in run.get("values", ())) / 6
    subprocess.run(["bash", "-c", f"for i in 1 2 3; do {tool} sleep 0.05; done 2> out"], check=True)
    return None


@pytest.mark.parametrize(
    "tool", ["hyperfine", "pyperf", "time", "time -p", "/usr/bin/time", "/usr/bin/time -v"]
)
def test_what_the_real_tools_write(as_json, tool):
    if tool.startswith(("hyperfine", "/")) and not shutil.which(tool.split()[0]):
        pytest.skip(f"{tool} is not installed")
    mean = real_tool_files(tool)
    found = as_json("report", "out", "out").comparison(n=3)
    assert found["baseline_mean"] == pytest.approx(mean) if mean else found["baseline_mean"] >= 0.01


JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=3)
    | st.sampled_from([0, -1, 1e99, 5e-324]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)
PIECES = st.sampled_from(
    [
        *'0189,.;:"#-+e \t\n|\x00µ²٣',
        "ms",
        "nan",
        "1e308",
        "5e-324",
        "real ",
        "Benchmark",
        "9" * 5000,
    ]
)


def spoil(value, data):
    """The JSON value with one part replaced or removed."""
    if not isinstance(value, dict | list) or not value or data.draw(st.integers(0, 9)) == 0:
        return data.draw(JSON_VALUES)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if data.draw(st.integers(0, 7)) == 0:
        del value[key]
    else:
        value[key] = spoil(value[key], data)
    return value


@pytest.mark.parametrize(
    "path",
    [*SAMPLES, FIXTURES / "record-v1.json", FIXTURES / "history-v1.jsonl"],
    ids=lambda path: path.name,
)
@given(data=st.data())
def test_no_damage_gives_a_traceback(abstat, path, data):
    text = path.read_text()
    if path.suffix == ".json":
        parsed = json.loads(text)
        if "abstat" in parsed:
            del parsed["comparisons"], parsed["caveats"], parsed["machine"]
        text = json.dumps(spoil(parsed, data))
    elif path.suffix == ".jsonl":
        text += json.dumps(spoil(json.loads(text.splitlines()[0]), data))
    else:
        start = data.draw(st.integers(0, len(text)))
        text = (
            text[:start]
            + "".join(data.draw(st.lists(PIECES, max_size=4)))
            + text[start + data.draw(st.integers(0, 9)) :]
        )
    write("spoilt", text)
    arguments = [
        "report",
        "spoilt",
        *data.draw(st.sampled_from([[], [path], [path, "--max-slowdown", "1%"], ["--verbose"]])),
    ]
    arguments = ["history", "spoilt"] if path.suffix == ".jsonl" else arguments
    assert abstat(
        *arguments, "--format", data.draw(st.sampled_from(["text", "json", "markdown"]))
    ).code in (0, 1, 2, 3)


@given(
    st.binary(max_size=60) | st.lists(PIECES, max_size=40).map("".join),
    st.sampled_from(["ministat", "report", "history"]),
)
def test_no_noise_gives_a_traceback(abstat, data, command):
    assert abstat(command, write("noise", data)).code in (0, 2)


def go_log(name, nanoseconds, more=""):
    return "".join(f"Benchmark{name} \t 1000\t {nanoseconds + i} ns/op{more}\n" for i in range(6))


def test_a_rate_of_bytes_is_shown_with_its_unit(abstat):
    assert "2.000 GB/s" in abstat("report", write("log", go_log("A", 500, "\t 2000.00 MB/s"))).text


@pytest.mark.parametrize(("suffix", "cores"), [("-16", 16), ("", 1)])
def test_go_logs_that_differ_only_in_their_cores_are_compared_and_say_so(as_json, suffix, cores):
    old = write("old", go_log("Mix-8", 1000))
    outcome = as_json(
        "report", old, write("new", go_log(f"Mix{suffix}", 1000)), "--max-slowdown=5%"
    )
    assert outcome.code == 3 and outcome.comparison()["benchmark"] == "Mix"
    assert f"cpu count 8 and {cores}" in outcome.out
