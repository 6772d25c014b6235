"""Views and seals, when their clients leave or the disk is full."""

import json
import resource
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from app.api.viewing import LARGE_ROWS
from tests.support.costly import pool_processes
from tests.support.jobs import eventually
from tests.support.locks import opened
from tests.support.postgres import stopped
from tests.support.server import ADMIN_TOKEN, Server
from tests.support.tasks import Task, answered, observations, point_fit, problem

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("downloads")
    made = Server(home, run_jobs="false")
    made.environment["TMPDIR"] = str(home)
    with made:
        yield made


def sealing(task, rows):
    path = f"/datasets/{answered(task.post('/datasets', observations(rows)), 201)['id']}/seals"
    return lambda **options: task.post(path, {"holdout_after": rows - 10}, **options)


def seals_stored(server):
    with opened(server.database_url) as database, database.read() as tx:
        return tx.exec_driver_sql("SELECT count(*) FROM seals").scalar()


def test_a_seal_whose_answer_finds_no_room_is_not_stored(server, task):
    seal, before = sealing(task, 20_000), seals_stored(server)
    # With its log emptied, the database has room for a seal. The answer is larger.
    with closing(sqlite3.connect(server.home / "dethrone.db")) as link:
        link.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (400_000, limits[1]))
    try:
        refused = seal()
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    assert "temporary files" in problem(refused, 507, "storage_full")["detail"]
    assert seals_stored(server) == before


def test_a_seal_is_answered_whole_whatever_range_is_asked_for(task):
    sealed = answered(sealing(task, 40)(headers={"Range": "bytes=99999999-"}), 201)
    assert len(sealed["training"]["y"]) == 31


def test_waiting_views_hold_up_no_seal_and_are_skipped_if_their_clients_left(server, api, task):
    rows = observations(LARGE_ROWS + 1)
    fits = {"champion": point_fit("v1", 2, rows), "challengers": [point_fit("v2", 1, rows)]}
    verdict = task.play({"dataset": rows, **fits})["verdicts"][0]["id"]
    seal = sealing(Task(api), LARGE_ROWS + 1)
    download, page = f"/v1/verdicts/{verdict}/pointwise", f"/verdicts/{verdict}"

    def ask_for(path):
        link = clients.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        head = f"GET {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n\r\n"
        link.sendall(head.encode())

    def statuses(route):
        lines = server.log.read_text().splitlines()
        return [json.loads(line)["status"] for line in lines if f'"{route}"' in line]

    with ThreadPoolExecutor(2) as threads, ExitStack() as clients:
        eventually(
            lambda: all(threads.map(api.get, [download] * 2)) and len(pool_processes(server)) == 2
        )
        before = len(statuses("get_pointwise"))
        # Two views take both turns, and keep them.
        with stopped(*pool_processes(server)):
            for path in [download] * 6:
                ask_for(path)
            eventually(lambda: len(list(server.home.glob("dethrone-scratch-*"))) == 6)
            time.sleep(1)
            ask_for(page)
            time.sleep(1)
            patient = threads.submit(api.get, page)
            answered(seal(), 201)
            clients.close()
            answered(api.get("/readyz"), 200)
        assert "<svg" in patient.result().text
    eventually(lambda: len(statuses("get_pointwise")) == before + 6)
    assert sorted(statuses("get_pointwise")[before:]) == [200] * 2 + [400] * 4
    eventually(lambda: sorted(statuses("verdict_page")) == [200, 400], 10)
