"""Registering webhooks, and reading what was sent to them."""

import base64
import secrets
from datetime import UTC, datetime

from app.errors import ConflictError, NotFoundError
from app.schemas.webhooks import Delivery, DeliveryStatus, NewWebhook, WebhookIn, WebhookOut
from app.services.auth.access import Caller
from app.services.webhooks.targets import Networks, checked_target
from app.storage import tasks, webhooks
from app.storage.database import Database, Transaction

# For one task; and as many again for all tasks.
MAX_WEBHOOKS = 20


def create_webhook(
    database: Database, caller: Caller, request: WebhookIn, allowed: Networks
) -> NewWebhook:
    if request.task is None:
        caller.require_operator()
    caller.require("admin", request.task)
    checked_target(request.url, allowed)
    webhook = NewWebhook(
        **dict(request),
        id=f"whk_{secrets.token_hex(12)}",
        secret=f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
        created_by=caller.name,
        created_at=datetime.now(UTC),
    )
    with database.write() as tx:
        if request.task is not None:
            tasks.get(tx, request.task, lock=True)
        if sum(other.task == request.task for other in webhooks.every(tx)) >= MAX_WEBHOOKS:
            message = f"There are {MAX_WEBHOOKS} such webhooks already; delete one first."
            raise ConflictError("too_many_webhooks", message)
        webhooks.add(tx, webhook)
    return webhook


def list_webhooks(database: Database, caller: Caller) -> list[WebhookOut]:
    caller.require("admin")
    with database.read() as tx:
        return [webhook for webhook in webhooks.every(tx) if caller.sees(webhook.task)]


def get_webhook(database: Database, caller: Caller, webhook_id: str) -> WebhookOut:
    with database.read() as tx:
        return _webhook(tx, caller, webhook_id)


def delete_webhook(database: Database, caller: Caller, webhook_id: str) -> WebhookOut:
    with database.write() as tx:
        webhook = _webhook(tx, caller, webhook_id)
        webhooks.remove(tx, webhook.id)
    return webhook


def list_deliveries(
    database: Database,
    caller: Caller,
    webhook_id: str,
    status: DeliveryStatus | None,
    before: str | None,
    limit: int,
) -> list[Delivery]:
    with database.read() as tx:
        webhook = _webhook(tx, caller, webhook_id)
        return webhooks.latest_deliveries(tx, webhook.id, status, before, limit)


def _webhook(tx: Transaction, caller: Caller, webhook_id: str) -> WebhookOut:
    caller.require("admin")
    webhook = webhooks.find(tx, webhook_id)
    if webhook is None or not caller.sees(webhook.task):
        raise NotFoundError("webhook_not_found", "There is no such webhook.")
    return webhook
