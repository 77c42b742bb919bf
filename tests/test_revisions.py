"""Both sides of a check are made alike, from the right commits, under the team's policy."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from repositories import SUITE, change
from support import ABSTAT, ROOT, commit, git, lines, needs_two_cores, write

pytestmark = pytest.mark.usefixtures("project")


def sizes_of(as_json, path, *revisions):
    """The bytes that each side has at a path."""
    write("bench.sh", f"cat {path} | wc -c")
    write("abstat.toml", "carry = ['bench.sh']" + SUITE.format(name="cost"))
    found = as_json("check", *revisions, "--blocks", 2).comparison("cost")
    return found["baseline_mean"], found["candidate_mean"]


def test_a_sparse_checkout_is_whole_on_both_sides(as_json):
    write("data/big", "12345")
    commit()
    git("sparse-checkout", "set", "elsewhere")
    assert not Path("data").exists() and sizes_of(as_json, "data/big", "HEAD") == (5, 5)


def test_filters_and_line_endings_reach_both_sides(as_json):
    write("text", "a\nb\n")
    write("pointer", "x")
    write(".gitattributes", "pointer filter=large\n")
    commit()
    git("config", "core.autocrlf", "true")
    git("config", "filter.large.smudge", "echo the whole contents")
    git("config", "filter.large.clean", "printf x")
    write(".git/info/attributes", "*.sh -text\n")
    assert sizes_of(as_json, "text", "HEAD") == (6, 6)
    assert sizes_of(as_json, "pointer", "HEAD") == (19, 19)


def test_each_side_has_its_own_attributes(as_json):
    write("text", "a\nb\n")
    commit()
    write(".gitattributes", "text eol=crlf\n")
    commit()
    assert sizes_of(as_json, "text", "HEAD~1", "HEAD") == (4, 6)


def test_a_submodule_that_was_deinitialised_is_on_both_sides(as_json):
    git("init", "-b", "main", "../inner")
    write("../inner/data", "123")
    commit(cwd="../inner")
    git("submodule", "add", str(Path("../inner").resolve()), "inner")
    commit()
    git("submodule", "deinit", "-f", "inner")
    assert sizes_of(as_json, "inner/data", "HEAD") == (3, 3)


def test_git_describe_works_with_any_format_of_refs(abstat, scratch, monkeypatch):
    git("tag", "v1")
    monkeypatch.setenv(
        "GIT_CONFIG_GLOBAL", write(scratch / "config", "[init]\ndefaultRefFormat = reftable\n")
    )
    abstat(
        "check", "--blocks", 2, "--build", f"git describe --tags >> {scratch}/seen; cp cost built"
    )
    assert lines(scratch / "seen") == ["v1", "v1"]


def test_a_partial_clone_fetches_once(abstat, scratch, monkeypatch):
    for number in range(9):
        write(f"file{number}", f"old {number}")
    commit()
    for number in range(9):
        write(f"file{number}", f"new {number}")
    commit()
    git("config", "uploadpack.allowFilter", "true")
    git("clone", "--filter=blob:none", Path.cwd().as_uri(), "../partial")
    monkeypatch.chdir("../partial")
    monkeypatch.setenv("GIT_TRACE", str(scratch / "trace"))
    assert abstat("check", "HEAD~1", "--blocks", 2).code == 0
    assert sum("built-in: git fetch" in line for line in lines(scratch / "trace")) == 1


def test_a_product_outside_the_copies_is_refused(abstat, scratch):
    write("prog", "#!/bin/sh\necho 1\n", executable=True)
    write("bench.sh", f"{scratch}/shared")
    commit()
    outcome = abstat("check", "HEAD", "--build", f"cp prog {scratch}/shared")
    assert outcome.refused("same code", f"{scratch}/shared", "target-dir")


def test_the_commits_are_recorded_and_shown(abstat, project):
    head = change(100)
    outcome = abstat("check", "--blocks", 2, "--export", "../run.json", "--export", "../run.md")
    assert json.loads(Path("../run.json").read_text())["revisions"] == {
        "baseline": project,
        "candidate": head,
    }
    assert all(
        project in text and head in text for text in (outcome.out, Path("../run.md").read_text())
    )
    write("new", "")
    assert "with uncommitted changes" in abstat("check", "--blocks", 2).text


def test_a_fork_and_a_merge_queue_get_the_right_baseline(as_json, project, monkeypatch):
    def baseline():
        return as_json("check", "--blocks", 2).json["revisions"]["baseline"]

    upstream, release, ahead = change(200), change(300), change(150)
    change(210)
    git("remote", "add", "origin", ".")
    git("remote", "add", "source", ".")
    for name, at in (
        ("origin/main", project),
        ("source/main", upstream),
        ("origin/release/1", release),
    ):
        git("update-ref", f"refs/remotes/{name}", at)
    git("branch", "--set-upstream-to", "source/main", "main")
    assert baseline() == upstream
    monkeypatch.setenv("GITHUB_REF", f"refs/heads/gh-readonly-queue/release/1/pr-7-{ahead}")
    assert baseline() == ahead
    monkeypatch.setenv("GITHUB_REF", "refs/heads/gh-readonly-queue/main/pr-7-abc123")
    assert as_json("check").refused("merge queue, abc123, is not here", "git fetch")


def test_the_documented_hook_checks_what_is_pushed(scratch, monkeypatch):
    page = (ROOT / "docs/ci.md").read_text()
    write(".git/hooks/pre-push", page.rpartition("```sh\n")[2].partition("```")[0], executable=True)
    write(
        scratch / "bin/abstat",
        f'#!/bin/sh\nexec {" ".join(ABSTAT)} "$@" --blocks 2\n',
        executable=True,
    )
    monkeypatch.setenv("PATH", f"{scratch}/bin:{os.environ['PATH']}")
    git("init", "--bare", "../remote")
    change(150)
    git("switch", "main")
    with pytest.raises(subprocess.CalledProcessError) as refused:
        git("push", "../remote", "topic")
    assert "FAIL" in refused.value.stdout
    git("push", "../remote", "main")
    assert "vars." not in page  # a fork's pull request is not given them


def test_a_slowdown_is_accepted_by_a_flag_or_a_trailer(abstat, as_json):
    change(150)
    assert abstat("check", "--accept", "other").code == 1
    accepted = abstat("check", "--accept", "co*")
    assert accepted.code == 0 and "accepted: cost (cost): worse by at least +50" in accepted.text
    for message in ("Slower\n\nAbstat-Accept: cost", "Slower\nAbstat-Accept: cost"):
        change(150)
        commit(message)
        assert as_json("check").comparison("cost", change=0.5, gate="pass", accepted=True)
        git("reset", "--hard", "HEAD~1")


def test_following_a_failures_advice_accepts_it(abstat):
    change(150)
    trailer = re.search("^Abstat-Accept: .*", abstat("check").out, re.M)[0]
    commit(f"Slower\n\n{trailer}")
    accepted = abstat("check")
    assert accepted.code == 0 and "To accept" not in accepted.out


def test_a_benchmark_that_is_renamed_is_undecided_unless_accepted(abstat):
    write("abstat.toml", SUITE.format(name="renamed"))
    outcome = abstat("check", "--blocks", 2)
    assert outcome.code == 3 and "the candidate lacks cost" in outcome.text
    assert abstat("check", "--blocks", 2, "--accept", "cost").code == 0


def test_a_benchmark_that_vanishes_from_a_file_is_undecided_too(abstat):
    rows = "BenchmarkKept-4 9 5 ns/op\n" * 3
    files = write("old", rows + rows.replace("Kept", "Gone")), write("new", rows + "panic: no\n")
    assert abstat("report", *files, "--max-slowdown", "2%").code == 3
    assert abstat("report", *files, "--max-slowdown", "2%", "--accept", "Gone").code == 0
    assert abstat("report", *reversed(files), "--max-slowdown", "2%").code == 0


def test_a_change_to_the_suite_heads_the_report(abstat):
    write("abstat.toml", "max-slowdown = '90%'" + SUITE.format(name="cost"))
    change(150)
    outcome = abstat("check", "--blocks", 2)
    assert outcome.text.partition("baseline")[0].endswith('max-slowdown from unset to "90%". ')
    assert outcome.code == 0


ROWS = """
[benchmarks.go]
run = "sh bench.sh"
results = "-"
"""


def test_filters_margins_and_acceptance_reach_rows(abstat, as_json):
    write("bench.sh", "for b in Parse Emit; do echo Benchmark$b 9 $(cat cost) ns/op; done")
    write("abstat.toml", ROWS + "margins = { 'Pars*' = '60%' }\n")
    commit()
    write("cost", "150")
    check = "check", "HEAD", "--blocks", 2
    gates = {c["benchmark"]: c["gate"] for c in as_json(*check).json["comparisons"]}
    assert gates == {"go/Parse": "pass", "go/Emit": "fail"}
    assert abstat(*check, "--accept", "Emit").code == 0
    assert [b["name"] for b in as_json(*check, "--filter", "Parse").json["benchmarks"]] == [
        "go/Parse"
    ]
    assert abstat(*check, "--filter", "absent").refused("--filter")


def test_the_commit_that_accepts_is_named_and_a_reverted_one_accepts_nothing(abstat, as_json):
    write("other", "")
    accepting = commit("Slower\n\nAbstat-Accept: *")
    change(300)
    assert as_json("check", "--blocks", 2).comparison("cost")["accepted_by"] == accepting
    assert f"by commit {accepting[:10]}" in abstat("check", "--blocks", 2).text
    git("revert", "--no-edit", accepting)
    assert abstat("check", "--blocks", 2).code == 1
    git("revert", "--no-edit", "HEAD")
    assert abstat("check", "--blocks", 2).code == 0


def test_a_kernel_that_does_not_compile_is_skipped_by_bisect(abstat):
    write("abstat.toml", "[benchmarks.k]\nkernel = 'k.c:f'\n")
    write("k.c", "void f(void) {}")
    commit()
    write("k.c", "void f(void) {")
    assert abstat("check", "HEAD", "--undecided", "skip").code == 125
    assert abstat("check", "HEAD").refused("did not compile")


def test_a_counters_direction_is_never_guessed_into_a_failure(abstat):
    def gate(counter, *flags):
        def side(name, value):
            rows = [{"name": "gemm", "real_time": 5, counter: value}]
            return write(name, json.dumps({"benchmarks": rows}))

        commands = f"cat {side('old', 2e9)}", f"cat {side('new', 4e9)}"
        return abstat(
            "compare", *commands, "--results", "-", "--blocks", 2, "--max-slowdown", "2%", *flags
        )

    assert (gate("FLOPS").code, gate("allocs").code) == (0, 1)
    assert gate("score").code == 3 and "--higher-is-better" in gate("score").text
    assert (
        gate("score", "--higher-is-better", "score").code,
        gate("score", "--metric", "score").code,
    ) == (0, 1)


def test_criterions_folder_and_cargo_bench_are_read_as_results(as_json):
    script = 'mkdir -p out/fib/new; echo \'{"iters": [1, 2], "times": [%d, %d]}\' > out/fib/new/sample.json'
    write("out/stale/new/sample.json", '{"iters": [1], "times": [1]}')
    outcome = as_json(
        "compare", script % (5, 10), script % (10, 20), "--results", "out", "--blocks", 2
    )
    assert [(c["benchmark"], c["change"]) for c in outcome.json["comparisons"]] == [("fib", 1)]
    line = "echo 'test a::b ... bench: %s ns/iter (+/- 1,200)'; echo 'test result: ok. 0 passed'"
    outcome = as_json("compare", line % "1,200.50", line % "2,401", "--results", "-", "--blocks", 2)
    assert outcome.comparison(benchmark="a::b")["change"] == pytest.approx(1)


def test_namesakes_in_two_of_cargos_targets_are_two_rows(as_json):
    line = "printf 'test parse ... bench: %%s ns/iter (+/- 1)\\n' 9000 %d"
    outcome = as_json("compare", line % 10, line % 30, "--results", "-", "--blocks", 2)
    changes = {c["benchmark"]: c["change"] for c in outcome.json["comparisons"]}
    assert changes == {"parse": 0, "parse (2)": pytest.approx(2)}


@needs_two_cores
@pytest.mark.parametrize(
    ("printed", "names"),
    [("A-2 B-2", {"A", "B"}), ("A A-2", {"A", "A-2"}), ("sha-2048", {"sha-2048"})],
)
def test_a_go_row_has_one_name_on_any_number_of_cores(as_json, printed, names):
    line = f"printf 'Benchmark_%s 9 5 ns/op\\n' {printed}"
    outcome = as_json("compare", line, line, "--results", "-", "--blocks", 2)
    assert {c["benchmark"].lstrip("_") for c in outcome.json["comparisons"]} == names


def test_a_job_summary_fits(abstat, monkeypatch):
    def side(name, time):
        return write(
            name, "".join(f"Benchmark{'Long' * 30}{n} 9 {time} ns/op\n" * 2 for n in range(3000))
        )

    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary")
    assert abstat("report", side("old", 5), side("new", 6), "--max-slowdown", "2%").code == 1
    summary = Path("summary").read_bytes()
    assert len(summary) < 2**20 and summary.startswith(b"**FAIL") and b"Cut to fit" in summary
