"""The recipes' workflows three ways: a better model wins, an equal one ties, a worse one loses."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict, train_test_split
from sklearn.neighbors import KNeighborsClassifier

from tests.cli.test_compare import compare

__all__ = ["compare"]
THREE_WAYS = {"better": "passes", "equal": "tie", "worse": "worse"}


def statuses(run):
    return {each["challenger"]: each["status"] for each in run.answer["verdicts"]}


@pytest.fixture(scope="module")
def rare_event():
    x, y = make_classification(12_000, n_informative=6, weights=[0.96], random_state=0)
    return train_test_split(x, y, test_size=0.5, random_state=0)


def test_a_rare_event_with_a_guarded_segment_and_a_latency_limit(compare, rare_event):
    x, holdout, y, observed = rare_event

    def shares(model, rows=slice(None), features=slice(None)):
        return model.fit(x[rows, features], y[rows]).predict_proba(holdout[:, features])[:, 1]

    region = np.resize(["north", "south", "west"], len(observed))
    forest = shares(RandomForestClassifier(40, min_samples_leaf=3, random_state=0))
    table = pd.DataFrame({"id": range(len(observed)), "region": region, "y": observed}).assign(
        old=shares(LogisticRegression(), slice(0, 5700)),
        better=forest,
        equal=shares(LogisticRegression(), slice(300, 6000)),
        worse=shares(LogisticRegression(), features=slice(1)),
        slow=forest,
    )
    table.assign(uneven=table.better.where(region != "west", table.worse)).to_csv("fits.csv")
    run = compare(
        "--table fits.csv old better equal worse slow uneven --objective auc --format json "
        """--guard-slices region --limits '{"latency_ms": {"max": 50}}' """
        "--metadata latency_ms=12 --metadata slow=latency_ms=90"
    )
    assert statuses(run) == THREE_WAYS | {"slow": "blocked", "uneven": "blocked"}


def test_a_nightly_retrain(compare, rare_event):
    x, holdout, y, observed = rare_event
    models = {
        "old": (LogisticRegression(), slice(0, 5700)),
        "better": (RandomForestClassifier(30, max_depth=8, random_state=0), slice(300, 6000)),
        "equal": (LogisticRegression(), slice(300, 6000)),
        "worse": (LogisticRegression(), slice(5850, 6000)),
    }
    table = pd.DataFrame({"y": observed})
    for name, (model, rows) in models.items():
        table[name] = model.fit(x[rows], y[rows]).predict_proba(holdout)[:, 1]
    table.to_csv("fits.csv", index=False)
    run = compare(
        "--table fits.csv old better equal worse --objective log_score --margin 3% --format json"
    )
    reasons = [each["reasons"][0]["code"] for each in run.answer["verdicts"]]
    assert reasons == ["better", "no_worse", "worse"]


def test_cross_validation_with_several_seeds(compare):
    x, y = make_classification(800, 6, n_informative=5, n_redundant=0, random_state=0)
    models = {
        "old": (LogisticRegression(), x),
        "better": (KNeighborsClassifier(15), x),
        "equal": (LogisticRegression(C=0.5), x),
        "worse": (LogisticRegression(), x[:, :2]),
    }
    runs = []
    for seed in range(5):
        folds, run = KFold(shuffle=True, random_state=seed), {"id": range(800), "seed": seed}
        for name, (model, features) in models.items():
            shares = cross_val_predict(model, features, y, cv=folds, method="predict_proba")
            run[name] = shares[:, 1]
        runs.append(pd.DataFrame({**run, "y": y}))
    pd.concat(runs).to_csv("folds.csv", index=False)
    run = compare("--table folds.csv old better equal worse --objective auc --format json")
    assert statuses(run) == THREE_WAYS


def test_a_language_model_evaluation(compare, tmp_path):
    rng = np.random.default_rng(0)
    difficulty = rng.normal(size=600)
    for name, skill in {"old": 0, "better": 0.6, "equal": 0, "worse": -0.6}.items():
        right = skill + rng.normal(0, 0.7, 600) > difficulty
        lines = (
            {"doc_id": n, "subject": ("law", "maths")[n % 2], "acc": float(right[n])}
            for n in range(600)
        )
        (tmp_path / f"{name}.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in lines))
    run = compare(
        "old.jsonl better.jsonl equal.jsonl worse.jsonl --score-column acc --guard-slices subject "
        "--format json"
    )
    assert statuses(run) == THREE_WAYS


@pytest.mark.parametrize("ds", [pd.date_range("2015-01-01", periods=108, freq="MS"), range(1, 109)])
def test_a_statsforecast_backtest_on_mase(compare, ds):
    """statsforecast needs an older pandas, so its table is rebuilt here.

    The scores are utilsforecast's `mase` of what `cross_validation` of statsforecast 2.1.1 returns
    for these series, from SeasonalNaive(12), SeasonalWindowAverage(12, 4), SeasonalNaive(24) and
    Naive(), with h=4, step_size=4 and n_windows=12.
    """
    rng, series, windows = np.random.default_rng(0), [], []
    for store in range(12):
        y = 2.0**store * (10 + 3 * np.sin(np.arange(108) * np.pi / 6) + rng.normal(size=108))
        series.append(pd.DataFrame({"unique_id": f"store{store}", "ds": ds, "y": y}))
        for end in range(60, 108, 4):
            window = series[-1][end : end + 4].assign(
                old=y[end - 12 : end - 8],
                better=y[end - 48 : end].reshape(4, 12).mean(axis=0)[:4],
                equal=y[end - 24 : end - 20],
                worse=y[end - 1],
            )
            window.insert(2, "cutoff", ds[end - 1])
            windows.append(window)
    pd.concat(series).to_csv("series.csv", index=False)
    pd.concat(windows).to_csv("cv.csv", index=False)
    run = compare(
        "--table cv.csv --training series.csv old better equal worse --objective mase --season 12 "
        "--guard-slices horizon --format json"
    )
    assert statuses(run) == THREE_WAYS
    scores = [1.0573887873, 0.8395729981, 1.0119353201, 2.3479823049]
    assert [row["score"] for row in run.answer["table"]] == pytest.approx(scores, abs=1e-9)
