"""Brings a database up to this release's schema."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select

from app.storage.database import Database, Transaction
from app.storage.formats import newer_release

# Any number that every replica agrees on.
_ADVISORY_LOCK = int.from_bytes(b"dethrone")
_QUEUE_LOCK = _ADVISORY_LOCK + 1


def migrate(database: Database) -> None:
    """In one transaction and under a lock, so replicas that start together migrate once."""
    with database.read() as tx:
        if is_migrated(tx):
            return
    with database.write() as tx:
        if not database.is_sqlite:
            tx.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        bring_up_to_date(tx)


def bring_up_to_date(tx: Transaction) -> None:
    current = _current_revision(tx)
    if current is not None and current not in _revisions():
        raise newer_release()
    upgrade(tx, "head")


@contextmanager
def queue_migration_lock(database: Database) -> Iterator[None]:
    """DBOS migrates under a lock of the session, which excludes nobody behind a pooler."""
    if database.is_sqlite:
        yield
        return
    while True:
        # A query that waited for the lock would hold up DBOS's `CREATE INDEX CONCURRENTLY`.
        with database.write() as tx:
            if tx.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({_QUEUE_LOCK})").scalar():
                yield
                return
        time.sleep(0.2)


def upgrade(tx: Transaction, revision: str) -> None:
    config = _config()
    config.attributes["connection"] = tx
    command.upgrade(config, revision)


def is_migrated(tx: Transaction) -> bool:
    return _current_revision(tx) == _revisions()[0]


def _current_revision(tx: Transaction) -> str | None:
    return MigrationContext.configure(tx).get_current_revision()


@cache
def _revisions() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    return config
