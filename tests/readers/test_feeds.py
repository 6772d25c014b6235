"""One batch of a live trial, read with no other file beside it."""

import pandas as pd
import pytest

from app.readers.feeds import read_outcomes, read_predictions
from app.readers.options import ReadOptions
from scoring.errors import RefusalError
from scoring.labels import Labels
from scoring.rows import Rows
from tests.support.reading import write

DAY, NEXT = "2025-01-04", "2025-01-11"
FLU = "wk inc flu hosp"


@pytest.fixture
def predicted(tmp_path):
    def read(content, name="fit", like=None, file="fit.csv", **options):
        return read_predictions(write(tmp_path / file, content), name, ReadOptions(**options), like)

    return read


@pytest.fixture
def observed(tmp_path):
    def read(content, predicted=None, like=None, **options):
        path = write(tmp_path / "outcomes.csv", content)
        return read_outcomes(path, ReadOptions(**options), like, predicted)[0]

    return read


def model_output(targets=(FLU,)):
    return pd.DataFrame(
        {
            "reference_date": DAY,
            "target": target,
            "horizon": horizon,
            "target_end_date": date,
            "location": "06",
            "output_type": "quantile",
            "output_type_id": level,
            "value": 10 * level + horizon,
        }
        for target in targets
        for horizon, date in enumerate([DAY, NEXT])
        for level in (0.25, 0.5, 0.75)
    )


@pytest.mark.parametrize(
    ("columns", "first_row"),
    [
        ({"date": [DAY, NEXT], "horizon": [1, 2]}, f"time={DAY}, horizon=1"),
        ({"ds": [DAY, NEXT], "cutoff": "2024-12-28"}, f"time={DAY}, cutoff=2024-12-28"),
        ({"ds": DAY, "unique_id": ["a", "b"]}, f"time={DAY}, unique_id=a"),
        ({"date": [DAY, NEXT], "location": 36}, f"time={DAY}, location=36"),
        ({"date": [DAY, NEXT], "fruit": "pear"}, f"time={DAY}, fruit=pear"),
        ({"date": DAY, "target_date": [NEXT, DAY]}, f"time={NEXT}, date={DAY}"),
        ({"week_ending": DAY, "store": [7, 8]}, f"time={DAY}, store=7"),
        ({"week": 3, "store_id": [7, 8]}, "time=3, store_id=7"),
        ({"forecast_date": [DAY, NEXT]}, f"time={DAY}"),
        ({"id": [7, 8], "month": [1, 5], "country": ["FR", "DE"]}, "id=7"),
        ({"order_number": [7, 8], "amount": [30, 12]}, "order_number=7"),
        ({"customer": ["a", "b"], "plan": "free"}, "customer=a"),
        ({"request_id": ["a", "b"], "timestamp": DAY}, f"time={DAY}, request_id=a"),
        (
            {"date": [DAY, NEXT], "model": "m", "run_id": "r1", "batch_id": 4, "n_train": 90},
            f"time={DAY}",
        ),
    ],
)
def test_a_first_batch_gets_keys_that_later_batches_need(predicted, columns, first_row):
    content = {**columns, "prediction": [1.5, 2.5]}
    rows = predicted(content)[0].rows
    assert rows.names()[0] == first_row
    one_line = pd.DataFrame(content)[:1]
    assert predicted(one_line, like=rows)[0].rows.ids[0] == rows.ids[0]


def test_a_horizon_needs_the_time_that_is_predicted(predicted):
    with pytest.raises(RefusalError, match="time that is predicted"):
        predicted({"origin_date": DAY, "horizon": [1, 2], "prediction": [1.5, 2.5]})


def test_a_later_batch_takes_the_earlier_names_or_is_told_what_it_lacks(predicted):
    like = Rows.build(1, None, {"Customer ID": Labels.of(["a"])})
    fit, _ = predicted({"customer_id": ["a"], "date": DAY, "prediction": 0.5}, like=like)
    assert fit.rows.ids[0] == like.ids[0]
    with pytest.raises(RefusalError, match="has no `Customer ID`"):
        predicted({"id": ["a"], "prediction": 0.5}, like=like)


def test_outcomes_in_a_file_of_predictions_are_not_used(predicted):
    fit, notes = predicted({"id": [1, 2], "prediction": [0.1, 0.9], "y": [0, 1]}, name=None)
    assert (fit.name, fit.y, list(fit.rows.columns)) == ("fit", None, ["id"])
    assert "`y` is not used" in notes[0]


