"""Every objective, as one record each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from scoring.arrays import FloatArray
from scoring.rules import influence
from scoring.rules.pit import calibration_error, pit_counts
from scoring.weights import weighted

if TYPE_CHECKING:
    from scoring.trace import Scores

Weights = FloatArray | None
_Array = TypeVar("_Array")


@dataclass(frozen=True)
class Metric:
    """With neither function, the prediction kinds give its score for each row."""

    title: str
    higher_is_better: bool = False
    # Its place among those that a task may take unasked; the lowest that is offered wins.
    preference: int | None = None
    # Whether a fit has what the function below needs.
    offered: Callable[["Scores"], bool] = lambda _: False
    # Of a metric of the whole sample: one value per row, whose weighted mean is the metric.
    pseudo_values: Callable[["Scores", Weights], FloatArray] | None = None
    # Of one that has no value per row, and so no test.
    bare_value: Callable[["Scores", Weights], float] | None = None


METRICS: dict[str, Metric] = {
    "log_score": Metric("log score", higher_is_better=True, preference=1),
    "crps": Metric("forecast error (CRPS)", preference=2),
    "wis": Metric("forecast error (WIS)", preference=3),
    "absolute_error": Metric("absolute error", preference=4),
    "loss": Metric("loss", preference=5),
    "interval_score": Metric("interval score"),
    "brier": Metric("Brier score"),
    "accuracy": Metric("accuracy", higher_is_better=True, preference=6),
    "squared_error": Metric("squared error"),
    "calibration_error": Metric(
        "calibration error",
        offered=lambda scores: scores.pit is not None,
        bare_value=lambda scores, weights: float(
            calibration_error(pit_counts(_given(scores.pit), weights))
        ),
    ),
    "decision_regret": Metric(
        "decision regret",
        offered=lambda scores: "regret" in scores.details,
        bare_value=lambda scores, weights: float(
            weighted(scores.details["regret"], weights).mean()
        ),
    ),
    "auc": Metric(
        "AUC",
        higher_is_better=True,
        offered=lambda scores: scores.class_scores is not None and len(scores.classes) == 2,
        pseudo_values=lambda scores, weights: influence.auc(
            _given(scores.class_scores)[:, 1], _given(scores.actual), weights
        ),
    ),
    "balanced_accuracy": Metric(
        "balanced accuracy",
        higher_is_better=True,
        offered=lambda scores: scores.actual is not None and "accuracy" in scores.objectives,
        pseudo_values=lambda scores, weights: influence.mean_over_classes(
            scores.objectives["accuracy"], _given(scores.actual), weights
        ),
    ),
}


def _given(array: _Array | None) -> _Array:
    assert array is not None
    return array
