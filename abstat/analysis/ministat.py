"""ministat's figures, in FreeBSD's dialect or Debian's, from the common estimates."""

import math
from collections.abc import Sequence

import numpy as np

from abstat.model.ministat import Dataset, Difference, MinistatReport
from abstat.model.plan import Plan
from abstat.stats import estimates
from abstat.stats.estimates import Array, Sample
from abstat.stats.student import t_quantile
from abstat.units import LARGEST_NUMBER

_TABLE_ROWS = 100  # beyond this many degrees of freedom, Debian uses the normal quantile
_ONE_PASS_TOLERANCE = 1e-6


def _classic_sample(values: Array) -> Sample:
    """Debian's running sums, for their last digits, wherever they have not lost the answer."""
    exact, n = Sample.of(values), len(values)
    total, squares = float(np.cumsum(values)[-1]), float(np.cumsum(values * values)[-1])
    stddev = math.sqrt(max(0.0, (squares - total * total / n) / (n - 1)))
    if not math.isclose(stddev, exact.stddev or 0.0, rel_tol=_ONE_PASS_TOLERANCE):
        return exact
    return Sample(n, total / n, stddev, values)


def _upper_median(values: Array) -> float:
    middle = len(values) // 2
    return float(np.partition(values, middle)[middle])


def _critical(df: float, confidence: float, *, classic: bool) -> float:
    tail = (1 - confidence) / 2
    if not classic:
        return t_quantile(tail, df)
    if df > _TABLE_ROWS:
        df = math.inf
    return round(t_quantile(tail, df), 3)


def _difference(base: Sample, other: Sample, plan: Plan, *, classic: bool) -> Difference | None:
    contrast = estimates.contrast_by(plan.test, base, other)
    t = _critical(contrast.df, plan.confidence, classic=classic)
    if not contrast.is_proven(t):
        return None
    half_width, percent = contrast.half_width(t), None
    if base.mean and abs(change := contrast.difference / base.mean) < LARGEST_NUMBER:
        if classic:
            spread = half_width
        elif plan.test == "pooled":  # FreeBSD scales the baseline's deviation by the ratio
            scaled = Sample(base.n, base.mean, (base.stddev or 0) * abs(1 + change))
            spread = estimates.pooled(scaled, other).half_width(t)
        else:
            spread = contrast.half_width(t, change)
        percent = contrast.difference * 100 / base.mean, spread * 100 / base.mean
    pooled_stddev = estimates.pooled_stddev(base, other)
    return Difference(contrast.difference, half_width, percent, contrast.df, pooled_stddev)


def summarise(
    names: Sequence[str], sets: Sequence[Array], plan: Plan, *, classic: bool
) -> MinistatReport:
    datasets: list[Dataset] = []
    for name, values in zip(names, sets, strict=True):
        if classic:
            sample, median = _classic_sample(values), _upper_median(values)
        else:
            sample, median = Sample.of(values), float(np.median(values))
        difference = None
        if datasets:
            difference = _difference(datasets[0].sample, sample, plan, classic=classic)
        datasets.append(Dataset(name, sample, median, difference))
    return MinistatReport(tuple(datasets), plan.confidence, plan.test, classic)
