"""Rounds whose cost is in their scoring, so that they never become jobs; the pool's processes."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tests.support.jobs import children, eventually, is_alive
from tests.support.tasks import first_round

# Over a minute of work: for rounds that a test ends before they finish.
ENDLESS_ROWS = 60


def costly_round(rows=ENDLESS_ROWS, seed=0, spread=9999):
    """Under 1 MiB: each row's forecast is a mixture of draws that lie far apart."""
    random = np.random.default_rng(seed)

    def fit(name):
        params = {
            "mean": random.integers(-spread, spread, (rows, 1000)).tolist(),
            "scale": 1,
            "df": 5,
        }
        predictions = {"kind": "distribution", "family": "student_t", "params": params}
        return {"name": name, "predictions": predictions}

    return {
        "dataset": {"y": random.normal(size=rows).round(2).tolist()},
        "champion": fit("v1"),
        "challengers": [fit(f"v2-{seed}")],
    }


def send(task, body=None, *, large):
    """Blanks make a body large enough for the pool."""
    content = json.dumps(body or first_round()) + " " * (2**20 if large else 0)
    assert (len(content) > 2**20) == large
    return task.api.post(f"{task.path}/rounds", content=content)


def pool_processes(server):
    """Oldest first."""
    forkers = [SimpleNamespace(pid=pid) for pid in children(server.process)]
    return sorted(pid for each in forkers for pid in children(each) if is_alive(pid))


def until_at_work(*pids):
    """Until each has spent another second of CPU time."""
    for pid, before in [(pid, _cpu_ticks(pid)) for pid in pids]:
        eventually(lambda pid=pid, before=before: _cpu_ticks(pid) > before + 100)


def _cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])
