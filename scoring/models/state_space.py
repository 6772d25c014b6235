"""Linear Gaussian models, filtered by statsmodels."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, FiniteFloat

from scoring.arrays import FloatArray, IntArray
from scoring.dataset import Dataset
from scoring.models.parameters import Name, PosteriorDraws, bad_model, bad_params, listed
from scoring.models.series import Series, SeriesModel, Shape
from scoring.options import Progress

MAX_REGRESSORS = 100
# statsmodels' own stand-in for an infinite variance.
DIFFUSE_VARIANCE = 1e6


class StateSpaceModel(SeriesModel):
    @abstractmethod
    def _build(self, y: FloatArray, exog: pd.DataFrame | None) -> Any:
        """The statsmodels model. Nothing in it may be estimated from `y`."""

    def _burn_in(self, prototype: Any) -> int:
        return 0

    def _shape(self, regressors: Sequence[str]) -> Shape:
        prototype = self._prototype(regressors)
        return Shape(list(prototype.param_names), prototype.k_states, self._burn_in(prototype))

    def _pass_seconds(self, steps: int, states: int) -> float:
        return 5e-4 + 2e-8 * states**3 + steps * (1e-6 + 1e-8 * states**2 + 1e-10 * states**3)

    def _prototype(self, regressors: Sequence[str]) -> Any:
        """The model on a stand-in series, to ask for its parameters' names."""
        exog = pd.DataFrame(0.0, index=range(2), columns=regressors) if regressors else None
        return self._built(np.zeros(2), exog)

    def _built(self, y: FloatArray, exog: pd.DataFrame | None) -> Any:
        try:
            return self._build(y, exog)
        except ValueError as error:
            raise bad_model(f"statsmodels rejects this `{self.type}` model: {error}") from None

    def _one_step(
        self, series: Series, posterior: PosteriorDraws, at: IntArray, progress: Progress
    ) -> tuple[FloatArray, FloatArray]:
        from statsmodels.tsa.statespace import kalman_filter

        model, draws = self._built(series.y, series.exog), posterior.matrix()
        keep_forecasts = kalman_filter.MEMORY_CONSERVE & ~kalman_filter.MEMORY_NO_FORECAST
        mean, variance = np.empty((2, len(at), len(draws)))
        with np.errstate(all="ignore"):
            for number, params in enumerate(draws):
                try:
                    model.update(params)
                    # The public `filter` rebuilds forecasts at gaps from states that are not kept.
                    run = model.ssm._filter(conserve_memory=keep_forecasts)
                except (np.linalg.LinAlgError, NotImplementedError) as error:
                    raise bad_params(f"The filter fails on these `params`: {error}") from None
                diffuse = np.asarray(run.forecast_error_diffuse_cov)[0, 0, at]
                mean[:, number] = np.asarray(run.forecast)[0, at]
                variance[:, number] = np.asarray(run.forecast_error_cov)[0, 0, at]
                variance[:, number] += np.where(diffuse > 1e-9, diffuse * DIFFUSE_VARIANCE, 0)
                progress(1)
            return mean, np.sqrt(variance, out=variance)


class RegressionModel(StateSpaceModel):
    """A state-space model that takes regressors and starts from a diffuse prior."""

    exog: list[Name] | None = Field(
        None, max_length=MAX_REGRESSORS, description="The covariates to regress on, in order."
    )
    mle_regression: bool = True
    use_exact_diffuse: bool = False
    initial_variance: FiniteFloat | None = Field(None, gt=0)

    def _regressors(self, dataset: Dataset) -> list[str]:
        if self.exog is not None:
            if absent := [name for name in self.exog if name not in dataset.covariates]:
                raise bad_model(f"`exog` names {listed(absent)}, but `covariates` does not.")
            return self.exog
        first = self.sets[0]
        if isinstance(first.params, dict):
            named = {name.removeprefix("beta.") for name in first.params} | set(first.params)
            own = set(self._prototype([]).param_names)
            return sorted((named - own).intersection(dataset.covariates))[:MAX_REGRESSORS]
        if not dataset.covariates or first.count <= len(self._prototype([]).param_names):
            return []
        if len(dataset.covariates) > 1:
            raise bad_model(
                "`params` has more values than the model takes without regressors. Covariates "
                f"have no order of their own, so list {listed(dataset.covariates)} in `exog`."
            )
        return list(dataset.covariates)

    def _diffuse_options(self) -> dict[str, Any]:
        options = {"mle_regression", "use_exact_diffuse", "initial_variance"}
        return self.model_dump(include=options, exclude_none=True)

    def _burn_in(self, prototype: Any) -> int:
        # statsmodels counts the diffuse states only for its approximate start.
        prototype.use_exact_diffuse = False
        prototype.initialize_default()
        return int(prototype.loglikelihood_burn)
