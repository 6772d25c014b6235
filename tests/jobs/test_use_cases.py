"""Races and refusals, with the test in the worker's place."""

import json
import shutil
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlalchemy import func, insert, make_url, select, update

from app.errors import ConflictError, UnavailableError
from app.schemas.jobs import Job
from app.schemas.tasks import TaskIn
from app.services import tasks
from app.services.auth.access import OPERATOR
from app.services.jobs import lifecycle, running
from app.services.jobs.requests import load_request
from app.services.jobs.running import MAX_INTERRUPTIONS, remove_worker, run_job
from app.services.opening import open_database
from app.services.rounds.packing import pack_round
from app.services.uploads import Upload
from app.settings import Settings
from app.storage import jobs as stored_jobs
from app.storage import tables, workers
from app.storage.database import Database
from app.storage.migrating import migrate
from gate import Policy
from scoring.errors import RefusalError
from tests.support.jobs import ENDLESS, OUTBREAK, sir_fit, sir_round
from tests.support.models import SIR
from tests.support.tasks import at_once


@pytest.fixture
def database(database_url):
    with open_database(Settings(database_url=database_url)) as opened:
        tasks.create_task(opened, OPERATOR, TaskIn(name="flu"))
        with opened.write() as tx:
            for name in "ab":
                workers.add(tx, name)
        yield opened


on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def submit(database, body=None, folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        upload = Upload(Path(scratch))
        upload.json_file.write_text(json.dumps(body or sir_round()))
        if folder:
            shutil.copytree(folder, upload.folder)
        return lifecycle.submit_round(database, OPERATOR, "flu", upload, threshold_seconds=0)


def current(database, job):
    return lifecycle.get_job(database, OPERATOR, "flu", job.id)


def count(database, table):
    with database.read() as tx:
        return tx.execute(select(func.count()).select_from(table)).scalar_one()


def hold(database, job, worker):
    with database.write() as tx:
        assert stored_jobs.start(tx, job.id, worker)


def just_before_the_commit(monkeypatch, act):
    def act_and_pack(*arguments):
        monkeypatch.setattr("app.services.rounds.submit.pack_round", pack_round)
        act()
        return pack_round(*arguments)

    monkeypatch.setattr("app.services.rounds.submit.pack_round", act_and_pack)


def test_retries_share_one_job_and_then_its_round(database):
    reruns = [sir_round() | {"ci_run_url": f"https://ci.example/{n}"} for n in range(4)]
    job, *others = at_once([lambda body=body: submit(database, body) for body in reruns])
    assert {other.id for other in others} == {job.id}

    at_once([lambda name=name: run_job(database, job.id, name) for name in "ab"])

    done = current(database, job)
    assert (done.status, done.passes_done, done.passes_total) == ("succeeded", 10, 10)
    answer, is_new = submit(database)
    assert (answer.id, is_new) == (done.round_id, False)
    assert (count(database, tables.rounds), count(database, tables.job_files)) == (1, 0)
    with pytest.raises(ConflictError, match="too late"):
        lifecycle.cancel_job(database, OPERATOR, "flu", job.id)


@on_sqlite
def test_a_request_is_judged_anew_under_a_new_policy(database):
    run_job(database, submit(database).id, "a")
    tasks.change_policy(database, OPERATOR, "flu", Policy(seed=7))
    assert isinstance(submit(database), Job)


def test_a_cancel_that_races_the_commit_stores_nothing(database, monkeypatch):
    job = submit(database)
    just_before_the_commit(
        monkeypatch, lambda: lifecycle.cancel_job(database, OPERATOR, "flu", job.id)
    )

    run_job(database, job.id, "a")

    assert current(database, job).status == "cancelled"
    for table in (tables.rounds, tables.ledger, tables.fits, tables.job_files):
        assert count(database, table) == 0
    again = submit(database)
    run_job(database, again.id, "a")
    assert (again.id != job.id, current(database, again).status) == (True, "succeeded")


def test_a_worker_that_was_given_up_for_dead_stores_nothing(database, monkeypatch):
    job = submit(database)

    def hand_over():
        remove_worker(database, "a", died=True)
        hold(database, job, "b")

    just_before_the_commit(monkeypatch, hand_over)
    run_job(database, job.id, "a")
    assert (current(database, job).status, count(database, tables.rounds)) == ("running", 0)


def test_a_worker_that_was_given_up_for_dead_cannot_take_its_job_again(database):
    job = submit(database)
    hold(database, job, "a")
    remove_worker(database, "a", died=True)
    run_job(database, job.id, "a")
    assert current(database, job).status == "queued"


def test_a_death_that_two_supervisors_notice_counts_once(database):
    job = submit(database)
    hold(database, job, "a")
    at_once([lambda: remove_worker(database, "a", died=True, silent_at=0)] * 2)
    assert current(database, job).interruptions == 1


def test_a_late_heartbeat_keeps_the_job(database):
    job = submit(database)
    hold(database, job, "a")
    with database.write() as tx:
        seen = workers.heartbeats(tx)["a"]
        workers.heartbeat(tx, "a")
    remove_worker(database, "a", died=True, silent_at=seen)
    assert current(database, job).status == "running"


def test_only_deaths_count_towards_failure(database):
    job = submit(database)
    for died in [False] * MAX_INTERRUPTIONS + [True] * MAX_INTERRUPTIONS:
        assert current(database, job).status == "queued"
        with database.write() as tx:
            workers.add(tx, "c")
        hold(database, job, "c")
        remove_worker(database, "c", died=died)
    assert current(database, job).failure.code == "worker_lost"
    assert count(database, tables.job_files) == 0


@on_sqlite
def test_a_crash_fails_the_job_and_keeps_its_details_in_the_log(database, monkeypatch, caplog):
    job = submit(database)
    monkeypatch.setattr(running, "play_round", lambda *_: {}["a secret"])
    run_job(database, job.id, "a")
    failure = current(database, job).failure
    assert failure.code == "internal_error"
    assert "a secret" in caplog.text
    assert "a secret" not in failure.message


def test_a_job_moves_to_another_database_with_its_files(database, tmp_path, monkeypatch):
    monkeypatch.setattr(stored_jobs, "_PART_BYTES", 7)
    lines = [f"{time},{y}" for time, y in zip(OUTBREAK["time"], OUTBREAK["y"], strict=True)]
    files = {"data/flu.csv": "\n".join(["time,y", *lines]), "empty": ""}
    (tmp_path / "sent/data").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "sent" / name).write_text(text)
    body = sir_round() | {"dataset": {"file": "data/flu.csv", "holdout_after": 4}}
    job = submit(database, body, tmp_path / "sent")
    (tmp_path / "sent/empty").write_text("now another request")
    assert submit(database, body, tmp_path / "sent").id != job.id

    with closing(Database(make_url(f"sqlite:///{tmp_path}/other.db"))) as other:
        migrate(other)
        with database.read() as source, other.write() as target:
            for table in tables.metadata.sorted_tables:
                rows = source.execute(select(table)).mappings().all()
                if rows and table is not tables.sequences:
                    target.execute(insert(table), rows)
            load_request(target, job.id, back := Upload(tmp_path / "back"))
        assert {name: back.file(name).read_text() for name in files} == files
        run_job(other, job.id, "a")
        assert current(other, job).status == "succeeded"


