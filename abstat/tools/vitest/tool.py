"""The benchmarks of `vitest bench`, run by the project's own copy of vitest.

`vitest_main.mjs` starts it, and `vitest_runner.mjs` runs within it. Both read a request from the
environment: `results`, the file to which the runner adds a line of JSON for each benchmark; and,
unless it is only to list them, the `files` and `selectors` to run, and the `milliseconds` for each.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from abstat.errors import AbstatError
from abstat.formats.builder import RecordBuilder
from abstat.formats.source import load, parse_json
from abstat.git.files import Files
from abstat.model import caveats
from abstat.model.specs import ToolRow
from abstat.model.validation import Amount, validated
from abstat.tools.harness import BuiltProject, Command, Harness, Output, Results, Work
from abstat.tools.protocol import Found, Listing
from abstat.tools.toolchains import words_of
from abstat.tools.vitest.finding import find_benchmarks

T = TypeVar("T")

_MAIN = Path(__file__).with_name("vitest_main.mjs")
_RESULTS = "results.jsonl"
_MAJOR_VERSIONS = ("2", "3", "4")  # in 5, a benchmark is a call within a test
_MILLISECONDS_PER_SECOND = 1000
_LEAST_SECONDS = 0.2  # V8 compiles the timing loop anew, and one collection can take 10 ms
_FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")
_FILE_ENDING = re.compile(r"(\.bench(mark)?)?\.\w+$")
_REFUSED = {
    "each run must end by itself, and open no port": (
        "-w --watch --ui --open --api --browser --inspect --inspectBrk --standalone"
    ),
    "abstat reads and compares the results itself": (
        "--reporter --outputFile --outputJson --compare --mergeReports --coverage"
    ),
    "abstat chooses which benchmarks each run has": "--changed --shard --bail --retry",
    "vitest does not apply it to benchmarks; set benchmark.exclude in its config": "--exclude",
    "the revisions run with no cache": "--cache",
    "it would run no benchmark": "-h --help -v --version --clearCache --listTags",
}


@dataclass(frozen=True)
class _Package:
    version: str


@dataclass(frozen=True)
class _Listed:
    """A benchmark, as the runner lists it."""

    selector: str
    project: str  # of a workspace
    file: str
    title: str  # the names of the groups around it, and its own
    number: int  # among those with this title in its file
    skipped: bool


@dataclass(frozen=True)
class _Timed:
    """A benchmark's result, as the runner reports it."""

    selector: str
    milliseconds: Amount | None = None
    serial: bool = False  # its timed work was done by one thread
    error: str = ""


class Vitest(Harness):
    """The key `vitest`: arguments of `vitest bench`. The suite's `build` installs vitest."""

    title = "vitest"
    interpreter = "node"
    can_be_proven = False
    sees_threads = True

    def find(self, files: Files, *, has_build: bool) -> Found | None:
        return find_benchmarks(files)

    def list_rows(self, text: str, revision: BuiltProject) -> Listing:
        """Load each file, and run none of its benchmarks. The rows of a file share a process."""
        words = words_of("vitest", text)
        folder = revision.folder.resolve()
        package = _installed_vitest(folder)
        node = _node(revision)
        _check_flags(words, [node, str(package / "vitest.mjs")], revision)
        arguments = (str(_MAIN), str(package), *words)
        scratch = revision.scratch
        revision.run(_command([node, *arguments], {}, scratch), str(folder))
        benchmarks = _reported(_Listed, scratch)
        if not benchmarks:
            raise AbstatError(
                f"vitest = {text!r} finds no benchmarks. "
                "They are calls of `bench`, in files with names like sort.bench.ts."
            )
        rows = []
        skipped = {}
        for name, benchmark in _named(benchmarks, folder):
            if benchmark.skipped:
                skipped[name] = "it is marked `skip` or `todo`, or another is marked `only`"
                continue
            row = ToolRow(
                name=name,
                program=node,
                directory=str(folder),
                arguments=arguments,
                selector=benchmark.selector,
                file=os.path.relpath(benchmark.file, folder),
                least_seconds=_LEAST_SECONDS,
                warms_itself=True,
                process=_place(benchmark, folder),
            )
            rows.append(row)
        return Listing(rows=rows, skipped=skipped)

    def command(self, rows: Sequence[ToolRow], work: Work, scratch: Path) -> Command:
        """Run each row for the time given, after tinybench's warm-up."""
        files = {os.path.normpath(Path(row.directory, row.file)) for row in rows}
        request = {
            "files": sorted(files),
            "selectors": [row.selector for row in rows],
            "milliseconds": work.seconds * _MILLISECONDS_PER_SECOND,
        }
        return _command([rows[0].program, *rows[0].arguments], request, scratch)

    def read(self, rows: Sequence[ToolRow], output: Output, scratch: Path) -> Results:
        """The mean time of a call of each row."""
        results = {result.selector: result for result in _reported(_Timed, scratch)}
        benchmarks = {}
        notes = []
        for row in rows:
            result = results.get(row.selector)
            if result is None:
                raise AbstatError(
                    f"vitest listed {row.name}, and then did not run it. "
                    "A benchmark must have the same name in every run."
                )
            if result.milliseconds is None:
                notes.append(caveats.FAILED.caveat(name=row.name, why=f" ({result.error})"))
                continue
            builder = RecordBuilder("vitest")
            builder.readings(row.name).add("wall", [result.milliseconds], "ms")
            benchmarks[row.name] = builder.record().benchmarks[0]
        timed = [result for result in results.values() if not result.error]
        return Results(benchmarks, notes, is_serial=all(result.serial for result in timed))


