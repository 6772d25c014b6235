"""Metrics of the whole sample through HTTP: outside answers, pages, replays and live trials."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.feeds import LiveTask, batch, outcomes, truth
from tests.support.shared import DATA, needs_data
from tests.support.tasks import Task, answered


def upload(task, body, *paths):
    files = [("files", (path.name, path.read_bytes())) for path in paths]
    sent = task.api.post(f"{task.path}/rounds", data={"round": json.dumps(body)}, files=files)
    return answered(sent, 201)


def page_of(api, verdict):
    page = api.get(f"/verdicts/{verdict['id']}")
    assert page.status_code == 200
    return page.text


@needs_data
@pytest.mark.parametrize(
    ("objective", "expected"),
    [("auc", [0.731368564, 0.823678862]), ("average_precision", [0.685620923, 0.680336637])],
)
def test_asah(api, objective, expected):
    task = Task(api, objective=objective, test="paired_t")
    body = {"table": "asah.csv", "champion": "s100b", "challengers": ["wfns"]}
    (verdict,) = upload(task, body, DATA / "asah/asah.csv")["verdicts"]
    paired = verdict["evidence"]["paired"]
    scores = [paired["champion_score"], paired["challenger_score"]]
    assert scores == pytest.approx(expected, abs=1e-9)
    if objective == "auc":
        # From pROC's own tests.
        assert paired["statistic"] == pytest.approx(2.20898359144091, abs=1e-9)


@needs_data
@pytest.mark.parametrize("objective", ["mase", "rmsse"])
def test_a_statsforecast_backtest(api, objective):
    folder = DATA / "tourism_cv"
    task = Task(api, objective=objective, season=12, guard_slices=["horizon"])
    body = {"table": "cv.csv.gz", "dataset": {"training_file": "train.csv.gz"}}
    body |= {"champion": "SeasonalNaive", "challengers": ["Theta", "Naive"]}
    answer = upload(task, body, folder / "cv.csv.gz", folder / "train.csv.gz")
    expected = pd.read_csv(folder / "expected.csv", index_col="model")[objective]
    for row in answer["table"]:
        assert row["score"] == pytest.approx(expected[row["model"]], abs=1e-9)
    better, worse = answer["verdicts"]
    assert (better["status"], worse["status"]) == ("passes", "worse")
    (horizons,) = (c for c in better["evidence"]["slices"]["columns"] if c["guarded"])
    assert [each["value"] for each in horizons["slices"]] == list("123456")
    assert "horizon" in page_of(api, better)


def test_a_classifier_has_curves_and_slices_and_can_be_replayed(server, api):
    rng = np.random.default_rng(0)
    y, task = rng.random(600) < 0.3, Task(api, objective="auc", threshold=0.5)
    keys = {"id": list(range(600)), "region": ["north", "south"] * 295 + ["tiny"] * 10}
    old, new = (
        {"name": name, "predictions": {"kind": "point", "values": values.tolist()}}
        for name, values in (
            ("old", y + rng.normal(size=600)),
            ("new", y + rng.normal(0, 0.4, 600)),
        )
    )
    body = {"dataset": {"y": (y * 1).tolist(), "keys": keys}, "champion": old, "challengers": [new]}
    (verdict,) = task.play(body)["verdicts"]
    page = page_of(api, verdict)
    assert all(text in page for text in ("ROC curve", "Precision and recall", "south"))
    options = ["--objective", "f1", "--threshold", "50", "--format", "json"]
    replayed = server.run("dethrone", "replay", task.name, *options)
    assert len(json.loads(replayed.stdout)["changes"]) == 1, replayed.stderr


def test_a_live_trial_is_scaled_on_the_outcomes_that_came_before(api):
    task = LiveTask(api, objective="mase")
    for week in range(3):
        task.observe(outcomes(week))
    task.run(range(3, 10), old=2, new=1)
    y = np.array([truth(week) for week in range(10)])
    scales = [np.abs(np.diff(y[:week], axis=0)).mean(axis=0) for week in range(6, 10)]
    missed = [
        np.array(batch("old", 2, week)["predictions"]["values"]) - y[week] for week in range(6, 10)
    ]
    paired = task.verdicts[-1]["evidence"]["paired"]
    assert paired["steps"] == 4
    assert paired["champion_score"] == pytest.approx(np.mean(np.divide(missed, scales)))


def test_a_live_classifier_waits_for_its_rare_class(api):
    task, rng, reasons = LiveTask(api, objective="average_precision"), np.random.default_rng(0), []
    for day, positives in enumerate((0, 3, 100)):
        y, rows = np.arange(300) < positives, {"keys": {"id": [f"{day}-{n}" for n in range(300)]}}
        for name, lead in (("old", 0.3), ("new", 3)):
            values = (lead * y + rng.normal(size=300)).tolist()
            fit = {"name": name, "predictions": {"kind": "point", "values": values}, "rows": rows}
            task.predict(fit)
        task.observe({"y": (y * 1).tolist(), **rows})
        reasons.append(task.verdicts[-1]["reasons"][0]["code"])
    assert reasons == ["too_few_cases", "too_few_cases", "better"]


def test_rows_of_one_class_give_a_verdict_and_a_page(api):
    rng, task = np.random.default_rng(0), Task(api, objective="auc", guard_slices=["region"])
    old, new = (
        {"name": name, "predictions": {"kind": "point", "values": rng.random(60).tolist()}}
        for name in ("old", "new")
    )
    dataset = {"y": [0] * 60, "keys": {"id": list(range(60)), "region": ["a", "b"] * 30}}
    (verdict,) = task.play({"dataset": dataset, "champion": old, "challengers": [new]})["verdicts"]
    assert verdict["reasons"][0]["code"] == "too_few_cases"
    assert "too few to decide" in page_of(api, verdict)


def test_a_backtest_from_the_command_line_is_stored_with_its_training_rows(server, api, tmp_path):
    rng, task = np.random.default_rng(0), Task(api, objective="mase")
    series = pd.DataFrame({"unique_id": "a", "ds": range(100), "y": rng.normal(size=100)})
    table = pd.concat(series[end : end + 4].assign(cutoff=end - 1) for end in range(20, 96, 2))
    table = table.assign(old=table.y + rng.normal(0, 3, 152), new=table.y + rng.normal(size=152))
    series.to_csv(tmp_path / "series.csv", index=False)
    table.to_csv(tmp_path / "cv.csv", index=False)
    files = ["--table", str(tmp_path / "cv.csv"), "--training", str(tmp_path / "series.csv")]
    sent = server.run("dethrone-ci", "submit", task.name, *files, "--time-column=ds", "old", "new")
    assert task.verdicts[0]["promote"], sent.stderr
    # No series is long enough for this season, which only the stored training rows can show.
    replayed = server.run("dethrone", "replay", task.name, "--season", "50", "--format", "json")
    assert "`season` of 50" in replayed.stdout + replayed.stderr