CLOUD = SIR["params"] | {"beta": [1.9, 2.0, 2.1]}
UNSPLIT = OUTBREAK | {"holdout_after": None}
SHORT = {"name": "v3", "predictions": {"kind": "point", "values": [1, 2]}}


@on_sqlite
@pytest.mark.parametrize(
    ("body", "code"),
    [
        (sir_round(beta=-1, **ENDLESS), "bad_params"),
        (sir_round(**ENDLESS) | {"dataset": UNSPLIT}, "no_holdout"),
        (sir_round(fit={"train_end": 9}, **ENDLESS), "leakage"),
        (sir_round(fit={"in_sample": True}, **ENDLESS), "conditioning_mismatch"),
        (sir_round(params=CLOUD, **ENDLESS), "provenance_mismatch"),
        (sir_round() | {"challengers": [sir_fit("v2", **ENDLESS), SHORT]}, "length_mismatch"),
        (sir_round(params=CLOUD | {"beta": [2.0] * 60}, **ENDLESS), "too_costly"),
        (
            {
                "dataset": UNSPLIT,
                "champion": sir_fit("v1", fit={"train_end": 4}),
                "challengers": [sir_fit("v2", fit={"train_end": 6}, **ENDLESS)],
            },
            "missing_rows",
        ),
    ],
)
def test_bad_input_is_refused_before_there_is_a_job(database, body, code):
    with pytest.raises(RefusalError) as refusal:
        submit(database, body)
    assert (refusal.value.code, count(database, tables.jobs)) == (code, 0)


@on_sqlite
def test_joint_streams_pass_the_early_checks_against_a_stored_champion(database):
    streams = [SIR["streams"][0], SIR["streams"][0] | {"name": "absent"}]
    dataset = OUTBREAK | {name: OUTBREAK[name] * 2 for name in ("y", "time")}
    dataset["keys"] = {"stream": ["in_bed"] * 14 + ["absent"] * 14}
    for champion, name in ((sir_fit("v1", 1.7, streams=streams), "v2"), (None, "v3")):
        challengers = [sir_fit(name, streams=streams)]
        job = submit(
            database, {"dataset": dataset, "champion": champion, "challengers": challengers}
        )
        run_job(database, job.id, "a")
        assert current(database, job).status == "succeeded"


@on_sqlite
def test_a_long_wait_is_explained(database):
    job, other = submit(database), submit(database, sir_round(beta=2.1))
    assert current(database, job).note is None
    with database.write() as tx:
        earlier = datetime.now(UTC) - timedelta(minutes=1)
        tx.execute(update(tables.jobs).values(changed_at=earlier))
    assert "`dethrone worker`" in current(database, job).note
    hold(database, other, "a")
    assert "busy" in current(database, job).note


@on_sqlite
def test_a_task_holds_only_so_many_unfinished_jobs(database, monkeypatch):
    monkeypatch.setattr(lifecycle, "MAX_OPEN_JOBS", 1)
    job = submit(database)
    with pytest.raises(ConflictError, match="unfinished jobs"):
        submit(database, sir_round(beta=2.1))
    assert submit(database).id == job.id


@on_sqlite
def test_a_job_that_waits_for_the_database_says_why_once(database, monkeypatch, caplog):
    job, plan, outages = submit(database), running.plan_round, ["disk gone"] * 3

    def plan_when_back(*arguments):
        if outages:
            error = UnavailableError("database_unavailable", "Try again.")
            error.cause = outages.pop()
            raise error
        return plan(*arguments)

    monkeypatch.setattr(running, "plan_round", plan_when_back)
    monkeypatch.setattr(running, "_RETRY_SECONDS", 0)
    run_job(database, job.id, "a")
    assert current(database, job).status == "succeeded"
    assert caplog.text.count("disk gone") == 1
