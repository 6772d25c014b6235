"""The database goes down, the disk fills up, the server is told to stop."""

import json
import resource
import socket
import stat

import pytest

from tests.support import postgres
from tests.support.server import ADMIN_TOKEN, Server
from tests.support.tasks import Task, answered, first_round, observations, point_fit, problem


@pytest.mark.skipif(postgres.PROGRAMS is None, reason="PostgreSQL's programs are not installed")
def test_a_database_that_is_down_is_a_503_and_needs_no_restart(tmp_path):
    cluster = postgres.Cluster()
    try:
        with Server(tmp_path, cluster.new_database()) as server, server.client() as api:
            task = Task(api)
            (verdict,) = task.play()["verdicts"]
            known = {"If-None-Match": task.get("/champion").headers["etag"]}
            assert api.get(f"{task.path}/champion", headers=known).status_code == 304
            cluster.stop()
            try:
                poll = api.get(f"{task.path}/champion", headers=known)
                for response in (task.promote(verdict), api.get("/readyz"), poll):
                    problem(response, 503, "database_unavailable")
                    assert int(response.headers["retry-after"]) > 0
                answered(api.get("/healthz"), 200)
                assert "dethrone_database_up 0.0" in api.get("/metrics").text
            finally:
                cluster.start()
            answered(task.promote(verdict), 201)
    finally:
        cluster.close()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_is_named_and_loses_nothing(tmp_path):
    def sized_round(size):
        rows = observations(size)
        fits = {
            "champion": point_fit("v1", 2, rows),
            "challengers": [point_fit(f"of-{size}", 1, rows)],
        }
        return {"dataset": rows, **fits}

    with Server(tmp_path) as server, server.client() as api:
        task = Task(api)
        before = task.play()["verdicts"]
        # No file may grow past this size, which to the server is a disk that has filled up.
        room = max(file.stat().st_size for file in tmp_path.glob("dethrone.db*")) + 100_000
        soft, hard = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, hard))
        refusal = problem(task.post("/rounds", sized_round(10_000)), 507, "storage_full")
        assert "database's disk" in refusal["detail"]
        upload = api.post(f"{task.path}/rounds", content=b" " * (room + 1))
        assert "temporary files" in problem(upload, 507, "storage_full")["detail"]
        assert task.verdicts == before
        assert len(task.get("/fits").json()["items"]) == 2

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (soft, hard))
        task.play(sized_round(10_000))
        assert server.run("dethrone", "verify").returncode == 0


def test_a_first_start_its_logs_and_a_clean_stop(tmp_path):
    with Server(tmp_path, admin_token=None) as server:
        token_file = tmp_path / "admin-token"
        token = token_file.read_text().strip()
        assert stat.S_IMODE(token_file.stat().st_mode) == 0o600
        with server.client(token) as api, server.client(ADMIN_TOKEN) as stranger:
            task = Task(api)
            assert stranger.get(f"/v1/tasks?token={token}").status_code == 401
            traced = api.get(task.path, headers={"X-Request-ID": "from-the-proxy"})
            assert traced.headers["x-request-id"] == "from-the-proxy"
            metrics = api.get("/metrics").text
        assert (
            'dethrone_requests_total{method="POST",route="create_task",status="201"} 1' in metrics
        )

        # A round whose body is still on its way when SIGTERM arrives is answered all the same.
        body = json.dumps(first_round()).encode()
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
            head = (
                f"POST {task.path}/rounds HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n"
            )
            connection.sendall(
                f"{head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode()
            )
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
            server.process.terminate()
            connection.sendall(body)
            assert connection.recv(100).startswith(b"HTTP/1.1 201")
        assert server.process.wait(60) == 0

    log = server.log.read_text()
    assert token not in log
    assert ADMIN_TOKEN not in log
    greeting, _, sign_in, *lines = log.splitlines()
    assert server.url in greeting
    assert str(token_file) in sign_in
    (line,) = (
        entry for entry in map(json.loads, lines) if entry.get("request_id") == "from-the-proxy"
    )
    assert (line["route"], line["task"], line["status"]) == ("get_task", task.name, 200)
