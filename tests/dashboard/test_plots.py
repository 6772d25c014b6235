import re

import numpy as np
import pytest

from app.dashboard.plots.axes import number_axis, time_axis
from app.dashboard.plots.chart import SIDE
from app.dashboard.plots.thinning import envelope, extremes, one_per_cell
from app.dashboard.standalone import render_standalone
from app.dashboard.verdict_page import verdict_pages
from app.schemas.results import FitOut
from app.services.rounds.fit import ResolvedFit
from app.services.rounds.judge import answer_of, judge_round
from app.services.rounds.score import score_round
from gate import Policy
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.kinds.quantiles import Quantiles
from scoring.labels import Labels
from scoring.rows import Rows

MILLION = 1_000_000
SPIKE = 654_321


def judged(rows, metadata=None):
    """Noisy quantile forecasts; at one row, the outcome and the challenger alone leap to 500."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=len(rows))
    medians = {"old": y + rng.normal(0, 1.01, len(y)), "new": y + rng.normal(0, 1, len(y))}
    y[SPIKE % len(y)] = medians["new"][SPIKE % len(y)] = 500
    dataset, fits = Dataset(y, rows), []
    for name, median in medians.items():
        values = median[:, None] + [-1.6, 0, 1.6]
        candidate = Candidate(name, Quantiles(levels=[0.05, 0.5, 0.95], values=values))
        fit = FitOut(name=name, metadata=metadata or {})
        fits.append(ResolvedFit(fit, candidate, dataset))
    scored = score_round(fits, Policy())
    return answer_of(
        judge_round(scored), [fit.summary for fit in fits], scored, dataset, []
    ), scored


def key(codes, prefix=""):
    names = Labels.of([f"{prefix}{n}" for n in range(codes.max() + 1)]).names
    return Labels(codes.astype(np.int32), names)


def highest(chart, style):
    """The largest value that a mark reaches, read back from its path."""
    (path,) = (
        mark.path
        for mark in chart.marks
        if style in mark.style and "band" not in mark.style and "whiskers" not in mark.style
    )
    top = min(map(int, re.findall(r",(\d+)", path)))
    return chart.y.high - top / SIDE * (chart.y.high - chart.y.low)


@pytest.mark.parametrize("shape", ["one series", "many series", "untimed"])
def test_a_million_rows_fit_in_500_kb_and_keep_their_extreme(shape):
    n = np.arange(MILLION)
    start = np.datetime64("2020-01-01", "us")
    rows = {
        "one series": lambda: Rows.build(MILLION, start + n * np.timedelta64(1, "m")),
        "many series": lambda: Rows.build(
            MILLION,
            start + n // 1000 * np.timedelta64(1, "D"),
            {"store": key(n % 100), "item": key(n // 100 % 10)},
        ),
        "untimed": lambda: Rows.build(MILLION),
    }[shape]()
    answer, scored = judged(rows)
    assert len(render_standalone(answer, scored).encode()) < 500_000
    (page,) = verdict_pages(answer, answer.verdicts, scored)
    charts = page.figures[1].charts[:2]
    reached = [highest(c, "challenger") for c in charts if "challenger" in str(c.marks)]
    assert max(reached) == pytest.approx(500, abs=0.5)


def test_many_long_keys_and_much_metadata_fit_as_well():
    n = np.arange(60 * 200)
    keys = {f"{'<' * 190}{column}": key((n + column) % 60, "&" * 190) for column in range(32)}
    metadata = {f"k{entry}": "<" * 600 for entry in range(100)}
    answer, scored = judged(Rows.build(len(n), (n // 60).astype(float), keys), metadata)
    assert len(render_standalone(answer, scored).encode()) < 500_000


@pytest.mark.parametrize("seed", range(5))
def test_thinning_keeps_the_highest_and_lowest_of_every_strip(seed):
    rng = np.random.default_rng(seed)
    x, y = np.sort(rng.exponential(size=5000)), rng.standard_cauchy(5000)
    strip = np.minimum((x - x[0]) / np.ptp(x) * 50, 49).astype(int)
    lows, highs = ([pick(y[strip == each]) for each in np.unique(strip)] for pick in (min, max))
    assert set(y[extremes(x, y, 50)]) == {y[0], y[-1], *lows, *highs}
    _, lower, upper = envelope(x, y, y + 1, 50)
    assert (lower.tolist(), upper.tolist()) == (lows, [high + 1 for high in highs])


def test_a_thinned_scatter_keeps_every_occupied_cell():
    points = np.random.default_rng(0).beta(9, 9, (2, 50_000))
    kept = one_per_cell(*points, 40)
    cells = [tuple(cell) for cell in (40 * points.T).astype(int)]
    assert {cells[row] for row in kept} == set(cells)
    assert len(kept) <= len(set(cells)) + 4


@pytest.mark.parametrize("centre", [0, 1e-200, 1e-9, 0.3, -5, 2e4, 1e9, -1e15, 1e100, 1e308])
@pytest.mark.parametrize("spread", [0, 1e-15, 1e-7, 0.02, 0.7])
def test_any_range_gets_distinct_ticks(centre, spread):
    axis = number_axis([centre * (1 - spread), centre * (1 + spread), np.nan, -np.inf])
    labels = [tick.label for tick in axis.ticks]
    assert 2 <= len(set(labels)) == len(labels) <= 8
    assert all(0 <= tick.percent <= 100 for tick in axis.ticks)


@pytest.mark.parametrize(
    ("first", "last", "labels"),
    [
        ("2024-11-23", "2025-03-05", ["Dec 2024", "Jan 2025", "Feb 2025", "Mar 2025"]),
        ("2025-01-01T17:10", "2025-01-02T07:00", ["18:00", "21:00", "2 Jan", "03:00", "06:00"]),
        ("1948-06-01", "2003-01-01", ["1950", "1960", "1970", "1980", "1990", "2000"]),
        ("0001-01-01", "9999-01-01", ["2000", "4000", "6000", "8000"]),
    ],
)
def test_time_ticks_fall_on_round_moments(first, last, labels):
    axis = time_axis(np.array([first, last], "datetime64[us]"))
    assert [tick.label for tick in axis.ticks] == labels
