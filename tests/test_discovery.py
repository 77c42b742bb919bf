"""abstat init, and abstat check with no suite."""

import os
import shutil
import tomllib
from pathlib import Path

import pytest
from support import HURRIED, commit, git, write

PYTHON = {"pyproject.toml": '[project]\nname = "lib"'}
TEST = "def test_a(\n    data,\n    benchmark: Fixture,\n):\n    benchmark(int)\n"
GO = 'package p\nimport "testing"\nfunc BenchmarkA(b *testing.B) { for range b.N { _ = make([]byte, b.N%9) } }\n'
CRITERION = "use criterion::Criterion;"
VITEST = {"package.json": '{"devDependencies": {"vitest": "4"}}', "a.bench.ts": "bench('a', f)"}
CMAKE = (
    'cmake -B build-abstat -DCMAKE_BUILD_TYPE=Release {}&& cmake --build build-abstat -j "$(nproc)"'
)
GBENCH = "#include <benchmark/benchmark.h>\n"
OPTIONS = """project(p)
option(P_BUILD_BENCHMARKS "" OFF)
option(P_USE_SYSTEM_BENCHMARK "" OFF)
option(P_BUILD_TESTS "" ON)
"""
# the files; the key, its value and the build
PROJECTS = [
    (
        {
            "conftest.py": "@pytest.fixture()\ndef timed(benchmark): ...\n@fixture\ndef twice(timed): ...",
            "base.py": "class Plain: ...\nclass Base:\n    def test_a(self, benchmark): ...",
            "test_a.py": "def test_a(twice): ...",
            "test_b.py": "class TestB(base.Base): ...",
            "test_c.py": "def test_c(request):\n    request.getfixturevalue('benchmark')",
            "test_d.py": "class TestD(Plain):\n    def test_d(self, untimed):  # no benchmark",
        },
        "pytest",
        "base.py test_a.py test_b.py test_c.py",
        None,
    ),
    (
        {
            "CMakeLists.txt": OPTIONS
            + "if(P_BUILD_BENCHMARKS)\nadd_subdirectory(b)\nendif()\n"
            + "if(P_COMPILER_BENCH)\nadd_subdirectory(c)\nendif()",
            "b/a.cc": GBENCH,
        },
        "gbench",
        "build-abstat",
        CMAKE.format("-DP_BUILD_BENCHMARKS=ON -DP_BUILD_TESTS=OFF "),
    ),
    (
        {
            "CMakeLists.txt": OPTIONS + "if(P_BUILD_TESTS)\nadd_subdirectory(b)\nendif()",
            "b/a.cc": GBENCH,
        },
        "gbench",
        "build-abstat",
        CMAKE.format("-DP_BUILD_BENCHMARKS=ON -DP_BUILD_TESTS=ON "),
    ),
    (
        {**PYTHON, "tests/benchmarks/test_a.py": TEST, "tests/test_b.py": "# benchmark"},
        "pytest",
        "tests/benchmarks",
        None,
    ),
    (
        {**PYTHON, "tests/test_a b.py": TEST, "perf/bench_c.py": TEST},
        "pytest",
        "perf/bench_c.py 'tests/test_a b.py'",
        None,
    ),
    (
        {
            "test_a.py": "@pytest.mark.benchmark\ndef test_a(): ...",
            "pytest.ini": "addopts = -m 'not benchmark'",
        },
        "pytest",
        "test_a.py -m ''",
        None,
    ),
    (
        {
            **PYTHON,
            "asv/asv.conf.json": '{// why\n"benchmark_dir": "all",}',
            "asv/all/a.py": "def time_a(): ...",
        },
        "asv",
        "asv/all",
        None,
    ),
    ({"go.mod": "", "p/p_test.go": GO}, "go", "./...", None),
    (
        {"Cargo.toml": "[[bench]]\nrequired-features = ['x']", "benches/a.rs": CRITERION},
        "cargo",
        "--features x",
        None,
    ),
    (
        {
            "a/Cargo.toml": "[package]\nname = 'a'\n[[bench]]\nrequired-features = ['x']",
            "a/benches/a.rs": CRITERION,
            "Cargo.toml": "[workspace]",
        },
        "cargo",
        "--workspace --features a/x",
        None,
    ),
    (VITEST, "vitest", "", None),
    (
        {
            "package.json": '{"scripts": {"b": "vitest bench -c b.ts"}, "devDependencies": {"vitest": "5"}}',
            "t/a.js": "import { test } from 'vitest'\ntest('a', async ({ bench }) => {})",
        },
        "vitest",
        "--config b.ts",
        None,
    ),
    (
        {
            "bench/shared.ts": "import { Bench } from 'tinybench'",
            "bench/a.ts": "import { suite } from './shared.js'",
            "bench/data.js": "// import { Bench } from 'tinybench'",
            "src/b.bench.ts": "import { Bench } from 'tinybench'; const bench = 1; bench.run()",
            "package.json": VITEST["package.json"],
        },
        "tinybench",
        "bench/a.ts src/b.bench.ts",
        None,
    ),
    (
        {
            "package.json": '{"scripts": {"bench": "node ./speed.mjs"}}',
            "src/product.js": "import 'mitata'",
            "speed.mjs": "import { run } from 'mitata'",
        },
        "mitata",
        "speed.mjs",
        None,
    ),
    ({"perf/a.js": "var Benchmark = require('benchmark')"}, "benchmarkjs", "perf/a.js", None),
    (
        {"CMakeLists.txt": OPTIONS, "b/a.cc": GBENCH},
        "gbench",
        "build-abstat",
        CMAKE.format("-DP_BUILD_BENCHMARKS=ON -DP_BUILD_TESTS=OFF "),
    ),
    (
        {"CMakeLists.txt": OPTIONS, "test/a.cc": GBENCH},
        "gbench",
        "build-abstat",
        CMAKE.format("-DP_BUILD_BENCHMARKS=ON -DP_BUILD_TESTS=ON "),
    ),
    (
        {
            "CMakeLists.txt": "project(p)\nif (BUILD_TESTING)\nadd_subdirectory(b)\nendif()",
            "b/a.cc": 'BENCHMARK("a") { return 1; };',
        },
        "catch2",
        "build-abstat-catch2",
        CMAKE.format("-DBUILD_TESTING=ON ").replace("abstat", "abstat-catch2"),
    ),
]


