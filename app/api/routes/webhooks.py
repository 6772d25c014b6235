from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from app.api.bodies import Json
from app.api.context import Admin, Db, context_of
from app.api.parameters import Reference
from app.api.polling import Limit
from app.schemas.results import Listing
from app.schemas.text import LINE_PATTERN
from app.schemas.webhooks import Delivery, DeliveryStatus, NewWebhook, WebhookIn, WebhookOut
from app.services.webhooks import registration

router = APIRouter(prefix="/webhooks", tags=["webhooks"])
_Before = Annotated[
    str | None,
    Query(pattern=LINE_PATTERN, max_length=200, description="The last `id` of the page before."),
]


@router.post("", status_code=201)
def create_webhook(
    caller: Admin,
    body: Annotated[WebhookIn, Depends(Json(WebhookIn))],
    database: Db,
    request: Request,
) -> NewWebhook:
    allowed = context_of(request).settings.webhook_allowed_networks
    return registration.create_webhook(database, caller, body, allowed)


@router.get("")
def list_webhooks(caller: Admin, database: Db) -> Listing[WebhookOut]:
    return Listing(items=registration.list_webhooks(database, caller))


@router.get("/{id}")
def get_webhook(caller: Admin, id: Reference, database: Db) -> WebhookOut:
    return registration.get_webhook(database, caller, id)


@router.delete("/{id}")
def delete_webhook(caller: Admin, id: Reference, database: Db) -> WebhookOut:
    """Its deliveries go with it, sent or not."""
    return registration.delete_webhook(database, caller, id)


@router.get("/{id}/deliveries")
def list_deliveries(
    caller: Admin,
    id: Reference,
    database: Db,
    status: DeliveryStatus | None = None,
    before: _Before = None,
    limit: Limit = 100,
) -> Listing[Delivery]:
    """Newest first."""
    return Listing(items=registration.list_deliveries(database, caller, id, status, before, limit))
