"""One column for each quantile or class reads as the long table does."""

import numpy as np
import pandas as pd
import pytest

from scoring.errors import RefusalError
from scoring.kinds import Quantiles
from scoring.options import ScoringOptions
from scoring.tracing import score
from tests.support.reading import read, refusal, scores, traces, write

DAYS = pd.date_range("2025-01-01", periods=4)
OBSERVED = pd.DataFrame({"ds": DAYS, "y": [0, 5, 2, 9]})
VALUES = np.array([[1, 2, 4], [2, 3, 6], [1, 4, 5], [3, 5, 8]])
LEVELS = [0.1, 0.5, 0.9]
SHARES = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.2, 0.2, 0.6], [0.5, 0.25, 0.25]])
ACTUAL = [0, 2, 2, 1]
LOG_SCORES = pytest.approx(np.log([0.7, 0.3, 0.6, 0.25]))


def wide(names, values=VALUES, **others):
    return pd.DataFrame(values, columns=names).assign(ds=DAYS, **others)


@pytest.fixture
def observed(tmp_path):
    return write(tmp_path / "observed.csv", OBSERVED)


@pytest.fixture
def wis(tmp_path, observed):
    long = wide(LEVELS).melt("ds", var_name="quantile_level", value_name="prediction")
    return scores("wis", write(tmp_path / "long.csv", long), observed=observed)


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize(
    "names",
    [
        ["0.1", "0.5", "0.9"],
        ["p10", "p50", "p90"],
        ["q0.1", "q0.5", "q0.9"],
        ["10%", "50%", "90%"],
        ["quantile_0.1", "prediction", "quantile_0.9"],
        ["sales_p10", "sales_p50", "sales_p90"],
        ["AutoETS-lo-80", "AutoETS", "AutoETS-hi-80"],
        ["NHITS-lo-80.0", "NHITS-median", "NHITS-hi-80.0"],
        ["Lo 80", "Point Forecast", "Hi 80"],
        ["lower_80", "prediction", "upper_80"],
        ["lower_10", "prediction", "upper_90"],
        ["lo_0.1", "prediction", "hi_0.9"],
    ],
)
def test_quantiles_by_any_name(tmp_path, observed, wis, names, ending):
    fit = write(tmp_path / f"f.{ending}", wide(names).iloc[::-1, ::-1])
    assert scores("wis", fit, observed=observed) == wis


def test_a_mean_beside_the_quantiles_is_the_point_forecast(tmp_path, observed, wis):
    fit = write(tmp_path / "f.csv", wide(["0.1", "0.5", "0.9"], item_id="a", mean=[1, 1, 1, 1.5]))
    assert scores("wis", fit, observed=observed) == wis
    assert scores("squared_error", fit, observed=observed) == [[1, 16, 1, 56.25]]


@pytest.mark.parametrize(
    "columns", [["0.1", "predictions", "0.9"], ["mean_ci_lower", "mean", "mean_ci_upper"]]
)
def test_a_point_column_between_the_bounds_is_their_median(tmp_path, observed, wis, columns):
    fit = write(tmp_path / "f.csv", wide(columns))
    assert scores("wis", fit, observed=observed, interval_level="0.8") == wis


@pytest.mark.parametrize("level", ["0.8", "80", "80%", 0.8])
def test_prophets_interval_needs_its_level(tmp_path, observed, wis, level):
    frame = wide(["yhat_lower", "yhat", "yhat_upper"], trend=1, trend_lower=0, trend_upper=2)
    fit = write(tmp_path / "f.csv", frame)
    assert scores("wis", fit, observed=observed, interval_level=level) == wis
    reading = read(fit, observed=observed)
    assert reading.fits[0].predictions.kind == "point"
    assert "--interval-level" in reading.notes[1]
    assert refusal(fit, observed=observed, interval_level="150").code == "bad_option"


@pytest.mark.parametrize("index", ["ds", None])
@pytest.mark.parametrize("variable", ["y", "sales"])
@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_sktimes_columns_of_two_levels(tmp_path, observed, wis, save, variable, index):
    columns = pd.MultiIndex.from_product([[variable], LEVELS])
    frame = pd.DataFrame(VALUES, DAYS.to_period().rename(index), columns)
    getattr(frame, save)(fit := tmp_path / "f")
    assert scores("wis", fit, observed=observed) == wis


