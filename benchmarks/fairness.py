"""A small round while another task's costly rounds keep the server busy."""

import statistics
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx

from benchmarks.table import Line, print_table, seconds
from benchmarks.workloads import post_round, write_round
from tests.support.costly import costly_round, pool_processes, send, until_at_work
from tests.support.jobs import eventually
from tests.support.server import Server
from tests.support.tasks import Task, answered

ROWS, TURNS = 20_000, 5


def _post_json(api: httpx.Client) -> None:
    answered(send(Task(api), large=False), 201)


def _idle_and_busy(small: Callable[[httpx.Client], object], large: bool) -> tuple[float, float]:
    with (
        tempfile.TemporaryDirectory() as home,
        ThreadPoolExecutor(2) as threads,
        Server(home, shutdown_seconds=0) as server,
        server.client() as api,
    ):

        def timed(beside: int) -> float:
            # As a lone request finds the pool: with no idle process to take over.
            eventually(lambda: len(pool_processes(server)) == beside)
            return seconds(partial(small, api))

        small(api)
        idle = statistics.median(timed(beside=0) for _ in range(TURNS))
        eventually(lambda: not pool_processes(server))
        task = Task(api)
        costly = [threads.submit(send, task, costly_round(seed=n), large=large) for n in range(2)]
        until_at_work(*eventually(lambda: len(pids := pool_processes(server)) == 2 and pids))
        busy = statistics.median(timed(beside=2) for _ in range(TURNS))
        assert not any(each.done() for each in costly)
        server.stop()
    return idle, busy


def lines() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as scratch:
        files = write_round(Path(scratch) / "round", "point", ROWS)
        smalls = {
            "40 rows as JSON": _post_json,
            f"{ROWS:,} rows from Parquet": partial(post_round, folder=files),
        }
        for name, small in smalls.items():
            for large in (False, True):
                idle, busy = _idle_and_busy(small, large)
                yield (
                    f"A round of {name}, behind two costly ones of another task, each "
                    f"{'over' if large else 'under'} 1 MiB",
                    "at most 5x idle",
                    f"{busy / idle:.1f}x ({busy:.2f} s against {idle:.2f} s)",
                    busy <= 5 * idle,
                )


if __name__ == "__main__":
    print_table(lines())
