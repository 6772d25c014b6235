"""Whole live trials, fed to a server as their users would feed them."""

import secrets

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

from dethrone_client import Client, probabilities
from dethrone_client.cli import cli
from tests.support.server import ADMIN_TOKEN
from tests.support.shared import DATA, needs_data

HUB = DATA / "flusight_2024_25"
BASELINE, ENSEMBLE = "FluSight-baseline", "FluSight-ensemble"


def play_season(server, champion, folder):
    """Each week, last week's admissions are published and then the forecasts are made."""
    task = f"flu-{secrets.token_hex(4)}"
    settings = {"DETHRONE_URL": server.url, "DETHRONE_TOKEN": ADMIN_TOKEN, "NO_PROXY": "127.0.0.1"}

    def ci(command, *arguments):
        result = CliRunner().invoke(cli, [command, task, *map(str, arguments)], env=settings)
        assert result.exit_code == 0, result.output

    ci("task", "--scale", "log", "--auto-promote")
    ci("promote", "--fit", champion, "--reason", "In use when the season began.")
    admissions = pd.read_csv(HUB / "target-data/target-hospital-admissions.csv", dtype=str)
    for week in pd.date_range("2024-11-23", "2025-06-28", freq="7D").strftime("%Y-%m-%d"):
        admissions[admissions["date"] < week].to_csv(folder / "admissions.csv", index=False)
        ci("observe", folder / "admissions.csv")
        if files := sorted(HUB.glob(f"model-output/FluSight-*/{week}-*")):
            ci("predict", *files)
    with Client(server.url, ADMIN_TOKEN) as client:
        return list(client.history(task)), list(client.verdicts(task))


@needs_data
def test_the_flusight_ensemble_takes_over_from_the_baseline(server, tmp_path):
    ledger, looks = play_season(server, BASELINE, tmp_path)
    changes = [(entry["kind"], entry["champion"]) for entry in ledger]
    assert changes == [("bootstrap", BASELINE), ("gate", ENSEMBLE)]
    assert [look["id"] for look in looks if look["promote"]] == [ledger[1]["verdict_id"]]


@needs_data
def test_the_flusight_baseline_never_takes_over_from_the_ensemble(server, tmp_path):
    ledger, looks = play_season(server, ENSEMBLE, tmp_path)
    assert [entry["champion"] for entry in ledger] == [ENSEMBLE]
    assert len(looks) > 25
    assert not any(look["promote"] for look in looks)
    assert looks[-1]["delta"] < 0


@pytest.mark.parametrize("stamped", [False, True], ids=["ids", "timestamps"])
def test_shadow_classifiers_are_decided_on_late_labels(sqlite_server, stamped):
    features, y = make_classification(9000, n_informative=6, random_state=0)
    models = {
        "live": (LogisticRegression(), slice(0, 3000)),
        "equal": (LogisticRegression(), slice(3000, 6000)),
        "better": (HistGradientBoostingClassifier(random_state=0), slice(0, 3000)),
        "worse": (DummyClassifier(), slice(0, 3000)),
    }
    fitted = {name: model.fit(features[rows], y[rows]) for name, (model, rows) in models.items()}
    days = np.arange(6000, 9000).reshape(10, -1)
    with Client(sqlite_server.url, ADMIN_TOKEN) as client:
        task = client.create_task(f"shadow-{secrets.token_hex(4)}")["name"]
        client.override(task, {"name": "live"}, reason="In production.", expected_champion=None)
        for day, ids in enumerate(days):
            rows = {"keys": {"id": ids}}
            if stamped:
                rows["time"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(ids * 288, unit="s")
            for name, model in fitted.items():
                shares = probabilities(model.predict_proba(features[ids]), model.classes_)
                client.predict(task, {"name": name, "predictions": shares, "rows": rows})
            if day >= 2:
                labelled = days[day - 2][::-1]
                client.observe(task, pd.DataFrame({"id": labelled, "label": y[labelled]}))
        trials = {trial["challenger"]: trial for trial in client.trials(task)["items"]}
        states = {name: trial["state"] for name, trial in trials.items()}
        assert states == {"better": "won", "equal": "running", "worse": "lost"}
        assert trials["better"]["awaited"] == 600
        assert client.promote(task, trials["better"]["verdict_id"])["champion"] == "better"
