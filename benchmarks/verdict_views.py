"""Views of a large verdict: many at once, a second one, and one among many challengers."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.table import Line, best_in_turns, print_table, seconds
from benchmarks.workloads import post_round, serving, write_round
from tests.support.server import Server
from tests.support.tasks import at_once

ROWS, AT_ONCE, CHALLENGERS = 1_000_000, 12, 40
# By then, idle processes of the pool have ended.
_SETTLING_SECONDS = 8


def _megabytes(server: Server) -> float:
    """Of the server and all that it started. A page that several share counts once."""
    parent, total = psutil.Process(server.process.pid), 0
    for process in (parent, *parent.children(True)):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def _peak_during(server: Server, work: Callable[[], object]) -> float:
    peak, working = 0.0, threading.Thread(target=work)
    working.start()
    while working.is_alive():
        peak = max(peak, _megabytes(server))
        time.sleep(0.05)
    return peak


def _get(api: httpx.Client, path: str) -> None:
    with api.stream("GET", path) as answer:
        for _ in answer.raise_for_status().iter_raw():
            pass


def _verdicts(answer: Any) -> list[str]:
    return [verdict["id"] for verdict in answer["verdicts"]]


def _at_rest(server: Server) -> float:
    time.sleep(_SETTLING_SECONDS)
    return _megabytes(server)


def _many_at_once(
    server: Server, api: httpx.Client, what: str, alone: str, paths: list[str]
) -> Line:
    idle, answered = _at_rest(server), []
    one = _peak_during(server, partial(_get, api, alone))
    many = _peak_during(
        server, lambda: answered.extend(at_once([partial(_get, api, path) for path in paths]))
    )
    assert len(answered) == len(paths)
    kept = _at_rest(server)
    return (
        f"{len(paths)} {what} at once",
        "at most 3x the peak of one; afterwards, at most 1.2x what the server had before",
        f"{many / one:.1f}x ({many:.0f} MB against {one:.0f} MB); "
        f"{kept / idle:.2f}x ({kept:.0f} MB)",
        many <= 3 * one and kept <= 1.2 * idle,
    )


def a_million_rows(scratch: Path) -> Iterator[Line]:
    folder = write_round(scratch / "round", "normal", ROWS)
    with serving() as server, server.client() as api:
        # Different verdicts, since views of one would share their work.
        ids = [_verdicts(post_round(api, folder))[0] for _ in range(AT_ONCE + 3)]
        alone, *pages = (f"/verdicts/{each}" for each in ids)
        yield _many_at_once(server, api, "pages of million-row verdicts", alone, pages[:AT_ONCE])
        rows = f"/v1/verdicts/{ids[0]}/pointwise?format=csv"
        yield _many_at_once(server, api, "downloads of a million rows", rows, [rows] * AT_ONCE)
        views = [[seconds(partial(_get, api, page)) for _ in range(2)] for page in pages[AT_ONCE:]]
        first, second = map(min, zip(*views, strict=True))
    yield (
        "A second view of a million-row verdict",
        "at most a tenth of the first's time",
        f"{second / first:.3f} ({1000 * second:.0f} ms against {first:.2f} s)",
        second <= first / 10,
    )


def among_many(scratch: Path) -> Iterator[Line]:
    folders = [write_round(scratch / str(n), "normal", 50_000, n) for n in (1, CHALLENGERS)]
    with serving() as server, server.client() as api:
        paths = []
        for folder in folders:
            answer = post_round(api, folder, common_rows=True)
            paths.append(f"/v1/verdicts/{_verdicts(answer)[0]}/pointwise?format=csv")
        one, many = best_in_turns(*(partial(_get, api, path) for path in paths))
    yield (
        f"One verdict's 50,000 rows in a round of {CHALLENGERS} challengers, under `common_rows`",
        "at most 1.5x that in a round of one",
        f"{many / one:.2f}x ({1000 * many:.0f} ms)",
        many <= 1.5 * one,
    )


def lines() -> Iterator[Line]:
    for measure in (a_million_rows, among_many):
        with tempfile.TemporaryDirectory() as scratch:
            yield from measure(Path(scratch))


if __name__ == "__main__":
    print_table(lines())
