"""A series against time, drawn in characters."""

from collections.abc import Callable, Iterable

import numpy as np

from abstat.model.record import Array

_WIDTH, _HEIGHT, _LABEL = 66, 11, 11


def chart(
    times: Array,
    values: Array,
    show: Callable[[float], str],
    ends: tuple[str, str],
    half_widths: Array | None = None,
    marks: Iterable[tuple[float, str]] = (),
) -> str:
    """Each column is `*` at its mean, over `|` across its values and their intervals."""
    start, span = float(times.min()), float(np.ptp(times)) or 1.0

    def column_of(time: Array) -> Array:
        return np.rint((time - start) / span * (_WIDTH - 1))

    columns = column_of(times).astype(np.intp)
    reach = np.zeros(len(values)) if half_widths is None else np.nan_to_num(half_widths)
    lows, highs = values - reach, values + reach
    bottom, top = float(lows.min()), float(highs.max())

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
    labels = {0: show(top), _HEIGHT // 2: show((top + bottom) / 2), _HEIGHT - 1: show(bottom)}
    lines = [
        f"{labels.get(r, ''):>{_LABEL}} :{''.join(row)}".rstrip() for r, row in enumerate(grid)
    ]
    lines.append(f"{'':{_LABEL}} +{''.join(axis)}")
    lines.append(f"{'':{_LABEL}}  {ends[0]}{ends[1]:>{_WIDTH - len(ends[0])}}")
    return "\n".join(lines)
