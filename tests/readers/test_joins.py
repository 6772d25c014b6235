"""Which columns identify a row, and how files are joined on them."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from scoring.dataset import Dataset
from scoring.labels import Labels
from scoring.rows import Rows
from scoring.times import parse_times
from tests.support.reading import read, refusal, scores, traces, write

DAYS = ["2025-01-04", "2025-01-04", "2025-01-11", "2025-01-11"]
OBSERVED = pd.DataFrame({"date": DAYS, "Site": ["06", "NA", "06", "NA"], "y": [1, 2, 3, 4]})
FIT = OBSERVED.drop(columns="y").assign(prediction=[2, 4, 6, 8])


@pytest.fixture
def observed(tmp_path):
    return write(tmp_path / "observed.csv", OBSERVED)


def test_files_and_json_give_one_dataset(tmp_path, observed):
    rows = Rows.build(4, parse_times(DAYS), {"site": Labels.of(["06", "NA", "06", "NA"])})
    reading = read(write(tmp_path / "f.csv", FIT), observed=observed)
    assert reading.dataset.digest == Dataset(np.array([1.0, 2, 3, 4]), rows).digest


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("number", [int, float, str])
@pytest.mark.parametrize("day", [date.fromisoformat, pd.Timestamp, str])
def test_rows_are_the_same_in_every_format(tmp_path, ending, number, day):
    clean = write(tmp_path / "a.csv", "date,end,site,ok,loss\n2025-01-04,2025-01-11,6,true,1\n")
    cells = [day("2025-01-04"), day("2025-01-11"), number(6), True, 1]
    frame = pd.DataFrame([cells], columns=["date", "end", "SITE", "ok", "loss"])
    first, second = read(clean, write(tmp_path / f"b.{ending}", frame)).fits
    assert list(second.rows.keys) == ["end", "ok", "site"]
    assert second.rows.ids.tolist() == first.rows.ids.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_shuffling_lines_and_columns_changes_nothing(tmp_path, observed, seed):
    shuffled = FIT.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    fit = write(tmp_path / "f.parquet", shuffled)
    assert scores("absolute_error", fit, observed=observed) == [[1, 2, 3, 4]]


@pytest.mark.parametrize("carry_y", [False, True])
def test_columns_about_the_model_are_no_keys_and_one_fit_reads_as_two_do(
    tmp_path, observed, carry_y
):
    paths = []
    for name, order in (("old", [0, 1, 2, 3]), ("new", [3, 1, 0, 2])):
        frame = FIT.assign(model=name.upper(), run_id=[f"{name}{n}" for n in range(4)], who=name)
        frame = frame.assign(seconds=[0.1, 0.2, 0.3, len(paths)], y=OBSERVED["y"]).iloc[order]
        paths.append(tmp_path / f"{name}.csv")
        frame.reset_index(drop=True).to_csv(paths[-1])
    sources = {} if carry_y else {"observed": observed}
    assert scores("absolute_error", *paths, **sources) == [[1, 2, 3, 4]] * 2
    both, one = read(*paths, **sources), read(paths[1], **sources)
    assert list(both.dataset.rows.keys) == ["site"]
    assert both.dataset.digest == one.dataset.digest


def test_several_horizons_share_one_observation(tmp_path, observed):
    frame = pd.concat([FIT.assign(lead=1), FIT.assign(lead=2, prediction=0)])
    future = FIT[:1].assign(date="2025-01-18", lead=2)
    old = write(tmp_path / "old.csv", pd.concat([frame, future]))
    new = write(tmp_path / "new.csv", pd.concat([future, frame[::-1]]))
    first, second = traces(old, new, observed=observed)
    assert second.scores.objectives["absolute_error"].tolist() == [1, 2, 1, 2, 3, 4, 3, 4]
    assert (list(first.rows.keys), first.unobserved) == (["lead", "site"], 1)
    alone = read(new, observed=observed).dataset
    assert alone.digest == read(old, new, observed=observed).dataset.digest


def test_forecasts_at_different_horizons_are_different_rows(tmp_path, observed):
    near = write(tmp_path / "near.csv", FIT.assign(horizon=1))
    far = write(tmp_path / "far.csv", FIT.assign(horizon=4))
    first, second = traces(near, far, observed=observed)
    assert not set(first.rows.ids) & set(second.rows.ids)


@pytest.mark.parametrize("extra", [{}, {"line": range(8)}, {"run_id": [1] * 4 + [2] * 4}])
def test_lines_that_are_there_twice_are_refused(tmp_path, observed, extra):
    fit = write(tmp_path / "f.csv", pd.concat([FIT, FIT]).assign(**extra))
    assert refusal(fit, observed=observed).code == "duplicate_key"


def test_a_fit_with_ids_alone_takes_the_observations_times(tmp_path):
    observed = write(tmp_path / "o.csv", "id,time,y\na,2,1\nb,1,5\n")
    fit = write(tmp_path / "f.csv", "id,prediction\nb,7\nc,0\na,1\n")
    (trace,) = traces(fit, observed=observed)
    assert trace.rows.time.tolist() == [1, 2]
    assert trace.scores.objectives["absolute_error"].tolist() == [2, 0]


def test_bare_predictions_follow_the_observations(tmp_path, observed):
    fit = write(tmp_path / "f.csv", "prediction\n2\n4\n6\n8\n")
    assert scores("absolute_error", fit, observed=observed) == [[1, 2, 3, 4]]


def test_bare_observations_follow_a_long_fit(tmp_path):
    observed = write(tmp_path / "o.csv", "y\n3\n2\n")
    draws = {"id": list("bbbbaaaa"), "sample_id": [1, 2, 3, 4] * 2}
    fit = write(tmp_path / "f.csv", {**draws, "prediction": [1, 2, 4, 7, 0, 0, 1, 3]})
    assert scores("crps", fit, observed=observed) == [pytest.approx([1 / 3, 2 / 3])]


@pytest.mark.parametrize(
    ("observed", "old", "new"),
    [
        ("id,y\na,1\nb,2\n", "name,prediction\nb,1\na,2\n", "name,prediction\nb,1\na,2\n"),
        ("y\n1\n2\n", "id,prediction\na,1\nb,2\n", "id,prediction\nb,1\na,2\n"),
        (
            "date,y\n2025-01-01,1\n2025-01-02,2\n",
            "prediction\n1\n2\n",
            "week,prediction\n2,1\n1,2\n",
        ),
        ("id,y\n06,1\n25,2\n", "id,prediction\n6,1\n25,2\n", "id,prediction\n6,1\n25,2\n"),
        (None, "id,loss\na,1\nb,2\n", "name,loss\nb,1\na,2\n"),
    ],
)
def test_rows_that_are_identified_differently_are_not_paired_by_position(
    tmp_path, observed, old, new
):
    sources = {"observed": write(tmp_path / "o.csv", observed)} if observed else {}
    fits = write(tmp_path / "old.csv", old), write(tmp_path / "new.csv", new)
    assert refusal(*fits, **sources).code == "key_mismatch"


def test_a_key_with_a_gap_is_refused(tmp_path):
    old = write(tmp_path / "old.csv", "id,loss\na,1\n,2\nc,3\n")
    new = write(tmp_path / "new.csv", "id,loss\nc,1\n,2\na,3\n")
    assert refusal(old, new).rows == ("line 3: ''",)


def test_an_index_identifies_rows_where_nothing_else_does(tmp_path):
    observed = write(tmp_path / "o.csv", ",y\n7,1\n3,2\n5,3\n")
    by_index = write(tmp_path / "a.csv", ",prediction\n5,3\n7,1\n3,2\n")
    renumbered = write(tmp_path / "b.csv", ",prediction\n0,1\n1,2\n2,3\n")
    assert scores("absolute_error", by_index, observed=observed) == [[0, 0, 0]]
    assert scores("absolute_error", renumbered, observed=observed) == [[0, 0, 0]]
    assert refusal(by_index, renumbered, observed=observed).code == "ambiguous_rows"


def test_an_index_in_two_orders_is_ambiguous(tmp_path):
    observed = write(tmp_path / "o.csv", ",y\n0,1\n1,2\n2,3\n")
    fit = write(tmp_path / "f.csv", ",prediction\n2,3\n0,1\n1,2\n")
    assert "--keys index" in refusal(fit, observed=observed).message
    assert scores("absolute_error", fit, observed=observed, keys=("index",)) == [[0, 0, 0]]


def test_fits_that_carry_other_outcomes_are_refused(tmp_path):
    old = write(tmp_path / "old.csv", "id,y,prediction\na,1,1\nb,2,1\n")
    new = write(tmp_path / "new.csv", "id,y,prediction\na,1.0,1\nb,0.693,1\n")
    error = refusal(old, new)
    assert (error.code, error.rows) == ("observations_differ", ("id=b",))


def test_fits_are_read_to_match_a_stored_dataset(tmp_path):
    rows = Rows.build(4, parse_times(DAYS), {"Site": Labels.of(["06", "NA", "06", "NA"])})
    fit = write(tmp_path / "f.csv", FIT.assign(fold=[1, 1, 2, 2])[::-1])
    dataset = Dataset(np.array([1.0, 2, 3, 4]), rows)
    assert scores("absolute_error", fit, dataset=dataset) == [[1, 2, 3, 4]]


def test_observations_alone_have_the_keys_they_need_and_the_rest_as_covariates(tmp_path):
    frame = OBSERVED.assign(Site=[6, 25, 6, 25], visits=[9, 8, 7, 5], heat=[0.5, 1, None, 3])
    path = write(tmp_path / "o.csv", frame.assign(open=[True, False, True, True], who="me"))
    dataset = read(observed=path).dataset
    assert list(dataset.rows.keys) == ["site"]
    assert list(dataset.covariates) == ["visits", "heat", "open"]
    assert dataset.covariates["open"].tolist() == [1, 0, 1, 1]
    stated = read(observed=path, keys=("Date", "site", "who")).dataset
    assert (list(stated.rows.keys), stated.rows.timed) == (["site", "who"], True)


def test_training_rows_come_before_the_holdout(tmp_path):
    frame = OBSERVED.assign(heat=[0.5, 1.5, 2.5, 3.5])
    training = write(tmp_path / "train.parquet", frame[:2])
    holdout = write(tmp_path / "test.csv", frame[2:])
    dataset = read(observed=holdout, training=training).dataset
    assert dataset.y.tolist() == [1, 2, 3, 4]
    assert dataset.covariates["heat"].tolist() == [0.5, 1.5, 2.5, 3.5]
    assert dataset.holdout_after == np.datetime64("2025-01-04")
    fit = write(tmp_path / "f.csv", FIT[2:])
    assert scores("absolute_error", fit, observed=holdout, training=training) == [[3, 4]]
    error = refusal(observed=write(holdout, frame[1:]), training=training)
    assert (error.code, error.rows) == ("leakage", ("time=2025-01-04, site=NA",))


@pytest.mark.parametrize(
    ("name", "values", "timed"),
    [("Woche", DAYS, True), ("week", [1, 1, 2, 2], True), ("code", [1, 1, 2, 2], False)],
)
def test_a_time_under_another_name_still_makes_steps(tmp_path, name, values, timed):
    observed, fit = (
        write(tmp_path / file, frame.drop(columns="date").assign(**{name: values}))
        for file, frame in (("o.csv", OBSERVED), ("f.csv", FIT))
    )
    alone = read(observed=observed).dataset
    for sources in ({"observed": observed}, {"dataset": alone}):
        assert read(fit, **sources).dataset.digest == alone.digest
        assert traces(fit, **sources)[0].rows.timed == timed
    assert not read(fit, observed=observed, keys=(name, "site")).dataset.rows.timed


def test_a_date_that_rows_do_not_go_by_is_no_time(tmp_path):
    fit = write(tmp_path / "f.csv", {"id": range(4), "joined": DAYS, "loss": 1})
    assert read(fit).fits[0].rows.time is None


def test_the_day_of_a_forecast_is_not_joined_to_the_observations_date(tmp_path, observed):
    fit = write(tmp_path / "f.csv", FIT.rename(columns={"date": "forecast_date"}))
    assert refusal(fit, observed=observed).code in ("key_mismatch", "duplicate_key")


def test_whole_bounds_and_errors_are_no_keys(tmp_path):
    frame = FIT.assign(y=1, lower=[1, 2, 3, 4], upper_95=[5, 6, 7, 8], error=[1, 3, 5, 7])
    assert list(read(write(tmp_path / "f.csv", frame)).dataset.rows.keys) == ["site"]


def test_a_fit_that_looks_further_ahead_has_the_same_dataset(tmp_path, observed):
    near = write(tmp_path / "near.csv", FIT.assign(horizon=1))
    lines = pd.concat([FIT, FIT[:2].assign(date="2025-01-18")]).assign(horizon=1)
    far = write(tmp_path / "far.csv", lines)
    rounds = [(near,), (far,), (near, far)]
    assert len({read(*fits, observed=observed).dataset.digest for fits in rounds}) == 1


@pytest.mark.parametrize("features", [{}, {"sex": list("ffmm")}])
def test_a_test_split_goes_by_its_index_in_one_file_as_in_two(tmp_path, features):
    split = pd.DataFrame({"y": [1, 2, 3, 4], "prediction": 0, **features}, [7, 3, 9, 1])
    old = write(tmp_path / "old.csv", split.to_csv())
    new = write(tmp_path / "new.csv", split[::-1].to_csv())
    assert read(new).dataset.digest == read(old, new).dataset.digest
    first, second = scores("absolute_error", old, new)
    assert first == second
    observed = write(tmp_path / "o.csv", split.drop(columns="prediction").to_csv())
    assert scores("absolute_error", new, observed=observed) == [first]


def test_an_index_does_not_hide_an_id_that_repeats(tmp_path):
    lines = pd.DataFrame({"id": list("aab"), "loss": 1}, [7, 3, 9])
    assert refusal(write(tmp_path / "f.csv", lines.to_csv())).code == "duplicate_key"


def test_a_reading_says_whether_its_rows_follow_the_fits(tmp_path):
    observed = write(tmp_path / "y.csv", {"time": [1, 2, 3], "y": 0})
    plain = write(tmp_path / "a.csv", {"time": [1, 2], "prediction": 1})
    ahead = write(tmp_path / "b.csv", {"time": 2, "horizon": [1, 2], "prediction": 1})
    wide = write(tmp_path / "c.csv", {"time": [1, 2], "y": 0, "prediction": 1})
    assert not read(plain, observed=observed).rows_follow_fits
    assert not read("prediction", table=wide).rows_follow_fits
    assert read(ahead, observed=observed).rows_follow_fits
    assert read(wide).rows_follow_fits
