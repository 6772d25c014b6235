"""Fits models to data that statsmodels ships, and writes their forecasts as a user would."""

from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.datasets import elnino, randhie
from statsmodels.discrete.discrete_model import NegativeBinomial, Poisson
from statsmodels.tsa.ar_model import AutoReg

_HOLDOUT_START = "1981-01-01"


def write_visits(folder: Path) -> None:
    """Doctor visits in the RAND Health Insurance Experiment. The last quarter is held out.

    A person's years follow one another in the file, so a random split would leak.
    """
    data = randhie.load_pandas()
    y, plain = data.endog, data.exog.assign(constant=1.0)
    split = len(y) * 3 // 4
    y[split:].to_frame("y").to_csv(folder / "visits.csv", index=False)

    poisson = Poisson(y[:split], plain[:split]).fit(disp=False)
    forecast = pd.DataFrame({"family": "poisson", "mean": poisson.predict(plain[split:])})
    forecast.to_csv(folder / "poisson.csv", index=False)

    with_interaction = plain.assign(interaction=plain["physlm"] * plain["idp"])
    for name, design in (("negbin", plain), ("interaction", with_interaction)):
        fitted = NegativeBinomial(y[:split], design[:split]).fit(disp=False, maxiter=200)
        mean, size = fitted.predict(design[split:]), 1 / fitted.params["alpha"]
        forecast = pd.DataFrame({"family": "negative_binomial", "mean": mean, "size": size})
        forecast.to_csv(folder / f"{name}.csv", index=False)


def write_temperatures(folder: Path) -> None:
    """Monthly Pacific sea surface temperature, 1950 to 2010, forecast three months ahead."""
    years = elnino.load_pandas().data.set_index("YEAR")
    dates = pd.date_range(f"{years.index[0]:.0f}-01-01", periods=years.size, freq="MS", name="date")
    y = pd.Series(years.to_numpy().ravel(), dates)
    held_out = dates >= _HOLDOUT_START
    last_year = y.shift(12)
    usual = y[~held_out].groupby(dates.month[~held_out]).mean()[dates.month].to_numpy()
    anomaly = y - usual
    fitted = AutoReg(anomaly[~held_out].to_numpy(), lags=1, trend="n").fit()
    ahead = usual + fitted.params[0] ** 3 * anomaly.shift(3)
    tables = {
        "temperatures": {"y": y},
        "naive": {"family": "normal", "mean": last_year, "sd": (y - last_year)[~held_out].std()},
        # A common slip: the residual sd is that of a forecast one step ahead, not three.
        "ar1": {"family": "normal", "mean": ahead, "sd": np.sqrt(fitted.sigma2)},
    }
    tables["ar1-wide"] = tables["ar1"] | {"sd": (y - ahead)[~held_out].std()}
    for name, columns in tables.items():
        pd.DataFrame(columns, dates)[held_out].to_csv(folder / f"{name}.csv")
