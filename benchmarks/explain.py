"""--explain on real projects, with 5% of the total planted in one function, and with nothing."""

import functools
import re
import shutil
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

import harness
from projects import debian_source, pypi_source

SHARE, CALIBRATION = 0.05, "3s"
BUDGETS = {"Lua": "3s", "graphql-core": "6s"}  # a Python round also starts two workers
SCRIPT = """
local words, counts = {}, {}
for i = 1, 24000 do
  local word = string.format("%x", i * 7919 % 10007):upper()
  words[i], counts[word] = word, (counts[word] or 0) + 1
end
table.sort(words)
"""
PARSE = (
    "from graphql import parse; text = open('graphql/tests/fixtures/kitchen_sink.graphql').read()"
)
SPIN_IN_C = '{{ long x = 1; for (int n = {}; n--;) __asm__ volatile("imul %0, %0" : "+r"(x)); }}'


def lua(file: str, function: str, amount: int) -> list[str]:
    if not Path("lua").exists():
        debian_source("lua5.4", Path("lua"))
        subprocess.run(["make", "-j2", "-C", "lua", "posix"], check=True, capture_output=True)
        Path("words.lua").write_text(SCRIPT)
    copy = Path(f"{function}-{amount}")
    shutil.copytree("lua", copy, dirs_exist_ok=True)
    if amount:
        source = (copy / file).read_text()
        opening = re.search(rf"^\w.*\b{function} \([^{{;]*\{{", source, re.M)[0]
        (copy / file).write_text(source.replace(opening, opening + SPIN_IN_C.format(amount)))
        subprocess.run(["make", "-C", copy, "posix"], check=True, capture_output=True)
    return ["compare", "lua/src/lua words.lua", f"{copy}/src/lua words.lua"]


def graphql(file: str, function: str, amount: int) -> list[str]:
    if not Path("graphql").exists():
        pypi_source("graphql-core", "3.2.6", Path("graphql"))
        subprocess.run([harness.ABSTAT[0], "-m", "compileall", "-q", "graphql/src"], check=True)
    copy = Path(f"{function}-{amount}")
    shutil.copytree("graphql/src", copy, dirs_exist_ok=True)
    if amount:
        source = (copy / file).read_text()
        opening = re.search(rf'    def {function}\(.*?""".*?"""\n', source, re.S)[0]
        spin = f"        for _ in range({amount}): pass\n"
        (copy / file).write_text(source.replace(opening, opening + spin))
        subprocess.run([harness.ABSTAT[0], "-m", "compileall", "-q", copy], check=True)
    inits = (f"import sys; sys.path.insert(0, '{path}'); {PARSE}" for path in ("graphql/src", copy))
    return [
        "kernel",
        "parse(text)",
        "-n",
        "old",
        "-n",
        "new",
        *(f"--init={init}" for init in inits),
    ]


PLACES = {
    "Lua": (lua, [("src/lstring.c", "luaS_newlstr"), ("src/lstrlib.c", "str_upper")]),
    "graphql-core": (
        graphql,
        [("graphql/language/lexer.py", "read_name"), ("graphql/language/parser.py", "parse_field")],
    ),
}


@functools.cache
def arguments(
    make: Callable[[str, str, int], list[str]], file: str, function: str, planted: bool
) -> list[str]:
    """The amount is scaled until it measures as the share that is wanted."""
    amount = 400 if planted else 0
    for _ in range(4 if planted else 0):
        found = harness.abstat(*make(file, function, amount), "--max-time", CALIBRATION)
        amount = round(amount * min(2, SHARE / max(found["estimate"]["change"], 1e-3))) + 1
    return make(file, function, amount)


def trial(name: str, planted: bool, number: int) -> dict:
    make, places = PLACES[name]
    file, function = places[number % len(places)]
    found = harness.abstat(
        *arguments(make, file, function, planted), "--max-time", BUDGETS[name], "--explain"
    )
    named = [explanation["function"] for explanation in found["record"]["explanations"]]
    is_first = bool(named) and named[0].endswith(function)
    return {"change": found["estimate"]["change"], "named": named[:3], "first": is_first}


if __name__ == "__main__":
    settings = harness.options(__doc__, trials=20)
    cases = {
        f"{name}: {'planted' if planted else 'identical'}": functools.partial(trial, name, planted)
        for name in PLACES
        for planted in (True, False)
    }
    with harness.workloads(settings.work):
        trials = harness.run_trials(settings, "explain", cases, ["quiet"])
    rows = [
        [
            case,
            f"{statistics.median(t['change'] for t in own):+.1%}",
            f"{sum(bool(t['named']) for t in own)} of {len(own)}",
            f"{sum(t['first'] for t in own)} of {len(own)}" if "planted" in case else "",
        ]
        for case in cases
        if (own := harness.select(trials, case))
    ]
    harness.show(["programs", "measured change", "names a function", "the planted one first"], rows)
