"""What statsmodels' time-series fits share: their steps, and the check that travels with them."""

import math
import re
from typing import Any

Spec = dict[str, Any]
_CHECKED_ROWS = 12
# pandas' names of the frequencies that the service can tell from the times alone.
_REGULAR = re.compile(r"B|\d*([nmu]?s|min|[hHTSD]|W-\w+|B?[MQYA][SE]?(-\w+)?)")


def spacing(model: Any) -> Spec:
    """statsmodels takes each row as a step, even where its dates have gaps."""
    dated = hasattr(model.data.row_labels, "freq")
    return {"spacing": "rows"} if dated and not _REGULAR.fullmatch(model.data.freq or "") else {}


def named(names: list[str], values: Any) -> dict[str, float]:
    return dict(zip(map(str, names), values.tolist(), strict=True))


def flat(values: Any) -> list[float]:
    """Of an array, a series or a frame of one column."""
    return list(map(float, values.__array__().ravel()))


def self_check(result: Any, spec: Spec) -> Spec:
    """The fit's last observations and its own scores of them, for the service to reproduce."""
    model = result.model
    y = flat(model.orig_endog if spec.get("simple_differencing") else model.endog)
    seen = [step for step, value in enumerate(y) if not math.isnan(value)]
    scores = _log_scores(result, spec, y)
    if not seen or not scores:
        return {}
    # Differences lose the first rows, and a score of exactly 0 stands for none.
    scores = [0.0] * (len(y) - len(scores)) + scores
    last = seen[-_CHECKED_ROWS:]
    check = {
        "y": [y[step] for step in last],
        "log_scores": [(scores[t] or None) if math.isfinite(scores[t]) else None for t in last],
        "observations": len(seen),
        "steps": seen[-1] - seen[0] + 1,
        "params": dict(spec["params"]),
    }
    return {"self_check": check}


def _log_scores(result: Any, spec: Spec, y: list[float]) -> list[float]:
    if hasattr(result.model, "ssm"):
        # A fit with `low_memory` keeps only their sum.
        if result.llf_obs is None:
            return []
        diffuse = result.nobs_diffuse
        return [0.0] * diffuse + flat(result.llf_obs)[diffuse:]
    scores = []
    for value, mean in zip(y, flat(result.fittedvalues), strict=True):
        variance = spec["params"]["sigma2"] * (mean * mean if spec.get("error") == "mul" else 1)
        error = value - mean
        scores.append(variance and -(error * error / variance + math.log(math.tau * variance)) / 2)
    return scores
