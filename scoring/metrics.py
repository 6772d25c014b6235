"""Every objective, as one record each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from scoring import classification, forecast_errors
from scoring.arrays import FloatArray, IntArray
from scoring.rules.pit import calibration_error, pit_counts
from scoring.weights import relative_weights

if TYPE_CHECKING:
    from scoring.trace import Trace


@dataclass(frozen=True)
class Metric:
    """Where it is not `offered`, a prediction kind may give its score for each row."""

    title: str
    higher_is_better: bool = False
    # Its place among those that a task may take unasked; the lowest that is offered wins.
    preference: int | None = None
    # Whether a fit has what the functions below need.
    offered: Callable[["Trace"], bool] = lambda _: False
    # One value per row, whose weighted mean is the metric; NaN where the rows do not define it.
    values: Callable[["Trace"], FloatArray] | None = None
    # In place of `values`: the same for each of several slices at once.
    values_by_slice: Callable[["Trace", IntArray], FloatArray] | None = None
    # Of one that has no value per row, and so no test.
    bare_value: Callable[["Trace"], float] | None = None
    # Whether those are pseudo-values, which depend on the other rows.
    of_whole_sample: bool = False
    # Each row's part in it, where pseudo-values would spread a large row's over the others.
    parts: Callable[["Trace"], FloatArray] | None = None
    # Bootstrap values of one that moves in jumps, whose pseudo-values understate its spread.
    resampled: Callable[["Trace"], FloatArray] | None = None
    # In words, what has too few cases to decide on.
    shortage: Callable[["Trace"], str | None] = lambda _: None
    # Whether it judges a classifier's ranking or choices, and so not its probabilities.
    of_classes: bool = False
    # Whether it counts a classifier's choices, so that a case is lost whole or not at all.
    of_choices: bool = False
    # Whether it judges only what a classifier decides, and gives no credit for its scores as such.
    of_decisions: bool = False
    # The objective that it divides by each series' naive error.
    scales: str | None = None
    # Its kin that weighs large and small series alike, where no objective `scales` it.
    scaled_as: str | None = None
    # Whether it is an error of point predictions, and so depends on how the outcome is coded.
    of_points: bool = False
    # Whether it is of one class, or averaged over them as the policy says.
    by_class: bool = False
    # Whether people read it as a percentage.
    is_share: bool = False


def _of_classes(
    title: str,
    offered: Callable[["Trace"], bool],
    values: Callable[["Trace"], FloatArray],
    shortage: Callable[["Trace"], str | None] = classification.rare_averaged_class,
    resampled: Callable[["Trace"], FloatArray] | None = None,
    **traits: Any,
) -> Metric:
    return Metric(
        title,
        higher_is_better=True,
        offered=offered,
        values=values,
        of_whole_sample=True,
        resampled=resampled,
        shortage=shortage,
        of_classes=True,
        of_choices=offered is classification.chooses,
        of_decisions=offered is classification.chooses,
        **traits,
    )


def _scaled(title: str, loss: str, *, of_points: bool = False) -> Metric:
    return Metric(
        title,
        offered=lambda fit: isinstance(fit.y, np.ndarray) and loss in fit.scores.objectives,
        values_by_slice=partial(forecast_errors.scaled, loss=loss),
        of_whole_sample=True,
        scales=loss,
        of_points=of_points,
    )


def _calibration_error(fit: "Trace") -> float:
    assert fit.scores.pit is not None
    return float(calibration_error(pit_counts(fit.scores.pit, relative_weights(fit.rows))))


METRICS: dict[str, Metric] = {
    "log_score": Metric("log score", higher_is_better=True, preference=1),
    "crps": Metric("forecast error (CRPS)", preference=2),
    "wis": Metric("forecast error (WIS)", preference=3),
    "absolute_error": Metric("absolute error", preference=4, of_points=True),
    "loss": Metric("loss", preference=5),
    "score": Metric("score", higher_is_better=True, preference=7),
    "interval_score": Metric("interval score"),
    "brier": Metric("Brier score"),
    "accuracy": Metric(
        "accuracy",
        higher_is_better=True,
        preference=6,
        offered=classification.has_threshold,
        values=classification.hits,
        of_decisions=True,
        is_share=True,
    ),
    "squared_error": Metric("squared error", of_points=True),
    "calibration_error": Metric(
        "calibration error",
        offered=lambda fit: fit.scores.pit is not None,
        bare_value=_calibration_error,
    ),
    "decision_regret": Metric(
        "decision regret",
        offered=lambda fit: "regret" in fit.scores.details,
        values=lambda fit: fit.scores.details["regret"],
        of_decisions=True,
    ),
    "auc": _of_classes("AUC", classification.ranks, classification.auc),
    "average_precision": _of_classes(
        "average precision", classification.ranks, classification.average_precision, by_class=True
    ),
    "recall_at_precision": _of_classes(
        "recall at the set precision",
        classification.ranks_two,
        classification.recall_at_precision,
        resampled=partial(classification.recall_at_precision, resampled=True),
        is_share=True,
    ),
    "balanced_accuracy": _of_classes(
        "balanced accuracy",
        classification.chooses,
        classification.balanced_accuracy,
        classification.rare_class,
        is_share=True,
    ),
    "f1": _of_classes(
        "F1",
        classification.chooses,
        partial(classification.hit_rate, recall_share=0.5),
        by_class=True,
    ),
    "precision": _of_classes(
        "precision",
        classification.chooses,
        partial(classification.hit_rate, recall_share=0),
        classification.rare_choice,
        by_class=True,
        is_share=True,
    ),
    "recall": _of_classes(
        "recall",
        classification.chooses,
        partial(classification.hit_rate, recall_share=1),
        by_class=True,
        is_share=True,
    ),
    "rmse": Metric(
        "RMSE",
        offered=lambda fit: "squared_error" in fit.scores.objectives,
        values_by_slice=forecast_errors.rmse,
        of_whole_sample=True,
        scaled_as="rmsse",
        of_points=True,
    ),
    "mape": Metric(
        "MAPE",
        offered=forecast_errors.is_of_quantities,
        values_by_slice=forecast_errors.mape,
        of_points=True,
    ),
    "wape": Metric(
        "WAPE",
        offered=forecast_errors.is_of_quantities,
        values_by_slice=forecast_errors.wape,
        parts=forecast_errors.wape_parts,
        of_whole_sample=True,
        scaled_as="mase",
        of_points=True,
    ),
    "mase": _scaled("MASE", "absolute_error", of_points=True),
    "rmsse": _scaled("RMSSE", "squared_error", of_points=True),
    "scaled_wis": _scaled("scaled WIS", "wis"),
    "scaled_crps": _scaled("scaled CRPS", "crps"),
}
