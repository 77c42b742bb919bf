"""A real suite for each harness, and the edits that self_timed.py makes to them."""

import random
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from layouts import unused_c, unused_go
from projects import debian_packages, debian_source, npm_source


class Edit(NamedTuple):
    """Text to put after the one place in a file that has `after`."""

    file: str
    after: str
    text: str

    def apply(self, folder: Path) -> None:
        replace(folder / self.file, self.after, self.after + self.text)


class Suite(NamedTuple):
    make: Callable[[Path], None]
    build: str  # the suite's own lines, above its benchmark
    key: str  # the benchmark's one line
    plain_build: str  # what a user would add to that build, and run, with no abstat
    plain_run: str
    seconds: int  # that each tool gets
    trials: int  # of identical sides
    # Every tenth call does its work twice, so these rows are truly 10% slower.
    tenth_twice: list[Edit]
    slowed_rows: str


def replace(path: Path, old: str, new: str) -> None:
    text = path.read_text()
    assert text.count(old) == 1, f"{path} should have {old!r} once"
    path.write_text(text.replace(old, new))


# Go's own regexp package.

GO_ROWS = (
    "^Benchmark(Find|FindString|FindSubmatch|FindStringSubmatch|FindAllNoMatches|Literal|NotLiteral"
    "|MatchClass|MatchClass_InRange|ReplaceAll|AnchoredLiteralShortNonMatch|AnchoredShortMatch"
    "|AnchoredLongMatch|OnePassShortA|NotOnePassShortA|OnePassShortB|NotOnePassShortB"
    "|OnePassLongPrefix|OnePassLongNotPrefix|QuoteMetaAll)$"
)


def regexp(folder: Path) -> None:
    root = subprocess.run(["go", "env", "GOROOT"], check=True, capture_output=True, text=True)
    # Two of its test files import a package that only Go's own may.
    unwanted = shutil.ignore_patterns("syntax", "testdata", "exec*_test.go", "example_test.go")
    shutil.copytree(Path(root.stdout.strip(), "src/regexp"), folder, ignore=unwanted)
    (folder / "go.mod").write_text("module example/regexp\n\ngo 1.25\n")


def move_go(folder: Path, rng: random.Random) -> None:
    (folder / "a.go").write_text(unused_go("", rng).replace("package main", "package regexp"))


def spin_in_go(passes: int) -> Edit:
    spin = f"x := len(src); for range {passes} {{ x *= x }}; if x == 7 {{ return nil }}\n"
    return Edit("regexp.go", "repl func(dst []byte, m []int) []byte) []byte {\n", spin)


GO = Suite(
    regexp,
    build="",
    key=f"go = '. -bench \"{GO_ROWS}\"'",
    plain_build="go test -c -o bench .",
    plain_run=f'./bench -test.run NONE -test.bench "{GO_ROWS}" -test.benchtime 20ms',
    seconds=40,
    trials=1,
    tenth_twice=[
        Edit("regexp.go", '\t"unicode/utf8"\n)\n', "\nvar calls int\n"),
        Edit(
            "regexp.go",
            "func (re *Regexp) MatchString(s string) bool {\n",
            "if calls++; calls%10 == 0 { re.doMatch(nil, nil, s) }\n",
        ),
    ],
    slowed_rows="/(NotLiteral|MatchClass|MatchClass_InRange)$",
)

# Debian's snappy, with Debian's Google Benchmark.

SNAPPY_ROWS = "^BM_(UFlat/[0-7]|UValidate/[0-3]|UIOVec/[0-1]|ZFlat/[0-5])$"
SNAPPY_BUILD = (
    "build = '''cmake -B build -DCMAKE_BUILD_TYPE=Release -DSNAPPY_BUILD_TESTS=OFF "
    "-DSNAPPY_BUILD_BENCHMARKS=OFF && cmake --build build -j2 && c++ -O2 -DNDEBUG -DHAVE_CONFIG_H "
    "-Ibuild -I. snappy_benchmark.cc snappy-test.cc snappy_test_data.cc build/libsnappy.a "
    "-lbenchmark_main -lbenchmark -lz -o build/bench'''"
)


def snappy(folder: Path) -> None:
    debian_source("snappy", folder)
    # As Debian patches it, for GCC 11 and later.
    replace(folder / "snappy.cc", "\nsize_t AdvanceToNextTag(", "\ninline size_t AdvanceToNextTag(")


def move_snappy(folder: Path, rng: random.Random) -> None:
    file = folder / rng.choice(["snappy.cc", "snappy-test.cc", "snappy_benchmark.cc"])
    file.write_text(unused_c("unused", rng) + file.read_text())


def spin_in_snappy(passes: int) -> Edit:
    spin = f'long x = 1; for (int n = {passes}; n--;) __asm__ volatile("imul %0, %0" : "+r"(x));\n'
    opening = "bool IsValidCompressedBuffer(const char* compressed, size_t compressed_length) {\n"
    return Edit("snappy.cc", opening, spin)


