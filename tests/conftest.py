import pytest

from tests.support import postgres
from tests.support.server import Server

pytest.register_assert_rewrite("tests.support.tasks")

from tests.support.tasks import Task  # noqa: E402

DATABASES = ["sqlite", "postgresql"]


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail if any test is skipped.")
    parser.addoption("--in-process", action="store_true", help="Only tests that start no program.")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--in-process"):
        config.hook.pytest_deselected(items=list(filter(starts_a_program, items)))
        items[:] = [item for item in items if not starts_a_program(item)]


def starts_a_program(item):
    servers = {"cluster", "server", "sqlite_server", "postgresql_server"} & set(item.fixturenames)
    launchers = {"Server", "subprocess"} & set(vars(item.module))
    return bool(servers or launchers) or "postgresql" in item.name


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def cluster():
    if postgres.PROGRAMS is None:
        pytest.skip("PostgreSQL's programs are not installed")
    started = postgres.Cluster()
    yield started
    started.close()


@pytest.fixture(scope="session")
def sqlite_server(tmp_path_factory):
    """For tests that need a server and do not care about its database."""
    with Server(tmp_path_factory.mktemp("home")) as started:
        yield started


@pytest.fixture(scope="session")
def postgresql_server(tmp_path_factory, cluster):
    with Server(tmp_path_factory.mktemp("home"), cluster.new_database()) as started:
        yield started


@pytest.fixture(params=DATABASES)
def server(request):
    """A server that tests share, on each database in turn."""
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture(params=DATABASES)
def database_url(request, tmp_path):
    """An empty database of each kind, for a test that needs one to itself."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'own.db'}"
    return request.getfixturevalue("cluster").new_database()


@pytest.fixture
def api(server):
    with server.client() as client:
        yield client


@pytest.fixture
def task(api):
    return Task(api)
