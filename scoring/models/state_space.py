"""Linear Gaussian models, filtered by statsmodels. Each forecast is a normal distribution."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, FiniteFloat

from scoring.arrays import FloatArray, IntArray
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.kinds import Distribution
from scoring.models.base import Cost, Model, Request, cost_of
from scoring.models.forecasts import (
    Forecast,
    blocks,
    covariate,
    observations,
    scored,
    scoring_seconds,
)
from scoring.models.parameters import Name, PosteriorDraws, bad_model, bad_params, listed, too_large
from scoring.models.segments import Segment, key_hashes, segments_of
from scoring.models.stationarity import check_stationary
from scoring.models.time_grid import Spacing, regular_grid
from scoring.trace import Note

MAX_STATES = 400
MAX_REGRESSORS = 100
MAX_STEPS = 2_000_000
# Of steps x (states + regressors), and of scored rows x draws, in one series.
MAX_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class _KalmanSetup:
    segments: list[Segment]
    regressors: list[str]
    # Each dataset row's step number.
    steps: IntArray
    states: int
    # How many observations it takes before the forecasts stop resting on a diffuse prior.
    burn_in: int

    def length(self, segment: Segment) -> int:
        return int(self.steps[segment.history[-1]] - self.steps[segment.history[0]]) + 1


class StateSpaceModel(Model):
    spacing: Spacing = "regular"

    @abstractmethod
    def _build(self, y: FloatArray, exog: pd.DataFrame | None) -> Any:
        """The statsmodels model. Nothing in it may be estimated from `y`."""

    @abstractmethod
    def _states(self) -> int:
        """The state's dimension apart from regressors, known before anything is allocated."""

    def _regressors(self, dataset: Dataset) -> list[str]:
        return []

    def _lag_polynomials(self, names: Sequence[str]) -> list[dict[str, int]]:
        """The autoregressions that must be stationary: the lag of each of their parameters."""
        return []

    def _burn_in(self, prototype: Any) -> int:
        return 0

    def _check_values(self, posterior: PosteriorDraws) -> None:
        variances = [name for name in posterior.columns if name.startswith(("sigma2", "var."))]
        positive = np.zeros(posterior.size, dtype=np.bool_)
        for name in variances:
            posterior.require(name, posterior.columns[name] >= 0, "a variance, 0 or more")
            positive |= posterior.columns[name] > 0
        if not positive.all():
            raise bad_params(f"The model has no noise: {listed(variances)} must be above 0.")

    def cost(self, dataset: Dataset) -> Cost:
        setup = self._setup(dataset)
        per_step = 1e-6 + 1e-8 * setup.states**2 + 1e-10 * setup.states**3
        per_pass, seconds = 5e-4 + 2e-8 * setup.states**3, 0.0
        for segment in setup.segments:
            draws = segment.posterior.size
            seconds += 2e-3 + draws * (per_pass + per_step * setup.length(segment))
            seconds += scoring_seconds(len(segment.history) - segment.first, draws)
        longest = max(map(setup.length, setup.segments))
        each = f"a Kalman filter over {longest:,} steps with a state of size {setup.states}"
        return cost_of(setup.segments, 1, seconds, each)

    def forecasts(self, request: Request) -> Iterator[Forecast]:
        setup = self._setup(request.dataset)
        for segment in setup.segments:
            targets = segment.targets(request.wanted)
            if not targets.size:
                continue
            notes = _check_burn_in(setup.burn_in, segment, targets, request)
            mean, sd = self._filter(setup, segment, targets, request)
            for block in blocks(*mean.shape):
                draws = slice(None) if mean.shape[1] > 1 else 0
                params = {"mean": mean[block, draws], "sd": sd[block, draws]}
                normal = Distribution.model_validate({"family": "normal", "params": params})
                source = segment.history[targets[block]]
                yield replace(scored(normal, request.dataset, source, request.options), notes=notes)
                request.progress(0)

    def _setup(self, dataset: Dataset) -> _KalmanSetup:
        self._check_dataset(dataset)
        if self._states() > MAX_STATES:
            raise too_large(f"Its state has size {self._states():,}; the limit is {MAX_STATES}.")
        regressors = self._regressors(dataset)
        prototype = self._prototype(regressors)
        names = list(prototype.param_names)
        if len(set(names)) < len(names):
            raise bad_model(f"Two parameters share a name among {listed(names)}; rename one.")
        posteriors = self._posteriors(names)
        for lags in self._lag_polynomials(names):
            check_stationary(lags, posteriors)
        segments = segments_of(self.sets, posteriors, dataset, list(dataset.rows.keys))
        steps, burn_in = _step_numbers(dataset, self.spacing), self._burn_in(prototype)
        setup = _KalmanSetup(segments, regressors, steps, prototype.k_states, burn_in)
        for segment in setup.segments:
            _check_size(setup, segment)
        return setup

    def _prototype(self, regressors: Sequence[str]) -> Any:
        """The model on a stand-in series, to ask for its parameters' names."""
        exog = pd.DataFrame(0.0, index=range(2), columns=regressors) if regressors else None
        return self._built(np.zeros(2), exog)

    def _built(self, y: FloatArray, exog: pd.DataFrame | None) -> Any:
        try:
            return self._build(y, exog)
        except ValueError as error:
            raise bad_model(f"statsmodels rejects this `{self.type}` model: {error}") from None

    def _filter(
        self, setup: _KalmanSetup, segment: Segment, targets: IntArray, request: Request
    ) -> tuple[FloatArray, FloatArray]:
        """The one-step forecasts' means and sds, each targets x draws."""
        from statsmodels.tsa.statespace import kalman_filter

        history = segment.history[: targets[-1] + 1]
        step = setup.steps[history] - setup.steps[history[0]]
        y = np.full(step[-1] + 1, np.nan)
        y[step] = observations(request.dataset)[history]
        seen = ~np.isnan(y[step])
        exog = np.zeros((len(y), len(setup.regressors)))
        for column, name in enumerate(setup.regressors):
            exog[step[seen], column] = covariate(request.dataset, name, history[seen])
        frame = pd.DataFrame(exog, columns=setup.regressors) if setup.regressors else None
        model = self._built(y, frame)
        keep_forecasts = kalman_filter.MEMORY_CONSERVE & ~kalman_filter.MEMORY_NO_FORECAST
        draws, at = segment.posterior.matrix(), step[targets]
        mean, variance = np.empty((2, len(targets), len(draws)))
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
                variance[:, number] += np.where(diffuse > 1e-9, diffuse * 1e6, 0)
                request.progress(1)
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


