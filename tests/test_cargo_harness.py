import json
import re
import shutil
import subprocess
import sys
from unittest import mock

import pytest
from local_revision import LocalRevision, figures, output_of

from abstat.errors import AbstatError
from abstat.tools.cargo.building import CargoBuild
from abstat.tools.cargo.flags import parse_flags
from abstat.tools.harness import Work
from abstat.tools.known import TOOLS

CARGO = TOOLS["cargo"]
NIGHTLY = "+nightly --offline --profile dev"

MANIFEST = """[package]
name = "m"
version = "0.1.0"
edition = "2021"
[[bench]]
name = "own"
harness = false
"""
BENCHES = """#![feature(test)]
extern crate test;
#[bench] fn parse(_: &mut test::Bencher) { std::fs::read("Cargo.toml").unwrap(); }
#[bench] fn parse_all(_: &mut test::Bencher) {}
#[bench] #[ignore] fn slow(_: &mut test::Bencher) {}
#[cfg(feature = "x")]
#[bench]
fn gated(_: &mut test::Bencher) {}
#[test] fn fails() { panic!() }
"""

# Building Criterion takes a minute, so this lists as it does. IDS holds each title and its ID.
CRITERION = """#!{python} -IS
# This executable is a Criterion.rs benchmark.
import re, sys
if {whole_seconds} and "--warm-up-time=0.5" in sys.argv:
    sys.exit("error: Invalid value: The argument '0.5' isn't a valid value")
filters = [word for word in sys.argv[1:] if not word.startswith("--")]
print("Gnuplot not found, using plotters backend")
for title, full in {ids!r}:
    if all(re.search(pattern, full) for pattern in filters):
        print(title + ": bench")
"""


@pytest.fixture(scope="module")
def crate(tmp_path_factory):
    if not shutil.which("rustup"):
        pytest.skip("Rust is not installed")
    if (
        b"nightly-"
        not in subprocess.run(["rustup", "toolchain", "list"], capture_output=True).stdout
    ):
        pytest.skip("nightly Rust is not installed")
    files = {
        "Cargo.toml": MANIFEST,
        "src/lib.rs": BENCHES,
        "benches/m.rs": BENCHES,
        "benches/own.rs": 'fn main() { panic!("it must not be run") }',
    }
    revision = LocalRevision(tmp_path_factory.mktemp("cargo") / "a b=c", files)
    revision.build(CARGO, NIGHTLY, env={"CARGO_TARGET_DIR": str(revision.scratch)})
    return revision


@pytest.fixture(scope="module")
def listing(crate):
    return CARGO.list_rows(NIGHTLY, crate)


def list_criterion(folder, ids, text="", whole_seconds=False, package=".", source="", warn=print):
    script = CRITERION.format(python=sys.executable, ids=ids, whole_seconds=whole_seconds)
    message = {
        "reason": "compiler-artifact",
        "manifest_path": str(folder / package / "Cargo.toml"),
        "target": {"kind": ["bench"], "name": "speed", "src_path": str(folder / "speed.rs")},
        "profile": {"test": True},
        "executable": str(folder / package / "speed"),
    }
    messages = re.search(r"\S+/messages.json", CARGO.build_command(text))[0].lstrip(">")
    files = {f"{package}/speed": script, messages: json.dumps(message, separators=(",", ":"))}
    files["speed.rs"] = source
    revision = LocalRevision(folder, files)
    revision.warn = warn
    (folder / package / "speed").chmod(0o755)
    with mock.patch.object(CargoBuild, "added_variables", return_value={}):
        return CARGO.list_rows(text, revision)


def read_criterion(folder, printed):
    (row,) = list_criterion(folder, [("parse", "parse")]).rows
    files = {
        "criterion/parse/new/sample.json": '{"iters":[1.0,9.0],"times":[1100.0,900.0]}',
        "criterion/parse/new/benchmark.json": '{"group_id":"parse","throughput":{"Bytes":50}}',
    }
    return CARGO.read([row], output_of(printed), LocalRevision(folder / "run", files).folder)


def test_the_same_name_in_two_targets_is_two_rows(crate, listing):
    names = ["m:parse", "m:parse_all", "src/lib.rs:parse", "src/lib.rs:parse_all"]
    assert [row.name for row in listing.rows] == names
    assert all(row.program.startswith(f"{crate.folder}/target/") for row in listing.rows)


def test_ignored_benchmarks_and_other_harnesses_are_named(listing):
    gated = "a cfg attribute keeps 1 benchmark of its file out of the build; the file names --features x"
    assert listing.unmeasured == {"own": "its harness is neither Criterion nor libtest"}
    assert listing.skipped == {
        "m:gated": gated,
        "src/lib.rs:gated": gated,
        "m:slow": "it is marked #[ignore]",
        "src/lib.rs:slow": "it is marked #[ignore]",
    }


def test_a_libtest_row_runs_alone_in_its_package(crate, listing):
    printed, results = crate.measure(CARGO, CARGO.plainer(listing.rows[0]), Work(0.01))
    assert printed.count("ns/iter") == 1
    assert list(results.benchmarks) == ["m:parse"]


def test_libtests_figure_is_read_and_its_absence_is_an_error(listing, tmp_path):
    rows = [CARGO.plainer(listing.rows[0])]
    printed = "test parse ... bench:       1,234.50 ns/iter (+/- 7.25)\n"
    results = CARGO.read(rows, output_of(printed), tmp_path)
    assert figures(results, "m:parse") == pytest.approx({"wall": 1234.5e-9})
    with pytest.raises(AbstatError, match="m:parse ended with no result"):
        CARGO.read(rows, output_of("running 0 tests\n"), tmp_path)


