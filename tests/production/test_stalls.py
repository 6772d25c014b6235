"""A PostgreSQL that is paused is given up; one that is only slow is waited for."""

import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext, suppress

import psycopg
import pytest

from app.errors import UnavailableError
from app.storage import database as storage
from tests.support import postgres
from tests.support.costly import send
from tests.support.jobs import eventually, worker
from tests.support.locks import holding_lock, opened, rounds_stored
from tests.support.lossy_proxy import losing_queries
from tests.support.server import Server
from tests.support.tasks import Task, answered, at_once, problem

pytestmark = pytest.mark.skipif(not postgres.PROGRAMS, reason="PostgreSQL is not installed")
TIMEOUT_SECONDS = 3
# The docs allow a request the time-out and five seconds more.
ANSWER_SECONDS = TIMEOUT_SECONDS + 5


@pytest.fixture(scope="module")
def cluster():
    with closing(postgres.Cluster()) as own:
        yield own


@pytest.fixture
def direct(cluster):
    return cluster.new_database()


@pytest.fixture(params=["direct", "pgbouncer"])
def url(request, cluster, direct):
    pooled = request.param == "pgbouncer"
    if pooled and not postgres.PGBOUNCER:
        pytest.skip("pgbouncer is not installed")
    with cluster.behind_pgbouncer(direct) if pooled else nullcontext(direct) as reached:
        yield f"{reached}?connect_timeout={TIMEOUT_SECONDS}"


def waiting_for_locks(url):
    with psycopg.connect(url) as link:
        return link.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0]


def impatient(url):
    return opened(f"{url}?connect_timeout=2")


def ask(database, query="SELECT 1"):
    with database.read() as tx:
        return tx.exec_driver_sql(query).scalar()


def answers(database):
    with suppress(UnavailableError):
        return ask(database)


def open_connections(database, count):
    """Leaves them idle in the pool, and returns their processes."""
    with ExitStack() as stack:
        begun = [stack.enter_context(database.read()) for _ in range(count)]
        return [tx.exec_driver_sql("SELECT pg_backend_pid()").scalar() for tx in begun]


def limited_to(connections, url):
    role = f"role_{secrets.token_hex(4)}"
    with psycopg.connect(url) as link:
        link.execute(f"CREATE ROLE {role} LOGIN CONNECTION LIMIT {connections}")
    return url.replace("postgres@", f"{role}@")


def test_a_pause_is_a_503_and_then_all_works_again(tmp_path, cluster, url):
    with ExitStack() as stack:
        server = stack.enter_context(Server(tmp_path, url, shutdown_seconds=1))
        api = stack.enter_context(server.client())
        reader = stack.enter_context(server.client(server.new_token("reader")))
        jobs = stack.enter_context(worker(server))
        task, small, large = Task(api), Task(api), Task(api)
        (verdict,) = answered(send(task, large=True), 201)["verdicts"]
        known = {"If-None-Match": task.get("/champion").headers["etag"]}
        eventually(lambda: "waiting for jobs" in server.log.read_text())

        def poll():
            return reader.get(f"{task.path}/champion", headers=known)

        writes = [
            lambda: task.promote(verdict),
            lambda: send(small, large=False),
            lambda: send(large, large=True),
        ]
        reads = [lambda: api.get("/readyz"), lambda: reader.get("/metrics"), *[poll] * 50]
        assert poll().status_code == 304
        with cluster.paused():
            for calls in (writes + reads[:3], reads):
                for response in at_once(calls):
                    problem(response, 503, "database_unavailable")
                    assert response.elapsed.total_seconds() < ANSWER_SECONDS
            answered(api.get("/healthz"), 200)
            scraped = api.get("/metrics")
            assert (scraped.status_code, "dethrone_database_up 0.0" in scraped.text) == (503, True)
        eventually(lambda: api.get("/readyz").is_success, ANSWER_SECONDS)
        assert poll().status_code == 304
        for write in writes:
            answered(write(), 201)

        with cluster.paused():
            time.sleep(1.5)
            for process in (server.process, jobs):
                process.terminate()
            assert [process.wait(1 + 5) for process in (server.process, jobs)] == [0, 0]
    assert rounds_stored(url) == 3
    assert server.run("dethrone", "verify").returncode == 0
    assert "Traceback" not in server.log.read_text()


