"""`*` stands for all of a table's models."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.tasks import answered


def table(layout):
    random = np.random.default_rng(0)
    y = random.normal(size=60)
    errors = {"Naive": 2, "Best": 0.5, "Poor": 3}
    wide = pd.DataFrame({"time": range(60), "y": y, "store": 7})
    wide = wide.assign(
        **{name: y + by * random.uniform(0.9, 1.1, 60) for name, by in errors.items()}
    )
    if layout == "long":
        return wide.melt(["time", "y", "store"], var_name="model", value_name="prediction")
    for name in errors if layout == "intervals" else ():
        wide[f"{name}-lo-80"], wide[f"{name}-hi-80"] = wide[name] - 4, wide[name] + 4
    return wide


@pytest.mark.parametrize("layout", ["wide", "intervals", "long"])
def test_every_model_of_a_table_is_ranked(task, layout):
    def play(status, **fields):
        body = {"table": "t.csv", "challengers": ["*"], **fields}
        files = {"files": ("t.csv", table(layout).to_csv(index=False))}
        sent = task.api.post(f"{task.path}/rounds", data={"round": json.dumps(body)}, files=files)
        return answered(sent, status)

    played = play(201, champion="Naive")
    assert {row["model"]: row["rank"] for row in played["table"]} == {
        "Naive": 2,
        "Best": 1,
        "Poor": 3,
    }
    assert play(200)["id"] == played["id"]
