import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from app.api.context import Db, Reader
from app.services.history import totals
from app.storage.scratch import in_use

router = APIRouter(tags=["probes"])


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(caller: Reader, database: Db) -> Response:
    """For Prometheus: this replica's requests, and the totals on record."""
    caller.require_every_task()
    counts = totals(database)
    return Response(
        generate_latest(_requests()) + generate_latest(_Totals(counts)),
        status_code=503 if counts is None else 200,
        media_type=CONTENT_TYPE_LATEST,
    )


def keeping_shared_counts() -> AbstractContextManager[None]:
    """Workers outlive a parent that is killed, and so must the folder that they count in."""
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    return in_use(Path(folder)) if folder else nullcontext()


def _requests() -> CollectorRegistry:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return REGISTRY
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return registry


@dataclass(frozen=True)
class _Totals:
    # None while the database is down.
    counts: dict[str, int] | None

    def collect(self) -> Iterator[Metric]:
        up = self.counts is not None
        yield GaugeMetricFamily("dethrone_database_up", "Whether the database answers.", up)
        for name, count in (self.counts or {}).items():
            yield CounterMetricFamily(f"dethrone_{name}", "On record, for all replicas.", count)
