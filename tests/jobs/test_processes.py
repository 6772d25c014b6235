"""Jobs in real servers and workers, which are stopped and killed on the way."""

import os
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

import app
from app.services.jobs.running import MAX_INTERRUPTIONS
from app.services.opening import open_database
from app.settings import Settings
from app.storage import workers
from tests.support import postgres
from tests.support.jobs import (
    ENDLESS,
    children,
    ended,
    eventually,
    is_alive,
    job_when,
    sir_fit,
    sir_round,
    under_way,
    worker,
)
from tests.support.server import Server
from tests.support.tasks import Task, answered, first_round, problem

QUICK = {"job_threshold_seconds": 0, "job_lease_seconds": 3}
# A few seconds on one thread: long enough to be caught under way.
LONG = {"replicates": 100, "particles": 10_000}


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")


def submit(task, body):
    return answered(task.post("/rounds", body), 202)


def assert_finishes_once(task, job):
    job = job_when(task, job, ended)
    assert job["status"] == "succeeded", job
    assert [each["id"] for each in answered(task.get("/rounds"), 200)["items"]] == [job["round_id"]]
    return job


def upgraded_code(folder):
    shutil.copytree(Path(app.__file__).parent, folder / "app")
    runner = folder / "app/services/jobs/runner.py"
    source = runner.read_text()
    changed = source.replace("run_job(database, job_id,", "run_job(database, str(job_id),")
    assert changed != source
    runner.write_text(changed)
    return os.pathsep.join([str(folder), str(Path(app.__file__).parents[1])])


def freeze_between_heartbeats(process, database_url):
    """Frozen in the middle of one, it would hold a lock of the database."""
    with open_database(Settings(database_url=database_url)) as database:

        def heartbeats():
            with database.read() as tx:
                return workers.heartbeats(tx)

        before = heartbeats()
        eventually(lambda: heartbeats() != before)
        process.send_signal(signal.SIGSTOP)


def test_jobs_over_http_with_two_server_processes(tmp_path):
    with Server(tmp_path, arguments=["--workers", "2"], **QUICK) as server, server.client() as api:
        task, other = Task(api), Task(api)
        other.play(first_round())
        problem(task.post("/rounds", sir_round(beta=-1)), 422, "bad_params")

        response = task.post("/rounds", sir_round(**ENDLESS))
        endless = answered(response, 202)
        assert answered(api.get(response.headers["location"]), 200)["id"] == endless["id"]
        assert (endless["passes_total"], len(endless["cost"])) == (105, 2)
        job_when(task, endless, under_way)
        assert submit(task, sir_round(**ENDLESS))["id"] == endless["id"]
        cancel = f"/jobs/{endless['id']}/cancel"
        problem(other.post(cancel, {}), 404, "job_not_found")
        with server.client(server.new_token("reader")) as reader:
            problem(reader.post(task.path + cancel), 403, "role_too_low")
        for _ in range(2):
            assert answered(task.post(cancel, {}), 200)["status"] == "cancelled"

        # Only a run can find that this mean turns negative.
        streams = [{"name": "in_bed", "family": "poisson", "mean": "rho * (20 - I)"}]
        failed = job_when(task, submit(task, sir_round(streams=streams)), ended)
        assert (failed["problem"]["status"], failed["problem"]["code"]) == (422, "bad_params")

        job = assert_finishes_once(task, submit(task, sir_round()))
        retry = answered(task.post("/rounds", sir_round()), 200)
        compared = answered(api.post("/v1/compare", json=sir_round()), 200)
        assert (retry["id"], retry["table"]) == (job["round_id"], compared["table"])
        problem(task.post(f"/jobs/{job['id']}/cancel", {}), 409, "job_ended")

        page = answered(task.get("/jobs", limit=2), 200)
        assert [each["status"] for each in page["items"]] == ["cancelled", "failed"]
        assert answered(task.get("/jobs", after=page["next"]), 200)["items"] == [job]
        assert answered(task.get("/jobs", status="failed"), 200)["items"] == [failed]
    log = server.log.read_text()
    assert "Traceback" not in log
    assert "dbos" not in log.lower()


