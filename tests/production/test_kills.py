"""`kill -9` at random moments under write load. `make soak` runs fifty on each database."""

import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.support.server import Server
from tests.support.tasks import Task, answered, observations, point_fit

KILLS = int(os.environ.get("KILLS", "2"))
CHALLENGERS = 3


class Writer:
    """Submits, promotes and rolls back without pause, and notes what was acknowledged."""

    def __init__(self, task):
        self.task, self.rounds, self.entries = task, [], []
        self._numbers = itertools.count()
        self.write_once(champion="first")

    def write_once(self, champion=None):
        number = next(self._numbers)
        rows = observations(start=40 * number)
        body = {
            "dataset": rows,
            "champion": point_fit(champion or self.task.champion, 2, rows),
            "challengers": [point_fit(f"fit-{number}-{n}", 1, rows) for n in range(CHALLENGERS)],
        }
        self.rounds.append(played := self.task.play(body))
        self.entries.append(entry := answered(self.task.promote(played["verdicts"][0]), 201))
        if number % 3 == 0:
            self.entries.append(answered(self.task.roll_back(entry["champion"]), 201))

    def write_until_killed(self, working):
        with suppress(httpx.TransportError):
            while True:
                self.write_once()
                working.set()


def without_fates(played):
    return played | {"verdicts": [verdict | {"fate": None} for verdict in played["verdicts"]]}


def kill_during(server, workloads):
    """Kills and restarts it, each time soon after a workload has set the event that it is given."""
    moments = random.Random(0)
    for _ in range(KILLS):
        working = threading.Event()
        with ThreadPoolExecutor(len(workloads)) as pool:
            running = [pool.submit(workload, working) for workload in workloads]
            working.wait(120)
            time.sleep(moments.uniform(0, 0.5))
            server.kill()
        assert [each.result() for each in running] == [None] * len(workloads)
        server.start()


def test_nothing_acknowledged_is_lost(tmp_path, database_url):
    with Server(tmp_path, database_url) as server, server.client() as api:
        writers = [Writer(Task(api)) for _ in range(4)]
        kill_during(server, [writer.write_until_killed for writer in writers])

        for writer in writers:
            check_record(writer)
        assert server.run("dethrone", "verify").returncode == 0
        acknowledged = sum(len(writer.rounds) + len(writer.entries) for writer in writers)
        print(f"{KILLS} kills, {acknowledged} acknowledged rounds and ledger entries, none lost")


def check_record(writer):
    task = writer.task
    rounds, ledger = task.get("/rounds", limit=1000).json()["items"], task.ledger
    stored = list(map(without_fates, rounds))
    assert all(without_fates(played) in stored for played in writer.rounds)
    assert all(entry in ledger for entry in writer.entries)
    assert all(
        new["previous_champion"] == old["champion"] for old, new in itertools.pairwise(ledger)
    )
    # Whatever was stored, acknowledged or not, was stored whole.
    assert task.verdicts == [verdict for played in rounds for verdict in played["verdicts"]]
    assert len(task.get("/fits").json()["items"]) == 1 + CHALLENGERS * len(rounds)
    assert len(task.get("/datasets").json()["items"]) == len(rounds)
    for played in rounds:
        assert len(played["verdicts"]) == CHALLENGERS
        pointwise = task.api.get(f"/v1/verdicts/{played['verdicts'][0]['id']}/pointwise")
        assert len(answered(pointwise, 200)["delta"]) == 40
