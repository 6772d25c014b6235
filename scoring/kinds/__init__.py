"""The forms in which a submitter can send predictions, one file each."""

from scoring.kinds.distribution import Distribution
from scoring.kinds.given_scores import GivenScores, StreamScores
from scoring.kinds.point import Point
from scoring.kinds.predicted_labels import PredictedLabels
from scoring.kinds.probabilities import Probabilities
from scoring.kinds.quantiles import Quantiles
from scoring.kinds.samples import Samples
from scoring.kinds.scalar import Scalar

RowKind = (
    Distribution
    | Samples
    | Quantiles
    | Probabilities
    | PredictedLabels
    | Point
    | GivenScores
    | Scalar
)

__all__ = [
    "Distribution",
    "GivenScores",
    "Point",
    "PredictedLabels",
    "Probabilities",
    "Quantiles",
    "RowKind",
    "Samples",
    "Scalar",
    "StreamScores",
]
