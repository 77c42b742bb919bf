"""A test program built with Catch2. The least that such a program can run is one test case."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Literal

from abstat.errors import AbstatError
from abstat.formats.builder import RecordBuilder
from abstat.git.files import Files
from abstat.model.specs import ToolRow
from abstat.tools.built_programs import BuiltPrograms, whatever_its_exit
from abstat.tools.catch2 import runs
from abstat.tools.catch2.xml_report import BenchmarkTiming, CaseResult, read_cases
from abstat.tools.harness import BuiltProject, Command, Output, Results, ShortcutFailed, Work
from abstat.tools.protocol import Listing
from abstat.units import plural

_CHOOSES_WORK = "abstat chooses how long each benchmark runs"
_READS_RESULTS = "abstat chooses where the results go, and their format"
_REFUSED = {
    "--benchmark-samples": _CHOOSES_WORK,
    "--benchmark-warmup-time": _CHOOSES_WORK,
    "--skip-benchmarks": _CHOOSES_WORK,
    "--shard-count": "abstat check has its own --shard",
    "-r": _READS_RESULTS,
    "--reporter": _READS_RESULTS,
    "-o": _READS_RESULTS,
    "--out": _READS_RESULTS,
}
# Google Benchmark has a macro of the same name. That one has no body, but may have a "->".
_DEFINITION = re.compile(
    r'(?m)(^|[{;])\s*BENCHMARK(_ADVANCED)?\s*\(("[^"]*"|(?!\)\s*->)[^;{}"])*\)\s*\{'
)
_FOR_BENCHMARKS = re.compile("bench|perf|speed", re.I)
_LISTED_TAG = re.compile(r"^ *(\d+) +(\[.*?\])", re.M)  # with its count of test cases
_HIDDEN = "[.]"
_SPECIAL = re.compile(r'[\\,\[\]"~*-]')  # in a filter

_LISTING_SAMPLE = 0.002  # seconds
_FAR_SLOWER = 10  # times another benchmark of the test case
_SHORT_CALL = 250e-6  # seconds: about ten of Catch2's own samples


class _WarmUpMisled(ShortcutFailed):
    retries = 2  # other work can make one first call seem slow


class Catch2(BuiltPrograms):
    """The key `catch2`: a program or a folder, then filters of test cases, and then flags."""

    title = "Catch2"
    key = "catch2"
    cmake_folder = "build-abstat-catch2"
    source_mark = "BENCHMARK"
    definition = _DEFINITION
    # In a program that uses version 3's macros, or version 2's.
    program_marks = (b"17BenchmarkFunction", b"maybe it was optimized away")
    refused_flags = _REFUSED

    def sources(self, files: Files) -> list[Path]:
        """The files that define a benchmark."""
        mentioning = super().sources(files)
        return [path for path in mentioning if self.definition.search(files.text(path))]

    def list_program(self, argv: Sequence[str], prefix: str, revision: BuiltProject) -> Listing:
        """The benchmarks in a brief run of the test cases, since Catch2 cannot list benchmarks."""
        program, *words = argv
        filters = list(takewhile(lambda word: not word.startswith("-"), words))
        flags = words[len(filters) :]
        hidden_count = 0
        if not filters:
            filters, hidden_count = _usual_filters(program, flags, revision)
        cases = _run_briefly(program, [*filters, *flags], revision)
        listing = Listing()
        for case in cases:
            listing += _listing_of(case, program, flags, prefix, revision.folder)
        unsearched = hidden_count - sum(_HIDDEN in case.labels for case in cases)
        if unsearched > 0:
            hidden = plural(unsearched, "hidden test case")
            why = f"the tag of {hidden}; to search one for benchmarks, name it after the program"
            listing += Listing(skipped={prefix + _HIDDEN: why})
        return listing

    def run_program(
        self, rows: Sequence[ToolRow], seconds: float, revision: BuiltProject, *, only: bool
    ) -> Mapping[str, float]:
        """The rows' test cases, in one process and in their own order."""
        case_filters = dict.fromkeys(row.arguments[0] for row in rows)
        arguments = [",".join(case_filters), *rows[0].arguments[1:]]
        timings: dict[str, BenchmarkTiming] = {}
        for case in _run_briefly(rows[0].program, arguments, revision, seconds):
            timings |= case.timings
        return {row.name: timings[row.selector].mean for row in rows if row.selector in timings}

    def not_built(self, sources: Sequence[Path], folder: Path) -> list[Path]:
        """Catch2 keeps the name of each source in the program. A header may hold only macros."""
        contents = [path.read_bytes() for path in self.holding_benchmarks(folder)]
        absent = []
        for source in sources:
            name = os.fsencode(source.name)
            is_built = any(name in program for program in contents)
            if not is_built and not source.suffix.startswith(".h"):
                absent.append(source)
        return absent

    def command(self, rows: Sequence[ToolRow], work: Work, scratch: Path) -> Command:
        """Run one test case. An iteration is one of Catch2's samples of each benchmark."""
        row = rows[0]
        return runs.command(row.program, row.arguments, runs.sampling_for(row, work), scratch)

    def read(self, rows: Sequence[ToolRow], output: Output, scratch: Path) -> Results:
        """The mean of each row's samples."""
        timings: dict[str, BenchmarkTiming] = {}
        for case in read_cases(scratch / runs.REPORT):
            if case.failure:
                raise AbstatError(f"{case.name}: {case.failure}")
            timings |= case.timings
        builder = RecordBuilder(self.title)
        for row in rows:
            timing = timings.get(row.selector)
            if timing is None:
                raise AbstatError(f"{row.name} did not run; its name must be the same in every run")
            if timing.is_too_short and self.plainer(row):
                raise _WarmUpMisled("a brief warm-up left Catch2's samples too short")
            builder.readings(row.name).add("wall", [timing.mean], "s")
        benchmarks = {benchmark.name: benchmark for benchmark in builder.record().benchmarks}
        if rows[0].length_control == "seconds":
            return Results(benchmarks)
        return Results(benchmarks, iteration=sum(timing.sample for timing in timings.values()))

    def plainer(self, row: ToolRow) -> ToolRow | None:
        """The row with Catch2's own warm-up, and no fewer samples than Catch2's own."""
        if row.remark == runs.PLAIN:
            return None
        return row.model_copy(update={"remark": runs.PLAIN, "length_control": "iterations"})


