import csv
import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from app.cli import main
from tests.support.reports import flat
from tests.support.server import BIN
from tests.support.shared import DATA, needs_data


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def answer(self):
        assert self.status != 2, self.err
        return json.loads(self.out)

    @property
    def verdict(self):
        return self.answer["verdicts"][0]


@pytest.fixture
def compare(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["dethrone", "compare", *shlex.split(arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Run(ended.value.code, *capfd.readouterr())

    return run


def write(path, **columns):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    pd.DataFrame(columns).to_csv(path, index=False)


@pytest.fixture
def points(compare):
    """The observations are 0, `old` is off by 2 and `new` by 1."""
    weeks = range(1, 13)
    write("y.csv", time=weeks, y=0)
    write("old.csv", time=weeks, prediction=2)
    write("new.csv", time=weeks, prediction=1)


def test_a_winner_exits_with_0(compare, points):
    run = compare("--observed y.csv old.csv new.csv")
    assert (run.status, run.err) == (0, "")
    assert run.out.startswith("'new' beats 'old' by 1 per row")
    assert "new.csv: point" in run.out


@pytest.mark.parametrize(
    ("metadata", "told"),
    [
        ("", "`ms` is missing"),
        ("--metadata ms=5,mb=3", "can be promoted"),
        ("--metadata old=ms=5", "`ms` is missing"),
        ("--metadata new.csv=ms=900 --metadata ms=5", "`ms` is 900"),
        ("""--metadata 'new={"ms": 5}'""", "can be promoted"),
        ("--metadata quick", "`--metadata` takes NAME=VALUE"),
    ],
)
def test_limits_can_be_tried_offline(compare, points, metadata, told):
    limits = json.dumps({"ms": {"max": 50}})
    run = compare(f"--observed y.csv old.csv new.csv --limits '{limits}' {metadata}")
    assert told in run.out + run.err
    assert (run.status == 0) == (told == "can be promoted")


def test_fail_on_worse_lets_a_tie_through_but_not_a_loss(compare, points):
    write("same.csv", time=range(1, 13), prediction=-2)
    statuses = [
        compare(f"--observed y.csv {fits} --fail-on {fail_on}").status
        for fits in ("old.csv same.csv", "new.csv old.csv")
        for fail_on in ("stay", "worse")
    ]
    assert statuses == [1, 0, 1, 1]


def test_too_few_steps_are_named(compare):
    write("a.csv", loss=[5, 6, 7, 8, 9])
    write("b.csv", loss=[4, 5.1, 6, 6.9, 8])
    run = compare("a.csv b.csv")
    assert run.status == 1
    assert "`min_steps` is 8" in flat(run.out)


def test_the_effect_floor_is_a_gain_per_row(compare):
    write("a.csv", loss=[10] * 10)
    write("b.csv", loss=[9.5] * 10)
    assert [compare(f"a.csv b.csv --min-effect {floor}").status for floor in (0.5, 0.6)] == [0, 1]


def test_keyed_rows_are_joined_by_key(compare):
    write("a.csv", id=list("abcd"), log_score=[-1, -2, -3, -4])
    write("b.csv", id=list("dcba"), log_score=[-3.75, -2, -1.75, -0.5])
    verdict = compare("a.csv b.csv --test paired_t --format json").verdict
    assert (verdict["delta"], verdict["p_value"]) == pytest.approx((0.5, 0.066276), abs=1e-6)


def test_an_impossible_outcome_is_barred_and_shown(compare):
    for name, rain in (("a", [0.5] * 10), ("b", [0.9] * 9 + [0])):
        classes = {"class": ["rain"] * 10 + ["dry"] * 10}
        chances = [*rain, *(1 - np.array(rain))]
        write(f"{name}.csv", id=[*range(10)] * 2, y="rain", prediction=chances, **classes)
    run = compare("a.csv b.csv --fail-on worse --pointwise rows.json")
    assert run.status == 1
    assert all(figure in run.out for figure in ("-6.93", "-inf"))
    assert json.loads(Path("rows.json").read_text())["delta"][-1] == "-inf"


def test_different_outcomes_are_refused_and_the_same_ones_are_not(compare):
    write("a.csv", time=[1, 2, 3], y=[1, 2, 4], prediction=1)
    write("logs.csv", time=[1, 2, 3], y=np.log([1, 2, 4]), prediction=1)
    write("floats.csv", time=[1, 2, 3], y=[1.0, 2.0, 4.0], prediction=2)
    run = compare("a.csv logs.csv")
    assert (run.status, run.out) == (2, "")
    assert "time=1" in run.err
    assert compare("a.csv floats.csv").status == 1


def test_unequal_periods_need_common_rows(compare, points):
    write("gappy.csv", time=[1, 2, 3, 4, *range(7, 13)], prediction=1)
    assert compare("--observed y.csv old.csv gappy.csv").status == 2
    run = compare("--observed y.csv old.csv gappy.csv --common-rows")
    assert "Comparison on 10 rows" in run.out
    assert flat(run.out).count("dropped 2 of the 12 rows") == 1


def test_unfinished_observations_are_counted(compare, points):
    write("y.csv", time=range(1, 13), y=[0] * 10 + [None] * 2)
    report = flat(compare("--observed y.csv old.csv new.csv").out)
    assert "Comparison on 10 rows" in report
    assert "2 rows of 'old' with no observation yet" in report


@pytest.mark.parametrize(
    ("paths", "fits", "names"),
    [
        (["a/fit.csv", "b/fit.csv"], "a/fit.csv b/fit.csv", ["a/fit", "b/fit"]),
        (["a/x/f.csv", "b/x/f.csv"], "a/x/f.csv b/x/f.csv", ["a/x/f", "b/x/f"]),
        (["f.csv", "f.txt"], "f.csv f.txt", ["f.csv", "f.txt"]),
        ([], "old.csv old.csv", ["old (1)", "old (2)"]),
        (["m=2/f.csv"], "'the old one=old.csv' m=2/f.csv", ["the old one", "f"]),
    ],
)
def test_fits_get_distinct_names(compare, points, paths, fits, names):
    for value, path in enumerate(paths):
        write(path, time=range(1, 13), prediction=value)
    answer = compare(f"--observed y.csv {fits} --format json").answer
    assert [fit["name"] for fit in answer["fits"]] == names


@pytest.mark.parametrize("option", ["--table", "--observed"])
def test_fits_may_be_columns(compare, option):
    write("wide.csv", time=range(12), y=0, **{"model a": 2, "lr=0.1": 1})
    verdict = compare(f"{option} wide.csv 'model a' lr=0.1 --format json").verdict
    assert (verdict["challenger"], verdict["delta"]) == ("lr=0.1", 1)


def test_facts_reach_the_fit_that_they_name(compare, points):
    facts = "--n-params old=2 --n-params new.csv=5 --train-end new=0 --train-end -3"
    verdict = compare(f"--observed y.csv old.csv new.csv {facts} --format json").verdict
    stamps = verdict["evidence"]["stamps"]
    assert [(each["n_params"], each["train_end"]) for each in stamps.values()] == [(2, -3), (5, 0)]


def test_in_sample_never_passes(compare, points):
    run = compare("--observed y.csv old.csv new.csv --in-sample --format json")
    assert (run.status, run.verdict["needs_review"]) == (1, True)


def write_model(name, ar):
    model = {"kind": "model", "type": "sarimax", "order": [1, 0, 0], "params": [ar, 1.0]}
    Path(f"{name}.json").write_text(json.dumps(model))


@pytest.mark.parametrize(
    "rows", ["--observed all.csv --holdout-after 19", "--observed late.csv --training early.csv"]
)
def test_models_show_their_cost_and_score_the_holdout(compare, rows):
    y = np.random.default_rng(0).normal(size=40)
    for name, part in (("all", slice(40)), ("early", slice(20)), ("late", slice(20, 40))):
        write(f"{name}.csv", time=np.arange(40)[part], y=y[part])
    write_model("a", 0.9)
    write_model("b", 0.1)
    run = compare(f"{rows} a.json b.json --format json")
    assert run.answer["table"][0]["elpd"] == pytest.approx(
        stats.norm.logpdf(y[20:], 0.9 * y[19:-1]).sum()
    )
    assert run.err.startswith("a: ")
    assert "2/2" in run.err


def test_costly_models_are_refused_before_any_work(compare, points, monkeypatch):
    monkeypatch.setattr("app.cli.offline.MAX_ROUND_SECONDS", 0)
    write_model("a", 0.9)
    write_model("b", 0.1)
    run = compare("--observed y.csv --holdout-after 4 a.json b.json")
    assert run.status == 2
    assert run.err.startswith("Error: This needs 2 passes")


def test_pointwise_files(compare, points):
    for name in ("rows.csv", "rows.tsv", "rows.parquet"):
        assert compare(f"--observed y.csv old.csv new.csv --pointwise {name}").status == 0
    lines = list(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    assert [(line["challenger"], line["delta"]) for line in lines] == [("new", "1")] * 12
    assert pd.read_csv("rows.tsv", sep="\t")["time"].tolist() == list(range(1, 13))
    assert pd.read_parquet("rows.parquet")["champion_absolute_error"].tolist() == [2] * 12


def test_html(compare, points):
    run = compare("--observed y.csv old.csv new.csv --format html")
    assert run.status == 0, run.err
    assert run.out.lower().startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("old.csv gone.csv", "There is no file gone.csv"),
        ("old.csv .", "is not a file"),
        ("old.csv broken.json", "broken.json is not JSON"),
        ("x=old.csv x=new.csv", "'x'"),
        ("old.csv new.csv --alpha 2", "`--alpha`: should be less than 1"),
        ("old.csv new.csv --calib-tol lots", "`--calib-tol`: should be 'auto', or"),
        ("old.csv new.csv --guard-objectives crps", "NAME=VALUE"),
        ("old.csv new.csv --n-params newer=3", "the fits are 'old', 'new'"),
        ("old.csv new.csv --n-params new=many", "`--n-params`"),
        ("old.csv new.csv same=new.csv --n-params 3", "NAME=K"),
        ("old.csv new.csv --train-end 5", "train_end"),
        ("old.csv new.csv --training y.csv --holdout-after 3", "not both"),
        ("old.csv new.csv --pointwise ./new.csv", "would overwrite"),
        ("old.csv new.csv --pointwise nowhere/rows.csv", "`--pointwise`"),
        ("old.csv new.csv --target flu", "only with `--hub`"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(compare, points, arguments, told):
    Path("broken.json").write_text("{")
    run = compare(f"--observed y.csv {arguments}")
    assert (run.status, run.out) == (2, "")
    assert told in run.err
    assert "Unexpected" not in run.err


def test_json_is_what_the_api_answers(compare, points, sqlite_server):
    body = {
        "dataset": {"file": "y.csv"},
        "champion": {"file": "old.csv"},
        "challengers": [{"file": "new.csv"}],
    }
    files = [(name, (name, Path(name).read_bytes())) for name in ("y.csv", "old.csv", "new.csv")]
    with sqlite_server.client() as api:
        answer = api.post("/v1/compare", data={"round": json.dumps(body)}, files=files)
    assert compare("--observed y.csv old.csv new.csv --format json").out == f"{answer.text}\n"


def test_a_reader_that_leaves_early_does_not_change_the_status(points):
    reading, writing = os.pipe()
    os.close(reading)
    command = [BIN / "dethrone", "compare", "--observed", "y.csv", "old.csv", "new.csv"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


@needs_data
def test_flusight(compare):
    hub = f"--hub {DATA / 'flusight_2024_25'} --target 'wk inc flu hosp' --horizons 0,1,2,3"
    arguments = f"{hub} FluSight-baseline FluSight-ensemble"
    report = flat(compare(arguments).out)
    assert "FluSight-baseline 1030.500" in report
    assert "FluSight-ensemble 685.204" in report
    assert compare(f"{arguments} --scale log").status == 0


@needs_data
def test_nord_pool(compare):
    table = DATA / "epf_np" / "Forecasts_NP_DNN_LEAR_ensembles.csv.gz"
    fits = "'LEAR Ensemble' 'DNN Ensemble'"
    run = compare(f"--table {table} --y-column 'Real price' {fits} --format json")
    assert run.status == 0
    assert [row["score"] for row in run.answer["table"]] == pytest.approx([1.737814, 1.683380])


def test_a_camdl_tsv_can_be_declared_held_out(compare):
    write("a.tsv", t=range(22, 34), y_obs=3, log_score=-2)
    write("b.tsv", t=range(22, 34), y_obs=3, log_score=[-1, -1.01] * 6)
    statuses = {"": 1, "--held-out a,b": 0, "--train-end 21": 0, "--held-out b": 2}
    statuses |= {"--train-end 22": 2, "--train-end 21 --in-sample": 1}
    assert {said: compare(f"a.tsv b.tsv {said}").status for said in statuses} == statuses
