"""Nothing on a verdict's page or in its report contradicts the headline, or hides harm."""

import re

import numpy as np
import pytest

from app.dashboard.effects import effect_of
from app.dashboard.plots.forest import Estimate, forest
from app.dashboard.plots.targets import target_times
from app.dashboard.standalone import render_standalone
from app.dashboard.verdict_page import verdict_pages
from app.reports import render
from app.reports.comparison import comparison
from gate.breakdown import value_name
from scoring.labels import Labels
from scoring.rows import Rows
from tests.support import showcase
from tests.support.pages import Html
from tests.support.reports import flat, judged, normal_fit, round_body
from tests.support.showcase import compared, duel, given, losses, noise


def page_and_report(body):
    answer, scored = compared(body)
    return Html(render_standalone(answer, scored)).text, flat(render(answer, "text"))


@pytest.mark.parametrize("mean", [7e-4, -7e-4])
def test_a_tie_on_many_rows_is_as_good_as_equal(mean):
    for text in page_and_report(losses(noise(5048, mean, 1))):
        assert "Keep 'old': the two are as good as equal." in text
        assert not re.search(r"\d\d,\d{3},\d{3}|more steps|could settle", text)


@pytest.mark.parametrize(
    ("gains", "said"),
    [(noise(10, 0.01, 3), "could hide one"), (noise(200, 0.1, 1), "more rows could settle it")],
)
def test_a_tie_that_proves_little_is_not_called_equal(gains, said):
    for text in page_and_report(losses(gains)):
        assert (said in text, "as good as equal" in text) == (True, False)


def test_only_an_effect_floor_that_was_set_is_passed():
    for floor, badge in ((0, "Not run"), (0.1, "Passed")):
        text, _ = page_and_report(losses(noise(50, 1, 1), min_effect=floor))
        assert f"{badge} Effect floor" in text
        assert ("The gain is large enough" in text) == bool(floor)


def test_an_error_never_falls_by_more_than_all_of_it():
    old = given("old", "scores", loss=[1, 1, 1, 1, 1, 1, 1, 2, 9, 12])
    answer, _ = compared(duel(None, old, given("new", "scores", loss=[0.1] * 10)))
    assert answer.verdicts[0].ci[1] > 3
    said = effect_of(answer.verdicts[0], answer.policy).relative_range
    assert said == "at least 30% lower"
    unclear = answer.verdicts[0].model_copy(update={"ci": (-1.5, 4.0)})
    assert effect_of(unclear, answer.policy).relative_range == "50% higher to far lower"


def test_the_tables_evidence_has_a_direction_and_is_only_of_the_objective():
    body = round_body(normal_fit("old", 0.3), normal_fit("new"), normal_fit("poor", -0.9))

    def evidence(objective):
        answer = judged(body, objective=objective)[0]
        columns = comparison(answer, answer.verdicts).columns
        return [each.cells for each in columns if each.title == "evidence"]

    assert evidence("log_score") == [["overwhelming for", "", "overwhelming against"]]
    assert evidence("crps") == []


def test_harm_in_the_fourth_key_comes_before_all_else():
    body = showcase.harmed_segment()
    page, report = page_and_report(body)
    assert "new beats old" in page
    assert page.index("accuracy fell from 63% to 49%") < page.index("By how much")
    harm = "is worse in segment=new users: accuracy fell from 63% to 49% on 400 rows."
    for text in (report, render(compared(body)[0], "markdown")):
        assert text.index(harm) < text.index("Why")
    assert "By segment" in page.partition("What stood in its way")[0]
    assert "its way Nothing" not in page


def test_a_round_says_whose_gaps_dropped_its_rows():
    for text in page_and_report(showcase.gappy()):
        assert "judged without 4 rows, because 'short' lacks 4." in text
    page, _ = page_and_report(showcase.gappy())
    assert page.index("'short' lacks 4") < page.index("Gain over the champion")


def test_lost_weeks_are_named_and_a_gap_stays_a_gap():
    body = showcase.lost_weeks()
    answer, scored = compared(body)
    weeks = "time=2025-02-08 (-1.5); time=2025-06-07 (-1); time=2025-01-18 (-0.5)."
    for format in ("text", "markdown"):
        assert f"lost 3 of 28 time steps: {weeks}" in flat(render(answer, format))
    figures = verdict_pages(answer, answer.verdicts, scored)[0].figures
    assert all(each.x_title and each.y_title for each in figures)
    (total, by_step), (forecasts,) = (each.charts for each in figures)
    for chart in (total, forecasts):
        assert next(m for m in chart.marks if "line challenger" in m.style).path.count("M") == 2
    assert [mark.path.count("M") for mark in by_step.marks[:2]] == [25, 3]


@pytest.mark.parametrize("days", [1, 7])
@pytest.mark.parametrize("by_origin", [True, False])
def test_forecasts_are_drawn_at_the_date_that_they_are_for(days, by_origin):
    origin, horizon = np.divmod(np.arange(30), 3)
    start, step = np.datetime64("2025-01-04", "us"), np.timedelta64(days, "D")
    target = start + (origin + horizon) * step
    time = start + origin * step if by_origin else target
    rows = Rows.build(30, time, {"horizon": Labels.of(horizon.tolist())})
    assert (target_times(rows, time, np.sin(origin + horizon)) == target).all()


