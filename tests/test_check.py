"""abstat check, on real git repositories."""

import functools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from repositories import SUITE, change
from simulated import SimulatedMachine
from support import ABSTAT, HURRIED, assert_all_end, commit, git, lines, start, wait_until, write

C_PROGRAM = """
int main(void) {{
    unsigned long x = 1;
    for (long i = 0; i < {0}000000; i++) {{ x = x * 3 + 1; __asm__ volatile("" : "+r"(x)); }}
    return 0;
}}
"""
pytestmark = pytest.mark.usefixtures("repository")


def test_a_c_project(on):
    write("abstat.toml", 'build = "make"\n[benchmarks.crunch]\nrun = "./a"\n')
    write("Makefile", "a: prog.c\n\tcc -o a prog.c\n")
    for milliseconds in (20, 30):
        write("prog.c", f"int main(void) {{ return {milliseconds}; }}")
        commit()
    subprocess.run(["make"], check=True, capture_output=True)
    cost = functools.cache(lambda program: subprocess.run([program]).returncode / 1000)
    abstat = on(SimulatedMachine(lambda job: cost(job.program)))
    slower = abstat("check", "HEAD~1", "HEAD")
    assert slower.code == 1 and "crunch" in slower.out.rpartition("FAIL")[2]
    assert abstat("check", "HEAD", "HEAD~1").code == 0


BACKEND = """
import zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{folder}/lib-1-py3-none-any.whl", "w") as wheel:
        wheel.write("src/lib.py", "lib.py")
        wheel.writestr("lib-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: lib\\nVersion: 1\\n")
        wheel.writestr("lib-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("lib-1.dist-info/RECORD", "")
    return "lib-1-py3-none-any.whl"
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[tool.abstat.benchmarks.summing]
kernel = "lib:f"
"""


def test_a_python_project_gets_an_environment_for_each_revision(as_json):
    write("backend.py", BACKEND)
    write("pyproject.toml", PYPROJECT)
    for size in (20, 30_000):
        write("src/lib.py", f"def f():\n    return sum(range({size}))\n")
        commit()
    outcome = as_json("check", "HEAD~1", "HEAD", "--blocks", 8)
    assert outcome.comparison("cpu", benchmark="summing")["change"] > 10


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_uncommitted_work_is_compared_with_the_merge_base_and_left_untouched(as_json, project):
    git("switch", "main")
    change(999)
    git("switch", "topic")
    write("cost", "7")
    git("stash")
    write("bench.sh", "cat built untracked | tr -d '\\n'")
    git("add", "bench.sh")
    write("untracked", "0")
    before = snapshot()
    outcome = as_json("check")
    assert outcome.code == 1 and snapshot() == before
    assert outcome.comparison(
        "cost", baseline_mean=100, candidate_mean=1000, candidate="working tree"
    )


def test_stale_build_products_are_not_used(as_json):
    write("Makefile", "prog: source\n\tcp source prog; chmod +x prog\n")
    write("source", "#!/bin/sh\necho 1\n")
    write("abstat.toml", "build = 'make'\n[benchmarks.x]\nrun = './prog'\nresults = '-'\n")
    commit()
    write("source", "#!/bin/sh\necho 2\n")
    write("prog", "#!/bin/sh\necho 999\n", executable=True)
    assert as_json("check").comparison("value", baseline_mean=1, candidate_mean=2)


def test_each_revision_has_its_own_folder_of_equal_length(abstat, project, scratch):
    git("tag", "v1")
    change(100)
    abstat("check", "--build", f"echo $PWD $(git describe --tags) >> {scratch}/seen; cp cost built")
    (a, old), (b, new) = map(str.split, lines(scratch / "seen"))
    assert a != b and len(a) == len(b) and old == "v1" and new.startswith("v1-1-")


def test_no_file_is_needed_and_identical_builds_get_a_note(as_json):
    write("prog.c", C_PROGRAM.format(1))
    commit()
    write("prog.c", "/* a remark */" + C_PROGRAM.format(1))
    outcome = as_json("check", "--build", "cc -o prog prog.c", "--run", "./prog", "--blocks", 2)
    assert "identical-builds" in outcome.caveats and outcome.json["plan"]["margin"] == 0.02


def test_carry_gives_both_sides_the_working_trees_files(as_json, project):
    write(".gitignore", "data")
    write("data/zero", "0")
    write("bench.sh", "cat built data/zero")
    write("abstat.toml", "carry = ['bench.sh', 'data']" + SUITE.format(name="cost"))
    assert as_json("check").comparison("cost", baseline_mean=1000, candidate_mean=1000)


