"""Costly rounds in flight, when the server is told to stop or one of its processes is killed."""

import os
import signal
import socket
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from app.api.offloading import PROCESSES_A_TASK
from app.storage.scratch import remove_abandoned
from tests.support.costly import costly_round, pool_processes, send, until_at_work
from tests.support.jobs import children, eventually, is_alive, job_when, sir_round
from tests.support.locks import holding_lock, rounds_stored
from tests.support.server import ADMIN_TOKEN, Server
from tests.support.tasks import Task, answered, problem

SHUTDOWN_SECONDS = 5
# What the docs allow on top of that.
TIDYING_SECONDS = 5


@pytest.fixture
def background():
    with ThreadPoolExecutor(8) as threads:
        yield threads.submit


def at_work(server, count):
    """The pool's processes, once there are so many."""
    return eventually(lambda: len(found := pool_processes(server)) == count and found)


def with_temporary_files_in(folder, server):
    folder.mkdir(exist_ok=True)
    server.environment["TMPDIR"] = str(folder)
    return server


@contextmanager
def uploading(server, task):
    """A request whose body never ends."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        head = f"POST {task.path}/rounds HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n"
        connection.sendall(f"{head}Authorization: Bearer {ADMIN_TOKEN}\r\n\r\n{{".encode())
        yield connection


def test_sigterm_to_every_process_lets_rounds_finish_and_gives_up_the_rest(
    tmp_path, database_url, background
):
    server = Server(tmp_path / "home", database_url, shutdown_seconds=SHUTDOWN_SECONDS)
    with with_temporary_files_in(tmp_path / "tmp", server), server.client() as api:
        costly, quick = Task(api), Task(api)
        doomed = background(send, costly, costly_round(), large=False)
        until_at_work(*at_work(server, 1))
        with holding_lock(database_url, quick):
            finishing = background(send, quick, large=True)
            processes = [*at_work(server, 2), *children(server.process)]
            os.killpg(server.process.pid, signal.SIGTERM)
            told = time.monotonic()
        answered(finishing.result(), 201)
        assert "Nothing was stored" in problem(doomed.result(), 503, "shutting_down")["detail"]
        assert "retry-after" in doomed.result().headers
        assert server.process.wait(60) == 0
        assert SHUTDOWN_SECONDS <= time.monotonic() - told < SHUTDOWN_SECONDS + TIDYING_SECONDS
        eventually(lambda: not any(map(is_alive, processes)), 10)
    assert rounds_stored(database_url) == 1
    assert list((tmp_path / "tmp").iterdir()) == []
    assert not [word for word in ("memory", "Traceback") if word in server.log.read_text()]


@pytest.mark.parametrize(("workers", "stop"), [(2, signal.SIGTERM), (1, signal.SIGINT)])
def test_other_ways_to_stop_keep_the_limit(tmp_path, background, workers, stop):
    server = Server(tmp_path / "home", arguments=["--workers", str(workers)], shutdown_seconds=1)
    with with_temporary_files_in(tmp_path / "tmp", server), server.client() as api:
        task = Task(api)
        with holding_lock(server.database_url, task), uploading(server, task) as unfinished:
            doomed = background(send, task, large=False)
            eventually(lambda: len(list(tmp_path.glob("tmp/*/request.json"))) == 2)
            server.process.send_signal(stop)
            assert unfinished.recv(100).startswith(b"HTTP/1.1 503")
            problem(doomed.result(), 503, "shutting_down")
            assert server.process.wait(1 + TIDYING_SECONDS) == 0
    assert rounds_stored(server.database_url) == 0
    assert list((tmp_path / "tmp").iterdir()) == []


def test_one_tasks_rounds_hold_up_no_other_and_a_killed_process_fails_only_its_own(
    tmp_path, database_url, background
):
    with Server(tmp_path, database_url, shutdown_seconds=0) as server, server.client() as api:
        busy, other = Task(api), Task(api)
        costly = []
        for count in range(1, PROCESSES_A_TASK + 1):
            costly.append(background(send, busy, costly_round(), large=True))
            processes = at_work(server, count)
        waiting = background(send, busy, large=True)
        answered(send(other, large=True), 201)
        assert not any(each.done() for each in (*costly, waiting))

        os.kill(processes[0], signal.SIGKILL)
        assert "Nothing was stored" in problem(costly[0].result(), 503, "worker_lost")["detail"]
        answered(waiting.result(), 201)
        # The process that the others were forked from.
        os.kill(*children(server.process), signal.SIGKILL)
        answered(send(Task(api), large=True), 201)
        assert not any(each.done() for each in costly[1:])
        assert all(map(is_alive, processes[1:]))


def test_many_draws_start_a_pool_process_which_is_reused_and_then_ends(tmp_path):
    with Server(tmp_path) as server, server.client() as api:
        tasks = [Task(api) for _ in range(2)]
        answered(api.post("/v1/compare", json=costly_round(5, spread=1)), 200)
        assert children(server.process) == []
        answered(api.post("/v1/compare", json=costly_round(6, spread=1)), 200)
        first = pool_processes(server)
        answered(send(tasks[0], large=True), 201)
        assert pool_processes(server) == first != []
        eventually(lambda: not pool_processes(server), 30)
        answered(send(tasks[1], large=True), 201)


def test_a_killed_servers_files_are_removed_and_a_live_ones_stay(tmp_path):
    folder = tmp_path / "tmp"
    killed, live = (with_temporary_files_in(folder, Server(tmp_path / name)) for name in "ab")
    with killed, live, ExitStack() as stack:
        for count, server in enumerate((killed, live), 1):
            task = Task(stack.enter_context(server.client()))
            connection = stack.enter_context(uploading(server, task))
            eventually(lambda count=count: len(list(folder.glob("*/request.json"))) == count)
        killed.kill()
        killed.start()
        assert len(list(folder.iterdir())) == 1
        connection.sendall(b'"no": 1}')
        assert connection.recv(100).startswith(b"HTTP/1.1 422")
        eventually(lambda: not list(folder.iterdir()), 10)


def test_workers_keep_their_metrics_when_their_parent_is_killed(tmp_path):
    folder = tmp_path / "tmp"
    server = Server(tmp_path, arguments=["--workers", "2"], run_jobs="false")
    with with_temporary_files_in(folder, server), server.client() as api:
        server.process.kill()
        server.process.wait()
        remove_abandoned(folder)
        assert len(list(folder.iterdir())) == 1
        assert "dethrone_requests_total" in api.get("/metrics").text
    eventually(lambda: remove_abandoned(folder) or not list(folder.iterdir()), 10)


def test_no_file_of_the_queue_is_readable_by_others(tmp_path):
    # As an earlier release left it.
    (tmp_path / "dethrone.db-queue").touch()
    (tmp_path / "dethrone.db-queue").chmod(0o644)
    with Server(tmp_path, job_threshold_seconds=0) as server, server.client() as api:
        task = Task(api)
        job = answered(task.post("/rounds", sir_round()), 202)
        job_when(task, job, lambda now: now["status"] != "queued")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("*.db*")}
    assert "dethrone.db-queue" in modes
    assert set(modes.values()) == {0o600}, modes