def test_blank_lines_may_lie_among_sktimes_header_lines(tmp_path, observed, wis):
    frame = pd.DataFrame(VALUES, DAYS.rename("ds"), pd.MultiIndex.from_product([["y"], LEVELS]))
    text = "sep=,\n" + frame.to_csv().replace("\n", "\n,,,\n", 2)
    assert scores("wis", write(tmp_path / "f.csv", text), observed=observed) == wis


def test_quantiles_beside_an_unnamed_index(tmp_path, observed, wis):
    fit = write(tmp_path / "f.csv", pd.DataFrame(VALUES, DAYS, LEVELS).to_csv())
    assert scores("wis", fit, observed=observed) == wis


def test_a_wide_table_holds_each_models_quantiles(tmp_path, observed, wis):
    others = {"b_p10": 0, "b_p50": 1, "b_p90": [2, 2, 3, 3], "y": OBSERVED["y"]}
    table = write(tmp_path / "t.csv", wide(["A-lo-80", "A", "A-hi-80"], **others))
    first, second = traces("A", "b", table=table)
    assert [first.scores.objectives["wis"].tolist()] == wis
    assert second.scores.levels == (0.1, 0.5, 0.9)
    assert not traces("A", table=table)[0].rows.columns
    assert traces("A", table=table, interval_level="none")[0].kind == "point"
    assert "--prediction-column" in refusal(table).message
    assert scores("wis", table, prediction_column="a") == wis


def test_features_that_are_named_like_quantiles_or_classes_are_neither(tmp_path, observed):
    features = {"q1": 1, "p1": 2, "q60": 3, "m": [0, 1, 0, 1], "f": [1, 0, 1, 0]}
    fit = write(tmp_path / "f.csv", {"ds": DAYS, "prediction": [0, 5, 5, 9], **features})
    assert scores("absolute_error", fit, observed=observed) == [[0, 0, 3, 0]]


@pytest.mark.parametrize("label", [None, "prediction", "predicted_label", "guess"])
@pytest.mark.parametrize("classes", [["Cat", "dog", "sea lion"], [0, 1, 2]])
@pytest.mark.parametrize("name", ["{}", "proba_{}", "prob_{}", ".pred_{}", "p_{}"])
def test_probabilities_by_any_name(tmp_path, name, classes, label):
    frame = pd.DataFrame(SHARES, columns=map(name.format, classes))
    frame = frame.assign(id=list("wxyz"), y=np.take(classes, ACTUAL))
    if label:
        frame[label] = np.take(classes, SHARES.argmax(axis=1))
    (trace,) = traces(write(tmp_path / "f.csv", frame))
    assert trace.scores.objectives["log_score"] == LOG_SCORES
    assert list(trace.rows.columns) == ["id"]


def test_one_mistyped_label_does_not_hide_the_probabilities(tmp_path):
    frame = pd.DataFrame(SHARES, columns=list("abc"))
    fit = write(tmp_path / "f.csv", frame.assign(y=list("accb"), prediction=["a.", "b", "c", "a"]))
    assert scores("log_score", fit) == [LOG_SCORES]


def test_a_trees_probabilities_may_all_be_0_or_1(tmp_path):
    sure = pd.DataFrame(np.eye(3)[[0, 1, 2, 0]], columns=list("abc")).assign(id=list("wxyz"))
    observed = write(tmp_path / "o.csv", {"id": list("wxyz"), "y": list("accb")})
    hits = [[1, 0, 1, 0]]
    assert scores("accuracy", write(tmp_path / "f.csv", sure), observed=observed) == hits
    table = write(tmp_path / "t.csv", sure.rename(columns={each: f"m_{each}" for each in "abc"}))
    assert scores("accuracy", "m", table=table, observed=observed) == hits
    # Beside what may be the predictions, they are more likely the outcome's dummy variables.
    fit = write(tmp_path / "f.csv", sure.assign(guess=list("aabb")))
    assert "--prediction-column" in refusal(fit, observed=observed).message


@pytest.mark.parametrize("stem", ["class_", "p_", ""])
def test_the_outcomes_dummy_variables_are_no_perfect_classifier(tmp_path, stem):
    dummies = pd.get_dummies(list("accb"), dtype=int).add_prefix(stem)
    frame = dummies.assign(id=list("wxyz"), y=list("accb"), prediction=list("abca"))
    assert scores("accuracy", write(tmp_path / "f.csv", frame), keys=("id",)) == [[1, 0, 1, 0]]