def test_a_benchmark_that_the_base_lacks_is_new(as_json, project):
    write("new.sh", "echo 5")
    write("abstat.toml", SUITE.format(name="cost") + "[benchmarks.fresh]\nrun = 'sh new.sh'\n")
    outcome = as_json("check", "--undecided", "pass")
    assert (
        outcome.code == 0
        and {"code": "new", "benchmark": "fresh"}.items() <= outcome.json["caveats"][0].items()
    )
    write("new.sh", "exit 4")
    assert as_json("check").refused("status 4")


def test_benchmarks_have_their_own_margins_and_parameters(as_json, project):
    write(
        "abstat.toml",
        SUITE.format(name="cost").replace("bench.sh", "bench.sh {n}")
        + "max-slowdown = '20%'\nparams = { n = [1, 2] }\n",
    )
    change(110)
    outcome = as_json("check", "--undecided", "pass")
    gated = [c["benchmark"] for c in outcome.json["comparisons"] if c["gate"]]
    assert outcome.code == 0 and gated == ["cost/n=1", "cost/n=2"]


def test_a_failed_build_or_an_empty_filter_never_passes(abstat, project):
    assert abstat("check", "--filter", "absent").refused("--filter")
    os.remove("cost")
    assert abstat("check", "--undecided", "pass").refused("working tree does not build", "cost")
    assert abstat("check", "--undecided", "skip").code == 125
    commit()
    assert abstat("check", "HEAD", "main", "--undecided", "skip").refused("HEAD does not build")


@pytest.mark.parametrize(
    ("text", "causes"),
    [
        ("biuld = 'x'", ["biuld", "'build'"]),
        (
            "[benchmarks.a]\nrun = 'x'\nmax-slowdwn = '1%'",
            ["benchmarks.a.max-slowdwn", "'max-slowdown'"],
        ),
        ("[benchmarks.a]\nrun = 3", ["benchmarks.a.run"]),
        ("[benchmarks.a]\nsetup = 'x'", ["run, kernel, pytest, asv"]),
        ("[benchmarks.a]\nrun = 'x'\ncflags = '-O1'", ["cflags"]),
        ("\n\nbuild = ", ["line 3"]),
        ("max-slowdown = '2'", ["max-slowdown"]),
    ],
)
def test_a_wrong_suite_names_the_key(abstat, project, text, causes):
    write("abstat.toml", text + "\n")
    assert abstat("check").refused("abstat.toml", *causes)


