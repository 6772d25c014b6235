"""Work that goes on between requests."""

from collections.abc import Iterator
from contextlib import contextmanager

from app.services.jobs.supervisor import supervising
from app.services.webhooks.outbox import sending_webhooks
from app.settings import Settings
from app.storage.database import Database


@contextmanager
def beside_server(settings: Settings, database: Database) -> Iterator[None]:
    with (
        sending_webhooks(database, settings),
        supervising(database, settings.job_lease_seconds, run_jobs=settings.run_jobs),
    ):
        yield
