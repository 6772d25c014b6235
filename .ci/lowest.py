"""Runs the demo and a PSIS-LOO comparison with the programs beside this Python."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import h5netcdf
import numpy as np
from scipy import stats

BIN = Path(sys.executable).parent


def run(program, *arguments, cwd):
    command = [BIN / program, *arguments]
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_fit(path, y, sd):
    """A normal mean under a flat prior. Returns its exact leave-one-out elpd."""
    means = np.random.default_rng(1).normal(y.mean(), sd / np.sqrt(len(y)), (4, 500, 1))
    with h5netcdf.File(path, "w") as file:
        file.dimensions = {"chain": 4, "draw": 500, "y_dim_0": len(y)}
        draws = stats.norm.logpdf(y, means, sd)
        file.create_variable("log_likelihood/y", ("chain", "draw", "y_dim_0"), data=draws)
    others = len(y) - 1
    return stats.norm.logpdf(y, (y.sum() - y) / others, sd * np.sqrt(1 + 1 / others)).sum()


with tempfile.TemporaryDirectory() as folder:
    y = np.random.default_rng(0).normal(size=300)
    exact = [write_fit(Path(folder, f"{sd}.nc"), y, sd) for sd in (5, 1)]
    answer = json.loads(run("dethrone", "compare", "5.nc", "1.nc", "--format=json", cwd=folder))
    np.testing.assert_allclose([row["elpd"] for row in answer["table"]], exact, atol=0.2)
    assert answer["winner"] == "1"
    assert "/sign-in" in run("dethrone", "demo", "--exit", cwd=folder)
    assert "--observed" in run("dethrone-ci", "submit", "--help", cwd=folder)
    assert "--observed" in run("dethrone", "compare", "--help", cwd=folder)
print("The lowest versions work.")
