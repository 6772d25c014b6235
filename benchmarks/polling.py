"""What dashboards pay: a page of a long history, a poll with no news, one beside a big round."""

import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from sqlalchemy import text

from app.services.opening import open_database
from app.settings import Settings
from benchmarks.table import Line, best_in_turns, print_table, seconds
from benchmarks.workloads import DATABASES, post_round, serving, write_round
from tests.support.server import Server
from tests.support.tasks import Task

CONNECTIONS = 8
POLL_PAUSE = 0.005
# Copies of a real verdict. Only those on the pages that are read get its 6 kB document.
FILL = """
WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)
INSERT INTO verdicts
SELECT n, 'vrd_' || n, round_id, task, challenger, promote, favored,
       CASE WHEN n > :count - 200 OR abs(n - :count / 2) < 200 THEN document ELSE '' END,
       status, trial, look, checksum
FROM numbers, verdicts WHERE position = 1
"""


class RepeatedRequest:
    """One request, again and again on one connection. An HTTP library would cost more than it."""

    def __init__(self, server: Server, path: str, status: int, **headers: str) -> None:
        lines = [f"GET {path} HTTP/1.1", "Host: x", *(f"{k}: {v}" for k, v in headers.items())]
        self._request = "\r\n".join([*lines, "", ""]).encode()
        self._start = f"HTTP/1.1 {status}".encode()
        self._end = b"\r\n\r\n" if status == 304 else b"}"
        self._socket = socket.create_connection(("127.0.0.1", server.port), timeout=60)

    def send(self) -> None:
        self._socket.sendall(self._request)

    def receive(self) -> None:
        answer = b""
        while not answer.endswith(self._end):
            answer += self._socket.recv(4096) or self._end
        if not answer.startswith(self._start):
            raise RuntimeError(answer)

    def __call__(self) -> None:
        self.send()
        self.receive()

    def close(self) -> None:
        self._socket.close()


def poller(server: Server) -> Callable[[], RepeatedRequest]:
    """As a dashboard polls: with a reader's token, a cursor and an ETag."""
    token = server.new_token("reader")
    with server.client() as api:
        task = Task(api)
        task.play()
        path = f"/v1/verdicts?task={task.name}"
        path += f"&after={api.get(path).json()['next']}"
        headers = {
            "Authorization": f"Bearer {token}",
            "If-None-Match": api.get(path).headers["etag"],
        }
    return partial(RepeatedRequest, server, path, 304, **headers)


def per_second(connect: Callable[[], RepeatedRequest], connections: int) -> float:
    requests = [connect() for _ in range(connections)]
    answered, end = 0, time.perf_counter() + 1
    while time.perf_counter() < end:
        for request in requests:
            request.send()
        for request in requests:
            request.receive()
        answered += connections
    for request in requests:
        request.close()
    return answered


def throughput(database: str, server: Server) -> Iterator[Line]:
    sides = poller(server), partial(RepeatedRequest, server, "/healthz", 200)
    for connections in (CONNECTIONS, 1):
        turns = [[per_second(side, connections) for side in sides] for _ in range(3)]
        polls, probes = np.median(turns, axis=0)
        yield (
            f"Polls answered with 304, {connections} at a time, {database}",
            "a third of `/healthz`",
            f"{polls / probes:.2f} ({polls:,.0f} against {probes:,.0f} a second)",
            polls >= probes / 3,
        )


def p99_while(connect: Callable[[], RepeatedRequest], busy: Callable[[], object]) -> float:
    done, waits = threading.Event(), []

    def work() -> None:
        try:
            busy()
        finally:
            done.set()

    with ThreadPoolExecutor(1) as pool, closing(connect()) as poll:
        working = pool.submit(work)
        while not done.wait(POLL_PAUSE):
            waits.append(seconds(poll))
        working.result()
    return float(np.percentile(waits, 99))


def latency(database: str, server: Server, folder: Path) -> Line:
    connect = poller(server)
    with server.client() as api:
        post_round(api, folder)
        sides = partial(time.sleep, 4), lambda: [post_round(api, folder) for _ in range(2)]
        idle, busy = np.median([[p99_while(connect, side) for side in sides] for _ in range(3)], 0)
    return (
        f"A poll's p99 while million-row rounds are uploaded, scored and stored, {database}",
        "at most 5x idle",
        f"{busy / idle:.1f}x ({busy * 1000:.1f} ms against {idle * 1000:.1f} ms)",
        busy <= 5 * idle,
    )


@contextmanager
def history_pages(database: str, count: int) -> Iterator[list[Callable[[], object]]]:
    """The API's page from the middle of the history, and the dashboard's newest page."""
    with serving(database) as server, server.client() as api:
        task = Task(api)
        task.play()
        settings = Settings(database_url=server.database_url)
        with open_database(settings) as opened, opened.write() as tx:
            tx.execute(text(FILL), {"count": count})
            if not opened.is_sqlite:
                tx.execute(text("ANALYZE verdicts"))
        paths = f"/v1/verdicts?task={task.name}&after={count // 2}&limit=50", f"/tasks/{task.name}"
        yield [lambda path=path: api.get(path).raise_for_status() for path in paths]


def history(database: str) -> Iterator[Line]:
    with history_pages(database, 1000) as short, history_pages(database, 1_000_000) as long:
        costs = [best_in_turns(*pair, turns=100) for pair in zip(short, long, strict=True)]
    for page, (few, many) in zip(("API", "dashboard"), costs, strict=True):
        yield (
            f"A history page of the {page} with a million verdicts stored, {database}",
            "at most 1.5x that with a thousand",
            f"{many / few:.2f}x ({many * 1000:.1f} ms against {few * 1000:.1f} ms)",
            many <= 1.5 * few,
        )


def lines() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_round(Path(scratch) / "round", "point", 1_000_000)
        for database in DATABASES:
            with serving(database) as server:
                yield from throughput(database, server)
                yield latency(database, server, folder)
            yield from history(database)


if __name__ == "__main__":
    print_table(lines())
