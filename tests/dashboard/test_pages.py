import csv
import io
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import make_url

from tests.support import showcase
from tests.support.pages import play, shown
from tests.support.tasks import Task, first_round, point_fit, problem


def verdict_links(page):
    return [
        href[-28:]
        for href in page.values("a", "href")
        if href.startswith("/verdicts/") and "#" not in href
    ]


def test_history_is_paged_newest_first_and_filtered(api, task):
    fits = [point_fit(f"café{n}", 1 + n / 100 if n % 2 else 3 + n / 100) for n in range(30)]
    ids = [verdict["id"] for verdict in task.play(first_round(*fits))["verdicts"]][::-1]
    home = f"/tasks/{task.name}"
    first = shown(api.get(home))
    second = shown(api.get(first.link("before=")))
    assert (verdict_links(first), verdict_links(second)) == (ids[:25], ids[25:])
    assert "Older verdicts" not in second.text
    third = shown(
        api.get(home, params={"before": int(first.link("before=").split("=")[1].split("#")[0]) - 2})
    )
    assert verdict_links(shown(api.get(third.link("before=")))) == ids[2:27]
    assert ("Newer verdicts" in second.text, "Newer verdicts" in first.text) == (True, False)
    assert verdict_links(shown(api.get(home, params={"status": "passes"}))) == ids[::2]
    assert verdict_links(shown(api.get(home, params={"status": "worse"}))) == ids[1::2]
    assert verdict_links(shown(api.get(home, params={"challenger": "É2"}))) == [*ids[:10], ids[27]]
    assert "No verdict matches" in shown(api.get(home, params={"status": "tie"})).text


def test_the_list_of_tasks_shows_the_latest_rounds_winner(admin, own_task):
    winner, _ = own_task.play(first_round(point_fit("v2", 1), point_fit("v3", 3)))["verdicts"]
    assert winner["id"] in verdict_links(shown(admin.get("/", params={"search": own_task.name})))


def test_the_history_says_which_wins_can_still_be_promoted(admin, own_task):
    def counts():
        text = shown(admin.get(f"/tasks/{own_task.name}")).text
        return [text.count(words) for words in ("Ready to promote", "Promoted", "now stale")]

    first, _ = own_task.play(first_round(point_fit("v2", 1), point_fit("v3", 0.5)))["verdicts"]
    assert counts() == [2, 0, 0]
    own_task.promote(first)
    assert counts() == [0, 1, 1]


def test_a_gain_on_the_log_scale_says_so_even_after_the_policy_has_changed(admin):
    task = Task(admin, scale="log")
    dataset = {"y": list(range(40)), "time": list(range(40))}
    old, new = point_fit("v1", 2, dataset), point_fit("v2", 1, dataset)
    answer = task.play({"dataset": dataset, "champion": old, "challengers": [new]})
    verdict = f"/verdicts/{answer['verdicts'][0]['id']}"
    assert "error on the log scale" in shown(admin.get(f"{verdict}/promote")).text
    task.patch(scale="natural")
    for path in (verdict, f"/rounds/{answer['id']}", f"/tasks/{task.name}"):
        assert "lower absolute error on the log scale" in shown(admin.get(path)).text


def test_a_round_says_what_blocked_a_challenger(admin):
    text = shown(admin.get(f"/rounds/{play(admin, showcase.sites())['id']}")).text
    assert "(CRPS). It is clearly worse in a guarded part of the data." in text


def test_the_etag_moves_with_verdicts_the_ledger_and_the_policy(admin, own_task):
    home, other = f"/tasks/{own_task.name}", Task(admin)
    verdict = own_task.play()["verdicts"][0]
    for change, status in (
        (other.play, 304),
        (lambda: own_task.play(first_round(point_fit("v3", 3))), 200),
        (lambda: own_task.promote(verdict), 200),
        (lambda: own_task.patch(alpha=0.01), 200),
    ):
        known = {"If-None-Match": admin.get(home).headers["etag"]}
        change()
        assert admin.get(home, headers=known).status_code == status


def test_the_ledger_pages_and_its_csv_holds_no_formula(admin, own_task):
    own_task.play()
    for n in range(22):
        old, new = ("v1", "v2") if n % 2 == 0 else ("v2", "v1")
        own_task.post("/promotions", {"fit": new, "reason": f"=SUM({n})", "expected_champion": old})
    page = shown(admin.get(f"/tasks/{own_task.name}"))
    older = shown(admin.get(page.link("entries_before")))
    assert (page.text.count("=SUM("), older.text.count("=SUM(")) == (20, 2)
    rows = list(csv.DictReader(io.StringIO(admin.get(page.link("ledger.csv")).text)))
    assert [row["hash"] for row in rows] == [entry["hash"] for entry in own_task.ledger]
    assert rows[1]["reason"] == "'=SUM(0)"


