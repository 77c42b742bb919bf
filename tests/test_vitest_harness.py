import json
import shutil
import sys
from pathlib import Path

import pytest
from local_revision import LocalRevision, figures, output_of

from abstat.errors import AbstatError
from abstat.model.specs import ToolRow
from abstat.tools.harness import MEETING_PLACE, SIDES, Work
from abstat.tools.known import TOOLS

VITEST = TOOLS["vitest"]
MODULES = Path(sys.prefix, "node_modules")  # from `npm install --prefix .venv vitest@4`
ROW = ToolRow(name="sort > small", program="/node", directory="/", selector="small")

# Each call adds its own number to a clock, which shows that the right one ran, and how often.
AWKWARD = """
import fs from "node:fs";
import { bench, describe } from "vitest";

function costs(name: string, milliseconds: number, options = {}, add = bench) {
  let time = 0;
  const call = async () => { time += milliseconds; fs.appendFileSync("calls", `${milliseconds} `) };
  add(name, call, { now: () => time, warmupTime: 0, ...options });
}
costs("a", 10);
costs("aa", 11);
costs("a", 12);
costs("slow", 20, { time: 5000 });
costs("counted", 30, { time: 0, iterations: 7 });
describe("group", () => {
  costs("(.*\\\\ é", 40);
  bench("throws", () => { throw new Error("no input") });
});
costs("later", 50, {}, bench.skip);
describe.skip("off", () => costs("a", 60));
costs("unwanted", 70);
"""
CONFIG = "export default { test: { benchmark: { outputJson: 'theirs.json' } } }"


def manifest(version):
    return {"node_modules/vitest/package.json": json.dumps({"version": version})}


class RecordedRevision(LocalRevision):
    """Its vitest lists these benchmarks, each a file, a title and perhaps a project."""

    def __init__(self, folder, benchmarks=(), version="4.1.0"):
        super().__init__(folder, manifest(version))
        self.lines = [self.line(*benchmark) for benchmark in benchmarks]

    def line(self, file, title, project=""):
        place = {"project": project, "file": str(self.folder / file)}
        return json.dumps({**place, "selector": "", "title": title, "number": 1, "skipped": False})

    def run(self, command, directory=None, may_hang=False):
        if "--help" in command.argv:
            return "-t, --testNamePattern <pattern>\n--fileParallelism\n--cache"
        (self.scratch / "results.jsonl").write_text("\n".join(self.lines))
        return "/node\n"


def project(folder, files):
    if not shutil.which("node") or not (MODULES / "vitest").exists():
        pytest.skip("needs node, and vitest in the virtual environment")
    (folder / "node_modules").symlink_to(MODULES)
    return LocalRevision(folder, files)


def test_vitest_lists_without_running_and_then_runs_exactly_the_rows_given(tmp_path):
    files = {"src/sort.bench.ts": AWKWARD, "other.bench.js": "(", "vitest.config.mjs": CONFIG}
    revision = project(tmp_path, files)
    listing = VITEST.list_rows("src -t '^(?!.*unwanted)'", revision)
    titles = ["a", "aa", "a (2)", "slow", "counted", "group > (.*\\ é", "group > throws"]
    assert {row.name for row in listing.rows} == {f"sort > {title}" for title in titles}
    assert set(listing.skipped) == {"sort > later", "sort > off > a"}
    assert {row.process for row in listing.rows} == {"src/sort.bench.ts"}
    assert not (tmp_path / "calls").exists()

    rows = [row for row in listing.rows if row.name not in ("sort > a", "sort > aa")]
    scratch = revision.empty_folder()
    command = VITEST.command(rows, Work(seconds=0.04), scratch)
    results = VITEST.read(rows, revision.output(command.argv, env=command.env), scratch)
    assert {name: figures(results, name)["wall"] for name in results.benchmarks} == pytest.approx(
        {
            "sort > a (2)": 0.012,
            "sort > slow": 0.020,
            "sort > counted": 0.030,
            "sort > group > (.*\\ é": 0.040,
        }
    )
    # One call of each is its warm-up.
    calls = (tmp_path / "calls").read_text().split()
    assert calls == ["12"] * 5 + ["20"] * 3 + ["30"] * 8 + ["40"] * 2
    (note,) = results.notes
    assert note.code == "failed"
    assert "sort > group > throws failed (Error: no input)" in note.text
    assert not (tmp_path / "theirs.json").exists()


