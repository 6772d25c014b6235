"""The running total of the gain: a steady climb, or one lucky jump?"""

import numpy as np

from app.dashboard.plots.axes import number_axis, time_axis, time_numbers
from app.dashboard.plots.chart import Chart, Figure, PlottedPair
from app.dashboard.wording import period, signed
from gate.breakdown import gain_by_time
from gate.wording import counted


def cumulative_gain(pair: PlottedPair) -> Figure | None:
    gains, rows = pair.gains, pair.champion.rows
    if gains is None or len(gains) < 2:
        return None
    impossible = np.isinf(gains)
    finite = np.where(impossible, 0, gains)
    caption = "The line climbs where the challenger did better, and falls where the champion did."
    if rows.time is not None and rows.timed:
        x_axis, x, x_title = time_axis(rows.time), time_numbers(rows.time), period(rows.time)
    else:
        x, x_title = np.arange(1.0, len(gains) + 1), "Row"
        x_axis = number_axis(x, margin=0.01, whole=True)
        caption += " These rows have no time, so their order may mean nothing."
    times, sums = gain_by_time(x, finite)
    steps, totals, strips = time_numbers(times), np.cumsum(sums), pair.allowance(600, 40)
    chart = Chart("Running total of the gain", x_axis, number_axis(totals, [0]))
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
    return Figure("cumulative", title, caption, [chart], x_title, legend=legend)
