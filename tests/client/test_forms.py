"""Each form of a fit gives the verdict of its long table: offline, by command and as a frame."""

import json
import sys

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

from app.cli import main
from dethrone_client import DethroneError
from dethrone_client.cli import cli
from tests.support.server import ADMIN_TOKEN

SIZE = 300
DAYS = pd.date_range("2025-01-01", periods=SIZE, name="ds")
Y = np.random.default_rng(0).normal(size=SIZE)
CLASSES = np.array(["Cat", "dog"])[(Y > 0).astype(int)]
LEVELS = [0.1, 0.5, 0.9]
# Each fit's noise, and the status that it must get against a champion with a noise of 3.
NOISES = {"better": 0.3, "same": 3, "poor": 12}
STATUSES = {"better": "passes", "same": "tie", "poor": "worse"}


def guesses(noise, seed):
    return Y + np.random.default_rng(seed).normal(size=SIZE) * noise


def quantiles(noise, seed):
    return pd.DataFrame(
        guesses(noise, seed)[:, None] + noise * np.array([-1.28, 0, 1.28]), DAYS, LEVELS
    )


def shares(noise, seed):
    dog = 1 / (1 + np.exp(-np.clip(guesses(noise, seed), -8, 8)))
    return pd.DataFrame({"Cat": 1 - dog, "dog": dog}, DAYS)


def long(frame, axis):
    return frame.reset_index().melt("ds", var_name=axis, value_name="prediction")


def log(noise, seed):
    frame = pd.DataFrame({"doc_id": range(SIZE), "acc": -abs(guesses(noise, seed) - Y)})
    return frame.assign(resps=[[f"{seed}{n}"] for n in range(SIZE)], acc_norm=frame["acc"] > -1)


# The outcomes, the form, its clean table, and the options that the form needs.
FORMS = {
    "statsforecast": (
        Y,
        lambda *fit: quantiles(*fit).set_axis(["M-lo-80", "M", "M-hi-80"], axis=1),
        lambda *fit: long(quantiles(*fit), "quantile_level"),
        {},
    ),
    "prophet": (
        Y,
        lambda *fit: quantiles(*fit).set_axis(["yhat_lower", "yhat", "yhat_upper"], axis=1),
        lambda *fit: long(quantiles(*fit), "quantile_level"),
        {"interval_level": 0.8},
    ),
    "sktime": (
        Y,
        lambda *fit: pd.concat({"y": quantiles(*fit)}, axis=1).to_period(),
        lambda *fit: long(quantiles(*fit), "quantile_level"),
        {},
    ),
    "predict_proba": (CLASSES, shares, lambda *fit: long(shares(*fit), "class"), {}),
    "json_lines": (None, log, lambda *fit: log(*fit)[["doc_id", "acc"]], {"score_column": "acc"}),
}


def outcome(answer):
    return {v["challenger"]: (v["status"], pytest.approx(v["delta"])) for v in answer["verdicts"]}


@pytest.mark.parametrize("form", [*FORMS, "parts"])
def test_a_form_gives_its_clean_tables_verdict(
    form, client, name, sqlite_server, folder, monkeypatch, capfd
):
    y, build, clean, read = FORMS.get(form, FORMS["statsforecast"])
    fits = {fit: (noise, seed) for seed, (fit, noise) in enumerate({"old": 3, **NOISES}.items(), 1)}
    observed = None if y is None else pd.DataFrame({"ds": DAYS, "y": y})

    def as_frames(build):
        old, *new = [{"name": fit, "predictions": build(*given)} for fit, given in fits.items()]
        return outcome(client.compare(dataset=observed, champion=old, challengers=new, read=read))

    expected = as_frames(clean)
    assert {fit: status for fit, (status, _) in expected.items()} == STATUSES
    assert as_frames(build) == expected

    arguments = [f"--{option.replace('_', '-')}={value}" for option, value in read.items()]
    if observed is not None:
        observed.to_csv("observed.csv", index=False)
        arguments += ["--observed", "observed.csv"]
    for fit, given in fits.items():
        arguments.append(saved(build(*given), folder, fit, form))
    monkeypatch.setattr(sys, "argv", ["dethrone", "compare", *arguments, "--format", "json"])
    capfd.readouterr()
    with pytest.raises(SystemExit):
        main()
    assert outcome(json.loads(capfd.readouterr().out)) == expected

    environment = {"DETHRONE_URL": sqlite_server.url, "DETHRONE_TOKEN": ADMIN_TOKEN}
    ran = CliRunner().invoke(cli, ["submit", name, *arguments, "--format", "json"], env=environment)
    assert outcome(json.loads(ran.stdout)) == expected


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frames_lists_are_named_as_not_used(client, frame):
    columns = {"id": [1, 2, 3], "loss": [1.5, 2.0, 3.0], "resps": [["a"], ["b"], ["c"]]}
    old, new = ({"name": name, "predictions": frame(columns)} for name in ("old", "new"))
    assert "not used: `resps`" in client.compare(champion=old, challengers=[new])["reading"][0]


def saved(frame, folder, fit, form):
    if form == "json_lines":
        frame.to_json(folder / f"{fit}.jsonl", orient="records", lines=True)
        return f"{fit}.jsonl"
    if form == "parts":
        (folder / f"{fit}.parquet").mkdir()
        for number, part in enumerate([frame[:20], frame[20:]]):
            part.to_parquet(folder / f"{fit}.parquet" / f"part-{number}.parquet")
        return f"{fit}.parquet"
    frame.to_csv(folder / f"{fit}.csv")
    return f"{fit}.csv"


def test_a_refusal_names_its_rows_once(client):
    old, new = ({"name": fit, "predictions": [1, None]} for fit in ("old", "new"))
    with pytest.raises(DethroneError) as caught:
        client.compare(dataset=[1, 2], champion=old, challengers=[new])
    assert str(caught.value).count("First at fault: row 2.") == 1


def test_a_refusal_names_the_option_in_the_callers_own_terms(client, name, ci, folder):
    for fit in ("old", "new"):
        (folder / f"{fit}.csv").write_text("id;loss\na;1,234\n")
    with pytest.raises(DethroneError) as caught:
        client.compare(champion=folder / "old.csv", challengers=[folder / "new.csv"])
    assert "pass `read.decimal: point` or `read.decimal: comma`" in str(caught.value)
    told = ci("submit", name, "old.csv", "new.csv", status=2).output
    assert "pass `--decimal point` or `--decimal comma`" in told


def test_a_files_name_may_have_a_no_break_space(sqlite_server):
    fits = {"champion": {"file": "old.csv"}, "challengers": [{"file": "new\xa02.csv"}]}
    files = [("files", (name, "id,loss\na,1\nb,2\n")) for name in ("old.csv", "new\xa02.csv")]
    answer = httpx.post(
        f"{sqlite_server.url}/v1/compare",
        files=[("round", (None, json.dumps(fits))), *files],
        headers={"Authorization": f"Bearer {ADMIN_TOKEN}"},
    )
    assert answer.json()["verdicts"][0]["challenger"] == "new\xa02"
