import sqlite3
from contextlib import closing
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import make_url

from app.errors import UnauthenticatedError
from app.services.auth import sign_ins
from app.services.auth.access import OPERATOR, Authenticator, token_hash
from app.services.opening import open_database
from app.settings import Settings
from tests.support.pages import send, shown, sign_in
from tests.support.server import ADMIN_TOKEN
from tests.support.tasks import Task, at_once, problem

ADMIN_HASH = token_hash(ADMIN_TOKEN)


@pytest.fixture
def authenticator(database_url):
    with open_database(Settings(database_url=database_url)) as database:
        yield Authenticator(database, ADMIN_HASH)


def code_of(authenticator):
    link = sign_ins.one_time_link(authenticator.database, ADMIN_HASH, "", "/")
    return link.partition("code=")[2].partition("&")[0]


def test_a_link_opened_signed_out_lands_on_its_verdict(guest, own_task):
    address = f"/verdicts/{own_task.play()['verdicts'][0]['id']}"
    form = guest.get(address).headers["location"]
    assert form == f"/sign-in?next={address}"
    assert shown(guest.get(form)).values("form", "action") == [form]
    assert send(guest, form, token=f" {ADMIN_TOKEN}\n").headers["location"] == address
    assert "v2 beats v1" in shown(guest.get(address)).text


@pytest.mark.parametrize(
    "target",
    ["https://a.test", "//a.test", "/\\a.test", "/\t/a.test", "a.test", "/\r\nSet-Cookie:a=b", ""],
)
def test_signing_in_never_leads_to_another_site(guest, target):
    fields = shown(guest.get("/sign-in")).hidden | {"token": ADMIN_TOKEN}
    assert guest.post("/sign-in", params={"next": target}, data=fields).headers["location"] == "/"
    assert guest.get("/sign-in", params={"next": target}).headers["location"] == "/"


def test_a_wrong_token_is_told_and_not_echoed(guest):
    response = send(guest, "/sign-in", token="a-wrong-guess")
    assert "unknown or was revoked" in shown(response, 401).text
    assert "a-wrong-guess" not in response.text
    assert guest.get("/").status_code == 303


def test_the_cookie_is_private_and_does_not_open_the_api(guest, sqlite_server):
    header = sign_in(guest).headers["set-cookie"]
    assert "HttpOnly" in header
    assert "SameSite=lax" in header
    assert "Secure" not in header
    secret = header.partition(";")[0].partition("=")[2]
    shown(guest.get("/"))
    problem(guest.get("/v1/tasks"), 401, "no_token")
    problem(guest.get("/v1/tasks", headers={"Authorization": f"Bearer {secret}"}), 401, "bad_token")
    with closing(sqlite3.connect(make_url(sqlite_server.database_url).database)) as connection:
        stored = str(connection.execute("SELECT * FROM sign_ins").fetchall())
    assert token_hash(secret) in stored
    assert not any(each in stored for each in (secret, ADMIN_TOKEN, ADMIN_HASH))


def test_signing_out_ends_the_session_on_the_server(guest):
    copied = {"Cookie": sign_in(guest).headers["set-cookie"].partition(";")[0]}
    shown(guest.get("/", headers=copied))
    shown(guest.post("/sign-out"), 403)
    assert guest.post("/sign-out", data=shown(guest.get("/")).hidden).status_code == 303
    assert guest.get("/", headers=copied).headers["location"] == "/sign-in"


def test_revoking_the_token_ends_the_session(server, api):
    body = {"name": f"for-{Task(api).name}", "role": "reader"}
    with server.client(None) as browser:
        sign_in(browser, api.post("/v1/tokens", json=body).json()["token"])
        shown(browser.get("/"))
        api.delete(f"/v1/tokens/{body['name']}").raise_for_status()
        assert browser.get("/").status_code == 303


def test_signing_in_needs_the_forms_own_token(guest, sqlite_server):
    shown(guest.post("/sign-in", data={"token": ADMIN_TOKEN}), 403)
    with sqlite_server.client(None) as other:
        foreign = shown(other.get("/sign-in")).hidden
    own = shown(guest.get("/sign-in")).hidden | {"token": ADMIN_TOKEN}
    shown(guest.post("/sign-in", data=own | foreign), 403)
    shown(guest.post("/sign-in", data=own, headers={"Sec-Fetch-Site": "same-site"}), 403)
    shown(guest.post("/sign-in", data=own | {"token": "x" * 2**21}), 413)
    assert list(guest.cookies) == ["dethrone_form"]


def test_a_one_time_link_works_once(guest, sqlite_server):
    with open_database(Settings(database_url=sqlite_server.database_url)) as database:
        link = sign_ins.one_time_link(database, ADMIN_HASH, sqlite_server.url, "/tasks/demo")
    assert not any(each in link for each in (ADMIN_TOKEN, ADMIN_HASH))
    assert guest.get(link).headers["location"] == "/tasks/demo"
    shown(guest.get("/"))
    assert guest.get(link).headers["location"] == "/tasks/demo"
    with sqlite_server.client(None) as other:
        assert "has been used" in shown(other.get(link), 401).text
        assert other.get("/").status_code == 303


def test_of_racing_uses_of_a_link_one_succeeds(authenticator):
    def redeem(code):
        try:
            return sign_ins.redeem_link(authenticator, code)
        except UnauthenticatedError:
            return None

    assert sum(map(bool, at_once([partial(redeem, code_of(authenticator))] * 4))) == 1


def test_a_session_holds_on_another_replica_until_the_admin_token_changes(
    authenticator, database_url
):
    secret = sign_ins.sign_in(authenticator, ADMIN_HASH)
    with open_database(Settings(database_url=database_url)) as replica:
        assert sign_ins.signed_in_caller(Authenticator(replica, ADMIN_HASH), secret) == OPERATOR
        with pytest.raises(UnauthenticatedError):
            sign_ins.signed_in_caller(Authenticator(replica, token_hash("rotated")), secret)


def test_sessions_and_links_expire_and_do_not_stand_in_for_each_other(authenticator, monkeypatch):
    with pytest.raises(UnauthenticatedError):
        sign_ins.signed_in_caller(authenticator, code_of(authenticator))
    monkeypatch.setattr(sign_ins, "SESSION_LIFETIME", timedelta(0))
    monkeypatch.setattr(sign_ins, "LINK_LIFETIME", timedelta(0))
    with pytest.raises(UnauthenticatedError):
        sign_ins.signed_in_caller(authenticator, sign_ins.sign_in(authenticator, ADMIN_HASH))
    with pytest.raises(UnauthenticatedError):
        sign_ins.redeem_link(authenticator, code_of(authenticator))
