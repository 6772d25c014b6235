"""The process that takes jobs off the DBOS queue, one at a time. Its supervisor starts it.

A job is one workflow, under the job's id. DBOS keeps them in order, gives each to one worker, and
hands on those of a worker that is gone.
"""

import logging
import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID
from sqlalchemy import URL, make_url

from app.logs import configure_logging
from app.services.jobs.running import run_job
from app.services.ticking import ticking
from app.storage import jobs, workers
from app.storage.database import Database, queue_engine
from app.storage.migrating import queue_migration_lock

_QUEUE = "rounds"
_POLL_SECONDS = 0.5
# Left to itself, DBOS would hash the code, and keep an upgraded worker from older workflows.
_VERSION = "2"
_log = logging.getLogger("app.services.jobs.runner")


def main(worker: str) -> None:
    # A signal to the whole process group is the supervisor's to act on.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    configure_logging()
    # DBOS prints in a format of its own unless its logger has a handler.
    logging.getLogger("dbos").addHandler(logging.NullHandler())
    url = sys.stdin.readline().rstrip("\n")
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    with _dying_on_failure():
        _serve(Database(make_url(url)), worker)


def _end_with_supervisor() -> None:
    """The pipe closes when the supervisor ends, however it ends."""
    sys.stdin.read()
    os._exit(0)


@contextmanager
def _dying_on_failure() -> Iterator[None]:
    """A runner that lives gets heartbeats, so one that has lost its way must not live on."""
    try:
        yield
    except BaseException:
        _log.exception("The job runner failed.")
        os._exit(1)


def _serve(database: Database, worker: str) -> None:
    @DBOS.workflow(name="long_round")
    def long_round(job_id: str) -> None:
        with _dying_on_failure():
            run_job(database, job_id, worker)

    DBOS(
        config={
            "name": "dethrone",
            "system_database_url": _queue_url(database).render_as_string(hide_password=False),
            "system_database_engine": None if database.is_sqlite else queue_engine(database.url),
            "sys_db_pool_size": 4,
            "application_version": _VERSION,
            "executor_id": worker,
            "serializer": DBOSPortableJSONSerializer(),
            "use_listen_notify": False,
            "log_level": "ERROR",
        }
    )
    with queue_migration_lock(database):
        DBOS.launch()
    DBOS.register_queue(_QUEUE, worker_concurrency=1, polling_interval_sec=_POLL_SECONDS)
    with ticking("queued jobs", lambda: _sync_queue(database, long_round), _POLL_SECONDS):
        threading.Event().wait()


def _queue_url(database: Database) -> URL:
    """On SQLite a file of its own, so that the queue never holds the service's write lock."""
    url = database.url
    if not database.is_sqlite:
        return url
    queue = Path(f"{url.database}-queue")
    # SQLite would make it readable by all, and gives its mode to the files that it keeps beside it.
    queue.touch(mode=0o600)
    for path in (queue, f"{queue}-wal", f"{queue}-shm", f"{queue}-journal"):
        with suppress(FileNotFoundError, PermissionError):
            shutil.copymode(str(url.database), path)
    return url.set(database=str(queue))


def _sync_queue(database: Database, workflow: Callable[[str], None]) -> None:
    """Tells DBOS what it cannot know: which jobs are unfinished, and which workers are gone."""
    # Read first, so that every worker and job named here was on record before the next read.
    listed = DBOS.list_workflows(load_input=False, load_output=False)
    with database.read() as tx:
        unfinished, alive = jobs.open_ids(tx), workers.heartbeats(tx)
    busy = {str(each.executor_id) for each in listed if each.status == "PENDING"}
    DBOS.recover_workflows(list(busy - set(alive)))
    status = {each.workflow_id: each.status for each in listed}
    for job_id in unfinished:
        if job_id not in status:
            with SetWorkflowID(job_id):
                DBOS.enqueue_workflow(_QUEUE, workflow, job_id)
    for job_id, state in status.items():
        if state != "PENDING" and (state != "ENQUEUED" or job_id not in unfinished):
            DBOS.delete_workflow(job_id)


if __name__ == "__main__":
    main(sys.argv[1])
