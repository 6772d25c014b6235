"""Databases that the first format wrote open whole. Never regenerate their dumps: migrate them."""

import gzip
import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import MetaData, delete, insert, select

from app.services import replay
from app.services.backup import import_from
from app.services.opening import open_database
from app.services.rounds import score
from app.services.state import task_state
from app.services.verify import verify_database
from app.settings import Settings
from app.storage import attempts, migrating, rounds, tables, traces
from app.storage.database import Database, database_url, sqlite_url
from app.storage.manifests import Unpacker
from gate import judge
from tests.support import first_format as first
from tests.support.server import Server
from tests.support.tasks import answered, problem

HEAD_HASH = "84d2fc9556eb41acd6465f49658f5fe2cb6c24cf4296d4c8545ea3a435e34171"
HISTORY_HEAD_HASH = "d267c370951b910d30c4be71ad73b15f54063dc371dc7f0f47f9f5efefb84e3c"


def unzipped(name):
    return gzip.decompress(Path(__file__).with_name(name).read_bytes()).decode()


def restored(name, path):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(unzipped(name))
    return path


@pytest.fixture
def database(tmp_path, database_url):
    dump = restored("first_format.sql.gz", tmp_path / "first.db")
    with open_database(Settings(database_url=database_url)) as database:
        assert import_from(database, dump).head_hash == HEAD_HASH
        yield database


def judged_traces(database, answer):
    with database.read() as tx:
        found = traces.by_id(tx, rounds.find(tx, answer.id).trace_ids)
        return [Unpacker(tx, answer.task).unpack(each.manifest) for each in found]


def only_round(database, task):
    with database.read() as tx:
        policy = task_state(tx, task).policy
    (stored,) = replay.stored_rounds(database, task)
    return stored.answer, replay.stored_fits(database, stored, policy)


@pytest.mark.parametrize("task", ["counts", "classes", "series"])
def test_rounds_traces_and_predictions_come_back(database, task):
    then, fits = only_round(database, task)
    kept = judged_traces(database, then)
    anew = score.score_round([replace(fit, stored_trace=None) for fit in fits], then.policy).traces

    deltas = [verdict.delta for verdict in then.verdicts]
    for scored in (kept, anew):
        verdicts = judge(scored[0], scored[1:], then.policy).verdicts
        assert [verdict.delta for verdict in verdicts] == pytest.approx(deltas)
    # Fits are recognized, and holdouts remembered, by these hashes; a model by its parameters.
    for old, new in zip(kept, anew, strict=True):
        assert old.kind == "model" or np.array_equal(old.fingerprints, new.fingerprints)
        assert old.scores.draws == new.scores.draws
    rows = kept[0].rows
    assert np.array_equal(rows.ids, rows.build(len(rows), rows.time, rows.keys).ids)
    assert replace(fits[0].dataset).digest == then.dataset_digest


@pytest.mark.parametrize("task", ["counts", "classes", "series"])
def test_the_reuse_guard_remembers(database, task):
    then, _ = only_round(database, task)
    champion, challenger, *_ = judged_traces(database, then)
    tried = partial(attempts.against, database.read, task, then.champion)
    another = replace(challenger, fingerprints=challenger.fingerprints + np.uint64(1))
    tries = [judge(champion, [fit], then.policy, tried).try_number for fit in (challenger, another)]
    assert tries == [1, 2]


def test_the_database_knows_which_blobs_each_record_uses(database):
    with database.read() as tx:
        named = {
            (row.task, table.name, str(row._mapping.get("id") or row.position), digest)
            for table in (tables.attempts, tables.batches, tables.datasets, tables.traces)
            for row in tx.execute(select(table))
            for digest in re.findall(r'"([0-9a-f]{64})"', row.manifest)
        }
        assert set(map(tuple, tx.execute(select(tables.blob_uses)))) == named
        blobs = set(map(tuple, tx.execute(select(tables.blobs.c.task, tables.blobs.c.digest))))
    assert blobs == {(task, digest) for task, *_, digest in named}


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def upgraded(request, tmp_path_factory):
    """A server that starts on a database of the first format, and migrates it in place."""
    home = tmp_path_factory.mktemp("home")
    dump, url = restored("first_format_history.sql.gz", home / "dethrone.db"), None
    if request.param == "postgresql":
        url = request.getfixturevalue("cluster").new_database()
        copy_unmigrated(dump, url)
    with Server(home, url) as server, server.client() as api:
        with open_database(Settings(database_url=server.database_url)) as database:
            found = verify_database(database)
        assert (found.head_hash, found.problems) == (HISTORY_HEAD_HASH, ())
        yield api


