"""Tells the rounds that are small to send but may be slow to score."""

from collections.abc import Sequence

from app.services.rounds.fit import ResolvedFit
from app.services.rounds.score import RoundCost
from scoring.kinds import Distribution

_QUICK_MODEL_SECONDS = 5
# Rows times draws or components. Each takes hundreds of evaluations of a density, or far more.
_QUICK_COMPONENTS = 10_000


class NotQuickError(Exception):
    """Raised before anything is stored, so the request can start over elsewhere."""


def require_quick(fits: Sequence[ResolvedFit], cost: RoundCost) -> None:
    if cost.seconds > _QUICK_MODEL_SECONDS or sum(map(_components, fits)) > _QUICK_COMPONENTS:
        raise NotQuickError


def _components(fit: ResolvedFit) -> int:
    predictions = fit.candidate.predictions
    if not isinstance(predictions, Distribution):
        return 0
    return max((each.size for each in predictions.params.values() if each.ndim == 2), default=0)