def test_filters_narrow_the_listing_and_one_target_needs_no_label(crate):
    text = f"{NIGHTLY} --bench m l -- --skip all --include-ignored"
    crate.build(CARGO, text)
    assert [row.name for row in CARGO.list_rows(text, crate).rows] == ["slow"]


def test_each_of_criterions_filters_matches_one_id(tmp_path):
    ids = [(name, name) for name in ("a", "a/b", "a b (c|d)+", "axb", "a.b", "-v", "case #2")]
    ids.append(("x" * 100 + "...", "x" * 120))
    rows = list_criterion(tmp_path, ids).rows
    assert [row.name for row in rows] == [f"speed:{title}" for title, _ in ids]
    for row, (_, wanted) in zip(rows, ids, strict=True):
        pattern = CARGO.command([row], Work(0.04), tmp_path).argv[-1]
        assert [full for _, full in ids if re.search(pattern, full)] == [wanted]


def test_ids_that_no_filter_tells_apart_are_not_measured(tmp_path):
    long = "x" * 100
    ids = [("a", "a"), ("a #2", "a"), ("b", "b"), ("b", "b"), ("c", "c")]
    ids += [(f"{long}...", f"{long}1"), (f"{long}... #2", f"{long}2")]
    listing = list_criterion(tmp_path, ids, "--bench speed")
    assert [row.name for row in listing.rows] == ["c"]
    assert set(listing.unmeasured) == {"a", "a #2", "b", f"{long}...", f"{long}... #2"}


@pytest.mark.parametrize(("whole_seconds", "seconds"), [(True, "1"), (False, "0.040000000")])
def test_criterion_runs_as_briefly_as_its_version_allows(tmp_path, whole_seconds, seconds):
    (row,) = list_criterion(tmp_path, [("a", "a")], whole_seconds=whole_seconds).rows
    command = CARGO.command([row], Work(0.04), tmp_path / "run")
    times = [word for word in command.argv if word.startswith("--measurement-time")]
    assert times == [f"--measurement-time={seconds}"]
    assert command.env["CRITERION_HOME"] == f"{tmp_path}/run/criterion"


def test_a_workspaces_rows_hold_their_package_unless_one_is_chosen(tmp_path):
    for text, name in [("--workspace", "crates/x/speed:a"), ("-p x", "speed:a")]:
        (row,) = list_criterion(tmp_path, [("a", "a")], text, package="crates/x").rows
        assert row.name == name
        assert row.directory == f"{tmp_path}/crates/x"


def test_criterions_time_is_total_time_over_total_iterations(tmp_path):
    results = read_criterion(tmp_path, "test parse ... bench:         600 ns/iter (+/- 707)\n")
    found = figures(results, "speed:parse")
    assert list(found) == ["wall", "B/s"]
    assert found == pytest.approx({"wall": 200e-9, "B/s": 250e6})
    assert results.benchmarks["speed:parse"].variants[0].workload == "50 bytes"


def test_a_measurement_that_is_not_time_is_never_taken_for_it(tmp_path):
    results = read_criterion(tmp_path, "test parse ... bench:         600 cycles/iter (+/- 7)\n")
    assert not results.benchmarks
    assert "it measures cycles, not time" in results.notes[0].text


def test_a_criterion_row_that_left_no_result_is_an_error(tmp_path):
    rows = list_criterion(tmp_path, [("a", "a")]).rows
    with pytest.raises(AbstatError, match="left 0 results"):
        CARGO.read(rows, output_of(""), tmp_path)


def test_a_suite_with_no_benchmark_is_an_error(tmp_path):
    with pytest.raises(AbstatError, match="finds no benchmark"):
        list_criterion(tmp_path, [("a", "a")], "nothing")


def test_missing_cargo_and_a_missing_build_are_named(tmp_path):
    revision = LocalRevision(tmp_path)
    with pytest.raises(AbstatError, match="cargo is not on the PATH"):
        revision.build(CARGO, "", env={"PATH": str(tmp_path)})
    with pytest.raises(AbstatError, match="have not been built"):
        CARGO.list_rows("", revision)


def test_an_options_value_is_not_taken_for_a_filter():
    flags = parse_flags("+beta -F simd --bench=speed parse --locked -- --exact --nocapture")
    assert flags.toolchain == ["+beta"]
    assert flags.build_words == ["-F", "simd", "--bench", "speed", "--locked"]
    assert flags.filters == ["parse", "--exact"]
    assert flags.run == ["--nocapture"]


@pytest.mark.parametrize("text", ["", "--bench a --lib", "--bench 'a*'", "--bench a --benches"])
def test_text_that_could_build_two_targets_keeps_their_labels(text):
    assert not parse_flags(text).names_one_target


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--target-dir /tmp/t", "remove --target-dir"),
        ("--message-format=json", "remove --message-format"),
        ("-- --measurement-time 9", "remove --measurement-time"),
        ("-- --save-baseline b", "remove --save-baseline"),
        ("--features", "needs a value"),
    ],
)
def test_flags_that_cannot_be_obeyed_are_refused(text, message):
    with pytest.raises(AbstatError, match=message):
        CARGO.build_command(text)


@pytest.mark.parametrize(
    ("source", "is_said"),
    [
        ("group.measurement_time(Duration::from_secs(10));", True),
        ("config = Criterion::default().measurement_time(Duration::from_secs(10));", False),
    ],
)
def test_a_groups_own_measurement_time_is_said_at_once(tmp_path, source, is_said):
    warnings = []
    list_criterion(tmp_path, [("a", "a")], source=source, warn=warnings.append)
    assert any("measurement_time(Duration::from_secs(10))" in text for text in warnings) == is_said
