"""Rounds to write reports of."""

import numpy as np

from app.schemas.submissions import CompareIn
from app.services.rounds.compare import prepare_comparison
from app.services.submissions import no_files

SIZE = 400
_RANDOM = np.random.default_rng(7)
SIGNAL = 2 * _RANDOM.normal(size=SIZE)
Y = SIGNAL + _RANDOM.normal(size=SIZE)


def normal_fit(name, share=1.0, sd=None, **fields):
    """Knows this share of the signal, and is calibrated unless `sd` says otherwise."""
    params = {"mean": (share * SIGNAL).tolist(), "sd": sd or float(np.hypot(1, 2 * (1 - share)))}
    predictions = {"kind": "distribution", "family": "normal", "params": params}
    return {"name": name, "predictions": predictions, **fields}


def alike_fit(name):
    """`normal_fit(name, 0.3)` but for a wobble that has nothing to do with the outcome."""
    fit = normal_fit(name, 0.3)
    fit["predictions"]["params"]["mean"] = (0.3 * SIGNAL + 0.02 * np.sin(np.arange(SIZE))).tolist()
    return fit


def round_body(champion, *challengers, sites=("north", "south"), key="site"):
    dataset = {
        "y": Y.tolist(),
        "time": [row // len(sites) for row in range(SIZE)],
        "keys": {key: [sites[row % len(sites)] for row in range(SIZE)]},
    }
    return {"dataset": dataset, "champion": champion, "challengers": list(challengers)}


def judged(body, **policy):
    """The answer and the traces."""
    return prepare_comparison(CompareIn(**body, policy=policy), no_files).run()


def flat(report):
    return " ".join(report.split())
