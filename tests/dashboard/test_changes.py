import pytest

from tests.support.pages import send, shown, sign_in
from tests.support.tasks import Task, first_round, point_fit


def promotion(verdict):
    return f"/verdicts/{verdict['id']}/promote"


@pytest.fixture
def verdicts(own_task):
    """v2 and v3 pass, and v4 is worse."""
    fits = point_fit("v2", 1), point_fit("v3", 0.5), point_fit("v4", 3)
    return own_task.play(first_round(*fits))["verdicts"]


def test_promote_override_and_roll_back_reach_the_ledger(server, task):
    verdict = task.play()["verdicts"][0]
    home = f"/tasks/{task.name}"
    with server.client(None) as browser:
        sign_in(browser)
        done = send(browser, promotion(verdict), reason="Better.\r\nAgreed.", approved_by="ops")
        page = shown(browser.get(done.headers["location"]))
        assert "Done: v2 was promoted over v1" in page.text
        assert "It is the champion" in shown(browser.get(f"/verdicts/{verdict['id']}")).text
        send(browser, page.link("/rollback"), reason="Slow.")
        send(browser, shown(browser.get(home)).link("/override"), reason="Fixed.", fit="v2")
    told = [(e["kind"], e["champion"], e["reason"], e["approved_by"]) for e in task.ledger[1:]]
    assert told == [
        ("gate", "v2", "Better.\nAgreed.", "ops"),
        ("rollback", "v1", "Slow.", None),
        ("override", "v2", "Fixed.", None),
    ]


def test_a_form_sent_twice_is_one_change(admin, own_task, verdicts):
    own_task.promote(verdicts[0])
    address = shown(admin.get(f"/tasks/{own_task.name}")).link("/rollback")
    fields = shown(admin.get(address)).hidden | {"reason": "Slow."}
    assert [admin.post(address, data=fields).status_code for _ in range(2)] == [303, 303]
    assert [entry["kind"] for entry in own_task.ledger] == ["bootstrap", "gate", "rollback"]


@pytest.mark.parametrize("meanwhile", [0, 1])
def test_a_stale_promotion_says_who_was_promoted(admin, own_task, verdicts, meanwhile):
    fields = shown(admin.get(promotion(verdicts[0]))).hidden | {"reason": "Better."}
    own_task.promote(verdicts[meanwhile])
    page = shown(admin.post(promotion(verdicts[0]), data=fields), 409)
    assert f"{verdicts[meanwhile]['challenger']} was promoted over v1" in page.text
    assert "first champion" not in page.text
    assert len(own_task.ledger) == 2


def test_a_changed_policy_makes_a_promotion_stale(admin, own_task, verdicts):
    fields = shown(admin.get(promotion(verdicts[0]))).hidden | {"reason": "Better."}
    own_task.patch(alpha=0.01)
    assert "alpha: 0.05 → 0.01" in shown(admin.post(promotion(verdicts[0]), data=fields), 409).text
    page = shown(admin.get(f"/verdicts/{verdicts[0]['id']}"))
    assert "stale" in page.text
    assert page.link("/promote") is None
    assert own_task.champion == "v1"


@pytest.mark.parametrize("action", ["/rollback", "/override"])
def test_a_page_is_stale_even_if_its_champion_came_back(admin, own_task, verdicts, action):
    own_task.promote(verdicts[0])
    address = shown(admin.get(f"/tasks/{own_task.name}")).link(action)
    fields = shown(admin.get(address)).hidden | {"reason": "Why not.", "fit": "v4"}
    own_task.post("/promotions", {"fit": "v3", "reason": "Trial.", "expected_champion": "v2"})
    own_task.roll_back("v3")
    for response in (admin.get(address), admin.post(address, data=fields)):
        assert "v3 was rolled back to v2" in shown(response, 409).text
    assert len(own_task.ledger) == 4


def test_a_faulty_form_comes_back_with_what_was_typed(admin, own_task, verdicts):
    assert "Give a reason" in shown(send(admin, promotion(verdicts[0]), reason=" "), 422).text
    address = shown(admin.get(f"/tasks/{own_task.name}")).link("/override")
    assert shown(admin.get(address)).values("option", "value") == ["v4", "v3", "v2"]
    for fit, told in (("v9", "no fit 'v9'"), ("v1", "champion already"), ("v\0", "control")):
        page = shown(send(admin, address, fit=fit, reason="My long reason."), 422)
        assert told in page.text
        assert "My long reason." in page.text
    assert len(own_task.ledger) == 1


