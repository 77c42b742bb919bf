"""A harness's suite under check and track: Go's for real, and the rest through a fake one."""

import os
import shutil
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
from support import HURRIED, commit, git, lines, write

from abstat.errors import AbstatError
from abstat.formats.builder import RecordBuilder
from abstat.model import caveats
from abstat.model.specs import Settings, ToolRow
from abstat.project.building.environments.need import needs_environment
from abstat.project.building.steps import harness_builds
from abstat.project.project import ProjectFlags
from abstat.project.suite.benchmarks import select_benchmarks
from abstat.project.suite.definition import Overrides, define, suite_of
from abstat.tools.harness import Command, Harness, Results
from abstat.tools.known import TOOLS, harnesses
from abstat.tools.protocol import Listing

pytestmark = pytest.mark.usefixtures("repository")
FEW_ROUNDS = ("--blocks", 3, "--no-slice", "--no-explain")


class Fake(Harness):
    """Its text names folders. Each file in them is a row, and holds its own cost."""

    manifests = ("go.mod",)

    def build_command(self, text):
        return (
            f'echo "$PWD" {text} $CFLAGS >>"$BUILD_LOG" && ls {text} >/dev/null && '
            "test ! -e broken && $COPY /bin/cat program"
        )

    def list_rows(self, text, revision):
        rows = []
        for folder in text.split():
            for path in sorted((revision.folder / folder).iterdir()):
                name = path.name if folder == text else f"{folder}:{path.name}"
                program = str(revision.folder / "program")
                where = str(path.parent)
                rows.append(
                    ToolRow(
                        name=name,
                        program=program,
                        directory=where,
                        selector=path.name,
                        length_control="none",
                    )
                )
        return Listing(rows=rows)

    def command(self, rows, work, scratch):
        return Command([rows[0].program, rows[0].selector])

    def read(self, rows, output, scratch):
        builder = RecordBuilder("fake")
        builder.readings(rows[0].name).add("wall", [float(output.stdout.text)], "ns")
        return Results({rows[0].name: builder.record().benchmarks[0]})


@pytest.fixture
def fake(repository, scratch, monkeypatch):
    """A committed project with two rows. It gives the log of the harness's builds."""
    monkeypatch.setitem(TOOLS, "fake", Fake())
    monkeypatch.setenv("BUILD_LOG", str(scratch / "builds.log"))
    monkeypatch.setenv("COPY", "cp")
    monkeypatch.delenv("CFLAGS", raising=False)
    suite('fake = "a"')
    write("a/parse", "100")
    write("a/print", "100")
    commit()
    git("switch", "-c", "topic")
    return scratch / "builds.log"


@pytest.fixture
def check(as_json):
    return lambda *flags: as_json("check", *FEW_ROUNDS, *flags)


def suite(keys):
    write("abstat.toml", f"[benchmarks.s]\n{keys}\n")


def gates(outcome, metric="wall"):
    comparisons = outcome.json["comparisons"]
    return {each["benchmark"]: each["gate"] for each in comparisons if each["metric"] == metric}


def test_a_filter_that_matches_only_a_skipped_row_gives_its_reason(abstat, fake, monkeypatch):
    note = caveats.SKIPPED.caveat(name="parse", why=" (no input)")
    monkeypatch.setattr(Fake, "read", lambda *arguments: Results({}, [note]))
    assert abstat("check", *FEW_ROUNDS, "--filter", "parse").refused("parse was skipped (no input)")


GO_SOURCE = """package m

import "testing"

var kept []byte

func BenchmarkFill(b *testing.B) {
	for i := 0; i < b.N; i++ {
		for j := 0; j < %d; j++ { kept = make([]byte, 64) }
	}
}
"""


@pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
def test_a_go_project_fails_on_an_added_allocation(check):
    suite('go = "./..."\nmetric = ["allocs/op"]')
    write("go.mod", "module m\n\ngo 1.20\n")
    write("m_test.go", GO_SOURCE % 1)
    commit()
    write("m_test.go", GO_SOURCE % 2)
    write("added/m_test.go", GO_SOURCE % 1)
    outcome = check("HEAD", "--layouts", 1, "--benchmarks-from", "own")
    assert outcome.code == 1
    assert gates(outcome, "allocs/op") == {"s/Fill": "fail"}
    assert outcome.comparison("allocs/op")["change"] == 1
    assert gates(outcome) == {"s/Fill": None}
    assert "s/added:Fill" in outcome.out


GO_KINDS = """package m

import ("testing"; "time")

var kept int

//go:noinline
func mix(x int) int { for i := 0; i < %d; i++ { x = x*x + i }; return x }

//go:noinline
func prepare(x int) int { for i := 0; i < 8000000; i++ { x = x*x + i }; return x }

func BenchmarkMix(b *testing.B) {
	kept = prepare(kept)
	for b.Loop() { kept = mix(kept) }
}

func BenchmarkSleep(b *testing.B) {
	for b.Loop() { time.Sleep(time.Millisecond) }
}
"""


@pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
def test_each_row_has_its_own_method_and_a_failure_names_its_function(as_json):
    suite('go = "."')
    write("go.mod", "module m\n\ngo 1.24\n")
    write("m_test.go", GO_KINDS % 1000)
    commit()
    write("m_test.go", GO_KINDS % 3000)
    flags = (
        "--slice",
        "--blocks",
        4,
        "--layouts",
        1,
        "--max-time",
        "2s",
        "--benchmarks-from",
        "own",
    )
    # A hurried profile is hardly longer than the set-up that must be taken out of it.
    outcome = as_json("check", "HEAD", *flags, pacing=replace(HURRIED, profiled_time=0.5))
    mix, sleep = outcome.json["benchmarks"]
    assert mix["method"] == "sliced, each on a clock of its own"
    assert "sleeps or waits" in sleep["unsliced"]
    assert gates(outcome)["s/Mix"] == "fail"
    seconds = sum(map(Counter, mix["variants"][1]["profile"]), Counter())
    assert seconds.most_common(1)[0][0] == "m.mix"


@pytest.mark.parametrize("key", harnesses())
def test_every_harness_has_a_key(key):
    keys = {"slice": False, "margins": {"a*": "5%"}, "timeout": "3s", "env": {"A": "b"}}
    spec = define("s", {key: "", **keys}).spec
    assert (spec.tool, spec.slice, spec.margins, spec.timeout) == (key, False, {"a*": 0.05}, 3)
    with pytest.raises(AbstatError, match=f"needs one of run, .*{key}"):
        define("s", {})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"prepare": "true"}, "prepare does not go with go"),
        ({"warmup": 3}, "warmup does not go with go"),
        ({"same-output": True}, "same-output does not go with go"),
        ({"results": "-"}, "results does not go with go"),
        ({"run": "true"}, "needs one of"),
        ({"go": True}, "go should be text"),
        ({"go": "'"}, "benchmarks.s.go"),
    ],
)
def test_keys_that_cannot_apply_are_refused(keys, message):
    with pytest.raises(AbstatError, match=message):
        define("s", {"go": ".", **keys})


def test_the_slice_flag_reaches_programs_that_time_themselves():
    benchmarks = {"a": {"go": ".", "slice": True}, "b": {"run": "x", "results": "-"}}
    flags = ProjectFlags(overrides=Overrides(slice=False))
    selected = select_benchmarks(suite_of({"benchmarks": benchmarks}), flags, Settings())
    assert [benchmark.spec.slice for benchmark in selected] == [False, False]


def test_only_python_in_the_build_needs_an_environment():
    write("setup.py", "")
    specs = [define("s", {"cargo": ""}).spec]
    assert not needs_environment(suite_of({}), specs, Path.cwd())
    assert needs_environment(suite_of({"build": "python generate.py"}), specs, Path.cwd())


def test_benchmarks_share_a_build_unless_their_variables_would_shape_it():
    def specs(variable):
        return [define("s", {"go": ".", "env": {variable: value}}).spec for value in "01"]

    assert len(harness_builds(specs("GOGC"))) == 1
    with pytest.raises(AbstatError, match="CGO_ENABLED two values"):
        harness_builds(specs("CGO_ENABLED"))


def test_the_gate_reaches_each_row(fake, check):
    write("a/parse", "110")
    assert gates(check()) == {"s/parse": "fail", "s/print": "pass"}
    assert gates(check("--filter", "pars", "--accept", "parse")) == {"s/parse": "pass"}
    suite('fake = "a"\nmargins = { "pa*" = "20%" }')
    assert gates(check("--filter", "s/parse")) == {"s/parse": "pass"}
    assert check("--filter", "nothing").refused("--filter 'nothing' matches no benchmark")


def test_each_round_runs_a_fresh_copy_of_the_program(fake, check, monkeypatch):
    copies = []

    def command(self, rows, work, scratch):
        status = os.stat(rows[0].program)
        copies.append((rows[0].program, status.st_ino, status.st_mtime_ns, status.st_mode))
        return Command([rows[0].program, rows[0].selector])

    monkeypatch.setattr(Fake, "command", command)
    assert check("--filter", "parse", "--layouts", 1).code == 0
    _, inodes, dates, modes = zip(*(c for c in copies if c[0] == copies[0][0]), strict=True)
    assert sum(before != after for before, after in pairwise(inodes)) == 3
    assert len(set(dates)) == len(set(modes)) == 1


def test_a_program_that_is_not_the_builds_is_never_copied(fake, check, monkeypatch, scratch):
    shutil.copy("/bin/cat", scratch / "cat")
    before = os.stat(scratch / "cat")
    monkeypatch.setattr(Fake, "build_command", lambda *_: f"ln -s {scratch}/cat program")
    suite('fake = "a"\nexternal = true')
    assert check("--filter", "parse").code == 0
    assert os.stat(scratch / "cat").st_ctime_ns == before.st_ctime_ns


