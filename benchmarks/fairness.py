"""A small round while another task's costly rounds keep the server busy."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx

from benchmarks.table import Line, print_table, seconds
from benchmarks.workloads import post_round, write_round
from tests.support.costly import costly_round, send
from tests.support.server import Server
from tests.support.tasks import Task, answered

ROWS, TURNS = 20_000, 5


def _post_json(api: httpx.Client) -> None:
    answered(send(Task(api), large=False), 201)


def _idle_and_busy(small: Callable[[httpx.Client], object], large: bool) -> list[list[float]]:
    with (
        tempfile.TemporaryDirectory() as home,
        ThreadPoolExecutor(2) as threads,
        Server(home, shutdown_seconds=0) as server,
        server.client() as api,
    ):
        small(api)
        idle = [seconds(partial(small, api)) for _ in range(TURNS)]
        task = Task(api)
        costly = [threads.submit(send, task, costly_round(seed=n), large=large) for n in range(2)]
        time.sleep(2)
        busy = [seconds(partial(small, api)) for _ in range(TURNS)]
        assert not any(each.done() for each in costly)
        server.stop()
    return [idle, busy]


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
                ratio = statistics.median(busy) / statistics.median(idle)
                yield (
                    f"A round of {name}, behind two costly ones of another task, each "
                    f"{'over' if large else 'under'} 1 MiB",
                    "at most 5x idle",
                    f"{ratio:.1f}x ({statistics.median(busy):.2f} s against "
                    f"{statistics.median(idle):.2f} s; the first: {busy[0]:.2f} s)",
                    ratio <= 5,
                )


if __name__ == "__main__":
    print_table(lines())
