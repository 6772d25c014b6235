"""Everything that is shown of one verdict, on its page and in a report file alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.dashboard.leads import Lead, lead_of
from app.dashboard.plots.calibration import calibration
from app.dashboard.plots.chart import Duel, Figure
from app.dashboard.plots.cumulative import cumulative_gain
from app.dashboard.plots.forecasts import forecasts
from app.dashboard.plots.forest import Estimate, Forest, forest
from app.dashboard.plots.slices import SlicePlot, slice_plots
from app.dashboard.sizes import Size, has_true_zero, size_of
from app.dashboard.wording import apart
from app.schemas.results import FitOut, RoundOut, VerdictOut
from app.services.rounds.score import ScoredRound
from gate import Remark, TableRow, pointwise


@dataclass(frozen=True)
class Side:
    role: str
    fit: FitOut
    row: TableRow


@dataclass(frozen=True)
class VerdictView:
    answer: RoundOut
    verdict: VerdictOut
    sides: tuple[Side, Side]
    size: Size
    gauge: Forest
    lead: Lead | None
    slices: Sequence[SlicePlot]
    figures: Sequence[Figure]

    @property
    def scores(self) -> list[str]:
        return apart([side.row.score for side in self.sides], 4)


def verdict_views(
    answer: RoundOut, verdicts: Sequence[VerdictOut], scored: ScoredRound
) -> list[VerdictView]:
    """The verdicts share one page's room for plots."""
    rows = pointwise(scored.traces[0], scored.traces[1:], scored.policy)
    room = min(1.0, 3 / len(verdicts))
    places = {fit.name: place for place, fit in enumerate(rows.challengers)}
    views = []
    for verdict in verdicts:
        place = places[verdict.challenger]
        bases = rows.champion.scores.objectives[rows.objective] if has_true_zero(verdict) else None
        duel = Duel(rows.champion, rows.challengers[place], rows.gains[place], bases, room)
        views.append(_view(answer, verdict, duel))
    return views


def round_forest(answer: RoundOut, verdicts: Sequence[VerdictOut]) -> Forest:
    estimates = [Estimate(each.challenger, each.delta, each.ci) for each in verdicts]
    return forest(estimates, answer.policy.min_effect)


def ranked(answer: RoundOut) -> list[VerdictOut]:
    """Those that pass come first; within each group, the largest gain does."""
    return sorted(answer.verdicts, key=lambda each: (not each.promote, -each.delta))


def shared_caveats(answer: RoundOut) -> list[Remark]:
    return [each for each in answer.caveats if all(each in v.caveats for v in answer.verdicts)]


def _view(answer: RoundOut, verdict: VerdictOut, duel: Duel) -> VerdictView:
    place = next(n for n, fit in enumerate(answer.fits) if n and fit.name == verdict.challenger)
    sides = (
        Side("champion", answer.fits[0], answer.table[0]),
        Side("challenger", answer.fits[place], answer.table[place]),
    )
    figures = (plot(duel) for plot in (cumulative_gain, forecasts, calibration))
    return VerdictView(
        answer,
        verdict,
        sides,
        size_of(verdict, answer.policy),
        round_forest(answer, [verdict]),
        lead_of(duel),
        slice_plots(verdict, duel),
        [figure for figure in figures if figure],
    )
