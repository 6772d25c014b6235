"""`predict`, `observe` and `trials`, from Python and from the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

from app.cli import command_line
from dethrone_client import Client
from tests.support.proxy import DROP
from tests.support.reading import write
from tests.support.server import ADMIN_TOKEN

FIRST = ("--fit", "v1", "--reason", "In production.")


def answer(result):
    return json.loads(result.stdout)


def states(found):
    return {trial["challenger"]: trial["state"] for trial in found}


def test_observe_promotes_the_won_trial_with_the_largest_gain(ci, client, name):
    assert "has no trial" in ci("trials", name).stdout
    assert "new fit" in ci("promote", name, *FIRST).stderr
    fits = ("v1.csv", "v2.csv", "best=v3.csv", "even.csv", "bad.csv")
    sent = ci("predict", name, *fits, "--artifact-uri", "best=s3://m/3", "--train-end", "-1")
    assert "best: 60 predictions added." in sent.stdout
    assert (
        "v2 against v1: running; outcomes awaited for 60 predictions." in ci("trials", name).stdout
    )

    told = ci("observe", name, "obs.csv").stdout
    assert "60 outcomes added, 0 revised." in told
    assert "To promote 'best': dethrone-ci promote" in told
    found = answer(ci("trials", name, "--format", "json"))["items"]
    assert states(found) == {"v2": "won", "best": "won", "even": "running", "bad": "lost"}
    assert client.champion(name)["name"] == "v1"

    again = answer(ci("observe", name, "obs.csv", "--promote", "--format", "json"))
    assert (again["added"], again["promoted"]) == (0, "best")
    assert client.champion(name)["artifact_uri"] == "s3://m/3"
    ci("observe", name, "obs.csv", "--promote")
    assert [entry["champion"] for entry in client.history(name)] == ["v1", "best"]


def test_the_first_champion_may_be_named_after_it_has_predicted(ci, client, name):
    ci("task", name, "--auto-promote")
    ci("predict", name, "v1=wide.csv", "v2=wide.csv", "--artifact-uri", "v1=s3://m/1")
    assert not ci("promote", name, *FIRST).stderr
    assert client.champion(name)["artifact_uri"] == "s3://m/1"
    assert "'v2' is now the champion" in ci("observe", name, "obs.csv", "--promote").stdout
    mistyped = ("--fit", "v9", "--reason", "No.", "--expected-champion", "v2")
    assert "fit_not_found" in ci("promote", name, *mistyped, status=2).stderr


def test_what_counts_for_nothing_is_said_and_is_no_failure(ci, name):
    ci("promote", name, *FIRST)
    ci("predict", name, "v1.csv")
    told = ci("observe", name, "later/obs.csv").stdout
    assert "No fit had predicted 60 of those added." in told
    assert "Note: These outcomes match no prediction." in told
    assert "Late, and never evidence: 60 rows" in ci("predict", name, "later/v2.csv").stdout
    assert "stored already" in ci("predict", name, "v1.csv").stdout
    assert "fit_conflict" in ci("predict", name, "v1=v2.csv", status=2).stderr
    assert "is no file" in ci("predict", name, "v1", status=2).stderr


def test_a_hub_is_sent_whole_or_file_by_file(ci, name, folder):
    for day in ("2025-01-04", "2025-01-11"):
        lines = {"reference_date": day, "target": "cases", "horizon": 0, "target_end_date": day}
        lines |= {"location": "06", "output_type": "quantile", "output_type_id": [0.25, 0.5, 0.75]}
        file = write(folder / f"hub/model-output/v1/{day}-v1.csv", lines | {"value": [1, 2, 3]})
    write(folder / "hub/target-data/cases.csv", "date,location,value\n2025-01-04,06,2\n")
    for fit in ([file], ["v1", "--hub", "hub"]):
        (batch,) = answer(ci("predict", name, *fit, "--format", "json"))
        assert (batch["fit"], batch["added"]) == ("v1", 1)
    taken = answer(ci("observe", name, "hub", "--format", "json"))
    assert (taken["added"], taken["unmatched"]) == (1, 0)
    assert "0 outcomes added" in ci("observe", name, "hub/target-data/cases.csv").stdout


def test_the_policy_of_live_trials_is_set_kept_and_cleared(ci, client, proxy, name):
    live = ("--auto-promote", "--settle-after", "14", "--alerts", '{"score": {"max": 0.5}}')
    policy = answer(ci("task", name, *live, "--format", "json"))["policy"]
    assert (policy["auto_promote"], policy["settle_after"]) == (True, 14)
    assert policy["alerts"]["score"]["max"] == 0.5
    ci("task", name, *live, DETHRONE_URL=proxy.url)
    assert [each.method for each in proxy.seen] == ["GET"]

    ci("promote", name, *FIRST)
    ci("predict", name, "v1.csv")
    ci("observe", name, "obs.csv")
    assert "  Alert: " in ci("trials", name).stdout

    ci("task", name, "--no-auto-promote", "--settle-after=", "--alerts=")
    policy = client.task(name)["policy"]
    assert [policy[key] for key in ("auto_promote", "settle_after", "alerts")] == [
        False,
        None,
        None,
    ]


@pytest.mark.parametrize("command", ["compare", "replay"])
def test_offline_commands_have_no_options_of_live_trials(command):
    names = {option.name for option in get_command(command_line()).commands[command].params}
    assert "alpha" in names
    assert not names & {"auto_promote", "settle_after", "alerts"}


def test_series_frames_dicts_and_files_meet_on_their_times(client, name, tmp_path):
    y = pd.Series(np.arange(4.0), pd.date_range("2025-01-01", periods=4, name="date"))
    client.override(name, {"name": "a"}, reason="First.", expected_champion=None)
    fits = [
        {"name": "a", "predictions": y + 1},
        {"name": "b", "predictions": (y + 2).to_frame("prediction")},
        {"name": "c", "predictions": [3, 4, 5, 6], "rows": {"time": y.index}},
        write(tmp_path / "d.csv", {"date": y.index, "prediction": y + 4}),
    ]
    assert [client.predict(name, fit)["added"] for fit in fits] == [4] * 4
    for part in (y[:1], y[1:2].to_frame("y"), {"y": [2, 3], "time": y.index[2:]}):
        found = client.observe(name, part)
    assert [(trial["steps"], trial["delta"] < 0) for trial in found["trials"]] == [(4, True)] * 3


def test_lost_answers_store_nothing_twice_and_polls_use_the_etag(proxy, pauses, name, folder):
    with Client(proxy.url, ADMIN_TOKEN) as client:
        client.override(name, {"name": "v1"}, reason="First.", expected_champion=None)
        for fit in ("v1.csv", "v2.csv"):
            proxy.faults.append(DROP)
            client.predict(name, Path(fit))
        waiting = client.trials(name)
        assert client.trials(name) == waiting
        assert [each.status for each in proxy.seen] == [201, 201, 200, 201, 200, 200, 304]
        proxy.faults.append(DROP)
        assert states(client.observe(name, Path("obs.csv"))["trials"]) == {"v2": "won"}
        assert states(client.trials(name)["items"]) == {"v2": "won"}
        assert len(list(client.verdicts(name))) == 1
