"""What becomes of a verdict, as every route that shows one tells it."""

from tests.support.tasks import answered, first_round, point_fit


def fates(task, played):
    listed = [each["fate"] for each in task.verdicts]
    in_round = task.get(f"/rounds/{played['id']}").json()["verdicts"]
    alone = [task.api.get(f"/v1/verdicts/{each['id']}").json() for each in in_round]
    assert listed == [each["fate"] for each in in_round] == [each["fate"] for each in alone]
    return listed


def three(task):
    return task.play(first_round(point_fit("best", 1), point_fit("good", 1.5), point_fit("bad", 3)))


def test_a_winner_waits_is_promoted_and_is_rolled_back(task):
    played = three(task)
    assert [each["status"] for each in played["verdicts"]] == ["passes", "passes", "worse"]
    assert fates(task, played) == ["waiting", "waiting", None]
    answered(task.promote(played["verdicts"][0]), 201)
    assert fates(task, played) == ["promoted", "stale", None]
    answered(task.roll_back("best"), 201)
    assert fates(task, played) == ["rolled_back", "stale", None]


def test_a_refusal_is_overridden(task):
    played = three(task)
    override = {"fit": "bad", "reason": "Cheaper to run.", "expected_champion": "v1"}
    answered(task.post("/promotions", override), 201)
    assert fates(task, played) == ["stale", "stale", "overridden"]


def test_a_poller_hears_of_a_new_fate_only_on_pages_that_hold_it(task):
    played = three(task)
    page = task.api.get("/v1/verdicts", params={"task": task.name})

    def poll(**params):
        headers = {"If-None-Match": page.headers["etag"]}
        params |= {"task": task.name}
        return task.api.get("/v1/verdicts", params=params, headers=headers).status_code

    assert (poll(), poll(after=page.json()["next"])) == (304, 304)
    task.patch(alpha=0.01)
    assert (poll(), poll(after=page.json()["next"])) == (200, 304)
    assert fates(task, played) == ["stale", "stale", None]
