"""Hubs in the hubverse's layout."""

import json
import math

import numpy as np
import pandas as pd
import pytest

from tests.support.reading import read, refusal, scores, traces, write
from tests.support.shared import DATA, needs_data

FLUSIGHT = {"hub": DATA / "flusight_2024_25", "target": "wk inc flu hosp", "horizons": (0, 1, 2, 3)}
ENDS = ["2030-03-02", "2030-03-09"]
FORECASTS = pd.DataFrame({"horizon": [0, 1], "target_end_date": ENDS, "location": "06"})
TRUTH = FORECASTS.drop(columns="horizon").assign(target="inc cases")
WIS = [pytest.approx([1.233333, 0.233333], abs=1e-6)]


def output(target, output_type, values):
    lines = [FORECASTS.assign(output_type_id=key, value=value) for key, value in values.items()]
    fixed = {"reference_date": ENDS[0], "target": target, "output_type": output_type}
    return pd.concat(lines).assign(**fixed)


QUANTILES = output("inc cases", "quantile", {"0.05": 2, "0.5": 5, "0.95": 9})


@pytest.fixture
def hub(tmp_path):
    others = [output("inc deaths", "quantile", {"0.5": 1}), output("inc cases", "mean", {None: 6})]
    others.append(output("trend", "pmf", {"up": 0.8, "down": 0.2}))
    write(tmp_path / "model-output/a-b/2030-03-02-a-b.csv", pd.concat([QUANTILES, *others]))
    write(tmp_path / "model-output/a-b/README.md", "Not a table.")
    return tmp_path


def test_oracle_output_serves_numbers_and_categories(hub):
    oracle = [
        TRUTH.assign(output_type=kind, output_type_id="NA", oracle_value=[8, 5])
        for kind in ("quantile", "sample")
    ]
    trend = TRUTH.assign(target="trend", output_type="pmf")
    oracle.append(trend.assign(output_type_id="up", oracle_value=[1, 0]))
    oracle.append(trend.assign(output_type_id="down", oracle_value=[0, 1]))
    write(hub / "target-data/oracle-output.csv", pd.concat(oracle))
    assert scores("wis", "a-b", hub=hub, target="inc cases") == WIS
    assert scores("absolute_error", "a-b", hub=hub, output_type="mean") == [[2, 1]]
    found = scores("log_score", "a-b", hub=hub, output_type="pmf")
    assert found == [pytest.approx([math.log(0.8), math.log(0.2)])]


def test_a_partitioned_time_series_gives_each_observations_latest_version(hub):
    folder, series = hub / "target-data/time-series", TRUTH.drop(columns="target")
    parts = {
        "target=inc%20cases/as_of=2030-03-10": series.assign(observation=[8, 1]),
        "target=inc%20cases/as_of=2030-03-17": series[1:].assign(observation=5),
        "target=inc%20deaths/as_of=2030-03-24": series.assign(observation=0),
    }
    for partition, frame in parts.items():
        write(folder / partition / "part-0.parquet", frame)
    assert scores("wis", "a-b", hub=hub, target="inc cases") == WIS
    assert "oracle-output" in refusal("a-b", hub=hub, output_type="pmf").message


def test_a_week_label_may_stand_beside_the_observations_date(hub):
    own = {"location": "06", "truth_date": ENDS, "year_week": ["2030-W09", "2030-W10"]}
    write(hub / "target-data/latest-cases.csv", {**own, "value": [8, 5]})
    assert scores("wis", "a-b", hub=hub, target="inc cases") == WIS


def test_two_values_for_one_observation_are_refused(hub):
    write(hub / "target-data/time-series.csv", TRUTH.iloc[[0, 0, 1]].assign(observation=[8, 7, 5]))
    assert refusal("a-b", hub=hub, target="inc cases").code == "duplicate_key"


def test_a_hubs_own_file_serves_only_the_target_that_it_is_about(hub):
    own = {"date": ENDS, "location": "06", "location_name": "California", "value": [8, 5]}
    write(hub / "target-data/target-cases.csv", own)
    assert scores("wis", "a-b", hub=hub, target="inc cases") == WIS
    assert "--target-file" in refusal("a-b", hub=hub, target="inc deaths").message
    chosen = {"target": "inc deaths", "target_file": "target-cases.csv"}
    assert scores("wis", "a-b", hub=hub, **chosen) == [[7, 4]]