def test_a_place_is_shown_by_its_name():
    rows = Rows.build(2, None, {"location": Labels.of(["06", "US"])})
    assert value_name(rows, "location", [True, False], "06") == "06"
    names = {"location_name": Labels.of(["California", "US"])}
    rows = Rows(rows.ids, None, rows.keys, attributes=names)
    assert value_name(rows, "location", [True, False], "06") == "California (06)"
    assert value_name(rows, "location", [False, True], "US") == "US"


def test_one_very_bad_challenger_does_not_flatten_the_others():
    gains = {"good": 1.0, "poor": -1.0, "awful": -500.0}
    good, poor, awful = forest([Estimate(k, v, (v - 0.5, v + 0.5)) for k, v in gains.items()]).lines
    assert good.point - poor.point > 50
    assert [each.off_scale for each in (good, poor, awful)] == [False, False, True]


def test_a_page_says_what_was_counted_as_evidence_and_what_was_weighted():
    n = np.arange(400)
    rows = {"y": [0] * 400, "keys": {"id": n.tolist(), "customer": (n % 40).tolist()}}
    fits = (
        given("old", "point", values=[3] * 400),
        given("new", "point", values=noise(40, 1, 1)[n % 40]),
    )
    page, _ = page_and_report(duel(rows | {"weight": (1 + n % 3).tolist()}, *fits))
    assert "Tested over 40 values of customer (400 rows)" in page
    assert "Weighted mean 3.000" in page


def test_a_metric_of_the_whole_sample_is_not_called_a_mean_per_row():
    page, _ = page_and_report(showcase.classifier() | {"policy": {"objective": "auc"}})
    assert re.search(r"Score 0\.\d+ → 0\.\d+ \(higher is better\) Gain \+", page)
    assert not re.search(r"went to the challenger|Running total|mean auc", page)


def test_a_series_share_in_such_a_metric_is_no_gain_per_row():
    body = showcase.sites() | {"policy": {"objective": "rmse"}}
    answer, scored = compared(body)
    cumulative, forecasts, *_ = verdict_pages(answer, answer.verdicts, scored)[0].figures
    gain = answer.verdicts[0].delta
    ends = cumulative.charts[0].note.removeprefix("Ends at ")
    parts = (re.fullmatch(r"adds (\S+) to the gain", each.note)[1] for each in forecasts.charts)
    assert float(ends) == pytest.approx(gain, rel=0.01)
    assert sum(float(each.replace("\N{MINUS SIGN}", "-")) for each in parts) == pytest.approx(
        gain, rel=0.01
    )


def test_a_loser_has_no_p_value_of_one_in_the_table():
    body = round_body(normal_fit("old", 0.3), normal_fit("new"), normal_fit("poor", -0.9))
    answer = judged(body)[0]
    cells = {each.title: each.cells for each in comparison(answer, answer.verdicts).columns}
    assert [bool(each) for each in cells["p_adjusted"]] == [True, False, False]


def test_a_tie_that_an_earlier_release_stored_is_shown_in_todays_words(monkeypatch):
    monkeypatch.setattr("gate.deciding.restated", lambda verdict: verdict)
    body = losses(noise(5048, 7e-4, 1))
    assert compared(body)[0].verdicts[0].evidence.power.more_steps > 10**7
    for text in page_and_report(body):
        assert not re.search(r"\d\d,\d{3},\d{3}|more steps|reaches", text)


def test_a_tie_within_a_tenth_of_a_percent_is_as_good_as_equal():
    gains = noise(292, 0.0026, 0.045)
    for text in page_and_report(losses(gains)):
        assert "Keep 'old': the two are as good as equal." in text
        assert not re.search("more rows|more steps", text)
    assert "more rows could settle it" in page_and_report(losses(gains, min_effect=0.001))[0]


def test_a_tenth_of_a_percent_of_accuracy_matters_where_errors_are_that_rare():
    row = np.arange(10_000)
    wrong = {"old": row < 20, "new": (row >= 20) & (row < 33)}
    fits = (given(name, "labels", values=(row + each) % 2) for name, each in wrong.items())
    page, _ = page_and_report(duel({"y": (row % 2).tolist()}, *fits, objective="accuracy"))
    assert "more rows could settle it" in page


def test_a_gain_under_the_floor_is_better_and_the_floor_is_in_the_same_terms():
    page, _ = page_and_report(losses(noise(300, 1, 1), min_effect="20%"))
    assert "Under the floor new is better than old, but by less than required." in page
    assert "where the policy requires 20% lower." in page
    old = np.full(300, -5.0)
    scores = {"old": old, "new": old + noise(300, 0.27, 0.5)}
    fits = (given(name, "scores", log_score=each) for name, each in scores.items())
    page, _ = page_and_report(duel(None, *fits, min_effect="60%"))
    # exp(0.6 x 5) - 1
    assert (
        "31% more probability on what happened, per row, where the policy requires 1,909% more"
        in page
    )
    assert "min_effect of 60% is of the champion's mean log score" in page


def test_dropped_rows_that_stood_in_the_way_are_no_caveat_too():
    old = given("old", "point", values=noise(40, 3, 1))
    short = given("new", "point", values=[1] * 25) | {"rows": {"time": list(range(25))}}
    rows = {"y": [0] * 40, "time": list(range(40))}
    page, _ = page_and_report(duel(rows, old, short, common_rows=True))
    assert page.partition("Plots")[0].count("dropped 15 of the 40 rows") == 1
