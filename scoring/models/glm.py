"""Generalized linear models over the dataset's covariates."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
import pyarrow.compute as pc
from pydantic import Field, StringConstraints
from scipy import special

from scoring.arrays import FloatArray, IntArray
from scoring.dataset import Dataset
from scoring.kinds import Distribution, Probabilities
from scoring.kinds.base import RowPredictions
from scoring.models.base import Cost, Model, Request, cost_of
from scoring.models.expressions import MAX_LENGTH, Expression, Formula, Variable, parse
from scoring.models.forecasts import (
    Forecast,
    blocks,
    covariate,
    observations,
    scored,
    scoring_seconds,
)
from scoring.models.parameters import MAX_PARAMS, PosteriorDraws, bad_model, listed, too_large
from scoring.models.segments import Segment, segments_of
from scoring.models.transforms import (
    TransformField,
    likely_logarithm,
    log_scale_notes,
    scored_normal,
    transformed,
    typical_error,
)

Family = Literal["normal", "poisson", "negative_binomial", "gamma", "bernoulli", "binomial"]
Link = Literal[
    "identity", "log", "logit", "probit", "cloglog", "inverse", "inverse_squared", "sqrt"
]
Term = Annotated[str, StringConstraints(min_length=1, max_length=MAX_LENGTH)]

_MEAN_OF: dict[Link, Callable[[FloatArray], FloatArray]] = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    "inverse": np.reciprocal,
    "inverse_squared": lambda eta: eta**-0.5,
    "sqrt": np.square,
}
# 1 - mean, without the rounding that would make a confident miss an impossible one.
_COMPLEMENT_OF: dict[Link, Callable[[FloatArray], FloatArray]] = {
    "logit": lambda eta: special.expit(-eta),
    "probit": lambda eta: special.ndtr(-eta),
    "cloglog": lambda eta: np.exp(-np.exp(eta)),
}
_USUAL_LINK: dict[Family, Link] = {
    "normal": "identity",
    "poisson": "log",
    "negative_binomial": "log",
    "bernoulli": "logit",
    "binomial": "logit",
}
_DISPERSED = ("normal", "negative_binomial", "gamma")
_INTERCEPTS = ("intercept", "Intercept", "const")


class Glm(Model):
    """`params` holds a coefficient for each term, then the family's `dispersion` if it has one."""

    type: Literal["glm"] = "glm"
    family: Family
    link: Link | None = None
    terms: list[Term] | None = Field(
        None, max_length=MAX_PARAMS, description="The order of `params`, if they have no names."
    )
    offset: Formula = 0.0
    trials: Formula | None = None
    transform: TransformField = None

    @property
    def needs_history(self) -> bool:
        return False

    def cost(self, dataset: Dataset) -> Cost:
        terms, segments = self._setup(dataset)
        operations, seconds = sum(len(term.steps) for term in terms.values()), 0.0
        for segment in segments:
            rows, draws = len(segment.history) - segment.first, segment.posterior.size
            seconds += operations * (1e-5 + 5e-9 * rows) + 2e-9 * rows * draws * len(terms)
            seconds += scoring_seconds(rows, draws)
        each = f"a regression on {len(dataset.rows):,} rows"
        return cost_of(segments, 1, seconds, each)

    def forecasts(self, request: Request) -> Iterator[Forecast]:
        dataset = request.dataset
        terms, segments = self._setup(dataset)
        offset = _resolve(self.offset, "`offset`", dataset)
        for segment in segments:
            posterior, rows = segment.posterior, segment.history[segment.targets(request.wanted)]
            parts, done = blocks(len(rows), posterior.size), 0
            for number, block in enumerate(parts, 1):
                source = rows[block]
                with np.errstate(all="ignore"):
                    eta = np.zeros((len(source), posterior.size)) + _column(offset, dataset, source)
                    # Term by term: a matrix product rounds a row by where it is among the others.
                    for name, term in terms.items():
                        eta += _column(term, dataset, source) * posterior.columns[name]
                yield self._forecast(eta, posterior, source, request)
                before, done = done, posterior.size * number // len(parts)
                request.progress(done - before)

    def _forecast(
        self, eta: FloatArray, posterior: PosteriorDraws, source: IntArray, request: Request
    ) -> Forecast:
        dataset, options = request.dataset, request.options
        if self.family != "normal":
            with np.errstate(all="ignore"):
                kind = self._predictions(eta, posterior, dataset, source)
            return scored(kind, dataset, source, options)
        with np.errstate(all="ignore"):
            mean = _MEAN_OF[self.link or "identity"](eta)
        sd = np.broadcast_to(np.sqrt(posterior.columns["dispersion"]), eta.shape)
        forecast = scored_normal(mean, sd, self.transform, dataset, source, options)
        if self.transform:
            return forecast
        y = observations(dataset)[source]
        logarithm = likely_logarithm(y)
        plain, logs = (typical_error(transformed(y, each), mean, sd) for each in (None, logarithm))
        return replace(forecast, notes=log_scale_notes(plain, logs, logarithm))

    def _check_values(self, posterior: PosteriorDraws) -> None:
        if self.family in _DISPERSED:
            posterior.require("dispersion", posterior.columns["dispersion"] > 0, "above 0")

    def _setup(self, dataset: Dataset) -> tuple[dict[str, Expression], list[Segment]]:
        self._check_dataset(dataset)
        if self.link is None and self.family not in _USUAL_LINK:
            raise bad_model(f"Name the `link` of a {self.family} model: `log` or `inverse`, say.")
        if self.transform and self.family != "normal":
            raise bad_model("`transform` goes with the `normal` family.")
        if (self.family == "binomial") != (self.trials is not None):
            raise bad_model("`trials` goes with the `binomial` family; 0 or 1 is `bernoulli`.")
        for field, formula in (("`offset`", self.offset), ("`trials`", self.trials or 0)):
            _resolve(formula, field, dataset)
        names = self._term_names()
        terms = {name: _resolve(name, f"the term `{name}`", dataset) for name in names}
        posteriors = self._posteriors([*names, *["dispersion"] * (self.family in _DISPERSED)])
        keys = [name for name in self.sets[0].keys if name in dataset.rows.keys]
        return dict(sorted(terms.items())), segments_of(self.sets, posteriors, dataset, keys)

    def _term_names(self) -> list[str]:
        params = self.sets[0].params
        if self.terms is not None:
            if len({*self.terms, "dispersion"}) <= len(self.terms):
                raise bad_model("`terms` repeats a term, or lists `dispersion`.")
            return self.terms
        if not isinstance(params, dict):
            raise bad_model("Name the coefficients in `params`, or give their order in `terms`.")
        if len(params) > MAX_PARAMS:
            raise too_large(f"It has {len(params):,} parameters; the limit is {MAX_PARAMS}.")
        return [name for name in params if name != "dispersion"]

    def _predictions(
        self, eta: FloatArray, posterior: PosteriorDraws, dataset: Dataset, source: IntArray
    ) -> RowPredictions:
        link = self.link or _USUAL_LINK[self.family]
        mean = _MEAN_OF[link](eta)
        if self.family == "bernoulli":
            complement = _COMPLEMENT_OF[link](eta) if link in _COMPLEMENT_OF else 1 - mean
            both = np.stack([complement, mean], axis=1)
            values = np.where(both < 0, np.nan, both).mean(axis=2)
            return Probabilities.model_validate({"classes": [0, 1], "values": values})
        dispersion = posterior.columns.get("dispersion", np.ones(1))
        match self.family:
            case "negative_binomial":
                params = {"mean": mean, "size": 1 / dispersion}
            case "gamma":
                params = {"shape": 1 / dispersion, "rate": 1 / (mean * dispersion)}
            case "binomial":
                trials = _resolve(self.trials or 0, "`trials`", dataset)
                params = {"trials": _column(trials, dataset, source), "probability": mean}
            case _:
                params = {"mean": mean}
        draws = slice(None) if posterior.size > 1 else 0
        params = {name: np.broadcast_to(v, eta.shape)[:, draws] for name, v in params.items()}
        return Distribution.model_validate({"family": self.family, "params": params})


def _resolve(formula: str | float, where: str, dataset: Dataset) -> Expression:
    """A covariate of exactly that name, the intercept, or arithmetic on covariates."""
    if isinstance(formula, str) and formula in dataset.covariates:
        return Expression((Variable(formula),))
    expression = parse(1.0 if formula in _INTERCEPTS else formula, where)
    for variable in expression.variables:
        group = "covariates" if variable.label is None else "keys"
        columns = dataset.covariates if variable.label is None else dataset.rows.keys
        if variable.name not in columns:
            raise bad_model(
                f"The dataset lacks `{variable.name}`, which {where} needs; its `{group}` are "
                f"{listed(columns)}."
            )
    return expression


def _column(expression: Expression, dataset: Dataset, source: IntArray) -> FloatArray:
    """Its values on these rows, as a column that broadcasts over draws."""

    def value_of(variable: Variable) -> FloatArray:
        if variable.label is None:
            return covariate(dataset, variable.name, source)
        key = dataset.rows.keys[variable.name]
        code = pc.index(key.names, variable.label).as_py()
        return np.asarray(key.codes[source] == code, dtype=np.float64)

    return expression.evaluate(value_of).reshape(-1, 1)
