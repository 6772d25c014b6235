from typing import Literal

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter

from app.api.context import Db
from app.services.opening import check_ready
from scoring.wire import Record

router = APIRouter(tags=["probes"])
# The threads that other routes share may all be waiting for the database.
_OWN_THREADS = CapacityLimiter(40)


class Health(Record):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def alive() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
async def ready(database: Db) -> Health:
    """The database is reachable and migrated."""
    await to_thread.run_sync(check_ready, database, limiter=_OWN_THREADS)
    return Health()
