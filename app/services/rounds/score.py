"""Step 3: each resolved fit -> its trace. Also what that will cost, where models must be run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pydantic import JsonValue
from pydantic_core import to_json

from app.services.rounds.fit import ResolvedFit
from gate import Policy
from scoring import score
from scoring.errors import RefusalError
from scoring.hashing import digest
from scoring.kinds import Point, Probabilities
from scoring.models import Cost, Model
from scoring.naive_errors import SCALES
from scoring.objectives import available, default_objective
from scoring.options import Progress, ScoringOptions
from scoring.trace import Trace


@dataclass(frozen=True)
class ScoredRound:
    # With its objective settled.
    policy: Policy
    # The champion's, then each challenger's.
    traces: tuple[Trace, ...]
    # Whether somebody chose the objective. One that a task's first round fixed is still a guess.
    objective_named: bool = True
    # Each fit's, by its name.
    metadata: Mapping[str, Mapping[str, JsonValue]] = field(default_factory=dict)


@dataclass(frozen=True)
class RoundCost:
    """What running a round's `model` fits will take."""

    passes: int
    seconds: float
    lines: tuple[str, ...]

    def refuse_over(self, limit: float, remedy: str) -> None:
        if self.seconds > limit:
            raise RefusalError(
                "too_costly",
                f"This needs {self.passes:,} passes, about {self.seconds:,.0f} s, and the limit is "
                f"{limit:,.0f} s; {remedy}. {' '.join(self.lines)}",
            )


def score_round(
    fits: Sequence[ResolvedFit], policy: Policy, progress: Progress | None = None
) -> ScoredRound:
    """The champion goes first: it settles the default objective and the quantile levels."""
    champion = _trace(fits[0], policy.scoring_options(), progress)
    options = _settled(policy, champion).scoring_options(champion.scores.levels)
    traces = (champion, *(_trace(fit, options, progress) for fit in fits[1:]))
    metadata = {fit.name: fit.summary.metadata for fit in fits}
    return ScoredRound(_settled(policy, *traces), traces, policy.objective is not None, metadata)


def _settled(policy: Policy, champion: Trace, *challengers: Trace) -> Policy:
    fits = (champion, *challengers) if champion.scores.scalar is None else (champion,)
    return policy.model_copy(update={"objective": policy.objective or default_objective(*fits)})


def round_cost(fits: Sequence[ResolvedFit], policy: Policy) -> RoundCost:
    costs = {fit.name: cost for fit in fits if (cost := cost_of(fit, policy)) is not None}
    return RoundCost(
        passes=sum(cost.passes for cost in costs.values()),
        seconds=sum(cost.seconds for cost in costs.values()),
        lines=tuple(f"{name}: {cost.explanation}" for name, cost in costs.items()),
    )


def cost_of(fit: ResolvedFit, policy: Policy) -> Cost | None:
    """None unless it is a model that has to be run."""
    model = fit.candidate.predictions
    if not isinstance(model, Model) or not fit.dataset or _reusable(fit, policy.scoring_options()):
        return None
    try:
        return model.cost(fit.dataset)
    except RefusalError as refusal:
        raise refusal.about(f"Fit '{fit.name}'") from None


def options_digest(policy: Policy) -> str:
    """Of the options that change a trace's numbers, rather than which of them it has."""
    # Stored digests have no place for the metrics' settings, so they enter only when stated.
    stated = policy.scoring_options().stated().items()
    return digest(to_json([policy.scale, policy.seed, policy.decision_losses, *stated]).decode())


def _trace(fit: ResolvedFit, options: ScoringOptions, progress: Progress | None) -> Trace:
    trace = _reusable(fit, options) or score(fit.candidate, fit.dataset, options, progress)
    # A trace of the first format does not say which scale it was scored on.
    trace = replace(trace, scores=replace(trace.scores, scale=options.scale))
    return replace(trace, n_params=fit.summary.n_params, nonnested=fit.candidate.nonnested)


def _reusable(fit: ResolvedFit, options: ScoringOptions) -> Trace | None:
    trace = fit.stored_trace
    # These cost little, and how their numbers are read depends on the observations and the policy.
    if trace is None or isinstance(fit.candidate.predictions, Point | Probabilities):
        return None
    if "accuracy" in options.objectives and _shares_ties(trace):
        return None
    if options.scaled and SCALES[0] not in trace.scores.details:
        return None
    same_levels = options.levels in (None, trace.scores.levels) or not trace.scores.levels
    return trace if same_levels and options.objectives <= set(available(trace)) else None


def _shares_ties(trace: Trace) -> bool:
    """Before format 5, classes that tied shared a row's accuracy, so the same choices differed."""
    credit = trace.scores.objectives.get("accuracy")
    return credit is not None and bool((credit % 1).any())
