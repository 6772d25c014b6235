"""Breakdowns of the gain, against pandas and brute force."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gate.breakdown import extreme_stretch, group_means, tallies
from scoring.rows import Rows


@pytest.mark.parametrize("seed", range(5))
def test_weeks_and_months_are_tallied_as_pandas_groups_them(seed):
    time = np.repeat(np.datetime64("1969-06-07", "us") + np.arange(60) * np.timedelta64(7, "D"), 3)
    gains = np.random.default_rng(seed).normal(size=len(time))
    found = tallies(SimpleNamespace(rows=Rows.build(len(time), time), y=None), gains)
    assert [tally.unit for tally in found] == ["week", "month"]
    for tally, frequency in zip(found, "WM", strict=True):
        sums = pd.Series(gains).groupby(pd.DatetimeIndex(time).to_period(frequency)).sum()
        assert (tally.count, tally.ahead, tally.behind) == (len(sums), sum(sums > 0), sum(sums < 0))
    assert [pd.Period(day, "M") for day in found[1].extremes] == [sums.idxmax(), sums.idxmin()]


@pytest.mark.parametrize("seed", range(5))
def test_the_extreme_stretch_is_that_of_a_search(seed):
    gains = np.random.default_rng(seed).normal(size=50)
    stretches = [slice(start, start + 7) for start in range(44)]
    for best, pick in ((True, max), (False, min)):
        assert extreme_stretch(gains, 7, best=best) == pick(stretches, key=lambda s: sum(gains[s]))


def test_a_group_with_no_rows_has_a_mean_of_zero():
    assert group_means(np.array([0, 2, 2]), np.array([5.0, 1, 2])).tolist() == [5, 0, 1.5]