def _step_numbers(dataset: Dataset, spacing: Spacing) -> IntArray:
    series = key_hashes(dataset.rows, list(dataset.rows.keys))
    if spacing == "regular" and dataset.rows.time is not None:
        return regular_grid(dataset.rows, series).steps
    return np.argsort(dataset.order[np.argsort(series[dataset.order], kind="stable")])


def _check_size(setup: _KalmanSetup, segment: Segment) -> None:
    length, draws = setup.length(segment), segment.posterior.size
    most = min(MAX_STEPS, MAX_CELLS // (setup.states + len(setup.regressors)))
    if length > most:
        raise too_large(
            f"A series spans {length:,} steps, gaps included; this model's limit is {most:,}."
        )
    if (rows := len(segment.history) - segment.first) * draws > MAX_CELLS:
        raise too_large(f"A series of {rows:,} rows allows `draws` up to {MAX_CELLS // rows}.")


def _check_burn_in(
    needed: int, segment: Segment, targets: IntArray, request: Request
) -> tuple[Note, ...]:
    """A forecast from a diffuse prior scores an arbitrary loss, which any rival would collect."""
    before = observations(request.dataset)[segment.history[: targets[0]]]
    if (seen := np.count_nonzero(~np.isnan(before))) >= needed:
        return ()
    if not request.in_sample:
        raise RefusalError(
            "short_history",
            f"It needs {needed} observations before its first forecast, and has {seen}; keep the "
            "training rows in the dataset, before `holdout_after`.",
            request.dataset.rows[segment.history[targets[:1]]].names(),
        )
    message = (
        f"The first {needed} forecasts of each series come from a diffuse prior, so their scores "
        "are poor whatever the parameters."
    )
    return (Note("diffuse_start", message),)
