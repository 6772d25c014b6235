"""From format 1 to format 2. These steps work on plain JSON, and never change."""

from typing import Any, Literal, NoReturn

from scoring.errors import RefusalError
from scoring.kinds.base import RowPredictions

_CHECK_OF = {
    "calibration_error": "calibration",
    "calibration_missing": "calibration",
    "elpd_band": "elpd",
    "guard_objective": "guard_objectives",
    "in_sample": "stamps",
    "min_effect": "effect",
    "nonnested_unavailable": "vuong",
    "reuse_guard": "reuse",
    "slice_worse": "slices",
    "slices_unavailable": "slices",
    "too_many_dropped": "rows",
}
_HARM = {"calibration", "guard_objective", "impossible_outcome", "slice_worse"}


def upgraded_verdict(verdict: dict[str, Any]) -> dict[str, Any]:
    """Adds its `status` and `found_worse`, and each reason's `check`."""
    named = {name: name for name in verdict["evidence"] if name != "scalar_only"} | _CHECK_OF
    reasons = [each | {"check": named.get(each["code"], "paired")} for each in verdict["reasons"]]
    worse = verdict["favored"] == "champion" or any(each["code"] in _HARM for each in reasons)
    return verdict | {"status": _status(verdict), "found_worse": worse, "reasons": reasons}


def _status(verdict: dict[str, Any]) -> str:
    behind = verdict["favored"] == "champion"
    if verdict["promote"]:
        return "passes"
    if behind and (verdict["has_statistical_evidence"] or not verdict["needs_review"]):
        return "worse"
    if verdict["needs_review"]:
        return "review"
    harmed = any(each["code"] in _HARM for each in verdict["reasons"])
    return "tie" if verdict["favored"] == "tie" and not harmed else "blocked"


def upgraded_manifest(value: Any) -> Any:
    """Its tags were the names of classes."""
    if isinstance(value, list):
        return list(map(upgraded_manifest, value))
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if isinstance(content, dict):
        content = {name: upgraded_manifest(part) for name, part in content.items()}
    return {tag.lower(): content}


class UnkeptPredictions(RowPredictions):
    """Format 1 kept only the traces of predictions over 32 MiB."""

    kind: Literal["unkept"] = "unkept"
    fit: str

    @property
    def size(self) -> NoReturn:
        raise self._refusal()

    def take(self, *_: object) -> NoReturn:
        raise self._refusal()

    def fingerprints(self, *_: object) -> NoReturn:
        raise self._refusal()

    def score(self, *_: object) -> NoReturn:
        raise self._refusal()

    def _refusal(self) -> RefusalError:
        return RefusalError(
            "predictions_needed",
            f"Fit '{self.fit}' has to be scored anew, and an earlier release did not keep its "
            "predictions, which were too large; send them again.",
        )
