"""The programs of `cargo bench`, which abstat runs directly since cargo would take a lock."""

import contextlib
import os
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from abstat.errors import AbstatError
from abstat.git.files import Files
from abstat.model.specs import ToolRow
from abstat.tools import toolchains
from abstat.tools.benchmark_code import blocks_at, without_comment_lines
from abstat.tools.cargo import building, criterion, libtest
from abstat.tools.cargo.building import Artifact, CargoBuild
from abstat.tools.cargo.finding import find_benchmarks, with_target_of
from abstat.tools.cargo.flags import CargoFlags
from abstat.tools.cargo.left_out import left_out
from abstat.tools.cargo.target import Target, variables
from abstat.tools.harness import BuiltProject, Command, Harness, Output, Results, Work
from abstat.tools.protocol import Found, Listing

_BENCH_ATTRIBUTE = re.compile(r"#\[bench\]")
_PRINTED = "printed"


class Cargo(Harness):
    """The key `cargo`: arguments of `cargo bench`, whose targets use Criterion or libtest."""

    title = "Criterion, libtest"
    manifests = ("Cargo.toml",)
    lock = "Cargo.lock"
    source_suffixes = (".rs",)
    reusable = ("target/*/.fingerprint", "target/*/build", "target/*/deps")
    version_command = ("rustc", "-vV")
    toolchain_variables = "CARGO.*|RUST.*"
    run_time_variables = ("RUST_BACKTRACE", "RUST_LOG", "RUST_MIN_STACK")
    describing_variables = ("CARGO_PKG_",)  # what `env!` takes from these is in the code

    def find(self, files: Files, *, has_build: bool) -> Found | None:
        return find_benchmarks(files)

    def own_code(self, texts: Sequence[str], selector: str | None, *, is_mixed: bool) -> object:
        """Among the product's code, only the `#[bench]` functions."""
        code = without_comment_lines("\n".join(texts))
        if not is_mixed:
            return code.split()
        functions = list(blocks_at(_BENCH_ATTRIBUTE, code))
        if selector is None:
            return functions
        return [each for each in functions if f"fn {selector.rpartition('::')[2]}(" in each]

    def manifest_edits(self, source: Path, giver: Path, receiver: Path) -> dict[Path, bytes]:
        return with_target_of(source, giver, receiver)

    def build_command(self, text: str) -> str:
        return building.build_command(text)

    def list_rows(self, text: str, revision: BuiltProject) -> Listing:
        """Ask each program for its benchmarks, if its harness is one that can be asked."""
        build = CargoBuild(text, revision)
        added = build.added_variables()
        listing = Listing()
        for artifact in build.programs:
            own = added.get(Path(artifact["executable"]).name, {})
            target = _target(artifact, own, build.flags, revision.folder)
            listing += _list_target(target, artifact, build.flags, revision)
        if listing.is_empty:
            raise AbstatError(
                f"cargo = {text!r} finds no benchmark. Check its filter and --features, add "
                "--workspace for other packages, and give Criterion's targets harness = false"
            )
        return listing + left_out(build, revision)

    def run_as_author(
        self,
        text: str,
        rows: Sequence[ToolRow],
        seconds: float,
        revision: BuiltProject,
        *,
        alone: bool = False,
    ) -> Mapping[str, float]:
        """One `cargo bench`, in which each program gets the flags of its own harness."""
        build = CargoBuild(text, revision)
        by_program: dict[str, list[ToolRow]] = {}
        for row in rows:
            by_program.setdefault(row.program, []).append(row)
        folders = {each: Path(tempfile.mkdtemp(dir=revision.scratch)) for each in by_program}
        commands = {}
        for program, own in by_program.items():
            harness = criterion if own[0].runner == criterion.RUNNER else libtest
            filters = harness.filters_for(own) if alone or revision.is_filtered else None
            flags = harness.brief_flags(own[0], seconds)
            flags += build.flags.filters if filters is None else filters
            assignments = [f"{name}={value}" for name, value in variables(folders[program]).items()]
            printed = shlex.quote(str(folders[program] / _PRINTED))
            words = [shlex.join(["env", *assignments])]
            if harness is libtest:
                words += libtest.brief_assignments(seconds, folders[program])
            commands[program] = [*words, '"$1"', shlex.join(flags), f">{printed}"]
        with contextlib.suppress(AbstatError):  # measuring will say which row is broken
            build.run(commands)
        times: dict[str, float] = {}
        for program, own in by_program.items():
            with contextlib.suppress(AbstatError):
                if own[0].runner == criterion.RUNNER:
                    times |= criterion.times_in(folders[program], own)
                else:
                    times |= libtest.times_in(folders[program] / _PRINTED, own)
        return times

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


def _list_target(
    target: Target, artifact: Artifact, flags: CargoFlags, revision: BuiltProject
) -> Listing:
    name = target.label or artifact["target"]["name"]
    # Looking inside is safer than asking: a program that ignores --list might run for hours.
    contents = Path(target.program).read_bytes()
    if libtest.MARK in contents:
        listing = libtest.list_rows(target, flags, revision)
        if b"criterion_main!" in Path(target.source).read_bytes() and listing.is_empty:
            source = os.path.relpath(target.source, revision.folder)
            why = f"{source} is written for Criterion, and its [[bench]] lacks harness = false"
            return Listing(unmeasured={name: why})
        return listing
    if criterion.MARK in contents:
        return criterion.list_rows(target, flags, revision)
    return Listing(unmeasured={name: "its harness is neither Criterion nor libtest"})


def _target(
    artifact: Artifact, added: Mapping[str, str], flags: CargoFlags, suite_folder: Path
) -> Target:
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
    return Target(label, artifact["executable"], str(package), source, added)
