"""Each kind of prediction, from its columns."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from app.readers import fit_name
from tests.support.reading import read, refusal, scores, traces, write
from tests.support.shared import DATA, needs_data


def test_quantiles_are_pivoted_in_any_line_order(tmp_path):
    text = "id,y,quantile_level,prediction\nb,5,0.5,5\na,8,0.9500000000000001,9\na,8,0.05,2\n"
    fit = write(tmp_path / "q.csv", text + "b,5,0.95,5\na,8,0.50,5\nb,5,0.05,5\n")
    assert scores("wis", fit) == [[pytest.approx(1.233333, abs=1e-6), 0]]


def test_samples_may_be_numbered_anew_in_each_row(tmp_path):
    lines = {
        "site": ["a"] * 4 + ["b"] * 4,
        "y": [3] * 4 + [2] * 4,
        "sample_id": [f"s{number}" for number in range(8)],
        "prediction": [1, 2, 4, 7, 0, 0, 1, 3],
    }
    assert scores("crps", write(tmp_path / "s.parquet", lines)) == [pytest.approx([1 / 3, 2 / 3])]


def test_probabilities_follow_their_classes(tmp_path):
    text = "id,y,class,prediction\n1,rain,rain,0.8\n1,rain,dry,0.2\n2,None,dry,0\n2,None,rain,1\n"
    assert refusal(write(tmp_path / "p.csv", text)).code == "unknown_class"
    fit = write(tmp_path / "p.csv", text.replace("None", "NA"))
    assert scores("log_score", fit) == [pytest.approx([math.log(0.8)])]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("y,mean,sd\n1,0,2\n", {"family": "normal"}),
        ("y,Family,MEAN,sd\n1,Normal,0,2\n", {}),
        ("y,mu,s\n1,0,2\n", {"family": "normal", "parameter_columns": ("mean=mu", "sd=s")}),
    ],
)
def test_a_distribution_is_read_from_its_parameters(tmp_path, text, options):
    found = scores("log_score", write(tmp_path / "d.csv", text), **options)
    assert found == [pytest.approx([stats.norm.logpdf(1, 0, 2)])]


def test_parameter_draws_make_a_posterior_predictive(tmp_path):
    fit = write(tmp_path / "d.csv", "id,y,sample_id,mean\n1,3,1,2\n1,3,2,5\n2,0,1,1\n2,0,2,1\n")
    (trace,) = traces(fit, family="poisson")
    assert trace.provenance == "posterior"
    expected = [math.log(stats.poisson.pmf(3, [2, 5]).mean()), -1]
    assert trace.scores.objectives["log_score"] == pytest.approx(expected)


def test_a_mixture_has_a_line_for_each_component(tmp_path):
    text = "id,y,component,weight,mean\n1,3,a,0.25,2\n1,3,b,0.75,5\n"
    found = scores("log_score", write(tmp_path / "d.csv", text), family="poisson_mixture")
    assert found == [pytest.approx([math.log(stats.poisson.pmf(3, [2, 5]) @ [0.25, 0.75])])]


def test_scores_need_no_observations_and_keep_minus_infinity(tmp_path):
    text = "id,Log Score,elpd_pointwise\na,-inf,-1\nb,-Inf,-2\nc,-1.5,-3\n"
    reading = read(write(tmp_path / "s.csv", text))
    assert reading.dataset is None
    assert reading.fits[0].predictions.log_score.tolist() == [-np.inf, -np.inf, -1.5]
    assert reading.fits[0].elpd_pointwise.tolist() == [-1, -2, -3]


def test_options_name_other_columns(tmp_path):
    fit = write(tmp_path / "f.csv", "week,cases,q,value\n1,8,.05,2\n1,8,.5,5\n1,8,.95,9\n")
    names = {"y_column": "Cases", "quantile_level_column": "q", "prediction_column": "value"}
    (trace,) = traces(fit, time_column="week", **names)
    assert trace.rows.time.tolist() == [1]
    assert trace.scores.objectives["wis"] == pytest.approx([1.233333], abs=1e-6)
    assert "--time-column" in refusal(fit, time_column="wek", **names).message


@pytest.mark.parametrize(
    ("last", "code"),
    [("", "ragged_rows"), ("c,1,0.8,2\n", "ragged_rows"), ("c,1,0.1,2\n", "duplicate_key")],
)
def test_a_ragged_or_repeated_line_is_refused_with_its_row(tmp_path, last, code):
    text = "id,y,quantile_level,prediction\na,1,0.1,1\na,1,0.9,2\nb,1,0.1,1\nb,1,0.9,2\nc,1,0.1,1\n"
    error = refusal(write(tmp_path / "q.csv", text + last))
    assert (error.code, error.rows) == (code, ("id=c",))


@pytest.mark.parametrize("observed", [None, "id,y\n1,3\n2,4\n"])
def test_draws_under_another_name_are_not_taken_for_rows(tmp_path, observed):
    fit = write(tmp_path / "f.csv", "id,y,draw,prediction\n1,3,1,2\n1,3,2,5\n2,4,1,1\n2,4,2,1\n")
    sources = {"observed": write(tmp_path / "o.csv", observed)} if observed else {}
    assert "--sample-id-column" in refusal(fit, **sources).message
    assert len(traces(fit, sample_id_column="draw", **sources)[0]) == 2


def test_a_file_with_no_predictions_is_told_its_columns(tmp_path):
    error = refusal(write(tmp_path / "f.csv", "date,y,guess\n2025-01-01,1,2\n"))
    assert "--prediction-column" in error.message
    assert "`guess`" in error.message
    assert str(tmp_path) not in error.message


def test_the_notes_say_how_each_file_was_read(tmp_path):
    observed = write(tmp_path / "obs.csv", "Date,Site,y\n2025-01-01,a,1\n2025-01-01,b,2\n")
    fit = write(tmp_path / "v1.csv", "date,site,prediction\n2025-01-01,a,1\n")
    assert read(fit, observed=observed).notes == (
        "obs.csv: observations from `y`; time `date`; keys `site`; 2 rows",
        "v1.csv: point from `prediction`; time `date`; keys `site`; 1 row",
        "The observations: not used: 1 row with no prediction, first time=2025-01-01, site=b",
    )


def test_a_wide_table_gives_one_dataset_whichever_models_are_named(tmp_path):
    table = write(tmp_path / "w.csv", "date,y,Old,New\n2025-01-01,1,2,1.5\n2025-01-02,4,7,3\n")
    assert scores("absolute_error", "old", "New", table=table) == [[1, 3], [0.5, 1]]
    both, one = read("Old", "New", table=table), read("New", table=table)
    assert both.dataset.digest == one.dataset.digest
    assert "`old`" in refusal("Older", table=table).message


@needs_data
def test_the_nord_pool_table_needs_only_its_price_column_named():
    table = DATA / "epf_np" / "Forecasts_NP_DNN_LEAR_ensembles.csv.gz"
    found = traces("LEAR Ensemble", "DNN Ensemble", table=table)
    errors = [trace.scores.objectives["absolute_error"].mean() for trace in found]
    assert errors == pytest.approx([1.737814, 1.683380], abs=1e-6)
    assert found[0].rows.timed
    assert "--y-column" in refusal("DNN Ensemble", table=table, y_column="Price").message


@needs_data
def test_a_wide_table_of_elpd_values_gives_the_difference_that_r_does():
    table = DATA / "loo" / "wells_pointwise_elpd.csv"
    names = ("elpd_loo_arsenic", "elpd_loo_log_arsenic")
    old, new = traces(*names, table=table, table_holds="elpd_pointwise")
    assert (new.elpd_pointwise - old.elpd_pointwise).sum() == pytest.approx(16.363775, abs=1e-6)


@needs_data
def test_draws_in_columns_give_the_fair_crps():
    expected = pd.read_csv(DATA / "gdp_draws" / "expected.csv")["crps_fair"].tolist()
    assert scores("crps", DATA / "gdp_draws" / "draws.csv") == [pytest.approx(expected)]


@pytest.mark.parametrize(
    ("path", "name"),
    [("a/v1.2.CSV.gz", "v1.2"), ("v1.2", "v1.2"), ("fits/sir/prequential.json", "sir")],
)
def test_a_fit_is_named_after_its_file(path, name):
    assert fit_name(Path(path)) == name


def test_a_long_table_holds_several_models(tmp_path):
    lines = [
        {"target_end_date": day, "observed": 8, "model": model, "quantile_level": level}
        | {"predicted": value + shift}
        for model, shift in (("a", 0), ("b", 3), ("c", 9))
        for day in ("2025-01-04", "2025-01-11")
        for level, value in ((0.05, 2), (0.5, 5), (0.95, 9))
    ]
    table = write(tmp_path / "long.csv", lines)
    found = traces("a", "b", table=table)
    wis = [trace.scores.objectives["wis"].mean() for trace in found]
    assert wis == pytest.approx([1.233333, 0.233333], abs=1e-6)
    assert found[0].rows.timed
    assert "`a`, `b`, `c`" in refusal("a", "d", table=table).message


@pytest.mark.parametrize(("name", "value"), [("zip", -1.5), ("crps old", 1.5)])
def test_a_wide_tables_scores_are_not_taken_for_predictions(tmp_path, name, value):
    table = write(tmp_path / "wide.csv", {"id": [1, 2], "y": [0, 3], name: value})
    assert "--table-holds" in refusal(name, table=table).message
    assert len(traces(name, table=table, table_holds="prediction")[0]) == 2
