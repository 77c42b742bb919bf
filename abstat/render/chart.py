"""Charts drawn in characters."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping

import numpy as np

from abstat.model.record import Array

_WIDTH = 66
_HEIGHT = 11
_LABEL = 11
_WIDE_RANGE = 16


def chart(
    times: Array,
    values: Array,
    show: Callable[[float], str],
    ends: tuple[str, str],
    half_widths: Array | None = None,
    marks: Iterable[tuple[float, str]] = (),
) -> str:
    """Each column is `*` at its mean, over `|` across its values and their intervals."""
    start = float(times.min())
    span = float(np.ptp(times)) or 1.0

    def column_of(time: Array) -> Array:
        return np.rint((time - start) / span * (_WIDTH - 1))

    columns = column_of(times).astype(np.intp)
    reach = np.zeros(len(values)) if half_widths is None else np.nan_to_num(half_widths)
    lows = values - reach
    highs = values + reach
    bottom = float(lows.min())
    top = float(highs.max())

    def row_of(value: float) -> int:
        share = (top - value) / (top - bottom) if top > bottom else 0.5
        return min(_HEIGHT - 1, max(0, round(share * (_HEIGHT - 1))))

    grid = [[" "] * _WIDTH for _ in range(_HEIGHT)]
    for column in np.unique(columns):
        own = columns == column
        for row in range(row_of(highs[own].max()), row_of(lows[own].min()) + 1):
            grid[row][column] = "|"
        grid[row_of(values[own].mean())][column] = "*"
    axis = ["-"] * _WIDTH
    for time, mark in marks:
        axis[int(column_of(np.array([time]))[0])] = mark
    return _framed(grid, axis, (show(top), show((top + bottom) / 2), show(bottom)), ends)


def spans_decades(values: Collection[float]) -> bool:
    """Whether these values range widely enough for a logarithmic axis."""
    return min(values) > 0 and max(values) >= _WIDE_RANGE * min(values)


def _placer(values: Collection[float], cells: int) -> Callable[[float], float]:
    warp = math.log if spans_decades(values) else float
    least = warp(min(values))
    span = warp(max(values)) - warp(min(values))
    return lambda value: (cells - 1) * ((warp(value) - least) / span if span else 0.5)


def curves(points: Mapping[str, Mapping[float, float]], show: Callable[[float], str]) -> str:
    """Each curve's points as its mark, joined by dots. `#` is where several fall together."""
    xs = {x for curve in points.values() for x in curve}
    ys = [y for curve in points.values() for y in curve.values()]
    across = _placer(xs, _WIDTH)
    up = _placer(ys, _HEIGHT)
    grid = [[" "] * _WIDTH for _ in range(_HEIGHT)]
    axis = ["-"] * _WIDTH
    for curve in points.values():
        columns = list(map(across, curve))
        rows = list(map(up, curve.values()))
        for column in range(round(columns[0]), round(columns[-1]), 2):
            grid[-1 - round(float(np.interp(column, columns, rows)))][column] = "."
    for mark, curve in points.items():
        for x, y in curve.items():
            row = grid[-1 - round(up(y))]
            column = round(across(x))
            row[column] = mark if row[column] in (" ", ".", mark) else "#"
            axis[column] = "+"
    middle = math.sqrt(min(ys) * max(ys)) if spans_decades(ys) else (min(ys) + max(ys)) / 2
    heights = show(max(ys)), show(middle), show(min(ys))
    return _framed(grid, axis, heights, (f"{min(xs):.15g}", f"{max(xs):.15g}"))


def _framed(
    grid: list[list[str]], axis: list[str], heights: tuple[str, str, str], ends: tuple[str, str]
) -> str:
    labels = dict(zip((0, _HEIGHT // 2, _HEIGHT - 1), heights, strict=True))
    lines = [
        f"{labels.get(r, ''):>{_LABEL}} :{''.join(row)}".rstrip() for r, row in enumerate(grid)
    ]
    lines.append(f"{'':{_LABEL}} +{''.join(axis)}")
    lines.append(f"{'':{_LABEL}}  {ends[0]}{ends[1]:>{_WIDTH - len(ends[0])}}")
    return "\n".join(lines)
