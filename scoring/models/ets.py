"""Exponential smoothing with multiplicative parts, which no Kalman filter can run."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal

import numpy as np
from pydantic import Field

from scoring.arrays import FloatArray, IntArray
from scoring.models.parameters import PosteriorDraws, bad_model
from scoring.models.series import MAX_STATES, Series, SeriesModel, Shape
from scoring.options import Progress

Component = Literal["add", "mul"]


def check_rates(posterior: PosteriorDraws) -> None:
    for name, values in posterior.columns.items():
        if name.startswith(("smoothing_", "damping_")):
            # Rates between 1 and 2 are unusual, but can be stable.
            most = 1 if name == "damping_trend" else 2
            posterior.require(name, (values >= 0) & (values <= most), f"between 0 and {most}")


class Ets(SeriesModel):
    """statsmodels' `ETSModel`, or with the type `holt_winters` its classic smoother.

    Both move level, trend and season by shares of the one-step error (Hyndman and Athanasopoulos,
    "Forecasting: Principles and Practice", chapter 8). They differ in what the trend's rate
    multiplies, in the order of the initial seasons, and in the level that a multiplicative season
    is measured against: the updated one for `ets`, the forecast one for `holt_winters`.
    """

    type: Literal["ets", "holt_winters"] = "ets"
    error: Component = "add"
    trend: Component | None = None
    damped_trend: bool = False
    seasonal: Component | None = None
    seasonal_periods: int | None = Field(None, ge=2, le=MAX_STATES)

    def _states(self) -> int:
        return 2 + (self.seasonal_periods or 0)

    @property
    def _season_names(self) -> list[str]:
        stem = "initial_seasonal" if self.type == "ets" else "initial_seasons"
        return [f"{stem}.{number}" for number in range(self.seasonal_periods or 0)]

    def _shape(self, regressors: Sequence[str]) -> Shape:
        if self.damped_trend and not self.trend:
            raise bad_model("`damped_trend` needs a `trend`.")
        if (self.seasonal is None) != (self.seasonal_periods is None):
            raise bad_model("`seasonal` and `seasonal_periods` go together.")
        present = {
            "smoothing_level": True,
            "smoothing_trend": self.trend,
            "smoothing_seasonal": self.seasonal,
            "damping_trend": self.damped_trend,
            "initial_level": True,
            "initial_trend": self.trend,
        }
        names = [name for name, has in present.items() if has]
        return Shape([*names, *self._season_names, "sigma2"], self._states())

    def _check_values(self, posterior: PosteriorDraws) -> None:
        super()._check_values(posterior)
        check_rates(posterior)

    def _pass_seconds(self, steps: int, states: int) -> float:
        return 1e-4 + 2e-6 * steps

    def _one_step(
        self, series: Series, posterior: PosteriorDraws, at: IntArray, progress: Progress
    ) -> tuple[FloatArray, FloatArray]:
        mean, sd = np.empty((2, len(at), posterior.size))
        y = series.y.tolist()
        for number, draw in enumerate(posterior.matrix().tolist()):
            params = dict(zip(posterior.columns, draw, strict=True))
            mean[:, number] = self._smoothed(y, params)[at]
            size = np.abs(mean[:, number]) if self.error == "mul" else 1
            sd[:, number] = size * math.sqrt(params["sigma2"])
            progress(1)
        return mean, sd

    def _smoothed(self, y: list[float], params: Mapping[str, float]) -> FloatArray:
        """The forecast of each step; NaN from where the state leaves the model's range."""
        alpha, phi = params["smoothing_level"], params.get("damping_trend", 1.0)
        beta, gamma = params.get("smoothing_trend", 0.0), params.get("smoothing_seasonal", 0.0)
        level, trend = params["initial_level"], params.get("initial_trend", 0.0)
        seasons = deque([params[name] for name in self._season_names] or [0.0])
        classic, grows = self.type == "holt_winters", self.trend == "mul"
        if classic:
            beta *= alpha
        else:
            seasons.reverse()
        scales, forecasts = self.seasonal == "mul", np.full(len(y), np.nan)
        with suppress(ArithmeticError, ValueError):
            for step, value in enumerate(y):
                trend = math.pow(trend, phi) if grows else phi * trend
                base, season = level * trend if grows else level + trend, seasons.popleft()
                forecasts[step] = forecast = base * season if scales else base + season
                error = 0.0 if math.isnan(value) else value - forecast
                adjusted = error / season if scales else error
                trend += beta * adjusted / (level if grows else 1)
                level = base + alpha * adjusted
                against = (base if classic else level) if scales else 1
                seasons.append(season + gamma * error / against)
        return forecasts
