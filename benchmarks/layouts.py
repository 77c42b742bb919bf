"""A 2% gate on commits that only add or remove unused code, and on a true 5%.

Lua and LZ4 come from Debian's source packages, so apt needs its deb-src entries.
"""

import collections
import functools
import json
import os
import random
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import harness
from projects import commit, debian_source, git

WORKLOADS = harness.HERE / "workloads"
AMOUNT = 40  # of work; a true 5% makes it 42
TIMED_BUILD = "s=$(date +%s.%N); {} && echo $s $(date +%s.%N) >> $BUILD_LOG"


def steps(rng: random.Random, form: str) -> str:
    return "".join(form.format(rng.randrange(3, 999)) for _ in range(rng.randint(1, 60)))


def unused_c(name: str, rng: random.Random) -> str:
    return f"long {name}(long x) {{ {steps(rng, 'x = x * {} ^ x >> 3;')} return x; }}\n"


def unused_rust(name: str, rng: random.Random) -> str:
    body = steps(rng, "x = x.wrapping_mul({}) ^ x >> 3;")
    kept = f"#[used] static {name.upper()}: fn(u64) -> u64 = {name};"
    return f"fn {name}(mut x: u64) -> u64 {{ {body} x }} {kept}\n"


def unused_go(name: str, rng: random.Random) -> str:
    body = steps(rng, "x = x*{} ^ x>>3;")
    never = f"if x := len(os.Args); x > 99 {{ {body} println(x) }}"
    return f'package main\nimport "os"\nfunc init() {{ {never} }}\n'


def lua(folder: Path) -> None:
    debian_source("lua5.4", folder)
    shutil.copy(WORKLOADS / "fib.lua", folder)


def lz4(folder: Path) -> None:
    debian_source("lz4", folder)
    shutil.copy("text", folder / "text")


def crate(folder: Path) -> None:
    (folder / "src").mkdir(parents=True)
    shutil.copy(WORKLOADS / "interpreter.rs", folder / "src/main.rs")
    (folder / "Cargo.toml").write_text(
        '[package]\nname = "prog"\nversion = "0.1.0"\nedition = "2021"\n'
    )


def go_package(folder: Path) -> None:
    folder.mkdir()
    shutil.copy(WORKLOADS / "recursion.go", folder)
    (folder / "go.mod").write_text("module prog\n")


def extension(folder: Path) -> None:
    folder.mkdir()
    shutil.copy(WORKLOADS / "extension.c", folder)
    modules = "ext_modules=[Extension('extension', ['extension.c'])]"
    (folder / "setup.py").write_text(
        f"from setuptools import *\nsetup(name='extension', {modules})\n"
    )


class Project(NamedTuple):
    make: Callable[[Path], None]
    build: str
    benchmark: str
    unused: Callable[[str, random.Random], str]
    files: list[str]  # the hot one first


PROJECTS = {
    "Lua": Project(
        lua,
        "make -j2 posix",
        "run = 'src/lua fib.lua'",
        unused_c,
        [
            f"src/l{name}.c"
            for name in ("vm", "api", "code", "debug", "do", "func", "gc", "table", "ua")
        ],
    ),
    "LZ4": Project(
        lz4,
        "make -j2 -C programs lz4 && head -c $(($(cat amount) * 11000)) text > input",
        "run = 'programs/lz4 -9 -c input'",
        unused_c,
        ["lib/lz4hc.c", "programs/lz4io.c", "lib/lz4file.c", "lib/lz4frame.c", "lib/xxhash.c"],
    ),
    "Rust": Project(
        crate, "cargo build --release", "run = 'target/release/prog'", unused_rust, ["src/main.rs"]
    ),
    "Go": Project(go_package, "go build -o prog", "run = './prog'", unused_go, ["a.go"]),
    "Python extension": Project(
        extension, "true", "kernel = 'extension:run'", unused_c, ["extension.c"]
    ),
}
# project, kind of commit, how many
PLAN = [
    *[("Lua", "unused code", 12), ("LZ4", "unused code", 8)],
    *[("Lua", "unused code in the hot file", 3), ("LZ4", "unused code in the hot file", 2)],
    *[("Lua", "5% more work", 6), ("LZ4", "5% more work", 4)],
    *[
        (name, kind, n)
        for name in list(PROJECTS)[2:]
        for kind, n in (("unused code", 4), ("5% more work", 2))
    ],
    ("Lua", "unused code, --layouts 1", 10),
]