def test_waits_for_a_lock_are_not_cut_off_even_when_they_fill_the_pooler(tmp_path, direct, url):
    with Server(tmp_path, url) as server, server.client() as api, ThreadPoolExecutor(4) as threads:
        task = Task(api)
        with holding_lock(direct, task):
            rounds = [threads.submit(send, task, large=False) for _ in range(4)]
            eventually(lambda: waiting_for_locks(direct) == 4)
            time.sleep(ANSWER_SECONDS)
        assert sorted(each.result().status_code for each in rounds) == [200, 200, 200, 201]


def test_a_slow_statement_is_not_cut_off(url):
    with opened(url) as database, database.read() as tx:
        tx.exec_driver_sql(f"SELECT pg_sleep({TIMEOUT_SECONDS + 2})")
        assert tx.exec_driver_sql("SHOW transaction_isolation").scalar() == "repeatable read"


def test_a_pause_in_mid_transaction_stores_none_of_it(cluster, url, monkeypatch):
    monkeypatch.setattr(storage, "_POOLER_SECONDS", TIMEOUT_SECONDS + 2)
    with opened(url) as database:
        with database.write() as tx:
            tx.exec_driver_sql("CREATE TABLE parts (data bytea)")

        def store_across_a_pause(pause):
            with database.write() as tx:
                tx.exec_driver_sql("INSERT INTO parts VALUES ('')")
                pause.enter_context(cluster.paused())
                # More than the sockets' buffers hold.
                tx.exec_driver_sql("INSERT INTO parts VALUES (%s)", (secrets.token_bytes(2**25),))

        began = time.monotonic()
        with ExitStack() as pause, pytest.raises(UnavailableError):
            store_across_a_pause(pause)
        assert time.monotonic() - began < ANSWER_SECONDS
    with opened(url) as database, database.write() as tx:
        tx.exec_driver_sql("LOCK TABLE parts")
        assert tx.exec_driver_sql("SELECT count(*) FROM parts").scalar() == 0


def test_a_lost_probe_neither_prolongs_a_stall_nor_lives_on(cluster, direct):
    with losing_queries(direct, cluster.port) as (proxied, losing), impatient(proxied) as database:
        assert answers(database)
        losing.set()
        assert not answers(database)
        assert not answers(database)
        losing.clear()
        eventually(lambda: answers(database), ANSWER_SECONDS)
        eventually(lambda: all(each.name != "probe" for each in threading.enumerate()), 10)


def test_a_stall_ends_though_no_new_connection_is_allowed(cluster, direct):
    url = limited_to(3, direct)
    with impatient(url) as database:
        open_connections(database, 3)
        with cluster.paused():
            assert not answers(database)

        def take_the_free_place():
            with suppress(psycopg.OperationalError):
                return psycopg.connect(url)

        with eventually(take_the_free_place, 10):
            eventually(lambda: answers(database), ANSWER_SECONDS)


def test_a_slow_statement_is_not_cut_off_at_the_limit_of_connections(direct, monkeypatch):
    monkeypatch.setattr(storage, "_POOLER_SECONDS", 3)
    with impatient(limited_to(1, direct)) as database:
        assert ask(database, "SELECT 7 FROM pg_sleep(4)") == 7


def test_open_connections_go_on_while_new_ones_hang(cluster, direct):
    with impatient(direct) as database, ThreadPoolExecutor(1) as threads:
        open_connections(database, 2)
        with postgres.stopped(cluster.postmaster):
            slow = threads.submit(ask, database, "SELECT 7 FROM pg_sleep(5)")
            while not slow.done():
                assert answers(database)
                time.sleep(1.5)
        assert slow.result() == 7


def test_one_hung_connection_is_replaced(direct):
    with impatient(direct) as database, postgres.stopped(*open_connections(database, 1)):
        assert ask(database) == 1


def test_with_every_connection_and_thread_taken_readyz_says_busy(tmp_path, direct):
    with Server(tmp_path, direct) as server, server.client() as api:
        task = Task(api)
        (verdict,) = task.play()["verdicts"]
        with ThreadPoolExecutor(45) as threads, holding_lock(direct, task):
            promotions = [threads.submit(task.promote, verdict) for _ in range(45)]
            eventually(lambda: waiting_for_locks(direct) == 20)
            ready = api.get("/readyz")
        assert "busy" in problem(ready, 503, "database_unavailable")["detail"]
        assert ready.elapsed.total_seconds() < ANSWER_SECONDS
        assert all(each.result().is_success for each in promotions)
        answered(api.get("/readyz"), 200)
    assert "None of 20 connections came free" in server.log.read_text()
