"""The four tools for JavaScript, under `check`, with real processes."""

import json
from pathlib import Path

import pytest
from node_projects import edit
from support import commit, lines, write

LIBRARY = """
export function mix(x) { for (let i = 0; i < 2000; i++) x = Math.imul(x, 31) ^ i; return x; }
export function other(x) { for (let i = 0; i < 3000; i++) x = Math.imul(x, 33) ^ i; return x; }
"""
USES = 'import { mix, other } from "../lib.mjs";\n'
UP_TO_VITEST_4 = """import { bench, describe } from "vitest";
describe("g", () => { bench("mix", () => { mix(1) }); bench("other", async () => { other(1) }) });
"""
TINYBENCH = """import { Bench } from "tinybench";
const bench = Object.assign(new Bench(), { name: "g" });
bench.add("mix", () => mix(1)).add("other", async () => other(1));
await bench.run();
console.table(bench.table());
"""
MITATA = """import { bench, group, run } from "mitata";
group("g", () => { bench("mix", () => mix(1)); bench("other", async () => other(1)) });
await run();
"""
SUITES = {
    "vitest 2": ("vitest2", "vitest", UP_TO_VITEST_4),
    "vitest 3 on vite 6": ("vitest3", "vitest", UP_TO_VITEST_4),
    "vitest 4": ("vitest4", "vitest", UP_TO_VITEST_4),
    "vitest 5": (
        "vitest5",
        "vitest",
        """import { expect, test } from "vitest";
test("g", async ({ bench }) => {
  const found = await bench.compare(bench("mix", () => mix(1)), bench("other", async () => other(1)));
  expect(found.get("mix")).toBeFasterThan(found.get("other"));
});""",
    ),
    "tinybench 2": ("old-scripts", "tinybench", TINYBENCH),
    "tinybench 6": ("scripts", "tinybench", TINYBENCH),
    "mitata 0.1": ("old-scripts", "mitata", MITATA),
    "mitata 1": ("scripts", "mitata", MITATA),
    "benchmark.js": (
        "scripts",
        "benchmarkjs",
        """import Benchmark from "benchmark";
new Benchmark.Suite("g")
  .add("mix", () => mix(1))
  .add("other", (deferred) => { other(1); setImmediate(() => deferred.resolve()) }, { defer: true })
  .on("cycle", (event) => console.log(String(event.target)))
  .on("complete", function () { console.log(this.filter("fastest").map("name")) })
  .run();""",
    ),
}
GROSS = ("--max-slowdown", "100%", "--max-time", "60s")  # it ends as soon as it has decided
FILE = "bench/a.bench.mjs"
NOTE = """import fs from "node:fs";
const note = (text) => void fs.appendFileSync(process.env.NOTES, `${process.pid} ${text}\\n`);
"""


@pytest.fixture
def notes(scratch, monkeypatch):
    """Gives, for each process that made any, its notes with no immediate repeats."""
    path = scratch.parent / f"{scratch.name}-notes"
    monkeypatch.setenv("NOTES", str(path))

    def read():
        by_process = {}
        for pid, _, text in (line.partition(" ") for line in lines(path)):
            own = by_process.setdefault(pid, [])
            own += [text] if own[-1:] != [text] else []
        return [" ".join(own) for own in by_process.values()]

    return read


def by_name(outcome):
    return {each["name"]: each for each in outcome.json["benchmarks"]}


def listed(abstat):
    outcome = abstat("check", "HEAD", "--list")
    assert outcome.code == 0, outcome.err
    return outcome


@pytest.mark.parametrize("tool", SUITES)
def test_a_slowdown_fails_by_name_and_the_other_row_is_untouched(as_json, node_project, tool):
    packages, key, script = SUITES[tool]
    node_project(packages, key, FILE, {"lib.mjs": LIBRARY, FILE: USES + script})
    edit("lib.mjs", "2000", "40000")
    write(
        "lib.mjs", f"// A comment.\nexport const unused = () => 1;\n{Path('lib.mjs').read_text()}"
    )
    outcome = as_json("check", "HEAD", *GROSS, "--explain")
    mix, other = (by_name(outcome)[f"js/a > g > {name}"] for name in ("mix", "other"))
    assert outcome.code == 1 and mix["touched_by"] == ["lib.mjs:mix"]
    assert "touched_by" not in other
    assert other.get("untouched") or "screen" in outcome.json["not_identical"][other["name"]]
    assert "lib.mjs:mix" in json.dumps(mix["variants"][1])  # in its profile
    assert outcome.json["reach"]["not_run"] == ["lib.mjs:unused"]
    assert tool == "mitata 0.1" or mix["variants"][0]["reference"] > 1e-6


