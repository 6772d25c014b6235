"""Sends the deliveries that are due. Each webhook has its own thread, so none waits for another."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from app.errors import StorageFullError, UnavailableError
from app.services.ticking import ticking
from app.services.webhooks.sending import deliver_next
from app.settings import Settings
from app.storage import webhooks
from app.storage.database import Database

_POLL_SECONDS = 1
# An attempt that takes longer than this at shutdown is made again when its claim runs out.
_GRACE_SECONDS = 2
_log = logging.getLogger(__name__)


@contextmanager
def sending_webhooks(database: Database, settings: Settings) -> Iterator[None]:
    senders: dict[str, threading.Thread] = {}
    stopping = threading.Event()

    def drain(webhook_id: str) -> None:
        try:
            while not stopping.is_set() and deliver_next(database, settings, webhook_id):
                pass
        except (UnavailableError, StorageFullError) as error:
            _log.warning("Webhook %s is held up: %s", webhook_id, error)

    def start_senders() -> None:
        for webhook_id in [each for each, thread in senders.items() if not thread.is_alive()]:
            del senders[webhook_id]
        with database.read() as tx:
            due = webhooks.with_work(tx, datetime.now(UTC))
        for webhook_id in set(due) - set(senders):
            senders[webhook_id] = threading.Thread(target=drain, args=[webhook_id], daemon=True)
            senders[webhook_id].start()

    try:
        with ticking("webhooks", start_senders, _POLL_SECONDS):
            yield
    finally:
        stopping.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in senders.values():
            thread.join(deadline - time.monotonic())
