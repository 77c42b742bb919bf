"""Every abstat command in the docs and in --help is run, in a small project, on a tiny budget."""

import glob
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
from support import ABSTAT, FIXTURES, ROOT, column, commit, git, write

from abstat.project.suite.definition import suite_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Later flags win, so these shorten whatever the example asks for.
SHORTENED = {
    "compare": "--blocks 2",
    "track": "--blocks 2",
    "check": "--blocks 2 --undecided pass --max-slowdown 900% --layouts 1 --filter=[pr]",
    "suite": "--blocks 2 --layouts 1 --filter=[pr]",
    "kernel": "--blocks 2",
    "clock": "--seconds 1",
    "doctor": "--max-time 0.1s",
}
SHIM = f"""#!/bin/sh
[ $1 = check ] && set -- "$@" {SHORTENED["check"]}
exec {shlex.join(ABSTAT)} "$@"
"""


def fenced(page, *languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", page.read_text(), re.M | re.S)


def commands_in(page):
    for block in fenced(page, "sh", "yaml", "console"):
        for line in re.findall(r"^[ $-]*(?:run: |exec )?((?:abstat|git bisect) .*)", block, re.M):
            yield from dict.fromkeys(line.replace("${{ matrix.shard }}", n) for n in "12")


@pytest.fixture
def run(scratch, abstat, monkeypatch):
    write("bin/abstat", SHIM, executable=True)
    for name, output in {
        "a": "",
        "b": "",
        "bench": "BenchmarkA 9 5 ns/op",
        "load": "Requests/sec: 9",
    }.items():
        for folder in (".", "old", "new"):
            write(f"{folder}/{name}", f"#!/bin/sh\necho {output}\n", executable=True)
    for side in ("old", "new"):
        write(f"{side}.py", "def f():\n    return 1\n")
        write(f"{side}.js", "exports.f = () => 1")
        write(f"{side}.txt", "BenchmarkEncode 9 5 ns/op\nBenchmarkEncode 9 6 ns/op\n")
    write("paired.txt", "BenchmarkOld 9 5 ns/op\nBenchmarkNew 9 4 ns/op\n" * 2)
    write("paired", "#!/bin/sh\ncat paired.txt", executable=True)
    for name in ("input", "before.txt", "after.txt"):
        column(name, [1, 2, 4])
    shutil.copy(FIXTURES / "formats/hyperfine-1.json", "hyperfine.json")
    shutil.copy(FIXTURES / "history-v1.jsonl", "perf.jsonl")
    write("venv/bin/python", f'#!/bin/sh\nexec {sys.executable} "$@"\n', executable=True)
    write("sum.c", fenced(ROOT / "docs/kernels.md", "c")[0])
    write("Makefile", "prog:\n\tcp a prog\n")
    suite = fenced(ROOT / "docs/gate.md", "toml")[0]
    write("abstat.toml", suite.replace('"1%"', '"900%"'))
    git("init", "-b", "main")
    commit()
    git("tag", "v1.2")
    commit()
    commit()
    path = os.pathsep.join(
        [str(scratch / "bin"), os.path.dirname(sys.executable), os.environ["PATH"]]
    )

    monkeypatch.setenv("PATH", path)
    monkeypatch.setenv("COLUMNS", "80")

    def call(line):
        program, command, *words = shlex.split(line, comments=True)
        if command == "init" and not words:
            os.remove("abstat.toml")
            write("go.mod", "module p")
            write("p_test.go", "func BenchmarkA(b *testing.B) {}")
            outcome = abstat(command)
            write("abstat.toml", suite.replace('"1%"', '"900%"'))
            assert outcome.code == 0, outcome
            return outcome.out
        if program == "abstat" and "completion" not in command:
            words = [name for word in words for name in sorted(glob.glob(word)) or [word]]
            outcome = abstat(command, *words, *SHORTENED.get(command, "").split())
            assert outcome.code == 0, (line, outcome)
            return outcome.out
        # The shell stays abstat's parent, which is how completion tells what shell to write for.
        done = subprocess.run(
            ["bash", "-c", f"{line}; exit $?"],
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, (line, done.stdout, done.stderr)
        return done.stdout

    return call


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(commands_in(page))], ids=lambda page: page.name
)
def test_the_commands_on_each_page(run, page):
    for line in commands_in(page):
        line = line.replace("../builds", "builds")
        if "--serve" in line:  # test_servers.py runs those that name real programs
            continue
        if ".js:" in line and not shutil.which("node"):
            continue
        if "--load" not in line or len(os.sched_getaffinity(0)) > 1:
            run(line)


def test_each_commands_help_has_an_example_that_runs(run):
    listing = run("abstat --help").partition("Commands:")[2]
    names = re.findall(r"^  (\w+)", listing, re.M)
    assert len(names) == 11
    assert "..." not in listing
    for name in names:
        assert run(re.search(rf"Example:\s+(abstat {name}.*)", run(f"abstat {name} --help"))[1])


def test_the_python_example(capsys):
    exec(fenced(ROOT / "docs/kernels.md", "python")[0], {})
    assert "Student's t, paired" in capsys.readouterr().out


def test_abstats_own_suite_is_valid(run):
    suite = suite_of(tomllib.loads((ROOT / "abstat.toml").read_text()))
    shutil.copytree(FIXTURES, "fixtures")
    assert all(run(defined.spec.variants[0].text) for defined in suite.definitions.values())


def test_links_between_pages_resolve():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
            path = page.parent / target
            assert path.exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else []
            assert not anchor or anchor in [
                re.sub("[`.,?]", "", h.lower().replace(" ", "-")) for h in headings
            ], (
                page,
                anchor,
            )
