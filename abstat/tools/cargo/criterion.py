"""Criterion's benchmarks. It can be told how long to run one, but not for how many iterations."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from abstat.errors import AbstatError
from abstat.formats.builder import RecordBuilder
from abstat.formats.source import load, parse_json
from abstat.formats.tools import criterion, libtest
from abstat.model import caveats
from abstat.model.specs import ToolRow
from abstat.model.validation import Number, validated
from abstat.tools import toolchains
from abstat.tools.cargo.flags import CargoFlags
from abstat.tools.cargo.target import Target, criterion_home, variables
from abstat.tools.harness import BuiltProject, Command, Output, Results, Work
from abstat.tools.protocol import Listing

RUNNER = "criterion"
MARK = b"This executable is a Criterion.rs benchmark"  # from its --help, so in every program
# Ten samples are the fewest that it takes. abstat has no use for its analysis or its plots.
_LEAN = ("--noplot", "--sample-size=10", "--nresamples=10", "--output-format=bencher")
_WHOLE_SECONDS = ("--warm-up-time=1", "--measurement-time=1")  # the least, before 0.4
_WARM_UP_SHARE = 0.1  # of the time measured; Criterion picks its iterations from the warm-up
_LONGEST_TITLE = 100  # bytes, after which it cuts an ID short: MAX_TITLE_LEN in its report.rs
_LONGEST_CHARACTER = 4  # bytes, in UTF-8
_LISTED = re.compile(r"^(.+): bench(?:mark)?$", re.M)
_NUMBERED = re.compile(r" #\d+$")  # as it marks a title that it has seen before
_OWN_TIME = re.compile(r"^[^/\n]*\.((?:measurement|warm_up)_time\(.*\))", re.M)
_RATES = {"Bytes": "B/s", "BytesDecimal": "B/s", "Bits": "bit/s", "Elements": "elements/s"}
_SECONDS_PER_NANOSECOND = 1e-9


@dataclass(frozen=True)
class _Iterations:
    iters: tuple[Number, ...]
    times: tuple[Number, ...]  # nanoseconds, for all of a sample's iterations


@dataclass(frozen=True)
class _Description:
    title: str = ""
    throughput: Mapping[str, object] | None = None


def list_rows(target: Target, flags: CargoFlags, revision: BuiltProject) -> Listing:
    """A target's benchmarks, apart from any that no filter can tell from another."""
    if own_time := _own_time(Path(target.source)):
        revision.warn(
            f"{Path(target.source).name} gives a group its own {own_time}, which no flag "
            "overrides. Each run of the group's rows takes so long; remove it for a quicker check"
        )
    arguments = [*_LEAN, *flags.run]
    changes = {"runner": RUNNER}
    try:
        titles = _titles(target, ["--warm-up-time=0.5", *flags.filters, *flags.run], revision)
    except AbstatError:  # before 0.4, it refuses a fraction; any other fault comes again here
        titles = _titles(target, [*flags.filters, *flags.run], revision)
        arguments += _WHOLE_SECONDS
        changes["length_control"] = "none"
    rows = []
    unmeasured = {}
    for title in titles:
        selector = _selector(title)
        if _may_be_shared(title, titles) and len(_titles(target, [selector], revision)) != 1:
            unmeasured[toolchains.qualified(target.label, title)] = (
                f"another benchmark has the same ID, or the same first {_LONGEST_TITLE} bytes"
            )
        else:
            rows.append(target.row(title, selector, arguments).model_copy(update=changes))
    return Listing(rows=rows, unmeasured=unmeasured)


def brief_flags(row: ToolRow, seconds: float) -> list[str]:
    """The flags that run each benchmark for so long, if Criterion's version allows that."""
    if row.length_control == "none":
        return list(row.arguments)
    warm_up = seconds * _WARM_UP_SHARE
    return [*row.arguments, f"--warm-up-time={warm_up:.9f}", f"--measurement-time={seconds:.9f}"]


def filters_for(rows: Sequence[ToolRow]) -> list[str]:
    """The arguments that select just these rows."""
    return ["|".join(row.selector for row in rows)]


def command(row: ToolRow, work: Work, scratch: Path) -> Command:
    """Run one row."""
    argv = [row.program, *brief_flags(row, work.seconds), row.selector]
    return Command(argv, variables(scratch))


def times_in(scratch: Path, rows: Sequence[ToolRow]) -> dict[str, float]:
    """The seconds of an iteration of each row, after a run of many."""
    names = {row.selector: row.name for row in rows}
    times = {}
    for path in criterion.latest_samples(criterion_home(scratch)):
        title = validated(_Description, _json(path.with_name("benchmark.json"))).title
        if name := names.get(_selector(title)):
            times[name] = _seconds_in(path)
    return times


def _seconds_in(samples_file: Path) -> float:
    samples = validated(_Iterations, _json(samples_file))
    return sum(samples.times) / sum(samples.iters) * _SECONDS_PER_NANOSECOND


def read(row: ToolRow, output: Output, scratch: Path) -> Results:
    """A row's total time over its total iterations, and its throughput if it has one."""
    home = criterion_home(scratch)
    paths = criterion.latest_samples(home)
    if len(paths) != 1:
        raise AbstatError(
            f"{row.name} left {len(paths)} results in CRITERION_HOME, rather than one. It must "
            "have the same ID in every run, take some time, and not set output_directory.\n"
            f"{output.stdout.text}{output.stderr.text}".strip()
        )
    # The samples have no unit, and a suite may measure something other than time.
    printed = libtest.read_text(output.stdout).benchmarks[0]
    if "wall" not in printed.metrics:
        why = f"it measures {', '.join(printed.metrics)}, not time"
        return Results({}, [caveats.UNMEASURED.caveat(row.name, why=why)])

    wall = _seconds_in(paths[0])
    builder = RecordBuilder("Criterion")
    readings = builder.readings(row.name)
    readings.add("wall", [wall], "s")
    readings.workload = criterion.read_latest(home, paths).benchmarks[0].variants[0].workload
    description = validated(_Description, _json(paths[0].with_name("benchmark.json")))
    for kind, amount in (description.throughput or {}).items():
        if kind in _RATES and isinstance(amount, int):
            readings.add(_RATES[kind], [amount / wall], _RATES[kind], higher=True)
    return Results({row.name: builder.record().benchmarks[0]})


def _own_time(source: Path) -> str | None:
    """A call that fixes how long a group runs. Flags do override the settings of a `Criterion`."""
    for statement in re.split("[;{}]", source.read_text(errors="replace")):
        call = _OWN_TIME.search(statement)
        if call and "Criterion::" not in statement:
            return call[1]
    return None


def _json(path: Path) -> object:
    return parse_json(load(str(path)))[0]


def _titles(target: Target, arguments: Sequence[str], revision: BuiltProject) -> list[str]:
    return _LISTED.findall(target.run(["--list", *arguments], revision))


def _is_cut_short(title: str) -> bool:
    kept = title.removesuffix("...")
    return kept != title and len(kept.encode()) > _LONGEST_TITLE - _LONGEST_CHARACTER


def _selector(title: str) -> str:
    """The filter for a title. Criterion lists titles, and matches its filter against whole IDs."""
    if _is_cut_short(title):
        return f"^{toolchains.literal(title.removesuffix('...'))}."
    return f"^{toolchains.literal(title)}$"


def _may_be_shared(title: str, titles: Sequence[str]) -> bool:
    """True unless this title is surely the ID of one benchmark."""
    if _is_cut_short(title) or _NUMBERED.search(title):
        return True
    return titles.count(title) > 1 or f"{title} #2" in titles
