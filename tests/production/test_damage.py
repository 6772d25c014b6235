"""Damage to a database or an export is named, and no deletion covers it up."""

import json
import signal
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import select

from app.schemas.submissions import RoundIn
from app.schemas.tasks import PromotionIn
from app.services.auth.access import OPERATOR
from app.services.backup import export_to, import_from
from app.services.forgetting import loss
from app.services.forgetting.deleting import delete_dataset, delete_task
from app.services.promotions import promote
from app.services.rounds import submit
from app.services.submissions import no_files
from app.services.verify import verify_database, verify_snapshot
from app.storage import blobs, checksums, export_files, formats, tables
from app.storage.database import Database, sqlite_url
from app.storage.migrating import migrate
from scoring.errors import DethroneError, RefusalError
from tests.support.feeds import LiveTask
from tests.support.jobs import sir_round
from tests.support.record import execute, small_record
from tests.support.remains import People, opened
from tests.support.server import BIN, Server
from tests.support.tasks import Task, answered, first_round, observations, point_fit, problem

BLOCK = 4096


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """With records of every kind."""
    home = tmp_path_factory.mktemp("home")
    with (
        Server(home, run_jobs=False, job_threshold_seconds=5) as server,
        server.client() as api,
    ):
        task, live = Task(api), LiveTask(api)
        answered(task.promote(task.play(People(2000).round(v2=1, v3=3))["verdicts"][0]), 201)
        answered(
            api.delete(f"{task.path}/datasets/{task.play(People().round('v2', v4=1))['dataset']}"),
            200,
        )
        live.run(range(3), old=2, new=1)
        answered(Task(api).post("/rounds", sir_round(replicates=100, particles=200_000)), 202)
        assert server.run("dethrone", "export", home / "export.db").returncode == 0
    return home / "export.db"


@pytest.fixture
def database(database_url):
    with small_record(database_url) as database:
        yield database


def empty_database(path):
    migrate(created := Database(sqlite_url(path)))
    return closing(created)


def contents(tx):
    return [tx.execute(select(table)).all() for table in tables.metadata.sorted_tables]


def zeroed_copies(export, path):
    whole = export.read_bytes()
    used = [at for at in range(0, len(whole), BLOCK) if any(whole[at : at + BLOCK])]
    for at in used:
        path.write_bytes(whole[:at] + bytes(BLOCK) + whole[at + BLOCK :])
        yield at


def test_no_export_with_a_zeroed_block_is_imported(export, tmp_path):
    with empty_database(tmp_path / "empty.db") as empty:
        offsets = 0
        for _ in zeroed_copies(export, tmp_path / "damaged.db"):
            with pytest.raises(RefusalError, match=r"not a whole file|not as it was exported"):
                import_from(empty, tmp_path / "damaged.db")
            offsets += 1
        assert offsets > 150
        assert import_from(empty, export).deletions == 1


def test_verify_finds_each_zeroed_block_that_changes_a_record(export, tmp_path):
    with export_files.reading(export) as tx:
        before = contents(tx)
    found = 0
    for at in zeroed_copies(export, damaged := tmp_path / "damaged.db"):
        # Without its first page, a file is no database at all.
        if at >= 4 * BLOCK:
            with export_files.reading(damaged) as tx:
                problems = verify_snapshot(tx).problems
                assert problems or contents(tx) == before, at
                found += bool(problems)
    assert found > 150


def test_a_change_that_no_record_shows_is_refused_too(export, tmp_path):
    whole = export.read_bytes()
    (tmp_path / "damaged.db").write_bytes(whole.replace(b"queued", b"failed"))
    assert (tmp_path / "damaged.db").read_bytes() != whole
    with (
        empty_database(tmp_path / "empty.db") as empty,
        pytest.raises(RefusalError, match="not as it was exported"),
    ):
        import_from(empty, tmp_path / "damaged.db")


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        ("UPDATE policies SET policy = replace(policy, '0.05', '0.5')", "1 of `policies`"),
        ("UPDATE fits SET document = replace(document, 's3', 'gs')", "of `fits` in task 't'"),
        ("UPDATE traces SET manifest = replace(manifest, '<f8', '<i8')", "of `traces`"),
        ("UPDATE rounds SET document = ''", "of `rounds` in task 't' does not match its checksum"),
        ("DELETE FROM traces", "Scores of round"),
        ("DELETE FROM attempts", "1 of `attempts` in task 't' is missing"),
        ("DELETE FROM datasets", "of `datasets` in task 't' is missing"),
    ],
)
def test_verify_names_the_record(database, damage, finding):
    execute(database, damage)
    assert finding in " ".join(verify_database(database).problems)


@pytest.mark.parametrize(
    ("damage", "stops_a_promotion"),
    [
        ("UPDATE policies SET policy = replace(policy, '0.05', '0.5')", True),
        ("UPDATE tasks SET default_objective = 'squared_error'", True),
        ("UPDATE ledger SET reason = 'Another.'", True),
        ("UPDATE fits SET document = replace(document, '20', '21')", True),
        ("UPDATE traces SET manifest = replace(manifest, 'plug_in', 'posterior')", False),
        ("UPDATE attempts SET manifest = replace(manifest, '1.0', '9.0')", False),
        ("UPDATE blobs SET data = substr(data, 2)", False),
    ],
)
def test_nothing_is_decided_on_a_damaged_record(database, damage, stops_a_promotion):
    verdict = play(database, point_fit("v3", 0.5))
    execute(database, damage)
    assert verify_database(database).problems
    with pytest.raises(DethroneError, match="dethrone verify"):
        play(database, point_fit("v4", 0.4))
    if stops_a_promotion:
        with pytest.raises(DethroneError, match="dethrone verify"):
            promote(database, OPERATOR, "t", PromotionIn(verdict_id=verdict.id))
    assert delete_task(database, OPERATOR, "t").removed.rounds == 2


