"""The `#[bench]` functions of nightly Rust. No flag says how long they run, so the clock leaps."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from abstat.analysis.samples import reported_means
from abstat.errors import AbstatError
from abstat.formats.builder import RecordBuilder
from abstat.formats.source import load
from abstat.formats.tools import libtest
from abstat.machine.own_clock import preloading
from abstat.model import caveats
from abstat.model.record import Metric
from abstat.model.specs import ToolRow
from abstat.tools import toolchains
from abstat.tools.cargo.flags import CargoFlags
from abstat.tools.cargo.target import Target, variables
from abstat.tools.harness import BuiltProject, Command, Output, Results, ShortcutFailed, Work
from abstat.tools.protocol import Listing
from abstat.units import plural

MARK = b"Run benchmarks instead of tests"  # from its --help, so in every program that has it
_LISTED = re.compile(r"^(.+): bench(?:mark)?$", re.M)
_DEFINED = re.compile(r"^\s*#\[bench\]\s*(?:#\[.*\]\s*)*(?:pub )?fn (\w+)", re.M)
_FEATURE = re.compile(r'^\s*#!?\[cfg\((?:all\((?:test, *)?)?feature *= *"([^"]+)"', re.M)
CLOCK_READINGS = "clock-readings"  # a run with a leap leaves this file: an int64 for each reading
_LEAP_LIBRARY = Path(__file__).with_name("_leap.so")
_SHORTEST_RUN = 0.1  # seconds: the least that libtest would run a benchmark by itself
_LEAPING = {"warms_itself": True}  # only the last samples are judged
_NOT_LEAPING = {
    "length_control": "none",
    "unfit_for_turns": "libtest sizes its run by one reading of a clock that turns would stop",
    "remark": "libtest's own length, since the row reads the clock, calls iter twice or is static",
}

# How libtest reads the clock, as in leap.c.
_READINGS_IN_A_BATCH = 202
_READINGS_OUTSIDE_BATCHES = 4
_READINGS_WITH_NO_ITER = 2  # as libtest starts, and as it ends
_READINGS_AFTER_SAMPLES = 2  # as the last batch ends, and as libtest does
_REPORTED_SAMPLES = 50  # the last ones, which have equal numbers of iterations
_ITERATIONS_IN_FIRST_BATCH = 5  # in each of those samples

# Before Rust 1.80, libtest prints whole nanoseconds.
_FRACTION = re.compile(r"\.\d+ ns/iter")
_NANOSECOND = 1e-9
_LEAST_WHOLE_FIGURE = 10e-9  # that the reference run goes by
_SKEW = 0.01  # by which libtest's trimming of its samples may move their median


def list_rows(target: Target, flags: CargoFlags, revision: BuiltProject) -> Listing:
    """A target's benchmarks, apart from those marked `#[ignore]` unless they are asked for."""
    names = _names(target, [*flags.filters, *flags.run], revision)
    ignored = []
    if names and {"--ignored", "--include-ignored"}.isdisjoint(flags.run):
        ignored = _names(target, [*flags.filters, "--ignored"], revision)
    rows = []
    every_name = names
    if flags.filters or flags.run:
        every_name = _names(target, [], revision)
    skipped = _not_compiled(target, every_name)
    for name in names:
        if name in ignored:
            skipped[toolchains.qualified(target.label, name)] = "it is marked #[ignore]"
        else:
            row = target.row(name, name, ["--exact", *flags.run])
            rows.append(row.model_copy(update=_LEAPING))
    return Listing(rows=rows, skipped=skipped)


def _not_compiled(target: Target, names: Sequence[str]) -> dict[str, str]:
    """Why benchmarks in a target's first source file are not in its program, by one's name."""
    source = Path(target.source).read_text("utf-8", "replace")
    defined = _DEFINED.findall(source)
    compiled = {name.rpartition("::")[2] for name in names}
    absent = [name for name in defined if name not in compiled]
    if not absent:
        return {}
    why = f"a cfg attribute keeps {plural(len(absent), 'benchmark')} of its file out of the build"
    if features := sorted(set(_FEATURE.findall(source))):
        why += f"; the file names --features {','.join(features)}"
    return {toolchains.qualified(target.label, absent[0]): why}


def command(row: ToolRow, work: Work, scratch: Path) -> Command:
    """Run one row. The clock leaps after the work's seconds, unless that has been given up."""
    argv = [row.program, *row.arguments, row.selector]
    env = variables(scratch)
    if row.length_control == "none":
        return Command(argv, env)
    env["ABSTAT_LEAP_AFTER"] = str(round(work.seconds * 1e9))
    env["ABSTAT_LEAP_IN"] = row.program
    env["ABSTAT_READINGS"] = str(scratch / CLOCK_READINGS)
    return Command(argv, env, preload=_LEAP_LIBRARY)