GBENCH = Suite(
    snappy,
    build=SNAPPY_BUILD,
    key=f"gbench = 'build/bench \"--benchmark_filter={SNAPPY_ROWS}\"'",
    plain_build="",
    plain_run=(
        f'build/bench "--benchmark_filter={SNAPPY_ROWS}" --benchmark_format=json '
        "--benchmark_min_time=0.02"
    ),
    seconds=40,
    trials=1,
    tenth_twice=[
        Edit(
            "snappy.cc",
            "size_t compressed_length,\n                   char* uncompressed) {\n",
            "static int calls;\n"
            "if (++calls % 11 == 0) RawUncompress(compressed, compressed_length, uncompressed);\n",
        )
    ],
    slowed_rows="/BM_UFlat/[01]$",
)

# TinyTemplate, with the Criterion 0.5 of Debian 13.

CRATES = "debian/usr/share/cargo/registry"
TABLE_SIZES = "[1usize, 5, 10, 50]"


def tinytemplate(folder: Path) -> None:
    debian_packages("trixie", ["librust-criterion-dev"], Path("debian"))
    shutil.copytree(f"{CRATES}/tinytemplate-1.2.1", folder)
    (folder / ".cargo").mkdir()
    (folder / ".cargo/config.toml").write_text(
        f"source.crates-io.replace-with = 'debian'\n"
        f"source.debian.directory = '{Path(CRATES).resolve()}'\n"
    )
    # Its benchmark was written for Criterion 0.3, and makes one call that 0.4 removed.
    replace(folder / "Cargo.toml", 'version = "0.3"', 'version = "0.5"')
    source = folder / "benches/benchmarks.rs"
    replace(
        source,
        'criterion.bench_function_over_inputs(\n        "render-table",\n        move |b, size|',
        f"for size in &{TABLE_SIZES} {{ "
        'criterion.bench_function(&format!("render/{}", size), |b|',
    )
    replace(source, "vec![1usize, 5, 10, 50, 100, 200],\n    );", "); }")


CRITERION = Suite(
    tinytemplate,
    build="",
    key="cargo = '--bench benchmarks'",
    plain_build="cargo bench --no-run",
    plain_run=(
        "cargo bench --bench benchmarks -- --noplot --warm-up-time 0.02 --measurement-time 0.05 "
        "--sample-size 10 --nresamples 1001 --output-format bencher"
    ),
    seconds=15,
    trials=2,
    tenth_twice=[
        Edit(
            "src/lib.rs",
            "        C: Serialize,\n    {\n",
            "static mut CALLS: u64 = 0;\n"
            "if unsafe { CALLS += 1; CALLS % 11 == 0 } { self.render(template, context)?; }\n",
        )
    ],
    slowed_rows="/render/(5|10)$",
)

# ox, a library for Ethereum in TypeScript.

OX_FILE = "src/core/Base64.bench.ts"
OX_CONFIG = "export default { resolve: { alias: { 'vp/test': 'vitest' } } };\n"
# Prints vitest's results as Go's, since no format of its own can be read.
OX_REPORT = """
const { files } = JSON.parse(require("fs").readFileSync("results.json"));
const benchmarks = files[0].groups.flatMap((group) => group.benchmarks);
benchmarks.forEach(({ mean }, row) => console.log(`BenchmarkRow${row}x 1 ${1e6 * mean} ns/op`));
"""


def ox(folder: Path) -> None:
    if not Path("ox").exists():
        npm_source("ox", "1.8.3", Path("ox"))
    shutil.copytree("ox/src", folder / "src", ignore=shutil.ignore_patterns("tsconfig*"))
    (folder / "vitest.config.mjs").write_text(OX_CONFIG)
    (folder / "report.cjs").write_text(OX_REPORT)
    (folder / "package.json").write_text('{"type": "module"}')
    install = [
        "npm",
        "install",
        "--package-lock-only",
        "vitest@4",
        "@noble/hashes",
        "@noble/curves",
    ]
    subprocess.run(install, cwd=folder, check=True, capture_output=True)


VITEST = Suite(
    ox,
    build="build = 'npm ci'",
    key=f"vitest = '{OX_FILE} -t Base64.fromBytes'",
    plain_build="",
    plain_run=(
        f"node_modules/.bin/vitest bench --run {OX_FILE} -t Base64.fromBytes "
        "--outputJson results.json >/dev/null && node report.cjs"
    ),
    seconds=200,  # less is too little for the fewest rounds
    trials=1,
    tenth_twice=[
        Edit("src/core/Base64.ts", "import * as Bytes from './Bytes.js'\n", "let calls = 0\n"),
        Edit(
            "src/core/Base64.ts",
            "(value: Bytes.Bytes, options: fromBytes.Options = {}) {\n",
            "if (++calls % 10 === 0) internal.fromBytes(value, options)\n",
        ),
    ],
    slowed_rows="4096 bytes",
)

SUITES = {"Go": GO, "Google Benchmark": GBENCH, "Criterion": CRITERION, "vitest": VITEST}
