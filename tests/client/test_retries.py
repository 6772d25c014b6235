from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path

import pytest

from dethrone_client import Client, DethroneError, ServiceError, UnreachableError
from tests.support.proxy import DROP, HANG
from tests.support.server import ADMIN_TOKEN
from tests.support.tasks import first_round, observations, point_fit


@pytest.fixture
def shaky(proxy, pauses):
    with Client(proxy.url, ADMIN_TOKEN) as connected:
        yield connected


def test_a_lost_answer_stores_no_second_round(shaky, proxy, name, folder):
    proxy.faults.extend([DROP, DROP])
    answer = shaky.submit(
        name, dataset=Path("obs.csv"), champion=Path("v1.csv"), challengers=[Path("v2.csv")]
    )
    assert [each.status for each in proxy.seen] == [201, 200, 200]
    assert list(shaky.rounds(name)) == [answer]


def test_a_lost_answer_changes_the_champion_once(shaky, client, proxy, name):
    verdict = client.submit(name, **first_round())["verdicts"][0]
    changes = [
        lambda: shaky.promote(name, verdict["id"]),
        lambda: shaky.override(name, point_fit("v3", 3), reason="Why not.", expected_champion="v2"),
        lambda: shaky.rollback(name, reason="No.", expected_champion="v3"),
    ]
    for change in changes:
        proxy.faults.append(DROP)
        assert change() == list(client.history(name))[-1]
    assert [each["champion"] for each in client.history(name)] == ["v1", "v2", "v3", "v2"]
    assert [each.status for each in proxy.seen] == [201, 200] * 3
    keys = [each.headers["idempotency-key"] for each in proxy.seen]
    assert keys[::2] == keys[1::2]
    assert len(set(keys)) == 3


def test_a_retry_does_not_undo_a_rollback_that_came_between(shaky, client, proxy, name):
    def roll_back():
        client.rollback(name, reason="No.", expected_champion="v2")

    verdict = client.submit(name, **first_round())["verdicts"][0]
    proxy.faults.extend([DROP, roll_back])
    assert shaky.promote(name, verdict["id"])["kind"] == "gate"
    assert client.champion(name)["name"] == "v1"


def test_a_lost_answer_to_a_new_task_or_dataset(shaky, proxy, name):
    proxy.faults.extend([DROP, None, None, DROP])
    assert shaky.create_task(f"{name}-b", {"alpha": 0.1})["policy_version"] == 1
    assert [shaky.store_dataset(name, observations())] == shaky.datasets(name)


def test_back_off_grows_heeds_retry_after_and_ends(shaky, proxy, pauses):
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=40), usegmt=True)
    proxy.faults.extend((503, {"retry-after": wait}) for wait in ("7", soon, "99999", "junk"))
    assert shaky.tasks() is not None
    assert pauses == [7, pytest.approx(35, abs=5), 60, pytest.approx(4, rel=0.25)]

    pauses.clear()
    proxy.faults.extend([(502, {}), (504, {}), (429, {}), DROP, (503, {})])
    with pytest.raises(UnreachableError, match=r"5 tries .*503") as raised:
        shaky.tasks()
    assert pauses == pytest.approx([0.5, 1, 2, 4], rel=0.25)
    assert ADMIN_TOKEN not in repr(raised.value)


def test_a_silent_server_times_out(proxy, pauses):
    proxy.faults.extend([HANG, HANG])
    with (
        Client(proxy.url, ADMIN_TOKEN, timeout=0.2, retries=1) as client,
        pytest.raises(UnreachableError, match=r"2 tries .*Timeout"),
    ):
        client.tasks()


@pytest.mark.parametrize("status", [200, 307, 404, 500])
def test_other_answers_are_final_and_never_quoted(shaky, proxy, status):
    proxy.faults.append((status, {"location": f"{proxy.url}/v1/tasks"}))
    with pytest.raises(ServiceError) as raised:
        shaky.tasks()
    assert (raised.value.code, raised.value.status) == ("unexpected_answer", status)
    assert len(proxy.seen) == 1
    assert ADMIN_TOKEN not in repr(raised.value)


def test_bad_settings_are_named_and_not_quoted(proxy):
    with_password = proxy.url.replace("//", "//user:hush@")
    for url, token in [
        (None, "hush"),
        ("hush", "x"),
        (with_password, "x"),
        (proxy.url, None),
        (proxy.url, "hush\nhush"),
        (proxy.url, "hushé"),
    ]:
        with pytest.raises(DethroneError, match="Set DETHRONE_") as raised:
            Client(url, token)
        assert "hush" not in repr(raised.value)
    with Client(f"{proxy.url}/\n", f"{ADMIN_TOKEN}\n") as client:
        client.tasks()
    assert {each.path.partition("?")[0] for each in proxy.seen} == {"/v1/tasks"}
