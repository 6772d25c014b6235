import re
import subprocess

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support import showcase
from tests.support.browser import VIOLATIONS, check_usable, confirm, sign_in
from tests.support.feeds import LiveTask
from tests.support.pages import play
from tests.support.server import ADMIN_TOKEN, Server
from tests.support.tasks import Task, first_round, observations, point_fit


def tab_to(page, text):
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == text:
            return
    pytest.fail(f"The keyboard does not reach '{text}'")


def test_a_verdict_arrives_live_and_is_promoted_and_rolled_back(page, own_task):
    sign_in(page, f"/tasks/{own_task.name}")
    page.get_by_label("Challenger", exact=True).fill("half typed")
    with page.expect_response(lambda answer: answer.status == 304):
        expect(page.get_by_text("No verdicts yet")).to_be_visible()
    own_task.play()
    arrived = page.get_by_role("link", name="v2")
    expect(arrived).to_be_visible()
    expect(page.get_by_label("Challenger", exact=True)).to_have_value("half typed")
    arrived.focus()
    own_task.play(first_round(point_fit("v3", 3)))
    expect(page.get_by_role("link", name="v3")).to_be_visible()
    expect(arrived).to_be_focused()

    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("v2 beats v1 and passes every check.")
    tab_to(page, "Promote…")
    page.keyboard.press("Enter")
    page.get_by_label("Reason").wait_for()
    tab_to(page, own_task.name)
    page.keyboard.press("Tab")
    page.keyboard.type("It halves the error.")
    tab_to(page, "Promote")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Done: v2 was promoted over v1")).to_be_visible()
    assert own_task.champion == "v2"

    page.get_by_role("link", name="Roll back to v1").click()
    confirm(page, "Roll back", "It is too slow.")
    expect(page.get_by_text("Done: v2 was rolled back to v1")).to_be_visible()
    assert [each["reason"] for each in own_task.ledger[1:]] == [
        "It halves the error.",
        "It is too slow.",
    ]


def test_a_stale_page_changes_nothing_and_says_why(page, own_task):
    mine, theirs = own_task.play(first_round(point_fit("v2", 1), point_fit("v3", 0.5)))["verdicts"]
    sign_in(page, f"/verdicts/{mine['id']}")
    page.get_by_role("link", name="Promote").click()
    page.get_by_label("Reason").wait_for()
    check_usable(page)
    own_task.promote(theirs)
    confirm(page, "Promote", "It is better.")
    expect(page.locator("h1")).to_have_text("Nothing changed")
    expect(page.get_by_text("v3 was promoted over v1")).to_be_visible()
    assert own_task.champion == "v3"
    check_usable(page)


def test_a_verdict_opens_from_the_list_of_tasks_and_from_another_site(
    page, own_task, sqlite_server, tmp_path
):
    verdict = own_task.play()["verdicts"][0]
    sign_in(page, "/")
    page.get_by_label("Find a task").fill(own_task.name[3:].upper())
    page.keyboard.press("Enter")
    page.wait_for_url("**/?search=*")
    page.locator(f"[href$={verdict['id']}]").click()
    expect(page.locator("h1")).to_contain_text("v2 beats v1")
    request = tmp_path / "pull-request.html"
    request.write_text(f'<a href="{sqlite_server.url}/verdicts/{verdict["id"]}">Details</a>')
    page.goto(request.as_uri())
    page.get_by_text("Details").click()
    expect(page.locator("h1")).to_contain_text("v2 beats v1")


def test_the_accessibility_check_can_fail(page):
    page.goto("/sign-in")
    page.evaluate("document.querySelector('h1').style.color = '#eee'")
    page.evaluate(Axe().axe_script)
    assert [each.partition(":")[0] for each in page.evaluate(VIOLATIONS)] == ["color-contrast"]


def test_a_live_page_says_when_its_sign_in_has_ended(page, own_task):
    sign_in(page, f"/tasks/{own_task.name}")
    page.context.clear_cookies()
    expect(page.get_by_role("status")).to_contain_text("Signed out")


def test_every_page_is_accessible_in_both_schemes_and_on_a_phone(page, admin):
    page.goto("/sign-in")
    check_usable(page)
    answer = play(admin, showcase.hostile())
    home, verdict = f"/tasks/{answer['task']}", answer["verdicts"][0]
    change = {"fit": verdict["challenger"], "expected_champion": verdict["champion"]}
    entry = admin.post(f"/v1{home}/promotions", json=change | {"reason": showcase.LONG}).json()
    live = LiveTask(admin, alerts={"score": {"max": 1}})
    look = live.run(range(1, 7), old=2, new=1.9)["trials"][0]["verdict_id"]
    sign_in(page, "/")
    for path in (
        f"/tasks/{live.name}",
        f"/verdicts/{look}",
        "/",
        home,
        f"{home}/rollback?seen={entry['position']}",
        f"{home}/override?seen={entry['position']}",
        f"{home}/override?seen={entry['position']}&verdict={verdict['id']}",
        f"/rounds/{answer['id']}",
        f"/verdicts/{verdict['id']}",
        f"/verdicts/{play(admin, showcase.classifier())['verdicts'][0]['id']}",
        "/?search=nothing+has+this+name",
        "/nowhere",
    ):
        page.goto(path)
        check_usable(page)


