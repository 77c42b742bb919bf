"""Other tools' real files, against what each says of itself."""

import json

import pytest
from support import CORPUS, needs_shared

pytestmark = needs_shared


@pytest.fixture
def means(as_json):
    def read(name, metric="wall"):
        comparisons = as_json("report", CORPUS / name, CORPUS / name).json["comparisons"]
        return [c["baseline_mean"] for c in comparisons if c["metric"] == metric]

    return read


def load(name):
    return json.loads((CORPUS / name).read_text())


@pytest.mark.parametrize("path", sorted(CORPUS.glob("*/**/*")), ids=lambda path: path.name)
def test_every_file_reads_or_says_why_not(abstat, path):
    outcome = abstat("report", path)
    assert outcome.refused("benchstat's summary") if path.suffix == ".stdout" else outcome.code == 0


@pytest.mark.parametrize("name", ["v1_one", "v1_two", "v1_scan", "v2_two", "v2_parameters"])
def test_hyperfine(means, name):
    results = load(f"hyperfine/{name}.json")["results"]
    stated = [
        r["mean"] if "mean" in r else r["summary"]["time_wall_clock"]["mean"] for r in results
    ]
    assert means(f"hyperfine/{name}.json") == pytest.approx(stated)


@pytest.mark.parametrize("name", ["raw_data", "summary_only", "data_cut_short"])
def test_pytest_benchmark(means, name):
    file = f"pytest-benchmark/{name}.json"
    assert means(file) == pytest.approx([b["stats"]["mean"] for b in load(file)["benchmarks"]])


@pytest.mark.parametrize(
    ("name", "metric", "factor"),
    [("avgt", "wall", 1e-3), ("thrpt_old", "ops/s", 1), ("thrpt_new", "ops/s", 1)],
)
def test_jmh(means, name, metric, factor):
    stated = [b["primaryMetric"]["score"] * factor for b in load(f"jmh/{name}.json")]
    assert means(f"jmh/{name}.json", metric) == pytest.approx(stated)


def test_stated_means(means):
    assert means("criterion/basic_dice/new/sample.json") == pytest.approx([1147.687412044038e-9])
    assert means("gbench/memory_repetitions.json") == pytest.approx([12.925535975822008e-9])
    assert means("pyperf/telco.json") == pytest.approx([0.0225], abs=5e-5)
    assert means("time/perf_stat.txt") == pytest.approx([60.24869021, 61.511974955, 8.55778354])
    assert means("time/perf_stat.txt", "cycles")[0] == 72_124_912_284
    assert means("time/gnu_verbose.txt", "rss") == [2016 * 1024]
    assert means("hyperfine/summary.csv")[0] == pytest.approx(4.756200818153332)


def test_stated_changes(as_json):
    def changes(*names):
        comparisons = as_json("report", *(CORPUS / name for name in names)).json["comparisons"]
        return {c["benchmark"]: c["change"] for c in comparisons if c["metric"] != "cpu"}

    google = changes("gbench/test1_run1.json", "gbench/test1_run2.json")
    assert [
        google[f"BM_{name}"] for name in ("2xFaster", "2xSlower", "100xSlower")
    ] == pytest.approx([-0.5, 1, 99])
    lists = changes("pyperf/mult_list_py36.json", "pyperf/mult_list_py37.json")
    assert list(lists.values()) == pytest.approx([1 / 1.02 - 1, 0.42, 0.31], abs=0.006)
    assert changes("go/old.txt", "go/new.txt")["Encode/format=json-48"] == pytest.approx(
        -0.172, abs=0.005
    )
    assert changes("go/issue19634.txt")["FloatSub/100-4"] == pytest.approx(-0.3148, abs=0.002)
    assert changes("go/units.txt")["Size"] == pytest.approx(0.05)


def test_the_process_is_the_unit(as_json):
    for name, n in (("pyperf/telco.json", 40), ("jmh/avgt.json", 2)):
        assert as_json("report", CORPUS / name, CORPUS / name).comparison()["n"] == n


def test_damaged_and_thin_files_say_so(as_json):
    for name, code in (
        ("pytest-benchmark/data_cut_short.json", "damaged"),
        ("hyperfine/summary.csv", "too-thin"),
        ("time/gnu_posix.txt", "coarse"),
    ):
        assert code in as_json("report", CORPUS / name).caveats
