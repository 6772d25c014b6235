"""Columns that describe rows without identifying them: groups, seeds, origins and weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from scoring.dataset import Dataset
from scoring.labels import Labels
from scoring.rows import Rows
from tests.support.reading import read, refusal, traces, write

IDS = {"id": [1, 2, 3, 4]}
OBSERVED = pd.DataFrame({**IDS, "y": [1, 2, 3, 4]})
FIT = pd.DataFrame({**IDS, "prediction": [2.5, 4, 6, 8]})
CUSTOMERS = ["a", "b", "a", "c"]


def described(trace):
    return {name: labels.tolist() for name, labels in trace.rows.attributes.items()}


def test_only_columns_that_could_group_rows_are_attributes(tmp_path):
    extra = {"customer": ["a", None, "a", "c"], "age": [30, 30, 41, 52], "heat": [0.5, 0.5, 1, 2]}
    extra |= {
        "serial": list("wxyz"),
        "country": "fr",
        "joined": ["2025-02-01"] * 3 + ["2025-03-01"],
    }
    observed = write(tmp_path / "o.csv", OBSERVED.assign(**extra))
    fit = write(tmp_path / "f.csv", FIT.assign(error=[1, 1, 3, 4])[::-1])
    (trace,) = traces(fit, observed=observed)
    assert list(described(trace)) == ["age", "customer", "joined"]
    assert described(trace)["customer"] == ["a", None, "a", "c"]
    reading = read(fit, observed=observed)
    assert list(reading.dataset.covariates) == ["age", "heat"]
    assert reading.notes[0].endswith("not used: `serial`, `country`")
    assert reading.notes[1].endswith("not used: `error`")


@pytest.mark.parametrize("name", ["question", "doc_id", "job", "x"])
@pytest.mark.parametrize("layout", ["observed", "fit", "wide", "bare", "horizons", "quantiles"])
def test_a_group_reaches_the_trace_from_any_file_under_any_name(tmp_path, name, layout):
    groups = {name: [7, 8, 7, 9]}
    observed, fit = OBSERVED, FIT.assign(**groups)[::-1]
    if layout in ("observed", "horizons"):
        observed, fit = OBSERVED.assign(**groups), FIT[::-1]
    if layout == "horizons":
        fit = fit.assign(horizon=1)
    if layout == "bare":
        observed, fit = observed[["y"]], fit[::-1].drop(columns="id")
    if layout == "quantiles":
        fit = pd.concat([fit.assign(quantile_level=level) for level in (0.25, 0.75)])
    if layout == "wide":
        table = write(tmp_path / "t.csv", OBSERVED.assign(old=[1, 1, 2, 2], **groups))
        (trace,) = traces("old", table=table)
    else:
        fit, observed = write(tmp_path / "f.csv", fit), write(tmp_path / "o.csv", observed)
        (trace,) = traces(fit, observed=observed)
    assert trace.rows.columns[name].tolist() == ["7", "8", "7", "9"]
    assert "old" not in trace.rows.columns


def test_one_origin_is_an_attribute_and_leaves_the_digest_alone(tmp_path):
    observed = write(tmp_path / "o.csv", OBSERVED)
    fit = write(tmp_path / "f.csv", FIT.assign(cutoff="2025-01-01", seed=3))
    (trace,) = traces(fit, observed=observed)
    assert described(trace) == {"cutoff": ["2025-01-01"] * 4, "seed": ["3"] * 4}
    assert read(fit, observed=observed).dataset.digest == read(observed=observed).dataset.digest


@pytest.mark.parametrize("keys", [(), ("id",), ("id", "seed")])
@pytest.mark.parametrize("layout", ["scores", "observed", "wide"])
def test_a_seed_that_tells_rows_apart_is_a_key(tmp_path, keys, layout):
    runs = pd.concat([FIT.assign(seed=seed) for seed in (0, 1)])
    if layout == "scores":
        fit, sources = write(tmp_path / "f.csv", runs.rename(columns={"prediction": "loss"})), {}
    elif layout == "observed":
        fit = write(tmp_path / "f.csv", runs)
        sources = {"observed": write(tmp_path / "o.csv", OBSERVED)}
    else:
        fit, sources = "prediction", {"table": write(tmp_path / "t.csv", runs.assign(y=1))}
    (trace,) = traces(fit, keys=keys, **sources)
    assert (list(trace.rows.keys), len(trace.rows)) == (["id", "seed"], 8)


@pytest.mark.parametrize("name", ["weight", "Sample Weight", "revenue"])
@pytest.mark.parametrize("layout", ["observed", "fit", "both", "carried", "scores", "wide"])
def test_weights_reach_the_trace_and_are_no_key(tmp_path, name, layout):
    weights, options = {name: [1, 0, 3, 1]}, {"weight_column": name} if name == "revenue" else {}
    observed = OBSERVED.assign(**weights) if layout in ("observed", "both", "wide") else OBSERVED
    fit = FIT if layout == "observed" else FIT.assign(**weights)
    if layout == "wide":
        fit, options["table"] = "old", write(tmp_path / "t.csv", observed.assign(old=0.5))
    else:
        if layout == "scores":
            fit = fit.rename(columns={"prediction": "loss"})
        elif layout == "carried":
            fit = fit.assign(y=1)
        else:
            options["observed"] = write(tmp_path / "o.csv", observed)
        fit = write(tmp_path / "f.csv", fit[::-1])
    (trace,) = traces(fit, **options)
    assert (trace.rows.weights.tolist(), list(trace.rows.columns)) == ([1, 0, 3, 1], ["id"])
    assert any("rows weighted by" in note for note in read(fit, **options).notes)


def test_a_body_weight_can_be_turned_off_and_stays_a_covariate(tmp_path):
    observed = write(tmp_path / "o.csv", OBSERVED.assign(weight=[70.5, 81, None, 55]))
    dataset = read(observed=observed, weight_column="none").dataset
    assert (dataset.rows.weights, list(dataset.covariates)) == (None, ["weight"])


@pytest.mark.parametrize("scores", [False, True])
@pytest.mark.parametrize(
    ("weights", "rows"),
    [
        ([1, -1, 1, 1], ("id=2",)),
        ([1, 1, None, np.inf], ("id=3", "id=4")),
        ([0, 0, 0, 0], ("id=1", "id=2", "id=3", "id=4")),
    ],
)
def test_unusable_weights_are_refused_with_their_rows(tmp_path, scores, weights, rows):
    frame = FIT.assign(weight=weights, **{"loss" if scores else "y": 1})
    error = refusal(write(tmp_path / "f.csv", frame))
    assert (error.code, error.rows) == ("bad_weight", rows)


def test_a_row_with_no_outcome_yet_needs_no_weight(tmp_path):
    observed = OBSERVED.assign(y=[1, 2, 3, None], weight=[1, 2, 3, None])
    (trace,) = traces(write(tmp_path / "f.csv", FIT), observed=write(tmp_path / "o.csv", observed))
    assert trace.rows.weights.tolist() == [1, 2, 3]


def test_files_that_disagree_on_a_weight_are_refused(tmp_path):
    old = write(tmp_path / "old.csv", {**IDS, "loss": 1, "weight": [1, 2, 3, 4]})
    new = write(tmp_path / "new.csv", {**IDS, "loss": 1, "weight": [1, 2, 9, 4]})
    error = refusal(old, new)
    assert (error.code, error.rows) == ("bad_weight", ("id=3",))


def test_a_fit_cannot_weight_a_dataset_that_was_given_outright(tmp_path):
    dataset = Dataset(np.arange(4.0), Rows.build(4, keys={"id": Labels.of(IDS["id"])}))
    fit = write(tmp_path / "f.csv", FIT.assign(weight=[1, 2, 3, 4]))
    assert traces(fit, dataset=dataset)[0].rows.weights is None
    assert read(fit, dataset=dataset).notes[0].endswith("not used: `weight`")


def test_training_rows_keep_the_holdouts_groups_and_weights(tmp_path):
    frame = OBSERVED.assign(time=range(4), customer=list("abcc"), weight=[1, 2, 3, 4])
    holdout = write(tmp_path / "test.csv", frame[1:])
    rows = read(observed=holdout, training=write(tmp_path / "train.csv", frame[:1])).dataset.rows
    assert rows.weights.tolist() == [1, 2, 3, 4]
    assert rows.attributes["customer"].tolist() == list("abcc")


def test_a_dataset_matches_its_digest_from_before_it_was_described(tmp_path):
    frame = OBSERVED.assign(customer=CUSTOMERS, sample_weight=[1.5, 2, 3, 4])
    dataset = read(observed=write(tmp_path / "o.csv", frame)).dataset
    rows = Rows.build(4, keys={"id": Labels.of(IDS["id"])})
    plain = Dataset(np.array([1.0, 2, 3, 4]), rows, {"sample_weight": np.array([1.5, 2, 3, 4])})
    assert dataset.matches(plain.digest)
    assert dataset.matches(dataset.digest)
    for change in ({"weights": None}, {"weights": np.ones(4)}, {"attributes": {}}):
        assert not replace(dataset, rows=replace(dataset.rows, **change)).matches(dataset.digest)


def test_dates_that_could_be_either_way_round_still_group(tmp_path):
    frame = OBSERVED.assign(time=range(4), joined=["01/02/2025"] * 3 + ["01/03/2025"])
    rows = read(observed=write(tmp_path / "o.csv", frame)).dataset.rows
    assert rows.attributes["joined"].codes.tolist() == [0, 0, 0, 1]
