"""Seasonal ARIMA with regressors, in both of statsmodels' ways of writing its trend."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from scoring.arrays import FloatArray, IntArray
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.models.parameters import PosteriorDraws, bad_model
from scoring.models.series import MAX_STATES, Series
from scoring.models.state_space import DIFFUSE_VARIANCE, RegressionModel
from scoring.models.stationarity import lags_named
from scoring.options import Progress
from scoring.wire import Omittable

Order = Annotated[int, Field(ge=0, le=MAX_STATES)]
# The highest lag, or a list of the lags that are present.
Lags = Order | Annotated[list[Order], Field(min_length=1, max_length=MAX_STATES)]
Differences = Annotated[int, Field(ge=0, le=4)]
# A name, or for each power of time from 0 up whether it is present.
Trend = Literal["n", "c", "t", "ct", "ctt"] | Annotated[list[Literal[0, 1]], Field(max_length=6)]
_POWERS = {"n": [], "c": [1], "t": [0, 1], "ct": [1, 1], "ctt": [1, 1, 1]}


class _Integrated(RegressionModel):
    order: tuple[Lags, Differences, Lags]
    seasonal_order: tuple[Lags, Differences, Lags, Order] = (0, 0, 0, 0)
    trend: Trend | None = None
    trend_offset: int = Field(1, ge=-(10**9), le=10**9)
    enforce_stationarity: bool = True
    measurement_error: bool = False
    time_varying_regression: bool = False

    def _states(self) -> int:
        (p, d, q), (big_p, big_d, big_q, period) = self.order, self.seasonal_order
        ar = _highest(p) + _highest(big_p) * period
        ma = _highest(q) + _highest(big_q) * period
        return max(ar, ma + 1) + d + big_d * period

    def _regressors(self, dataset: Dataset) -> list[str]:
        regressors = super()._regressors(dataset)
        if any(name.startswith(("ar.", "ma.", "sigma2", "var.")) for name in regressors):
            raise bad_model(
                "A regressor's name cannot start with `ar.`, `ma.`, `sigma2` or `var.`."
            )
        return regressors

    def _lag_polynomials(self, names: Sequence[str]) -> list[dict[str, int]]:
        if not self.enforce_stationarity:
            return []
        return [lags_named("ar.L", names), lags_named("ar.S.L", names, self.seasonal_order[3])]

    def _sarimax(self, y: FloatArray, exog: pd.DataFrame | None, trend: list[int]) -> Any:
        from statsmodels.tsa.statespace.sarimax import SARIMAX

        order, seasonal_order = self._filtered_orders()
        return SARIMAX(
            y,
            exog=exog,
            order=order,
            seasonal_order=seasonal_order,
            trend=trend if any(trend) else None,
            trend_offset=self.trend_offset,
            enforce_stationarity=self.enforce_stationarity,
            measurement_error=self.measurement_error,
            time_varying_regression=self.time_varying_regression,
            **self._diffuse_options(),
        )

    def _filtered_orders(self) -> tuple[Any, Any]:
        return self.order, self.seasonal_order

    def _trend_powers(self, default: str) -> list[int]:
        trend = default if self.trend is None else self.trend
        return _POWERS[trend] if isinstance(trend, str) else list(trend)


class Sarimax(_Integrated):
    """statsmodels' `SARIMAX`: the trend is an intercept in the differenced autoregression."""

    type: Literal["sarimax"] = "sarimax"
    simple_differencing: Omittable[bool] = Field(
        None, description="The filter sees the differences of `y` and `exog`, not their levels."
    )

    @property
    def _difference_lags(self) -> list[int]:
        """Of the differences that are taken ahead of the filter."""
        lags = [1] * self.order[1] + [self.seasonal_order[3]] * self.seasonal_order[1]
        return lags if self.simple_differencing else []

    def _filtered_orders(self) -> tuple[Any, Any]:
        if not self._difference_lags:
            return self.order, self.seasonal_order
        (p, _, q), (big_p, big_d, big_q, period) = self.order, self.seasonal_order
        if big_d and period < 2:
            raise bad_model("A seasonal difference needs a period of 2 or more.")
        return (p, 0, q), (big_p, 0, big_q, period)

    def _burn_in(self, prototype: Any) -> int:
        return super()._burn_in(prototype) + sum(self._difference_lags)

    def _one_step(
        self, series: Series, posterior: PosteriorDraws, at: IntArray, progress: Progress
    ) -> tuple[FloatArray, FloatArray]:
        if not (lost := sum(self._difference_lags)):
            return super()._one_step(series, posterior, at, progress)
        changes, exog = pd.Series(series.y), series.exog
        for lag in self._difference_lags:
            changes, exog = changes.diff(lag), None if exog is None else exog.diff(lag)
        shape, later = (len(at), posterior.size), at >= lost
        mean, sd = np.zeros(shape), np.full(shape, DIFFUSE_VARIANCE**0.5)
        if later.any():
            exog = None if exog is None else exog[lost:].reset_index(drop=True)
            differenced = Series(changes.to_numpy()[lost:], exog)
            mean[later], sd[later] = super()._one_step(
                differenced, posterior, at[later] - lost, progress
            )
            # What differencing took away is made of earlier observations alone.
            mean[later] += (series.y - changes.to_numpy())[at[later], None]
        return mean, sd

    def _check_forecasts(self, mean: FloatArray, dataset: Dataset, source: IntArray) -> None:
        if self._difference_lags and (lost := np.isnan(mean[:, 0])).any():
            raise RefusalError(
                "bad_model",
                f"With `simple_differencing` it has no forecast for the {lost.sum()} rows whose "
                "differences reach a missing observation; refit it without that option.",
                dataset.rows[source].describe(lost),
            )

    def _build(self, y: FloatArray, exog: pd.DataFrame | None) -> Any:
        return self._sarimax(y, exog, self._trend_powers("n"))


class Arima(_Integrated):
    """statsmodels' `ARIMA`: the trend is a regression, so `const` is the series' mean."""

    type: Literal["arima"] = "arima"

    def _build(self, y: FloatArray, exog: pd.DataFrame | None) -> Any:
        integrated = self.order[1] or self.seasonal_order[1]
        time = np.arange(len(y), dtype=np.float64) + self.trend_offset
        terms = {
            {0: "const", 1: "drift"}.get(power, f"trend.{power}"): time**power
            for power in np.flatnonzero(self._trend_powers("n" if integrated else "c")).tolist()
        }
        return self._sarimax(
            y, pd.concat([pd.DataFrame(terms), exog], axis=1) if terms else exog, []
        )


def _highest(lags: int | list[int]) -> int:
    return lags if isinstance(lags, int) else max(*lags, len(lags))