def _usual_filters(
    program: str, flags: Sequence[str], revision: BuiltProject
) -> tuple[list[str], int]:
    """The filters for a program that is given none, and the count of its hidden test cases.

    A hidden test case may do anything, so it is run only if its name, tags or file say "benchmark".
    """
    argv = whatever_its_exit([program, "*", *flags, "--filenames-as-tags", "--list-tags"])
    counts = {tag: int(count) for count, tag in _LISTED_TAG.findall(revision.run(Command(argv)))}
    tags = filter(_FOR_BENCHMARKS.search, counts)
    names = [f"*{word}*" for word in _FOR_BENCHMARKS.pattern.split("|")]
    return [",".join([f"~{_HIDDEN}", *tags, *names])], counts.get(_HIDDEN, 0)


def _run_briefly(
    program: str, arguments: Sequence[str], project: BuiltProject, seconds: float = _LISTING_SAMPLE
) -> list[CaseResult]:
    """The results of one sample of each benchmark. A test that fails hides no benchmark."""
    report = project.scratch / runs.REPORT
    report.unlink(missing_ok=True)
    sampling = runs.SamplePlan(samples=1, sample_seconds=seconds)
    command = runs.command(program, arguments, sampling, project.scratch)
    printed = project.run(replace(command, argv=whatever_its_exit(command.argv)), may_hang=True)
    name = Path(program).name
    try:
        cases = read_cases(report)
    except AbstatError as error:
        raise AbstatError(f"{name}: {error}. {printed.strip()[-400:]}") from None
    for case in cases:
        if case.has_crashed:
            raise AbstatError(f"{name} crashed in {case.name!r}, so later test cases did not run")
    return cases


def _listing_of(
    case: CaseResult, program: str, flags: Sequence[str], prefix: str, folder: Path
) -> Listing:
    """The rows of one test case. A failure may have come before the case's first benchmark."""
    if case.failure and (case.has_benchmarks or _FOR_BENCHMARKS.search(case.name + case.labels)):
        return Listing(failed={prefix + case.name: case.failure})
    only_this_case = _SPECIAL.sub(r"\\\g<0>", case.name)
    length_control: Literal["iterations", "seconds"] = "iterations"
    remark = None
    if _is_uneven(case):
        if _can_lengthen_samples(case, folder):
            length_control = "seconds"
        else:
            remark = runs.PLAIN
    process = prefix + case.name if len(case.timings) > 1 else None
    rows = [
        ToolRow(
            name=prefix + name,
            selector=name,
            reference=timing.mean,
            program=program,
            directory=str(folder),
            arguments=(only_this_case, *flags),
            length_control=length_control,
            remark=remark,
            process=process,
        )
        for name, timing in case.timings.items()
    ]
    return Listing(rows=rows)


def _is_uneven(case: CaseResult) -> bool:
    """Whether as many samples as suit the slowest benchmark would give another too few calls."""
    calls = [timing.mean for timing in case.timings.values()]
    return bool(calls) and max(calls) > max(_SHORT_CALL, _FAR_SLOWER * min(calls))


def _can_lengthen_samples(case: CaseResult, folder: Path) -> bool:
    """False for a static program, and where a sample's length decides how much input it has."""
    timing = next(iter(case.timings.values()))
    if timing.planned_sample < _LISTING_SAMPLE:
        return False
    sources = folder.rglob(glob.escape(Path(case.source).name))
    return not any(b".runs()" in source.read_bytes() for source in sources if source.is_file())