def test_vitest_keeps_its_names_its_config_and_its_mocks(abstat, as_json, node_project, notes):
    script = """
import { bench, describe, vi } from "vitest";
import { kind } from "@/kind";
import { mocked } from "./mocked";
import virtual from "virtual:word";
vi.mock("./mocked", () => ({ mocked: "mock" }));
const hooks = { setup: () => note("setup"), teardown: () => note("teardown") };
bench("a", () => note(`${kind} ${mocked} ${virtual} ${DEFINED} ${globalThis.fromSetUp}`), hooks);
bench("a", () => {});
bench.skip("later", () => {});
describe.skip("off", () => bench("a", () => {}));
describe.each([1, 2])("size %i", () => bench("(.*\\\\ é", () => {}));
bench("unwanted", () => {});
"""
    config = """
import fs from "node:fs";
const word = {
  name: "word",
  resolveId: (id) => (id === "virtual:word" ? id : null),
  load(id) {
    if (id !== "virtual:word") return;
    fs.appendFileSync(process.env.NOTES, `${process.pid} transformed\\n`);
    return "export default 'plugin'";
  },
};
export default {
  plugins: [word],
  define: { DEFINED: "'defined'" },
  resolve: { alias: { "@": `${import.meta.dirname}/src` } },
  test: { setupFiles: ["./set-up.ts"], pool: "threads", benchmark: { outputJson: "theirs.json" } },
};"""
    files = {
        "src/sort.bench.ts": NOTE + script,
        "src/kind.ts": "enum Kinds { Enum = 'enum' }\nexport const kind: string = Kinds.Enum",
        "src/mocked.ts": "export const mocked = 'real'",
        "src/b/sort.benchmark.js": "import { bench } from 'vitest'; bench('a', () => {})",
        "set-up.ts": "globalThis.fromSetUp = 'set-up'",
        "other.bench.js": "(",
        "vitest.config.mjs": config,
    }
    node_project("vitest4", "vitest", "src -t '^(?!.*unwanted)'", files)
    outcome = as_json("check", "HEAD", "--blocks", 2, "--filter", "bench.ts > a$")
    assert list(by_name(outcome)) == ["js/src/sort.bench.ts > a"]
    assert set(notes()) == {"transformed", "setup enum mock plugin defined set-up teardown"}
    assert notes().count("transformed") == 2 < len(notes()) / 3
    text = listed(abstat).text
    for name in (
        "src/sort.bench.ts > a (2)",
        "src/b/sort.benchmark.js > a",
        "sort > size 2 > (.*\\ é",
    ):
        assert f"js/{name}" in text
    assert "unwanted" not in text


def test_vitest_5_runs_only_the_rows_own_test_and_all_its_hooks(as_json, node_project, notes):
    script = """import { afterAll, beforeEach, test } from "vitest";
beforeEach(() => note("before"));
afterAll(() => note("after"));
test("first", async ({ bench }) => { await bench("first", () => note("first")).run() });
test.skip("off", async ({ bench }) => { await bench("off", () => {}).run() });
test.for([7])("size %i", async (size, { bench }) => {
  await bench("row", { beforeAll: () => note("ready") }, () => note(size)).run();
});"""
    node_project("vitest5", "vitest", "", {FILE: NOTE + script})
    outcome = as_json("check", "HEAD", "--blocks", 2, "--filter", "size")
    assert list(by_name(outcome)) == ["js/a > size 7 > row"]
    listing = "before first before ready 7 after"
    assert set(notes()) == {listing, "before ready 7 after"} and notes().count(listing) == 2


def test_each_row_has_a_process_of_its_own_after_those_that_it_depends_on(
    as_json, node_project, notes
):
    script = """import { Bench } from "tinybench";
const cache = new Map();
const input = [1, 2];
let sink;
const bench = new Bench({ setup: (task) => note(`setup-${task.name}`) });
bench.add("set", () => { cache.set(1, 1); sink = {}; note("set") });
bench.add("apart", () => { sink = input.length; note("apart") });
bench.add("get", () => note(`get-${cache.size}`), { afterAll: () => note("done") });
bench.runSync();
cache.clear();"""
    node_project("scripts", "tinybench", FILE, {FILE: NOTE + script})
    assert len(by_name(as_json("check", "HEAD", "--blocks", 2))) == 3
    assert set(notes()) == {
        "setup-set set setup-apart apart setup-get get-1 done",  # the listing
        "setup-set set",
        "setup-apart apart",
        "setup-set set setup-get get-1 done",
    }


def test_an_earlier_row_fills_a_cache_that_takes_one_key_in_each_call(as_json, node_project, notes):
    script = """import { Bench } from "tinybench";
const cache = new Set();
let calls = 0;
const bench = new Bench();
bench.add("set", () => cache.add(calls++ % 8));
bench.add("has", () => cache.has(7), { beforeAll: () => note(`holds-${cache.size}`) });
bench.runSync();"""
    node_project("scripts", "tinybench", FILE, {FILE: NOTE + script})
    as_json("check", "HEAD", "--blocks", 2, "--filter", "has")
    assert notes()[-4:] == ["holds-8"] * 4


