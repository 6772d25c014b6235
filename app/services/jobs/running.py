"""Plays a job's round or look, and records the loss of a worker.

A worker may write to a job only while the job names it. What it stores and its success commit
together, so neither a cancel nor a second worker can come between them.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from app.errors import UnavailableError
from app.readers.options import in_request_terms
from app.schemas.jobs import FAILURE_KINDS, Failure
from app.schemas.results import RoundOut
from app.schemas.submissions import Origin, RoundIn
from app.schemas.trials import LookOut
from app.services.auth.access import Caller
from app.services.jobs.requests import load_request
from app.services.rounds.submit import plan_round, play_round
from app.services.trials.looks import look
from app.services.uploads import Upload
from app.storage import jobs, workers
from app.storage.database import Database, Transaction
from app.storage.scratch import scratch_folder
from scoring.errors import DethroneError

MAX_INTERRUPTIONS = 5
_REPORT_SECONDS = 0.5
_RETRY_SECONDS = 1
_log = logging.getLogger(__name__)


class _WithdrawnError(Exception):
    """The job was cancelled, or given to another worker."""


def run_job(database: Database, job_id: str, worker: str) -> None:
    """Does nothing if the job has ended or the worker has been given up for dead."""
    run = _Run(database, job_id, worker)
    try:
        _patiently(run.play)
    except _WithdrawnError:
        return
    except DethroneError as error:
        run.fail(error)
    except Exception:
        _log.exception("Job %s failed.", job_id)
        run.fail(DethroneError("internal_error", "The job failed; its worker's log says why."))


def remove_worker(
    database: Database, worker: str, *, died: bool, silent_at: int | None = None
) -> None:
    """DBOS then hands its job on. Only deaths are counted, so deployments never fail a job."""
    with database.write() as tx:
        if not workers.remove(tx, worker, silent_at):
            return
        for job in jobs.release(tx, worker, died=died):
            if job.interruptions >= MAX_INTERRUPTIONS:
                error = DethroneError(
                    "worker_lost",
                    f"The job's worker died {job.interruptions} times, perhaps for lack of memory; "
                    "use fewer particles or rows, or give the workers more.",
                )
                jobs.end(tx, job.id, "failed", failure=_failure(error))


@dataclass
class _Run:
    database: Database
    job_id: str
    worker: str
    done: int = 0
    total: int = 0
    reported_at: float = 0

    def play(self) -> None:
        with self.database.write() as tx:
            alive = workers.heartbeat(tx, self.worker)
            started = alive and jobs.start(tx, self.job_id, self.worker)
        if not started:
            return
        job, role = started
        caller = Caller(job.submitted_by, role, frozenset([job.task]))
        with scratch_folder() as folder:
            upload = Upload(folder)
            with self.database.read() as tx:
                load_request(tx, job.id, upload)
            self.done, self.total = 0, job.passes_total
            play = self._play_look if job.kind == "look" else self._play_round
            play(caller, job.task, upload)

    def _play_round(self, caller: Caller, task: str, upload: Upload) -> None:
        def succeed(tx: Transaction, answer: RoundOut) -> None:
            self._succeed(tx, round_id=answer.id)

        plan = plan_round(self.database, caller, task, upload.parse(RoundIn), upload.file)
        self.total = plan.cost.passes or self.total
        self._report()
        answer, is_new = play_round(self.database, plan, self._advance, succeed)
        if not is_new:
            with self.database.write() as tx:
                succeed(tx, answer)

    def _play_look(self, caller: Caller, task: str, upload: Upload) -> None:
        def succeed(tx: Transaction, answer: LookOut) -> None:
            self._succeed(tx, look=answer)

        look(self.database, caller, task, upload.parse(Origin), self._advance, succeed)

    def fail(self, error: DethroneError) -> None:
        def record() -> None:
            with self.database.write() as tx:
                jobs.end(tx, self.job_id, "failed", self.worker, failure=_failure(error))

        _patiently(record)

    def _advance(self, passes: int) -> None:
        self.done += passes
        if time.monotonic() - self.reported_at >= _REPORT_SECONDS:
            _patiently(self._report)

    def _report(self) -> None:
        # A round starts over when its task moves on, and then takes more passes than it planned.
        total = max(self.done, self.total)
        with self.database.write() as tx:
            if not jobs.note_progress(tx, self.job_id, self.worker, self.done, total):
                raise _WithdrawnError
        self.reported_at = time.monotonic()

    def _succeed(self, tx: Transaction, **result: Any) -> None:
        if not jobs.end(tx, self.job_id, "succeeded", self.worker, **result):
            raise _WithdrawnError


def _patiently(work: Callable[[], None]) -> None:
    """An outage of the database is no fault of the job's."""
    told = False
    while True:
        try:
            return work()
        except UnavailableError as error:
            if not told:
                _log.warning("A job is waiting for the database: %s", error.cause or error)
            told = True
            time.sleep(_RETRY_SECONDS)


def _failure(error: DethroneError) -> dict[str, object]:
    kind, rows = FAILURE_KINDS.get(type(error), ""), list(error.rows)
    return Failure(
        kind=kind, code=error.code, message=in_request_terms(error.message), rows=rows
    ).model_dump()
