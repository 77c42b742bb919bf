"""How soon an edit to one function is proven 20% faster, with kept builds, beside another release.

It needs Go and uv.
"""

import functools
import json
import statistics
from pathlib import Path
from typing import NamedTuple

import harness
import quick_gate
from projects import commit
from real_suites import Edit, replace
from touched import RELEASES, seconds_of

WASTEFUL = 5  # every fifth call is one too many, so a fifth of the time can be saved


class Waste(NamedTuple):
    """The edits that make a project's baseline wasteful."""

    project: str  # of quick_gate.py
    counter: Edit
    repeat: Edit


WASTES = {
    "Go's regexp, 20 rows": Waste(
        "Go",
        Edit("regexp.go", '\t"unicode/utf8"\n)\n', "\nvar calls int\n"),
        Edit(
            "regexp.go",
            "func (re *Regexp) ReplaceAllString(src, repl string) string {\n",
            f"if calls++; calls % {WASTEFUL} == 0 {{ re.ReplaceAllString(src, repl) }}\n",
        ),
    ),
    "yarl, 91 rows": Waste(
        "yarl",
        Edit(
            "yarl/_url.py", "\nimport warnings\n", "import itertools\n_calls = itertools.count(1)\n"
        ),
        Edit(
            "yarl/_url.py",
            '        """Return decoded human readable string for URL representation."""\n',
            f"        if next(_calls) % {WASTEFUL} == 0: self.human_repr()\n",
        ),
    ),
}


def check(folder: Path, release: str, program: list[str]) -> dict:
    flags = ["--builds", f"{folder}-{release}", "--min-speedup", "5%", "--format", "json"]
    seconds, printed = seconds_of([*program, "check", "HEAD", *flags], folder)
    record = json.loads(printed)
    gains = [each["change"] for each in record["comparisons"] if each["speedup"] == "pass"]
    return {"gate": record["gate"], "seconds": seconds, "change": min(gains, default=None)}


@functools.cache
def wasteful(waste: Waste) -> tuple[Path, str]:
    """The repository, and the text of the file that is to be edited."""
    folder = quick_gate.repository(waste.project)
    waste.counter.apply(folder)
    waste.repeat.apply(folder)
    commit(folder)
    return folder, (folder / waste.repeat.file).read_text()


def edited(waste: Waste, release: str, program: list[str], number: int) -> dict:
    """A check of one more edit. An earlier edit has left both builds in place."""
    folder, text = wasteful(waste)
    file = folder / waste.repeat.file
    if not Path(f"{folder}-{release}").exists():
        file.write_text(text + "\n")
        seconds_of(
            [
                *program,
                "check",
                "HEAD",
                "--builds",
                f"{folder}-{release}",
                "--filter",
                "ReplaceAll|human_repr",
                "--blocks",
                "2",
            ],
            folder,
        )
    file.write_text(text)
    replace(file, f"% {WASTEFUL} == 0", f"% {10**8 + number} == 0")
    return check(folder, release, program)


def main() -> None:
    """Run the trials that the log lacks, and print the table."""
    settings = harness.options(__doc__, trials=5, against=True)
    programs = {"this": harness.ABSTAT, "other": [str(settings.against.absolute())]}
    with harness.workloads(settings.work):
        for release in RELEASES:
            cases = {
                f"{title}: {release}": functools.partial(edited, waste, release, programs[release])
                for title, waste in WASTES.items()
            }
            trials = harness.run_trials(settings, "quick_loop", cases, ["quiet"])
            settings.trials = 1  # the other release takes minutes
    rows = []
    for case in dict.fromkeys(each["case"] for each in trials):
        own = harness.select(trials, case)
        passed = sum(each["gate"] == "pass" for each in own)
        changes = ", ".join(f"{each['change']:+.0%}" for each in own if each["change"])
        seconds = statistics.median(each["seconds"] for each in own)
        rows.append([case, f"{passed} of {len(own)}", changes, f"{seconds:.1f} s"])
    harness.show(["suite and release", "passed", "reads", "median time"], rows)


if __name__ == "__main__":
    main()
