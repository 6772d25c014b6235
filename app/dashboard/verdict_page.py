"""The plots and tallies of one verdict, on its page and in a report file alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.dashboard.plots.calibration import calibration
from app.dashboard.plots.chart import Figure, PlottedPair
from app.dashboard.plots.cumulative import cumulative_gain
from app.dashboard.plots.forecasts import forecasts
from app.dashboard.plots.ranking import ranking_curves
from app.dashboard.plots.slices import SlicePlot, slice_plots
from app.dashboard.wording import period
from app.schemas.results import RoundOut, VerdictOut
from app.services.rounds.score import ScoredRound
from gate import pointwise
from gate.breakdown import Tally, tallies
from gate.effect_size import has_true_zero
from scoring.objectives import row_scores


@dataclass(frozen=True)
class VerdictPage:
    answer: RoundOut
    verdict: VerdictOut
    figures: Sequence[Figure]
    slices: Sequence[SlicePlot]
    # Empty for untimed rows.
    period: str
    # None for a comparison of two means.
    by_step: Tally | None = None
    by_group: Tally | None = None


def verdict_pages(
    answer: RoundOut, verdicts: Sequence[VerdictOut], scored: ScoredRound
) -> list[VerdictPage]:
    """The verdicts share one page's room for plots."""
    judged = pointwise(scored.traces[0], scored.traces[1:], scored.policy)
    champion, room = judged.champion, min(1.0, 3 / len(verdicts))
    time = champion.rows.time
    span = period(time) if time is not None and champion.rows.timed else ""
    places = {fit.name: place for place, fit in enumerate(judged.challengers)}
    pages = []
    for verdict in verdicts:
        place = places[verdict.challenger]
        gains = judged.gains[place]
        baseline = row_scores(champion, judged.objective) if has_true_zero(verdict) else None
        pair = PlottedPair(champion, judged.challengers[place], gains, baseline, room)
        figures = [f for plot in (cumulative_gain, forecasts, calibration) if (f := plot(pair))]
        figures += ranking_curves(pair)
        counts = () if gains is None else tallies(champion, gains)
        slices = slice_plots(verdict, pair)
        pages.append(VerdictPage(answer, verdict, figures, slices, span, *counts))
    return pages
