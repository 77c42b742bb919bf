"""A gain is earned: the same answers, the same job, and no work moved out of sight."""

import functools

import pytest
from go_projects import benchmarks, module, needs_go, noted
from node_projects import edit
from repositories import change
from support import commit, write
from test_environments import package  # noqa: F401

pytestmark = pytest.mark.usefixtures("repository")
# The baselines waste far more time than any noise could hide.
BRIEFLY = ("--blocks", 8, "--no-explain", "--layouts", 1)
OPTIMISING = (*BRIEFLY, "--min-speedup", "5%")
PARSER = """
def number(cell):
    value = 0
    for digit in cell:
        value = 10 * value + sum(1 for _ in range(40 * int(digit))) // 40
    return value

def parse(text):
    rows = [[number(cell) for cell in line.split(",")] for line in text.splitlines()]
    return {"rows": rows, "mean": sum(row[0] / 7 for row in rows), "file": __file__}
"""
TESTS = """from lib import parse
def test_parse(benchmark):
    benchmark(parse, "".join(f"{i},{2 * i}\\n" for i in range(100)))
"""
LIBRARY = "lib/__init__.py"


@pytest.fixture
def check(as_json):
    return functools.partial(as_json, "check", "HEAD")


@pytest.fixture
def python(package):  # noqa: F811
    write(LIBRARY, PARSER)
    write("bench/test_parse.py", TESTS)
    write("abstat.toml", "[benchmarks.b]\npytest = 'bench'")
    commit()


def only(outcome, code):
    (text,) = noted(outcome, code).values()
    return text


def test_a_true_gain_passes_though_its_paths_and_last_digits_differ(python, check):
    edit(LIBRARY, "number(cell) for", "int(cell) for")
    edit(LIBRARY, "sum(row[0] / 7 for row in rows)", "sum(row[0] for row in rows) / 7 + 1e-11")
    outcome = check(*OPTIMISING)
    assert outcome.code == 0 and not {"uncompared", "other-job", "moved-work"} & outcome.caveats


def test_a_wrong_answer_is_undecided_until_accepted(python, check):
    edit(LIBRARY, "number(cell) for", "cell for")
    edit(LIBRARY, "row[0] / 7", "int(row[0]) / 7")
    kept = "--builds", "../kept"
    outcome = check(*OPTIMISING, *kept)
    assert outcome.code == 3
    assert "at ['rows'][0][0]: '0' in place of 0" in only(outcome, "other-answer")
    assert check(*OPTIMISING, *kept, "--accept", "test_parse").code == 0
    assert check(*OPTIMISING, *kept, "--no-same-output").code == 0
    assert check(*BRIEFLY, *kept).code == 0
    assert check(*BRIEFLY, *kept, "--same-output").code == 3


@pytest.mark.parametrize(
    ("value", "why"), [("__import__('os').urandom(8)", "baseline's own"), ("None", "gives none")]
)
def test_an_answer_that_cannot_be_compared_is_named_and_blocks_nothing(python, check, value, why):
    edit(LIBRARY, "return {", f"return {value} #")
    commit()
    edit(LIBRARY, "number(cell) for", "int(cell) for")
    outcome = check(*OPTIMISING)
    assert outcome.code == 0 and why in only(outcome, "uncompared")


@pytest.mark.parametrize(
    "cache",
    [
        "import functools\nparse = functools.lru_cache(parse)",
        "plain, seen = parse, {}\n"
        "def parse(text):\n"
        "    if text not in seen:\n"
        "        seen[text] = plain(text)\n"
        "    return seen[text]",
    ],
    ids=["lru_cache", "dict"],
)
def test_a_cache_is_no_gain_and_no_slowdown(python, check, cache):
    write(LIBRARY, PARSER + cache)
    outcome = check(*OPTIMISING)
    assert outcome.code == 1 and "from memory" in only(outcome, "other-job")
    assert "A whole first call takes" in only(outcome, "other-job")


def test_a_cache_that_hides_a_slower_body_does_not_pass_the_ordinary_gate(python, check):
    write(LIBRARY, PARSER.replace("40", "400") + "import functools\nparse = functools.cache(parse)")
    outcome = check(*BRIEFLY, "--confidence", 80)
    assert outcome.code == 3 and "--accept" in only(outcome, "other-job")


def test_a_generator_within_the_answer_is_no_gain(python, check):
    edit(LIBRARY, "rows = [[", "rows = ([")
    edit(LIBRARY, "splitlines()]", "splitlines())")
    edit(LIBRARY, "sum(row[0] / 7 for row in rows)", "4950 / 7")
    outcome = check(*OPTIMISING)
    assert outcome.code == 1 and "leaves work undone" in only(outcome, "other-job")


def test_a_large_table_at_import_is_counted_until_accepted(python, check):
    edit(LIBRARY, "number(cell) for", "TABLE[cell] for")
    edit(LIBRARY, "def parse", "TABLE = {str(i): i for i in range(600_000)}\ndef parse")
    outcome = check(*OPTIMISING, "--builds", "../kept")
    assert outcome.code == 3 and "peak memory" in only(outcome, "moved-work")
    assert check(*OPTIMISING, "--builds", "../kept", "--accept", "test_parse").code == 0