@pytest.mark.parametrize(
    "content",
    [
        {"date": [DAY, NEXT], "a": [1.5, 2.5], "b": [3, 4]},
        {"date": [DAY, NEXT] * 2, "model": list("aabb"), "prediction": [1.5, 2.5, 3, 4]},
    ],
)
def test_a_fit_is_taken_from_a_wide_or_a_long_table(predicted, content):
    fit, _ = predicted(content, name="b")
    assert fit.predictions.values.tolist() == [3, 4]
    assert fit.rows.columns_text == "date"


def test_draws_are_not_taken_for_rows(predicted):
    content = {"date": [DAY, DAY, NEXT, NEXT], "draw": [1, 2, 1, 2], "prediction": 1.5}
    with pytest.raises(RefusalError, match="--sample-id-column"):
        predicted(content)
    assert predicted(content, sample_id_column="draw")[0].predictions.draws.shape == (2, 2)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_hub_file_reads_as_its_hub_does(predicted, tmp_path, ending):
    file = f"model-output/team-model/{DAY}-team-model.{ending}"
    fit, _ = predicted(model_output(), name=None, file=file)
    assert fit.name == "team-model"
    assert fit.rows.names()[1] == f"time={NEXT}, horizon=1, location=06, target={FLU}"
    assert fit.predictions.values.tolist() == [[2.5, 5, 7.5], [3.5, 6, 8.5]]
    whole, _ = read_predictions(tmp_path, "team-model", ReadOptions(), None)
    assert whole.rows.ids.tolist() == fit.rows.ids.tolist()


def test_a_hubs_target_is_named_once(predicted):
    both = model_output([FLU, "wk inc covid hosp"])
    with pytest.raises(RefusalError, match="--target"):
        predicted(both)
    peak = model_output(["peak"])[:3].assign(horizon=None, target_end_date=None)
    assert len(predicted(pd.concat([peak, model_output()]))[0].rows) == 2
    assert predicted(peak)[0].rows.columns_text == "`location` + `reference_date` + `target`"
    with pytest.raises(RefusalError, match="it has `quantile`"):
        predicted(both, output_type="pmf")
    first = predicted(both, target=FLU, horizons=(1,))[0].rows
    assert len(first) == 1
    assert predicted(both, like=first)[0].rows.keys["target"].tolist() == [FLU, FLU]


@pytest.mark.parametrize(
    "content",
    [
        f"date,location,location_name,value\n{DAY},06,California,7\n",
        "date,location,value\n45661,06,7\n",
        f"as_of,target,target_end_date,location,observation\n{DAY},{FLU},{DAY},06,5\n"
        f"{NEXT},{FLU},{DAY},06,7\n{NEXT},deaths,{DAY},06,1\n",
        "target,target_end_date,location,output_type,output_type_id,oracle_value\n"
        f"{FLU},{DAY},06,quantile,,7\n{FLU},{DAY},06,mean,,7\n{FLU},{DAY},06,pmf,low,1\n",
    ],
)
def test_target_data_reads_on_its_own_or_in_its_hub(predicted, observed, tmp_path, content):
    rows = predicted(model_output(), file="model-output/m/m.csv")[0].rows
    write(tmp_path / "target-data/admissions.csv", content)
    for dataset in (
        observed(content, rows),
        observed(content, target=FLU),
        read_outcomes(tmp_path, ReadOptions(), None, rows)[0],
    ):
        assert dataset.y.tolist() == [7]
        assert dataset.rows.names()[0].startswith(f"time={DAY}, location=06")


def test_where_keeps_some_of_a_hubs_outcomes(observed):
    content = {"date": DAY, "location": ["06", "US"], "value": [7, 70]}
    assert observed(content, where=("location=US",)).y.tolist() == [70]


def test_late_labels_go_by_their_id_alone(predicted, observed):
    rows = predicted({"id": [1, 2], "timestamp": [DAY, NEXT], "prediction": 0.5})[0].rows
    for more in ({}, {"labelled_at": NEXT}, {"country": ["FR", "DE"]}):
        assert observed({"id": [2, 1], "label": [0, 1], **more}, rows).rows.columns_text == "`id`"
    stamped = {"id": [2, 1], "y": [0, 1], "time": "2025-02-01"}
    assert observed(stamped, rows, time_column="none").rows.columns_text == "`id`"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"location": ["06"], "y": 1}, "time that is predicted"),
        ({"date": [DAY], "place": "06", "y": 1}, "has no `location`"),
        ({"date": [DAY], "location": 6, "y": 1}, "leading zeros"),
        ({"date": DAY, "location": ["06", "06"], "y": [1, 2]}, "repeats"),
    ],
)
def test_outcomes_that_would_join_wrongly_are_refused(predicted, observed, content, cause):
    forecasts = {"date": DAY, "location": ["06", "US"], "horizon": 1, "prediction": 0.5}
    with pytest.raises(RefusalError, match=cause):
        observed(content, predicted(forecasts)[0].rows)
