from typing import Literal

from fastapi import APIRouter

from app.api.context import Db
from app.services.opening import check_ready
from scoring.wire import Record

router = APIRouter(tags=["probes"])


class Health(Record):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def alive() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
def ready(database: Db) -> Health:
    """The database is reachable and migrated."""
    check_ready(database)
    return Health()
