"""What a round asks of scoring."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from scoring.metrics import METRICS

if TYPE_CHECKING:
    Objective = str
else:
    Objective = Literal[tuple(METRICS)]

Scale = Literal["natural", "log"]
# Called with the number of passes just finished. It may raise to stop the work.
Progress = Callable[[int], None]


@dataclass(frozen=True)
class ScoringOptions:
    # A kind gives what is cheap in any case, and what is costly only when it is named here.
    objectives: frozenset[Objective] = frozenset()
    scale: Scale = "natural"
    seed: int = 0
    # The champion's quantile levels, when it has any: WIS is comparable only on the same levels.
    levels: tuple[float, ...] | None = None
    # action -> class -> loss, for `decision_regret`.
    decision_losses: Mapping[str, Mapping[str, float]] | None = None
    # Which of two classes one column of numbers is about; by default the larger or true one.
    positive_class: str | None = None
