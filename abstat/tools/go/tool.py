"""Go's benchmarks, in a test program for each package."""

import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from abstat.errors import AbstatError
from abstat.formats.tools import golang
from abstat.git.files import Files
from abstat.machine.own_clock import is_in_go
from abstat.model import caveats
from abstat.model.specs import ToolRow
from abstat.tools import toolchains
from abstat.tools.go.flags import GoFlags, parse_flags
from abstat.tools.go.linker import LINKER
from abstat.tools.harness import (
    BuiltProject,
    Command,
    Harness,
    Output,
    ProgramFailed,
    Results,
    Work,
)
from abstat.tools.protocol import Found, Listing

_KEY = "go"
_PACKAGES = "packages.txt"  # a line for each program built: its import path, a space, its folder
_PACKAGE_LINE = "{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{.Dir}}{{end}}"
_IGNORED = "ignored.txt"  # the paths of the files that build constraints leave out
_IGNORED_LINES = '{{range .IgnoredGoFiles}}{{$.Dir}}/{{.}}{{"\\n"}}{{end}}'
# The user's flags follow these, and so override them.
_DEFAULTS = ("-test.paniconexit0", "-test.run=^$", "-test.benchmem")

# None of these starts at a line's start, since a benchmark may print with no newline.
_LISTED = re.compile(r"(Benchmark(?![a-z])\S*) *\t *\d+(\t.*)?$", re.M)
_SKIPPED = re.compile(r"(?:\.go:\d+: (.*)\n)?--- SKIP: (Benchmark\S*)")
_FAILED = re.compile(r"--- FAIL: Benchmark")
_FAILED_NAME = re.compile(r"--- FAIL: (Benchmark\S*)")
_ANNOUNCED = re.compile(r"^Benchmark\S*$", re.M)
_FIGURES = re.compile(r"(?<!\d)[1-9]\d*\t *[\d.]+ ns/op.*")
_UNIT = re.compile(r"^Unit .*", re.M)


class _TestProgram(NamedTuple):
    label: str
    program: str
    directory: str


class Go(Harness):
    """The key `go`: packages, and flags of `go test`."""

    title = "Go"
    manifests = ("go.mod", "go.work")
    run_time_variables = ("GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GOTRACEBACK")
    linker = LINKER

    def find(self, files: Files, *, has_build: bool) -> Found | None:
        """The benchmarks of this folder's module. `./...` does not reach a module within it."""
        if not files.has("go.mod"):
            return None
        mentioning = files.containing("func Benchmark", "*_test.go")
        modules = {path: files.owner(path, "go.mod") for path in mentioning}
        sources = [path for path, module in modules.items() if module == Path()]
        elsewhere = sorted(set(modules.values()) - {Path()})
        return Found(value="./...", sources=sources, elsewhere=elsewhere) if sources else None

    def serial_variables(self, program: str) -> Mapping[str, str]:
        """Go's collector uses every idle core, which does not make a benchmark parallel."""
        return {"GOGC": "off", "GOMEMLIMIT": "1GiB"} if is_in_go(program) else {}

    def build_command(self, text: str) -> str:
        """Link a test program for each package whose tests mention a benchmark.

        They are linked one at a time, since `go test -c` refuses two with the same last name.
        """
        flags = parse_flags(text)
        folder = toolchains.build_folder(_KEY, text)
        go_list = ["go", "list", *flags.chdir, *flags.build, "-f"]
        find = [*go_list, _PACKAGE_LINE, *flags.packages]
        find_ignored = [*go_list, _IGNORED_LINES, *flags.packages]
        link = ["go", "test", *flags.chdir, "-c", f"-vet={flags.vet}", *flags.build]
        lines = [
            toolchains.requiring("go", "Install Go from https://go.dev/dl"),
            f"mkdir -p {folder} && : >{folder}/{_PACKAGES} || exit",
            f"{shlex.join(find)} >{folder}/tested.txt || exit",
            f"{shlex.join(find_ignored)} >{folder}/{_IGNORED} || exit",
            "while read -r package directory; do",
            '  grep -qs Benchmark "$directory"/*_test.go || continue',
            f'  {shlex.join(link)} -o "$PWD/{folder}/$package.test" "$package" || exit',
            f'  printf "%s %s\\n" "$package" "$directory" >>{folder}/{_PACKAGES}',
            f"done <{folder}/tested.txt",
        ]
        return "\n".join(lines)

    def list_rows(self, text: str, revision: BuiltProject) -> Listing:
        """Run each benchmark for one iteration, since only that shows its sub-benchmarks."""
        flags = parse_flags(text)
        listing = Listing()
        for package in _built_packages(text, flags, revision.folder):
            # Without -cpu, list as on one core, where Go adds no number to a name.
            for cpus in flags.cpus or [1]:
                listing += _list_package(package, flags, cpus, revision)
        if listing.is_empty:
            raise AbstatError(
                f"go = {text!r} finds no benchmark. Check its packages, -bench and -tags; "
                "./... names every package in the module"
            )
        why = "its build constraint is not met; see go's -tags"
        constrained = _constrained_files(text, revision.folder)
        return listing + Listing(skipped=dict.fromkeys(constrained, why))

    def command(self, rows: Sequence[ToolRow], work: Work, scratch: Path) -> Command:
        """Run one row. It is not verbose, since many suites then log while they are timed."""
        (row,) = rows
        amount = f"{work.seconds:.9f}s"
        if work.iterations is not None:
            amount = f"{work.iterations}x"
        argv = [row.program, f"-test.bench={_exactly(row.selector)}", f"-test.benchtime={amount}"]
        return Command([*argv, *row.arguments], _variables(row.directory, scratch))

    def read(self, rows: Sequence[ToolRow], output: Output, scratch: Path) -> Results:
        """The row's figures, whatever it printed between its name and them."""
        (row,) = rows
        text = output.stdout.text
        if _FAILED.search(text):
            raise AbstatError(f"{row.name} failed:\n{text.strip()}")
        figures = None
        if name := re.search(rf"{re.escape(row.selector)}(-\d+)? *\t", text):
            figures = _FIGURES.search(text, name.end())
        if figures is None:
            if "PASS\n" not in text:
                raise AbstatError(f"{row.name} ended with no result:\n{text.strip()}")
            why = " (it called b.Skip, or its name is not the same in every run)"
            return Results({}, [caveats.SKIPPED.caveat(name=row.name, why=why)])
        lines = [*_UNIT.findall(text), f"BenchmarkRow\t{figures[0]}"]
        record = golang.read_text(replace(output.stdout, text="\n".join(lines)))
        return Results({row.name: record.benchmarks[0]})


