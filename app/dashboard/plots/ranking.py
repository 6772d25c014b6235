"""How well does each classifier rank the rows, at every threshold?"""

from collections.abc import Iterator

import numpy as np

from app.dashboard.plots.axes import number_axis
from app.dashboard.plots.chart import Chart, Figure, PlottedPair
from scoring.arrays import FloatArray
from scoring.classification import curve, ranks_two
from scoring.objectives import chooses_classes
from scoring.rules.ranking import Curve

_LEGEND = [("line champion", "Champion"), ("line challenger", "Challenger")]


def ranking_curves(pair: PlottedPair) -> Iterator[Figure]:
    """For two fits that score two classes, both of which occur."""
    fits = pair.fits
    if not all(ranks_two(fit) and not chooses_classes(fit) for fit in fits.values()):
        return
    curves = {role: curve(fit) for role, fit in fits.items()}
    share = float(curves["champion"].precision[-1])
    if not 0 < share < 1 - 1e-12:
        return
    roc = _chart(pair, {role: _roc(each) for role, each in curves.items()})
    roc.guide((0, 0), (100, 100))
    legend = [*_LEGEND, ("line guide", "Guessing")]
    caption = "Each point is one threshold. Higher is better, and the area under a line is its AUC."
    yield Figure("roc", "ROC curve", caption, [roc], "False alarms", "Positives found", legend)

    points = {role: (each.recall, each.precision) for role, each in curves.items()}
    chart = _chart(pair, points)
    chart.guide((0, 100 * share), (100, 100 * share))
    caption = "How many flagged rows are positive, as the threshold falls. Higher is better."
    title = "Precision and recall"
    yield Figure("precision", title, caption, [chart], "Recall", "Precision", legend)


def _roc(ranked: Curve) -> tuple[FloatArray, FloatArray]:
    alarms = np.maximum.accumulate(ranked.flagged - ranked.found)
    return np.r_[0, alarms / alarms[-1]], np.r_[0, ranked.recall]


def _chart(pair: PlottedPair, lines: dict[str, tuple[FloatArray, FloatArray]]) -> Chart:
    axis = number_axis([0, 100], margin=0.02, unit="%")
    chart = Chart("", axis, axis)
    for role, (x, y) in lines.items():
        chart.line(role, 100 * x, 100 * y, pair.allowance(100, 20))
    return chart
