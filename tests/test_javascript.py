"""JavaScript kernels, in real node processes."""

import collections
import shutil
import subprocess
from pathlib import Path

import pytest
from node_projects import use_packages
from support import commit, lines, write

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")

SPIN = "function spin(n) { let h = 0; for (let i = 0; i < n; i++) h = Math.imul(h ^ i, 31); return h; }\n"


@pytest.fixture
def kernel(as_json):
    return lambda *arguments: as_json("kernel", *arguments, "--blocks", 2)


def test_commonjs_and_es_modules_with_init_same_output_and_a_gate(kernel):
    write(
        "old.cjs",
        SPIN + "module.exports = { tool: { n: 2000, f(x) { spin(this.n); return [x]; } } }",
    )
    write(
        "new.mjs",
        SPIN + "export const size = 7; export const f = (x) => spin(200000) * 0 + 1 && [x]",
    )
    log = "require('fs').appendFileSync('flags', process.execArgv + '\\n')"
    inits = "--init", f"const args = [7]; {log}", "--init", "args = [await size]"
    outcome = kernel("old.cjs:tool.f", "new.mjs:f", *inits, "--same-output", "--max-slowdown", "2%")
    assert outcome.comparison("cpu")["change"] > 10 and outcome.comparison()["max_slowdown"] == 0.02
    assert all("--single-threaded" in flags for flags in lines("flags")) and lines("flags")
    assert "first-call" not in outcome.caveats


def test_promises_iterables_and_unawaited_microtasks_are_all_timed(kernel):
    write(
        "k.js",
        SPIN
        + """
        exports.little = () => spin(500);
        exports.awaited = async () => { await null; return spin(100000); };
        function* items() { yield 1; yield spin(100000); }
        exports.stream = () => ({ async *[Symbol.asyncIterator]() { yield* items(); } });
        exports.iterable = () => ({ [Symbol.iterator]: items });
        exports.forgotten = () => { Promise.resolve().then(() => { exports.h = spin(100000); }); };
        """,
    )
    names = "little", "awaited", "stream", "iterable", "forgotten"
    outcome = kernel(*(f"k.js:{name}" for name in names))
    changes = [c["change"] for c in outcome.json["comparisons"] if c["metric"] == "cpu"]
    assert len(changes) == 4 and min(changes) > 10


def test_an_input_that_v8_stores_anew_has_not_changed(kernel):
    write("k.js", "const a = { x: 1, y: 2 }; exports.f = () => ({ x: 0.5, y: 2 }).x + a.x;")
    assert "changes-input" not in kernel("k.js:f", "k.js:f").caveats


def test_changed_input_a_cache_and_deleted_work_get_caveats(kernel):
    write(
        "k.js",
        SPIN
        + """
        const xs = [3, 1, 2];
        let answer;
        exports.sorts = () => xs.sort();
        exports.remembers = () => (answer ??= spin(20000000));
        """,
    )
    outcome = kernel("k.js:sorts", "k.js:remembers")
    found = {(caveat["code"], caveat["variant"]) for caveat in outcome.json["caveats"]}
    assert found >= {("changes-input", "k.js:sorts"), ("first-call", "k.js:remembers")}
    assert "floor" in outcome.caveats


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("[new URL(`http://${x}/`)]", "not equal"),
        ("new (class Box { #x = x })()", "shows nothing to compare"),
    ],
)
def test_values_with_private_fields_are_not_taken_for_equal(kernel, value, cause):
    write("k.js", f"exports.f = (x) => {value}")
    inits = "--init", "args = ['a']", "--init", "args = ['b']"
    assert kernel("k.js:f", "k.js:f", *inits, "--same-output").refused(cause)


def test_a_worker_is_not_warm_while_code_is_being_compiled(kernel):
    write(
        "k.js",
        SPIN
        + """
        let looks = 0;
        require("v8").getHeapSpaceStatistics = () => {
            require("fs").appendFileSync("looks", process.pid + "\\n");
            return [{ space_name: "code_space", space_used_size: 1e6 * Math.min(++looks, 7) }];
        };
        exports.f = () => spin(2000);
        """,
    )
    assert kernel("k.js:f").code == 0
    assert min(collections.Counter(lines("looks")).values()) > 7


def test_a_file_in_another_language_is_named(kernel):
    write("src/k.rb", "def f; end")
    assert kernel("src/k.rb:f", "src/k.rb:f").refused("src/k.rb", "compile it")


def test_typescript_needs_no_package_under_node_22(kernel, monkeypatch):
    use_packages("scripts", monkeypatch)
    write(
        "k.ts",
        "enum Size { Small = 9 }\nexport const f = (): number[] => Array(Size.Small).fill(1)",
    )
    assert kernel("k.ts:f", "k.ts:f", "--same-output").code == 0


def test_fresh_arguments_are_made_for_each_call(kernel):
    write("k.js", "module.exports = function f(xs) { if (xs.pop() !== 2) throw Error('stale'); }")
    assert kernel("k.js:f", "--init-each", "args = [[1, 2]]").code == 0


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        ("exports.g = () => 1", (), "exports no function f; it exports g"),
        ("exports.f = () => null.x", (), "k.js:1"),
        ("exports.f = async () => { throw Error('rejected') }", (), "rejected"),
        ("exports.f = () => new Promise(() => {})", (), "can never settle"),
        ("exports.f = () => { setTimeout(Date, 1) }", (), "does not wait for (Timeout)"),
        ("exports.f = () => {", (), "SyntaxError"),
        ("exports.f = () => 1", ("--init", "x = ["), "--init: 'x = [' is not valid JavaScript"),
        ("exports.f = () => 1", ("--init", "args = 5"), "args should be an array"),
        ("exports.f = () => 1", ("--node", "no-such-node"), "'no-such-node'"),
        ("exports.f = () => 1", ("--metric", "allocation"), "measures only"),
        ("exports.f = () => process.pid", ("--same-output",), "not equal"),
    ],
)
def test_a_broken_kernel_is_a_clear_error(kernel, source, flags, cause):
    write("k.js", source)
    assert kernel("k.js:f", "k.js:f", *flags).refused(cause)


def test_a_suites_kernel_key_runs_each_revisions_own_file(repository, as_json):
    node = subprocess.run(["node", "-p", "process.execPath"], capture_output=True, text=True).stdout
    write("abstat.toml", f"[benchmarks.js]\nkernel = 'k.js:f'\nnode = '{node.strip()}'\n")
    for steps in (2000, 200_000):
        write("k.js", f"{SPIN}exports.f = () => spin({steps})")
        commit()
    outcome = as_json("check", "HEAD~1", "--blocks", 2, "--no-explain")
    assert outcome.comparison("cpu", benchmark="js")["change"] > 10


def test_a_link_to_the_working_tree_is_not_run_by_both_sides(repository, as_json, monkeypatch):
    write(".gitignore", "node_modules")
    write("index.js", "exports.size = 1")
    write("bench.js", "exports.f = () => require('lib').size")
    suite = "[benchmarks.k]\nkernel = 'bench.js:f'\nsame-output = true\n"
    write("abstat.toml", suite)
    commit()
    write("index.js", "exports.size = 2")
    Path("node_modules").mkdir()
    Path("node_modules/lib").symlink_to(Path.cwd())
    with monkeypatch.context() as patch:
        patch.setenv("NODE_PATH", str(Path("node_modules").absolute()))
        assert as_json("check", "HEAD").refused("same code", "NODE_PATH")
    write("abstat.toml", "carry = ['node_modules']\n" + suite)
    assert as_json("check", "HEAD").refused("the values are not equal")
