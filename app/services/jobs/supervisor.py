"""Keeps a runner process alive while there are jobs, and notices workers that are gone.

With the runner in a process of its own, a job neither slows the server's answers nor takes the
server down with it, and a service with no jobs never loads DBOS. DBOS learns of a dead worker only
from its hosted Conductor, so the heartbeats are ours. A busy runner could not be trusted to send
them on time, so its supervisor does.
"""

import logging
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from app.errors import StorageFullError, UnavailableError
from app.services.jobs.running import remove_worker
from app.services.ticking import ticking
from app.storage import jobs, workers
from app.storage.database import Database

_IDLE_SECONDS = 120
_log = logging.getLogger(__name__)


@contextmanager
def supervising(database: Database, lease_seconds: float, *, run_jobs: bool) -> Iterator[None]:
    supervisor = _Supervisor(database, lease_seconds, run_jobs)
    try:
        with ticking("jobs", supervisor.tick, min(1, lease_seconds / 5)):
            yield
    finally:
        # If this fails, the worker's lease runs out instead.
        with suppress(UnavailableError, StorageFullError):
            supervisor.stop_runner()


@dataclass
class _Supervisor:
    database: Database
    lease_seconds: float
    run_jobs: bool
    runner: subprocess.Popen[bytes] | None = None
    worker: str = ""
    needed_at: float = 0
    # When each worker's present count of heartbeats was first seen, by this process's own clock.
    first_seen: dict[tuple[str, int], float] = field(default_factory=dict)

    def tick(self) -> None:
        # A failure here forgets them all: silence during an outage says nothing about a worker.
        watched, self.first_seen = self.first_seen, {}
        if self.runner and (status := self.runner.poll()) is not None:
            # A signal to the whole process group can catch it before it has begun to ignore those.
            self.stop_runner(died=status not in (-signal.SIGTERM, -signal.SIGINT))
            _log.warning("The job runner died with status %d.", status)
        with self.database.read() as tx:
            heartbeats = workers.heartbeats(tx) if jobs.open_ids(tx) else None
        now = time.monotonic()
        if heartbeats is None:
            if now - self.needed_at > _IDLE_SECONDS:
                self.stop_runner()
            return
        self.needed_at = now
        if self.run_jobs and not self._heartbeat():
            self.stop_runner()
            self._start_runner()
        self.first_seen = {beat: watched.get(beat, now) for beat in heartbeats.items()}
        for (worker, count), since in self.first_seen.items():
            if now - since > self.lease_seconds:
                _log.warning("%s has gone silent.", worker)
                remove_worker(self.database, worker, died=True, silent_at=count)

    def stop_runner(self, *, died: bool = False) -> None:
        if self.runner:
            with self.runner:
                self.runner.kill()
            remove_worker(self.database, self.worker, died=died)
            self.runner = None

    def _heartbeat(self) -> bool:
        with self.database.write() as tx:
            return workers.heartbeat(tx, self.worker) and self.runner is not None

    def _start_runner(self) -> None:
        self.worker = f"worker_{secrets.token_hex(8)}"
        with self.database.write() as tx:
            workers.add(tx, self.worker)
        # -P: a folder named `app` in the working directory must not be imported.
        command = [sys.executable, "-P", "-m", "app.services.jobs.runner", self.worker]
        self.runner = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0)
        url = self.database.url.render_as_string(hide_password=False)
        assert self.runner.stdin is not None
        self.runner.stdin.write(f"{url}\n".encode())
