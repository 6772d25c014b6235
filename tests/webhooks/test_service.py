"""Webhooks of a real server."""

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.jobs import eventually
from tests.support.receiver import SLOW_HEADERS, Receiver
from tests.support.server import Server
from tests.support.tasks import Task, answered, problem


def register(api, receiver, **fields):
    return answered(api.post("/v1/webhooks", json={"url": receiver.url, **fields}), 201)


def deliveries(api, webhook, **params):
    response = api.get(f"/v1/webhooks/{webhook['id']}/deliveries", params=params)
    return answered(response, 200)["items"]


def test_private_targets_are_refused_by_default(sqlite_server):
    with sqlite_server.client() as api, Receiver() as receiver:
        problem(api.post("/v1/webhooks", json={"url": receiver.url}), 422, "private_target")


def test_events_arrive_signed_past_a_stuck_receiver_and_a_kill(tmp_path, database_url):
    settings = {
        "webhook_allowed_networks": "127.0.0.1",
        "webhook_timeout_seconds": 300,
        "webhook_retry_seconds": ",".join(["3"] * 50),
    }
    with (
        Receiver(SLOW_HEADERS) as stuck,
        Receiver() as ready,
        Receiver(503) as down,
        Server(tmp_path, database_url, **settings) as server,
        server.client() as api,
    ):
        task, other = Task(api), Task(api)
        register(api, stuck)
        webhook = register(api, ready, task=task.name)
        late = register(api, down, events=["rollback.created"])
        other.play()
        eventually(lambda: stuck.received)
        verdict = task.play()["verdicts"][0]
        for status in (201, 200):
            answered(task.promote(verdict), status)
        answered(task.roll_back("v2"), 201)

        eventually(lambda: len(deliveries(api, webhook, status="delivered")) == 4, 60)
        verifier = Webhook(webhook["secret"])
        events = [verifier.verify(each.body, each.headers) for each in ready.received]
        kinds = ["promotion.created", "verdict.created", "promotion.created", "rollback.created"]
        assert [event["type"] for event in events] == kinds
        assert [events[n]["data"] for n in (0, 2, 3)] == task.ledger
        assert (events[1]["data"]["id"], events[1]["data"]["promote"]) == (verdict["id"], True)
        assert events[1]["data"]["status"] == verdict["status"]
        assert not {"evidence", "fate"} & set(events[1]["data"])
        with pytest.raises(WebhookVerificationError):
            Webhook(late["secret"]).verify(ready.received[0].body, ready.received[0].headers)
        newest = deliveries(api, webhook, limit=3)
        listed = newest + deliveries(api, webhook, before=newest[-1]["id"])
        assert [each["type"] for each in listed] == kinds[::-1]

        eventually(lambda: deliveries(api, late)[0]["response_status"] == 503)
        server.kill()
        down.answers = [204]
        server.start()
        eventually(lambda: deliveries(api, late, status="delivered"))
        assert {each.event["type"] for each in down.received} == {"rollback.created"}
        assert len(ready.received) == 4


def test_admins_manage_only_the_webhooks_of_their_own_tasks(tmp_path, database_url):
    with (
        Receiver() as receiver,
        Server(tmp_path, database_url, webhook_allowed_networks="127.0.0.1") as server,
        server.client() as api,
    ):
        task, other = Task(api), Task(api)
        hidden = [register(api, receiver), register(api, receiver, task=other.name)]
        body = {"url": receiver.url}
        problem(api.post("/v1/webhooks", json=body | {"task": "none"}), 404, "task_not_found")
        problem(api.post("/v1/webhooks", json=body | {"events": ["x"]}), 422, "invalid_request")
        with server.client(server.new_token("promoter")) as promoter:
            problem(promoter.get("/v1/webhooks"), 403, "role_too_low")
        with server.client(server.new_token("admin", [task.name])) as limited:
            own = register(limited, receiver, task=task.name)
            assert own.pop("secret").startswith("whsec_")
            assert answered(limited.get("/v1/webhooks"), 200)["items"] == [own]
            for webhook in hidden:
                elsewhere = body | {"task": webhook["task"]}
                problem(limited.post("/v1/webhooks", json=elsewhere), 403, "other_task")
                path = f"/v1/webhooks/{webhook['id']}"
                for method, end in (("GET", ""), ("GET", "/deliveries"), ("DELETE", "")):
                    problem(limited.request(method, path + end), 404, "webhook_not_found")
            task.play()
            path = f"/v1/webhooks/{own['id']}"
            assert answered(limited.get(path), 200) == answered(limited.delete(path), 200) == own
            problem(limited.get(path), 404, "webhook_not_found")
        assert len(answered(api.get("/v1/webhooks"), 200)["items"]) == 2
