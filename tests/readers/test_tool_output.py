"""Logs, folders of parts and times as today's tools write them, and the refusals they meet."""

import json

import pandas as pd
import pytest

from tests.support.reading import read, refusal, scores, traces, write

DAYS = pd.date_range("2025-01-06", periods=4, freq="7D")
FIT = pd.DataFrame({"date": DAYS, "prediction": [1.5, 2, 3, 4]})
ERRORS = [[1.5, 2, 3, 4]]


@pytest.fixture
def observed(tmp_path):
    return write(tmp_path / "observed.csv", {"date": DAYS, "y": 0})


def samples(path, right, docs="abc"):
    """As lm-evaluation-harness logs them: a line for each document and filter."""
    lines = [
        {
            "doc_id": number,
            "doc": {"question": doc, "answer": [doc, 1][number % 2]},
            "target": [doc, 1][number % 2],
            "filtered_resps": [[-1.5, False]],
            "filter": name,
            "doc_hash": doc,
            "prompt_hash": f"{path.stem}{number}",
            "acc": hit,
            "acc_norm": 1 - hit,
        }
        for name in ("strict", "flexible")
        for number, (doc, hit) in enumerate(zip(docs, right, strict=True))
    ]
    return write(path, "\r\n".join(map(json.dumps, lines)) + "\n\n")


def test_evaluation_samples_go_by_their_documents(tmp_path):
    old = samples(tmp_path / "old.jsonl", [0.0, 1.0, 0.0])
    new = samples(tmp_path / "new.jsonl", [True, True, False])
    first, second = traces(old, new, score_column="acc")
    assert list(first.rows.keys) == ["doc_hash", "doc_id", "filter"]
    assert first.rows.ids.tolist() == second.rows.ids.tolist()
    assert second.scores.objectives["score"].tolist() == [1, 1, 1, 1, 0, 0]
    assert "not used: `doc`, `filtered_resps`" in read(old, score_column="acc").notes[0]
    assert "--score-column" in refusal(old).message
    other = samples(tmp_path / "other.jsonl", [0, 1, 0], docs="xyz")
    assert refusal(old, other, score_column="acc").code == "key_mismatch"


@pytest.mark.parametrize("line", ['{"id": 2, "loss"', "[2, 1]"])
def test_a_line_that_is_no_object_is_named(tmp_path, line):
    error = refusal(write(tmp_path / "f.jsonl", '{"id": 1, "loss": 1}\n\n' + line))
    assert (error.code, error.rows) == ("bad_file", (f"line 3: {line!r}",))


def test_a_field_that_a_line_lacks_is_empty_there(tmp_path):
    lines = (
        '{"id": 1, "prediction": 1}\n{"id": 2, "y": 5, "prediction": 2}\n{"id": 3, "prediction": 1}'
    )
    assert scores("absolute_error", write(tmp_path / "f.ndjson", lines)) == [[3]]


@pytest.mark.filterwarnings("ignore:.*epoch")
@pytest.mark.parametrize("dates", ["iso", "epoch"])
def test_pandas_json_lines(tmp_path, observed, dates):
    text = FIT.to_json(orient="records", lines=True, date_format=dates)
    assert scores("absolute_error", write(tmp_path / "f.jsonl", text), observed=observed) == ERRORS


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("period", ["D", "W"])
def test_pandas_periods_are_their_first_days(tmp_path, observed, ending, period):
    fit = write(tmp_path / f"f.{ending}", FIT.assign(date=DAYS.to_period(period)))
    assert scores("absolute_error", fit, observed=observed) == ERRORS


@pytest.mark.parametrize(
    "clock", ["T00:00:00.000000000", "T01:00:00.000000000+0100", "T00:00:00.000Z", " 00:00:00 UTC"]
)
def test_times_as_polars_spark_and_r_write_them(tmp_path, observed, clock):
    fit = write(tmp_path / "f.csv", FIT.assign(date=DAYS.strftime(f"%Y-%m-%d{clock}")))
    assert scores("absolute_error", fit, observed=observed) == ERRORS


@pytest.mark.parametrize("ending", ["csv", "snappy.parquet", "json"])
def test_a_folder_of_parts_is_one_table(tmp_path, observed, ending):
    folder = tmp_path / "fit"
    for number, part in enumerate([FIT[:1], FIT[:0], FIT[1:]]):
        text = part.to_json(orient="records", lines=True, date_format="iso")
        write(folder / "site=06" / f"part-{number}.{ending}", text if ending == "json" else part)
    write(folder / "_SUCCESS", "")
    write(folder / f".part-0.{ending}.crc", b"crc\x00")
    assert scores("absolute_error", folder, observed=observed) == ERRORS
    assert read(folder, observed=observed).notes[1].count("not used: `site`") == 1
    write(folder / "notes.csv", "a,b\n1,2\n")
    assert "parts of one table" in refusal(folder, observed=observed).message


