"""ministat's own layout, in FreeBSD's dialect or Debian's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abstat.model.record import Array
from abstat.render.dotplot import MARKS, Dots, dot_plot
from abstat.stats import estimates
from abstat.stats.estimates import Sample
from abstat.stats.student import t_quantile
from abstat.units import printable

_HEADER = "    N           Min           Max        Median           Avg        Stddev"
_TABLE_ROWS = 100  # beyond this many degrees of freedom, Debian uses the normal quantile
_ONE_PASS_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Style:
    confidence: float = 0.95
    test: str = "pooled"
    classic: bool = False
    width: int = 74
    names: bool = True
    plot: bool = True
    separate_bars: bool = False
    comparisons: bool = True


def _classic_sample(values: Array) -> Sample:
    """Debian's running sums, for their last digits, wherever they have not lost the answer."""
    exact, n = Sample.of(values), len(values)
    total, squares = float(np.cumsum(values)[-1]), float(np.cumsum(values * values)[-1])
    stddev = math.sqrt(max(0.0, (squares - total * total / n) / (n - 1)))
    if not math.isclose(stddev, exact.stddev or 0.0, rel_tol=_ONE_PASS_TOLERANCE):
        return exact
    return Sample(n, total / n, stddev, values)


def _median(values: Array, *, upper: bool) -> float:
    middle = len(values) // 2
    ordered = np.partition(values, middle)
    if upper or len(values) % 2:
        return float(ordered[middle])
    return (float(ordered[:middle].max()) + float(ordered[middle])) / 2


def _critical(df: float, style: Style) -> float:
    tail = (1 - style.confidence) / 2
    if not style.classic:
        return t_quantile(tail, df)
    return round(t_quantile(tail, df if df <= _TABLE_ROWS else math.inf), 3)


def _comparison(base: Sample, other: Sample, style: Style) -> list[str]:
    if style.test == "paired" and base.values is not None and other.values is not None:
        contrast, method = estimates.paired(base.values, other.values), "Student's t, paired"
    elif style.test == "welch":
        contrast = estimates.welch(base, other)
        method = f"Welch's t, {contrast.df:.4g} degrees of freedom"
    else:
        contrast = estimates.pooled(base, other)
        method = f"Student's t, pooled s = {estimates.pooled_stddev(base, other):g}"
    t, difference = _critical(contrast.df, style), contrast.difference
    margin = contrast.margin(t)
    level = f"{100 * style.confidence:.1f}"
    if not math.isclose(float(level), 100 * style.confidence):
        level = f"{100 * style.confidence:.10g}"
    if abs(difference) <= max(margin, 4 * math.ulp(base.mean)):
        return [f"No difference proven at {level}% confidence"]
    relative = "percent unavailable: the baseline's mean is zero"
    if base.mean and abs(change := difference / base.mean) < 1e100:
        if style.classic:
            spread = margin
        elif style.test == "pooled":  # FreeBSD scales the baseline's deviation by the ratio
            scaled = Sample(base.n, base.mean, (base.stddev or 0) * abs(1 + change))
            spread = estimates.pooled(scaled, other).margin(t)
        else:
            spread = contrast.margin(t, change)
        relative = f"{difference * 100 / base.mean:g}% +/- {spread * 100 / base.mean:g}%"
    return [
        f"Difference at {level}% confidence",
        f"\t{difference:g} +/- {margin:g}",
        f"\t{relative}",
        f"\t({method})",
    ]


def ministat_text(names: Sequence[str], sets: Sequence[Array], style: Style) -> str:
    samples = [(_classic_sample if style.classic else Sample.of)(values) for values in sets]
    dots = [
        Dots(values, sample.mean, _median(values, upper=style.classic), sample.stddev or 0.0)
        for values, sample in zip(sets, samples, strict=True)
    ]
    lines = [f"{m} {printable(name)}" for m, name in zip(MARKS, names, strict=False) if style.names]
    if style.plot:
        lines.append(
            dot_plot(dots, style.width, separate_bars=style.separate_bars, clipped=style.classic)
        )
    lines.append(_HEADER)
    for index, (mark, s) in enumerate(zip(MARKS, dots, strict=False)):
        cells = (s.values.min(), s.values.max(), s.median, s.mean, s.stddev)
        lines.append(f"{mark} {len(s.values):3}" + "".join(f" {cell:13.8g}" for cell in cells))
        if index and style.comparisons:
            lines += _comparison(samples[0], samples[index], style)
    return "\n".join(lines) + "\n"
