"""A round that stores nothing, for `POST /v1/compare` and `dethrone compare`."""

from dataclasses import dataclass

from app.schemas.results import RoundOut
from app.schemas.submissions import CompareIn
from app.services.fits import summary_of
from app.services.rounds import score
from app.services.rounds.parse import Entrant, Files, Intake, dataset_spec, take_in
from app.services.rounds.score import Contender, RoundCost, ScoredRound
from gate import Policy, judge
from scoring.errors import RefusalError
from scoring.options import Progress


@dataclass(frozen=True)
class Comparison:
    """Read and checked but not yet scored, so that its cost can be shown or refused first."""

    intake: Intake
    contenders: tuple[Contender, ...]
    policy: Policy

    @property
    def cost(self) -> RoundCost:
        return score.round_cost(self.contenders, self.policy)

    def run(self, progress: Progress | None = None) -> tuple[RoundOut, ScoredRound]:
        scored = score.score_all(self.contenders, self.policy, progress)
        judgement = judge(scored.traces[0], scored.traces[1:], scored.policy)
        answer = score.answer(
            self.contenders, scored.policy, judgement, self.intake.dataset, self.intake.reading
        )
        return answer, scored


def prepare_comparison(request: CompareIn, files: Files) -> Comparison:
    if dataset_spec(request).id is not None or request.policy.dataset is not None:
        raise _needs_task("A stored dataset")
    intake = take_in(request, files)
    entrants = [entrant for entrant in (intake.champion, *intake.challengers) if entrant]
    return Comparison(intake, tuple(_contender(e, intake) for e in entrants), request.policy)


def _contender(entrant: Entrant, intake: Intake) -> Contender:
    if entrant.candidate is None:
        raise RefusalError("predictions_needed", f"Fit '{entrant.name}' has no `predictions`.")
    if entrant.spec.seal is not None:
        raise _needs_task(f"The seal of '{entrant.name}'")
    return Contender(summary_of(entrant), entrant.candidate, intake.dataset, entrant.spec.nonnested)


def _needs_task(what: str) -> RefusalError:
    return RefusalError("needs_task", f"{what} belongs to a task; submit a round to that task.")
