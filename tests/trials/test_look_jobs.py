"""Looks that are costly enough to become jobs."""

import json
import tempfile
from pathlib import Path

import pytest

from app.errors import ConflictError, ForbiddenError
from app.schemas.jobs import Job
from app.schemas.submissions import DatasetUpload
from app.schemas.tasks import PromotionIn, TaskIn
from app.schemas.trials import OutcomesIn, PredictionsIn
from app.services import datasets, promotions, tasks
from app.services.auth.access import OPERATOR, Caller
from app.services.jobs import lifecycle
from app.services.jobs.running import run_job
from app.services.opening import open_database
from app.services.state import task_state
from app.services.submissions import no_files
from app.services.trials import listing, looks
from app.services.trials.cost import look_cost
from app.services.trials.outcomes import add_outcomes
from app.services.trials.predictions import add_predictions
from app.services.uploads import Upload
from app.settings import Settings
from app.storage import workers
from dethrone_client import Client
from gate import Policy
from tests.support.feeds import LiveTask, batch, outcomes
from tests.support.jobs import ended, job_when, worker
from tests.support.server import ADMIN_TOKEN, Server
from tests.support.tasks import answered

WEEKS = 14


@pytest.fixture
def database(database_url):
    with open_database(Settings(database_url=database_url)) as opened:
        tasks.create_task(opened, OPERATOR, TaskIn(name="t", policy=Policy(auto_promote=True)))
        promotions.promote(opened, OPERATOR, "t", PromotionIn(fit={"name": "old"}, reason="Live."))
        with opened.write() as tx:
            workers.add(tx, "w")
        yield opened


def observe(database, body, threshold=0):
    with tempfile.TemporaryDirectory() as scratch:
        upload = Upload(Path(scratch))
        upload.json_file.write_text(json.dumps(body))
        return lifecycle.submit_outcomes(database, OPERATOR, "t", upload, threshold)


def play_weeks(database, weeks, error=0.2, threshold=0):
    for week in weeks:
        for body in (batch("old", 2, week), batch("new", error, week)):
            add_predictions(database, OPERATOR, "t", PredictionsIn(**body), no_files)
        _, job = observe(database, outcomes(week), threshold)
    return job


def change_policy(database, **fields):
    tasks.change_policy(database, OPERATOR, "t", Policy(**fields))


def standing(database):
    with database.read() as tx:
        champion = task_state(tx, "t").champion
    return champion, listing.list_trials(database, OPERATOR, "t").items[-1].verdict_id


def test_a_cheap_look_is_no_job(database):
    assert not isinstance(play_weeks(database, [0], threshold=5), Job)


def test_outcomes_share_a_look_that_has_not_started(database):
    first = play_weeks(database, [0])
    assert play_weeks(database, range(1, WEEKS)).id == first.id

    run_job(database, first.id, "w")

    done = lifecycle.get_job(database, OPERATOR, "t", first.id)
    assert (done.status, done.look.promoted, done.look.trials[0].steps) == (
        "succeeded",
        "new",
        WEEKS,
    )
    assert observe(database, outcomes(0))[1].id != first.id
    with pytest.raises(ConflictError):
        lifecycle.cancel_job(database, OPERATOR, "t", first.id)


def test_a_cancelled_look_is_not_stored_and_promotes_nothing(database, monkeypatch):
    job, health_of = play_weeks(database, range(WEEKS)), looks.health_of

    def cancelling(*arguments):
        lifecycle.cancel_job(database, OPERATOR, "t", job.id)
        return health_of(*arguments)

    with monkeypatch.context() as patched:
        patched.setattr(looks, "health_of", cancelling)
        run_job(database, job.id, "w")
    assert standing(database) == ("old", None)

    added, again = observe(database, outcomes(0))
    run_job(database, again.id, "w")
    assert (added.added, standing(database)[0]) == (0, "new")