def test_a_verdicts_rows_can_be_downloaded(admin, own_task):
    verdict = own_task.play(first_round(point_fit("v2", 1), point_fit("v3", 3)))["verdicts"][1]
    address = shown(admin.get(f"/verdicts/{verdict['id']}")).link("rows.csv")
    gains = [float(row["delta"]) for row in csv.DictReader(io.StringIO(admin.get(address).text))]
    assert sum(gains) / 40 == pytest.approx(verdict["delta"])


def test_plots_use_the_rows_that_the_whole_round_shared(admin):
    short = point_fit("v3", 1.5, {"y": first_round()["dataset"]["y"][:36]})
    short["rows"] = {"time": list(range(36))}
    answer = Task(admin, common_rows=True).play(first_round(point_fit("v2", 1), short))
    assert "36 of 36" in shown(admin.get(f"/verdicts/{answer['verdicts'][0]['id']}")).text


def test_a_limited_token_sees_no_other_task(sqlite_server, admin, own_task):
    other = Task(admin)
    answer = other.play()
    verdict = f"/verdicts/{answer['verdicts'][0]['id']}"
    with sqlite_server.client(sqlite_server.new_token("admin", [own_task.name])) as limited:
        listed = shown(limited.get("/")).text
        assert (own_task.name in listed, other.name in listed) == (True, False)
        for path in (
            verdict,
            f"{verdict}/rows.csv",
            f"{verdict}/promote",
            f"/rounds/{answer['id']}",
        ):
            assert other.name not in shown(limited.get(path), 404).text
        for path in ("", "/ledger.csv", "/override?seen=0", "/rollback?seen=0"):
            shown(limited.get(f"/tasks/{other.name}{path}"), 403)


def test_users_text_stays_text_on_every_page(admin):
    answer = play(admin, showcase.hostile() | {"ci_run_url": "javascript:alert(4)"})
    home, verdict = f"/tasks/{answer['task']}", f"/verdicts/{answer['verdicts'][0]['id']}"
    override = shown(admin.get(verdict)).link("/override")
    assert showcase.HOSTILE in shown(admin.get(verdict)).text
    filtered = f"{home}?challenger={showcase.HOSTILE}"
    for path in ("/", home, filtered, verdict, f"/rounds/{answer['id']}", override):
        response = admin.get(path)
        page = shown(response)
        assert "unsafe" not in response.headers["content-security-policy"]
        assert "default-src 'none'" in response.headers["content-security-policy"]
        for tag, attributes in page.tags:
            assert tag not in ("img", "style")
            assert tag != "script" or attributes["src"].startswith("/static/")
            assert not any(name == "style" or name.startswith("on") for name in attributes)
            assert attributes.get("href", "/")[0] in "/#"


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/verdicts/nothing", 404),
        ("/rounds/nothing", 404),
        ("/tasks/nothing", 404),
        ("/tasks/%00", 422),
        ("/tasks/nothing?before=soon", 422),
        ("/tasks/nothing?status=maybe", 422),
    ],
)
def test_a_pages_error_is_a_page(admin, path, status):
    text = shown(admin.get(path), status).text
    assert f"Error {status}" in text
    assert "should" not in text


def test_a_crash_is_a_page_too(admin, own_task, sqlite_server):
    answer = own_task.play()
    with closing(sqlite3.connect(make_url(sqlite_server.database_url).database)) as connection:
        rewrite = "UPDATE rounds SET document = substr(document, 2) WHERE id = ?"
        with connection:
            connection.execute(rewrite, [answer["id"]])
        try:
            assert (
                "its log has the details" in shown(admin.get(f"/rounds/{answer['id']}"), 500).text
            )
        finally:
            with connection:
                connection.execute(
                    rewrite.replace("substr(document, 2)", "'{' || document"), [answer["id"]]
                )


def test_the_api_keeps_its_problem_documents_and_its_reference(admin, sqlite_server):
    browser = {"Accept": "text/html"}
    shown(admin.get("/nowhere", headers=browser), 404)
    problem(admin.get("/v1/nowhere", headers=browser), 404, "not_found")
    problem(admin.get("/v1/verdicts/nothing", headers=browser), 404, "verdict_not_found")
    paths = admin.get("/openapi.json").json()["paths"]
    assert not [p for p in paths if p == "/" or p.startswith(("/tasks", "/verdicts", "/sign"))]
    with sqlite_server.client("a-wrong-guess") as stranger:
        shown(stranger.get("/"), 401)
