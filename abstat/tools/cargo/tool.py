"""The programs of `cargo bench`, which abstat runs directly since cargo would take a lock."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from abstat.errors import AbstatError
from abstat.git.files import Files
from abstat.model.specs import ToolRow
from abstat.tools import toolchains
from abstat.tools.cargo import criterion, libtest
from abstat.tools.cargo.finding import find_benchmarks
from abstat.tools.cargo.flags import CargoFlags, parse_flags
from abstat.tools.cargo.target import Target
from abstat.tools.harness import BuiltProject, Command, Harness, Output, Results, Work
from abstat.tools.protocol import Found, Listing

_KEY = "cargo"
_MESSAGES = "messages.json"


class Cargo(Harness):
    """The key `cargo`: arguments of `cargo bench`, whose targets use Criterion or libtest."""

    title = "Criterion, libtest"
    manifests = ("Cargo.toml",)
    run_time_variables = ("RUST_BACKTRACE", "RUST_LOG", "RUST_MIN_STACK")

    def find(self, files: Files, *, has_build: bool) -> Found | None:
        return find_benchmarks(files)

    def build_command(self, text: str) -> str:
        """Build the targets, and keep cargo's messages, which say where their programs are."""
        flags = parse_flags(text)
        folder = toolchains.build_folder(_KEY, text)
        build = ["cargo", *flags.toolchain, "bench", "--no-run", *flags.build_words]
        # Long warnings would push an error out of the lines that are shown.
        build.append("--message-format=json-render-diagnostics,json-diagnostic-short")
        lines = [
            toolchains.requiring("cargo", "Install Rust from https://rustup.rs"),
            # In folders that the user's configuration shares, one build would replace the other.
            'export CARGO_TARGET_DIR="$PWD/target" CARGO_BUILD_BUILD_DIR="$PWD/target"',
            f"mkdir -p {folder} && {shlex.join(build)} >{folder}/{_MESSAGES}",
        ]
        return "\n".join(lines)

    def list_rows(self, text: str, revision: BuiltProject) -> Listing:
        """Ask each program for its benchmarks, if its harness is one that can be asked."""
        flags = parse_flags(text)
        listing = Listing()
        for artifact in _artifacts(text, revision.folder):
            listing += _list_artifact(artifact, flags, revision)
        if listing.is_empty:
            raise AbstatError(
                f"cargo = {text!r} finds no benchmark. Check its filter and --features, add "
                "--workspace for other packages, and give Criterion's targets harness = false"
            )
        return listing

    def command(self, rows: Sequence[ToolRow], work: Work, scratch: Path) -> Command:
        (row,) = rows
        if row.runner == criterion.RUNNER:
            return criterion.command(row, work, scratch)
        return libtest.command(row, work, scratch)

    def read(self, rows: Sequence[ToolRow], output: Output, scratch: Path) -> Results:
        (row,) = rows
        if row.runner == criterion.RUNNER:
            return criterion.read(row, output, scratch)
        return libtest.read(row, output, scratch)

    def plainer(self, row: ToolRow) -> ToolRow | None:
        return None if row.runner == criterion.RUNNER else libtest.without_leap(row)


def _artifacts(text: str, suite_folder: Path) -> list[Mapping[str, Any]]:
    """Cargo's messages about the programs that `cargo bench` would run, in a fixed order."""
    path = suite_folder / toolchains.build_folder(_KEY, text) / _MESSAGES
    artifacts = []
    for line in toolchains.read_built(path, _KEY).split("\n"):
        if not line.startswith('{"reason":"compiler-artifact"'):  # a macro may print here too
            continue
        message = json.loads(line)
        if message["executable"] and message["profile"]["test"]:
            artifacts.append(message)
    return sorted(artifacts, key=lambda artifact: artifact["target"]["src_path"])


def _list_artifact(
    artifact: Mapping[str, Any], flags: CargoFlags, revision: BuiltProject
) -> Listing:
    target = _target(artifact, flags, revision.folder)
    name = target.label or artifact["target"]["name"]
    if "proc-macro" in artifact["target"]["kind"]:
        why = {name: "a procedural macro's own program runs only under cargo"}
        sources = Path(target.source).parent.rglob("*.rs")
        has_benchmarks = any(b"#[bench]" in source.read_bytes() for source in sources)
        return Listing(unmeasured=why) if has_benchmarks else Listing(skipped=why)
    # Looking inside is safer than asking: a program that ignores --list might run for hours.
    contents = Path(target.program).read_bytes()
    if libtest.MARK in contents:
        return libtest.list_rows(target, flags, revision)
    if criterion.MARK in contents:
        return criterion.list_rows(target, flags, revision)
    return Listing(unmeasured={name: "its harness is neither Criterion nor libtest"})


def _target(artifact: Mapping[str, Any], flags: CargoFlags, suite_folder: Path) -> Target:
    package = Path(artifact["manifest_path"]).parent
    source = artifact["target"]["src_path"]
    parts = []
    if not flags.names_one_package:
        outside = os.path.relpath(package, suite_folder.resolve())
        parts.append(toolchains.package_label(str(package), suite_folder, outside))
    if not flags.names_one_target:
        if "bench" in artifact["target"]["kind"]:
            parts.append(artifact["target"]["name"])
        else:  # a library, a binary and a bench target may all have the same name
            parts.append(os.path.relpath(source, package))
    label = "/".join(part for part in parts if part)
    return Target(label, artifact["executable"], str(package), source)
