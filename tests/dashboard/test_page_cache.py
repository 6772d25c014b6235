import asyncio
import pickle
import weakref
from contextlib import suppress

import pytest
from sqlalchemy import insert

from app.dashboard.page_cache import PageCache
from app.dashboard.verdict_page import VerdictPage, verdict_pages
from app.errors import UnavailableError
from app.schemas.tasks import TaskIn
from app.services import tasks
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.settings import Settings
from app.storage.tables import deletions
from tests.support.reigns import SHAPES, fresh_round
from tests.support.showcase import compared


@pytest.fixture
def database(tmp_path, database_url):
    with open_database(Settings(home=tmp_path, database_url=database_url)) as opened:
        yield opened


def test_views_at_once_share_one_drawing_and_a_failure_is_not_kept(database):
    drawings = []

    async def draw():
        drawings.append(VerdictPage(None, None))
        await asyncio.sleep(0.01)
        if len(drawings) == 1:
            raise UnavailableError("worker_lost", "Try again.")
        return drawings[-1]

    async def view():
        cache = PageCache()
        with suppress(UnavailableError):
            await cache.page(database, "verdict", draw)
        return await asyncio.gather(*(cache.page(database, "verdict", draw) for _ in range(12)))

    pages = asyncio.run(view())
    assert len(drawings) == 2
    assert all(page is drawings[1] for page in pages)


def test_a_deletion_elsewhere_empties_it_though_nobody_visits(database):
    tasks.create_task(database, OPERATOR, TaskIn(name="task"))

    async def draw():
        return VerdictPage(None, None)

    async def view_then_delete():
        cache = PageCache()
        page = weakref.ref(await cache.page(database, "verdict", draw))
        await asyncio.sleep(2.5)
        assert page() is not None
        with database.write() as tx:
            row = {"position": 1, "task": "task", "document": "", "hash": ""}
            tx.execute(insert(deletions), row)
        async with asyncio.timeout(60):
            while page() is not None:
                await asyncio.sleep(0.1)

    asyncio.run(view_then_delete())


@pytest.mark.parametrize("shape", SHAPES)
def test_a_page_holds_no_column_of_its_rows(shape):
    answer, scored = compared(fresh_round(shape, 0, 60_000))
    (page,) = verdict_pages(answer, answer.verdicts, scored)
    assert page.figures
    assert len(pickle.dumps(page)) < 8 * 60_000 / 2
