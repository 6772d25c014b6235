"""A live trial from look to look: its evidence, and its gain."""

import math
from collections.abc import Sequence

import numpy as np

from app.dashboard.plots.axes import PlotAxis, number_axis, power_axis
from app.dashboard.plots.chart import Chart, Figure
from app.dashboard.wording import confidence, number, score_name, signed
from app.reports.advice import steps_text
from gate import Policy, Verdict
from scoring.arrays import FloatArray

_STRIPS = 100


def trial_figure(looks: Sequence[Verdict], policy: Policy) -> Figure | None:
    """The looks are oldest first, and the policy is that of the last."""
    paired = [
        each.evidence.paired
        for each in looks
        if each.evidence.paired and each.objective == looks[-1].objective
    ]
    # Revised outcomes give one number of steps a second look, which replaces the first.
    shown = list({each.steps: each for each in paired if each.steps <= paired[-1].steps}.values())
    if len(shown) < 2:
        return None
    lines = [(p.steps, p.e_value, p.e_threshold, p.delta, *p.ci) for p in shown]
    steps, e_value, threshold, delta, lower, upper = np.array(sorted(lines), dtype=np.float64).T
    x_axis = number_axis(steps, margin=0.02, whole=True)
    charts = [
        _evidence(x_axis, steps, e_value, threshold),
        _gain(x_axis, steps, delta, lower, upper),
    ]
    charts[1].title += f" in {score_name(looks[-1].objective, policy)}"
    caption = (
        "The challenger can win once its evidence reaches the threshold. The interval holds "
        "however often one looks; early ones are too wide to draw whole."
    )
    legend = [
        ("line challenger banded", f"Challenger, with its {confidence(policy.alpha)} interval"),
        ("line threshold", "What a win needs"),
    ]
    x_title = steps_text(looks[-1], 2).removeprefix("2 ").replace("`", "") + " so far"
    return Figure("trial", "The trial, look by look", caption, charts, x_title, legend=legend)


def progress(e_value: float, threshold: float) -> float:
    """From 0 at no evidence to 1 at the threshold. Evidence multiplies, so this is of its log."""
    return min(math.log(e_value) / math.log(threshold), 1.0) if e_value > 1 and threshold > 1 else 0


def _evidence(x: PlotAxis, steps: FloatArray, e_value: FloatArray, threshold: FloatArray) -> Chart:
    powers, needed = np.log10(np.clip([e_value, threshold], 1e-3, 1e12))
    chart = Chart("Evidence (e-value, log scale)", x, power_axis(powers, needed, [0]))
    chart.note = f"{number(e_value[-1])}, where a win needs {number(threshold[-1])}"
    chart.line("threshold", steps, needed, _STRIPS)
    chart.line("challenger bold", steps, powers, _STRIPS)
    chart.dots("challenger bold", steps[-1:], powers[-1:])
    return chart


def _gain(
    x: PlotAxis, steps: FloatArray, delta: FloatArray, lower: FloatArray, upper: FloatArray
) -> Chart:
    # The first intervals are so wide that they would flatten all the others.
    later = slice(len(steps) * 5 // 6, None)
    chart = Chart("Gain", x, number_axis(delta, lower[later], upper[later], [0], margin=0.15))
    chart.note = signed(delta[-1])
    chart.band("challenger", steps, lower, upper, _STRIPS)
    chart.guide((x.low, 0), (x.high, 0))
    chart.line("challenger bold", steps, delta, _STRIPS)
    chart.dots("challenger bold", steps[-1:], delta[-1:])
    return chart
