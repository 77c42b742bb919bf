"""Benchmarks that the tool leaves out are named, and block a change that only they would see."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest
from go_projects import FEW_ROUNDS, benchmarks, gates, module, needs_go, noted, product
from support import commit, write

pytestmark = pytest.mark.usefixtures("repository")


@pytest.fixture
def check(as_json):
    return lambda *flags: as_json("check", "HEAD", *FEW_ROUNDS, *flags)


def package(folder, head=""):
    product(1000, folder)
    benchmarks(folder, head=head, F="costs(b, Cost)")


@needs_go
def test_every_module_of_a_workspace_is_measured(check):
    write("go.work", "go 1.24\nuse (\n.\n./codec\n)\n")
    for folder, name in (".", "m"), ("codec", "m/codec"):
        module(folder, name)
        package(folder)
    commit()
    product(4000, "codec")
    assert gates(check()) == {"F": "pass", "codec:F": "fail"}


@needs_go
def test_a_nested_module_and_a_tagged_file_block_only_a_change_to_their_code(check):
    module()
    package(".")
    module("nested", "m/nested")
    package("nested")
    package("heavy", head="//go:build bench\n\n")
    commit()
    assert check("--export", "../junit.xml").code == 0
    junit = Path("../junit.xml").read_text()
    assert "go/nested" in junit and "go/heavy/m_test.go" in junit
    product(4000, "nested")
    product(4000, "heavy")
    outcome = check()
    assert outcome.code == 3
    assert noted(outcome, "unmeasured").keys() == {"go/nested", "go/heavy/m_test.go"}


@needs_go
def test_benchmarks_of_the_projects_release_do_not_pass_a_change(check, scratch, monkeypatch):
    module()
    product(1000)
    proxy = scratch / "proxy/example.test/m/@v"
    write(proxy / "v1.0.0.mod", Path("go.mod").read_text())
    write(proxy / "v1.0.0.info", '{"Version": "v1.0.0"}')
    with zipfile.ZipFile(proxy / "v1.0.0.zip", "w") as release:
        for name in ("go.mod", "m.go"):
            release.write(name, f"example.test/m@v1.0.0/{name}")
    monkeypatch.setenv("GOPROXY", f"file://{scratch}/proxy")
    monkeypatch.setenv("GOMODCACHE", str(scratch / "modules"))
    monkeypatch.setenv("GOFLAGS", "-mod=mod -modcacherw")
    monkeypatch.setenv("GOSUMDB", "off")
    write("bench/go.mod", "module example.test/bench\ngo 1.24\nrequire example.test/m v1.0.0\n")
    benchmarks("bench", imports='lib "example.test/m";', F="costs(b, lib.Cost)")
    commit()
    product(4000)
    os.chdir("bench")
    outcome = check()
    assert outcome.code == 3
    assert "use its release" in noted(outcome, "unmeasured")["go/example.test/m"]


@needs_go
def test_a_projects_first_benchmarks_in_a_new_module_are_new(check):
    module()
    product(1000)
    commit()
    replace = "require example.test/m v0.0.0\nreplace example.test/m => ../"
    write("bench/go.mod", f"module example.test/bench\ngo 1.24\n{replace}\n")
    benchmarks("bench", imports='lib "example.test/m";', F="costs(b, lib.Cost)")
    os.chdir("bench")
    outcome = check()
    assert outcome.code == 0 and "new" in outcome.caveats


def test_go_benchmarks_with_no_module_are_told_of_go_mod(abstat):
    package(".")
    commit()
    assert abstat("check", "HEAD").refused("m_test.go", "go mod init")


CMAKE = """cmake_minimum_required(VERSION 3.16)
project(m CXX)
find_package(benchmark REQUIRED)
add_library(m src/parse.cc)
add_executable(other bench/other.cc)
target_link_libraries(other benchmark::benchmark_main)
add_executable(parse EXCLUDE_FROM_ALL bench/parse.cc)
"""
GBENCH = """#include <benchmark/benchmark.h>
static void A(benchmark::State& s) { for (auto _ : s) benchmark::ClobberMemory(); }
BENCHMARK(A);
"""


@pytest.mark.skipif(not os.path.exists("/usr/include/benchmark"), reason="needs Google Benchmark")
def test_an_unbuilt_source_is_not_taken_for_a_built_one_of_its_name(as_json):
    write("CMakeLists.txt", CMAKE)
    write("src/parse.cc", "int parse() { return 1; }")
    write("bench/other.cc", GBENCH)
    write("bench/parse.cc", GBENCH)
    commit()
    outcome = as_json("check", "HEAD", *FEW_ROUNDS, "--filter", "parse")
    assert outcome.code == 3 and noted(outcome, "unmeasured").keys() == {"gbench/bench/parse.cc"}


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_a_criterion_file_without_its_harness_is_named(check):
    write("Cargo.toml", '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n')
    write(".gitignore", "target\n")
    write("src/lib.rs", "")
    macro = "macro_rules! criterion_main { ($g:ident) => { fn main() {} } }"
    write("benches/forgotten.rs", f"{macro}\ncriterion_main!(all);\n")
    bench = "#[bench] fn a(b: &mut test::Bencher) { b.iter(|| 1) }"
    write("benches/usual.rs", f"#![feature(test)]\nextern crate test;\n{bench}\n")
    write("abstat.toml", '[benchmarks.s]\ncargo = ""\nenv.RUSTC_BOOTSTRAP = "1"\n')
    commit()
    outcome = check("--filter", "forgotten")
    assert outcome.code == 3 and "harness = false" in noted(outcome, "unmeasured")["s/forgotten"]
