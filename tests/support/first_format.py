"""The requests that `first_format_history.sql.gz` was written with, by the first release.

Its tasks are these, and `unkept` was stored as predictions over 32 MiB were: as traces alone.
"""

import numpy as np

SIZE = 24
_random = np.random.RandomState(0)
Y = _random.normal(size=SIZE).round(3)
TIMED = {"y": Y.tolist(), "time": list(range(SIZE)), "keys": {"site": ["a", "b"] * (SIZE // 2)}}
SERIES = {"y": np.cumsum(Y).round(3).tolist(), "time": list(range(SIZE))}


def noise(name, *shape):
    return np.random.RandomState(sum(name.encode())).normal(size=(SIZE, *shape)).round(3)


def point(name, error, **fields):
    values = Y + error + noise(name) / 10
    return {"name": name, "predictions": {"kind": "point", "values": values.tolist()}, **fields}


def ensemble(name, error):
    draws = Y[:, None] + error * (noise(name)[:, None] + noise(name + "draws", 5))
    return {"name": name, "predictions": {"kind": "samples", "draws": draws.tolist()}}


def log_scores(name, mean, **fields):
    replicates = mean + noise(name, 3) / 10
    predictions = {"kind": "scores", "log_score_replicates": replicates.tolist()}
    return {
        "name": name,
        "predictions": predictions,
        "elpd_pointwise": replicates[:, 0].tolist(),
        **fields,
    }


def autoregression(name, phi, **fields):
    model = {"kind": "model", "type": "sarimax", "order": [1, 0, 0], "params": [phi, 1.0]}
    return {"name": name, "predictions": model, **fields}


def round_of(champion, *challengers, dataset=TIMED):
    return {"dataset": dataset, "champion": champion, "challengers": list(challengers)}


SCALAR = {"name": "mean", "predictions": {"kind": "scalar", "value": 0.1}}
ROUNDS = {
    "tries": [
        round_of(point("old", 2), point("same", 2), point("bad", 4), SCALAR),
        round_of(point("old", 2), point("worse", 3)),
        round_of(point("old", 2), point("new", 1)),
    ],
    "checks": [
        round_of(
            log_scores("old", -2, n_params=2),
            log_scores("swap", -1, n_params=3, nonnested=True),
            log_scores("bare", -1, nonnested=True),
        ),
        round_of(log_scores("old", -2, n_params=2), log_scores("weak", -3)),
    ],
    "in-sample": [
        round_of(point("old", 2), point("bad", 4), point("new", 1)) | {"in_sample": True}
    ],
    "ensembles": [round_of(ensemble("old", 2), ensemble("new", 1))],
    "unkept": [round_of(point("old", 2), point("bad", 4))],
    "models": [
        round_of(
            autoregression("old", 0.9),
            autoregression("flat", 0.1),
            dataset=SERIES | {"holdout_after": 11},
        )
    ],
}
POLICIES = {
    "tries": {"guard_slices": ["site"], "guard_objectives": {"squared_error": 0}, "min_effect": 0.5}
}
AHEAD = [point("old", 2), point("new", 1, provenance="plug_in"), point("leaky", 1, train_end=5)]