def test_the_class_loss_is_not_taken_for_a_score(tmp_path):
    frame = pd.DataFrame(SHARES, columns=["draw", "loss", "win"])
    fit = write(tmp_path / "f.csv", frame.assign(y=np.take(frame.columns, ACTUAL)))
    assert "`proba_loss`" in refusal(fit).message
    assert scores("loss", fit, loss_column="loss") == [SHARES[:, 1].tolist()]
    derived = write(tmp_path / "f.csv", {"f1": 1 - SHARES[:, 1], "loss": SHARES[:, 1]})
    assert scores("loss", derived) == [SHARES[:, 1].tolist()]


def test_a_bare_frame_of_probabilities_is_no_log_likelihood(tmp_path):
    fit = write(tmp_path / "f.csv", pd.DataFrame(SHARES).to_csv())
    observed = write(tmp_path / "o.csv", {"y": ACTUAL})
    assert scores("log_score", fit, observed=observed) == [LOG_SCORES]


def test_probabilities_that_do_not_sum_to_one_are_told_so(tmp_path):
    frame = pd.DataFrame(SHARES / 2, columns=["proba_0", "proba_1", "proba_2"])
    assert refusal(write(tmp_path / "f.csv", frame.assign(y=ACTUAL))).code == "bad_probabilities"


@pytest.mark.parametrize("cell", ["", "inf", "#DIV/0!"])
def test_one_bad_probability_is_refused_and_does_not_leave_the_labels_to_decide(tmp_path, cell):
    lines = f"id,y,prediction,a,b\n1,a,a,{cell},0.25\n2,b,a,0.6,0.4\n3,b,b,0.1,0.9\n"
    assert refusal(write(tmp_path / "f.csv", lines)).code in ("not_finite", "bad_number")


def test_a_wide_table_holds_labels_or_probabilities(tmp_path):
    frame = pd.DataFrame(SHARES, columns=["new_a", "new_b", "new_c"])
    frame = frame.assign(id=range(4), y=list("accb"), old=list("abcb"), other=list("aabb"))
    old, new = traces("old", "new", table=write(tmp_path / "t.csv", frame))
    assert old.scores.objectives["accuracy"].tolist() == [1, 0, 1, 1]
    assert new.scores.objectives["log_score"] == LOG_SCORES
    assert list(old.rows.keys) == ["id"]


def test_amounts_with_a_unit_are_no_labels(tmp_path):
    fit = write(tmp_path / "f.csv", "id,y,prediction\na,1,$1.5\nb,2,$2.5\n")
    assert refusal(fit).code == "bad_number"


def test_a_slight_crossing_is_sorted_and_mislabelled_levels_are_refused(tmp_path, observed, wis):
    crossed = VALUES.copy()
    crossed[1] = crossed[1, [1, 0, 2]]
    fit = write(tmp_path / "f.csv", wide(LEVELS, crossed))
    assert scores("wis", fit, observed=observed) == wis
    (note,) = traces(fit, observed=observed)[0].notes
    assert note.code == "crossing_quantiles"
    assert "1 of 4 rows" in note.message
    fit = write(tmp_path / "f.csv", wide(LEVELS[::-1]))
    assert refusal(fit, observed=observed).code == "crossing_quantiles"


def test_on_the_log_scale_a_negative_bound_of_counts_is_zero(tmp_path, observed):
    def on_log_scale(lower, observed):
        fit = write(tmp_path / "f.csv", wide(LEVELS).assign(**{"0.01": lower}))
        reading = read(fit, observed=observed)
        assert isinstance(reading.fits[0].predictions, Quantiles)
        trace = score(reading.fits[0], reading.dataset, ScoringOptions(scale="log"))
        assert [note.code for note in trace.notes] == ["negative_quantiles"] * (min(lower) < 0)
        return trace.scores.objectives["wis"].tolist()

    assert on_log_scale([-7, -0.5, 0, 1], observed) == on_log_scale([0, 0, 0, 1], observed)
    with pytest.raises(RefusalError, match="at or below -1"):
        on_log_scale([-7] * 4, write(tmp_path / "o.csv", OBSERVED.assign(y=-0.5)))
