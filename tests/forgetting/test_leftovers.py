"""Deletions that are held up, and records that earlier releases or failed jobs left."""

from datetime import UTC, datetime

import pytest

from app.errors import NotFoundError, UnavailableError
from app.reports import render
from app.schemas.jobs import Failure, Job
from app.schemas.submissions import RoundIn
from app.schemas.tasks import TaskIn
from app.services import replay
from app.services.auth.access import OPERATOR
from app.services.backup import export_to, import_from
from app.services.datasets import list_datasets
from app.services.forgetting.deleting import delete_dataset, delete_task
from app.services.forgetting.pruning import prune
from app.services.opening import open_database
from app.services.rounds.submit import plan_round, play_round
from app.services.submissions import no_files
from app.services.tasks import change_policy, create_task
from app.services.verify import verify_database
from app.settings import Settings
from app.storage import jobs, tasks
from app.storage.forgetting import erasing
from gate import Policy
from scoring.errors import RefusalError
from tests.production.test_first_format import HISTORY_HEAD_HASH, restored
from tests.support.record import execute, small_record
from tests.support.tasks import first_round, point_fit


def test_a_deletion_that_a_reader_holds_up_says_so_and_is_finished_later(tmp_path, monkeypatch):
    def is_on_disk():
        return any(b'"absolute_error"' in file.read_bytes() for file in tmp_path.glob("own.db*"))

    monkeypatch.setattr(erasing, "_WAIT_SECONDS", 0.2)
    with small_record(f"sqlite:///{tmp_path / 'own.db'}") as database:
        with database.read() as tx:
            tasks.get(tx, "t")
            with pytest.raises(UnavailableError, match="may still be read"):
                delete_task(database, OPERATOR, "t")
        assert is_on_disk()
        with pytest.raises(NotFoundError):
            delete_task(database, OPERATOR, "t")
        assert not is_on_disk()


def test_the_latest_job_stays_without_what_it_quoted(database_url):
    now, failure = datetime.now(UTC), Failure(kind="", code="c", message="Ann.", rows=["id=Ann"])
    facts = {"passes_total": 1, "estimated_seconds": 1, "cost": [], "submitted_by": "ci"}
    job = Job(
        id="j", task="u", kind="round", status="queued", created_at=now, changed_at=now, **facts
    )
    with small_record(database_url) as database:
        create_task(database, OPERATOR, TaskIn(name="u"))
        with database.write() as tx:
            jobs.add(tx, job, "digest", "admin")
            jobs.end(tx, "j", "failed", failure=failure.model_dump())
        passes = [dict(prune(database, OPERATOR, "u", datetime.now(UTC))) for _ in range(2)]
        assert (passes[0]["u"].jobs, passes[1]) == (1, {})
        with database.read() as tx:
            assert "Ann" not in jobs.find(tx, "u", "j").model_dump_json()


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ("UPDATE attempts SET last_time = -1", "`attempts`"),
        ("UPDATE attempts SET champion = 'other'", "`attempts`"),
        ("UPDATE batches SET first_time = NULL", "`batches`"),
        ("UPDATE batches SET digest = 'other'", "`batches`"),
        ("UPDATE forgotten_batches SET digest = 'other'", "`forgotten_batches`"),
        ("UPDATE forgotten_batches SET in_sample = TRUE", "`forgotten_batches`"),
        ("UPDATE rounds SET forgotten_by = 9999", "deletion 9999"),
        ("UPDATE rounds SET forgotten_by = 4", "deletion 4"),
    ],
)
def test_verify_finds_an_edit_of_what_later_rounds_rest_on(database_url, edit, said):
    with small_record(database_url) as database:
        delete_dataset(database, OPERATOR, "t", list_datasets(database, OPERATOR, "t")[0].id)
        body = first_round(point_fit("v3", 3))
        play_round(database, plan_round(database, OPERATOR, "t", RoundIn(**body), no_files))
        assert verify_database(database).problems == ()
        execute(database, edit)
        assert said in verify_database(database).problems[0]


def test_a_damaged_database_is_restored_only_when_asked(tmp_path, database_url):
    with small_record(f"sqlite:///{tmp_path / 'damaged.db'}") as database:
        execute(database, "UPDATE attempts SET outline = x'00'")
        problems = export_to(database, tmp_path / "export.db").problems
    with open_database(Settings(database_url=database_url)) as database:
        with pytest.raises(RefusalError, match=r"damaged outline.*--accept-damage"):
            import_from(database, tmp_path / "export.db")
        found = import_from(database, tmp_path / "export.db", accept_damage=True)
    assert (found.entries, found.problems) == (3, problems)


def test_damaged_rows_can_be_deleted(tmp_path):
    with small_record(f"sqlite:///{tmp_path / 'own.db'}") as database:
        execute(database, "UPDATE blobs SET data = x'00'")
        (dataset,) = list_datasets(database, OPERATOR, "t")
        assert delete_dataset(database, OPERATOR, "t", dataset.id).removed.batches == 2


def test_what_the_first_release_stored_can_be_forgotten(tmp_path, database_url):
    def answers():
        return [each.answer for task in names for each in replay.stored_rounds(database, task)]

    with open_database(Settings(database_url=database_url)) as database:
        import_from(database, restored("first_format_history.sql.gz", tmp_path / "first.db"))
        with database.read() as tx:
            names = tasks.names(tx)
        before = answers()
        assert dict(prune(database, OPERATOR, None, datetime.max.replace(tzinfo=UTC)))
        for task in names:
            change_policy(database, OPERATOR, task, Policy(dataset=None))
            while left := list_datasets(database, OPERATOR, task):
                delete_dataset(database, OPERATOR, task, left[0].id)

        assert verify_database(database, HISTORY_HEAD_HASH).problems == ()
        for now, then in zip(answers(), before, strict=True):
            assert [each.status for each in now.verdicts] == [v.status for v in then.verdicts]
            assert then.dataset is None or "by 'admin' on" in render(now, "markdown")
        for task in names:
            delete_task(database, OPERATOR, task)
        assert verify_database(database, HISTORY_HEAD_HASH).problems == ()
