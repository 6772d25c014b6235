import pickle
import resource
import tracemalloc
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

from dethrone_client import Client, DethroneError, ServiceError
from dethrone_client.files import Attachments
from tests.support.server import ADMIN_TOKEN
from tests.support.tasks import first_round, observations, point_fit


def test_deleting_a_dataset_and_then_its_task(client, name):
    dataset = client.submit(name, **first_round())["dataset"]
    done = [client.delete_dataset(name, dataset), client.delete_task(name)]
    assert [(each["kind"], each["removed"]["datasets"]) for each in done] == [
        ("dataset", [dataset]),
        ("task", []),
    ]
    assert list(client.deletions(name)) == done
    with pytest.raises(ServiceError, match=name):
        client.delete_task(name)


def test_a_task_from_its_first_round_to_a_rollback(client, name):
    answer = client.submit(name, **first_round(), commit="abc")
    (verdict,) = answer["verdicts"]
    assert (client.round(name, answer["id"]), client.verdict(verdict["id"])) == (answer, verdict)
    assert (list(client.rounds(name)), list(client.verdicts(name))) == ([answer], [verdict])
    assert "'v2' beats 'v1'" in client.report(name, answer["id"])
    assert "<testsuite" in client.verdict_report(verdict["id"], "junit")
    assert np.mean(client.pointwise(verdict["id"])["delta"]) == pytest.approx(verdict["delta"])

    before = datetime.now(UTC)
    assert client.promote(name, verdict["id"], approved_by="release")["approved_by"] == "release"
    assert [client.champion(name, at)["name"] for at in (before, None)] == ["v1", "v2"]
    client.rollback(name, reason="Slow.", expected_champion="v2")
    client.override(name, {"name": "v9"}, reason="Hotfix.", expected_champion="v1")
    kinds = [entry["kind"] for entry in client.history(name)]
    assert kinds == ["bootstrap", "gate", "rollback", "override"]


def test_stored_things_are_read_back_and_named_in_a_round(client, name):
    dataset = client.store_dataset(name, observations())
    awkward = ["a/b?c#d %2F", ".."]
    fits = [client.store_fit(name, point_fit(each, 2 - k)) for k, each in enumerate(awkward)]
    assert [client.fit(name, each) for each in awkward] == fits
    assert len(client.fits(name)) == 2
    assert client.datasets(name) == [client.dataset(name, dataset["id"])] == [dataset]
    answer = client.submit(name, dataset=dataset["id"], champion=awkward[0], challengers=awkward[1])
    assert answer["winner"] == ".."
    assert client.seal(name, dataset["id"], np.int64(9))["training"]["time"] == list(range(10))


def test_creating_a_task_again_updates_it(client, name):
    for _ in range(2):
        assert client.create_task(name, {"alpha": 0.01})["policy_version"] == 2
    assert [each["policy"]["alpha"] for each in client.policies(name)] == [0.05, 0.01]
    assert client.task(name) in client.tasks()


def test_a_problem_is_a_typed_error_with_its_rows(client, name):
    body = first_round()
    body["challengers"][0]["predictions"]["values"][3] = float("nan")
    with pytest.raises(ServiceError) as raised:
        client.submit(name, **body)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.status, len(error.rows)) == (422, 1)
    assert error.rows[0] in str(error)
    with pytest.raises(ServiceError) as raised:
        client.champion(name)
    assert raised.value.code == "no_champion"


def test_following_sees_each_verdict_once_and_polls_with_an_etag(client, name, proxy):
    def submit(fit):
        client.submit(name, **first_round(point_fit(fit, 1)))

    submit("a")
    proxy.faults.extend([None, None, None, lambda: submit("b")])
    with Client(proxy.url, ADMIN_TOKEN) as follower:
        pages = list(islice(follower.follow_verdicts(name, interval=0), 2))
        resumed = next(follower.follow_verdicts(name, after=pages[0]["next"]))
    assert [[each["challenger"] for each in page["items"]] for page in pages] == [["a"], ["b"]]
    assert [each.status for each in proxy.seen[:4]] == [200, 200, 304, 200]
    assert resumed == pages[1]


def test_lists_go_past_one_page(client, name):
    for batch in range(2):
        client.submit(name, **first_round(*(point_fit(f"c{batch}-{k}", 1) for k in range(51))))
    assert len({each["id"] for each in client.verdicts(name)}) == 102


def test_files_keep_the_names_that_fits_get_from_them(client, folder):
    odd = Path('v2 "é": a\\b.csv')
    odd.write_bytes(Path("v2.csv").read_bytes())
    answer = client.compare(
        dataset=Path("obs.csv"),
        champion=Path("v1.csv"),
        challengers=[odd, {"name": "again", "file": "v1.csv"}],
    )
    assert [fit["name"] for fit in answer["fits"]] == ["v1", odd.stem, "again"]
    with pytest.raises(DethroneError, match=r"no file 'v9\.csv'"):
        client.compare(champion=Path("v9.csv"), challengers=[odd])


def test_a_large_file_is_streamed(tmp_path):
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(50_000_000)
    files = Attachments()
    files.add_file(tmp_path / "large.csv")
    tracemalloc.start()
    try:
        request = httpx.Request("POST", "/", **files.request("round", {}))
        sent, peak = sum(map(len, request.stream)), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sent == int(request.headers["content-length"]) > 50_000_000 > 10 * peak


def test_a_hub_sends_only_what_is_read_and_holds_few_files_open(proxy, tmp_path):
    days = pd.date_range("2024-01-01", periods=150).strftime("%Y-%m-%d")
    for model, miss in (("old", 5), ("new", 1), ("other", 3)):
        (tmp_path / "model-output" / model).mkdir(parents=True)
        for day in days:
            (tmp_path / "model-output" / model / f"{day}-{model}.csv").write_text(
                "reference_date,target,target_end_date,location,output_type,output_type_id,value\n"
                f"{day},cases,{day},06,quantile,0.5,{10 + miss}\n"
            )
    (tmp_path / "target-data").mkdir()
    truth = pd.DataFrame({"date": days, "location": "06", "value": 10})
    truth.to_csv(tmp_path / "target-data" / "cases.csv", index=False)
    (tmp_path / "target-data" / "archive").mkdir()
    for private in (
        ".env",
        "target-data/fetch.R",
        "target-data/archive/old.csv",
        "model-output/new/notes.txt",
    ):
        (tmp_path / private).write_text("PRIVATE")

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        with Client(proxy.url, ADMIN_TOKEN) as client:
            answer = client.compare(hub=tmp_path, champion="old", challengers=["new"])
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [(row["t_score"], row["score"]) for row in answer["table"]] == [(150, 5), (150, 1)]
    assert b"PRIVATE" not in proxy.seen[0].body
    assert b"model-output/other" not in proxy.seen[0].body
