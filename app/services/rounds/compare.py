"""A round that stores nothing, for `POST /v1/compare` and `dethrone compare`."""

from dataclasses import dataclass

from app.schemas.results import RoundOut
from app.schemas.submissions import CompareIn
from app.services.rounds.fit import ResolvedFit
from app.services.rounds.judge import answer_of, judge_round
from app.services.rounds.parse import ParsedRound, SentFit, dataset_spec, parse_round
from app.services.rounds.score import RoundCost, ScoredRound, round_cost, score_round
from app.services.submissions import Files, summary_of
from gate import Policy
from scoring.errors import RefusalError
from scoring.options import Progress


@dataclass(frozen=True)
class Comparison:
    """Parsed but not yet scored, so that its cost can be shown or refused first."""

    parsed: ParsedRound
    fits: tuple[ResolvedFit, ...]
    policy: Policy

    @property
    def cost(self) -> RoundCost:
        return round_cost(self.fits, self.policy)

    def run(self, progress: Progress | None = None) -> tuple[RoundOut, ScoredRound]:
        parsed, scored = self.parsed, score_round(self.fits, self.policy, progress)
        fits = [fit.summary for fit in self.fits]
        answer = answer_of(judge_round(scored), fits, scored, parsed.dataset, parsed.reading)
        return answer, scored


def prepare_comparison(request: CompareIn, files: Files) -> Comparison:
    if dataset_spec(request).id is not None or request.policy.dataset is not None:
        raise _needs_task("A stored dataset")
    parsed = parse_round(request, files)
    fits = (_as_sent(sent, parsed) for sent in (parsed.champion, *parsed.challengers) if sent)
    return Comparison(parsed, tuple(fits), request.policy)


def _as_sent(sent: SentFit, parsed: ParsedRound) -> ResolvedFit:
    if sent.candidate is None:
        raise RefusalError("predictions_needed", f"Fit '{sent.name}' has no `predictions`.")
    if sent.spec.seal is not None:
        raise _needs_task(f"The seal of '{sent.name}'")
    return ResolvedFit(summary_of(sent.name, sent.spec), sent.candidate, parsed.dataset)


def _needs_task(what: str) -> RefusalError:
    return RefusalError("needs_task", f"{what} belongs to a task; submit a round to that task.")