def write_all(files):
    for name, text in files.items():
        write(name, text)


@pytest.mark.parametrize(("files", "key", "value", "build"), PROJECTS)
def test_init_writes_what_it_finds(abstat, repository, monkeypatch, files, key, value, build):
    write_all(files)
    top = Path.cwd()
    monkeypatch.chdir(Path(list(files)[-1]).parent)
    outcome = abstat("init")
    assert outcome.code == 0 and key in outcome.out and "abstat.toml" in outcome.out
    suite = tomllib.loads((top / "abstat.toml").read_text())
    assert suite["benchmarks"] == {key: {key: value}} and suite.get("build") == build
    assert abstat("init").refused("has a suite already")


def test_a_package_with_its_own_vitest_script_is_checked_from_its_folder(abstat, repository):
    script = '{"scripts": {"bench": "vitest bench"}}'
    write_all({**VITEST, "p/package.json": script, "p/a.bench.ts": VITEST["a.bench.ts"]})
    Path("a.bench.ts").unlink()
    assert abstat("init").refused("but p has benchmarks for vitest", "run abstat there")


def test_libtest_needs_no_nightly_compiler(abstat, repository):
    write_all({"Cargo.toml": "", "src/lib.rs": "#[bench]"})
    abstat("init")
    suite = tomllib.loads(Path("abstat.toml").read_text())
    assert suite["benchmarks"]["cargo"]["env"] == {"RUSTC_BOOTSTRAP": "1"}


def test_a_feature_that_a_whole_file_of_benchmarks_needs_is_turned_on(abstat, repository):
    write_all({"Cargo.toml": "", "benches/a.rs": '#![cfg(feature = "rand")]\n#[bench]'})
    abstat("init")
    assert 'cargo = "--features rand"' in Path("abstat.toml").read_text()


@pytest.mark.parametrize("command", ["init", "check"])
def test_others_benchmarks_are_not_the_projects(abstat, repository, command):
    write_all(
        {"go.mod": "", "vendor/p/p_test.go": GO, "built/test_a.py": TEST, ".gitignore": "built"}
    )
    assert abstat(command).refused("no benchmarks", "--run")
    write_all({"speed/go.mod": "", "speed/p_test.go": GO})
    assert abstat(command).refused("speed has benchmarks for go (1 file): run abstat there")


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{\n"a": ]', ":2"), ("", ": it is empty"), ('{"benchmark_dir": null}', ": benchmark_dir")],
)
def test_a_broken_asv_file_is_named(abstat, repository, text, cause):
    write("asv.conf.json", text)
    assert abstat("init").refused(f"asv.conf.json{cause}")


@pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
def test_go_benchmarks_behind_a_tag_or_in_another_module_are_named(as_json, repository):
    write_all({"go.mod": "module p\ngo 1.22", "p_test.go": GO})
    write("tagged_test.go", "//go:build perf\n\n" + GO.replace("BenchmarkA", "BenchmarkB"))
    write_all({"sub/go.mod": "module sub\ngo 1.22", "sub/p_test.go": GO})
    commit()
    outcome = as_json("check", "HEAD", "--blocks", 2, "--layouts", 1)
    assert "tagged_test.go was skipped" in outcome.out
    assert "not those of the separate project in sub" in outcome.out


@pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
def test_check_finds_the_suite_and_says_so(as_json, repository):
    write_all({"go.mod": "module p\ngo 1.22", "p_test.go": GO})
    commit()
    flags = ("--blocks", 2, "--max-slowdown", "900%", "--layouts", 1, "--undecided", "pass")
    outcome = as_json("check", "HEAD", *flags)
    assert outcome.code == 0 and "discovered" in outcome.caveats
    assert "there is no abstat.toml; found benchmarks for go (1 file)" in outcome.err
    assert outcome.comparison()["benchmark"] == "go/A" and not git("status", "--porcelain")
    write("p_test.go", GO + "broken")
    assert as_json("check", "HEAD", *flags).refused("does not build", "abstat init")


@pytest.mark.skipif(
    not shutil.which("cmake") or not os.path.exists("/usr/include/benchmark/benchmark.h"),
    reason="CMake or Google Benchmark is not installed",
)
def test_every_google_benchmark_program_of_a_cmake_project_is_run_and_no_other(
    as_json, repository, scratch
):
    source = (
        GBENCH
        + "void A(benchmark::State &s) { long n = 1; for (auto _ : s) benchmark::DoNotOptimize(n *= 3); }\nBENCHMARK(A);\n"
    )
    lists = """cmake_minimum_required(VERSION 3.13)
project(p CXX)
option(P_BENCHMARKS "" OFF)
add_executable(tool tool.cc)
if(P_BENCHMARKS)
  add_executable(one one.cc)
  add_executable(two two.cc)
  target_link_libraries(one benchmark)
  target_link_libraries(two benchmark_main benchmark)
endif()
"""
    tool = f'#include <stdio.h>\nint main() {{ fopen("{scratch}/ran", "w"); }}'
    write_all(
        {
            "CMakeLists.txt": lists,
            "one.cc": source + "BENCHMARK_MAIN();",
            "two.cc": source,
            "tool.cc": tool,
        }
    )
    commit()
    rows = as_json("check", "--list", "--layouts", 1, pacing=HURRIED).json["rows"]
    assert [row["benchmark"] for row in rows] == ["gbench/one/A", "gbench/two/A"]
    assert all(row["cost"] for row in rows) and not (scratch / "ran").exists()

    write("three.cc", source)
    write(
        "two.cc",
        source
        + "int main(int n, char **) { return n < 9 || benchmark::RunSpecifiedBenchmarks(); }",
    )
    flags = ("--layouts", 1, "--blocks", 2, "--filter", "one|two|three")
    outcome = as_json("check", "HEAD", *flags, pacing=HURRIED)
    assert outcome.code != 0 and sorted(outcome.json["unmeasured"]) == [
        "gbench/three.cc",
        "gbench/two",
    ]


def test_a_script_that_the_baseline_lacks_is_named_with_carry(abstat, repository):
    commit()
    write("tools/bench.sh", "#!/bin/sh\n", executable=True)
    for command in ("./tools/bench.sh", "sh tools/bench.sh"):
        outcome = abstat("check", "HEAD", "--run", command, "--blocks", 2)
        assert outcome.refused("HEAD lacks tools/bench.sh", 'carry = ["tools/bench.sh"]')


def test_nodes_own_frames_do_not_push_a_builds_error_out_of_view(abstat, repository):
    frame = "    at f (/x/node_modules/p.js:1:1)"
    write("build.sh", f"echo too old >&2; yes '{frame}' | head -20 >&2; exit 1")
    commit()
    assert abstat("check", "HEAD", "--build", "sh build.sh", "--run", "./a").refused("too old")
