"""Under a cap on memory: what is past a limit is refused, and a million rows pass."""

import gzip
import io
import json
import os
import resource
import signal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app import limits
from tests.support.costly import pool_processes
from tests.support.jobs import eventually
from tests.support.server import Server
from tests.support.tasks import Task, answered, first_round

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
CAP = 3 * 2**30


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("capped")) as started:
        # The processes that it starts inherit the cap.
        resource.prlimit(started.process.pid, resource.RLIMIT_DATA, (CAP, CAP))
        yield started


def parquet(rows):
    table = pa.table({"y": np.zeros(rows), "old": np.full(rows, 2.0), "new": np.ones(rows)})
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


def upload(api, name, content):
    body = {"round": json.dumps({"table": name, "champion": "old", "challengers": ["new"]})}
    return api.post(f"{Task(api).path}/rounds", data=body, files={"files": (name, content)})


def test_a_small_file_that_unpacks_past_the_limit(api):
    members = limits.MAX_UNPACKED_BYTES * 8 // (6 << 20)
    bomb = gzip.compress(b"y,old,new\n") + gzip.compress(b"0,2,1\n" * 2**20) * members
    detail = answered(upload(api, "wide.csv.gz", bomb), 422)["detail"]
    assert f"{limits.MAX_UNPACKED_BYTES:,}" in detail


def test_too_many_rows(api):
    detail = answered(upload(api, "wide.parquet", parquet(limits.MAX_ROWS + 1)), 422)["detail"]
    assert f"{limits.MAX_ROWS:,}" in detail


def test_too_many_draws(api, task):
    row = b"[" + b"0," * 999 + b"0],"
    body = b'{"challengers": [{"predictions": {"draws": [' + row * (limits.MAX_JSON_VALUES // 1000)
    detail = answered(api.post(f"{task.path}/rounds", content=body), 413)["detail"]
    assert f"{limits.MAX_JSON_VALUES:,}" in detail


def test_too_many_key_columns(task):
    body = first_round()
    body["dataset"]["keys"] = {f"k{n}": [1] * 40 for n in range(limits.MAX_KEY_COLUMNS + 1)}
    assert "at most 32" in answered(task.post("/rounds", body), 422)["detail"]


def test_a_million_rows_pass_also_after_a_process_of_the_pool_was_killed(server, api):
    content = parquet(1_000_000)
    assert answered(upload(api, "wide.parquet", content), 201)["table"][0]["t_score"] == 1_000_000

    (idle,) = pool_processes(server)
    os.kill(idle, signal.SIGKILL)
    eventually(lambda: not Path(f"/proc/{idle}").exists())
    assert answered(upload(api, "wide.parquet", content), 201)["winner"] == "new"
