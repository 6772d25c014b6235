"""Puts the web application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app.api.context import Context
from app.api.not_modified import NotModifiedCache
from app.api.offloading import Offloader
from app.api.openapi import describe_bodies
from app.api.problems import PROBLEM_RESPONSES, answer_with_problems
from app.api.request_logging import RequestLogging
from app.api.routes import V1_ROUTERS, metrics, probes
from app.api.shutdown import OrderlyShutdown
from app.dashboard.views import add_pages
from app.dashboard.views.errors import page_or_document
from app.logs import configure_logging
from app.services.auth.access import Authenticator, token_hash
from app.services.auth.tokens import admin_token
from app.services.jobs.supervisor import supervising
from app.services.opening import open_database
from app.services.sweeping import sweeping
from app.services.webhooks.outbox import sending_webhooks
from app.settings import Settings
from app.storage.revision import Revision


def create_app(settings: Settings | None = None) -> FastAPI:
    chosen = settings or Settings()
    configure_logging()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with open_database(chosen) as database:
            authenticator = Authenticator(database, token_hash(admin_token(chosen, database)))
            with (
                metrics.keeping_shared_counts(),
                sweeping(),
                closing(Offloader(database)) as offloader,
                sending_webhooks(database, chosen),
                supervising(database, chosen.job_lease_seconds, run_jobs=chosen.run_jobs),
            ):
                revision = Revision(database)
                app.state.context = Context(chosen, database, authenticator, offloader, revision)
                yield
                await revision.close()

    app: FastAPI = FastAPIOffline(
        title="Dethrone",
        summary="Did the challenger really beat the champion, with nothing getting worse?",
        version=version("dethrone"),
        lifespan=lifespan,
        responses=PROBLEM_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.include_router(probes.router)
    app.include_router(metrics.router)
    for router in V1_ROUTERS:
        app.include_router(router, prefix="/v1")
    answer_with_problems(app, page_or_document)
    describe_bodies(app)
    add_pages(app)
    app.add_middleware(NotModifiedCache)
    app.add_middleware(OrderlyShutdown)
    app.add_middleware(RequestLogging, respond=page_or_document)
    return app
