"""Large rounds as Parquet files, and a live server to post them to."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import httpx
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from app.settings import Settings
from app.storage.database import Database, database_url
from tests.support import postgres
from tests.support.server import Server
from tests.support.tasks import Task, answered

SITES = 100


def write_round(
    folder: Path, kind: str, rows: int, challengers: int = 1, draws: int = 0, sd_range: float = 0.05
) -> Path:
    """Hourly rows at 100 sites, in `observed`, `fit0` (the champion), `fit1`, ..."""
    folder.mkdir()
    random = np.random.default_rng(0)
    hours = np.datetime64("2020-01-01", "us") + np.arange(rows) // SITES * np.timedelta64(1, "h")
    sites = pa.array([f"site{n}" for n in range(SITES)]).take(np.arange(rows) % SITES)
    keys, signal = pa.table({"time": hours, "site": sites}), random.normal(10, 3, rows)

    def write(name: str, table: pa.Table, **columns: object) -> None:
        for column, values in columns.items():
            table = table.append_column(column, pa.array(values))
        pq.write_table(table, folder / f"{name}.parquet")

    y = random.poisson(np.abs(signal)) if kind == "poisson" else signal + random.normal(size=rows)
    if kind == "negative_binomial":
        y = random.negative_binomial(2, 2 / (2 + np.abs(signal)))
    write("observed", keys, y=y)
    for fit in range(challengers + 1):
        guess = signal + random.normal(0, 0.2 if fit else 0.25, rows)
        if kind == "point":
            write(f"fit{fit}", keys, prediction=guess)
        elif kind == "poisson":
            write(f"fit{fit}", keys, mean=np.abs(guess))
        elif kind == "negative_binomial":
            write(f"fit{fit}", keys, mean=np.abs(guess), size=random.uniform(1.9, 2.1, rows))
        elif kind == "normal":
            write(f"fit{fit}", keys, mean=guess, sd=random.uniform(1, 1 + sd_range, rows))
        else:
            write(
                f"fit{fit}",
                keys.take(np.repeat(np.arange(rows), draws)),
                sample_id=np.tile(np.arange(draws), rows),
                prediction=np.repeat(guess, draws) + random.normal(size=rows * draws),
            )
    return folder


def post_round(api: httpx.Client, folder: Path, **policy: object) -> dict[str, object]:
    """To a new task each time, so that nothing of it is stored already."""
    fits = [{"file": path.name} for path in sorted(folder.glob("fit*"))]
    body = {"dataset": {"file": "observed.parquet"}, "champion": fits[0], "challengers": fits[1:]}
    if "mean" in (columns := pq.read_schema(folder / "fit0.parquet").names):
        counts = "negative_binomial" if "size" in columns else "poisson"
        body["read"] = {"family": "normal" if "sd" in columns else counts}
    with ExitStack() as stack:
        files = [("files", (p.name, stack.enter_context(p.open("rb")))) for p in folder.iterdir()]
        url = f"{Task(api, **policy).path}/rounds"
        return dict(answered(api.post(url, data={"round": json.dumps(body)}, files=files), 201))


def peak_megabytes(server: Server) -> float:
    """The sum of the peak resident memory of the server and of each process that it has now.

    Its grandchildren are forked, and the pages that they still share are counted once.
    """
    root = psutil.Process(server.process.pid)
    everyone = [root, *root.children(recursive=True)]
    forked = [each for each in everyone[1:] if each.ppid() != root.pid]
    peaks = sum(_kilobytes(each, "status", "VmHWM") for each in everyone)
    shared = sum(
        _kilobytes(each, "smaps_rollup", "Shared_Clean", "Shared_Dirty") for each in forked
    )
    return (peaks - shared) / 1000


def _kilobytes(process: psutil.Process, file: str, *fields: str) -> int:
    text = Path(f"/proc/{process.pid}/{file}").read_text()
    return sum(int(text.partition(f"{field}:")[2].split()[0]) for field in fields)


def stored_bytes(server: Server) -> int:
    """The size of its database, with indexes and unused space, but without the log."""
    sqlite = server.database_url.startswith("sqlite")
    query = (
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        if sqlite
        else "SELECT pg_database_size(current_database())"
    )
    url = database_url(Settings(database_url=server.database_url))
    with closing(Database(url)) as database, database.read() as tx:
        return int(tx.exec_driver_sql(query).scalar_one())


@contextmanager
def serving(database: str = "SQLite") -> Iterator[Server]:
    with ExitStack() as stack:
        home, url = stack.enter_context(tempfile.TemporaryDirectory()), None
        if database == "PostgreSQL":
            cluster = postgres.Cluster()
            stack.callback(cluster.close)
            url = cluster.new_database()
        yield stack.enter_context(Server(home, url))


DATABASES = ["SQLite", *(["PostgreSQL"] if postgres.PROGRAMS else [])]