SPINS_OR_AWAITS = """
import fs from "node:fs";
import { bench } from "vitest";
const loaded = performance.now();
bench("spins", () => {
  if (!fs.existsSync("waited")) fs.writeFileSync("waited", `${performance.now() - loaded}`);
  // A fixed amount of CPU time, so that V8's own threads are a small share on a busy machine too.
  const began = process.cpuUsage();
  while (process.cpuUsage(began).user + process.cpuUsage(began).system < 300_000);
});
bench("awaits", () => new Promise((resolve) => setTimeout(resolve, 20)));
"""


def test_a_row_waits_for_the_other_side_and_says_whether_one_thread_did_its_work(tmp_path):
    revision = project(tmp_path, {"a.bench.mjs": SPINS_OR_AWAITS})
    spins, awaits = VITEST.list_rows("", revision).rows
    assert not revision.measure(VITEST, awaits, Work(seconds=0.1))[1].is_serial

    scratch, meeting_place = revision.empty_folder(), revision.empty_folder()
    command = VITEST.command([spins], Work(seconds=0.3), scratch)
    env = {**command.env, MEETING_PLACE: str(meeting_place), SIDES: "2"}
    assert VITEST.read([spins], revision.output(command.argv, env=env), scratch).is_serial
    assert [file.read_text() for file in meeting_place.iterdir()] == ["."]
    assert float((tmp_path / "waited").read_text()) > 1000  # for a side that never came


def test_a_helper_of_vites_is_ended_and_awaited(tmp_path):
    config = """
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
const helper = spawn("sleep", ["20"], { stdio: "ignore" });
helper.unref();
helper.on("exit", () => writeFileSync("ended", ""));
export default {};
"""
    revision = project(tmp_path, {"a.bench.mjs": SPINS_OR_AWAITS, "vitest.config.mjs": config})
    assert VITEST.list_rows("", revision).rows and (tmp_path / "ended").exists()


def test_a_file_that_does_not_load_is_an_error(tmp_path):
    revision = project(tmp_path, {"bad.bench.js": "throw new Error('no fixture')"})
    with pytest.raises(AbstatError, match=r"bad\.bench\.js: no fixture"):
        VITEST.list_rows("", revision)


def test_a_name_has_its_whole_place_only_where_it_would_collide(tmp_path):
    benchmarks = [
        ("a/index.bench.ts", "parse"),
        ("a/index.bench.ts", "print"),
        ("b/index.benchmark.js", "parse"),
        ("dom.bench.ts", "walk", "jsdom"),
        ("dom.bench.ts", "walk", "node"),
    ]
    listing = VITEST.list_rows("", RecordedRevision(tmp_path, benchmarks))
    assert {row.name: row.process for row in listing.rows} == {
        "a/index.bench.ts > parse": "a/index.bench.ts",
        "index > print": "a/index.bench.ts",
        "b/index.benchmark.js > parse": "b/index.benchmark.js",
        "jsdom:dom.bench.ts > walk": "jsdom:dom.bench.ts",
        "node:dom.bench.ts > walk": "node:dom.bench.ts",
    }


def test_the_users_flags_reach_every_run(tmp_path):
    revision = RecordedRevision(tmp_path, [("a.bench.ts", "a")])
    rows = VITEST.list_rows("--no-file-parallelism --no-cache -t 'a b'", revision).rows
    argv = VITEST.command(rows, Work(0.01), tmp_path).argv
    assert argv[-4:] == ["--no-file-parallelism", "--no-cache", "-t", "a b"]


def test_a_row_that_did_not_run_is_an_error(tmp_path):
    with pytest.raises(AbstatError, match="listed sort > small, and then did not run it"):
        VITEST.read([ROW], output_of(""), tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--watch", "leave out --watch"),
        ("--output-json=a.json", "leave out --output-json"),
        ("--api.port 3000", "leave out --api"),
        ("--quick", "has no flag --quick"),
        ("src", "finds no benchmarks"),
    ],
)
def test_bad_text_is_refused(tmp_path, text, message):
    with pytest.raises(AbstatError, match=message):
        VITEST.list_rows(text, RecordedRevision(tmp_path))


@pytest.mark.parametrize("version", ["1.6.1", "5.1.2"])
def test_other_versions_are_refused_by_name(tmp_path, version):
    with pytest.raises(AbstatError, match=f"has vitest {version}, and abstat runs .* 2 to 4"):
        VITEST.list_rows("", RecordedRevision(tmp_path, version=version))


def test_vitest_must_be_installed(tmp_path):
    with pytest.raises(AbstatError, match="npm ci"):
        VITEST.list_rows("", LocalRevision(tmp_path))
