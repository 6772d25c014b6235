"""Forecast metrics against utilsforecast's and scikit-learn's, and horizons."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from utilsforecast import losses

from gate import Policy
from scoring import score
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.kinds import Distribution, Point, Quantiles
from scoring.labels import Labels
from scoring.objectives import mean_score, row_scores
from scoring.rows import Rows
from scoring.series import slice_columns


def series():
    """Five of unequal size and length."""
    rng = np.random.default_rng(0)
    parts = [
        pd.DataFrame({"unique_id": f"s{n}", "ds": range(n, 40 + 2 * n), "size": 10.0**n})
        for n in range(5)
    ]
    table = pd.concat(parts, ignore_index=True)
    y, guess = table["size"].to_numpy() * rng.normal(5, 1, (2, len(table)))
    return table.assign(y=y, guess=guess)


def dataset_of(table, **fields):
    keys = {name: Labels.of(table[name].tolist()) for name in {"unique_id", "cutoff"} & {*table}}
    rows = Rows.build(len(table), table.ds.to_numpy(float), keys)
    weights = table.weight.to_numpy() if "weight" in table else None
    return Dataset(table.y.to_numpy(), replace(rows, weights=weights), **fields)


def traced(table, objective, fit=None, **fields):
    options = Policy(objective=objective, season=3).scoring_options()
    candidate = Candidate("fit", fit or Point(values=table.guess.to_numpy()))
    return score(candidate, dataset_of(table, **fields), options)


def value(table, objective, fit=None, **fields):
    found = mean_score(traced(table, objective, fit, **fields), objective)
    return pytest.approx(found, rel=1e-12)


@pytest.mark.parametrize("name", ["mase", "rmsse"])
def test_scaled_errors_on_a_holdout_with_a_weight_for_each_series(name):
    table = series()
    each = getattr(losses, name)(table[table.ds > 30], ["guess"], 3, table[table.ds <= 30]).guess
    assert each.mean() == value(table, name, holdout_after=30.0)
    weighted = table.assign(weight=np.log10(table["size"]))
    assert np.average(each, weights=range(5)) == value(weighted, name, holdout_after=30.0)


@pytest.mark.parametrize("name", ["mase", "rmsse"])
def test_a_backtest_is_scaled_on_what_came_up_to_each_origin(name):
    table = series()
    windows = [table[table.ds.between(at + 1, at + 9)].assign(cutoff=at) for at in (25, 30, 35)]
    backtest = pd.concat(windows)
    expected = losses.mase(backtest, ["guess"], 3, table).guess.mean()
    if name == "rmsse":
        squares = losses.msse(backtest, ["guess"], 3, table).set_index(["unique_id", "cutoff"])
        squares = backtest[["unique_id", "cutoff"]].join(squares, on=["unique_id", "cutoff"])
        expected = np.sqrt(squares.groupby("unique_id").guess.mean()).mean()
    assert expected == value(backtest, name, history=dataset_of(table.sample(frac=1)))


def test_scaled_wis_and_crps():
    table, levels = series(), np.array([0.1, 0.5, 0.9])
    table = table.assign(low=0.8 * table.guess, high=1.3 * table.guess)
    held, training, names = table[table.ds > 30], table[table.ds <= 30], ["low", "guess", "high"]
    fit = Quantiles(levels=levels, values=table[names].to_numpy())
    expected = 2 * losses.scaled_mqloss(held, {"m": names}, levels, 3, training).m.mean()
    assert expected == value(table, "scaled_wis", fit, holdout_after=30.0)
    # With next to no spread, the CRPS is the absolute error.
    sharp = Distribution(family="normal", params={"mean": table.guess.to_numpy(), "sd": 1e-13})
    expected = losses.mase(held, ["guess"], 3, training).guess.mean()
    assert expected == value(table, "scaled_crps", sharp, holdout_after=30.0)


def test_pooled_errors_with_weights():
    table = series().assign(weight=lambda t: np.arange(len(t)) % 4 * 1.0)
    said = table.y, table.guess
    assert sk.root_mean_squared_error(*said, sample_weight=table.weight) == value(table, "rmse")
    expected = sk.mean_absolute_percentage_error(*said, sample_weight=table.weight)
    assert expected == value(table, "mape")
    repeated = table.loc[table.index.repeat(table.weight)].assign(unique_id="all")
    assert losses.wape(repeated, ["guess"]).guess.item() == value(table, "wape")


def test_no_scale_and_a_zero_are_refused_unless_they_weigh_nothing():
    table = series()
    table.loc[table.unique_id == "s2", "y"] = 0.0
    for name, code in (("mase", "no_scale"), ("mape", "zero_outcome")):
        with pytest.raises(RefusalError) as refusal:
            row_scores(traced(table, name, holdout_after=30.0), name)
        assert (refusal.value.code, "unique_id=s2" in refusal.value.rows[0]) == (code, True)
        others = table.unique_id != "s2"
        rest = mean_score(traced(table[others], name, holdout_after=30.0), name)
        assert rest == value(table.assign(weight=others * 1.0), name, holdout_after=30.0)
    with pytest.raises(RefusalError, match="--training"):
        row_scores(traced(series(), "mase"), "mase")


@pytest.mark.parametrize("step", ["h", "D", "W", "MS", "ME", "QE", "YS"])
def test_horizons_come_from_the_time_and_the_origin(step):
    times = pd.date_range("2020-01-01", periods=12, freq=step)
    made, ahead = np.repeat([0, 4, 5], 3), np.tile([1, 2, 4], 3)
    keys = {"cutoff": Labels.of(times[made].astype(str).tolist())}
    rows = Rows.build(9, times[made + ahead].to_numpy("datetime64[us]"), keys)
    assert slice_columns(rows)["horizon"].tolist() == ahead.astype(str).tolist()
