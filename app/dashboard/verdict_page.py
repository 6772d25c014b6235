"""The plots and tallies of one verdict, on its page and in a report file alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.dashboard.plots.calibration import calibration
from app.dashboard.plots.chart import Figure, PlottedPair
from app.dashboard.plots.cumulative import cumulative_gain
from app.dashboard.plots.forecasts import forecasts
from app.dashboard.plots.ranking import ranking_curves
from app.dashboard.plots.slices import SlicePlot, slice_plots
from app.dashboard.wording import period, score_name, step_names
from app.reports.view import as_shown
from app.schemas.results import RoundOut, VerdictOut
from app.services.rounds.score import ScoredRound
from gate import pointwise
from gate.breakdown import Tally, gain_by_time, tallies
from gate.effect_size import has_true_zero
from scoring.metrics import METRICS
from scoring.objectives import row_scores

_LOSSES_NAMED = 5


@dataclass(frozen=True)
class VerdictPage:
    answer: RoundOut
    verdict: VerdictOut
    figures: Sequence[Figure] = ()
    slices: Sequence[SlicePlot] = ()
    # Empty for untimed rows.
    period: str = ""
    weighted: bool = False
    # None for a comparison of two means.
    by_step: Tally | None = None
    by_group: Tally | None = None
    # The time steps that the challenger lost most by, worst first.
    lost_steps: Sequence[str] = ()
    # Its rows were deleted or pruned, and all of the above with them.
    rows_gone: bool = False


def verdict_pages(
    answer: RoundOut, verdicts: Sequence[VerdictOut], scored: ScoredRound
) -> list[VerdictPage]:
    """The verdicts share one page's room for plots."""
    judged = pointwise(scored.traces[0], scored.traces[1:], scored.policy)
    champion, room = judged.champion, min(1.0, 3 / len(verdicts))
    time, weighted = champion.rows.time, champion.rows.weights is not None
    span = period(time) if time is not None and champion.rows.timed else ""
    places = {fit.name: place for place, fit in enumerate(judged.challengers)}
    pages = []
    for verdict in map(as_shown, verdicts):
        place = places[verdict.challenger]
        gains = judged.gains[place]
        baseline = row_scores(champion, judged.objective) if has_true_zero(verdict) else None
        name = score_name(verdict.objective, answer.policy)
        whole = METRICS[verdict.objective].of_whole_sample
        pair = PlottedPair(champion, judged.challengers[place], gains, baseline, room, name, whole)
        figures = [f for plot in (cumulative_gain, forecasts, calibration) if (f := plot(pair))]
        figures += ranking_curves(pair)
        by_step, by_group = (None, None) if gains is None else tallies(champion, gains)
        slices, lost = slice_plots(verdict, pair), _lost_steps(pair)
        pages.append(
            VerdictPage(answer, verdict, figures, slices, span, weighted, by_step, by_group, lost)
        )
    return pages


def _lost_steps(pair: PlottedPair) -> list[str]:
    rows = pair.champion.rows
    if pair.gains is None or rows.time is None or not rows.timed:
        return []
    time, sums = gain_by_time(rows.time, pair.gains)
    worst = np.argsort(sums, kind="stable")[:_LOSSES_NAMED]
    return step_names(time[worst[sums[worst] < 0]])
