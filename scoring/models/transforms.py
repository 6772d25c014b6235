"""Normal forecasts of log y, scored as forecasts of y."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from scoring.arrays import FloatArray, IntArray
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.hashing import mix
from scoring.kinds import Distribution
from scoring.models.forecasts import Forecast, observations, score_rows, scored
from scoring.options import ScoringOptions
from scoring.trace import Note
from scoring.wire import Omittable

Transform = Literal["log", "log1p"]
TransformField = Annotated[
    Omittable[Transform], Field(description="The function of `y` that the model was fitted to.")
]
# A calibrated forecast's median error is 0.67 of its sd.
ABSURD_ERROR, _PLAUSIBLE_ERRORS = 3.0, (0.2, 2.0)


def transformed(y: FloatArray, transform: Transform | None) -> FloatArray:
    """NaN or -inf where `y` has no logarithm."""
    if transform is None:
        return y
    with np.errstate(all="ignore"):
        return np.log(y) if transform == "log" else np.log1p(y)


def modelled(dataset: Dataset, source: IntArray, transform: Transform | None) -> FloatArray:
    """These rows' observations on the model's scale."""
    y = observations(dataset)[source]
    values = transformed(y, transform)
    if (outside := np.isfinite(y) & ~np.isfinite(values)).any():
        raise RefusalError(
            "bad_outcome",
            f"It was fitted to {transform} y, which {outside.sum()} rows do not have.",
            dataset.rows[source].describe(outside),
        )
    return values


def scored_normal(
    mean: FloatArray,
    sd: FloatArray,
    transform: Transform | None,
    dataset: Dataset,
    source: IntArray,
    options: ScoringOptions,
) -> Forecast:
    """`mean` and `sd` are rows x draws, on the model's scale."""
    if mean.shape[1] == 1:
        mean, sd = mean[:, 0], sd[:, 0]
    normal = Distribution(family="normal", params={"mean": mean, "sd": sd})
    if transform is None:
        return scored(normal, dataset, source, options)
    lognormal = Distribution(family="lognormal", params={"meanlog": mean, "sdlog": sd})
    logs = modelled(dataset, source, transform)
    if transform == "log":
        return scored(lognormal, dataset, source, options)
    y, rows = observations(dataset)[source], dataset.rows[source]
    if options.scale == "natural":
        # 1 + y is lognormal, and no score changes when both sides move by 1.
        scores = score_rows(lognormal, rows, y + 1, options)
        interval = None if scores.interval is None else scores.interval - 1
    else:
        # `scale: log` is the model's own, but the log score stays that of y.
        scores = score_rows(normal, rows, logs, replace(options, scale="natural"))
        log_score = scores.objectives["log_score"] - logs
        scores = replace(scores, objectives={**scores.objectives, "log_score": log_score})
        interval = None if scores.interval is None else np.expm1(scores.interval)
    fingerprints = mix(lognormal.fingerprints(len(y)))
    return Forecast(source, y, replace(scores, interval=interval), fingerprints)


def typical_error(y: FloatArray, mean: FloatArray, sd: FloatArray) -> float:
    """The median of |error| / sd, under the first draw; NaN if any is not a number."""
    with np.errstate(all="ignore"):
        return float(np.median(np.abs(y - mean[:, 0]) / sd[:, 0]))


def log_scale_notes(error: float, error_on_logs: float, transform: Transform) -> tuple[Note, ...]:
    if not (error > ABSURD_ERROR and _PLAUSIBLE_ERRORS[0] < error_on_logs < _PLAUSIBLE_ERRORS[1]):
        return ()
    message = (
        f"Its forecasts typically miss y by {error:,.0f} standard deviations, but {transform} y by "
        f"{error_on_logs:.1f}. If it was fitted on the log scale, send it with "
        f'`"transform": "{transform}"`.'
    )
    return (Note("other_scale", message),)


def likely_logarithm(y: FloatArray) -> Transform:
    return "log1p" if (y <= 0).any() else "log"
