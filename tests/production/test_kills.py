"""`kill -9` at random moments under write load. `make soak` runs fifty on each database."""

import itertools
import os
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import httpx

from app.storage import tables
from tests.support.feeds import LiveTask
from tests.support.kills import KILLS, Feeder, kill_during
from tests.support.remains import People, everything_stored, rows_of
from tests.support.server import Server
from tests.support.tasks import Task, answered, observations, point_fit, problem

CHALLENGERS = 3
# Enough for a body of over 1 MiB, which a pool process works on.
LARGE_ROWS = 16_000
DECISION = ("id", "status", "delta", "p_adjusted", "level")
# The command spends most of its time starting up, where a kill would prove nothing.
PRUNER = """
import time
from app.cli import command_line
prune = command_line(["prune"])
while True:
    prune(["prune", "--older-than", "0s"], standalone_mode=False)
    time.sleep(0.1)
"""


class Writer:
    """Submits, promotes and rolls back without pause, and notes what was acknowledged."""

    def __init__(self, task, size=40):
        self.task, self.size, self.rounds, self.entries = task, size, [], []
        self._numbers = itertools.count()
        self.write_once(champion="first")

    def write_once(self, champion=None):
        number = next(self._numbers)
        rows = observations(self.size, start=self.size * number)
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


class Deleter:
    """Stores people's rows and deletes them, by dataset or with their task."""

    def __init__(self, api):
        self.api, self.deleted = api, []

    def delete_until_killed(self, working):
        with suppress(httpx.TransportError):
            while True:
                task, people = Task(self.api), People()
                dataset = task.play(people.round(v2=1))["dataset"]
                path = task.path + (f"/datasets/{dataset}" if len(self.deleted) % 2 else "")
                self.deleted.append((answered(self.api.delete(path), 200), people))
                working.set()


def prune_until_killed(server, working):
    command, process = [sys.executable, "-u", "-c", PRUNER], server.process
    with subprocess.Popen(command, env=server.environment, stdout=subprocess.PIPE) as pruner:
        pruner.stdout.readline()
        working.set()
        while process.returncode is None:
            time.sleep(0.005)
        assert pruner.poll() is None
        pruner.kill()


def test_several_workers_lose_nothing_of_large_rounds_trials_or_pruning(tmp_path, database_url):
    # Two workers are slow to start.
    kills = int(os.environ.get("KILLS", "1"))
    with Server(tmp_path, database_url, ["--workers", "2"]) as server, server.client() as api:
        writers = [Writer(Task(api)), Writer(Task(api), LARGE_ROWS)]
        feeder, deleter = Feeder(LiveTask(api)), Deleter(api)
        workloads = [writer.write_until_killed for writer in writers]
        workloads += [feeder.send_until_killed, deleter.delete_until_killed]
        kill_during(server, [*workloads, partial(prune_until_killed, server)], kills)

        assert server.run("dethrone", "prune", "--older-than", "0s").returncode == 0
        feeder.check()
        for writer in writers:
            check_pruned_record(writer)
        stored, uses = everything_stored(server), rows_of(server, tables.blob_uses)
        for deletion, people in deleter.deleted:
            params = {"task": deletion["task"]}
            assert deletion in api.get("/v1/deletions", params=params).json()["items"]
            assert people.mark.encode() not in stored
        blobs = {(row.task, row.digest) for row in rows_of(server, tables.blobs)}
        assert blobs == {(row.task, row.digest) for row in uses}
        verified = server.run("dethrone", "verify")
        assert verified.returncode == 0, verified.stderr
        print(
            f"{kills} kills, {[len(writer.rounds) for writer in writers]} small and large rounds, "
            f"{feeder.acknowledged} live batches, {len(deleter.deleted)} deletions, none lost. "
            f"{verified.stdout}"
        )


def check_pruned_record(writer):
    task, ledger = writer.task, rows_in_pages(writer.task, "/promotions")
    rounds = rows_in_pages(task, "/rounds")
    stored = [[each[name] for name in DECISION] for played in rounds for each in played["verdicts"]]
    for played in writer.rounds:
        assert all([each[name] for name in DECISION] in stored for each in played["verdicts"])
    assert all(entry in ledger for entry in writer.entries)
    whole = []
    for verdict in (played["verdicts"][0] for played in rounds):
        pointwise = task.api.get(f"/v1/verdicts/{verdict['id']}/pointwise")
        if verdict["caveats"] and verdict["caveats"][0]["code"] == "rows_forgotten":
            problem(pointwise, 404, "rows_forgotten")
            assert verdict["fate"] != "waiting"
        else:
            assert len(answered(pointwise, 200)["delta"]) == writer.size
            whole.append(verdict)
    assert len(whole) < len(rounds)
    assert task.champion in {"first", *(verdict["challenger"] for verdict in whole)}


def rows_in_pages(task, path):
    items, after = [], 0
    while (page := answered(task.get(path, after=after), 200))["items"]:
        items, after = items + page["items"], page["next"]
    return items