def test_an_override_from_a_verdict_says_what_it_overrules(admin, own_task, verdicts):
    home = f"/verdicts/{verdicts[2]['id']}"
    address = shown(admin.get(home)).link("/override")
    page = shown(admin.get(address))
    assert "Make v4 the champion anyway?" in page.text
    assert "It is worse, by more than chance explains" in page.text
    assert page.link(home)
    foreign = Task(admin).play()["verdicts"][0]["id"]
    shown(admin.get(address.replace(verdicts[2]["id"], foreign)), 404)
    send(admin, address, reason="It is cheaper.", fit="v3")
    assert (own_task.ledger[-1]["kind"], own_task.champion) == ("override", "v4")


def test_promoting_a_runner_up_names_the_winner(admin, verdicts):
    assert "v3 is the winner of the same round" in shown(admin.get(promotion(verdicts[0]))).text
    assert "is the winner" not in shown(admin.get(promotion(verdicts[1]))).text


def test_a_confirmation_names_both_artifacts(admin, own_task):
    verdict, home = own_task.play()["verdicts"][0], f"/tasks/{own_task.name}"
    early = shown(admin.get(f"{home}/rollback?seen={own_task.ledger[-1]['position']}"))
    assert "nothing to roll back" in early.text
    assert not early.values("textarea", "name")
    text = shown(admin.get(promotion(verdict))).text
    assert "s3://models/v1 Champion afterwards v2 s3://models/v2" in text
    own_task.promote(verdict)
    text = shown(admin.get(shown(admin.get(home)).link("/rollback"))).text
    assert "s3://models/v2 Champion afterwards v1 s3://models/v1" in text


def test_a_refused_verdict_cannot_be_promoted(admin, own_task, verdicts):
    assert shown(admin.get(f"/verdicts/{verdicts[2]['id']}")).link("/promote") is None
    fields = shown(admin.get(promotion(verdicts[0]))).hidden | {"reason": "Please."}
    assert "refused" in shown(admin.post(promotion(verdicts[2]), data=fields), 409).text
    assert own_task.champion == "v1"


def test_every_change_needs_the_sessions_csrf_token(guest, admin, own_task, verdicts):
    sign_in(guest)
    others = shown(admin.get(promotion(verdicts[0]))).hidden["csrf"]
    seen = f"?seen={own_task.ledger[-1]['position']}"
    home = f"/tasks/{own_task.name}"
    for address in (promotion(verdicts[0]), f"{home}/override{seen}", f"{home}/rollback{seen}"):
        for csrf in ("", others, "é"):
            shown(send(guest, address, reason="Forged.", fit="v2", csrf=csrf), 403)
    assert len(own_task.ledger) == 1


@pytest.mark.parametrize(
    ("role", "allowed"),
    [("reader", []), ("submitter", []), ("promoter", ["/promote", "/rollback"])],
)
def test_roles_see_and_do_only_what_they_may(sqlite_server, guest, own_task, role, allowed):
    own_task.promote(own_task.play()["verdicts"][0])
    body = first_round(point_fit("v3", 0.5))
    verdict = own_task.play(body | {"champion": None})["verdicts"][0]
    sign_in(guest, sqlite_server.new_token(role))
    home = f"/tasks/{own_task.name}"
    pages = [shown(guest.get(each)) for each in (home, f"/verdicts/{verdict['id']}")]
    seen = f"?seen={own_task.ledger[-1]['position']}"
    fields = pages[0].hidden | {"reason": "Mine.", "fit": "v3", "champion": "v2"}
    for action, address in {
        "/promote": promotion(verdict),
        "/rollback": f"{home}/rollback{seen}",
        "/override": f"{home}/override{seen}",
    }.items():
        assert any(page.link(action) for page in pages) == (action in allowed)
        if action not in allowed:
            assert "role" in shown(guest.post(address, data=fields), 403).text
    assert own_task.champion == "v2"


def test_going_back_after_ones_own_change_says_that_it_was_done(admin, own_task, verdicts):
    send(admin, promotion(verdicts[0]), reason="Better.")
    rollback = shown(admin.get(f"/tasks/{own_task.name}")).link("/rollback")
    send(admin, rollback, reason="Slow.")
    for address, reason in ((promotion(verdicts[0]), "Better."), (rollback, "Slow.")):
        text = shown(admin.get(address)).text
        assert ("That was done" in text, reason in text) == (True, True)
    assert "Nothing changed" in shown(admin.get(promotion(verdicts[1])), 409).text


def test_a_form_of_an_earlier_session_keeps_its_reason_unless_another_site_sent_it(
    guest, own_task, verdicts
):
    address, fields = promotion(verdicts[0]), {"csrf": "earlier", "reason": "My long reason."}
    foreign = {"Sec-Fetch-Site": "cross-site"}
    assert guest.post(address, data=fields, headers=foreign).status_code == 303
    assert "My long reason." in shown(guest.post(address, data=fields), 401).text
    sign_in(guest)
    assert "My long reason." in shown(guest.post(address, data=fields), 403).text
    assert "My long" not in shown(guest.post(address, data=fields, headers=foreign), 403).text
    assert own_task.champion == "v1"