def _installed_vitest(folder: Path) -> Path:
    """The folder of the vitest that Node would import from this one."""
    for parent in (folder, *folder.parents):
        manifest = parent / "node_modules" / "vitest" / "package.json"
        if manifest.is_file():
            break
    else:
        raise AbstatError('vitest is not installed; give the suite a `build`, such as "npm ci"')
    data, _ = parse_json(load(str(manifest)))
    version = validated(_Package, data, str(manifest)).version
    if version.partition(".")[0] not in _MAJOR_VERSIONS:
        raise AbstatError(
            f"this project has vitest {version}, and abstat runs the benchmarks of vitest "
            f"{_MAJOR_VERSIONS[0]} to {_MAJOR_VERSIONS[-1]}"
        )
    return manifest.parent.resolve()


def _node(revision: BuiltProject) -> str:
    """The path of Node itself, past any version manager's script."""
    try:
        return revision.run(Command(["node", "--print", "process.execPath"])).strip()
    except (AbstatError, FileNotFoundError) as error:
        raise AbstatError(f"`vitest` needs Node.js, as `node` on the PATH: {error}") from None


def _check_flags(words: Sequence[str], vitest: Sequence[str], revision: BuiltProject) -> None:
    """Refuse flags that abstat cannot obey, and unknown ones, which vitest's API would ignore."""
    flags = [match[0] for match in map(_FLAG.match, words) if match]
    if not flags:
        return
    for flag in flags:
        for reason, refused in _REFUSED.items():
            if not flag.startswith("--no-") and _spelling(flag) in map(_spelling, refused.split()):
                raise AbstatError(f"vitest: leave out {flag}, since {reason}")
    usage = revision.run(Command([*vitest, "bench", "--help"]))
    known = set(map(_spelling, _FLAG.findall(usage)))
    for flag in flags:
        if _spelling(flag) not in known:
            raise AbstatError(f"vitest: `vitest bench` has no flag {flag}")


def _spelling(flag: str) -> str:
    """One spelling for --fileParallelism, --file-parallelism and --no-file-parallelism."""
    return flag.removeprefix("--no-").replace("-", "").lower()


def _command(argv: Sequence[str], request: Mapping[str, object], scratch: Path) -> Command:
    """The command for a request, with vitest's temporary files kept in `scratch`."""
    whole_request = {**request, "results": str(scratch / _RESULTS)}
    return Command(argv, {"ABSTAT_VITEST": json.dumps(whole_request), "TMPDIR": str(scratch)})


def _reported(kind: type[T], scratch: Path) -> list[T]:
    """What the runner wrote."""
    path = scratch / _RESULTS
    if not path.exists():
        return []
    return [validated(kind, json.loads(line)) for line in path.read_bytes().splitlines()]


def _place(benchmark: _Listed, folder: Path) -> str:
    """A benchmark's file, after its project if that has a name."""
    file = os.path.relpath(benchmark.file, folder)
    if benchmark.project:
        return f"{benchmark.project}:{file}"
    return file


def _named(benchmarks: Sequence[_Listed], folder: Path) -> list[tuple[str, _Listed]]:
    """The benchmarks by their rows' names, such as `sort > small` for one in src/sort.bench.ts.

    Where two files would give the same name, each has its whole place instead of `sort`.
    """
    namesakes: dict[str, list[_Listed]] = defaultdict(list)
    for benchmark in sorted(benchmarks, key=lambda listed: _place(listed, folder)):
        stem = _FILE_ENDING.sub("", Path(benchmark.file).name)
        namesakes[f"{stem} > {benchmark.title}"].append(benchmark)
    named = []
    for short_name, group in namesakes.items():
        places = {_place(benchmark, folder) for benchmark in group}
        for benchmark in group:
            name = short_name
            if len(places) > 1:
                name = f"{_place(benchmark, folder)} > {benchmark.title}"
            if benchmark.number > 1:
                name = f"{name} ({benchmark.number})"
            named.append((name, benchmark))
    return named
