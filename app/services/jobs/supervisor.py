"""Keeps a runner process alive while there are jobs, and notices workers that are gone.

With the runner in a process of its own, a job neither slows the server's answers nor takes the
server down with it, and a service with no jobs never loads DBOS. DBOS itself hands a dead worker's
workflows to another only through its hosted Conductor, so the heartbeats are kept here.
"""

import logging
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from app.errors import StorageFullError, UnavailableError
from app.services.jobs.running import open_jobs, take_back, vouch_for
from app.services.ticking import ticking
from app.storage.database import Database
from app.storage.jobs import OpenJob

_IDLE_SECONDS = 120
_log = logging.getLogger(__name__)


@contextmanager
def supervising(database: Database, lease_seconds: float, *, run_jobs: bool) -> Iterator[None]:
    supervisor = _Supervisor(database, lease_seconds, run_jobs)
    try:
        with ticking("jobs", supervisor.tick, min(1, lease_seconds / 5)):
            yield
    finally:
        # If this fails, the job's lease runs out instead.
        with suppress(UnavailableError, StorageFullError):
            supervisor.dismiss_runner()


class _Runner:
    def __init__(self, database: Database) -> None:
        self.name = f"worker_{secrets.token_hex(8)}"
        # -P: a folder named `app` in the working directory must not be imported.
        command = [sys.executable, "-P", "-m", "app.services.jobs.runner", self.name]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0)
        assert self.process.stdin is not None
        self._lifeline = self.process.stdin
        self._lifeline.write(f"{database.url.render_as_string(hide_password=False)}\n".encode())

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self._lifeline.close()


class _Supervisor:
    def __init__(self, database: Database, lease_seconds: float, run_jobs: bool) -> None:
        self._database = database
        self._lease_seconds = lease_seconds
        self._run_jobs = run_jobs
        self._runner: _Runner | None = None
        self._needed_at = 0.0
        # Since when each running job has looked the same, by this process's own clock.
        self._unchanged_since: dict[OpenJob, float] = {}

    def tick(self) -> None:
        # A failure here forgets them all: silence during an outage says nothing about a worker.
        watched, self._unchanged_since = self._unchanged_since, {}
        if self._runner and (status := self._runner.process.poll()) is not None:
            self.dismiss_runner(interrupted=True)
            _log.warning("The job runner died with status %d.", status)
        jobs, now = open_jobs(self._database), time.monotonic()
        for job in (job for job in jobs if job.worker):
            if self._runner and job.worker == self._runner.name:
                vouch_for(self._database, self._runner.name)
            elif now - self._unchanged_since.setdefault(job, watched.get(job, now)) > (
                self._lease_seconds
            ):
                _log.warning("The worker of %s has gone silent.", job.id)
                take_back(self._database, job, interrupted=True)
        if jobs and self._run_jobs:
            self._runner, self._needed_at = self._runner or _Runner(self._database), now
        elif now - self._needed_at > _IDLE_SECONDS:
            self.dismiss_runner()

    def dismiss_runner(self, *, interrupted: bool = False) -> None:
        if self._runner is None:
            return
        self._runner.kill()
        for job in open_jobs(self._database):
            if job.worker == self._runner.name:
                take_back(self._database, job, interrupted=interrupted)
        self._runner = None
