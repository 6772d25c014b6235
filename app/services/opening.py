"""Opens the database that the settings name, for the server and for commands alike."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from app.errors import NotFoundError, UnavailableError
from app.settings import Settings
from app.storage.database import Database, database_url
from app.storage.migrating import is_migrated, migrate

_READY_WAIT_SECONDS = 2


@contextmanager
def open_database(settings: Settings, *, create: bool = True) -> Iterator[Database]:
    """Commands that only read pass `create=False`: a wrong path must not look like no history."""
    url = database_url(settings)
    if not create and url.get_backend_name() == "sqlite" and not Path(str(url.database)).exists():
        raise NotFoundError(
            "no_database",
            f"There is no database at {url.database}; set DETHRONE_HOME or DETHRONE_DATABASE_URL.",
        )
    with closing(Database(url)) as database:
        migrate(database)
        yield database


def check_ready(database: Database) -> None:
    with database.read(_READY_WAIT_SECONDS) as tx:
        if not is_migrated(tx):
            raise UnavailableError("not_migrated", "The database's schema is not this release's.")
