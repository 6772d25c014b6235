"""Step 4: the gate judges the traces, and its judgement is worded as the round's answer."""

from collections.abc import Mapping, Sequence

from app.schemas.results import FitOut, RoundOut, VerdictOut
from app.services.rounds.score import ScoredRound
from gate import Judgement, Rollback, judge
from gate.reuse.accounting import Reign
from scoring.dataset import Dataset


def judge_round(
    scored: ScoredRound,
    earlier: Reign = (),
    rollbacks: Mapping[str, Rollback] | None = None,
) -> Judgement:
    guessed = not scored.objective_named
    return judge(
        scored.traces[0],
        scored.traces[1:],
        scored.policy,
        earlier,
        rollbacks,
        objective_guessed=guessed,
        metadata=scored.metadata,
    )


def answer_of(
    judgement: Judgement,
    fits: Sequence[FitOut],
    scored: ScoredRound,
    dataset: Dataset | None,
    reading: Sequence[str],
) -> RoundOut:
    return RoundOut(
        champion=fits[0].name,
        winner=judgement.winner,
        try_number=judgement.try_number,
        objective=judgement.objective,
        table=list(judgement.table),
        caveats=list(judgement.caveats),
        verdicts=[VerdictOut(**dict(verdict)) for verdict in judgement.verdicts],
        fits=list(fits),
        reading=list(reading),
        dataset_digest=dataset.digest if dataset else None,
        policy=scored.policy,
    )
