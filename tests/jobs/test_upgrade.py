"""Unfinished jobs in a database from before workers had a table."""

import json
from contextlib import closing
from datetime import UTC, datetime

from sqlalchemy import MetaData, insert

from app.settings import Settings
from app.storage import database as storage
from app.storage.migrating import upgrade
from tests.support.jobs import ended, job_when, sir_round
from tests.support.server import Server
from tests.support.tasks import Task

NOW = datetime.now(UTC).replace(tzinfo=None)
JOBS = {
    "queued": {"worker": None, "passes_done": 0, "heartbeats": 0, "interruptions": 0},
    "running": {"worker": "worker_1", "passes_done": 3, "heartbeats": 9, "interruptions": 2},
}


def write_jobs(tx):
    """Each in a task of its own, which is named after its status."""
    upgrade(tx, "0003")
    schema = MetaData()
    schema.reflect(tx)

    def add(table, **row):
        tx.execute(insert(schema.tables[table]), row)

    for status, state in JOBS.items():
        add("tasks", name=status, created_at=NOW)
        add("policies", task=status, version=1, policy="{}", created_by="admin", created_at=NOW)
        names = {"id": f"job_{status}", "task": status, "status": status, "request_digest": status}
        cost = {"passes_total": 10, "estimated_seconds": 6, "cost": []}
        origin = {"submitted_by": "admin", "role": "admin", "created_at": NOW, "changed_at": NOW}
        add("jobs", position=1, **names, **cost, **origin, **state)
        add("job_files", job=names["id"], name="", part=0, data=json.dumps(sir_round()).encode())


def test_queued_and_running_jobs_finish_after_the_upgrade(tmp_path, database_url):
    url = storage.database_url(Settings(database_url=database_url))
    with closing(storage.Database(url)) as database, database.write() as tx:
        write_jobs(tx)
    with Server(tmp_path, database_url) as server, server.client() as api:
        task = Task(api)
        for status, state in JOBS.items():
            task.path = f"/v1/tasks/{status}"
            job = job_when(task, {"id": f"job_{status}"}, ended)
            assert (job["status"], job["interruptions"]) == ("succeeded", state["interruptions"])
            assert [each["id"] for each in task.get("/rounds").json()["items"]] == [job["round_id"]]
