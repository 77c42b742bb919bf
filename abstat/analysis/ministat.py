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
_TABLE_DECIMALS = 3
_ONE_PASS_TOLERANCE = 1e-6  # the relative error in a deviation that still leaves its digits right


def _classic_sample(values: Array) -> Sample:
    """Debian's running sums, for their last digits, wherever they have not lost the answer."""
    exact = Sample.of(values)
    n = len(values)
    total = float(np.cumsum(values)[-1])
    squares = float(np.cumsum(values * values)[-1])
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
    return round(t_quantile(tail, df), _TABLE_DECIMALS)


def _percent(
    baseline: Sample, candidate: Sample, plan: Plan, critical: float, *, classic: bool
) -> tuple[float, float] | None:
    """The difference and its half-width as percentages of the baseline, if that is not zero."""
    if not baseline.mean:
        return None
    contrast = estimates.contrast_by(plan.test, baseline, candidate)
    change = contrast.difference / baseline.mean
    if abs(change) >= LARGEST_NUMBER:
        return None
    if classic:
        half_width = contrast.half_width(critical)
    elif plan.test == "pooled":  # FreeBSD scales the baseline's deviation by the ratio
        scaled = Sample(baseline.n, baseline.mean, (baseline.stddev or 0) * abs(1 + change))
        half_width = estimates.pooled(scaled, candidate).half_width(critical)
    else:
        half_width = contrast.half_width(critical, change)
    return contrast.difference * 100 / baseline.mean, half_width * 100 / baseline.mean


def _difference(
    baseline: Sample, candidate: Sample, plan: Plan, *, classic: bool
) -> Difference | None:
    """The difference between two datasets, if one is proven."""
    contrast = estimates.contrast_by(plan.test, baseline, candidate)
    critical = _critical(contrast.df, plan.confidence, classic=classic)
    if not contrast.is_proven(critical):
        return None
    return Difference(
        contrast.difference,
        contrast.half_width(critical),
        _percent(baseline, candidate, plan, critical, classic=classic),
        contrast.df,
        estimates.pooled_stddev(baseline, candidate),
    )


def summarise(
    names: Sequence[str], sets: Sequence[Array], plan: Plan, *, classic: bool
) -> MinistatReport:
    """Each dataset's figures, and its difference from the first. `classic` is Debian's dialect."""
    datasets: list[Dataset] = []
    for name, values in zip(names, sets, strict=True):
        if classic:
            sample = _classic_sample(values)
            median = _upper_median(values)
        else:
            sample = Sample.of(values)
            lower_median = -_upper_median(-values)  # np.median would import numpy.ma
            median = (lower_median + _upper_median(values)) / 2
        difference = None
        if datasets:
            difference = _difference(datasets[0].sample, sample, plan, classic=classic)
        datasets.append(Dataset(name, sample, median, difference))
    return MinistatReport(tuple(datasets), plan.confidence, plan.test, classic)