def test_hooks_around_each_call_are_not_timed(as_json, node_project):
    script = """import { Bench } from "tinybench";
let input;
const beforeEach = async () => { await new Promise((go) => setTimeout(go, 4)); input = [1] };
await new Bench().add("pop", () => input.pop().toString(), { beforeEach }).run();"""
    node_project("scripts", "tinybench", FILE, {FILE: script})
    (row,) = by_name(as_json("check", "HEAD", "--blocks", 2)).values()
    times = [
        block["readings"]["wall"][0] for block in row["variants"][0]["blocks"] if block["readings"]
    ]
    assert min(times) < 0.003


def test_mitatas_parameters_and_generators(as_json, node_project, notes):
    script = """import { bench, run, summary, do_not_optimize } from "mitata";
summary(() => {
  bench("$size of $kind", function* (state) {
    note(`open-${state.get("size")}${state.get("kind")}`);
    yield { [0]: () => [1], bench: (fresh) => do_not_optimize(fresh.pop().toString()) };
    note("close");
  }).range("size", 1, 8).args("kind", ["x"]);
});
bench("loops", (state) => { for (const _ of state); });
bench("unwanted", () => {});
await run({ filter: /size|loops/ });"""
    node_project("scripts", "mitata", FILE, {FILE: NOTE + script})
    outcome = as_json("check", "HEAD", "--blocks", 2)
    assert list(by_name(outcome)) == ["js/a > 1 of x", "js/a > 8 of x"]
    assert outcome.json["unmeasured"] == ["js/a > loops"]
    assert {"open-1x close", "open-8x close"} < set(notes())


def test_benchmark_js_shares_the_variables_of_a_set_up_and_runs_as_the_main_module(
    as_json, node_project
):
    script = """const Benchmark = require("benchmark");
let size;
if (require.main === module) {
  for (size of [1, 2]) {
    const own = size;
    new Benchmark.Suite()
      .add(`closure ${size}`, () => { if (size !== own) throw new Error("too late") })
      .add("pasted", { setup() { var made = [1] }, fn() { made.length } })
      .run();
  }
}"""
    node_project("scripts", "benchmarkjs", "bench/a.cjs", {"bench/a.cjs": script})
    outcome = as_json("check", "HEAD", "--blocks", 2)
    names = ["closure 1", "pasted", "closure 2", "pasted (2)"]
    assert list(by_name(outcome)) == [f"js/a > {name}" for name in names]
    assert "crashed" not in outcome.caveats


@pytest.mark.parametrize("module_type", ["module", "commonjs"])
def test_typescript_with_aliases_in_a_script_and_in_a_kernel(as_json, node_project, module_type):
    files = {
        "package.json": json.dumps({"type": module_type}),
        "tsconfig.json": '{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}}',
        "src/lib.ts": LIBRARY.replace("(x)", "(x: number)"),
        "kernel.ts": 'import { other } from "@/lib";\nexport const f = (): number => other(1);',
        "bench/a.ts": """import { Bench } from "tinybench"; import { mix } from "@/lib";
new Bench().add("mix", (): number => mix(1)).run();""",
    }
    node_project("scripts", "tinybench", "bench/a.ts", files)
    edit(
        "abstat.toml", "[benchmarks.js]", "[benchmarks.k]\nkernel = 'kernel.ts:f'\n[benchmarks.js]"
    )
    edit("abstat.toml", "ln -s", ": npm ci; ln -s")
    commit()
    edit("src/lib.ts", "2000", "40000")
    edit("src/lib.ts", "other(x: number)", "other(x: any)")
    outcome = as_json("check", "HEAD", *GROSS, "--no-explain")
    assert outcome.code == 1 and by_name(outcome)["js/a > mix"]["touched_by"] == ["src/lib.ts:mix"]
    assert by_name(outcome)["k"].get("untouched") or "screen" in outcome.json["not_identical"]["k"]


def test_a_row_runs_in_its_files_own_process_if_that_has_threads(as_json, node_project):
    script = """import { Bench } from "tinybench";
import { once } from "node:events";
import { Worker } from "node:worker_threads";
const echo = "const { parentPort: port } = require('worker_threads'); port.on('message', () => port.postMessage(1))";
const worker = new Worker(echo, { eval: true });
const ask = () => (worker.postMessage(1), once(worker, "message"));
await new Bench().add("a", ask).add("b", ask).run();
await worker.terminate();"""
    node_project("scripts", "tinybench", FILE, {FILE: script})
    assert list(by_name(as_json("check", "HEAD", "--blocks", 2))) == ["js/a > a", "js/a > b"]