def prepend(path: Path, text: str) -> None:
    path.write_text(text + (path.read_text() if path.exists() else ""))


@functools.cache
def repository(name: str) -> Path:
    """Its main branch has an unused function at the top of each C project's files, to remove."""
    project, folder = PROJECTS[name], Path(name.replace(" ", "-")).resolve()
    project.make(folder)
    (folder / "amount").write_text(str(AMOUNT))
    build = json.dumps(TIMED_BUILD.format(project.build))
    (folder / "abstat.toml").write_text(f"build = {build}\n[benchmarks.run]\n{project.benchmark}\n")
    for number, file in enumerate(project.files if len(project.files) > 1 else ()):
        prepend(folder / file, project.unused(f"spare{number}", random.Random(file)))
    git(folder, "init", "-b", "main")
    commit(folder)
    return folder


def trial(name: str, kind: str, number: int) -> dict:
    project, folder, rng = PROJECTS[name], repository(name), random.Random(f"{name}{number}")
    git(folder, "switch", "--force-create", "topic", "main")
    others = project.files[:1] if "hot" in kind else project.files[1:] or project.files
    file = folder / others[number % len(others)]
    if len(project.files) > 1 and number % 3 == 2:
        file.write_text(file.read_text().partition("\n")[2])
    else:
        prepend(file, project.unused("unused", rng))
    if kind.startswith("5%"):
        (folder / "amount").write_text(str(AMOUNT * 21 // 20))
    commit(folder)
    flags = ["--builds", f"{folder}-builds", *(["--layouts", "1"] if "--layouts" in kind else [])]
    log = Path("builds.log").resolve()
    log.write_text("")
    start = time.monotonic()
    done = subprocess.run(
        [
            *harness.ABSTAT,
            "check",
            "--no-explain",
            "--measure-identical",
            *flags,
            "--format",
            "json",
        ],
        cwd=folder,
        env={**os.environ, "BUILD_LOG": str(log)},
        stdout=subprocess.PIPE,
    )
    building = sum(
        float(end) - float(began) for began, end in map(str.split, log.read_text().splitlines())
    )
    seconds, record = time.monotonic() - start - building, json.loads(done.stdout)
    found = {key: record["comparisons"][0][key] for key in ("change", "low", "high", "n")}
    layouts = record["benchmarks"][0].get("layouts")
    return {
        "file": file.name,
        "gate": record["gate"],
        **found,
        "layouts": layouts,
        "seconds": seconds,
    }


if __name__ == "__main__":
    settings = harness.options(__doc__, trials=99)
    most, rows = settings.trials, []
    with harness.workloads(settings.work):
        for name, kind, count in PLAN:
            case, settings.trials = f"{name}: {kind}", min(count, most)
            cases = {case: functools.partial(trial, name, kind)}
            if own := harness.select(
                harness.run_trials(settings, "layouts", cases, ["quiet"]), case
            ):
                gates = collections.Counter(t["gate"] for t in own)
                rms = statistics.fmean(t["change"] ** 2 for t in own) ** 0.5
                seconds = statistics.median(t["seconds"] for t in own)
                outcomes = (gates[gate] for gate in ("pass", "fail", "undecided"))
                rows.append([name, kind, *outcomes, f"{rms:.2%}", f"{seconds:.0f} s"])
    harness.show(["project", "the commit", "pass", "fail", "undecided", "rms change", "time"], rows)
