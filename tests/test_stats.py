import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from abstat.stats import estimates
from abstat.stats.estimates import Sample
from abstat.stats.student import anytime_quantile, critical_value, t_quantile


@pytest.mark.parametrize(
    ("df", "printed"), [(1, 12.706), (2, 4.303), (10, 2.228), (29, 2.045), (math.inf, 1.960)]
)
def test_t_quantile_matches_the_printed_table(df, printed):
    assert t_quantile(0.025, df) == pytest.approx(printed, abs=5e-4)


def two_samples(seed, n=12):
    rng = np.random.default_rng(seed)
    drift = rng.normal(0, 5, n)
    return 100 + drift + rng.normal(0, 2, n), 104 + drift + rng.normal(0, 4, n)


@pytest.mark.parametrize("seed", range(5))
def test_absolute_intervals_match_scipy(seed):
    a, b = two_samples(seed)
    short = Sample.of(a[:7]), Sample.of(b)
    for contrast, expected in (
        (estimates.paired(a, b), stats.ttest_rel(b, a)),
        (estimates.welch(*short), stats.ttest_ind(b, a[:7], equal_var=False)),
        (estimates.pooled(*short), stats.ttest_ind(b, a[:7])),
    ):
        margin = contrast.half_width(t_quantile(0.025, contrast.df))
        ends = contrast.difference - margin, contrast.difference + margin
        assert ends == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize("seed", range(5))
def test_fiellers_ends_are_where_the_t_test_starts_to_reject(seed):
    a, b = two_samples(seed)
    for end in estimates.paired(a, b).change_interval(t_quantile(0.025, len(a) - 1)):
        assert stats.ttest_1samp(b - (1 + end) * a, 0).pvalue == pytest.approx(0.05)


def test_a_baseline_that_may_be_zero_has_no_percent_interval():
    contrast = estimates.paired(np.array([-1.0, 2, 0.5]), np.array([3.0, 4, 5]))
    assert contrast.change_interval(4.3) is None


def test_the_ratio_of_means_sees_a_rare_slow_run():
    candidate = np.ones(100)
    candidate[:2] = 5
    contrast = estimates.paired(np.ones(100), candidate)
    assert contrast.difference / contrast.baseline == pytest.approx(0.08)


@given(st.lists(st.tuples(st.floats(1, 100), st.floats(1, 100)), min_size=2, max_size=30))
def test_percent_and_absolute_intervals_agree(pairs):
    contrast = estimates.paired(*np.array(pairs).T)
    t = t_quantile(0.025, contrast.df)
    if interval := contrast.change_interval(t):
        clear = abs(contrast.difference) - contrast.half_width(t)
        assert abs(clear) < 1e-6 or (interval[0] > 0 or interval[1] < 0) == (clear > 0)


@pytest.mark.parametrize("n", [8, 30, 200])
def test_the_anytime_bound_is_where_the_mixture_likelihood_ratio_reaches_one_over_alpha(n):
    t, df = anytime_quantile(0.05, n), n - 1
    # Averaged over a normal prior on the effect, t is a central t stretched by this much.
    stretch = math.sqrt(1 + n / 2)
    assert stats.t.pdf(t / stretch, df) / stretch / stats.t.pdf(t, df) == pytest.approx(20)
    assert integrate.quad(lambda x: stats.t.pdf(x, df), t, np.inf)[0] < 0.025


@pytest.mark.parametrize("sides", [1, 2])
def test_looking_after_every_round_stays_within_alpha(sides):
    values = np.random.default_rng(1).standard_normal((4000, 500))
    n = np.arange(1, 501)[1:]
    means = values.cumsum(axis=1)[:, 1:] / n
    variances = ((values**2).cumsum(axis=1)[:, 1:] - n * means**2) / (n - 1)
    t = means / np.sqrt(variances / n)
    t = np.abs(t) if sides == 2 else t

    def ever_crosses(stopping):
        bounds = [critical_value(0.05, k - 1, sides=sides, stopping=stopping) for k in n]
        return (t > bounds).any(axis=1).mean()

    assert 0.02 < ever_crosses("anytime") <= 0.05
    assert ever_crosses(None) > 0.25


def test_the_distributions_are_scipys_own_and_load_none_of_the_rest():
    script = (
        "import sys; from abstat.stats import special as ours; "
        "assert 'scipy.special' not in sys.modules; import scipy.special as theirs; "
        "assert ours.stdtrit(3, 0.9) == theirs.stdtrit(3, 0.9) and ours.ndtr(1) == theirs.ndtr(1)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
