"""ministat's own layout."""

import math
from dataclasses import dataclass

from abstat.model.ministat import Dataset, MinistatReport
from abstat.render.dotplot import MARKS, Dots, dot_plot
from abstat.units import printable

_HEADER = "    N           Min           Max        Median           Avg        Stddev"
_METHODS = {
    "paired": "Student's t, paired",
    "welch": "Welch's t, {0.df:.4g} degrees of freedom",
    "pooled": "Student's t, pooled s = {0.pooled_stddev:g}",
}


@dataclass(frozen=True)
class Style:
    """Which parts of ministat's output to print, and how wide."""

    width: int
    names: bool
    plot: bool
    separate_bars: bool
    comparisons: bool


def _comparison(dataset: Dataset, report: MinistatReport) -> list[str]:
    level = f"{100 * report.confidence:.1f}"
    if not math.isclose(float(level), 100 * report.confidence):
        level = f"{100 * report.confidence:.10g}"
    difference = dataset.difference
    if difference is None:
        return [f"No difference proven at {level}% confidence"]
    relative = "percent unavailable: the baseline's mean is zero"
    if difference.percent:
        relative = "{:g}% +/- {:g}%".format(*difference.percent)
    return [
        f"Difference at {level}% confidence",
        f"\t{difference.size:g} +/- {difference.half_width:g}",
        f"\t{relative}",
        f"\t({_METHODS[report.test].format(difference)})",
    ]


def ministat_text(report: MinistatReport, style: Style) -> str:
    """The report, laid out as ministat would print it."""
    marked = list(zip(MARKS, report.datasets, strict=False))
    lines = []
    if style.names:
        lines += [f"{mark} {printable(dataset.name)}" for mark, dataset in marked]
    if style.plot:
        dots = [
            Dots(d.sample.values, d.sample.mean, d.median, d.sample.stddev or 0.0)
            for d in report.datasets
            if d.sample.values is not None
        ]
        lines.append(
            dot_plot(dots, style.width, separate_bars=style.separate_bars, clipped=report.classic)
        )
    lines.append(_HEADER)
    for index, (mark, dataset) in enumerate(marked):
        sample = dataset.sample
        cells = (sample.least, sample.most, dataset.median, sample.mean, sample.stddev)
        lines.append(f"{mark} {sample.n:3}" + "".join(f" {cell:13.8g}" for cell in cells))
        if index and style.comparisons:
            lines += _comparison(dataset, report)
    return "\n".join(lines) + "\n"
