"""Joins that would lose rows, or pair the wrong ones."""

import numpy as np
import pandas as pd
import pytest

from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.joining import join
from scoring.kinds import Point
from scoring.labels import Labels
from scoring.rows import Rows
from tests.support.reading import read, refusal, scores, traces, write

HOURS = pd.date_range("2025-01-06", periods=4, freq="h")


def panel(times, stores, **columns):
    index = pd.MultiIndex.from_product([times, list(stores)], names=["time", "store"])
    return index.to_frame(index=False).assign(**columns)


def files(tmp_path, fit, observed):
    return write(tmp_path / "f.csv", fit), write(tmp_path / "o.csv", observed)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        *(("100000", other) for other in ("1e+05", "1E+05", "100000.0", "1.0E5", "1e5")),
        ("1200000", "1.2e+06"),
        ("0.5", "0.50"),
        ("0.0001", "1e-04"),
        ("12345678901234567891", "1.2345678901234567891e+19"),
    ],
)
@pytest.mark.parametrize("swapped", [False, True])
def test_a_number_is_one_key_however_it_is_spelled(tmp_path, ours, theirs, swapped):
    ours, theirs = (theirs, ours) if swapped else (ours, theirs)
    fit, observed = files(
        tmp_path, panel([1, 2], ["7", ours], prediction=1), panel([1, 2], [theirs, "7"], y=0)
    )
    (trace,) = traces(fit, observed=observed)
    assert (len(trace.rows), trace.unobserved) == (4, 0)


@pytest.mark.parametrize(
    "ids",
    [["06", "6"], ["9007199254740992", "9007199254740993"], ["1.1", "1.10"], ["12e3", "af01"]],
)
def test_keys_that_only_look_alike_stay_as_written(tmp_path, ids):
    (trace,) = traces(write(tmp_path / "f.csv", {"id": ids, "loss": 1}))
    assert sorted(trace.rows.keys["id"].tolist()) == sorted(ids)


def test_keys_that_were_stored_as_text_match_by_value():
    def rows(*stores):
        return Rows.build(2, keys={"store": Labels.of(stores)})

    fit = Candidate("f", Point(values=np.array([1.0, 2])), rows("1e+05", "7.0"))
    joined = join(fit, Dataset(np.zeros(2), rows(7, 100000)))
    assert (joined.source.tolist(), joined.unobserved) == ([1, 0], 0)


@pytest.mark.parametrize("extra", [{}, {"horizon": 1}])
def test_a_misspelled_series_is_refused_with_examples(tmp_path, extra):
    fit = panel([1, 2, 3], ["Bern", "Zurich"], prediction=1, **extra)
    fit, observed = files(tmp_path, fit, panel([1, 2, 3], ["Bern", "Zürich"], y=0)[:-1])
    error = refusal(fit, observed=observed)
    assert error.code == "failed_join"
    assert "store=Zurich in the fit" in error.rows[0]
    assert error.rows[-1] == "time=2, store=Zürich in the observations"


@pytest.mark.parametrize(
    ("fit", "observed"),
    [
        (pd.DataFrame({"id": list("abc")}), pd.DataFrame({"id": list("abx")})),
        (panel([1, 2.5, 4], ["a"]), panel([1, 2, 4], ["a"])),
        (panel([1, 2, 3], ["a"]), pd.DataFrame({"time": [1, 2, 3], "store": list("aab")})),
    ],
    ids=["ids", "times", "renamed"],
)
def test_rows_left_over_on_both_sides_are_a_failed_join(tmp_path, fit, observed):
    fit, observed = files(tmp_path, fit.assign(prediction=1), observed.assign(y=0))
    assert refusal(fit, observed=observed, keys=()).code == "failed_join"


