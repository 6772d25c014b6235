"""What a verdict says in words, read from the standalone file, which has the page's markup."""

import math
import re

import pytest
from scipy import stats

from app.dashboard.explaining import OBSTACLES
from app.dashboard.standalone import render_standalone
from app.dashboard.wording import confidence, percent
from tests.support import showcase
from tests.support.pages import Html
from tests.support.showcase import compared


def report(body):
    return Html(render_standalone(*compared(body)))


@pytest.mark.parametrize(
    ("name", "said", "plots"),
    [
        ("series", ["seasonal-v2 beats seasonal-v1", "days went to"], "cumulative forecasts pit"),
        ("sites", ["Blocked", "worst in “west”", "Blocks"], "cumulative forecasts pit"),
        (
            "classifier",
            ["By observed class", "wins were the larger"],
            "roc precision cumulative reliability",
        ),
        ("untimed", ["could be chance", "could hide one"], "cumulative forecasts pit"),
        ("in-sample", ["Needs review", "rows that it learned from"], "cumulative forecasts pit"),
        ("one-row", ["too little data", "No test ran"], "forecasts pit"),
        ("impossible", ["Infinitely worse", "without 1 row of infinite loss"], "cumulative"),
        ("constant", ["5% lower loss", "Gain per row +0.5", "same at every step"], "cumulative"),
        ("identical", ["No difference", "they drew on 10"], "cumulative"),
        ("scalar", ["Needs review", "0.03 better in mean accuracy", "No test ran"], ""),
    ],
)
def test_each_kind_of_verdict_is_explained(name, said, plots):
    answer, scored = compared(showcase.ROUNDS[name]())
    source = render_standalone(answer, scored)
    page, (verdict,) = Html(source), answer.verdicts
    for words in (*said, *(check.title for check in verdict.checks)):
        assert words in page.text
    assert page.values("figure", "data-plot") == plots.split()
    assert verdict.promote or {reason.code for reason in verdict.reasons} <= set(OBSTACLES)
    assert not re.search(r"\b(nan|None|Undefined)\b", source)


def test_a_loss_of_a_fifth_reads_as_one():
    old, new = ([10 + n % 2 for n in range(20)], [12 + 1.2 * (n % 2) for n in range(20)])
    fits = showcase.given("old", "scores", loss=old), showcase.given("new", "scores", loss=new)
    text = report(showcase.duel(None, *fits)).text
    assert "new does worse than old" in text
    assert "20% higher loss" in text
    assert "10.50 → 12.60 (lower is better)" in text


@pytest.mark.parametrize(
    ("gain", "ends", "said"),
    [
        (3, (23, 37), "23% to 37% lower"),
        (-3, (-37, -23), "23% to 37% higher"),
        (0.2, (-5.2, 9.2), "5.2% higher to 9.2% lower"),
    ],
)
def test_the_range_is_in_the_words_of_the_figure(gain, ends, said):
    gains = [gain + 1.5, gain - 1.5] * 10
    interval = stats.ttest_1samp(gains, 0).confidence_interval()
    assert [10 * end for end in interval] == pytest.approx(ends, abs=0.3)
    old = showcase.given("old", "scores", loss=[10] * 20)
    new = showcase.given("new", "scores", loss=[10 - each for each in gains])
    assert f"Likely {said}" in report(showcase.duel(None, old, new, test="paired_t")).text


def test_rounding_never_reaches_100_percent():
    assert [percent(0.99999), percent(1), confidence(0.0001)] == ["99.9%", "100%", "99.99%"]


def test_a_log_score_gain_is_a_ratio_of_probabilities():
    old = showcase.given("old", "scores", log_score=[math.log(0.4)] * 10)
    new = showcase.given("new", "scores", log_score=[math.log(0.5)] * 10)
    assert "25% more probability" in report(showcase.duel(None, old, new)).text


def test_a_loss_that_can_be_negative_gets_no_percentage():
    old, new = (showcase.given(n, "scores", loss=[v] * 10) for n, v in (("a", 0.1), ("b", -2)))
    assert "2.1 better in mean loss" in report(showcase.duel(None, old, new)).text


def test_slices_are_measured_by_their_own_size():
    rows = {
        "y": [0] * 20,
        "time": sorted([*range(10)] * 2),
        "keys": {"site": ["big", "small"] * 10},
    }
    old = showcase.given("old", "point", values=[1000, 1] * 10)
    new = showcase.given("new", "point", values=[900, 0.5] * 10)
    text = report(showcase.duel(rows, old, new)).text
    assert "best in “small” (+50%), worst in “big” (+10%)" in text


def test_the_worst_of_many_slices_is_named_although_it_is_small():
    """By size, the two small sites lie in the middle of the hundred."""
    sites = ["tiny", "little", *(f"site{n}" for n in range(98))]
    rows = {"y": [0] * 400, "time": sorted([*range(4)] * 100), "keys": {"site": sites * 4}}
    old = showcase.given("old", "point", values=[0.01, 0.01, *[1000] * 98] * 4)
    new = showcase.given("new", "point", values=[0.05, 0.001, *range(951, 1049)] * 4)
    text = report(showcase.duel(rows, old, new)).text
    assert "best in “little” (+90%), worst in “tiny” (\N{MINUS SIGN}400%)" in text


def test_untimed_rows_are_told_apart_by_what_was_observed():
    y = [*[0] * 40, *range(1, 61)]
    old = showcase.given("old", "point", values=[each + 2 for each in y])
    errors = [3 if each == 0 else 0 if each > 40 else 1 for each in y]
    new = showcase.given("new", "point", values=[sum(pair) for pair in zip(y, errors, strict=True)])
    text = report(showcase.duel({"y": y}, old, new)).text
    assert "observed value, it is ahead in 3 of 4: best in “41 to 60”, worst in “0”." in text


def test_the_file_needs_nothing_else_and_keeps_text_as_text():
    page = report(showcase.hostile())
    assert showcase.HOSTILE in page.text
    assert not {"script", "img", "link", "a"} & {tag for tag, _ in page.tags}
    assert "site</b>=\N{REPLACEMENT CHARACTER}right to left" in page.text


def test_a_file_holds_every_challengers_verdict_with_the_winner_first():
    answer, scored = compared(showcase.crowd(12))
    page = Html(render_standalone(answer, scored))
    assert page.values("a", "href") == [f"#{each}" for each in page.values("article", "id")]
    assert len(page.values("article", "id")) == 12
    assert re.search(r"(trial-\d+) beats", page.text)[1] == answer.winner
