"""What waits for a person, and what became of it."""

import re
import secrets

from app.services.browsing import TASKS_SHOWN
from app.services.opening import open_database
from app.services.verify import verify_database
from app.settings import Settings
from tests.support.feeds import LiveTask
from tests.support.pages import badges, send, shown
from tests.support.reports import flat
from tests.support.tasks import Task, answered, first_round, observations, point_fit, problem


def listed(page):
    return [href[7:] for href in page.values("a", "href") if href.startswith("/tasks/")]


def test_a_winner_waits_in_sight_after_many_losers(api, task):
    winner = task.play()["verdicts"][0]
    task.play(first_round(*(point_fit(f"poor{n}", 3 + n / 100) for n in range(26))))
    front = shown(api.get("/", params={"search": task.name.upper()}))
    assert "Waiting for a person" in front.text
    assert front.link(winner["id"])
    assert shown(api.get(f"/tasks/{task.name}")).link(winner["id"])
    task.promote(winner)
    assert "Nothing is waiting" in shown(api.get("/", params={"search": task.name})).text
    assert "Waiting for a promoter" not in shown(api.get(f"/tasks/{task.name}")).text


def test_tasks_that_need_a_person_come_first_and_the_rest_are_paged(server, api):
    idle = [f"a-{secrets.token_hex(4)}" for _ in range(21)]
    for name in idle:
        answered(api.post("/v1/tasks", json={"name": name}), 201)
    waits, stale, review = Task(api), Task(api), Task(api)
    won, alerted = LiveTask(api), LiveTask(api, alerts={"score": {"max": 1}})
    for task in (waits, stale):
        task.play()
    stale.patch(alpha=0.01)
    fits = point_fit("v1", 2, in_sample=True), point_fit("v2", 1, in_sample=True)
    review.play(first_round(fits[1]) | {"champion": fits[0]})
    assert won.run(range(1, 21), old=2, new=0.5)["trials"][0]["state"] == "won"
    alerted.run([1], old=2)
    names = [*idle, *(each.name for each in (waits, stale, review, won, alerted))]
    with server.client(server.new_token("reader", names)) as reader:
        first = shown(reader.get("/"))
        second = shown(reader.get(first.link("page=2")))
        assert listed(shown(reader.get(second.link("page=1")))) == listed(first)
        urgent = [*sorted([waits.name, won.name]), alerted.name, review.name]
        assert listed(first) + listed(second) == [*urgent, *sorted(idle), stale.name]
        assert first.text.index(review.name) < first.text.index("Nothing is waiting")

        def asked(**params):
            page = answered(reader.get("/v1/tasks", params=params), 200)
            return [each["name"] for each in page["items"]], page["next"]

        head, cursor = asked(limit=20)
        assert head + asked(limit=20, after=cursor)[0] == asked()[0] == sorted(names)
        assert asked(search=idle[0][1:].upper())[0] == idle[:1]


def test_an_override_links_to_its_verdict_however_often_and_the_ledger_verifies(server, api, task):
    (refused,) = task.play(first_round(point_fit("v2", 3)))["verdicts"]
    home = f"/verdicts/{refused['id']}"
    for turn in range(2):
        send(api, shown(api.get(home)).link("/override"), reason="It is cheaper.")
        assert task.ledger[-1]["verdict_id"] == refused["id"]
        assert "v2 replaced v1 by override." in shown(api.get(home)).text
        assert badges(api.get(f"/tasks/{task.name}"))[-1] == "Overridden"
        problem(task.promote(refused), 409, "verdict_refused")
        task.roll_back("v2", f"Turn {turn}.")
        assert api.get(f"/v1{home}").json()["fate"] == "rolled_back"
    other = {"fit": "v3", "verdict_id": refused["id"], "reason": "x", "expected_champion": "v1"}
    task.play(first_round(point_fit("v3", 4)))
    problem(task.post("/promotions", other), 422, "invalid_request")
    with open_database(Settings(database_url=server.database_url)) as database:
        assert verify_database(database).problems == ()