def test_a_job_outlasts_a_stop_a_kill_and_an_upgrade(tmp_path, database_url):
    with Server(tmp_path / "home", database_url, **QUICK) as server, server.client() as api:
        task, other = Task(api), Task(api)
        assert children(server.process) == []
        job = submit(task, sir_round(**LONG))
        job_when(task, job, under_way)
        asked = time.monotonic()
        server.stop()
        assert time.monotonic() - asked < 10

        server.start()
        waiting = submit(other, sir_round())
        assert job_when(task, job, under_way)["interruptions"] == 0
        (runner,) = children(server.process)
        server.process.kill()
        server.process.wait()
        eventually(lambda: not is_alive(runner), 10)

        server.environment["PYTHONPATH"] = upgraded_code(tmp_path / "upgrade")
        server.start()
        assert assert_finishes_once(task, job)["interruptions"] == 1
        assert_finishes_once(other, waiting)


def test_a_job_that_keeps_killing_its_runner_fails_and_the_next_one_runs(tmp_path):
    with Server(tmp_path, **QUICK) as server, server.client() as api:
        task = Task(api)
        job = submit(task, sir_round(**ENDLESS))
        with closing(sqlite3.connect(tmp_path / "dethrone.db")) as connection, connection:
            connection.execute("UPDATE jobs SET interruptions = ?", [MAX_INTERRUPTIONS - 2])
        for deaths in (MAX_INTERRUPTIONS - 2, MAX_INTERRUPTIONS - 1):
            job_when(
                task, job, lambda j, n=deaths: (j["status"], j["interruptions"]) == ("running", n)
            )
            os.kill(*children(server.process), signal.SIGKILL)
        assert job_when(task, job, ended)["problem"]["code"] == "worker_lost"
        assert_finishes_once(task, submit(task, sir_round()))


def test_a_worker_that_froze_loses_its_job_and_then_works_again(tmp_path, database_url):
    with (
        Server(tmp_path, database_url, run_jobs=False, **QUICK) as server,
        server.client() as api,
        worker(server) as frozen,
    ):
        task = Task(api)
        job = submit(task, sir_round(**ENDLESS))
        job_when(task, job, under_way)
        (runner,) = children(frozen)
        freeze_between_heartbeats(frozen, database_url)
        job_when(task, job, lambda j: (j["status"], j["interruptions"]) == ("queued", 1))
        frozen.send_signal(signal.SIGCONT)
        assert job_when(task, job, under_way)["interruptions"] == 1
        assert not is_alive(runner)


@pytest.mark.skipif(postgres.PROGRAMS is None, reason="PostgreSQL's programs are not installed")
def test_workers_on_postgresql_outlast_one_another_and_the_database(tmp_path):
    with (
        closing(postgres.Cluster()) as cluster,
        Server(tmp_path, cluster.new_database(), run_jobs=False, **QUICK) as server,
        server.client() as api,
    ):
        task = Task(api)
        job = submit(task, sir_round(**LONG))
        # Stored, but on no queue yet.
        server.kill()
        server.start()
        with worker(server) as doomed:
            job_when(task, job, under_way)
            assert children(server.process) == []
            doomed.send_signal(signal.SIGKILL)
        with worker(server) as survivor:
            job_when(task, job, lambda j: under_way(j) and j["interruptions"] == 1)
            cluster.stop()
            time.sleep(QUICK["job_lease_seconds"] + 1)
            cluster.start()
            assert assert_finishes_once(task, job)["interruptions"] == 1

            later = sir_round() | {"challengers": [sir_fit("v3", 2.1)]}
            assert job_when(task, submit(task, later), ended)["status"] == "succeeded"
            survivor.terminate()
            assert survivor.wait(10) == 0
