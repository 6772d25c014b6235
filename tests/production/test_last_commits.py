"""What a request that is cancelled or killed is told agrees with what it stored."""

import asyncio
import threading
from contextlib import closing
from pathlib import Path

import pytest

from app.api.pool import processes
from app.api.pool.processes import ProcessPool
from app.api.shutdown import OrderlyShutdown
from app.errors import UnavailableError
from tests.support.dying import mark_and_die, own_id
from tests.support.locks import opened


@pytest.fixture
def database(database_url):
    with opened(database_url) as made:
        with made.write() as tx:
            tx.exec_driver_sql("CREATE TABLE marks (n integer)")
        yield made


def mark(database):
    with database.write() as tx:
        tx.exec_driver_sql("INSERT INTO marks VALUES (1)")


def marks(database):
    with database.read() as tx:
        return tx.exec_driver_sql("SELECT count(*) FROM marks").scalar()


def cancelled_between(before, after, *, resumes):
    """The request's error, if any. Its thread goes on at once if it `resumes`, or else later."""
    halfway, go_on = threading.Event(), threading.Event()

    def work():
        before()
        halfway.set()
        go_on.wait()
        after()

    async def serve():
        app = OrderlyShutdown(lambda *_: asyncio.to_thread(work))
        request = asyncio.create_task(app({"type": "http"}, None, None))
        await asyncio.to_thread(halfway.wait)
        request.cancel()
        await asyncio.sleep(0)
        if resumes:
            go_on.set()
        (outcome,) = await asyncio.gather(request, return_exceptions=True)
        go_on.set()
        return outcome

    # This also waits for the thread.
    return asyncio.run(serve())


def test_a_thread_that_was_given_up_cannot_commit(database):
    error = cancelled_between(lambda: None, lambda: mark(database), resumes=False)
    assert isinstance(error, UnavailableError)
    assert "Nothing was stored" in error.message
    assert marks(database) == 0


def test_a_request_that_has_committed_may_still_answer(database):
    assert cancelled_between(lambda: mark(database), lambda: None, resumes=True) is None
    assert marks(database) == 1


def test_one_that_has_committed_and_hangs_is_not_said_to_have_stored_nothing(database):
    error = cancelled_between(lambda: mark(database), lambda: None, resumes=False)
    assert "may have been stored" in error.message


def test_a_process_in_steady_use_is_replaced_once_it_is_old(database, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))

    async def ids():
        with closing(ProcessPool(database.url)) as pool:
            young = [await pool.call(own_id, ()) for _ in range(2)]
            monkeypatch.setattr(processes, "_REUSED_FOR_SECONDS", 0)
            return *young, await pool.call(own_id, ())

    monkeypatch.setattr(processes, "_REUSED_FOR_SECONDS", 3600)
    first, second, third = asyncio.run(ids())
    assert first == second != third


def test_nor_is_one_whose_process_is_killed_after_its_commit(database, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))

    async def call():
        with closing(ProcessPool(database.url)) as pool:
            await pool.call(mark_and_die, ())

    with pytest.raises(UnavailableError, match="may have been stored"):
        asyncio.run(call())
    assert marks(database) == 1
