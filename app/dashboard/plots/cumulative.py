"""The gain step by step, and its running total: a steady climb, or one lucky jump?"""

import numpy as np

from app.dashboard.plots.axes import PlotAxis, number_axis, time_axis, time_numbers
from app.dashboard.plots.chart import Chart, Figure, PlottedPair
from app.dashboard.wording import signed, time_title
from gate.breakdown import gain_by_time
from gate.wording import counted
from scoring.arrays import FloatArray

_MOST_BOLD_STEPS = 45


def cumulative_gain(pair: PlottedPair) -> Figure | None:
    gains, rows = pair.gains, pair.champion.rows
    if gains is None or len(gains) < 2 or (pair.of_whole_sample and not rows.timed):
        return None
    if pair.of_whole_sample:
        gains = gains / len(gains)
    impossible = np.isinf(gains)
    finite = np.where(impossible, 0, gains)
    caption = "The line climbs where the challenger did better, and falls where the champion did."
    if rows.time is not None and rows.timed:
        x_axis, x, x_title = time_axis(rows.time), time_numbers(rows.time), time_title(rows.time)
    else:
        x, x_title = np.arange(1.0, len(gains) + 1), "Row"
        x_axis = number_axis(x, margin=0.01, whole=True)
        caption += " These rows have no time, so their order may mean nothing."
    times, sums = gain_by_time(x, finite)
    steps, totals, strips = time_numbers(times), np.cumsum(sums), pair.allowance(600, 40)
    chart = Chart("Running total of the gain", x_axis, number_axis(totals, [0]), keeps_gaps=True)
    chart.note = f"Ends at {signed(totals[-1])}"
    chart.band("ahead", steps, np.minimum(totals, 0), np.maximum(totals, 0), strips)
    chart.guide((chart.x.low, 0), (chart.x.high, 0))
    chart.line("challenger bold", steps, totals, strips)
    legend = []
    if impossible.any():
        at = x[impossible]
        bottom, top = np.full_like(at, chart.y.low), np.full_like(at, chart.y.high)
        chart.whiskers("impossible", at, bottom, top, 100)
        legend.append(("line impossible", "The challenger called this outcome impossible"))
        chart.note += f", without {counted(len(at), 'row')} of infinite loss"
    title = "Gain over time" if rows.timed else "Gain over the rows"
    charts = [chart, _by_step(x_axis, steps, sums, strips)] if rows.timed else [chart]
    return Figure(
        "cumulative", title, caption, charts, x_title, f"Gain in {pair.score_name}", legend
    )


def _by_step(x_axis: PlotAxis, steps: FloatArray, sums: FloatArray, strips: int) -> Chart:
    chart = Chart("Gain at each step", x_axis, number_axis(sums, [0]))
    chart.note = f"Behind in {(sums < 0).sum():,} of {len(sums):,}"
    width = " bold" if len(steps) <= _MOST_BOLD_STEPS else ""
    for style, chosen in (("challenger", sums > 0), ("champion", sums < 0)):
        ends = np.minimum(sums[chosen], 0), np.maximum(sums[chosen], 0)
        chart.whiskers(style + width, steps[chosen], *ends, strips // 3)
    chart.guide((x_axis.low, 0), (x_axis.high, 0))
    return chart
