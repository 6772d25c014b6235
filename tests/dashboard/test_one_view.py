"""Reports and pages tell one story about a verdict."""

from xml.etree import ElementTree

import pytest

from app.dashboard import explaining
from app.schemas.results import Fate
from gate import CheckName, ReasonCode, Status
from tests.support import showcase
from tests.support.pages import badges, play, shown
from tests.support.reports import alike_fit, flat, normal_fit, round_body
from tests.support.tasks import first_round, point_fit


def against_old(*challengers, **champion):
    body = round_body(normal_fit("old", 0.3, **champion), *challengers)
    return body | {"policy": {"objective": "crps"}}


def means(old, new):
    fits = showcase.given("old", "scalar", value=old), showcase.given("new", "scalar", value=new)
    return showcase.duel(None, *fits, objective="accuracy")


# The word for each round's first challenger.
ROUNDS = [
    ("wins", against_old(normal_fit("new"))),
    ("passes", against_old(normal_fit("new", 0.8), normal_fit("best"))),
    ("tie", against_old(alike_fit("new"))),
    ("worse", against_old(normal_fit("new", -0.5))),
    ("worse", against_old(normal_fit("new", -0.5, in_sample=True), in_sample=True)),
    ("blocked", against_old(normal_fit("new", sd=0.45))),
    ("blocked", against_old(normal_fit("new", 0.46, sd=0.45))),
    ("review", against_old(normal_fit("new", in_sample=True), in_sample=True)),
    ("review", means(0.81, 0.84)),
]


def test_the_rounds_here_reach_every_status():
    assert {word for word, _ in ROUNDS} == {"wins", *Status}


@pytest.mark.parametrize(("word", "body"), ROUNDS, ids=[word for word, _ in ROUNDS])
def test_a_verdict_has_the_same_status_word_everywhere(admin, word, body):
    answer = play(admin, body)
    address = f"/verdicts/{answer['verdicts'][0]['id']}"
    text, markdown, junit = (
        admin.get(f"/v1{address}/report", params={"format": format}).text
        for format in ("text", "markdown", "junit")
    )
    assert admin.get(f"/v1{address}").json()["status"] == word.replace("wins", "passes")
    assert (answer["winner"] == "new") == (word == "wins")
    assert f"\nStatus: {word}\n" in text
    assert f"\nStatus: **{word}**\n" in markdown
    assert f"\nStatus: {word}\n" in "".join(ElementTree.fromstring(junit).itertext())
    label = badges(admin.get(address))[0]
    assert label.split()[-1].lower() == word
    assert badges(admin.get(f"/rounds/{answer['id']}"))[-1] == label
    assert badges(admin.get(f"/tasks/{answer['task']}"))[-1] == label


def test_a_round_has_the_same_order_and_caveats_in_its_report_and_on_its_page(admin):
    fits = normal_fit("poor", -0.5), normal_fit("a", sd=0.3), normal_fit("b", sd=0.45)
    answer = play(admin, against_old(*fits, normal_fit("best")))
    report = flat(admin.get(f"/v1/tasks/{answer['task']}/rounds/{answer['id']}/report").text)
    page = shown(admin.get(f"/rounds/{answer['id']}"))
    names = {f"/verdicts/{each['id']}": each["challenger"] for each in answer["verdicts"]}
    order = [names[href] for href in page.values("a", "href") if href in names]
    assert order == ["best", "b", "a", "poor"]
    places = [report.index(each) for each in ("wins best", "blocked b", "blocked a", "worse poor")]
    assert places == sorted(places)
    for text in (report, page.text):
        assert "intervals of 'a' / 'b' cover only" in text


def test_pages_say_what_became_of_a_verdict_and_only_one_that_waits_offers_promotion(
    admin, own_task
):
    def fate(verdict):
        response = admin.get(f"/verdicts/{verdict['id']}")
        page, label = shown(response), badges(response)[1]
        assert label in shown(admin.get(f"/tasks/{own_task.name}")).text
        offers = page.link("/promote") is not None, "can be promoted" in page.text
        assert offers == (label == "Ready to promote",) * 2
        return label

    second, best = own_task.play(first_round(point_fit("v2", 1), point_fit("v3", 0.5)))["verdicts"]
    assert (fate(second), fate(best)) == ("Ready to promote", "Ready to promote")
    own_task.promote(best)
    assert (fate(second), fate(best)) == ("Not promoted, and now stale", "Promoted")
    own_task.roll_back("v3")
    assert fate(best) == "Rolled back"
    (refused,) = own_task.play(first_round(point_fit("v4", 3)))["verdicts"]
    own_task.post("/promotions", {"fit": "v4", "reason": "Cheaper.", "expected_champion": "v1"})
    assert fate(refused) == "Overridden"


def test_pages_have_words_for_everything_that_the_service_can_say():
    assert set(explaining.HEADLINES) == {"wins", *Status}
    assert set(explaining.FATES) == set(Fate)
    assert set(explaining.QUESTIONS) == set(CheckName)
    assert set(explaining.ASSURANCES) == set(CheckName) - {CheckName.POWER, CheckName.DRIVERS}
    assert set(explaining.OBSTACLES) == set(ReasonCode) - {ReasonCode.BETTER, ReasonCode.NO_WORSE}