@pytest.mark.parametrize(
    ("fit", "observed", "judged"),
    [
        (panel([3, 4, 5, 6], "ab"), panel([1, 2, 3, 4], "ab"), 4),
        (panel([1, 2, 3], "abc"), panel([1, 2, 3], "ab"), 6),
        (panel([1, 2, 3, 4], "ab"), panel([1, 2, 3, 4], "abz").drop(index=9), 7),
        (panel([1, 2, 3, 4], "abz").drop(index=3), panel([1, 2, 3, 4], "ab"), 7),
        (pd.DataFrame({"id": list("abc")}), pd.DataFrame({"id": list("ab")}), 2),
    ],
    ids=["training and future", "a place more", "a late report", "a skipped row", "late ids"],
)
def test_late_outcomes_training_rows_and_extra_places_are_none(tmp_path, fit, observed, judged):
    sizes = len(fit), len(observed)
    fit, observed = files(tmp_path, fit.assign(prediction=1), observed.assign(y=0))
    assert len(traces(fit, observed=observed)[0].rows) == judged
    notes = "\n".join(read(fit, observed=observed).notes)
    assert f"f.csv: not used: {sizes[0] - judged} row" in notes
    assert (f"observations: not used: {sizes[1] - judged} row" in notes) == (sizes[1] > judged)


def test_a_row_that_is_listed_with_no_outcome_is_late(tmp_path):
    fit, observed = files(tmp_path, "id,prediction\na,1\nb,1\n", "id,y\na,0\nb,\nx,0\n")
    assert traces(fit, observed=observed)[0].unobserved == 1


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("zoned", ["fit", "observed"])
@pytest.mark.parametrize(("shown_in", "named"), [("UTC", "Europe/Berlin"), ("CET", "+01:00")])
def test_times_with_and_without_a_zone_do_not_mix(tmp_path, ending, zoned, shown_in, named):
    times = {"fit": HOURS, "observed": HOURS}
    times[zoned] = HOURS.tz_localize("Europe/Berlin").tz_convert(shown_in)
    fit = write(tmp_path / f"f.{ending}", {"time": times["fit"], "prediction": range(4)})
    observed = write(tmp_path / f"o.{ending}", {"time": times["observed"], "y": range(4)})
    error = refusal(fit, observed=observed)
    assert (error.code, "`--time-zone`" in error.message) == ("mixed_zones", True)
    assert scores("absolute_error", fit, observed=observed, time_zone=named) == [[0] * 4]


def test_dates_meet_midnights_in_utc(tmp_path):
    fit = "date,prediction\n2025-01-06,1\n2025-01-07,2\n"
    fit, observed = files(tmp_path, fit, "date,y\n2025-01-06T00:00:00Z,1\n2025-01-07T00:00:00Z,2\n")
    assert scores("absolute_error", fit, observed=observed) == [[0, 0]]


@pytest.mark.parametrize(
    ("second", "zone", "code"),
    [
        ("2025-10-26 05:00", None, "mixed_zones"),
        ("2025-10-26 02:30", "Europe/Berlin", "bad_time"),
        ("2025-10-26 05:00", "Berlin", "bad_option"),
    ],
)
def test_a_time_that_its_zone_does_not_settle_is_refused(tmp_path, second, zone, code):
    fit = write(tmp_path / "f.csv", f"time,loss\n2025-10-26 00:00+02:00,1\n{second},2\n")
    assert refusal(fit, time_zone=zone).code == code


@pytest.mark.parametrize(
    "spelling", ["{} W{:02}", "{}-W{:02}", "{}W{:02}", "{}w{}", "{}-W{:02}-1", "{} week {}"]
)
def test_week_labels_are_times(tmp_path, spelling):
    weeks = [spelling.format(*week) for week in [(2025, 52), (2025, 53), (2026, 1), (2026, 2)]]
    table = panel(weeks, "ab", y=0, old=1.5).rename(columns={"time": "period"})
    time = np.unique(traces("old", table=write(tmp_path / "t.csv", table))[0].rows.time)
    # ISO 8601 has no week 53 in 2025, but the CDC's calendar has.
    days = ["2025-12-22", "2025-12-26", "2025-12-29", "2026-01-05"]
    assert np.datetime_as_string(time, "D").tolist() == days


def test_an_id_that_a_stored_dataset_took_for_a_covariate_must_keep_its_order(tmp_path):
    rows = pd.DataFrame({"question": [4, 9, 2], "y": [1, 2, 3]})
    dataset = read(observed=write(tmp_path / "o.csv", rows)).dataset
    fit = rows.rename(columns={"y": "prediction"})
    assert scores("absolute_error", write(tmp_path / "f.csv", fit), dataset=dataset) == [[0] * 3]
    assert (
        "--keys question" in refusal(write(tmp_path / "f.csv", fit[::-1]), dataset=dataset).message
    )
