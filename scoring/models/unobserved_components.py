"""Structural time series: a level, a slope, seasons, a cycle and an autoregression."""

from collections.abc import Sequence
from typing import Any, Literal

import pandas as pd
from pydantic import Field, FiniteFloat

from scoring.arrays import FloatArray
from scoring.models.parameters import PosteriorDraws, bad_model
from scoring.models.series import MAX_STATES
from scoring.models.state_space import RegressionModel
from scoring.models.stationarity import lags_named
from scoring.wire import Record

Level = Literal[
    "irregular", "ntrend", "fixed intercept", "deterministic constant", "dconstant", "local level",
    "llevel", "random walk", "rwalk", "fixed slope", "deterministic trend", "dtrend",
    "local linear deterministic trend", "lldtrend", "random walk with drift", "rwdrift",
    "local linear trend", "lltrend", "smooth trend", "strend", "random trend", "rtrend",
]  # fmt: skip
_TREND_FLAGS = {"trend", "irregular", "stochastic_level", "stochastic_trend"}
_OTHER_COMPONENTS = {
    "level", "seasonal", "stochastic_seasonal", "stochastic_freq_seasonal", "cycle",
    "stochastic_cycle", "damped_cycle", "autoregressive",
}  # fmt: skip


class FrequencySeason(Record):
    period: int | FiniteFloat = Field(ge=2, le=1e9)
    harmonics: int | None = Field(None, ge=1, le=MAX_STATES)

    @property
    def waves(self) -> int:
        return self.harmonics or int(self.period // 2)


class UnobservedComponents(RegressionModel):
    """The fields are the arguments of statsmodels' `UnobservedComponents`."""

    type: Literal["unobserved_components"] = "unobserved_components"
    level: bool | Level = False
    trend: bool = False
    irregular: bool = False
    stochastic_level: bool = False
    stochastic_trend: bool = False
    seasonal: int | None = Field(None, ge=2, le=MAX_STATES)
    stochastic_seasonal: bool = True
    freq_seasonal: list[FrequencySeason] = Field(default_factory=list, max_length=10)
    stochastic_freq_seasonal: list[bool] | None = Field(None, max_length=10)
    cycle: bool = False
    stochastic_cycle: bool = False
    damped_cycle: bool = False
    autoregressive: int = Field(0, ge=0, le=MAX_STATES)

    def _states(self) -> int:
        waves = sum(season.waves for season in self.freq_seasonal)
        return 2 + (self.seasonal or 1) - 1 + 2 * waves + 2 * self.cycle + self.autoregressive

    def _lag_polynomials(self, names: Sequence[str]) -> list[dict[str, int]]:
        return [lags_named("ar.L", names)]

    def _check_values(self, posterior: PosteriorDraws) -> None:
        super()._check_values(posterior)
        if (damping := posterior.columns.get("damping.cycle")) is not None:
            posterior.require("damping.cycle", (damping >= 0) & (damping <= 1), "between 0 and 1")

    def _build(self, y: FloatArray, exog: pd.DataFrame | None) -> Any:
        from statsmodels.tsa.statespace import structural

        self._check_components()
        components = self.model_dump(include=_TREND_FLAGS | _OTHER_COMPONENTS)
        if not self._has_noise():
            # statsmodels would add this component itself, with a warning.
            named = {"fixed intercept": "dconstant", "fixed slope": "dtrend"}.get(str(self.level))
            components |= {"level": named} if named else {"irregular": True}
        seasons = [{"period": each.period, "harmonics": each.waves} for each in self.freq_seasonal]
        return structural.UnobservedComponents(
            y, exog=exog, freq_seasonal=seasons, **components, **self._diffuse_options()
        )

    def _check_components(self) -> None:
        if isinstance(self.level, str) and any(self.model_dump(include=_TREND_FLAGS).values()):
            raise bad_model(
                "A named `level` settles `trend`, `irregular`, `stochastic_level` and "
                "`stochastic_trend`; leave them out."
            )
        if self.trend and not self.level:
            raise bad_model("A `trend` needs a `level`.")

    def _has_noise(self) -> bool:
        flags = self.stochastic_freq_seasonal
        return any(
            (
                isinstance(self.level, str) and not self.level.startswith("fixed"),
                self.irregular,
                self.level and self.stochastic_level,
                self.trend and self.stochastic_trend,
                self.seasonal and self.stochastic_seasonal,
                self.freq_seasonal and (flags is None or any(flags)),
                self.cycle and self.stochastic_cycle,
                self.autoregressive,
            )
        )
