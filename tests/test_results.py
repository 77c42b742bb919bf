"""compare --results and --extract."""

import sys

import pytest
from support import QUICK, write


def test_a_suites_own_results_are_paired_for_each_benchmark(as_json):
    for name, slow in (("old", 100), ("new", 110)):
        write(
            name,
            f'#!/bin/sh\necho >> runs; n=$(($(wc -l < runs) % 3))\necho "BenchmarkSame 9 50.$n ns/op"; echo "BenchmarkSlow 9 {slow}.$n ns/op 8 B/op"\n',
            True,
        )
    outcome = as_json(
        "compare", "--results", "-", "./old", "./new", "--blocks", 6, "--max-slowdown", "2%"
    )
    assert outcome.comparison(benchmark="Slow", method="paired t", n=6, gate="fail")[
        "change"
    ] == pytest.approx(0.1, abs=0.01)
    assert (
        outcome.comparison("B/op")["gate"]
        and outcome.comparison(benchmark="Same")["gate"] != "fail"
    )
    assert outcome.code == 1 and "unpaired" not in outcome.caveats


def test_a_real_pytest_benchmark_suite(as_json):
    for side, pause in (("old", 0.002), ("new", 0.02)):
        write(
            f"{side}/test_it.py",
            f"import time\ndef test_nap(benchmark):\n    benchmark.pedantic(time.sleep, ({pause},), rounds=3)\n",
        )
    run = f"{sys.executable} -m pytest --disable-plugin-autoload -p pytest_benchmark.plugin {{side}} --benchmark-json=out.json"
    outcome = as_json(
        "compare",
        run,
        "--param",
        "side=old,new",
        "--results",
        "out.json",
        "--blocks",
        2,
        "--warmup",
        0,
    )
    found = outcome.comparison(benchmark="test_nap", n=2)
    assert found["baseline_mean"] >= 0.002 and found["candidate_mean"] >= 0.02


def test_a_stale_results_file_is_never_read(abstat):
    write("out", "1\n2\n3\n")
    assert abstat("compare", "true", "true", "--results", "out", *QUICK).refused(
        "did not write out"
    )


def test_only_what_a_run_appended_is_read(as_json):
    found = as_json(
        "compare", "echo 1 >> log", "echo 3 >> log", "--results", "log", *QUICK
    ).comparison("value")
    assert (found["baseline_mean"], found["candidate_mean"]) == (1, 3)


def test_json_is_found_among_other_output(as_json):
    command = """echo starting; echo '{"benchmarks": [{"name": "x", "real_time": 5}]}'; echo done"""
    assert as_json("compare", command, command, "--results", "-", *QUICK).comparison(benchmark="x")


def test_extract_takes_a_number_and_its_direction(as_json):
    flags = (
        "--extract",
        r"rps=Requests/sec: (\S+)",
        "--extract",
        r"p99=p99 (\S+)",
        "--higher-is-better",
        "rps",
    )
    outcome = as_json(
        "compare",
        "echo Requests/sec: 900 p99 2ms",
        "echo Requests/sec: 1,800.0 p99 0.004s >&2",
        *flags,
        *QUICK,
    )
    assert outcome.comparison("rps", change=1, verdict="better")
    assert outcome.comparison("p99", unit="s", change=1, verdict="worse")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--extract", r"n=total (\d+)"], "nothing matches"),
        (["--extract", "n=("], "regular expression"),
        (["--extract", "n=(h.*)"], "not a number"),
        (["--extract", r"n=\d", "--higher-is-better", "m"], "--higher-is-better m"),
    ],
)
def test_errors(abstat, flags, cause):
    assert abstat("compare", "echo hi 1", "echo hi 2", *flags, *QUICK).refused(cause)


def printing(old, new):
    return [f"echo {text}" for text in (old, new)]


@pytest.mark.parametrize(
    ("old", "new"),
    [("900 us", "1.80 ms"), ("900 kops", "1.8 Mops"), ("900", "1.8k"), ("9s", "1min")],
)
def test_a_unit_that_changes_outside_the_group_is_an_error(abstat, old, new):
    outcome = abstat("compare", *printing(old, new), "--extract", r"x=([\d.]+)", "--blocks", 2)
    assert outcome.refused("--extract x: what follows the figure changed")


@pytest.mark.parametrize(
    ("old", "new", "pattern"),
    [("900 us", "1.80 ms", r"([\d.]+ \w+)"), ("1 a.out", "2 b.out", r"(\d+)")],
)
def test_a_unit_in_the_group_is_converted_and_other_words_may_differ(as_json, old, new, pattern):
    outcome = as_json("compare", *printing(old, new), "--extract", f"x={pattern}", "--blocks", 2)
    assert outcome.comparison("x")["change"] == pytest.approx(1)


def test_a_prefix_that_cannot_be_converted_is_refused(abstat):
    commands = printing("900 kops/s", "1.8 Mops/s")
    assert abstat("compare", *commands, "--extract", "x=(.+)", "--blocks", 2).refused("Mops/s")


def test_a_pattern_that_backtracks_ends_and_is_named(abstat, monkeypatch):
    monkeypatch.setattr("abstat.formats.extract._LONGEST_SEARCH", 0.05)
    command = f"cat {write('line', 'x' * 700_000)}"
    assert abstat("compare", command, command, "--extract", r"t=.*x.*(\d+)").refused(".*x.*")


@pytest.mark.parametrize(
    ("printed", "pattern"),
    [
        ("t=1,250", r"t=(\d+)"),
        ("t=1.9", r"t=(\d+)"),
        ("t=9.5e-04", r"t=([\d.]+)"),
        ("1.9 ms", r"(\d+) ms"),
        ("1,250 ms", r"(\d+) ms"),
        ("9.5e-04 s", r"([\d.]+) s"),
    ],
)
def test_a_pattern_that_takes_part_of_a_number_is_refused(abstat, printed, pattern):
    outcome = abstat("compare", *printing(printed, printed), "--extract", f"x={pattern}")
    assert outcome.refused("only part of the number")


@pytest.mark.parametrize(
    ("old", "new", "pattern"),
    [
        ("t=100.2", "t=200.7", r"t=(\d+)"),
        ("t=1,250", "t=2,250", r"t=(\d+),"),
        ("1,7", "2,7", r"^(\d+)"),
    ],
)
def test_a_harmless_or_intended_cut_is_read(as_json, old, new, pattern):
    outcome = as_json("compare", *printing(old, new), "--extract", f"x={pattern}", "--blocks", 2)
    assert outcome.comparison("x")["change"] == pytest.approx(1)


@pytest.mark.parametrize(("name", "unit"), [("throughput", ""), ("x", "MB/s")])
def test_an_extracted_rate_that_halves_fails(abstat, name, unit):
    commands = printing(f"200 {unit}", f"100 {unit}")
    flags = "--extract", rf"{name}=(\d+)", "--max-slowdown", "2%", "--blocks", 2
    assert abstat("compare", *commands, *flags).code == 1


def test_a_tool_that_will_not_overwrite_its_results_runs_and_a_users_file_stays(as_json):
    write("bench.sh", 'test -e $1 && echo "$1 already exists" && exit 1; echo 5 >$1')
    flags = ("compare", "sh bench.sh a", "sh bench.sh b", "--results", "a", "--results", "b")
    assert as_json(*flags, "--blocks", 3).comparison("value")["n"] == 3
    assert as_json(*flags, "--blocks", 3).refused("a already exists")
