"""For tests that damage what is stored, and so cannot use the server that others verify."""

from contextlib import closing

import pytest

from app.settings import Settings
from app.storage.database import Database, database_url
from tests.support.server import Server


@pytest.fixture(scope="module", params=["sqlite", "postgresql"], name="server")
def spoiled_server(request, tmp_path_factory):
    url = None if request.param == "sqlite" else request.getfixturevalue("cluster").new_database()
    with Server(tmp_path_factory.mktemp("home"), url) as started:
        yield started


@pytest.fixture(name="database")
def spoiled_database(server):
    with closing(Database(database_url(Settings(database_url=server.database_url)))) as opened:
        yield opened
