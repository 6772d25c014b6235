"""Additive exponential smoothing, in state-space form."""

from typing import Any, Literal

import pandas as pd
from pydantic import Field

from scoring.arrays import FloatArray
from scoring.models.ets import check_rates
from scoring.models.parameters import PosteriorDraws, bad_model
from scoring.models.series import MAX_STATES
from scoring.models.state_space import StateSpaceModel


class ExponentialSmoothing(StateSpaceModel):
    """The variance and the initial states are parameters.

    statsmodels' other ways to find them read the whole series, holdout included.
    """

    type: Literal["exponential_smoothing"] = "exponential_smoothing"
    trend: bool = False
    damped_trend: bool = False
    seasonal: int | None = Field(None, ge=2, le=MAX_STATES)

    def _states(self) -> int:
        return 2 + self.trend + (self.seasonal or 0)

    def _check_values(self, posterior: PosteriorDraws) -> None:
        super()._check_values(posterior)
        check_rates(posterior)

    def _build(self, y: FloatArray, exog: pd.DataFrame | None) -> Any:
        from statsmodels.tsa.statespace import exponential_smoothing

        if self.damped_trend and not self.trend:
            raise bad_model("`damped_trend` needs a `trend`.")
        return exponential_smoothing.ExponentialSmoothing(
            y,
            trend=self.trend,
            damped_trend=self.damped_trend,
            seasonal=self.seasonal,
            initialization_method="estimated",
            concentrate_scale=False,
        )