def test_parts_are_read_in_the_order_of_their_numbers_and_hidden_folders_are_not(tmp_path):
    for number in range(12):
        write(tmp_path / f"f.parquet/part.{number}.parquet", {"prediction": [number]})
    write(tmp_path / "f.parquet/.ipynb_checkpoints/part.0.parquet", {"prediction": [0]})
    observed = write(tmp_path / "o.csv", {"y": range(12)})
    assert scores("absolute_error", tmp_path / "f.parquet", observed=observed) == [[0] * 12]


def test_sparks_json_parts_leave_out_empty_fields(tmp_path):
    lines = ['{"id":1}', '{"id":2,"y":3}', '{"y":5,"id":3}']
    for number, line in enumerate(lines):
        write(tmp_path / f"o/part-0000{number}.json", line)
    fit = write(tmp_path / "f.csv", {"id": [1, 2, 3], "prediction": 2})
    assert scores("absolute_error", fit, observed=tmp_path / "o") == [[1, 3]]


@pytest.mark.parametrize("sites", ["11", "ab"])
def test_sparks_csv_with_no_header_is_told_so(tmp_path, observed, sites):
    for number, site in enumerate(sites):
        write(tmp_path / f"f/part-0000{number}.csv", f"2025-01-06,{site},1\n2025-01-13,{site},2\n")
    message = refusal(tmp_path / "f", observed=observed).message
    assert "header" in message
    assert "--elpd" not in message


@pytest.mark.parametrize("series", [["a"], ["a", "b"], [7, 8]])
def test_statsforecasts_ds_is_the_time_also_in_whole_numbers(tmp_path, series):
    steps = pd.DataFrame({"ds": [4, 5, 5, 6], "cutoff": [3, 3, 4, 4], "y": 2, "Naive": 1})
    frame = pd.DataFrame({"unique_id": series}).merge(steps, how="cross")
    (found,) = traces("Naive", table=write(tmp_path / "cv.csv", frame))
    clean = write(tmp_path / "clean.csv", frame.rename(columns={"ds": "time"}))
    assert found.rows.ids.tolist() == traces("Naive", table=clean)[0].rows.ids.tolist()
    (stated,) = traces("Naive", table=tmp_path / "cv.csv", keys=("unique_id", "ds", "cutoff"))
    assert stated.rows.time is None


def test_an_unnamed_index_of_dates_meets_the_observations_dates_by_any_name(tmp_path):
    observed = write(tmp_path / "o.csv", {"Period": DAYS, "y": 0})
    fit = write(tmp_path / "f.csv", FIT.set_index("date").rename_axis(None).to_csv())
    assert scores("absolute_error", fit, observed=observed) == ERRORS


@pytest.mark.parametrize("second", ["same", "later", "none"])
def test_predictions_may_have_a_time_that_the_observations_lack(tmp_path, second):
    observed = write(tmp_path / "o.csv", {"case": [9, 7, 5, 3], "y": 0})
    log = FIT.rename(columns={"date": "timestamp"}).assign(case=[3, 5, 7, 9])
    other = {"same": log, "later": log.assign(timestamp=DAYS + pd.Timedelta("3s"))}
    other = other.get(second, log.drop(columns="timestamp"))
    fits = write(tmp_path / "old.csv", log), write(tmp_path / "new.csv", other[::-1])
    assert scores("absolute_error", *fits, observed=observed) == ERRORS * 2
    table = write(tmp_path / "t.csv", log.rename(columns={"prediction": "old"}))
    (trace,) = traces("old", table=table, observed=observed)
    assert (list(trace.rows.keys), trace.rows.time.tolist()) == (["case"], DAYS.tolist())


def test_a_column_about_the_run_is_no_key(tmp_path):
    def run(name, **columns):
        return write(tmp_path / f"{name}.csv", {"task": list("ab"), "loss": 1, **columns})

    old = run("old", build="a1b2", latency_ms=[3, 4], retries=[0, 1])
    new = run("new", build="c3d4", latency_ms=[5, 9])
    assert [list(each.rows.keys) for each in traces(old, new)] == [["task"]] * 2
    error = refusal(old, run("new", retries=[2, 1]))
    assert "disagree on `retries`" in error.message
    assert "`--keys task`" in error.message


def test_spark_mls_vectors_are_listed_as_not_used(tmp_path, observed):
    vectors = [{"type": 1, "values": [0.2, 0.8]}] * 4
    fit = write(tmp_path / "f.parquet", FIT.assign(probability=vectors, tags=[["a"]] * 4))
    assert read(fit, observed=observed).notes[1].endswith("not used: `probability`, `tags`")


def test_predictions_may_be_called_y(tmp_path, observed):
    fit = write(tmp_path / "f.csv", FIT.rename(columns={"prediction": "y"}))
    assert scores("absolute_error", fit, observed=observed, prediction_column="y") == ERRORS
    assert "pass them with `--observed`" in refusal(fit, prediction_column="y").message


@pytest.mark.parametrize("column", ["prediction", "guess"])
def test_a_mistyped_column_blames_the_fits_file(tmp_path, observed, column):
    fit = write(tmp_path / "f.csv", FIT.rename(columns={"prediction": column}))
    error = refusal(fit, observed=observed, prediction_column="gues")
    assert error.message.startswith("f.csv has no column `gues`; correct `--prediction-column`.")