def test_only_a_waiting_verdicts_reports_offer_a_promotion(admin, own_task):
    answer = own_task.play(first_round(point_fit("v2", 1), point_fit("v3", 0.5)))
    second, best = (f"/v1/verdicts/{each['id']}/report" for each in answer["verdicts"])
    whole = f"{own_task.path}/rounds/{answer['id']}/report"
    assert all("can be promoted" in flat(admin.get(each).text) for each in (second, best, whole))
    own_task.promote(answer["verdicts"][1])
    own_task.roll_back("v3")
    for address, said in ((second, "now stale"), (best, "rolled back"), (whole, "rolled back")):
        for format in ("text", "markdown", "junit"):
            report = flat(admin.get(address, params={"format": format}).text)
            assert (said in report, "can be promoted" in report) == (True, False)


def test_the_champion_at_a_moment_is_found_by_the_ledgers_own_time(admin, own_task):
    own_task.promote(own_task.play()["verdicts"][0])
    second = own_task.ledger[-1]["created_at"][:19]
    for at, said in (
        (second, "the champion was v2"),
        ("2001-01-01T00:00", "no champion yet"),
        ("last week", "not a date and time"),
    ):
        text = shown(admin.get(f"/tasks/{own_task.name}", params={"at": at})).text
        assert said in text
        assert f"{second[11:]} UTC" in text


def test_no_worse_never_reads_as_a_win_and_the_task_sums_its_drift(admin):
    task, deltas = Task(admin, margin="20%", objective="absolute_error"), []
    for name, error in (("v2", 2.05), ("v3", 2.1)):
        body = first_round(point_fit(name, error), point_fit(f"poor-{name}", 4))
        answer = task.play(body if name == "v2" else body | {"champion": None})
        verdict = answer["verdicts"][0]
        pages = [admin.get(f"/verdicts/{verdict['id']}"), admin.get(f"/rounds/{answer['id']}")]
        report = admin.get(f"{task.path}/rounds/{answer['id']}/report").text
        for text in (*(shown(each).text for each in pages), flat(report)):
            assert "is no worse than" in text
            assert not re.search(r"\b(beats|wins(?! on most))\b", text.replace("'s wins", ""))
        answered(task.promote(verdict), 201)
        deltas.append(verdict["delta"])
    home = f"/tasks/{task.name}"
    assert f"Together they lost {-sum(deltas):.3g} in" in shown(admin.get(home)).text
    task.roll_back("v3")
    assert f"no worse. It lost {-deltas[0]:.3g} in" in shown(admin.get(home)).text


def test_a_champion_that_stays_is_shown_at_its_rank(admin):
    task = Task(admin, min_effect=5)
    answer = task.play(first_round(point_fit("v2", 3), point_fit("v3", 1)))
    text = shown(admin.get(f"/rounds/{answer['id']}")).text
    assert "No challenger replaces v1, though it ranks 2 of 3." in text
    assert re.findall(r"v\d", text.partition("Comparison table")[2])[:3] == ["v3", "v1", "v2"]
    report = admin.get(f"{task.path}/rounds/{answer['id']}/report").text
    assert report.startswith("'v1' stays, though it ranks 2 of 3")


def test_whoever_needs_approval_is_offered_no_promotion(sqlite_server, admin):
    home = f"/verdicts/{Task(admin, require_approval=True).play()['verdicts'][0]['id']}"
    assert shown(admin.get(home)).link("/promote") is None
    with sqlite_server.client(sqlite_server.new_token("promoter")) as other:
        assert shown(other.get(home)).link("/promote")


def test_winners_that_have_since_lost_do_not_push_one_that_waits_off_the_first_page(server, api):
    *lapsed, waits = sorted((Task(api) for _ in range(TASKS_SHOWN + 1)), key=lambda t: t.name)
    later = observations(start=100)
    fits = {"champion": point_fit("v1", 2, later), "challengers": [point_fit("v2", 3, later)]}
    waits.play()
    for task in lapsed:
        task.play()
        task.play({"dataset": later} | fits)
    with server.client(server.new_token("reader", [t.name for t in (*lapsed, waits)])) as reader:
        assert listed(shown(reader.get("/")))[0] == waits.name
