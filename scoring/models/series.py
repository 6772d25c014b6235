"""Models of one series at a time, whose one-step forecast is a normal distribution."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pydantic import Field

from scoring.arrays import FloatArray, IntArray
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.families import FAMILIES
from scoring.models.base import Cost, Model, Request, cost_of
from scoring.models.forecasts import Forecast, blocks, covariate, observations, scoring_seconds
from scoring.models.parameters import PosteriorDraws, bad_model, bad_params, listed, too_large
from scoring.models.segments import Segment, key_hashes, segments_of
from scoring.models.self_check import SelfCheck
from scoring.models.stationarity import check_stationary
from scoring.models.time_grid import Spacing, regular_grid
from scoring.models.transforms import (
    ABSURD_ERROR,
    TransformField,
    likely_logarithm,
    log_scale_notes,
    modelled,
    scored_normal,
    transformed,
    typical_error,
)
from scoring.options import Progress
from scoring.trace import Note

MAX_STATES = 400
MAX_STEPS = 2_000_000
# Of steps x (states + regressors), and of scored rows x draws, in one series.
MAX_CELLS = 20_000_000


@dataclass(frozen=True)
class Shape:
    """What a model is made of, whatever its parameters' values."""

    parameters: list[str]
    states: int
    # How many observations it takes before the forecasts stop resting on a diffuse prior.
    burn_in: int = 0


@dataclass(frozen=True, eq=False)
class Series:
    """One value for each step, with a NaN `y` at the gaps."""

    y: FloatArray
    exog: pd.DataFrame | None


@dataclass(frozen=True, eq=False)
class _SeriesSetup:
    dataset: Dataset
    segments: list[Segment]
    regressors: list[str]
    # Each dataset row's step number.
    steps: IntArray
    shape: Shape

    def length(self, segment: Segment) -> int:
        return int(self.steps[segment.history[-1]] - self.steps[segment.history[0]]) + 1

    def series(self, history: IntArray, values: FloatArray) -> tuple[Series, IntArray]:
        """The rows of `history` with these values, and the step of each."""
        step = self.steps[history] - self.steps[history[0]]
        y = np.full(step[-1] + 1, np.nan)
        y[step] = values
        seen = ~np.isnan(values)
        exog = np.zeros((len(y), len(self.regressors)))
        for column, name in enumerate(self.regressors):
            exog[step[seen], column] = covariate(self.dataset, name, history[seen])
        frame = pd.DataFrame(exog, columns=self.regressors) if self.regressors else None
        return Series(y, frame), step