def test_a_small_table_that_is_built_on_first_use_is_a_gain(python, check):
    edit(LIBRARY, "number(cell) for", "table()[cell] for")
    table = "@functools.cache\ndef table():\n    return {str(i): i for i in range(1000)}\n"
    edit(LIBRARY, "def parse", f"import functools\n{table}def parse")
    outcome = check(*OPTIMISING)
    assert outcome.code == 0 and "other-job" not in outcome.caveats


@pytest.mark.parametrize(
    "table",
    ["table.extend(slow(n) for n in range(256))", "fill(table, 256)"],
    ids=["in place", "by a function"],
)
def test_a_table_that_the_baseline_built_in_every_call_is_no_cache(python, check, table):
    source = f"""
def slow(n):
    for _ in range(20):
        n = (n >> 1) ^ 0xEDB8
    return n
def fill(entries, size):
    for n in range(size):
        entries.append(slow(n))
KEPT = []
def parse(text):
    table = []
    if not table:
        {table}
    total = 0
    for byte in text.encode():
        total += table[byte]
    return total
"""
    write(LIBRARY, source)
    commit()
    edit(LIBRARY, "table = []", "table = KEPT")
    outcome = check(*OPTIMISING)
    assert outcome.code == 0 and "other-job" not in outcome.caveats


GO = """package m
var seen = map[int]int{}
var steps int
func slow(n int) (x int) { steps += n; for i := 0; i < n; i++ { x = 31*x ^ i }; return }
func Mix(n int) int { return slow(n) }
"""
# Steps stand in for time, so that no noise decides. A run has so few calls that its one miss shows.
MIX = """for b.Loop() { Mix(2500000); steps++ }
b.ReportMetric(float64(steps) / float64(b.N), "ns/op")"""


@needs_go
@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("x, ok := seen[n]; if !ok { x = slow(n); seen[n] = x }; return x", 1),
        ("return slow(n / 100)", 0),
    ],
    ids=["cache", "less work"],
)
def test_a_cache_in_go(check, body, code):
    module()
    write("m.go", GO)
    benchmarks(Mix=MIX)
    commit()
    edit("m.go", "return slow(n)", body)
    outcome = check(*OPTIMISING, "--no-slice")
    assert outcome.code == code and ("other-job" in outcome.caveats) == bool(code)


JAVASCRIPT = """const seen = new Map();
function slow(n) { let x = 0; for (let i = 0; i < n; i++) x = Math.imul(x, 31) ^ i; return x; }
export function mix(n) { return { mixed: slow(n) ? n : n }; }
"""
TINYBENCH = """import { Bench } from "tinybench"; import { mix } from "./lib.mjs";
await new Bench().add("mix", () => mix(100000)).run();
"""


@pytest.mark.parametrize(
    ("value", "code", "caveat"),
    [
        ("seen.get(n) ?? seen.set(n, slow(n) ? n : n).get(n)", 1, "other-job"),
        ("String(n)", 3, "other-answer"),
        ("slow(n / 100) ? n : n", 0, None),
    ],
    ids=["cache", "wrong answer", "less work"],
)
def test_javascript(node_project, check, value, code, caveat):
    node_project("scripts", "tinybench", "b.mjs", {"b.mjs": TINYBENCH, "lib.mjs": JAVASCRIPT})
    edit("lib.mjs", "slow(n) ? n : n", value)
    outcome = check(*OPTIMISING)
    assert outcome.code == code
    assert {"other-job", "other-answer"} & outcome.caveats == {caveat} - {None}


@pytest.mark.parametrize("set_up", ["", "mix(100000);"])
def test_a_renamed_function_behind_a_cache_in_javascript(node_project, check, set_up):
    files = {
        "b.mjs": TINYBENCH.replace("await", f"{set_up} await"),
        "lib.mjs": JAVASCRIPT.replace("; ", ";\n").replace("{ ", "{\n"),
    }
    node_project("scripts", "tinybench", "b.mjs", files)
    cached = (
        "export function mix(n) {\nif (!seen.has(n))\nseen.set(n, plain(n));\nreturn seen.get(n); }"
    )
    edit("lib.mjs", "export function mix", f"{cached}\nfunction plain")
    assert "from memory" in only(check(*OPTIMISING), "other-job")


def test_a_command_that_prints_another_answer(check):
    write("abstat.toml", "[benchmarks.b]\nrun = 'sh job.sh'")
    write("job.sh", "echo $PWD; echo 41")
    commit()
    write("job.sh", "echo $PWD; echo 42")
    outcome = check("--blocks", 2, "--min-speedup", "5%")
    assert "at line 2: 42 in place of 41" in only(outcome, "other-answer")


def test_the_projects_tests_run_on_the_candidate_first(project, abstat):
    change(50)
    flags = "--blocks", 2, "--min-speedup", "5%"
    assert abstat("check", *flags, "--test", "grep -q 50 built").code == 0
    failing = abstat("check", *flags, "--test", "echo wrong sum; grep -q 100 built")
    assert failing.refused("fails its tests", "wrong sum")
    edit("abstat.toml", "build =", "test = 'false'\nbuild =")
    assert abstat("check", *flags).refused("fails its tests")


def test_the_short_json_has_the_verdict_and_no_readings(project, abstat):
    change(50)
    found = abstat("check", "--blocks", 2, "--min-speedup", "5%", "--format", "short-json").json
    assert found.keys() == {"gate", "answer", "error", "rows", "reasons", "advice"}
    assert found["gate"] == "pass" and found["answer"].startswith("PASS")
    assert [(row["change"], row["speedup"]) for row in found["rows"]] == [(-0.5, "pass")]
