"""Reading the output of ab, wrk and redis-benchmark."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, write

from abstat.errors import AbstatError
from abstat.formats.source import source_of
from abstat.formats.tools.load_testers import summaries_in

FILES = FIXTURES / "loads"


def summaries(name):
    return summaries_in(source_of((FILES / name).read_bytes(), name))


@pytest.mark.parametrize(
    ("name", "tests", "requests", "failures"),
    [
        ("ab.txt", [""], 200, 100),
        ("wrk.txt", [""], 18651, 9325),
        ("redis.txt", ["SET", "GET"], 2000, None),
        ("redis-quiet.txt", ["SET", "GET"], None, None),
        ("redis.csv", ["SET", "GET"], None, None),
    ],
)
def test_the_counts(name, tests, requests, failures):
    found = summaries(name)
    assert [summary.test for summary in found] == tests
    assert (found[0].requests, found[0].failures) == (requests, failures)


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("ab.txt", {"throughput": 1583.51, "latency": 1.263e-3, "p50": 1e-3, "p99": 6e-3}),
        ("wrk.txt", {"throughput": 18636.82, "latency": 703.88e-6, "p50": 429e-6, "p99": 5.24e-3}),
        ("redis.txt", {"throughput": 48780.49, "latency": 0.533e-3, "p95": 0.743e-3}),
        ("redis-quiet.txt", {"throughput": 48780.49, "p50": 0.519e-3}),
        ("redis.csv", {"throughput": 48780.49, "latency": 0.51e-3, "p99": 0.831e-3}),
    ],
)
def test_the_figures_are_in_seconds(name, figures):
    found = summaries(name)[0].figures
    assert {key: found[key] for key in figures} == pytest.approx(figures, rel=0.01)


@pytest.mark.parametrize("path", sorted(FILES.iterdir()), ids=lambda path: path.name)
def test_report_takes_each_run_as_a_sample(as_json, path):
    for side in ("old", "new"):
        write(side, 3 * path.read_bytes())
    outcome = as_json("report", "old", "new", "--max-slowdown", "2%")
    assert outcome.comparison("throughput", n=3, higher_is_better=True, change=0)
    assert outcome.code == (0 if "redis" in path.name else 3)  # half of the others' requests failed


@pytest.mark.parametrize("path", sorted(FILES.iterdir()), ids=lambda path: path.name)
def test_other_line_endings_read_alike(path):
    resaved = path.read_bytes().replace(b"\n", b"  \r\n")
    assert summaries_in(source_of(resaved, "resaved")) == summaries(path.name)


def test_files_from_different_loads_are_not_alike(as_json):
    assert "unlike-work" in as_json("report", FILES / "ab.txt", FILES / "wrk.txt").caveats


def test_results_reads_redis_benchmarks_csv(as_json):
    command = f"cat {FILES}/redis.csv"
    outcome = as_json("compare", command, command, "--results", "-", "--blocks", 2)
    assert [benchmark["name"] for benchmark in outcome.json["benchmarks"]] == ["SET", "GET"]


@pytest.mark.parametrize("name", ["ab.txt", "wrk.txt", "redis.csv"])
def test_a_summary_that_is_cut_short_is_refused(abstat, name):
    data = (FILES / name).read_bytes()
    write("cut", data + data[: 120 if name == "redis.csv" else 200])
    assert abstat("report", "cut").refused("cut", "cut short")


@given(st.sampled_from(sorted(FILES.iterdir())), st.integers(0, 3000), st.text(max_size=9))
def test_damage_is_read_or_refused(path, position, text):
    data = path.read_bytes()
    position %= len(data)
    damaged = data[:position] + text.encode(errors="replace") + data[position + 3 :]
    try:
        found = summaries_in(source_of(damaged, "damaged"))
    except AbstatError:
        return
    assert all(value >= 0 for summary in found for value in summary.figures.values())


@pytest.mark.parametrize(
    ("name", "usual", "other", "rows"),
    [
        ("wrk.txt", r"(test @ \w+://[^/]*)/.*", r"\1/search", 2),
        ("wrk.txt", r"\d+ connections", "999 connections", 2),
        ("ab.txt", r"(Document Path: +).*", r"\1/search", 2),
        ("ab.txt", "Document Length", "Document Length", 1),
    ],
)
def test_runs_of_different_loads_in_one_log_are_separate_rows(as_json, name, usual, other, rows):
    text = (FILES / name).read_text()
    write("log", 2 * (text + re.sub(usual, other, text)))
    assert len(as_json("report", "log").json["benchmarks"]) == rows


@pytest.mark.parametrize(("threads", "code"), [("no", 0), ("yes", 3)])
def test_a_rate_that_ends_on_a_timer_is_coarse(as_json, threads, code):
    text = (FILES / "redis.txt").read_text().replace("multi-thread: no", f"multi-thread: {threads}")
    outcome = as_json("report", write("a", 3 * text), write("b", 3 * text), "--max-slowdown", "2%")
    assert outcome.code == code and ("coarse" in outcome.caveats) == bool(code)
