"""A program built with Google Benchmark."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from abstat.analysis.samples import reported_means
from abstat.errors import AbstatError
from abstat.formats.source import load, parse_json, printed_source
from abstat.formats.tools import gbench
from abstat.model import caveats
from abstat.model.record import Benchmark, Caveat, Record
from abstat.model.specs import ToolRow
from abstat.model.validation import validated
from abstat.tools.built_programs import BuiltPrograms, whatever_its_exit
from abstat.tools.harness import BuiltProject, Command, Output, Results, Work
from abstat.tools.protocol import Listing

_RESULTS = "results.json"
_CHOOSES_WORK = "abstat chooses how long and how often each benchmark runs"
_READS_RESULTS = "abstat chooses where the results go, and their format"
_REFUSED = {
    "--benchmark_min_time": _CHOOSES_WORK,
    "--benchmark_repetitions": _CHOOSES_WORK,
    "--benchmark_enable_random_interleaving": _CHOOSES_WORK,
    "--benchmark_dry_run": _CHOOSES_WORK,
    "--benchmark_list_tests": _CHOOSES_WORK,
    "--benchmark_format": _READS_RESULTS,
    "--benchmark_out": _READS_RESULTS,
    "--benchmark_out_format": _READS_RESULTS,
}
_HELP_ON_ITERATIONS = "<integer>x"  # how --help offers --benchmark_min_time=100x, from 1.8 on
_OWN_ITERATIONS = re.compile(r"/iterations:\d+(/|$)")  # a count that no flag overrides
# Filters are POSIX extended expressions, in which it is an error to escape any other character.
_SPECIAL = re.compile(r"[\\.+*?()|\[{^$]")


@dataclass(frozen=True)
class _ResultRows:
    benchmarks: tuple[gbench.ResultRow, ...]


class GoogleBenchmark(BuiltPrograms):
    """The key `gbench`."""

    title = "Google Benchmark"
    key = "gbench"
    cmake_folder = "build-abstat"
    source_mark = "benchmark/benchmark.h"
    definition = re.compile(r"\bBENCHMARK(?!_MAIN)\w*\(|\bRegisterBenchmark\(")
    # In a program that holds the library, that calls the library, or that takes its `main`.
    program_marks = (b"benchmark_list_tests", b"RunSpecifiedBenchmarks", b"libbenchmark_main")
    refused_flags = _REFUSED

    def list_program(self, argv: Sequence[str], prefix: str, revision: BuiltProject) -> Listing:
        """The benchmarks that the program lists. Those that share a name are numbered."""
        selectors = _listed(argv, revision)
        has_iterations_flag = _HELP_ON_ITERATIONS in _printed([*argv, "--help"], revision)
        rows = []
        for selector, count in Counter(selectors).items():
            takes_iterations = has_iterations_flag and not _OWN_ITERATIONS.search(selector)
            row = ToolRow(
                name=prefix + selector,
                program=argv[0],
                directory=str(revision.folder),
                arguments=tuple(argv[1:]),
                selector=selector,
                length_control="iterations" if takes_iterations else "seconds",
            )
            rows += _namesakes(row, count)
        return Listing(rows=rows)

    def run_program(
        self, rows: Sequence[ToolRow], seconds: float, revision: BuiltProject, *, only: bool
    ) -> Mapping[str, float]:
        path = revision.scratch / _RESULTS
        path.unlink(missing_ok=True)
        takes_unit = any(row.length_control == "iterations" for row in rows)
        flags = [f"--benchmark_min_time={seconds:f}{'s' if takes_unit else ''}", *_writing(path)]
        if only:
            flags.append(_filter_for(rows))
        revision.run(Command([rows[0].program, *rows[0].arguments, *flags]), may_hang=True)
        data, _ = parse_json(load(str(path)))
        benchmarks = _by_row(gbench.read(data), rows)
        return {name: reported_means(each).get("wall", 0.0) for name, each in benchmarks.items()}

    def command(self, rows: Sequence[ToolRow], work: Work, scratch: Path) -> Command:
        """Run the benchmarks of one name. These flags come last, so they override the user's."""
        row = rows[0]
        if row.length_control != "iterations":
            amount = f"{work.seconds:f}"  # versions before 1.8 refuse a unit
        elif work.iterations is None:
            amount = f"{work.seconds:f}s"
        else:
            amount = f"{work.iterations}x"
        flags = [_filter_for(rows), f"--benchmark_min_time={amount}", *_writing(scratch / _RESULTS)]
        return Command([row.program, *row.arguments, *flags])

    def read(self, rows: Sequence[ToolRow], output: Output, scratch: Path) -> Results:
        """The figures in the results file, where nothing that a benchmark prints can reach."""
        selector = rows[0].selector
        path = scratch / _RESULTS
        if not path.exists() or not path.stat().st_size:
            raise AbstatError(f"{selector} wrote no results:\n{output.stderr.text.strip()}")
        data, _ = parse_json(printed_source(path.read_bytes(), f"the results of {selector}"))
        runs = validated(_ResultRows, data).benchmarks
        _check_selection(runs, selector)
        # The reader refuses a file that holds no figures.
        if all(run.error_occurred or run.skipped for run in runs):
            return Results({}, _reasons(runs))
        record = gbench.read(data)
        return Results(_by_row(record, rows), record.notes)


