"""The part of a policy that says how a metric is worked out."""

from dataclasses import dataclass
from typing import Any, Literal

Average = Literal["binary", "macro", "weighted", "micro"]


@dataclass(frozen=True)
class MetricSettings:
    # Which of two classes one column of numbers is about; by default the larger or true one.
    positive_class: str | None = None
    threshold: float | None = None
    average: Average | None = None
    min_precision: float | None = None
    season: int = 1

    def stated(self) -> dict[str, Any]:
        """Those that differ from the defaults."""
        defaults = vars(MetricSettings())
        return {name: own for name in defaults if (own := getattr(self, name)) != defaults[name]}