def test_the_standalone_file_is_styled_and_accessible(page, sqlite_server, tmp_path):
    lines = {"observed": "y", "old": "prediction", "new": "prediction", "other": "prediction"}
    for error, (name, column) in enumerate(lines.items()):
        rows = "".join(f"{time},{time + error * (1 + time % 3)}\n" for time in range(20))
        (tmp_path / f"{name}.csv").write_text(f"time,{column}\n{rows}")
    files = ("--observed", *(f"{name}.csv" for name in lines))
    done = sqlite_server.run("dethrone", "compare", *files, "--format", "html", cwd=tmp_path)
    (tmp_path / "report.html").write_text(done.stdout)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text("No challenger replaces old.")
    expect(page.locator(".card").first).to_have_css("border-radius", "12px")
    page.get_by_role("link", name="other").click()
    expect(page.get_by_role("heading", name="other does worse than old")).to_be_visible()
    check_usable(page)


def test_a_live_update_leaves_the_row_being_read_where_it_is(page, own_task):
    own_task.play(first_round(*(point_fit(f"old{n}", 3 + n / 100) for n in range(12))))
    page.set_viewport_size({"width": 320, "height": 640})
    sign_in(page, f"/tasks/{own_task.name}")
    row = page.get_by_role("link", name="old5", exact=True)
    row.evaluate("(link) => link.scrollIntoView({ block: 'center' })")
    before = row.bounding_box()["y"]
    own_task.play(first_round(*(point_fit(f"new{n}", 1 + n / 100) for n in range(6))))
    expect(page.get_by_role("link", name="new5")).to_be_attached()
    assert row.bounding_box()["y"] == pytest.approx(before, abs=1)


def test_a_reason_outlives_its_session_and_back_says_that_it_was_done(page, own_task):
    sign_in(page, f"/verdicts/{own_task.play()['verdicts'][0]['id']}/promote")
    page.context.clear_cookies()
    confirm(page, "Promote", "It halves the error.")
    expect(page.get_by_text("Nothing changed")).to_be_visible()
    page.get_by_label("Token").fill(ADMIN_TOKEN)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Back to the confirmation").click()
    expect(page.locator("h1")).to_have_text("Promote v2?")
    assert own_task.champion == "v1"
    page.get_by_role("button", name="Promote").click()
    expect(page.get_by_text("Done: v2 was promoted")).to_be_visible()
    assert own_task.ledger[-1]["reason"] == "It halves the error."

    page.get_by_role("link", name="Roll back to v1").click()
    confirm(page, "Roll back", "It is too slow.")
    expect(page.get_by_text("Done: v2 was rolled back")).to_be_visible()
    page.go_back()
    expect(page.locator("h1")).to_have_text("That was done")


def test_a_winner_waits_in_sight_and_is_found_by_its_tasks_champion(page, admin):
    task, other = Task(admin), Task(admin)
    other.play()
    champion = point_fit(f"Élan-{task.name[:4:-1]}", 2)
    winner = task.play(first_round() | {"champion": champion})["verdicts"][0]
    losers = (point_fit(f"Poor{n}", 3 + n / 100) for n in range(26))
    task.play(first_round(*losers) | {"champion": None})
    sign_in(page, "/")
    page.get_by_label("Find a task").fill(champion["name"].swapcase())
    page.keyboard.press("Enter")
    page.wait_for_url("**/?search=*")
    expect(page.locator("li.task-line")).to_have_count(1)
    expect(page.locator(".urgent")).to_contain_text("v2 Challenger wins")
    page.get_by_role("link", name=task.name).click()
    expect(page.locator(f".waiting [href*={winner['id']}]")).to_be_in_viewport()

    listed = page.locator("li.verdict-line")
    for link, count in (("Older verdicts", 2), ("Newer verdicts", 25)):
        page.get_by_role("link", name=link).click()
        expect(listed).to_have_count(count)
    for status, part, count in (("Any", "OOR2", 7), ("Passes", "", 1), ("Tie", "", 0)):
        page.get_by_label("Status").select_option(label=status)
        page.get_by_label("Challenger", exact=True).fill(part)
        page.get_by_role("button", name="Filter").click()
        expect(listed).to_have_count(count)


