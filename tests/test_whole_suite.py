"""abstat suite: the working tree alone, under several settings, and its rows in pairs."""

import os
import sys

import pytest
from go_projects import FEW_ROUNDS, benchmarks, module, needs_go
from support import commit, write
from test_environments import package  # noqa: F401

pytestmark = pytest.mark.usefixtures("repository")
TWO_ROWS = """build = "echo 100 > built"
[benchmarks.a]
run = "sh bench.sh 1"
extract = { cost = '(\\d+)' }
[benchmarks.b]
run = "sh bench.sh 3"
extract = { cost = '(\\d+)' }
"""
OLD_AND_NEW = "".join(
    f"Benchmark{name} 9 {time} ns/op\n"
    for name, time in {"SumOld": 10, "SumNew": 5, "OldMap": 8, "NewMap": 6, "Other": 1}.items()
)


@pytest.fixture
def suite(as_json):
    write("abstat.toml", TWO_ROWS)
    write("bench.sh", "echo $(($1 * $(cat built) * ${AT_RUN:-1}))")
    commit()
    return lambda *flags: as_json("suite", "--blocks", 2, *flags)


def changes(outcome, metric="cost"):
    assert outcome.code in (0, 1), outcome
    own = [each for each in outcome.json["comparisons"] if each["metric"] == metric]
    return {(each["benchmark"], each["candidate"]): each["change"] for each in own}


def test_alone_it_gives_the_working_trees_figures_with_intervals(suite, abstat):
    write("abstat.toml", TWO_ROWS.replace("100", "7"))
    outcome = suite()
    means = [(each["mean"], each["low"]) for each in outcome.json["lone_means"]]
    assert outcome.code == 0 and outcome.json["gate"] is None and means == [(7, 7), (21, 21)]
    assert "95% interval" in abstat("suite", "--blocks", 2).out


def test_a_variable_reaches_the_build_and_the_run(suite):
    flags = "--param", "v=1,2", "--env", "AT_RUN={v}", "--env", "AT_BUILD={v}0"
    outcome = suite(*flags, "--build", "echo $AT_BUILD > built")
    assert changes(outcome) == {("a", "v=2"): 3, ("b", "v=2"): 3}


def test_three_builds_are_ranked_by_their_geometric_means(suite):
    builds = [f"echo {cost} > built" for cost in (20, 10, 40)]
    found = suite(*(word for build in builds for word in ("--build", build))).json
    assert [rank["variant"] for rank in found["ranking"]["ranks"]] == sorted(builds)
    means = [each for each in found["geomeans"] if each["metric"] == "cost"]
    for key in ("change", "low", "high"):
        assert [each[key] for each in means] == pytest.approx([-0.5, 1])


def test_a_gate_judges_the_variants(suite):
    builds = "--build", "echo 10 > built", "--build", "echo 11 > built"
    assert [suite(*builds, *gate).code for gate in ((), ("--max-slowdown", "2%"))] == [0, 1]


def test_each_variant_has_its_own_packages(package, as_json):  # noqa: F811
    outcome = as_json("suite", "--blocks", 2, "--install", "helper==1", "--install", "helper==4")
    assert changes(outcome) == {("cost", "helper==4"): 3}


def test_each_variant_has_its_own_python(package, as_json):  # noqa: F811
    older = f"{sys.prefix}/old-python/bin/python"
    if not os.path.exists(older):
        pytest.skip("needs the Python 3.10 that .ci/run installs")
    write("lib/__init__.py", "import sys\nCOST = sys.version_info.minor")
    outcome = as_json("suite", "--blocks", 2, "--python", older, "--python", sys.executable)
    assert list(changes(outcome).values()) == [pytest.approx(sys.version_info.minor / 10 - 1)]


@needs_go
def test_a_tools_rows_are_paired(as_json):
    module()
    benchmarks(SumOld="costs(b, 100)", SumNew="costs(b, 50)", Other="costs(b, 1)")
    commit()
    outcome = as_json("suite", "--pair", "Old", "New", *FEW_ROUNDS)
    assert changes(outcome, "wall") == {("go/Sum*", "New"): -0.5}


@needs_go
def test_flags_that_cannot_reach_a_go_suite_are_not_taken_in_silence(as_json):
    module()
    benchmarks(A="costs(b, 100)")
    commit()
    assert as_json("suite", "--python", "3.10", "--python", "3.11").refused("--python")
    builds = "--build", "go build ./...", "--build", "go build -gcflags=-N ./..."
    assert "identical-builds" in as_json("suite", *builds, *FEW_ROUNDS).caveats


def test_commands_are_paired(suite):
    assert changes(suite("--pair", "a", "b")) == {("*", "b"): 2}


def test_the_rows_of_one_program_or_file_are_paired(as_json):
    write("log", OLD_AND_NEW * 2)
    wanted = {("Sum*", "New"): -0.5, ("*Map", "New"): -0.25}
    pair = "--pair", "Old", "New"
    assert changes(as_json("report", "log", *pair), "wall") == pytest.approx(wanted)
    live = as_json("compare", "cat log", "--results", "-", "--blocks", 2, *pair)
    assert changes(live, "wall") == pytest.approx(wanted)


def test_two_commands_that_each_print_one_benchmark_are_compared(as_json):
    commands = [f"echo Benchmark{name} 9 {time} ns/op" for name, time in (("Old", 8), ("New", 4))]
    outcome = as_json("compare", *commands, "--results", "-", "--blocks", 2)
    assert list(changes(outcome, "wall").values()) == [-0.5]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--param", "v=1,2"), "{v} appears in no flag"),
        (("--max-slowdown", "2%"), "two variants"),
        (("--pair", "x", "y"), "no two rows differ"),
        (("--pair", "a", "a"), "two different words"),
        (("--pair", "a", "b", "--build", "x", "--build", "y"), "one build"),
        (("--build", "x", "--build", "y", "--python=1", "--python=2", "--python=3"), "--build"),
        (("--param", "v=1..99", "--env", "V={v}"), "more than 32"),
        (("--env", "V=1", "--env", "V=2"), "--env"),
        (("--install", "'a"), "--install"),
        (("--filter", "nothing"), "--filter"),
    ],
)
def test_flags_that_cannot_be_obeyed_are_refused(suite, flags, cause):
    assert suite(*flags).refused(cause)