def test_tasks_json_gives_the_round_column_the_target_keys_and_the_time_unit(tmp_path):
    target = {"target_id": "cases", "target_keys": {"outcome": "inc cases"}, "time_unit": "week"}
    task_ids = {name: {"required": None} for name in ("issued", "outcome", "horizon", "location")}
    task = {"task_ids": task_ids, "target_metadata": [target]}
    rounds = [{"round_id_from_variable": True, "round_id": "issued", "model_tasks": [task]}]
    write(tmp_path / "hub-config/tasks.json", json.dumps({"rounds": rounds}))
    write(tmp_path / "hub-config/target-data.json", '{"date_col": "week_end"}')
    lines = QUANTILES.rename(columns={"reference_date": "issued", "target": "outcome"})
    write(tmp_path / "model-output/m/1.parquet", lines.drop(columns="target_end_date"))
    series = {"week_end": ENDS, "location": "06", "observation": [8, 5]}
    write(tmp_path / "target-data/time-series.parquet", series)
    assert scores("wis", "m", hub=tmp_path, target="cases") == WIS


def test_filters_select_forecasts_or_say_what_there_is(hub):
    write(hub / "target-data/time-series.csv", TRUTH.assign(observation=[8, 5]))
    cases = {"hub": hub, "target": "inc cases"}
    (trace,) = traces("a-b", horizons=(1,), where=("location=06", "location=25"), **cases)
    assert trace.rows.names() == ["time=2030-03-02, horizon=1, location=06"]
    assert "`06`" in refusal("a-b", where=("location=6",), **cases).message
    assert "`inc deaths`" in refusal("a-b", hub=hub).message
    assert "--hub" in refusal(hub / "target-data/time-series.csv", horizons=(1,)).message


@pytest.mark.parametrize("model", ["..", "../target-data", "*", "a-b/.", ""])
def test_a_models_name_is_never_a_path(hub, model):
    write(hub / "target-data/time-series.csv", QUANTILES)
    assert "it has `a-b`" in refusal(model, hub=hub, target="inc cases").message


@needs_data
def test_flusight_quantiles_give_the_wis_of_scoringutils():
    models = ["FluSight-baseline", "FluSight-ensemble", "UMass-trends_ensemble"]
    means = [np.mean(values) for values in scores("wis", *models, **FLUSIGHT)]
    assert means == pytest.approx([1030.500, 685.204, 797.800], abs=5e-4)


@needs_data
def test_flusight_samples_give_the_fair_crps_and_one_dataset():
    models, options = ["FluSight-baseline", "UMass-trends_ensemble"], {"output_type": "sample"}
    means = [np.mean(values) for values in scores("crps", *models, **FLUSIGHT, **options)]
    assert means == pytest.approx([313.348423, 263.387169], abs=1e-6)
    one, other = (read(model, **FLUSIGHT, **options).dataset for model in models)
    assert one.digest == other.digest


def test_a_hubs_own_file_is_found_by_its_columns(hub):
    (path,) = (hub / "model-output/a-b").glob("*.csv")
    write(path, QUANTILES)
    write(hub / "target-data/locations.csv", {"location": ["06"], "population": [39]})
    write(hub / "target-data/latest.csv", {"time_idx": ENDS, "location": "06", "value": [8, 5]})
    assert scores("wis", "a-b", hub=hub) == WIS


def test_a_hubs_unused_columns_are_listed(hub):
    extra = QUANTILES.assign(model_id="a-b", note="draft", age_group="NA")
    write(hub / "model-output/a-b/2030-03-02-a-b.csv", extra)
    write(hub / "target-data/time-series.csv", TRUTH.assign(observation=[8, 5], weekly_rate=0.5))
    reading = read("a-b", hub=hub)
    assert reading.notes[0].endswith("2 rows; not used: `weekly_rate`")
    assert reading.notes[1].endswith("2 rows; not used: `note`, `age_group`, `model_id`")
    (note,) = read("a-b", hub=hub, dataset=reading.dataset).notes
    assert "`age_group`, `model_id`" in note


@pytest.mark.parametrize("folder", [None, "auxiliary-data", "target-data"])
def test_place_names_and_target_dates_are_kept_for_showing_only(hub, folder):
    series, asked = TRUTH.assign(observation=[8, 5]), {"target": "inc cases", "horizons": (1,)}
    write(hub / "target-data/time-series.csv", series)
    write(hub / "auxiliary-data/locations.csv", "code,name\n06,California\n")
    plain = read("a-b", hub=hub, **asked).dataset
    assert list(plain.rows.captions) == ["target_end_date"]
    if folder:
        places = {"location": ["US", "06"], "location_name": ["US", "California"]}
        write(hub / folder / "locations.csv", places)
    else:
        write(hub / "target-data/time-series.csv", series.assign(location_name="California"))
    (trace,) = traces("a-b", hub=hub, **asked)
    shown = {name: cells.tolist() for name, cells in trace.rows.captions.items()}
    assert shown == {"location_name": ["California"], "target_end_date": [ENDS[1]]}
    assert list(trace.rows.columns) == ["horizon", "location"]
    assert read("a-b", hub=hub, **asked).dataset.digest == plain.digest
