"""Logs of `perf stat`, plain and with -x."""

import math
import re
from collections import Counter

from abstat.formats.builder import Readings, RecordBuilder
from abstat.formats.source import Source
from abstat.formats.tools.crashes import CRASH
from abstat.model import caveats
from abstat.model.record import Record

_TITLE = re.compile(r"Performance counter stats for '?(.*?)'?(?: \((\d{1,9}) runs\))?:\s*$")
_SECONDS = re.compile(r"\s*(\d+[.,]\d+)(?: \+- (\d+[.,]\d+))? seconds (time elapsed|user|sys)\b")
_TASK_CLOCK = re.compile(
    r"\s*(\d[\d.,' \u00a0\u202f]*)[.,](\d+) +(?:msec task-clock|task-clock.*msec)"
)
_COUNTER = re.compile(
    r"\s*(\d{1,3}(?:[.,' \u00a0\u202f]?\d{3}){0,6}) +([a-zA-Z][\w:/.=,-]*)\s*(?:[#(]|$)"
)
_PART_OF_THE_TIME = re.compile(r"\(\d{1,2}[.,]\d+%\)\s*$")
# The count, its unit, the event, the spread under -r, the time for which it ran, and its share.
_SEPARATED = re.compile(
    r"^(?P<count><not \w+>|\d+(?:[.,]\d+)??)(?P<gap>[,;\t| ])(?P<unit>[a-zA-Z]*)(?P=gap)"
    r"(?P<event>[a-zA-Z]\S{0,200}?)(?P=gap)(?:[\d.,]+%(?P=gap))?\d+(?P=gap)(?P<share>\d+[.,]\d\d)"
    r"(?=(?P=gap)|$)",
    re.M,
)
_CLOCKS = {
    "duration_time": "wall",
    "task-clock": "cpu",
    "cpu-clock": "cpu",
    "user_time": "user",
    "system_time": "system",
}
_NAMES = {
    "time elapsed": "wall",
    "sys": "system",
    "cpu-cycles": "cycles",
    "cycles:u": "cycles_user",
    "instructions:u": "instructions_user",
}

_Figures = dict[str, tuple[float, str]]


def recognises_text(text: str) -> bool:
    """Whether this text holds a report of perf stat."""
    return "Performance counter stats for" in text or bool(_SEPARATED.search(text[:4096]))


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _note_multiplexing(builder: RecordBuilder, name: str) -> None:
    builder.note(caveats.MULTIPLEXED.caveat(name=name, undermines=(name,)))


def _figures(lines: list[str], builder: RecordBuilder) -> tuple[_Figures, float | None]:
    """One report's figures, and the standard error of its elapsed time if it gives one."""
    figures: _Figures = {}
    error = None
    for line in lines:
        if match := _SECONDS.match(line):
            figures[_NAMES.get(match[3], match[3])] = float(match[1].replace(",", ".")), "s"
            error = float(match[2].replace(",", ".")) if match[2] else error
        elif "wall" in figures:
            continue  # the next run's own output
        elif match := _TASK_CLOCK.match(line):
            figures["cpu"] = float(f"{_digits(match[1])}.{match[2]}"), "ms"
        elif (match := _COUNTER.match(line)) and not match[2].startswith("task-clock"):
            name = _NAMES.get(match[2], match[2])
            figures[name] = float(_digits(match[1])), "cycles" if name == "cycles" else ""
            if _PART_OF_THE_TIME.search(line):
                _note_multiplexing(builder, name)
    return figures, error


def _add(readings: Readings, figures: _Figures) -> None:
    for name in sorted(figures, key=lambda name: (name != "wall", name != "cpu")):
        readings.add(name, [figures[name][0]], figures[name][1], higher=False)


def _read_separated(source: Source) -> Record:
    builder = RecordBuilder("perf stat")
    crash = None
    runs: list[tuple[int, str | None, _Figures]] = []
    events: set[str] = set()
    for number, line in enumerate(source.text.split("\n"), 1):
        if not (match := _SEPARATED.match(line)):
            if re.match(r"\d+([.,]\d+)?[,;\t|]", line):
                raise source.error("expected a count, its unit and its event", number)
            crash = (crashed[1] if (crashed := CRASH.search(line)) else None) or crash
            continue
        event = match["event"]
        if not runs or event in events:  # an event seen twice begins the next run
            runs.append((number, crash, {}))
            crash = None
            events = set()
        events.add(event)
        if match["count"].startswith("<"):
            continue
        clock = _CLOCKS.get(event.partition(":")[0])
        name = clock or _NAMES.get(event, event)
        unit = match["unit"] or ""
        if not unit and clock:
            unit = "ns"
        elif not unit and name == "cycles":
            unit = "cycles"
        runs[-1][2][name] = float(match["count"].replace(",", ".")), unit
        if float(match["share"].replace(",", ".")) < 100:
            _note_multiplexing(builder, name)
    for number, crash, figures in runs:
        if crash:
            builder.failed(f"The run at line {number} of {source.name}", crash)
        else:
            _add(builder.readings(), figures)
    return builder.record()


def read_text(source: Source) -> Record:
    """The record in a log of perf stat's reports."""
    builder = RecordBuilder("perf stat")
    lines = source.text.split("\n")
    titles = [(index, match) for index, line in enumerate(lines) if (match := _TITLE.search(line))]
    if not titles:
        return _read_separated(source)
    previous = 0
    reports = Counter(title[1] for _, title in titles)
    for (start, title), end in zip(titles, [*(i for i, _ in titles[1:]), len(lines)], strict=False):
        crash = CRASH.search("\n".join(lines[previous:start]))
        previous = start
        if crash:
            builder.failed(f"The run at line {start + 1} of {source.name}", crash[1])
            continue
        figures, error = _figures(lines[start + 1 : end], builder)
        if "wall" not in figures:
            raise source.error("this report has no elapsed time: it is cut short", start + 1)
        readings = builder.readings(variant=title[1])
        if title[2] and reports[title[1]] == 1:
            # One report of repeated runs gives their mean, and the standard error of the time.
            runs = int(title[2])
            stddev = None if error is None else error * math.sqrt(runs)
            readings.summarise("wall", runs, figures.pop("wall")[0], stddev, "s")
            for name, (mean, unit) in figures.items():
                readings.summarise(name, runs, mean, None, unit, higher=False)
        else:
            _add(readings, figures)
    return builder.record()
