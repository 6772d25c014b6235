"""How the champion has done lately, against the policy's `alerts`."""

import numpy as np

from app.schemas.trials import ChampionHealth
from app.services.trials.evidence import ChampionRows
from gate import Policy
from gate.policy import Alerts
from gate.wording import amount
from scoring.coverage import coverage_90
from scoring.objectives import mean_score


def health_of(champion: ChampionRows, policy: Policy) -> ChampionHealth:
    alerts, objective = policy.alerts or Alerts(), policy.objective
    assert objective is not None
    trace = champion.trace[champion.arrivals >= np.unique(champion.arrivals)[-alerts.batches :][0]]
    score, coverage = mean_score(trace, objective), coverage_90(trace)
    broken = [
        f"Its recent {name} is {amount(value)}, {breach}."
        for name, value, bounds in (
            (f"`{objective}`", score, alerts.score),
            ("90% coverage", coverage, alerts.coverage),
        )
        if bounds and (breach := bounds.breach(value))
    ]
    return ChampionHealth(
        champion=trace.name,
        objective=objective,
        rows=len(trace),
        score=score,
        coverage=coverage,
        alerts=broken,
    )