@pytest.mark.parametrize("run", ["await bench.run()", "bench.runSync()"])
def test_a_file_that_has_just_read_another_is_still_forked(as_json, node_project, notes, run):
    script = f"""import {{ Bench }} from "tinybench";
note("loaded");
const bench = new Bench().add("a", () => note("called"));
{run.replace("await", 'await fs.promises.readFile("abstat.toml"); await')}"""
    node_project("scripts", "tinybench", FILE, {FILE: NOTE + script})
    as_json("check", "HEAD", "--blocks", 2)
    assert notes()[-1] == "called"  # in a process that did not load the file


def test_a_source_that_is_read_as_data_is_a_doubt(abstat, node_project):
    script = """import { Bench } from "tinybench"; import fs from "node:fs";
const text = fs.readFileSync("lib.mjs", "utf8");
await new Bench().add("split", () => text.split(" ")).run();"""
    node_project("scripts", "tinybench", FILE, {"lib.mjs": LIBRARY, FILE: USES + script})
    edit("lib.mjs", "export function mix", "// More words.\nexport function mix")
    assert "lib.mjs differs" in listed(abstat).text


@pytest.mark.parametrize("key", ["tinybench", "kernel"])
@pytest.mark.parametrize(
    "moved",
    [
        "setTimeout(() => mix(1), 0).unref()",
        "(globalThis.timer ??= setTimeout(mix, 9000).unref(), 1)",
    ],
    ids=["each call", "once"],
)
def test_work_that_moves_to_a_timer_does_not_pass(as_json, node_project, key, moved):
    script = """import { Bench } from "tinybench"; import { f } from "../lib.mjs";
await new Bench().add("f", f).run();"""
    files = {"lib.mjs": f"{LIBRARY}export function f() {{ mix(2) }}", FILE: script}
    node_project("scripts", key, FILE if key == "tinybench" else "lib.mjs:f", files)
    edit("lib.mjs", "mix(2)", moved)
    outcome = as_json("check", "HEAD", "--blocks", 4, "--max-slowdown", "900%")
    assert outcome.code == 3 and "leaves a timer behind" in json.dumps(outcome.json["caveats"])


def test_a_row_that_throws_and_a_script_that_breaks_are_named(as_json, node_project):
    script = """import { Bench } from "tinybench";
await new Bench().add("fine", () => {}).add("throws", () => { throw new Error("no input") }).run();"""
    files = {FILE: script, "bench/b.mjs": "import 'a-rival'"}
    node_project("scripts", "tinybench", f"{FILE} bench/b.mjs", files)
    outcome = as_json("check", "HEAD", "--blocks", 2)
    assert outcome.json["crashed"] == ["js/a > throws"] and outcome.code != 0
    texts = json.dumps(outcome.json["caveats"])
    assert "no input" in texts and "bench/b.mjs was skipped" in texts and "a-rival" in texts


def test_a_script_that_only_the_candidate_breaks_does_not_pass(as_json, node_project):
    script = 'import { Bench } from "tinybench"; await new Bench().add("a", () => {}).run();'
    files = {"lib.mjs": LIBRARY, FILE: USES + script, "bench/b.mjs": script}
    node_project("scripts", "tinybench", f"{FILE} bench/b.mjs", files)
    edit("lib.mjs", "export function mix", "function mix")
    assert as_json("check", "HEAD", "--blocks", 2, "--max-slowdown", "900%").code == 3


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("vitest", "--watch", "leave out --watch"),
        ("vitest", "--output-json=a.json", "leave out --output-json"),
        ("vitest", "--quick", "has no flag --quick"),
        ("vitest", "nowhere", "finds no benchmark"),
        ("vitest", "", "bad.bench.js: no fixture"),
        ("mitata", "", "must name a script"),
        ("mitata", "absent.js", "there is no script absent.js"),
        ("mitata", "/a.js", "the same script in every revision"),
        ("mitata", "--watch bad.bench.js", "leave out --watch"),
        ("mitata", "bad.bench.js", "Cannot find package 'mitata'"),
    ],
)
def test_bad_suites_are_refused(abstat, node_project, key, text, message):
    node_project("vitest4", key, text, {"bad.bench.js": "throw new Error('no fixture')"})
    assert abstat("check", "HEAD").refused(message)


def test_vitest_1_is_refused_by_name(abstat, repository):
    write("abstat.toml", "[benchmarks.js]\nvitest = ''")
    write("node_modules/vitest/package.json", '{"version": "1.6.1"}')
    commit()
    assert abstat("check", "HEAD").refused("has vitest 1.6.1, and abstat needs 2 or later")
