"""A Catch2 suite under `abstat check`, with no configuration, beside two of Catch2's own runs.

It needs cmake, and both versions of Catch2 where CMake finds them, as through CMAKE_PREFIX_PATH.
"""

import collections
import functools
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import harness
from projects import commit, git
from real_suites import Edit, replace
from self_timed import check, estimates

VERSIONS = (2, 3)
EDITS = {
    "identical": [],
    "+10%": [
        Edit(
            "words.cpp",
            "static auto run(Function function) {\n",
            "    static unsigned calls;\n    if (++calls % 10 == 0) function();\n",
        )
    ],
}


@functools.cache
def repository(version: int, case: str) -> Path:
    folder = Path(f"{version}-{len(EDITS[case])}").resolve()
    shutil.copytree(harness.HERE / "workloads/catch2", folder)
    replace(folder / "CMakeLists.txt", "@VERSION@", str(version))
    git(folder, "init", "-b", "main")
    commit(folder)
    git(folder, "switch", "--create", "topic")
    for edit in EDITS[case]:
        edit.apply(folder)
    commit(folder)
    check(folder, "--blocks", "2", "--no-explain")  # so that no trial's time holds the builds
    return folder


def own_means(folder: Path, side: str) -> list[float]:
    """What one ordinary run of the program says."""
    program = Path(f"{folder}-builds", side, "tree/build-abstat-catch2/tests")
    command = [program, "[!benchmark]", "--order", "decl", "--reporter", "xml"]
    report = ElementTree.fromstring(subprocess.check_output(command))
    return [float(mean.attrib["value"]) for mean in report.iter("mean")]


def trial(version: int, case: str, number: int) -> dict:
    folder = repository(version, case)
    record = check(folder, "--max-slowdown", "3%", "--no-explain")
    began = time.monotonic()
    means = zip(own_means(folder, "old"), own_means(folder, "new"), strict=True)
    own = {"changes": [new / old - 1 for old, new in means], "seconds": time.monotonic() - began}
    return {"gate": record["gate"], "abstat": estimates(record), "Catch2": own}


def summary(trials: list[dict], tool: str) -> list[str]:
    changes = [change for trial in trials for change in trial[tool]["changes"]]
    seconds = statistics.median(trial[tool]["seconds"] for trial in trials)
    return [f"{min(changes):+.1%} to {max(changes):+.1%}", f"{seconds:.0f} s"]


if __name__ == "__main__":
    settings = harness.options(__doc__, trials=3)
    cases = {
        f"Catch2 {version}, {case}": functools.partial(trial, version, case)
        for version in VERSIONS
        for case in EDITS
    }
    with harness.workloads(settings.work):
        trials = harness.run_trials(settings, "catch2", cases, conditions=["quiet"])
    rows = []
    for case in cases:
        if own := harness.select(trials, case):
            gates = collections.Counter(trial["gate"] for trial in own)
            outcomes = ", ".join(f"{count} {gate}" for gate, count in gates.items())
            rows.append([case, outcomes, *summary(own, "abstat"), *summary(own, "Catch2")])
    harness.show(["suite", "a 3% gate", "abstat reads", "time", "Catch2 reads", "time"], rows)
