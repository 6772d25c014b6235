"""Tokens and roles, on every route."""

import socket

import pytest

from tests.support.tasks import Task, answered, first_round, point_fit, problem

ROLES = ["reader", "submitter", "promoter", "admin"]
# Every route that writes, and the lists that only an admin may read. All others take a reader.
LEAST_ROLE = {
    "POST /v1/compare": "reader",
    "POST /v1/tasks/{task}/datasets": "submitter",
    "POST /v1/tasks/{task}/datasets/{id}/seals": "submitter",
    "POST /v1/tasks/{task}/fits": "submitter",
    "POST /v1/tasks/{task}/outcomes": "submitter",
    "POST /v1/tasks/{task}/predictions": "submitter",
    "POST /v1/tasks/{task}/rounds": "submitter",
    "POST /v1/tasks/{task}/jobs/{id}/cancel": "submitter",
    "POST /v1/tasks/{task}/promotions": "promoter",
    "POST /v1/tasks/{task}/rollbacks": "promoter",
}


def least_role(method, path):
    for_admins = method != "GET" or path.startswith(("/v1/tokens", "/v1/webhooks"))
    return LEAST_ROLE.get(f"{method} {path}", "admin" if for_admins else "reader")


def every_route(api, task):
    """Method, path template, and a URL that names what this task really has."""
    played = task.play()
    ids = {
        "/verdicts/": played["verdicts"][0]["id"],
        "/rounds/": played["id"],
        "/datasets/": played["dataset"],
    }
    for path, methods in api.get("/openapi.json").json()["paths"].items():
        known = next((value for part, value in ids.items() if part in path), "absent")
        url = path.format(task=task.name, id=known, fit="v1", name="absent")
        if path not in ("/healthz", "/readyz"):
            yield from ((method.upper(), path, url) for method in methods)


def test_every_route_with_every_role(server, api, task):
    tokens = {role: server.new_token(role) for role in ROLES} | {"none": None, "wrong": "dth_wrong"}
    routes = list(every_route(api, task))
    assert len(routes) > 25
    for role, token in tokens.items():
        with server.client(token) as client:
            for method, path, url in routes:
                status = client.request(method, url, json={"?": 0}).status_code
                if role not in ROLES:
                    assert status == 401, (role, method, path)
                elif ROLES.index(role) < ROLES.index(least_role(method, path)):
                    assert status == 403, (role, method, path)
                else:
                    assert status in (200, 404, 422), (role, method, path)


def test_every_route_with_a_token_for_another_task(server, api, task):
    routes = list(every_route(api, task))
    with server.client(server.new_token("admin", [Task(api).name])) as outsider:
        for method, path, url in routes:
            response = outsider.request(method, url, json={})
            if "{task}" in path:
                assert response.status_code == 403, (method, path)
            elif "{" in path:
                assert response.status_code in (403, 404), (method, path)
            assert task.name not in response.text, (method, path)
        problem(outsider.get("/v1/verdicts", params={"task": task.name}), 403, "other_task")
        problem(outsider.post("/v1/tasks", json={"name": "elsewhere"}), 403, "other_task")
        problem(
            outsider.post("/v1/tokens", json={"name": "up", "role": "admin"}), 403, "other_task"
        )


def test_a_first_round_takes_a_promoter_and_an_override_an_admin(server, task):
    with (
        server.client(server.new_token("submitter")) as submitter,
        server.client(server.new_token("promoter")) as promoter,
    ):
        rounds = f"{task.path}/rounds"
        problem(submitter.post(rounds, json=first_round()), 403, "role_too_low")
        answered(promoter.post(rounds, json=first_round()), 201)
        answered(submitter.post(rounds, json=first_round(point_fit("v3", 1))), 201)
        override = {"fit": "v2", "reason": "Because.", "expected_champion": "v1"}
        problem(promoter.post(f"{task.path}/promotions", json=override), 403, "role_too_low")
    assert task.ledger[0]["actor"].startswith("promoter-")


@pytest.mark.parametrize("path", ["/rounds", "/promotions"])
def test_the_token_is_checked_before_the_body_is_read(server, task, path):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        head = f"POST {task.path}{path} HTTP/1.1\r\nHost: x\r\nContent-Length: 1000\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


def test_a_token_from_the_command_works_until_it_is_revoked(server, task):
    name = f"ci-{task.name}"
    made = server.run("dethrone", "token", name, "--role", "reader", "--task", task.name)
    token = made.stdout.strip()
    with server.client(token) as client:
        answered(client.get(task.path), 200)
        assert token not in task.api.get("/v1/tokens").text
        assert server.run("dethrone", "token", "revoke", name).returncode == 0
        problem(client.get(task.path), 401, "bad_token")
    problem(task.api.post("/v1/tokens", json={"name": name, "role": "admin"}), 409, "token_exists")
    assert token not in server.log.read_text()
