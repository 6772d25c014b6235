"""Webhook events, which commit together with the change that they announce."""

import secrets
import time
from datetime import UTC, datetime

from pydantic_core import to_json

from app.schemas.results import RoundOut
from app.schemas.tasks import LedgerEntry
from app.schemas.trials import ChampionHealth
from app.schemas.webhooks import EventType
from app.storage import webhooks
from app.storage.database import Transaction
from app.storage.webhooks import Event


def announce_round(tx: Transaction, answer: RoundOut) -> None:
    task = str(answer.task)
    if listeners := webhooks.listening(tx, task, "verdict.created"):
        origin = {"winner": answer.winner, "commit": answer.commit, "ci_run_url": answer.ci_run_url}
        for verdict in answer.verdicts:
            # The evidence has no bound on its size, and receivers can fetch it.
            data = verdict.model_dump(mode="json", exclude={"evidence", "fate"}) | origin
            event = _event("verdict.created", task, str(verdict.id), data)
            webhooks.add_deliveries(tx, listeners, event)


def announce_change(tx: Transaction, entry: LedgerEntry) -> None:
    kind: EventType = "rollback.created" if entry.kind == "rollback" else "promotion.created"
    if listeners := webhooks.listening(tx, entry.task, kind):
        event = _event(kind, entry.task, str(entry.position), entry.model_dump(mode="json"))
        webhooks.add_deliveries(tx, listeners, event)


def announce_degradation(tx: Transaction, task: str, health: ChampionHealth) -> None:
    if listeners := webhooks.listening(tx, task, "champion.degraded"):
        data = {"task": task, **health.model_dump(mode="json")}
        webhooks.add_deliveries(
            tx, listeners, _event("champion.degraded", task, health.champion, data)
        )


def _event(kind: EventType, task: str, subject: str, data: dict[str, object]) -> Event:
    now = datetime.now(UTC)
    payload = to_json({"type": kind, "timestamp": now, "data": data}).decode()
    event_id = f"msg_{time.time_ns():016x}{secrets.token_hex(6)}"
    return Event(event_id, kind, task, subject, payload, now)