def test_a_row_that_fails_is_named_with_what_it_printed(fake, check, monkeypatch):
    def command(self, rows, work, scratch):
        return Command(["sh", "-c", f"echo wrong answer in {work.seconds}; exit 1"])

    monkeypatch.setattr(Fake, "command", command)
    outcome = check("--filter", "print")
    assert outcome.refused("s/print: main", "exited with status 1", "wrong answer")
    assert "ok-exit" not in outcome.err


def test_a_row_that_is_skipped_on_both_sides_is_named(fake, check, monkeypatch):
    read = Fake.read

    def read_or_skip(self, rows, output, scratch):
        if rows[0].name == "print":
            return Results({}, [caveats.SKIPPED.caveat(name="print", why=" (no printer)")])
        return read(self, rows, output, scratch)

    monkeypatch.setattr(Fake, "read", read_or_skip)
    outcome = check()
    assert gates(outcome) == {"s/parse": "pass"} and "no printer" in outcome.out


def test_a_metric_that_no_row_has_is_refused(fake, check):
    assert check("--metric", "allocs", "--filter", "parse").refused(
        "--metric allocs", "it has wall"
    )


def test_shards_share_out_the_rows(fake, check, as_json):
    write("a/print", "110")
    assert gates(check("--shard", "1/2", "--export", "../1.json")) == {"s/parse": "pass"}
    assert gates(check("--shard", "2/2", "--export", "../2.json")) == {"s/print": "fail"}
    merged = as_json("report", "--merge", "../1.json", "../2.json")
    assert gates(merged) == {"s/parse": "pass", "s/print": "fail"}


def test_a_candidate_that_does_not_build_is_skipped_by_bisect(fake, check):
    write("broken", "")
    outcome = check("--undecided", "skip")
    assert outcome.code == 125
    assert "working tree does not build: fake = 'a' exited" in outcome.err


def test_a_new_benchmark_is_not_built_in_the_baseline(fake, check):
    suite('fake = "a"\n[benchmarks.t]\nfake = "b"')
    write("b/sort", "1")
    outcome = check("--filter", "parse|sort")
    assert gates(outcome) == {"s/parse": "pass"} and "new" in outcome.caveats
    assert [line.split()[-1] for line in lines(fake)] == ["a", "a", "b"]


def test_a_package_that_only_the_candidate_has_leaves_the_others_gated(fake, check):
    suite('fake = "a b"')
    write("b/sort", "1")
    write("a/parse", "110")
    outcome = check("--filter", "parse|sort")
    assert gates(outcome) == {"s/a:parse": "fail"}
    assert "so it keeps 'a'" in outcome.out and "s/b:sort" in outcome.out


def test_a_kept_build_is_reused_until_the_harness_is_built_otherwise(fake, check):
    flags = ("--builds", "../builds", "--filter", "parse")
    check(*flags)
    check(*flags)
    assert len(lines(fake)) == 2
    suite('fake = "a"\nenv = { CFLAGS = "-O3" }')
    check(*flags)
    assert [line.split()[-1] for line in lines(fake)[2:]] == ["-O3", "-O3"]


def test_identical_programs_are_noted(fake, check):
    write("README", "words")
    assert "identical-builds" in check("--filter", "parse").caveats
    write("libparse.so", "other")
    assert "identical-builds" not in check("--filter", "parse").caveats


def test_a_program_outside_the_builds_is_refused(fake, check, monkeypatch):
    monkeypatch.setenv("COPY", "ln -s")
    assert check().refused("the same code", os.path.realpath("/bin/cat"), "external = true")
    suite('fake = "a"\nexternal = true')
    assert check("--filter", "parse").code == 0


def test_sources_in_the_users_own_checkout_are_refused(fake, check, monkeypatch):
    monkeypatch.setitem(TOOLS, "go", Fake())
    suite('go = "a"')
    write("go.mod", f"module m\nreplace lib => {Path.cwd()}/lib\n")
    assert check().refused("would build the same code", "go.mod names in working tree")


def test_track_records_the_rows_and_skips_a_commit_that_does_not_build(fake, abstat):
    write("broken", "")
    broken = commit()
    os.remove("broken")
    write("a/parse", "150")
    commit()
    flags = ("--to", "../history.jsonl", "--blocks", 2, "--filter", "parse")
    outcome = abstat("track", "--commits", "main..HEAD", "--no-slice", *flags)
    assert f"skipped {broken[:10]}" in outcome.err and "does not build" in outcome.err
    assert abstat("track", *flags).code == 0
    entries = lines("../history.jsonl")
    assert len(entries) == 2
    assert all("s/parse" in entry and "s/print" not in entry for entry in entries)
