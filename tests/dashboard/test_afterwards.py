"""A page that is read after the champion has changed agrees with what happened."""

import re

import numpy as np

from app.services.browsing import TASKS_SHOWN
from tests.support import showcase
from tests.support.feeds import LiveTask
from tests.support.pages import badges, play, send, shown
from tests.support.reports import flat
from tests.support.tasks import Task, answered, first_round, observations, point_fit


def page_and_report(client, verdict_id):
    report = client.get(f"/v1/verdicts/{verdict_id}/report").text
    return shown(client.get(f"/verdicts/{verdict_id}")).text, flat(report)


def test_the_looks_of_trials_that_a_promotion_ended(admin):
    task = LiveTask(admin, min_steps=18)
    task.run(range(1, 21), old=2, new=0.5, same=2)
    looks = {n: [v for v in task.verdicts if v["challenger"] == n] for n in ("new", "same")}
    earlier, *_, latest = (each for each in looks["new"] if each["promote"])
    short = next(each for each in looks["new"] if each["status"] == "blocked")
    response = admin.get(f"/verdicts/{short['id']}")
    assert badges(response)[0] == "Short of evidence"
    assert "Next Go by the trial's latest look." in shown(response).text
    answered(task.promote(latest), 201)
    for look in (earlier, short):
        for text in page_and_report(admin, look["id"]):
            assert "Nothing is left to do: 'new' has since become the champion." in text
            assert not re.search("Not promoted|later look can|run on", text)
    for text in page_and_report(admin, looks["same"][-1]["id"]):
        assert "This trial ended when the champion changed." in text
        assert not re.search("Keep 'old'|run on", text)


def test_a_stopped_trial_is_not_left_to_run_on(admin):
    task = LiveTask(admin)
    task.run([1, 2], old=2, new=0.5)
    task.run([3], old=2)
    (trial,) = task.trials
    assert trial["state"] == "stopped"
    assert "Next The challenger did not predict" in page_and_report(admin, trial["verdict_id"])[0]


def test_a_refusal_does_not_keep_a_champion_that_was_replaced(admin, own_task):
    fits = point_fit("v2", 1), point_fit("tied", 2.001), point_fit("poor", 3)
    won, *refused = own_task.play(first_round(*fits))["verdicts"]
    own_task.promote(won)
    assert own_task.ledger[-1]["reason"].endswith("and was promoted.")
    for verdict in refused:
        for text in page_and_report(admin, verdict["id"]):
            assert "judge it against the champion, 'v2'." in text
            assert not re.search("Keep 'v1'|which stays", text)
    own_task.roll_back("v2")
    assert "v1, which stays." in page_and_report(admin, refused[1]["id"])[0]


def test_a_rounds_headline_follows_an_override_and_a_rollback(admin, own_task):
    answer = own_task.play(first_round(point_fit("v2", 3), point_fit("v3", 4)))
    verdict, home = f"/verdicts/{answer['verdicts'][0]['id']}", f"/rounds/{answer['id']}"
    send(admin, shown(admin.get(verdict)).link("/override"), reason="It is cheaper.")
    assert "Overridden v2 replaced v1 by override." in shown(admin.get(home)).text
    report = flat(admin.get(f"{own_task.path}{home}/report").text)
    assert "neither challenger passed. Then 'v2' became the champion by override." in report

    answer = Task(admin).play()
    home, form = f"/rounds/{answer['id']}", f"/verdicts/{answer['verdicts'][0]['id']}/promote"
    assert badges(admin.get(home))[0] == "Has a winner"
    send(admin, form, reason="It won.")
    undo = {"reason": "It misbehaves.", "expected_champion": "v2"}
    answered(admin.post(f"/v1/tasks/{answer['task']}/rollbacks", json=undo), 201)
    assert "Rolled back v2 replaced v1, and was rolled back." in shown(admin.get(home)).text
    done = shown(admin.get(form)).text
    assert ("That was done, and then rolled back" in done, "It misbehaves." in done) == (True, True)


def test_a_blocked_round_names_the_harmed_slice(admin):
    body = showcase.harmed_segment()
    answer = play(admin, body | {"policy": body["policy"] | {"guard_slices": ["segment"]}})
    assert answer["verdicts"][0]["status"] == "blocked"
    assert "segment=new users: accuracy fell" in shown(admin.get(f"/rounds/{answer['id']}")).text


def test_the_submitter_gets_no_form_and_keeps_a_reason_that_was_sent(sqlite_server, admin):
    task = Task(admin, require_approval=True)
    verdict = task.play()["verdicts"][0]["id"]
    for text in page_and_report(admin, verdict):
        assert "A promoter other than its submitter can promote it." in text
    form = f"/verdicts/{verdict}/promote"
    refusal = shown(admin.get(form), 403)
    assert ("another promoter must" in refusal.text, refusal.hidden) == (True, {})
    fields = shown(admin.get(shown(admin.get(f"/tasks/{task.name}")).link("/override"))).hidden
    assert (
        "My grounds." in shown(admin.post(form, data=fields | {"reason": "My grounds."}), 403).text
    )
    with sqlite_server.client(sqlite_server.new_token("promoter")) as other:
        assert send(other, form, reason="Agreed.").status_code == 303


def test_a_pass_that_was_later_blocked_sorts_with_the_idle(server, api):
    lapsed, waits = (Task(api, guard_slices=["site"]) for _ in range(2))
    for task in (lapsed, waits):
        assert task.play(by_site(100, harm=1))["winner"]
    assert lapsed.play(by_site(300, harm=2.6))["verdicts"][0]["status"] == "blocked"
    idle = [f"a{lapsed.name}-{n:02}" for n in range(TASKS_SHOWN)]
    for name in idle:
        answered(api.post("/v1/tasks", json={"name": name}), 201)
    with server.client(server.new_token("reader", [*idle, lapsed.name, waits.name])) as reader:
        first = shown(reader.get("/"))
        assert (waits.name in first.text, first.link(f"/tasks/{lapsed.name}")) == (True, None)
        assert reader.get("/", params={"page": 99}).headers["location"] == "/?page=2"


def by_site(start, harm):
    """v3 misses by `harm` at one site of five, by 1 at the others, and v1 by 2 everywhere."""
    rows = observations(100, start)
    site = np.arange(100) % 5
    good, bad = (point_fit("v3", error, rows) for error in (1, harm))
    values = np.where(site == 0, bad["predictions"]["values"], good["predictions"]["values"])
    good["predictions"]["values"] = values.tolist()
    dataset = rows | {"keys": {"site": site.tolist()}}
    return {"dataset": dataset, "champion": point_fit("v1", 2, rows), "challengers": [good]}
