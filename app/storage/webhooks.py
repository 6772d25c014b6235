"""Webhooks, and the outbox of what is still to be sent to them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import bindparam, delete, insert, select, update

from app.schemas.webhooks import Delivery, DeliveryStatus, EventType, NewWebhook, WebhookOut
from app.storage.database import Transaction
from app.storage.tables import deliveries, webhooks

_SHOWN = select(*(webhooks.c[name] for name in WebhookOut.model_fields))
_LISTENING = (
    select(webhooks.c.id, webhooks.c.events)
    .where(webhooks.c.task.is_(None) | (webhooks.c.task == bindparam("task")))
    .where(webhooks.c.disabled_at.is_(None))
    # Holds off a delete, which would otherwise fail the change that is being announced.
    .with_for_update(read=True, key_share=True)
)
_WITH_WORK = select(webhooks.c.id).where(
    select(deliveries.c.id)
    .where(deliveries.c.webhook == webhooks.c.id, deliveries.c.next_attempt_at <= bindparam("now"))
    .exists()
)


@dataclass(frozen=True)
class Event:
    id: str
    type: EventType
    task: str
    subject: str
    payload: str
    created_at: datetime


@dataclass(frozen=True)
class Claim:
    """One attempt, which no other sender makes."""

    webhook: str
    id: str
    attempts: int
    payload: str
    url: str
    secret: str


def add(tx: Transaction, webhook: NewWebhook) -> None:
    tx.execute(insert(webhooks), webhook.model_dump())


def find(tx: Transaction, webhook_id: str) -> WebhookOut | None:
    row = tx.execute(_SHOWN.where(webhooks.c.id == webhook_id)).first()
    return WebhookOut(**row._mapping) if row else None


def every(tx: Transaction) -> list[WebhookOut]:
    return [WebhookOut(**row._mapping) for row in tx.execute(_SHOWN.order_by("created_at"))]


def remove(tx: Transaction, webhook_id: str) -> None:
    tx.execute(select(webhooks.c.id).where(webhooks.c.id == webhook_id).with_for_update())
    tx.execute(delete(deliveries).where(deliveries.c.webhook == webhook_id))
    tx.execute(delete(webhooks).where(webhooks.c.id == webhook_id))


def disable(tx: Transaction, webhook_id: str, now: datetime, error: str) -> None:
    tx.execute(update(webhooks).where(webhooks.c.id == webhook_id).values(disabled_at=now))
    pending = update(deliveries).where(
        deliveries.c.webhook == webhook_id, deliveries.c.next_attempt_at.is_not(None)
    )
    tx.execute(pending.values(status="failed", error=error, payload=None, next_attempt_at=None))


def listening(tx: Transaction, task: str, event_type: EventType) -> list[str]:
    return [row.id for row in tx.execute(_LISTENING, {"task": task}) if event_type in row.events]


def add_deliveries(tx: Transaction, webhook_ids: Sequence[str], event: Event) -> None:
    row = {**asdict(event), "status": "pending", "attempts": 0, "next_attempt_at": event.created_at}
    tx.execute(insert(deliveries), [{**row, "webhook": each} for each in webhook_ids])


def latest_deliveries(
    tx: Transaction, webhook_id: str, status: DeliveryStatus | None, before: str | None, limit: int
) -> list[Delivery]:
    query = select(*(deliveries.c[name] for name in Delivery.model_fields))
    query = query.where(deliveries.c.webhook == webhook_id)
    if status is not None:
        query = query.where(deliveries.c.status == status)
    if before is not None:
        query = query.where(deliveries.c.id < before)
    rows = tx.execute(query.order_by(deliveries.c.id.desc()).limit(limit))
    return [Delivery(**row._mapping) for row in rows]


def with_work(tx: Transaction, now: datetime) -> list[str]:
    return list(tx.execute(_WITH_WORK, {"now": now}).scalars())


def claim_next(tx: Transaction, webhook_id: str, now: datetime, until: datetime) -> Claim | None:
    of_webhook, due_at = deliveries.c.webhook == webhook_id, deliveries.c.next_attempt_at
    due = select(deliveries).where(of_webhook, due_at <= now).order_by(due_at, deliveries.c.id)
    row = tx.execute(due.limit(1).with_for_update(skip_locked=True)).first()
    if row is None:
        return None
    claimed = update(deliveries).where(of_webhook, deliveries.c.id == row.id)
    tx.execute(
        claimed.values(attempts=row.attempts + 1, last_attempt_at=now, next_attempt_at=until)
    )
    target = tx.execute(select(webhooks).where(webhooks.c.id == webhook_id)).one()
    return Claim(webhook_id, row.id, row.attempts + 1, row.payload, target.url, target.secret)


def settle(
    tx: Transaction,
    claim: Claim,
    response_status: int | None,
    error: str | None,
    retry_at: datetime | None,
) -> None:
    status = "delivered" if error is None else "pending" if retry_at else "failed"
    values = {"status": status, "response_status": response_status, "error": error}
    if retry_at is None:
        values["payload"] = None
    still_claimed = update(deliveries).where(
        deliveries.c.webhook == claim.webhook,
        deliveries.c.id == claim.id,
        deliveries.c.attempts == claim.attempts,
        deliveries.c.status == "pending",
    )
    tx.execute(still_claimed.values(**values, next_attempt_at=retry_at))
