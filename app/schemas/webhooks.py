"""Webhooks, and the events sent to them."""

from datetime import datetime
from typing import Literal, get_args

from pydantic import Field

from app.schemas.text import Line, TaskName
from scoring.wire import Record

EventType = Literal["verdict.created", "promotion.created", "rollback.created", "champion.degraded"]
DeliveryStatus = Literal["pending", "delivered", "failed"]


class WebhookIn(Record):
    url: Line
    task: TaskName | None = Field(None, description="Leave out for every task, present and future.")
    events: list[EventType] = Field(list(get_args(EventType)), min_length=1, max_length=10)


class WebhookOut(WebhookIn):
    id: str
    created_by: str
    created_at: datetime
    disabled_at: datetime | None = Field(None, description="When its receiver answered 410 Gone.")


class NewWebhook(WebhookOut):
    secret: str = Field(description="Signs each delivery. It is shown only this once.")


class Delivery(Record):
    id: str = Field(description="Sent as `webhook-id`; the same in every attempt.")
    type: EventType
    task: str
    subject: str = Field(
        description="The verdict's id, the ledger entry's position, or the champion."
    )
    status: DeliveryStatus
    attempts: int
    response_status: int | None = Field(description="Of the latest attempt.")
    error: str | None = Field(description="Why the latest attempt failed.")
    created_at: datetime
    last_attempt_at: datetime | None
    next_attempt_at: datetime | None
