"""Scores a champion and its challengers, and words the gate's judgement as a round's answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic_core import to_json

from app.schemas.results import FitOut, RoundOut, VerdictOut
from gate import Judgement, Policy
from scoring import score
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.hashing import digest
from scoring.models import Cost, Model
from scoring.objectives import available, default_objective
from scoring.options import Progress, ScoringOptions
from scoring.trace import Trace


def options_digest(options: ScoringOptions) -> str:
    """Of the options that change a trace's numbers, rather than which of them it has."""
    return digest(to_json([options.scale, options.seed, options.decision_losses]).decode())


@dataclass(frozen=True)
class Contender:
    """A fit with what there is to score it from: its predictions, a stored trace, or both."""

    fit: FitOut
    candidate: Candidate | None
    dataset: Dataset | None
    nonnested: bool = False
    stored_trace: Trace | None = None
    stored_options: str | None = None

    def cost(self, options: ScoringOptions) -> Cost | None:
        predictions = self.candidate and self.candidate.predictions
        if isinstance(predictions, Model) and self.dataset and not self._reusable(options):
            try:
                return predictions.cost(self.dataset)
            except RefusalError as refusal:
                raise refusal.about(f"Fit '{self.fit.name}'") from None
        return None

    def trace(self, options: ScoringOptions, progress: Progress | None) -> Trace:
        trace = self._reusable(options)
        if trace is None and self.candidate is not None:
            trace = score(self.candidate, self.dataset, options, progress)
        if trace is None:
            raise RefusalError(
                "predictions_needed",
                f"Fit '{self.fit.name}' was scored under another objective, scale or seed, and its "
                "predictions were too large to keep; send them again.",
            )
        return replace(trace, n_params=self.fit.n_params, nonnested=self.nonnested)

    def _reusable(self, options: ScoringOptions) -> Trace | None:
        trace = self.stored_trace
        if trace is None or self.stored_options != options_digest(options):
            return None
        same_levels = options.levels in (None, trace.scores.levels) or not trace.scores.levels
        return trace if same_levels and options.objectives <= set(available(trace)) else None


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


def round_cost(contenders: Sequence[Contender], policy: Policy) -> RoundCost:
    options = policy.scoring_options()
    costs = {c.fit.name: cost for c in contenders if (cost := c.cost(options)) is not None}
    return RoundCost(
        passes=sum(cost.passes for cost in costs.values()),
        seconds=sum(cost.seconds for cost in costs.values()),
        lines=tuple(f"{name}: {cost.explanation}" for name, cost in costs.items()),
    )


@dataclass(frozen=True)
class ScoredRound:
    # With its objective settled.
    policy: Policy
    # The champion's, then each challenger's.
    traces: tuple[Trace, ...]


def score_all(
    contenders: Sequence[Contender], policy: Policy, progress: Progress | None = None
) -> ScoredRound:
    """The champion goes first: it settles the default objective and the quantile levels."""
    champion = contenders[0].trace(policy.scoring_options(), progress)
    policy = policy.model_copy(
        update={"objective": policy.objective or default_objective(champion)}
    )
    options = policy.scoring_options(champion.scores.levels)
    return ScoredRound(policy, (champion, *(c.trace(options, progress) for c in contenders[1:])))


def answer(
    contenders: Sequence[Contender],
    policy: Policy,
    judgement: Judgement,
    dataset: Dataset | None,
    reading: Sequence[str],
) -> RoundOut:
    return RoundOut(
        champion=contenders[0].fit.name,
        winner=judgement.winner,
        try_number=judgement.try_number,
        objective=judgement.objective,
        table=list(judgement.table),
        caveats=list(judgement.caveats),
        verdicts=[VerdictOut(**dict(verdict)) for verdict in judgement.verdicts],
        fits=[contender.fit for contender in contenders],
        reading=list(reading),
        dataset_digest=dataset.digest if dataset else None,
        policy=policy,
    )
