"""The dashboard's routes."""

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from app.dashboard.page_cache import PageCache
from app.dashboard.templating import STATIC
from app.dashboard.views import changes, signing_in, tasks, verdicts
from app.dashboard.views.errors import mark_as_page


def add_pages(app: FastAPI) -> None:
    for views in (signing_in, tasks, verdicts, changes):
        app.include_router(
            views.router, include_in_schema=False, dependencies=[Depends(mark_as_page)]
        )
    app.state.verdict_pages = PageCache()
    app.mount("/static", StaticFiles(directory=STATIC))
