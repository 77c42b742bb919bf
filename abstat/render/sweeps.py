"""A metric against a parameter: its picture, and where the order changes."""

from abstat.model.report import Report, Sweep
from abstat.render.chart import curves, spans_decades
from abstat.render.dotplot import mark
from abstat.render.images import axis_label, label, labels, look
from abstat.render.page import Canvas, Figure
from abstat.units import printable, quantity, scale_for

_MOST_CROSSINGS = 6
_MOST_TICKS = 8


def _figure(sweep: Sweep) -> Figure:
    values = sorted({value for curve in sweep.curves.values() for value in curve})
    means = [mean for curve in sweep.curves.values() for mean in curve.values()]
    unit = sweep.metric.metric.unit
    title = sweep.metric.title
    scale = scale_for(max(map(abs, means)), unit)

    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        lines = []
        for index, curve in enumerate(sweep.curves.values()):
            lines += axes.plot(
                list(curve), [mean / scale.size for mean in curve.values()], **look(index)
            )
        for axis, setter, own in (
            (axes.xaxis, axes.set_xscale, values),
            (axes.yaxis, axes.set_yscale, means),
        ):
            if spans_decades(own):
                setter("log")
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        if len(values) <= _MOST_TICKS:
            axes.set_xticks(values)
        axes.set(xlabel=label(sweep.parameter), ylabel=axis_label(title, scale))
        if len(lines) > 1:
            canvas.legend(lines, labels(list(sweep.curves)), loc="outside upper center", ncols=2)

    caption = f"mean {title} against {sweep.parameter}"
    if sweep.name:
        caption = f"{sweep.name}: {caption}"
    if logs := [
        name for name, own in ((title, means), (sweep.parameter, values)) if spans_decades(own)
    ]:
        caption += f"; logarithmic in {' and '.join(logs)}"
    marks = [mark(index) for index in range(len(sweep.curves))]
    picture = curves(
        dict(zip(marks, sweep.curves.values(), strict=True)), lambda y: quantity(y, unit)
    )
    key = [
        f"{m} {printable(name).replace('```', '` ` `')}"
        for m, name in zip(marks, sweep.curves, strict=True)
        if name
    ]
    return Figure(caption, draw, characters="\n".join([picture, *key]))


def sweep_figures(report: Report) -> list[Figure]:
    """A picture for each of the report's sweeps."""
    return list(map(_figure, report.sweeps))


def order_lines(report: Report) -> list[str]:
    """Sentences on which variant leads, as a parameter's value changes."""
    lines = []
    for sweep in report.sweeps:
        lead = f"{sweep.name}: " if sweep.name else ""
        key = sweep.parameter
        word = "faster" if sweep.metric.name == "wall" else "better"
        lines += [
            f"{lead}{c.earlier} is {word} at {key}={c.until:.15g}, and {c.later} at "
            f"{key}={c.since:.15g}: the order changes between."
            for c in sweep.crossings[:_MOST_CROSSINGS]
        ]
        if len(sweep.curves) > 1 and not sweep.crossings and report.gate is None:
            lines.append(f"{lead}No change of order is proven along {key}.")
    return lines
