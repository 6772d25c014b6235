"""A pinned or sealed dataset, and files that have groups and weights."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dethrone_client import DethroneError

ROWS = pd.DataFrame({"time": range(60), "y": 0.0})
WEIGHTS = np.tile([1.5, 3.0], 30)
OBSERVED = ROWS.assign(shop=list("abc") * 20, sample_weight=WEIGHTS)
# What the first release made of that file.
UNDESCRIBED = {"y": ROWS["y"], "time": ROWS["time"], "covariates": {"sample_weight": WEIGHTS}}


def play(client, name, observed, **challenger):
    old = {"name": "old", "predictions": ROWS[["time"]].assign(prediction=np.tile([2, 5], 30))}
    new = {"name": "new", "predictions": ROWS[["time"]].assign(prediction=0.5), **challenger}
    answer = client.submit(name, dataset=observed, champion=old, challengers=[new])
    return answer["verdicts"][0]["evidence"]["paired"]["champion_score"]


def test_a_pin_from_before_weights_takes_the_same_file_and_judges_it_as_pinned(client, name):
    client.update_task(name, {"dataset": client.store_dataset(name, UNDESCRIBED)["id"]})
    assert play(client, name, OBSERVED) == 3.5


def test_a_pinned_datasets_weights_and_groups_cannot_be_changed(client, name):
    client.update_task(name, {"dataset": client.store_dataset(name, OBSERVED)["id"]})
    assert play(client, name, OBSERVED) == pytest.approx(4)
    for other in (OBSERVED.assign(sample_weight=1.5), OBSERVED.drop(columns="shop"), UNDESCRIBED):
        with pytest.raises(DethroneError) as caught:
            play(client, name, other)
        assert caught.value.code == "dataset_pinned"


def test_a_seal_from_before_weights_takes_the_same_file(client, name):
    stored = client.store_dataset(name, {**UNDESCRIBED, "holdout_after": 19})
    seal = client.seal(name, stored["id"])["seal"]
    assert play(client, name, OBSERVED, seal=seal) == pytest.approx(4)


def test_a_seal_hands_out_the_training_rows_weights(client, name, tmp_path):
    OBSERVED.to_csv(path := Path(tmp_path, "o.csv"), index=False)
    stored = client.store_dataset(name, {"file": path, "holdout_after": 2})
    assert client.seal(name, stored["id"])["training"]["weight"] == [1.5, 3, 1.5]