def copy_unmigrated(dump, url):
    with (
        closing(Database(sqlite_url(dump))) as old,
        closing(Database(database_url(Settings(database_url=url)))) as new,
        old.read() as source,
        new.write() as target,
    ):
        migrating.upgrade(target, "0003")
        schema = MetaData()
        schema.reflect(source)
        for name in ("sequences", "alembic_version"):
            target.execute(delete(schema.tables[name]))
        for table in schema.sorted_tables:
            if rows := source.execute(select(table)).mappings().all():
                target.execute(insert(table), [dict(row) for row in rows])


def holds(now, then):
    """Whether an answer has all that it had, whatever was added."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_every_answer_is_as_it_was(upgraded):
    for path, then in json.loads(unzipped("first_format_answers.json.gz")).items():
        assert holds(answered(upgraded.get(path), 200), then), path


def test_old_verdicts_gain_a_status_a_fate_and_the_checks_of_their_reasons(upgraded):
    verdicts = upgraded.get("/v1/verdicts").json()["items"][:10]
    assert [(each["challenger"], each["status"], each["fate"]) for each in verdicts] == [
        ("same", "tie", None),
        ("bad", "worse", None),
        ("mean", "review", None),
        ("worse", "worse", None),
        ("new", "passes", "rolled_back"),
        ("swap", "passes", "waiting"),
        ("bare", "tie", None),
        ("weak", "worse", None),
        ("bad", "worse", None),
        ("new", "review", None),
    ]
    for verdict in verdicts:
        said = {check["name"]: check["message"][:-1] for check in verdict["checks"]}
        assert all(each["message"].startswith(said[each["check"]]) for each in verdict["reasons"])


def post_round(api, task, body):
    return api.post(f"/v1/tasks/{task}/rounds", json=body)


@pytest.mark.parametrize("task", ["checks", "ensembles", "in-sample", "models", "unkept"])
def test_a_retry_gets_its_old_round(upgraded, task):
    then = upgraded.get(f"/v1/tasks/{task}/rounds").json()["items"][0]
    assert answered(post_round(upgraded, task, first.ROUNDS[task][0]), 200)["id"] == then["id"]


def test_tries_go_on_from_where_they_were(upgraded):
    body = first.round_of(None, first.point("next", 1.2))
    assert answered(post_round(upgraded, "tries", body), 201)["try"] == 4
    renamed = first.round_of(None, first.point("new", 1.2))
    problem(post_round(upgraded, "tries", renamed), 409, "fit_conflict")


def test_fits_that_came_ahead_meet_their_other_labels_and_keep_their_claims(upgraded):
    played = answered(post_round(upgraded, "ahead", first.round_of(None, "new")), 201)
    assert (played["winner"], played["table"][0]["t_score"]) == ("new", first.SIZE)
    problem(post_round(upgraded, "ahead", first.round_of(None, "leaky")), 422, "leakage")


def test_a_sealed_model_defends_its_title(upgraded):
    dataset = upgraded.post("/v1/tasks/sealed/datasets", json=first.SERIES).json()["id"]
    path = f"/v1/tasks/sealed/datasets/{dataset}/seals"
    seal = upgraded.post(path, json={"holdout_after": 13}).json()
    challenger = first.autoregression("next", 0.8, seal=seal["seal"])
    body = first.round_of(None, challenger, dataset=seal["dataset"])
    played = answered(post_round(upgraded, "sealed", body), 201)
    assert played["verdicts"][0]["conditioning"] == "hold_out_tail"


def test_a_champion_with_only_a_trace_stands_until_it_must_be_scored_anew(upgraded):
    body = first.round_of(None, first.point("new", 1))
    assert answered(post_round(upgraded, "unkept", body), 201)["winner"] == "new"
    answered(upgraded.post("/v1/tasks/unkept/fits", json=first.point("old", 2)), 200)
    fewer = first.TIMED | {"y": [None, *first.TIMED["y"][1:]]}
    weaker = first.round_of(first.point("old", 4), first.point("next", 3), dataset=fewer)
    problem(post_round(upgraded, "unkept", weaker), 409, "fit_conflict")
    upgraded.patch("/v1/tasks/unkept", json={"policy": {"seed": 1}})
    problem(post_round(upgraded, "unkept", body), 422, "predictions_needed")
    answered(post_round(upgraded, "unkept", body | {"champion": first.point("old", 2)}), 201)
    upgraded.patch("/v1/tasks/unkept", json={"policy": {"seed": 2}})
    answered(post_round(upgraded, "unkept", body), 201)
