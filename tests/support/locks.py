"""A server's database, reached directly."""

from contextlib import closing, contextmanager

from app.settings import Settings
from app.storage import tasks
from app.storage.database import Database, database_url


def opened(url):
    return closing(Database(database_url(Settings(database_url=url))))


@contextmanager
def holding_lock(url, task):
    """As a slow round of that task would."""
    with opened(url) as database, database.write() as tx:
        tasks.get(tx, task.name, lock=True)
        yield


def rounds_stored(url):
    with opened(url) as database, database.read() as tx:
        return tx.exec_driver_sql("SELECT count(*) FROM rounds").scalar()