def _filter_for(rows: Sequence[ToolRow]) -> str:
    literals = dict.fromkeys(_SPECIAL.sub(r"\\\g<0>", row.selector) for row in rows)
    return f"--benchmark_filter={'|'.join(f'^{literal}$' for literal in literals)}"


def _writing(path: Path) -> list[str]:
    return [f"--benchmark_out={path}", "--benchmark_out_format=json"]


def _by_row(record: Record, rows: Sequence[ToolRow]) -> dict[str, Benchmark]:
    """A row's name may start with its program's, and a namesake's ends with a number."""
    names = {row.name[row.name.rindex(row.selector) :]: row.name for row in rows}
    return {names[each.name]: each for each in record.benchmarks if each.name in names}


def _listed(argv: Sequence[str], revision: BuiltProject) -> list[str]:
    """The names that the program lists, without the lines that it prints whatever it is asked."""
    listing = [*argv, "--benchmark_list_tests=true", "--benchmark_format=console"]
    lines = revision.run(Command(listing)).split("\n")
    other_lines = _printed([*listing, "--benchmark_filter=^$"], revision).split("\n")
    return [line for line in lines if line and line not in other_lines]


def _printed(argv: Sequence[str], revision: BuiltProject) -> str:
    """What a program prints. Its own `main` may fail when it runs no benchmark, which is fine."""
    return revision.run(Command(whatever_its_exit(argv)))


def _namesakes(row: ToolRow, count: int) -> list[ToolRow]:
    """The rows of one name, numbered as the reader does. No filter can run one without the rest."""
    if count == 1:
        return [row]
    first = row.model_copy(update={"process": row.name, "length_control": "seconds"})
    rows = [first]
    for number in range(2, count + 1):
        rows.append(first.model_copy(update={"name": f"{row.name} ({number})"}))
    return rows


def _check_selection(runs: Sequence[gbench.ResultRow], selector: str) -> None:
    """Refuse results that lack the benchmark asked for, or hold another."""
    ran = set()
    for run in runs:
        # A fit of complexity is named after its family.
        if run.aggregate_name not in ("BigO", "RMS"):
            ran.add(run.run_name or run.name)
    if ran != {selector}:
        names = ", ".join(sorted(ran)) or "nothing"
        raise AbstatError(
            f"asked for {selector}, the program ran {names}; it must obey --benchmark_filter"
        )


def _reasons(runs: Sequence[gbench.ResultRow]) -> list[Caveat]:
    """A note for each reason why these runs failed or were skipped."""
    notes = []
    for run in runs:
        if run.error_occurred:
            notes.append(caveats.FAILED.caveat(name=run.name, why=f" ({run.error_message})"))
        else:
            notes.append(caveats.SKIPPED.caveat(name=run.name, why=f" ({run.skip_message})"))
    return list(dict.fromkeys(notes))
