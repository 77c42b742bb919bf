"""Logs of `perf stat`."""

import math
import re
from collections import Counter

from abstat.formats.builder import Builder, Readings
from abstat.formats.source import Source
from abstat.model.record import Record

_TITLE = re.compile(r"Performance counter stats for '?(.*?)'?(?: \((\d{1,9}) runs\))?:\s*$")
_SECONDS = re.compile(r"\s*(\d+[.,]\d+)(?: \+- (\d+[.,]\d+))? seconds (time elapsed|user|sys)\b")
_TASK_CLOCK = re.compile(
    r"\s*(\d[\d.,' \u00a0\u202f]*)[.,](\d+) +(?:msec task-clock|task-clock.*msec)"
)
_COUNTER = re.compile(
    r"\s*(\d{1,3}(?:[.,' \u00a0\u202f]?\d{3}){0,6}) +([a-zA-Z][\w:/.=,-]*)\s*(?:[#(]|$)"
)
_NAMES = {
    "time elapsed": "wall",
    "sys": "system",
    "cpu-cycles": "cycles",
    "cycles:u": "cycles_user",
    "instructions:u": "instructions_user",
}

_Figures = dict[str, tuple[float, str]]


def recognises_text(text: str) -> bool:
    return "Performance counter stats for" in text


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _figures(lines: list[str]) -> tuple[_Figures, float | None]:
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
    return figures, error


def _add(readings: Readings, figures: _Figures) -> None:
    for name in sorted(figures, key=lambda name: name != "wall"):
        readings.add(name, [figures[name][0]], figures[name][1])


def read_text(source: Source) -> Record:
    builder, lines = Builder("perf stat"), source.text.split("\n")
    titles = [(index, match) for index, line in enumerate(lines) if (match := _TITLE.search(line))]
    reports = Counter(title[1] for _, title in titles)
    for (start, title), end in zip(titles, [*(i for i, _ in titles[1:]), len(lines)], strict=False):
        figures, error = _figures(lines[start + 1 : end])
        if "wall" not in figures:
            raise source.error("this report has no elapsed time: it is cut short", start + 1)
        readings = builder.readings(variant=title[1])
        if title[2] and reports[title[1]] == 1:
            # One report of repeated runs gives their mean, and the standard error of the time.
            runs = int(title[2])
            stddev = None if error is None else error * math.sqrt(runs)
            readings.summarise("wall", runs, figures.pop("wall")[0], stddev, "s")
            for name, (mean, unit) in figures.items():
                readings.summarise(name, runs, mean, None, unit)
        else:
            _add(readings, figures)
    return builder.record()