def test_both_sides_running_the_same_code_is_an_error(abstat, project, monkeypatch):
    write("prog", "#!/bin/sh\n", executable=True)
    write("src/lib.py", "")
    commit()
    here = Path.cwd()
    monkeypatch.setenv("PATH", f"{here}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(here / "src"))  # what an editable install amounts to
    for command in ("prog", f"{here}/prog", "gzip -c cost", f"{sys.executable} -c 'import lib'"):
        assert abstat("check", "--run", command).refused("same code"), command


@pytest.mark.parametrize("file", ["k.c", "k.js"])
def test_a_kernel_that_both_sides_would_share_is_an_error(abstat, project, scratch, file):
    write("abstat.toml", f"[benchmarks.cost]\nkernel = '{write(scratch / file, '')}:f'\n")
    assert abstat("check").refused("both revisions would load the same", file)


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_a_javascript_kernel_in_a_python_project_needs_nothing_of_python(as_json, monkeypatch):
    write("setup.py", "raise SystemExit('it was installed')")
    write("src/lib.py", "")
    write("abstat.toml", "[benchmarks.sum]\nkernel = 'k.js:f'\n")
    for size in (2, 20_000):
        write("k.js", f"exports.f = () => Array.from({{ length: {size} }}, Math.random);")
        commit()
    monkeypatch.setenv("PYTHONPATH", str(Path("src").resolve()))
    outcome = as_json("check", "HEAD~1", "HEAD", "--blocks", 2, "--no-explain", pacing=HURRIED)
    assert outcome.comparison("cpu", benchmark="sum")["change"] > 10


def test_a_ci_checkout_uses_the_remotes_branch_or_names_the_fetch(as_json, project, monkeypatch):
    change(150)
    origin = Path.cwd().as_uri()
    git("clone", "-b", "topic", origin, "../full")
    git("clone", "--depth=1", "-b", "topic", origin, "../shallow")
    monkeypatch.chdir("../full")
    assert as_json("check").comparison("cost", change=0.5)["baseline"].startswith("origin/main")
    monkeypatch.chdir("../shallow")
    assert as_json("check", "HEAD~1", "HEAD").refused("git fetch --unshallow")
    refused = as_json("check")
    assert refused.refused("git fetch --unshallow")
    git(*refused.err.partition("run: git")[2].split())
    assert as_json("check").code == 1


def test_submodules(as_json, project):
    git("init", "-b", "main", "../inner")
    write("../inner/cost", "100")
    commit(cwd="../inner")
    git("submodule", "add", str(Path("../inner").resolve()), "inner")
    write("bench.sh", "cat inner/cost")
    commit()
    write("inner/cost", "300")
    assert as_json("check", "HEAD").comparison("cost", change=2)
    commit(cwd="inner")
    commit()
    assert as_json("check", "HEAD~1", "HEAD").comparison("cost", change=2)
    git("submodule", "deinit", "-f", "inner")
    assert as_json("check", "HEAD~1", "HEAD").comparison("cost", change=2)


def test_an_interrupted_build_leaves_nothing_behind(project, scratch):
    process = start("check", "--build", f"sleep 300 & echo $! > {scratch}/pids; wait")
    wait_until(lambda: lines(scratch / "pids"))
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert process.returncode == 130
    assert_all_end(scratch / "pids")


def test_bisect_finds_the_slow_commit_and_skips_a_broken_one(project):
    commits = []
    for number in range(4):
        write("cost", "100" if number < 3 else "110")
        if number == 1:
            os.remove("cost")
        commits.append(commit())
    git("bisect", "start", "HEAD", project)
    check = "check", project, "HEAD", "--undecided", "skip", "--blocks", "2"
    found = git("bisect", "run", *ABSTAT, *check)
    assert f"{commits[3]} is the first bad commit" in found


def test_merged_shards_give_the_table_of_one_record(abstat, project):
    write(
        "abstat.toml",
        "build = 'cp cost built'\n[benchmarks.cost]\nrun = 'sh bench.sh {n}'\nparams = { n = '1..6' }\n",
    )
    machine = SimulatedMachine()
    shards = [f"../shard{index}.json" for index in range(1, 5)]
    for index, path in enumerate(shards, 1):
        abstat("check", "--shard", f"{index}/4", "--blocks", 3, "--export", path, machine=machine)
    records = [json.loads(Path(path).read_text()) for path in shards]
    assert [r["plan"].pop("shard")["elsewhere"] + len(r["benchmarks"]) for r in records] == [6] * 4
    whole = write(
        "../whole.json",
        json.dumps({**records[0], "benchmarks": [b for r in records for b in r["benchmarks"]]}),
    )
    merged = abstat("report", "--merge", *reversed(shards))
    assert merged == abstat("report", whole) and "cost/n=6" in merged.out
    assert abstat("report", "--merge", *shards[:3]).refused("shard 4/4 is missing")
    assert abstat("report", "--merge", *shards, shards[0]).refused("both shard 1")
    change(5)
    assert abstat(
        "check", "--shard", "4/4", "--blocks", 2, "--export", shards[3], machine=machine
    ).out
    assert abstat("report", "--merge", *shards).refused("different checks")


def test_a_shard_with_no_benchmarks_still_merges(abstat, project):
    change(150)
    codes = [abstat("check", "--shard", f"{i}/2", "--export", f"../{i}.json").code for i in (1, 2)]
    assert codes == [1, 0] and abstat("report", "--merge", "../1.json", "../2.json").code == 1


def test_track_takes_the_suite_and_the_commit(abstat, project):
    assert abstat("track", "--to", "../perf.jsonl", "--blocks", 2).code == 0
    entry = json.loads(Path("../perf.jsonl").read_text())
    assert (entry["commit"], entry["dirty"]) == (project, False)
    assert entry["points"][0]["figures"]["cost"]["mean"] == 100


def test_a_build_that_lacks_ignored_code_is_told_of_carry(abstat, project):
    write(".gitignore", "tables.c")
    write("tables.c", "int main(void) {}")
    outcome = abstat("check", "--build", "cc tables.c", "--run", "./a.out")
    assert outcome.refused('carry = ["tables.c"]')


def test_a_change_of_the_suites_keys_says_what_both_sides_ran(as_json, project):
    write("abstat.toml", "max-time = '9s'\n" + Path("abstat.toml").read_text())
    assert "both sides ran under the new one: max-time from" in as_json("check", "--blocks", 2).out
