"""Is each fit as sure of itself as it should be?"""

import numpy as np

from app.dashboard.plots.axes import number_axis
from app.dashboard.plots.chart import Chart, Figure, PlottedPair
from scoring.arrays import FloatArray
from scoring.objectives import coverage_90
from scoring.reliability import pit_histogram, reliability_curve
from scoring.trace import Trace


def calibration(pair: PlottedPair) -> Figure | None:
    classifiers = {
        role: fit for role, fit in pair.fits.items() if "confidence" in fit.scores.details
    }
    if classifiers:
        return _reliability(classifiers)
    pits = {role: fit.scores.pit for role, fit in pair.fits.items()}
    shares = {role: 100 * pit_histogram(pit) for role, pit in pits.items() if pit is not None}
    return _pit_histograms(pair, shares) if shares else None


def _pit_histograms(pair: PlottedPair, shares: dict[str, FloatArray]) -> Figure:
    x_axis = number_axis([0, 100], margin=0, unit="%")
    y_axis = number_axis(*(1.08 * each for each in shares.values()), [0], margin=0, unit="%")
    charts = []
    for role, heights in shares.items():
        note = f"90% intervals held {coverage_90(pair.fits[role]):.0%} of outcomes"
        chart = Chart(role.capitalize(), x_axis, y_axis, note)
        chart.bars(role, np.linspace(0, 100, len(heights) + 1), heights)
        chart.guide((0, 100 / len(heights)), (100, 100 / len(heights)))
        charts.append(chart)
    caption = (
        "Honest forecasts give level bars (a PIT histogram). A U shape means overconfidence, "
        "a hump too much caution, and a slope a bias."
    )
    x_title, legend = "Where in the forecast the outcome fell", [("line guide", "Ideal")]
    return Figure("pit", "Calibration", caption, charts, x_title, "Share of outcomes", legend)


def _reliability(classifiers: dict[str, Trace]) -> Figure:
    rows = {
        role: (fit.scores.details["confidence"], fit.scores.objectives["accuracy"])
        for role, fit in classifiers.items()
    }
    groups = {role: 100 * reliability_curve(*each) for role, each in rows.items()}
    axis = number_axis(*groups.values(), [100], margin=0.03, unit="%")
    charts = []
    for role, (said, found, lower, upper) in groups.items():
        sure, right = (each.mean() for each in rows[role])
        chart = Chart(
            role.capitalize(), axis, axis, f"{sure:.0%} sure on average, {right:.0%} right"
        )
        chart.guide((0, 0), (100, 100))
        chart.whiskers(role, said, lower, upper, 10)
        chart.dots(f"{role} bold", said, found)
        charts.append(chart)
    caption = (
        "Rows are grouped by how sure the model was of its first choice (a reliability diagram). "
        "Dots under the diagonal mean overconfidence. Upright lines are 95% intervals."
    )
    x_title, y_title = "How sure it was", "How often it was right"
    legend = [("line guide", "Ideal")]
    return Figure("reliability", "Calibration", caption, charts, x_title, y_title, legend)
