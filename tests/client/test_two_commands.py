"""`dethrone compare` and `dethrone-ci` share no code, so these hold them to the same rules."""

import csv
import io
import json
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.reports.spreadsheet import to_csv

FILES = "--observed obs.csv v1.csv v2.csv"


@pytest.fixture
def compare(folder, monkeypatch, capfd):
    for copy in ("m=2/f.csv", "a/fit.csv", "b/fit.csv", "v2.dat", "plain"):
        Path(copy).parent.mkdir(exist_ok=True)
        shutil.copy("v1.csv" if copy.startswith("a/") else "v2.csv", copy)
    Path("v3").write_text("a saved model, with the name of a column")
    for place, name, mean in (("a", "far", 3), ("b", "near", 0)):
        model = {"type": "sarimax", "order": [0, 0, 0], "trend": "c", "params": [mean, 1]}
        fit = {"name": name, "predictions": {"kind": "model", **model}}
        Path(place, "fit.json").write_text(json.dumps(fit))

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["dethrone", "compare", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capfd.readouterr().out

    return run


def understood(printed):
    answer = json.loads(printed)
    verdicts = [(v["status"], v["delta"], v["evidence"]["stamps"]) for v in answer["verdicts"]]
    return [fit["name"] for fit in answer["fits"]], verdicts, answer["reading"]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("--observed obs.csv 'the old one=v1.csv' m=2/f.csv", 0),
        ("--observed obs.csv ' old =v1.csv' new=m=2/f.csv", 0),
        ("--observed obs.csv a/fit.csv b/fit.csv", 0),
        ("--observed obs.csv v1.csv plain", 0),
        ("--observed obs.csv --holdout-after 9 a/fit.json b/fit.json --n-params near=2", 0),
        ("--observed wide.csv v1 v2", 0),
        ("--table wide.csv v1 v3", 0),
        ("--table wide.csv v1 new=v2.dat", 0),
        (f"{FILES} --n-params 3", 0),
        (f"{FILES} v3.csv --n-params 3", 2),
        ("--observed obs.csv old=v1.csv v2.csv --n-params v1.csv=2 --n-params ./v2.csv=4", 0),
        (f"{FILES} --train-end v2=-1 --train-end -3 --provenance posterior", 0),
        (f"{FILES} --train-end v7=-1", 2),
        (f"{FILES} --train-end= --keys= --y-column= --decimal=", 0),
        (f"{FILES} --in-sample", 1),
        (f"{FILES} --decimal dot", 2),
        ("--observed obs.csv v1.csv gone.netcdf", 2),
        ("--observed obs.csv v1.csv even.csv", 1),
        ("--observed obs.csv v1.csv even.csv --fail-on worse", 0),
        ("--observed obs.csv v1.csv even.csv bad.csv --fail-on worse", 1),
    ],
)
def test_a_command_line_means_the_same_to_both(compare, ci, name, line, status):
    arguments = [*shlex.split(line), "--format=json"]
    offline_status, offline = compare(arguments)
    submitted = ci("submit", name, *arguments, status=status).stdout
    assert offline_status == status
    if status != 2:
        assert understood(offline) == understood(submitted)


def test_an_interrupted_comparison_exits_with_2_as_the_client_does(compare, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("app.cli.offline.run", interrupt)
    assert compare(FILES.split()) == (2, "")


def test_both_guard_the_same_spreadsheet_cells(ci, name):
    formulas = ["=1+1", "+1+A1", "-A1", "@SUM(A1)", "@home", "+", "\uff1d1", "x;=1", "x\t+A1"]
    cells = [*formulas, "-5", "+2.5", "06", "a-b", "a,b", "é"]
    rows = [(day, cell, day) for day in (1, 2) for cell in cells]
    pd.DataFrame(rows, columns=["time", "+site", "y"]).to_parquet("cells.parquet")
    ci("split", name, "cells.parquet", "--holdout-after=1", "--output=training.csv")
    header, *lines = csv.reader(io.StringIO(Path("training.csv").read_text(encoding="utf-8")))
    ours = [header[1], *sorted(line[1] for line in lines)]
    heading, *served = (
        row[0] for row in csv.reader(io.StringIO(to_csv({"+site": cells}).decode()))
    )
    assert ours == [heading, *sorted(served)]
    assert set(cells) - set(ours) == set(formulas)
