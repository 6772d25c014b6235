"""What a round asks of scoring."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from scoring.metrics import METRICS
from scoring.settings import MetricSettings

if TYPE_CHECKING:
    Objective = str
else:
    Objective = Literal[tuple(METRICS)]

Scale = Literal["natural", "log"]
# Called with the number of passes just finished. It may raise to stop the work.
Progress = Callable[[int], None]


@dataclass(frozen=True, kw_only=True)
class ScoringOptions(MetricSettings):
    # A kind gives what is cheap in any case, and what is costly only when it is named here.
    objectives: frozenset[Objective] = frozenset()
    scale: Scale = "natural"
    seed: int = 0
    # The champion's quantile levels, when it has any: WIS is comparable only on the same levels.
    levels: tuple[float, ...] | None = None
    # action -> class -> loss, for `decision_regret`.
    decision_losses: Mapping[str, Mapping[str, float]] | None = None

    @property
    def of_classes(self) -> bool:
        return any(METRICS[name].of_classes for name in self.objectives)

    @property
    def scaled(self) -> bool:
        return any(METRICS[name].scales for name in self.objectives)


def with_sources(objectives: Collection[Objective]) -> frozenset[Objective]:
    """With the objectives that the scaled ones are made from."""
    return frozenset((*objectives, *filter(None, (METRICS[name].scales for name in objectives))))