def _built_packages(text: str, flags: GoFlags, suite_folder: Path) -> list[_TestProgram]:
    folder = suite_folder / toolchains.build_folder(_KEY, text)
    packages = []
    for line in toolchains.read_built(folder / _PACKAGES, _KEY).splitlines():
        import_path, _, directory = line.partition(" ")
        label = ""
        if not flags.names_one_package:
            label = toolchains.package_label(directory, suite_folder, import_path)
        packages.append(_TestProgram(label, f"{folder}/{import_path}.test", directory))
    return packages


def _constrained_files(text: str, suite_folder: Path) -> list[str]:
    """The files of benchmarks that `go test` leaves out, as for want of a tag."""
    folder = suite_folder / toolchains.build_folder(_KEY, text)
    names = []
    for line in toolchains.read_built(folder / _IGNORED, _KEY).splitlines():
        if line.endswith("_test.go") and b"func Benchmark" in Path(line).read_bytes():
            names.append(os.path.relpath(line, suite_folder))
    return names


def _run_each_once(
    package: _TestProgram, flags: GoFlags, cpus: int, revision: BuiltProject
) -> tuple[str, dict[str, str]]:
    """What a package's benchmarks print, and why each of those that had to be skipped is broken."""
    argv = [package.program, *_DEFAULTS, *flags.run, f"-test.bench={flags.bench}"]
    argv += ["-test.benchtime=1x", f"-test.cpu={cpus}", "-test.v"]
    variables = _variables(package.directory, revision.scratch)
    broken: dict[str, str] = {}
    while True:
        skips = [f"-test.skip={'|'.join(map(_exactly, broken))}"] if broken else []
        command = Command([*argv, *skips, *flags.own], variables)
        try:
            text = revision.run(command, package.directory, may_hang=True)
        except ProgramFailed as failure:
            culprit = _culprit_in(failure.stdout)
            if culprit is None or culprit in broken:
                raise
            broken[culprit] = str(failure)
        else:
            return text, broken


def _culprit_in(text: str) -> str | None:
    """The first benchmark that Go says has failed, or else the last that it began."""
    failed: list[str] = _FAILED_NAME.findall(text)
    for name in failed:
        if not any(other.startswith(f"{name}/") for other in failed):
            return name
    announced: list[str] = _ANNOUNCED.findall(text)
    return announced[-1] if announced else None


def _list_package(
    package: _TestProgram, flags: GoFlags, cpus: int, revision: BuiltProject
) -> Listing:
    text, broken = _run_each_once(package, flags, cpus, revision)

    is_timed = {}
    for printed, figures in _LISTED.findall(text):
        selector = printed
        if cpus > 1:
            selector = printed.removesuffix(f"-{cpus}")
        # Go announces each by a line of its name, which a result that one merely logs would lack.
        if f"{selector}\n" in text:
            is_timed[selector] = " ns/op" in figures

    rows = []
    skipped = {}
    unmeasured = {}
    for reason, selector in _SKIPPED.findall(text):
        skipped[_row_name(package, selector, flags, cpus)] = reason or "it called b.Skip"
    for selector in is_timed:
        name = _row_name(package, selector, flags, cpus)
        if not is_timed[selector]:
            unmeasured[name] = "it reports no ns/op"
            continue
        row = ToolRow(
            name=name,
            program=package.program,
            directory=package.directory,
            arguments=_arguments(selector, is_timed.keys(), flags, cpus),
            selector=selector,
            length_control="iterations",
        )
        rows.append(row)
    failed = {_row_name(package, selector, flags, cpus): why for selector, why in broken.items()}
    return Listing(rows=rows, skipped=skipped, unmeasured=unmeasured, failed=failed)


def _row_name(package: _TestProgram, selector: str, flags: GoFlags, cpus: int) -> str:
    name = selector
    if selector.partition("/")[0] != "Benchmark":  # which would leave no name
        name = selector.removeprefix("Benchmark")
    if len(flags.cpus) > 1:
        name += f"/cpu={cpus}"
    return toolchains.qualified(package.label, name)


def _arguments(
    selector: str, listed: Collection[str], flags: GoFlags, cpus: int
) -> tuple[str, ...]:
    arguments = [*_DEFAULTS, *flags.run]
    if flags.cpus:
        arguments.append(f"-test.cpu={cpus}")
    # The pattern for b.Run("a") also matches its sibling b.Run("a/b").
    if any(other.startswith(f"{selector}/") for other in listed):
        arguments.append(f"-test.skip={_exactly(selector)}/.*")
    return (*arguments, *flags.own)


def _variables(directory: str, scratch: Path) -> dict[str, str]:
    return {"PWD": directory, "TMPDIR": str(scratch)}


def _exactly(selector: str) -> str:
    """The pattern for one benchmark. Go matches each part between slashes by itself."""
    return "/".join(f"^{toolchains.literal(part)}$" for part in selector.split("/"))
