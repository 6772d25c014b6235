"""Two replicas behind a real PgBouncer in transaction mode."""

from contextlib import ExitStack

import psycopg
import pytest

from tests.support import postgres
from tests.support.jobs import ended, job_when
from tests.support.server import Server
from tests.support.tasks import Task, answered, at_once, first_round

pytestmark = pytest.mark.skipif(not postgres.PGBOUNCER, reason="pgbouncer is not installed")
WALK = {"kind": "model", "type": "sarimax", "order": [0, 1, 0]}
MODELS = {
    "dataset": {"y": [1, 2, 4, 3, 5, 6], "time": [1, 2, 3, 4, 5, 6], "holdout_after": 2},
    "champion": {"name": "narrow", "predictions": WALK | {"params": [1]}},
    "challengers": [{"name": "wide", "predictions": WALK | {"params": [2]}}],
}


@pytest.fixture(scope="module")
def replicas(tmp_path_factory, cluster):
    with ExitStack() as stack:
        url = stack.enter_context(cluster.behind_pgbouncer(cluster.new_database()))
        homes = [tmp_path_factory.mktemp("replica") for _ in range(2)]
        servers = [Server(home, url, job_threshold_seconds=0) for home in homes]
        for server in servers:
            server.start(wait=False)
            stack.callback(server.stop)
        for server in servers:
            server.wait_until_ready()
        yield servers


def test_rounds_promotions_and_polls_work_side_by_side(replicas):
    def promote_and_poll(server):
        with server.client() as api:
            for _ in range(5):
                task = Task(api)
                answered(task.promote(task.play(first_round())["verdicts"][0]), 201)
                seen = {"If-None-Match": task.get("/champion").headers["etag"]}
                url = f"/v1/tasks/{task.name}/champion"
                assert {api.get(url, headers=seen).status_code for _ in range(8)} == {304}

    at_once([lambda server=server: promote_and_poll(server) for server in replicas * 2])


def test_jobs_run_and_leave_nothing_in_the_sessions(replicas):
    with replicas[0].client() as api:
        tasks = [Task(api) for _ in range(6)]
        jobs = [answered(task.post("/rounds", MODELS), 202) for task in tasks]
        for task, job in zip(tasks, jobs, strict=True):
            assert job_when(task, job, ended)["status"] == "succeeded"
    assert not [server for server in replicas if "runner failed" in server.log.read_text()]
    left = (
        "SELECT current_setting('idle_in_transaction_session_timeout'), count(*) "
        "FROM pg_prepared_statements"
    )
    with psycopg.connect(replicas[0].database_url, autocommit=True, prepare_threshold=None) as link:
        assert {link.execute(left).fetchone() for _ in range(20)} == {("0", 0)}
