"""Is each fit as sure of itself as it should be?"""

import numpy as np

from app.dashboard.plots.axes import number_axis
from app.dashboard.plots.chart import Chart, Figure, PlottedPair
from scoring.arrays import FloatArray
from scoring.coverage import shared_band
from scoring.reliability import pit_histogram, reliability_curve
from scoring.trace import Trace
from scoring.weights import relative_weights, weighted_mean


def calibration(pair: PlottedPair) -> Figure | None:
    classifiers = {
        role: fit for role, fit in pair.fits.items() if "confidence" in fit.scores.details
    }
    if classifiers:
        return _reliability(classifiers)
    pits = {role: fit.scores.pit for role, fit in pair.fits.items()}
    weights = relative_weights(pair.champion.rows)
    shares = {
        role: 100 * pit_histogram(pit, weights) for role, pit in pits.items() if pit is not None
    }
    return _pit_histograms(pair, shares) if shares else None


def _pit_histograms(pair: PlottedPair, shares: dict[str, FloatArray]) -> Figure:
    x_axis = number_axis([0, 100], margin=0, unit="%")
    y_axis = number_axis(*(1.08 * each for each in shares.values()), [0], margin=0, unit="%")
    charts = []
    for role, heights in shares.items():
        band = shared_band(fit := pair.fits[role])
        note = f"{band.name} held {band.coverage(fit):.0%} of outcomes" if band else ""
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
    groups = {
        role: 100 * reliability_curve(*rows[role], relative_weights(fit.rows))
        for role, fit in classifiers.items()
    }
    axis = number_axis(*groups.values(), [100], margin=0.03, unit="%")
    charts = []
    for role, (said, found, lower, upper) in groups.items():
        sure, right = (weighted_mean(each, classifiers[role].rows) for each in rows[role])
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