class SeriesModel(Model):
    spacing: Spacing = "regular"
    transform: TransformField = None
    # Never stored: a champion must go on running when its history is revised or cut short.
    self_check: SelfCheck | None = Field(None, exclude=True)

    @abstractmethod
    def _states(self) -> int:
        """The state's dimension apart from regressors, known before anything is allocated."""

    @abstractmethod
    def _shape(self, regressors: Sequence[str]) -> Shape: ...

    @abstractmethod
    def _one_step(
        self, series: Series, posterior: PosteriorDraws, at: IntArray, progress: Progress
    ) -> tuple[FloatArray, FloatArray]:
        """The means and sds at these steps, each steps x draws. The mean is NaN if it has none."""

    @abstractmethod
    def _pass_seconds(self, steps: int, states: int) -> float: ...

    def _regressors(self, dataset: Dataset) -> list[str]:
        return []

    def _lag_polynomials(self, names: Sequence[str]) -> list[dict[str, int]]:
        """The autoregressions that must be stationary: the lag of each of their parameters."""
        return []

    def _check_values(self, posterior: PosteriorDraws) -> None:
        variances = [name for name in posterior.columns if name.startswith(("sigma2", "var."))]
        positive = np.zeros(posterior.size, dtype=np.bool_)
        for name in variances:
            posterior.require(name, posterior.columns[name] >= 0, "a variance, 0 or more")
            positive |= posterior.columns[name] > 0
        if not positive.all():
            raise bad_params(f"The model has no noise: {listed(variances)} must be above 0.")

    def cost(self, dataset: Dataset) -> Cost:
        setup, seconds = self._setup(dataset), 0.0
        states = setup.shape.states
        for segment in setup.segments:
            draws = segment.posterior.size
            seconds += 2e-3 + draws * self._pass_seconds(setup.length(segment), states)
            seconds += scoring_seconds(len(segment.history) - segment.first, draws)
        longest = max(map(setup.length, setup.segments))
        each = f"a filter over {longest:,} steps with a state of size {states}"
        return cost_of(setup.segments, 1, seconds, each)

    def forecasts(self, request: Request) -> Iterator[Forecast]:
        dataset, setup = request.dataset, self._setup(request.dataset)
        for segment in setup.segments:
            targets = segment.targets(request.wanted)
            if not targets.size:
                continue
            notes = _check_burn_in(setup.shape.burn_in, segment, targets, request)
            history = segment.history[: targets[-1] + 1]
            reproduced = self._reproduces_its_fit(setup, history)
            series, step = setup.series(history, modelled(dataset, history, self.transform))
            mean, sd = self._one_step(series, segment.posterior, step[targets], request.progress)
            source = history[targets]
            self._check_forecasts(mean, dataset, source)
            if not reproduced:
                notes += self._scale_notes(series, segment.posterior, step[targets], mean, sd)
            for block in blocks(*mean.shape):
                forecast = scored_normal(
                    mean[block], sd[block], self.transform, dataset, source[block], request.options
                )
                yield replace(forecast, notes=notes)
                request.progress(0)

    def _check_forecasts(self, mean: FloatArray, dataset: Dataset, source: IntArray) -> None:
        """Refuses rows that have no forecast for a reason that the model can name."""

    def _setup(self, dataset: Dataset) -> _SeriesSetup:
        self._check_dataset(dataset)
        if self._states() > MAX_STATES:
            raise too_large(f"Its state has size {self._states():,}; the limit is {MAX_STATES}.")
        regressors = self._regressors(dataset)
        shape = self._shape(regressors)
        names = shape.parameters
        if len(set(names)) < len(names):
            raise bad_model(f"Two parameters share a name among {listed(names)}; rename one.")
        posteriors = self._posteriors(names)
        for lags in self._lag_polynomials(names):
            check_stationary(lags, posteriors)
        segments = segments_of(self.sets, posteriors, dataset, list(dataset.rows.keys))
        steps = _step_numbers(dataset, self.spacing)
        setup = _SeriesSetup(dataset, segments, regressors, steps, shape)
        for segment in setup.segments:
            _check_size(setup, segment)
        return setup

    def _reproduces_its_fit(self, setup: _SeriesSetup, history: IntArray) -> bool:
        """False if the series lacks the rows of the `self_check`; refuses if it fails on them."""
        check, names = self.self_check, setup.shape.parameters
        # With `param_sets`, it would be run again for each of them.
        if check is None or self.param_sets or check.params.keys() != set(names):
            return False
        y = observations(setup.dataset)[history]
        seen = np.flatnonzero(~np.isnan(y))
        if (places := check.locate(y[seen], self.transform)) is None:
            return False
        seen = seen[: places[-1] + 1]
        check.check_steps(setup.steps[history[seen]])
        training = history[: seen[-1] + 1]
        series, step = setup.series(training, modelled(setup.dataset, training, self.transform))
        fitted = PosteriorDraws({name: np.array([check.params[name]]) for name in names})
        at = step[seen[places]]
        mean, sd = self._one_step(series, fitted, at, _unreported)
        with np.errstate(all="ignore"):
            log_scores = FAMILIES["normal"].log_density(series.y[at], (mean[:, 0], sd[:, 0]))
        check.check_scores(log_scores, len(seen))
        return True

    def _scale_notes(
        self,
        series: Series,
        posterior: PosteriorDraws,
        at: IntArray,
        mean: FloatArray,
        sd: FloatArray,
    ) -> tuple[Note, ...]:
        error = typical_error(series.y[at], mean, sd)
        if not error > ABSURD_ERROR:
            return ()
        if self.self_check is not None:
            message = (
                f"Its forecasts typically miss by {error:,.0f} standard deviations, and the "
                "dataset lacks the values that it was fitted to; check that both have the same "
                "units, and that a fit to log y has its `transform`."
            )
            return (Note("other_scale", message),)
        if self.transform is not None:
            return ()
        logarithm = likely_logarithm(series.y)
        logs = replace(series, y=transformed(series.y, logarithm))
        on_logs = self._one_step(logs, posterior[np.arange(1)], at, _unreported)
        return log_scale_notes(error, typical_error(logs.y[at], *on_logs), logarithm)


def _unreported(passes: int) -> None:
    """For a run that is no part of the model's `cost`."""


def _step_numbers(dataset: Dataset, spacing: Spacing) -> IntArray:
    series = key_hashes(dataset.rows, list(dataset.rows.keys))
    if spacing == "regular" and dataset.rows.time is not None:
        return regular_grid(dataset.rows, series).steps
    return np.argsort(dataset.order[np.argsort(series[dataset.order], kind="stable")])


def _check_size(setup: _SeriesSetup, segment: Segment) -> None:
    length, draws = setup.length(segment), segment.posterior.size
    most = min(MAX_STEPS, MAX_CELLS // (setup.shape.states + len(setup.regressors)))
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
