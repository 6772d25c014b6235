"""Finds a costly round's refusals at once, by going through it with models that do no work."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from app.services.rounds.fit import ResolvedFit
from app.services.rounds.score import cost_of, score_round
from app.services.rounds.submit import PlannedRound
from gate import Policy
from gate.pairing.alignment import align
from gate.pairing.refusals import refuse_incomparable
from scoring.dataset import Dataset
from scoring.models.base import Cost, Model, Request
from scoring.models.forecasts import Forecast, observations
from scoring.models.parameters import PosteriorDraws
from scoring.objectives import OBJECTIVES
from scoring.trace import Scores


def dry_run(plan: PlannedRound) -> None:
    policy, fits = plan.state.policy, plan.resolved.fits
    scored = score_round([_without_work(fit, policy) for fit in fits], policy)
    champion, *challengers = scored.traces
    if any(map(_may_join_streams, fits)):
        assert scored.policy.objective is not None
        refuse_incomparable(champion, challengers, scored.policy, scored.policy.objective)
    else:
        align(champion, challengers, scored.policy)


class _StandIn(Model):
    """Has the real model's rows and stamps. It offers every objective, to refuse none wrongly."""

    real: Model

    @property
    def needs_history(self) -> bool:
        return self.real.needs_history

    def cost(self, dataset: Dataset) -> Cost:
        return Cost(0, 0, "")

    def forecasts(self, request: Request) -> Iterator[Forecast]:
        source = np.flatnonzero(request.wanted)
        blank = np.zeros(len(source))
        scores = Scores(dict.fromkeys(OBJECTIVES, blank), pit=blank)
        y = observations(request.dataset)[source]
        yield Forecast(source, y, scores, request.dataset.rows.ids[source])

    def _check_values(self, posterior: PosteriorDraws) -> None:
        """Estimating the cost has checked them."""


def _without_work(fit: ResolvedFit, policy: Policy) -> ResolvedFit:
    candidate = fit.candidate
    if cost_of(fit, policy) is None:
        return fit
    real = candidate.predictions
    assert isinstance(real, Model)
    shared = {name: getattr(real, name) for name in Model.model_fields}
    stand_in = _StandIn.model_construct(**shared, real=real)
    return replace(fit, candidate=replace(candidate, predictions=stand_in))


def _may_join_streams(fit: ResolvedFit) -> bool:
    """If so, only the real run knows which rows its trace has."""
    key = getattr(fit.candidate.predictions, "stream_key", None)
    return fit.dataset is not None and key in fit.dataset.rows.keys
