"""Logs of `time`: bash's, zsh's, POSIX, GNU's short and long forms, BSD's and BusyBox's."""

import re
from dataclasses import dataclass, field

from abstat.formats.builder import RecordBuilder
from abstat.formats.source import Source
from abstat.formats.table.cells import parse_cell
from abstat.formats.tools.crashes import CRASH
from abstat.model import caveats
from abstat.model.record import Record

_T = r"\d[\d:.,hms]*"
_SPELLED = r"(?:\d+h )?(?:\d+m )?\d\S*"
_END = r"[ \t]*$"
# A program's output that ends without a newline runs into the first line of the report.
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        rf"real[ \t]+(?P<wall>{_SPELLED}){_END}",
        rf"^[ \t]*user[ \t]+(?P<user>{_SPELLED}){_END}",
        rf"^[ \t]*sys[ \t]+(?P<system>{_SPELLED}){_END}",
        rf"(?P<user>{_T})user (?P<system>{_T})system (?P<wall>\S+)elapsed"
        r"(?:.* (?P<rss>\d+)maxres)?",
        rf"(?P<wall>{_T}) real\s+(?P<user>{_T}) user\s+(?P<system>{_T}) sys",
        rf"^(?P<command>.*\S) +(?P<user>{_T}) user (?P<system>{_T}) system"
        r" \S+ cpu (?P<wall>\S+) total",
        r'Command being timed: "(?P<command>.*)"',
        r"User time \(seconds\): (?P<user>\S+)",
        r"System time \(seconds\): (?P<system>\S+)",
        rf"Elapsed \(wall clock\) time \(.*\): (?P<wall>{_SPELLED})",
        r"Maximum resident set size \(kbytes\): (?P<rss>\S+)",
    )
]
_SIGN = re.compile(
    r"real[ \t]+\d\S*[ \t]*\n\s*user[ \t]|^[ \t]*real[ \t]+\d+[hm] ?\d|\delapsed "
    r"|\d real +\d\S* user| cpu \S+ total|Elapsed \(wall clock\)",
    re.M,
)
_FAILURE = re.compile(r"Command (exited with non-zero status \d+|terminated by signal \d+)")
_LONGEST_LINE = 2000
_COARSE = 0.02


@dataclass
class _TimedRun:
    line: int
    failure: str | None
    fields: dict[str, tuple[str, int]] = field(default_factory=dict)


def recognises_text(text: str) -> bool:
    """Whether this text holds the output of some form of `time`."""
    cheap = any(word in text for word in ("real", "lapsed", " total"))
    return cheap and _SIGN.search(text) is not None


def _runs(source: Source) -> list[_TimedRun]:
    runs: list[_TimedRun] = []
    failure = None
    for number, line in enumerate(source.text.split("\n"), 1):
        if failed := _FAILURE.search(line) or CRASH.search(line):
            failure = failed[1]
        match = next(filter(None, (p.search(line[-_LONGEST_LINE:]) for p in _PATTERNS)), None)
        if not match:
            continue
        found = {key: (text, number) for key, text in match.groupdict().items() if text}
        # A field seen twice begins the next run.
        if not runs or not found.keys().isdisjoint(runs[-1].fields):
            runs.append(_TimedRun(number, failure))
            failure = None
        runs[-1].fields |= found
    return runs


def read_text(source: Source) -> Record:
    """The record in a log of timed runs."""
    builder = RecordBuilder("time")
    walls: list[float] = []
    resolution = 0.0
    for run in _runs(source):
        command, _ = run.fields.pop("command", ("", 0))
        if "wall" not in run.fields:
            raise source.error("this run's elapsed time is missing or damaged", run.line)
        if run.failure:
            builder.failed(f"The run at line {run.line} of {source.name}", run.failure)
            continue
        for metric in sorted(run.fields, key=lambda name: name != "wall"):
            text, line = run.fields[metric]
            cell = parse_cell(text, "comma" if "," in text else "point")
            if cell is None or cell.unit not in (None, "s"):
                raise source.error(f"{text!r} is not a time", line)
            unit = "KiB" if metric == "rss" else "s"
            builder.readings(variant=command).add(metric, [cell.value], unit)
            if metric == "wall":
                walls.append(cell.value)
                decimals = re.search(r"[.,](\d+)", text)
                resolution = max(resolution, 0.1 ** len(decimals[1]) if decimals else 1.0)
    if walls and resolution > _COARSE * min(walls):
        builder.note(
            caveats.COARSE.caveat(
                step=resolution, size=2 * resolution / max(resolution, min(walls))
            )
        )
    return builder.record()
