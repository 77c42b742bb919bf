"""The `#[bench]` functions of nightly Rust. No flag says how long they run, so the clock leaps."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from abstat.errors import AbstatError
from abstat.formats.builder import RecordBuilder
from abstat.formats.tools import libtest
from abstat.model import caveats
from abstat.model.specs import ToolRow
from abstat.tools import toolchains
from abstat.tools.cargo.flags import CargoFlags
from abstat.tools.cargo.target import Target
from abstat.tools.harness import CLOCK_READINGS, BuiltProject, Output, Results
from abstat.tools.protocol import Listing
from abstat.units import plural

MARK = b"Run benchmarks instead of tests"  # from its --help, so in every program that has it
_LISTED = re.compile(r"^(.+): bench(?:mark)?$", re.M)
_DEFINED = re.compile(r"^\s*#\[bench\]\s*(?:#\[.*\]\s*)*(?:pub )?fn (\w+)", re.M)
_FEATURE = re.compile(r'^\s*#!?\[cfg\((?:all\((?:test, *)?)?feature *= *"([^"]+)"', re.M)
# How libtest reads the clock, as in native/preload/leap.h.
_READINGS_IN_A_BATCH = 202
_READINGS_OUTSIDE_BATCHES = 4
_READINGS_WITH_NO_ITER = 2  # as libtest starts, and as it ends
_READINGS_AFTER_SAMPLES = 2  # as the last batch ends, and as libtest does
_REPORTED_SAMPLES = 50  # the last ones, which have equal numbers of iterations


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
            rows.append(row.model_copy(update={"needs_leap": True}))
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


def read(row: ToolRow, output: Output, scratch: Path) -> Results:
    """The mean of libtest's samples if its readings show them, or else the median it printed."""
    median = _printed_median(row, output)
    readings = _clock_readings(scratch / CLOCK_READINGS)
    if median == 0 and len(readings) == _READINGS_WITH_NO_ITER:
        note = caveats.SKIPPED.caveat(name=row.name, why=" (it never calls Bencher::iter)")
        return Results({}, [note], hides_leap=True)
    samples = _reported_samples(readings)
    wall = median
    if samples is not None:  # a median would miss a cost that comes in only a few samples
        wall *= float(np.mean(samples) / np.median(samples))
    builder = RecordBuilder("cargo bench")
    builder.readings(row.name).add("wall", [wall], "s")
    return Results({row.name: builder.record().benchmarks[0]}, hides_leap=samples is not None)


def _printed_median(row: ToolRow, output: Output) -> float:
    text = output.stdout.text
    if libtest.recognises_text(text):
        for benchmark in libtest.read_text(output.stdout).benchmarks:
            if benchmark.name == row.selector:
                (block,) = benchmark.variants[0].blocks
                return block.readings["wall"][0]
    raise AbstatError(f"{row.name} ended with no result:\n{text.strip()}")


def _clock_readings(path: Path) -> NDArray[np.int64]:
    """Those that the run kept. A run with no leap keeps none."""
    if not path.exists():
        return np.empty(0, np.int64)
    return np.fromfile(path, np.int64)


def _reported_samples(readings: NDArray[np.int64]) -> list[int] | None:
    """The length of each, unless the count of readings shows that some were not libtest's."""
    batches, others = divmod(len(readings), _READINGS_IN_A_BATCH)
    if not batches or others != _READINGS_OUTSIDE_BATCHES:
        return None
    starts_and_ends = readings[:-_READINGS_AFTER_SAMPLES][-2 * _REPORTED_SAMPLES :]
    lengths = starts_and_ends[1::2] - starts_and_ends[::2]
    return [max(1, int(length)) for length in lengths]  # a coarse clock may not have moved


def _names(target: Target, arguments: Sequence[str], revision: BuiltProject) -> list[str]:
    return _LISTED.findall(target.run(["--list", *arguments], revision))
