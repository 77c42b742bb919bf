"""A clock trace."""

from dataclasses import asdict, astuple, fields

import numpy as np

from abstat.doctor.trace import (
    CYCLES_PER_TURN,
    Tick,
    Trace,
    false_difference,
    load_cost,
    phases,
    ramp_time,
)
from abstat.model.record import FORMAT_VERSION
from abstat.model.validation import plain
from abstat.render.chart import chart
from abstat.render.images import COLOURS
from abstat.render.page import (
    Bullets,
    Canvas,
    Figure,
    Page,
    Paragraph,
    Part,
    Rendering,
    Table,
    machine_table,
)
from abstat.render.plain import parts_text
from abstat.units import percent, percent_range

_COLUMNS = (
    ("MHz", "mhz", ".0f"),
    ("work per µs", "work", ".1f"),
    ("work per cycle", "work_per_cycle", ".3f"),
    ("core °C", "core_temp", ".0f"),
    ("package °C", "package_temp", ".0f"),
)


def _series(trace: Trace, name: str) -> tuple[list[float], list[float]]:
    ticks = [tick for tick in trace.samples if getattr(tick, name) is not None]
    return [tick.time for tick in ticks], [getattr(tick, name) for tick in ticks]


def _figure(trace: Trace) -> Figure:
    clocks = {"chain": _series(trace, "chain_mhz"), "cpufreq": _series(trace, "cpufreq_mhz")}
    heat = {"core": _series(trace, "core_temp"), "package": _series(trace, "package_temp")}
    panels = [("MHz", clocks)]
    if any(times for times, _ in heat.values()):
        panels.append(("°C", heat))
    loaded = [phase for phase in phases(trace) if phase.loaded]

    def draw(canvas: Canvas) -> None:
        grid = canvas.subplots(len(panels), squeeze=False, sharex=True)[:, 0]
        for axes, (unit, lines) in zip(grid, panels, strict=True):
            for colour, dashes, (name, line) in zip(
                COLOURS, ("-", "--"), lines.items(), strict=False
            ):
                if line[0]:
                    axes.plot(*line, dashes, color=colour, linewidth=1, label=name)
            for phase in loaded:
                axes.axvspan(phase.start, phase.end, color="#eeeeee", zorder=0)
            axes.set_ylabel(unit)
            axes.legend()
        grid[-1].set_xlabel("seconds")

    times, mhz = map(np.array, clocks["chain"])
    marks = [(t.time, "L") for t in trace.samples if t.loaded and t.chain_mhz]
    ends = "0 s", f"{trace.samples[-1].time:.1f} s"
    characters = chart(times, mhz, "{:.0f} MHz".format, ends, marks=marks) if len(times) else None
    caption = f"The clock of CPU {trace.cpu}, from idle, measured by the chain"
    if loaded:
        caption += "; L or shading marks load on the other cores"
    return Figure(caption, draw, 1.5 + 1.4 * len(panels), characters)


def _table(trace: Trace) -> Table:
    found = phases(trace)
    columns = []
    for heading, key, form in _COLUMNS:
        if any(getattr(phase, key) is not None for phase in found):
            columns.append((heading, key, form))
    rows = []
    for phase in found:
        span = f"{round(phase.start, 1):g}-{round(phase.end, 1):g}"
        if phase.loaded:
            span += " (load)"
        row = [span]
        for _, key, form in columns:
            value = getattr(phase, key)
            row.append("-" if value is None else format(value, form))
        rows.append(row)
    return Table(["seconds", *(heading for heading, _, _ in columns)], rows)


def _notes(trace: Trace) -> list[str]:
    notes = [f"Figures are medians. A unit of work is {CYCLES_PER_TURN} cycles of the chain."]
    if _series(trace, "cpufreq_mhz")[0]:
        notes.append("The table's MHz is from cpufreq, which may lag or give the requested clock.")
    else:
        notes.append(
            "MHz is from the chain. Work per cycle is unavailable: it needs a frequency from "
            "another source, and this machine has no cpufreq."
        )
    for name in ("core", "package"):
        if not _series(trace, f"{name}_temp")[0]:
            notes.append(f"The {name} temperature is unavailable: no sensor reports it.")
    if (ramp := ramp_time(trace)) is None:
        notes.append("The ramp time is unavailable: the trace is too short.")
    else:
        notes.append(f"Ramp from idle: {f'{1e3 * ramp:.0f} ms' if ramp > 0.004 else 'under 5 ms'}.")
    if cost := load_cost(trace):
        bounds = (
            "no interval"
            if cost.low is None or cost.high is None
            else percent_range(cost.low, cost.high)
        )
        notes.append(
            f"Load on other cores changed this core's work by {percent(cost.change)} ({bounds})."
        )
    return notes


def _answer(trace: Trace) -> Paragraph:
    found = false_difference(trace)
    if found is None:
        return Paragraph("The false difference is unavailable: the trace is too short.")
    first, worst, turns, worst_turns = (percent(size, signed=False) for size in astuple(found)[1:])
    return Paragraph(
        f"On this trace, timing A for {found.seconds:.2g} s and then an identical B shows a false "
        f"difference of typically {first}, and up to {worst}. Alternating blocks show {turns}, "
        f"and up to {worst_turns}.",
        strong=True,
    )


def _document(trace: Trace) -> dict[str, object]:
    difference = false_difference(trace)
    cost = load_cost(trace)
    return {
        "abstat": FORMAT_VERSION,
        "kind": "clock",
        "phases": [asdict(phase) for phase in phases(trace)],
        "ramp_time": ramp_time(trace),
        "false_difference": asdict(difference) if difference else None,
        "load_cost": asdict(cost) if cost else None,
        **plain(trace),
    }


def clock_rendering(trace: Trace) -> Rendering:
    """What abstat clock prints or exports."""
    parts: list[Part] = [_figure(trace), _table(trace), Bullets(_notes(trace))]
    return Rendering(
        text=lambda: parts_text([*parts, _answer(trace)]) + "\n",
        page=lambda: Page("abstat clock", [_answer(trace), *parts, machine_table(trace.machine)]),
        data=lambda: _document(trace),
        rows=lambda: [tuple(f.name for f in fields(Tick)), *map(astuple, trace.samples)],
    )
