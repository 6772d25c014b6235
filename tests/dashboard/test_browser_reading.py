"""What a reader who is no statistician sees of a verdict, in Chromium."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from app.dashboard.plots.chart import SIDE
from tests.support import showcase
from tests.support.browser import check_usable, sign_in
from tests.support.pages import play
from tests.support.reports import normal_fit, round_body
from tests.support.showcase import duel, given, losses, noise
from tests.support.tasks import Task


@pytest.fixture
def opened(page, admin):
    """Submits a round, opens its first verdict or itself, and gives the text that can be seen."""
    page.set_viewport_size({"width": 1280, "height": 720})
    sign_in(page, "/")

    def open_page(body, whole_round=False):
        answer = play(admin, {"policy": {}} | body)
        verdict = f"/verdicts/{answer['verdicts'][0]['id']}"
        page.goto(f"/rounds/{answer['id']}" if whole_round else verdict)
        return " ".join(page.inner_text("main").split())

    return open_page


def check_outcome(page, title):
    return page.locator(".checks > li", has_text=title).locator(".badge")


def test_a_tie_on_many_rows_says_in_one_line_to_keep_the_champion(page, opened):
    text = opened(losses(noise(5048, 7e-4, 1)))
    expect(page.locator(".next span")).to_have_text("Keep 'old': the two are as good as equal.")
    expect(page.locator(".next")).to_be_in_viewport()
    assert not re.search(r"\d\d,\d{3},\d{3}|more steps|more rows", text)
    expect(check_outcome(page, "Effect floor")).to_have_text("Not run")


def test_a_win_on_crps_is_not_called_noise_by_the_log_score(page, opened):
    y = noise(300, 0, 1)
    y[:3] = 8
    fits = showcase.normal("old", np.full(300, 0.8), 1.6), showcase.normal("new", np.zeros(300), 1)
    body = duel({"y": y.tolist()}, *fits, objective="crps", min_effect=0.01)
    assert showcase.compared(body)[0].table[1].evidence == "within_noise"
    assert "within noise" not in opened(body)
    for title in ("Paired test", "Effect floor"):
        expect(check_outcome(page, title)).to_have_text("Passed")


def test_a_gain_on_the_log_scale_says_so_and_is_never_over_all_of_the_error(page, opened):
    old = given("old", "point", values=np.expm1([1, 1, 1, 1, 1, 1, 1, 2, 9, 12]))
    new = given("new", "point", values=[0.1] * 10)
    text = opened(duel({"y": [0] * 10}, old, new, scale="log"))
    expect(page.locator(".lede")).to_contain_text("97% lower absolute error on the log scale")
    assert "Likely at least" in text
    assert not re.search(r"\d{3}% lower", text)


def test_a_round_tells_its_winner_from_its_loser_and_an_awful_one_flattens_nothing(page, opened):
    fits = normal_fit("new"), normal_fit("poor", -0.5), normal_fit("awful", -9, sd=0.3)
    text = opened(round_body(normal_fit("awful before", -3), *fits[:2]), whole_round=True)
    assert "\N{INFINITY}" not in text
    assert re.search(r"\de\+\d{3,}", text)
    opened(round_body(normal_fit("old", 0.3), *fits), whole_round=True)
    expect(page.locator("td[data-title='Log-score evidence']", has_text="over")).to_have_text(
        ["overwhelming for", "overwhelming against", "overwhelming against"]
    )
    good, poor = (dot.bounding_box()["x"] for dot in page.locator(".track circle").all())
    assert good - poor > page.locator(".track").first.bounding_box()["width"] / 2
    expect(page.locator(".forest li").last).to_contain_text("off the scale")
    expect(page.locator(".keep-in-mind")).to_contain_text("Plug-in forecasts")
    check_usable(page)


def test_a_round_says_on_its_first_screen_whose_gaps_dropped_rows(page, opened):
    opened(showcase.gappy(), whole_round=True)
    expect(page.get_by_text("without 4 rows, because 'short' lacks 4")).to_be_in_viewport()


def test_harm_is_on_the_first_screen_and_on_the_confirmation(page, opened):
    text = opened(showcase.harmed_segment())
    harm = page.get_by_text("segment=new users: accuracy fell from 63% to 49%")
    expect(harm).to_be_in_viewport(ratio=1)
    assert ("By segment" in text, "Nothing" in text) == (True, False)
    page.get_by_role("link", name="Promote").click()
    page.get_by_label("Reason").wait_for()
    expect(harm).to_be_visible()


def test_lost_weeks_are_named_and_drawn_with_their_gap(page, opened):
    assert "It lost at 8 Feb 2025; 7 Jun 2025; 18 Jan 2025." in opened(showcase.lost_weeks())
    plot = page.locator("[data-plot=cumulative]")
    assert plot.locator("path.line.challenger").get_attribute("d").count("M") == 2
    assert plot.locator("path.whiskers.champion").get_attribute("d").count("M") == 3


@pytest.mark.parametrize(
    ("body", "plots"),
    [
        (showcase.sites(), ["cumulative", "forecasts", "pit"]),
        (showcase.classifier(), ["roc", "precision", "cumulative", "reliability"]),
    ],
)
def test_every_axis_has_a_title(page, opened, body, plots):
    opened(body)
    figures = page.locator("[data-plot]").all()
    assert [each.get_attribute("data-plot") for each in figures] == plots
    for each in figures:
        expect(each.locator(".legend li").first).to_have_text(re.compile(r"↑ \w+"))
        expect(each.locator(".axis-title")).to_have_text(re.compile(r"\w+\s→"))


def write_hub(root, peak):
    """Three-week-ahead forecasts alone, so that no two rows share their target date."""
    weeks = np.datetime64("2024-12-07") + 7 * np.arange(20)
    cases = 1000 - 3 * np.abs((weeks - peak).astype(int))
    (root / "target-data").mkdir()
    observed = {"date": weeks, "location": "06", "location_name": "California", "value": cases}
    pd.DataFrame(observed).to_csv(root / "target-data/cases.csv", index=False)
    task_ids = {"target": "cases", "horizon": 3, "location": "06", "output_type": "quantile"}
    for model, bias in (("old", 60), ("new", 10)):
        (folder := root / "model-output" / model).mkdir(parents=True)
        for week, count in zip(weeks, cases, strict=True):
            dates = {"reference_date": str(week - 21), "target_end_date": str(week)}
            quantiles = count + bias + np.array([-90, 0, 90])
            values = {"output_type_id": [0.05, 0.5, 0.95], "value": quantiles}
            lines = pd.DataFrame(dates | task_ids | values)
            lines.to_csv(folder / f"{week - 21}-{model}.csv", index=False)


def test_a_hubs_peak_is_drawn_at_its_target_date_under_its_places_name(
    page, admin, sqlite_server, tmp_path
):
    peak, task = np.datetime64("2025-02-08"), Task(admin)
    write_hub(tmp_path, peak)
    sqlite_server.run("dethrone-ci", "submit", task.name, "--hub", str(tmp_path), "old", "new")
    page.set_viewport_size({"width": 1280, "height": 720})
    sign_in(page, f"/verdicts/{task.verdicts[0]['id']}")
    plot = page.locator("[data-plot=forecasts]")
    expect(plot.locator(".chart-title")).to_contain_text("California (06)")
    path = plot.locator(".frame path.dots.observed").get_attribute("d")
    dots = re.findall(r"M(\d+),(\d+)", path)
    across = int(min(dots, key=lambda dot: int(dot[1]))[0]) / SIDE * 100
    start, end = (
        float(plot.get_by_text(month, exact=True).get_attribute("x").removesuffix("%"))
        for month in ("Feb 2025", "Mar 2025")
    )
    assert 1 + 28 * (across - start) / (end - start) == pytest.approx(8, abs=0.5)


def test_back_past_a_refused_reason_says_that_it_was_done(page, opened):
    opened(losses(noise(50, 1, 1)))
    page.get_by_role("link", name="Promote").click()
    for reason in ("   ", "It won."):
        page.get_by_label("Reason").fill(reason)
        with page.expect_navigation():
            page.get_by_role("button", name="Promote").click()
    page.go_back()
    expect(page.get_by_role("heading", name="That was done")).to_be_visible()