def brief_assignments(seconds: float, folder: Path) -> list[str]:
    """Shell words that set the variables by which each benchmark of the program "$1" ends early."""
    library = preloading({}, _LEAP_LIBRARY, folder)
    if library is None or seconds >= _SHORTEST_RUN:
        return []
    return [
        f'LD_PRELOAD="$LD_PRELOAD":{shlex.quote(library["LD_PRELOAD"])}',
        f"ABSTAT_LEAP_AFTER={round(seconds * 1e9)}",
        'ABSTAT_LEAP_IN="$1"',
    ]


def brief_flags(row: ToolRow, seconds: float) -> list[str]:
    """The flags for a run of many benchmarks. Only `brief_assignments` makes libtest briefer."""
    return [word for word in row.arguments if word != "--exact"]


def filters_for(rows: Sequence[ToolRow]) -> list[str]:
    """The arguments that select just these rows."""
    return ["--exact", *(row.selector for row in rows)]


def times_in(printed: Path, rows: Sequence[ToolRow]) -> dict[str, float]:
    """The seconds of an iteration of each row, after a run of many. Whole digits say too little."""
    benchmarks = libtest.read_text(load(str(printed))).benchmarks
    seconds = {each.name: reported_means(each).get("wall", 0.0) for each in benchmarks}
    least = 0.0 if _FRACTION.search(printed.read_text(errors="replace")) else _LEAST_WHOLE_FIGURE
    return {row.name: seconds[row.selector] for row in rows if seconds.get(row.selector, 0) > least}


def without_leap(row: ToolRow) -> ToolRow | None:
    """The row as libtest would run it, unless it is run so already."""
    return None if row.length_control == "none" else row.model_copy(update=_NOT_LEAPING)


def read(row: ToolRow, output: Output, scratch: Path) -> Results:
    """The mean of libtest's samples if its readings show them, or else the median it printed."""
    median = _printed_median(row, output)
    readings = _clock_readings(scratch / CLOCK_READINGS)
    if median == 0 and len(readings) == _READINGS_WITH_NO_ITER:
        note = caveats.SKIPPED.caveat(name=row.name, why=" (it never calls Bencher::iter)")
        return Results({}, [note])
    samples = _reported_samples(readings)
    if samples is None and row.length_control != "none":
        raise ShortcutFailed("the benchmark may have seen its clock leap")
    wall = median
    step = 0.0 if _FRACTION.search(output.stdout.text) else _NANOSECOND
    if samples is not None:
        exact = _exact_median(samples, len(readings))
        if step and abs(exact - median) <= step + _SKEW * median:
            wall = exact
            step = 0.0
        # A median would miss a cost that comes in only a few samples.
        wall *= float(np.mean(samples) / np.median(samples))
    builder = RecordBuilder("cargo bench")
    metric = Metric("s", source="cargo bench", step=step)
    builder.readings(row.name).add_known("wall", wall, metric)
    return Results({row.name: builder.record().benchmarks[0]})


def _exact_median(samples: Sequence[int], readings: int) -> float:
    """The median that libtest rounded, if its iterations began at one and doubled in each batch."""
    batches = readings // _READINGS_IN_A_BATCH
    iterations = _ITERATIONS_IN_FIRST_BATCH * 2.0 ** (batches - 1)
    return float(np.median(samples)) / iterations * _NANOSECOND


def _printed_median(row: ToolRow, output: Output) -> float:
    text = output.stdout.text
    if libtest.recognises_text(text):
        for benchmark in libtest.read_text(output.stdout).benchmarks:
            if benchmark.name == row.selector:
                (block,) = benchmark.variants[0].blocks
                return block.readings["wall"][0]
    raise AbstatError(f"{row.name} ended with no result:\n{text.strip()}")


def _clock_readings(path: Path) -> NDArray[np.int64]:
    """The readings that the run kept. A run with no leap keeps none."""
    if not path.exists():
        return np.empty(0, np.int64)
    return np.fromfile(path, np.int64)


def _reported_samples(readings: NDArray[np.int64]) -> list[int] | None:
    """Each sample's length, unless the count of readings shows that some were not libtest's."""
    batches, others = divmod(len(readings), _READINGS_IN_A_BATCH)
    if not batches or others != _READINGS_OUTSIDE_BATCHES:
        return None
    starts_and_ends = readings[:-_READINGS_AFTER_SAMPLES][-2 * _REPORTED_SAMPLES :]
    lengths = starts_and_ends[1::2] - starts_and_ends[::2]
    return [max(1, int(length)) for length in lengths]  # a coarse clock may not have moved


def _names(target: Target, arguments: Sequence[str], revision: BuiltProject) -> list[str]:
    return _LISTED.findall(target.run(["--list", *arguments], revision))
