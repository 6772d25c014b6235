import re

import pytest

from app.dashboard.plots.trial import progress
from tests.support.feeds import LiveTask, batch
from tests.support.pages import send, shown


def looks_linked(page):
    return {href for href in page.values("a", "href") if href.startswith("/verdicts/")}


def test_a_trial_is_followed_from_its_first_prediction_to_its_promotion(api):
    task = LiveTask(api, alerts={"score": {"max": 1}})
    home = f"/tasks/{task.name}"
    known = {"If-None-Match": api.get(home).headers["etag"]}
    task.predict(batch("new", 0.5, 99))
    assert "Outcomes awaited3" in shown(api.get(home, headers=known)).text
    for weeks in ([1], [2, 3]):
        look = task.run(weeks, old=2, new=0.5)["trials"][0]["verdict_id"]
        for address in ("/", home, f"/verdicts/{look}"):
            response = api.get(address)
            assert shown(response).link("/promote") is None
            assert not re.search(r"\b(nan|inf|None)\b", response.text)
    page = shown(api.get(home))
    for said in ("Running", "Let the trial run on", "Time to a decisionabout", "Alert."):
        assert said in page.text
    (trial,) = task.run(range(4, 21), old=2, new=0.5)["trials"]
    latest, page = f"/verdicts/{trial['verdict_id']}", shown(api.get(home))
    assert {href.removesuffix("#main") for href in looks_linked(page)} == {latest}
    assert page.values("figure", "data-plot") == ["trial"]
    assert page.values("progress", "value") == ["1.0"]
    assert len(looks_linked(shown(api.get(home, params={"status": "looks"})))) > 20
    assert shown(api.get(f"/verdicts/{look}")).link(latest)
    assert shown(api.get(latest)).values("figure", "data-plot")[:2] == ["trial", "cumulative"]

    passed = [each["id"] for each in task.verdicts if each["promote"]]
    assert "judged again" in shown(api.get(f"/verdicts/{passed[0]}/promote"), 409).text
    send(api, f"{latest}/promote", reason="It won.")
    text = shown(api.get(home)).text
    assert "Against earlier champions new against old Won Promoted" in text


def test_the_way_to_the_threshold_is_measured_in_logs():
    assert progress(10, 100) == pytest.approx(0.5)
    assert [progress(each, 40) for each in (float("nan"), 0.2, float("inf"))] == [0, 0, 1]


def test_a_look_at_scores_that_came_ready_made_is_shown_as_a_look(admin):
    task = LiveTask(admin)
    for name, losses in (("old", [2, 3, 1]), ("new", [1, 2.5, 1.2])):
        predictions = {"kind": "scores", "loss": losses}
        task.predict({"name": name, "predictions": predictions, "rows": {"time": [1, 2, 3]}})
    look = task.observe({})["trials"][0]["verdict_id"]
    page = shown(admin.get(f"/verdicts/{look}"))
    assert ("Next Let the trial run on" in page.text, page.link("/rounds/")) == (True, None)