def test_no_look_is_promoted_while_revised_outcomes_await_theirs(database, monkeypatch):
    job, health_of = play_weeks(database, range(WEEKS)), looks.health_of
    later = []

    def revising(*arguments):
        later.extend(observe(database, outcomes(week, shift=2))[1] for week in range(WEEKS))
        return health_of(*arguments)

    with monkeypatch.context() as patched:
        patched.setattr(looks, "health_of", revising)
        run_job(database, job.id, "w")
    champion, verdict_id = standing(database)
    (trial,) = listing.list_trials(database, OPERATOR, "t").items
    assert (champion, trial.state) == ("old", "running")
    assert trial.summary.startswith("The latest outcomes await their look")
    with pytest.raises(ConflictError, match="outcomes were revised"):
        promotions.promote(database, OPERATOR, "t", PromotionIn(verdict_id=verdict_id))

    run_job(database, later[-1].id, "w")
    assert listing.list_trials(database, OPERATOR, "t").items[0].state == "lost"


def test_whoever_sent_outcomes_to_anothers_look_cannot_approve_it(database):
    change_policy(database, auto_promote=False, require_approval=True)
    job, sender = play_weeks(database, range(WEEKS)), Caller("sender", "promoter")
    add_outcomes(database, sender, "t", OutcomesIn(**outcomes(WEEKS)), no_files)
    run_job(database, job.id, "w")
    request = PromotionIn(verdict_id=standing(database)[1])
    with pytest.raises(ForbiddenError):
        promotions.promote(database, sender, "t", request)
    assert promotions.promote(database, Caller("other", "promoter"), "t", request)[1]


def test_a_queued_look_heeds_a_pin_that_came_meanwhile(database):
    job = play_weeks(database, range(WEEKS))
    stored, _ = datasets.store_dataset(database, OPERATOR, "t", DatasetUpload(y=[1, 2]), no_files)
    change_policy(database, dataset=stored.id)
    run_job(database, job.id, "w")
    assert lifecycle.get_job(database, OPERATOR, "t", job.id).failure.code == "dataset_pinned"


def test_a_trial_that_cannot_be_judged_does_not_refuse_the_outcomes(database):
    change_policy(database, settle_after="2 weeks")
    (trial,) = play_weeks(database, [0], threshold=5).trials
    assert (trial.state, "`settle_after` must be a number" in trial.summary) == ("stopped", True)


def test_the_estimate_leaves_out_rows_that_are_summed_already(database, monkeypatch):
    def estimate():
        with database.read() as tx:
            return look_cost(tx, task_state(tx, "t")).lines

    monkeypatch.setattr(looks, "RECENT_ROWS", 10)
    job = play_weeks(database, range(20), error=2)
    assert estimate() == ("The trial of 'new' scores about 60 rows.",)
    run_job(database, job.id, "w")
    assert estimate() == ("The trial of 'new' scores about 36 rows.",)


def test_outcomes_are_in_before_their_look_and_the_client_waits_for_it(tmp_path, database_url):
    settings = {"job_threshold_seconds": 0, "run_jobs": False}
    with Server(tmp_path, database_url, **settings) as server, server.client() as api:
        task = LiveTask(api, auto_promote=True)
        for week in range(WEEKS):
            task.predict(batch("old", 2, week))
            task.predict(batch("new", 0.2, week))
            accepted = task.post("/outcomes", outcomes(week) | {"commit": f"abc12{week}"})
        job = answered(accepted, 202)
        assert (job["kind"], job["status"], job["added"]) == ("look", "queued", 3)
        assert accepted.headers["Location"].endswith(f"/jobs/{job['id']}")
        assert task.predict(batch("hindsight", 0, 0))["late"] == 3

        with worker(server), Client(server.url, ADMIN_TOKEN) as client:
            look = job_when(task, job, ended)["look"]
            assert (look["promoted"], look["trials"][0]["state"]) == ("new", "won")
            assert client.verdict(look["trials"][0]["verdict_id"])["fate"] == "promoted"
            assert list(client.history(task.name))[-1]["commit"] == f"abc12{WEEKS - 1}"

            for name in ("old", "new"):
                task.predict(batch(name, 1, WEEKS))
            answer = client.observe(task.name, outcomes(WEEKS))
        assert (answer["added"], answer["promoted"]) == (3, None)
        assert [(each["challenger"], each["steps"]) for each in answer["trials"]] == [("old", 1)]
