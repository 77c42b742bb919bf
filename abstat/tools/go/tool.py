"""Go's benchmarks, in a test program for each package."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from abstat.errors import AbstatError
from abstat.formats.tools import golang
from abstat.git.files import Files
from abstat.machine.own_clock import is_in_go
from abstat.model import caveats
from abstat.model.specs import ToolRow
from abstat.tools.go import building
from abstat.tools.go.building import GoBuild
from abstat.tools.go.left_out import left_out
from abstat.tools.go.linker import LINKER
from abstat.tools.go.own_code import go_code
from abstat.tools.go.reference import PackageByGo, exactly, figures_in
from abstat.tools.harness import BuiltProject, Command, Harness, Output, Results, Work
from abstat.tools.protocol import Found, Listing

_UNIT = re.compile(r"^Unit .*", re.M)


class Go(Harness):
    """The key `go`: packages, and flags of `go test`."""

    title = "Go"
    manifests = ("go.mod", "go.work")
    lock = "go.sum"
    source_suffixes = (".go",)
    version_command = ("go", "version")
    toolchain_variables = "CGO.*|GO[A-Z0-9]+"
    run_time_variables = ("GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GOTRACEBACK")
    linker = LINKER

    def find(self, files: Files, *, has_build: bool) -> Found | None:
        """The benchmarks of this folder's workspace, or else of its module."""
        if not any(map(files.has, self.manifests)):
            return None
        mentioning = self.sources(files)
        if files.has("go.work"):
            return Found(value=building.WORKSPACE, sources=mentioning) if mentioning else None
        modules = {path: files.owner(path, "go.mod") for path in mentioning}
        sources = [path for path, module in modules.items() if module == Path()]
        elsewhere = sorted(set(modules.values()) - {Path()})
        return Found(value="./...", sources=sources, elsewhere=elsewhere) if sources else None

    def why_not_found(self, files: Files) -> str | None:
        if sources := self.sources(files):
            return f"{sources[0]} has Go benchmarks, but there is no go.mod: run go mod init"
        return None

    def sources(self, files: Files) -> list[Path]:
        return files.containing("func Benchmark", "*_test.go")

    def files_of_one(self, source: Path, every_file: Collection[Path]) -> set[Path]:
        """A package's test files, and their data."""
        package = source.parent
        tests = {file for file in every_file if file.parent == package and file.match("*_test.go")}
        return tests | {file for file in every_file if file.is_relative_to(package / "testdata")}

    def own_code(self, texts: Sequence[str], selector: str | None, *, is_mixed: bool) -> object:
        return go_code(texts, selector)

    def serial_variables(self, program: str) -> Mapping[str, str]:
        """Go's collector uses every idle core, which does not make a benchmark parallel."""
        return {"GOGC": "off", "GOMEMLIMIT": "1GiB"} if is_in_go(program) else {}

    def build_command(self, text: str) -> str:
        return building.build_command(text)

    def list_rows(self, text: str, revision: BuiltProject) -> Listing:
        """Have `go test` run each benchmark briefly, since only that shows its sub-benchmarks."""
        build = GoBuild(text, revision.folder)
        packages = [PackageByGo(program, build, revision) for program in build.programs]
        wanted = [package.wanted_by_filter() for package in packages]
        if all(start is None for own in wanted for start in own.values()):
            wanted = [{} for _ in packages]  # the filter may name a sub-benchmark
        listing = Listing()
        for package, own in zip(packages, wanted, strict=True):
            if set(own.values()) != {None}:
                listing += package.listing(own)
        if listing.is_empty:
            raise AbstatError(
                f"go = {text!r} finds no benchmark. Check its packages, -bench and -tags; "
                "./... names every package in the module"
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
        build = GoBuild(text, revision.folder)
        times: dict[str, float] = {}
        for program in build.programs:
            if own := [row for row in rows if row.program == program.program]:
                times |= PackageByGo(program, build, revision).times(own, seconds, alone=alone)
        return times

    def command(self, rows: Sequence[ToolRow], work: Work, scratch: Path) -> Command:
        """Run one row. It is not verbose, since many suites then log while they are timed."""
        (row,) = rows
        amount = f"{work.seconds:.9f}s"
        if work.iterations is not None and row.length_control == "iterations":
            amount = f"{work.iterations}x"
        argv = [row.program, f"-test.bench={exactly(row.selector)}", f"-test.benchtime={amount}"]
        return Command([*argv, *row.arguments], {"PWD": row.directory, "TMPDIR": str(scratch)})

    def read(self, rows: Sequence[ToolRow], output: Output, scratch: Path) -> Results:
        (row,) = rows
        text = output.stdout.text
        if "--- FAIL: Benchmark" in text:
            raise AbstatError(f"{row.name} failed:\n{text.strip()}")
        is_told = f"-test.cpu={row.cores}" in row.arguments
        figures = figures_in(text, row.selector, row.cores if is_told else None)
        if figures is None:
            if "PASS\n" not in text:
                raise AbstatError(f"{row.name} ended with no result:\n{text.strip()}")
            why = " (it called b.Skip, or its name is not the same in every run)"
            return Results({}, [caveats.SKIPPED.caveat(name=row.name, why=why)])
        lines = [*_UNIT.findall(text), f"BenchmarkRow\t{figures}"]
        record = golang.read_text(replace(output.stdout, text="\n".join(lines)))
        return Results({row.name: record.benchmarks[0]})