def play(database, challenger):
    request = RoundIn(dataset=observations(), challengers=[challenger])
    plan = submit.plan_round(database, OPERATOR, "t", request, no_files)
    return submit.play_round(database, plan)[0].verdicts[0]


def test_a_damaged_verdict_is_not_promoted_and_the_caller_hears_why(tmp_path):
    with Server(tmp_path) as server, server.client() as api, opened(server) as database:
        task = Task(api)
        (verdict,) = (played := task.play(first_round(point_fit("v2", 3))))["verdicts"]
        won = """replace(document, '"promote":false', '"promote":true')"""
        execute(database, f"UPDATE verdicts SET document = {won}", "UPDATE blobs SET data = x'00'")
        for answer in (task.promote(verdict), api.get(f"/v1/verdicts/{verdict['id']}/pointwise")):
            assert "dethrone verify" in problem(answer, 500, "storage_damaged")["detail"]
        answered(api.delete(f"{task.path}/datasets/{played['dataset']}"), 200)
        problem(task.promote(verdict), 500, "storage_damaged")
        assert task.champion == "v1"
        execute(database, "UPDATE policies SET policy = replace(policy, '0.05', '0.5')")
        problem(api.patch(task.path, json={"policy": {"seed": 3}}), 500, "storage_damaged")


@pytest.mark.parametrize("table", ["batches", "datasets", "traces"])
def test_a_dataset_with_an_unreadable_record_can_be_deleted(database, table):
    execute(database, f"UPDATE {table} SET manifest = substr(manifest, 2)")
    forget_the_dataset(database)
    assert not verify_database(database).problems


def forget_the_dataset(database):
    with database.read() as tx:
        dataset = tx.execute(select(tables.datasets.c.id)).scalar_one()
    return delete_dataset(database, OPERATOR, "t", dataset)


def improve_the_verdict(tx):
    row = tx.execute(select(tables.verdicts)).one()
    document = formats.write(json.loads(row.document) | {"p_value": 0.0})
    checksums.rewrite(tx, tables.verdicts, {"id": row.id}, document=document)


@pytest.mark.parametrize("when", ["before", "before the task's", "after", "under cover"])
def test_no_deletion_lets_an_edited_verdict_pass(database, when):
    if when == "after":
        forget_the_dataset(database)
    noted = verify_database(database)
    assert noted.problems == ()
    with database.write() as tx:
        with loss.verdict_changes(tx, "t") as changes:
            improve_the_verdict(tx)
        if when == "under cover":
            nothing = loss.Loss(set(), set(), set()).counted()
            loss.conclude(tx, OPERATOR, "t", "prune", removed=nothing, verdicts=changes)
    if when == "before":
        forget_the_dataset(database)
    if when == "before the task's":
        delete_task(database, OPERATOR, "t")
    (problem,) = verify_database(database, noted.head_hash).problems
    assert problem.startswith("Entry 2 rests on verdict")


@pytest.mark.parametrize(
    ("tampering", "finding"),
    [
        ("UPDATE deletions SET document = replace(document, 'admin', 'other')", "Deletion 4 does"),
        ("DELETE FROM deletions WHERE position = 4", "follows entry 3"),
        ("DELETE FROM deletions WHERE position = 5", "but 5 were written"),
    ],
)
def test_deletions_are_links_of_the_chain(database, tampering, finding):
    noted = verify_database(database).head_hash
    forget_the_dataset(database)
    delete_task(database, OPERATOR, "t")
    found = verify_database(database, noted)
    assert (found.entries, found.deletions, found.problems) == (3, 2, ())
    execute(database, tampering)
    assert finding in " ".join(verify_database(database).problems)


def test_a_stopped_export_leaves_nothing_for_good(tmp_path, database, database_url):
    def interrupted(how):
        command = [BIN / "dethrone", "export", backups / "export.db"]
        with subprocess.Popen(command, env=server.environment) as process:
            while not any(file.stat().st_size > 1 << 22 for file in backups.glob("*/*")):
                assert process.poll() is None
                time.sleep(0.005)
            process.send_signal(how)
        return list(backups.iterdir())

    (backups := tmp_path / "backups").mkdir()
    server, data = Server(tmp_path / "home", database_url), np.random.default_rng(0).bytes(50 << 20)
    with database.write() as tx:
        blobs.put(tx, "t", "filler", "1", {blobs.digest_of(data): memoryview(data)})
    assert interrupted(signal.SIGTERM) == []
    assert len(interrupted(signal.SIGKILL)) == 1
    export_to(database, backups / "export.db")
    assert list(backups.iterdir()) == [backups / "export.db"]
    assert (backups / "export.db").stat().st_mode & 0o777 == 0o600
