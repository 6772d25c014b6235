import numpy as np
import pandas as pd
import pytest
from scipy import stats

from scoring.reliability import pit_histogram, reliability_curve, wilson_interval


@pytest.mark.parametrize(("right", "rows"), [(0, 5), (7, 10), (990, 1000)])
def test_the_reliability_interval_is_wilsons(right, rows):
    expected = stats.binomtest(right, rows).proportion_ci(method="wilson")
    found = wilson_interval(np.array(right / rows), np.array(float(rows)))
    assert found == pytest.approx(tuple(expected), abs=1e-6)


def test_the_curve_holds_the_means_of_each_tenth():
    rng = np.random.default_rng(0)
    confidence = np.r_[rng.uniform(0.5, 1, 500), 1]
    rows = pd.DataFrame({"confidence": confidence, "right": rng.random(501) < confidence})
    expected = rows.groupby(pd.cut(confidence, np.linspace(0.5, 1, 6)), observed=True).mean()
    found = reliability_curve(confidence, rows["right"].to_numpy(float))
    assert found[:2] == pytest.approx(expected.to_numpy().T)


@pytest.mark.parametrize(("rows", "bins"), [(20, 5), (100, 10), (2000, 20)])
def test_an_even_pit_has_level_bars(rows, bins):
    assert pit_histogram((np.arange(rows) + 0.5) / rows) == pytest.approx([1 / bins] * bins)
