"""Large arrays that go to PostgreSQL before their round has the task's lock."""

import threading
import time

import numpy as np
import pytest
from sqlalchemy import func, select

from app.errors import NotFoundError
from app.schemas.submissions import RoundIn
from app.schemas.tasks import TaskIn
from app.services import tasks
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.services.rounds import submit
from app.services.submissions import no_files
from app.services.verdict_rows import scored_verdict
from app.settings import Settings
from app.storage import blobs, preloading, tables
from app.storage import tasks as stored_tasks
from app.storage.forgetting.removal import drop_task
from scoring.errors import RefusalError
from tests.support import postgres
from tests.support.tasks import at_once

SIZE = 200_000
Y = np.random.default_rng(0).normal(size=SIZE)


@pytest.fixture
def database(cluster, monkeypatch):
    monkeypatch.setattr(preloading, "_PATIENCE_SECONDS", 60)
    with open_database(Settings(database_url=cluster.new_database())) as database:
        tasks.create_task(database, OPERATOR, TaskIn(name="task"))
        yield database


def values(spread):
    return Y + np.random.default_rng(int(100 * spread)).normal(0, spread, SIZE)


def play(database, spread=0.5):
    def fit(name, spread):
        return {"name": name, "predictions": {"kind": "point", "values": values(spread)}}

    request = RoundIn(
        dataset={"y": Y.tolist()}, champion=fit("old", 1), challengers=[fit(f"new{spread}", spread)]
    )
    plan = submit.plan_round(database, OPERATOR, "task", request, no_files)
    return submit.play_round(database, plan)[0]


def while_judging(monkeypatch, act):
    judge_round = submit.judge_round

    def act_and_judge(*arguments):
        act()
        return judge_round(*arguments)

    monkeypatch.setattr(submit, "judge_round", act_and_judge)


def open_writes(database):
    query = (
        "SELECT count(*) FROM pg_stat_activity "
        "WHERE datname = current_database() AND backend_xid IS NOT NULL"
    )
    with database.read() as tx:
        return tx.exec_driver_sql(query).scalar_one()


def wait_for_open_writes(database, count):
    deadline = time.monotonic() + 30
    while open_writes(database) != count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def stored_blobs(database):
    with database.read() as tx:
        return set(tx.execute(select(tables.blobs.c.digest)).scalars())


def assert_whole(database, answer, spread=0.5):
    _, challenger = scored_verdict(database, OPERATOR, answer.verdicts[0]).traces
    errors = challenger.scores.objectives["absolute_error"]
    np.testing.assert_array_equal(errors, np.abs(values(spread) - Y))
    with database.read() as tx:
        used = set(tx.execute(select(tables.blob_uses.c.digest)).scalars())
        assert not list(blobs.damaged(tx))
    assert (stored_blobs(database), open_writes(database)) == (used, 0)


def test_they_hold_no_lock_and_are_not_sent_again(database, monkeypatch):
    def look():
        wait_for_open_writes(database, 1)
        with database.write() as tx:
            stored_tasks.get(tx, "task", lock=True)
        assert not stored_blobs(database)

    sent, insert_parts = [], blobs.insert_parts

    def note_and_insert(tx, task, contents):
        sent.extend(contents.values())
        insert_parts(tx, task, contents)

    monkeypatch.setattr(blobs, "insert_parts", note_and_insert)
    while_judging(monkeypatch, look)
    assert_whole(database, play(database))
    assert len(sent) == len(stored_blobs(database))


def test_a_refused_round_leaves_none(database, monkeypatch):
    def refuse():
        wait_for_open_writes(database, 1)
        raise RefusalError("no_rows", "Refused.")

    while_judging(monkeypatch, refuse)
    with pytest.raises(RefusalError, match="Refused"):
        play(database)
    assert (stored_blobs(database), open_writes(database)) == (set(), 0)


def test_a_round_of_a_task_that_is_deleted_meanwhile_leaves_none(database, monkeypatch):
    def delete():
        wait_for_open_writes(database, 1)
        with database.write() as tx:
            stored_tasks.get(tx, "task", lock=True)
            drop_task(tx, "task", func.now())

    while_judging(monkeypatch, delete)
    with pytest.raises(NotFoundError):
        play(database)
    assert (stored_blobs(database), open_writes(database)) == (set(), 0)


def test_a_slow_round_gives_its_connection_back_and_is_stored_all_the_same(database, monkeypatch):
    monkeypatch.setattr(preloading, "_PATIENCE_SECONDS", 2)
    while_judging(monkeypatch, lambda: [wait_for_open_writes(database, n) for n in (1, 0)])
    assert_whole(database, play(database))


def test_rounds_that_send_the_same_arrays_at_once_store_them_once(database, monkeypatch):
    spreads, all_there, met = (0.5, 0.5, 0.6), threading.Barrier(3), threading.Event()

    def meet():
        if not met.is_set():
            wait_for_open_writes(database, 3)
            all_there.wait(30)
            met.set()

    while_judging(monkeypatch, meet)
    answers = at_once([lambda spread=spread: play(database, spread) for spread in spreads])
    assert answers[0].id == answers[1].id != answers[2].id
    for answer, spread in zip(answers, spreads, strict=True):
        assert_whole(database, answer, spread)


def test_a_connection_that_is_lost_meanwhile_costs_no_round(database, monkeypatch):
    def end_it():
        wait_for_open_writes(database, 1)
        with database.read() as tx:
            tx.exec_driver_sql(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datname = current_database() AND backend_xid IS NOT NULL"
            )

    while_judging(monkeypatch, end_it)
    assert_whole(database, play(database))


@pytest.mark.skipif(postgres.PGBOUNCER is None, reason="PgBouncer is not installed")
def test_more_rounds_than_a_pooler_has_connections_are_all_stored(cluster, monkeypatch):
    spreads, score_round = (0.1, 0.2, 0.3, 0.4, 0.5), submit.score_round
    all_there = threading.Barrier(len(spreads))
    direct = cluster.new_database()
    with (
        open_database(Settings(database_url=direct)) as watching,
        cluster.behind_pgbouncer(direct) as url,
        open_database(Settings(database_url=url)) as database,
    ):
        tasks.create_task(database, OPERATOR, TaskIn(name="task"))
        play(database, 2)
        pack_inputs, full = submit.pack_inputs, threading.Event()

        def pack_together(*arguments):
            if not full.is_set():
                all_there.wait(60)
            pack_inputs(*arguments)

        def score_once_the_pool_is_full(*arguments):
            deadline = time.monotonic() + 10
            while not full.wait(0.01):
                if open_writes(watching) == 4 or time.monotonic() > deadline:
                    full.set()
            return score_round(*arguments)

        monkeypatch.setattr(submit, "pack_inputs", pack_together)
        monkeypatch.setattr(submit, "score_round", score_once_the_pool_is_full)
        answers = at_once([lambda spread=spread: play(database, spread) for spread in spreads])
        for answer, spread in zip(answers, spreads, strict=True):
            assert_whole(watching, answer, spread)


def test_no_more_than_the_limit_is_sent_ahead(database, monkeypatch):
    monkeypatch.setattr(preloading, "_MOST_BYTES", 8 * SIZE)
    ahead, adopt = [], blobs.adopt
    monkeypatch.setattr(blobs, "adopt", lambda *given: (ahead.extend(given[2]), adopt(*given)))
    assert_whole(database, play(database))
    assert len(ahead) == 1
