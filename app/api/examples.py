"""An example of each request body. They can be sent in this order, to the task `calls`."""

from app.schemas.submissions import CompareIn, DatasetUpload, FitIn, RoundIn, SealIn
from app.schemas.tasks import PromotionIn, RollbackIn, TaskIn, TaskPatch
from app.schemas.tokens import TokenIn
from app.schemas.trials import OutcomesIn, PredictionsIn
from app.schemas.webhooks import WebhookIn

_ROWS = {"y": [3, 8, 5, 12, 4, 9, 15, 2, 7, 11, 6, 14], "time": list(range(12))}
_POISSON = {"kind": "distribution", "family": "poisson"}
_MEANS = [4, 7, 6, 10, 5, 8, 13, 3, 8, 12, 5, 12]
_FLAT = {"name": "flat", "predictions": {**_POISSON, "params": {"mean": 2}}}
_WEEKLY = {"name": "weekly", "predictions": {**_POISSON, "params": {"mean": _MEANS}}}
_ROUND = {"dataset": _ROWS, "champion": _FLAT, "challengers": [_WEEKLY]}

EXAMPLES: dict[type, object] = {
    CompareIn: _ROUND,
    TaskIn: {"name": "calls"},
    TaskPatch: {"policy": {"min_effect": 0.01}},
    TokenIn: {"name": "ci", "role": "submitter", "tasks": ["calls"]},
    WebhookIn: {"url": "https://example.com/dethrone", "task": "calls"},
    DatasetUpload: _ROWS,
    FitIn: _WEEKLY,
    RoundIn: _ROUND,
    PromotionIn: {"fit": "weekly", "reason": "An admin's override.", "expected_champion": "flat"},
    RollbackIn: {"reason": "It misses holidays.", "expected_champion": "weekly"},
    PredictionsIn: {
        "name": "weekly",
        "predictions": {**_POISSON, "params": {"mean": 4}},
        "rows": {"time": [12]},
    },
    OutcomesIn: {"y": [5], "time": [12]},
    SealIn: {"holdout_after": 5},
}