def test_only_a_waiting_verdict_offers_a_promotion_and_each_says_what_became_of_it(page, own_task):
    fits = point_fit("v2", 1), point_fit("v3", 0.5), point_fit("v4", 3)
    second, best, refused = own_task.play(first_round(*fits))["verdicts"]

    def check(verdict, fate):
        page.goto(f"/verdicts/{verdict['id']}")
        expect(page.locator(".headline .badge").last).to_have_text(fate)
        offers = "can be promoted" in page.inner_text("main"), page.get_by_text("Promote…").count()
        assert offers == (fate == "Ready to promote",) * 2

    sign_in(page, "/")
    check(best, "Ready to promote")
    own_task.promote(best)
    check(best, "Promoted")
    check(second, "Not promoted, and now stale")
    own_task.roll_back("v3")
    check(best, "Rolled back")
    assert "has not been rolled back" not in page.inner_text("main")
    check(refused, "Worse")
    page.get_by_role("link", name="Override").click()
    confirm(page, "Override", "It is cheaper.")
    expect(page.locator("li.verdict-line .badge")).to_have_text(
        ["Overridden", "Rolled back", "Also passes"]
    )
    page.locator("#entries li").first.get_by_role("link", name="verdict").click()
    page.wait_for_url(f"**/{refused['id']}")
    check(refused, "Overridden")


def test_the_ledger_is_reached_from_the_top_and_says_who_was_champion(page, own_task):
    own_task.promote(own_task.play()["verdicts"][0])
    second = own_task.ledger[-1]["created_at"][:19]
    sign_in(page, f"/tasks/{own_task.name}")
    page.get_by_role("link", name="Ledger", exact=True).click()
    expect(page.get_by_role("heading", name="Ledger")).to_be_in_viewport()
    expect(page.locator("#entries li").first).to_contain_text(f"{second[11:]} UTC")
    # The field drops zero seconds, and `fill` takes only its own spelling.
    page.get_by_label("Who was champion at").fill(second.removesuffix(":00"))
    page.get_by_role("button", name="Ask").click()
    expect(page.get_by_text("the champion was v2")).to_be_in_viewport()


def test_a_task_says_what_was_deleted_and_its_verdicts_can_still_be_read(
    page, admin, sqlite_server
):
    blocked = play(admin, showcase.sites())
    home = f"/tasks/{blocked['task']}"
    sign_in(page, home)
    admin.delete(f"/v1{home}/datasets/{blocked['dataset']}").raise_for_status()
    ledger = page.locator("#entries")
    expect(ledger).to_contain_text(f"The dataset {blocked['dataset']} was deleted")
    expect(ledger).to_contain_text("The rows of 1 round are gone for good.")
    check_usable(page)
    page.get_by_role("link", name="by-site").click()
    expect(page.locator(".next span")).to_have_text("Keep 'pooled' for now.")
    assert "west" not in page.content()
    check_usable(page)

    page.goto(home)
    admin.delete(f"/v1{home}").raise_for_status()
    expect(page.get_by_role("status")).to_have_text("This task has been deleted.")
    assert blocked["task"] not in admin.get("/", params={"search": "pooled"}).text
    admin.post("/v1/tasks", json={"name": blocked["task"]}).raise_for_status()
    for start in (0, 100):
        rows = observations(start=start)
        fits = {"champion": point_fit("v1", 2, rows), "challengers": [point_fit("v2", 3, rows)]}
        admin.post(f"/v1{home}/rounds", json={"dataset": rows} | fits).raise_for_status()
    sqlite_server.run("dethrone", "prune", "--task", blocked["task"], "--older-than", "0s")
    page.reload()
    expect(ledger).to_contain_text("An earlier task of this name was deleted")
    expect(ledger).to_contain_text(re.compile(r"Data from before .* UTC was pruned"))


def test_an_empty_servers_first_round_can_be_pasted_and_its_cookie_is_its_own(
    page, sqlite_server, tmp_path
):
    sign_in(page, "/")
    with Server(tmp_path / "home") as other, page.context.browser.new_context() as shared:
        shared.add_cookies(page.context.cookies())
        second = shared.new_page()
        sign_in(second, other.url)
        check_usable(second)
        environment = other.environment | {"DETHRONE_URL": "", "TMPDIR": str(tmp_path)}
        script = second.inner_text("pre")
        subprocess.run(["sh", "-ec", script], env=environment, check=True, capture_output=True)
        second.reload()
        expect(second.get_by_text("Ready to promote")).to_be_visible()
        second.get_by_role("button", name="Sign out").click()
        expect(second.locator("h1")).to_have_text("Sign in")
        second.goto(sqlite_server.url)
        expect(second.locator("h1")).to_have_text("Tasks")


def test_bad_input_is_answered_in_plain_words_and_what_was_typed_stays(page, own_task):
    own_task.play()
    sign_in(page, f"/tasks/{own_task.name}?before=x")
    expect(page.locator("main")).to_contain_text("Part of it is missing or mistyped.")
    page.goto(f"/tasks/{own_task.name}")
    page.get_by_role("link", name="Override").click()
    page.get_by_label("Fit").fill("v2\x07")
    confirm(page, "Override", "It is cheaper.")
    expect(page.get_by_role("alert")).to_contain_text("Name a fit: one line")
    expect(page.get_by_label("Reason")).to_have_value("It is cheaper.")
