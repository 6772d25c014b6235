"""The rules that a task's challengers are judged by."""

import json
import math
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)

from scoring.options import Objective, Scale, ScoringOptions, with_sources
from scoring.settings import Average
from scoring.wire import Record

Margin = Annotated[float, Field(ge=0, allow_inf_nan=False)]
# In an objective's own units, or as a share of the champion's score.
Amount = Margin | Annotated[str, Field(pattern=r"^[0-9]{1,6}(\.[0-9]{1,9})? ?%$")]


def share_of(percentage: str) -> float:
    return float(percentage[:-1]) / 100


def _number_at(metadata: Any, path: str) -> float:
    """`latency.p99` may be one key or two. A command line gives numbers as text."""
    head, _, rest = path.partition(".")
    if isinstance(metadata, Mapping) and path not in metadata and rest:
        return _number_at(metadata.get(head), rest)
    try:
        value = float(metadata[path])
    except (KeyError, TypeError, ValueError, OverflowError):
        return math.nan
    return value if math.isfinite(value) and not isinstance(metadata[path], bool) else math.nan


def _as_text(label: object) -> object:
    return json.dumps(label) if isinstance(label, int | float) else label


_PERIOD = r"^([0-9]{1,5}) *(second|minute|hour|day|week)s?$"


class Bounds(Record):
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _named(cls, value: object) -> object:
        if isinstance(value, cls) or (isinstance(value, Mapping) and {*value} <= {"min", "max"}):
            return value
        raise ValueError('bounds are a `min`, a `max` or both, as in {"max": 50}')

    def breach(self, value: float) -> str | None:
        if self.min is not None and value < self.min:
            return f"under the least allowed, {self.min:.15g}"
        if self.max is not None and value > self.max:
            return f"over the most allowed, {self.max:.15g}"
        return None


class Alerts(Record):
    score: Bounds | None = Field(None, description="On the champion's recent mean objective.")
    coverage: Bounds | None = Field(None, description="On the share that its 90% intervals cover.")
    batches: int = Field(8, ge=1, le=12, description="The latest batches of outcomes that count.")


class Policy(Record):
    objective: Objective | None = Field(
        None, description="The score to compare. Default: the first that the champion supports."
    )
    alpha: float = Field(0.05, gt=0, lt=1, description="The two-sided significance level.")
    min_effect: Amount = Field(
        0.0, description="The least gain that may promote, such as 0.1 or 2%."
    )
    margin: Amount | None = Field(
        None, description="Pass a challenger that is shown to be no more than this much worse."
    )
    test: Literal["auto", "paired_t", "newey_west", "sequential"] = Field(
        "auto",
        description="The paired test. `auto` is a Diebold-Mariano test, and `sequential` one that "
        "stays valid however often one looks.",
    )
    independent: bool = Field(
        False, description="Take the times, or else the rows, as independent."
    )
    cluster: str | None = Field(None, description="A column; each of its values is one step.")
    scale: Scale = Field("natural", description="`log` scores log1p of predictions and outcomes.")
    nonnested: bool = Field(False, description="Also require Vuong's and Clarke's tests.")
    require_calibration: bool = Field(True, description="Block a worse-calibrated challenger.")
    calib_tol: Literal["auto"] | Margin = Field(
        "auto", description="How far the calibration error may exceed the champion's, in nats."
    )
    multiplicity: Literal["bh", "by", "holm", "bonferroni"] = Field(
        "bh", description="How a round's p-values are adjusted for its several challengers."
    )
    reuse_guard: bool = Field(True, description="Tighten the level when a holdout is tried again.")
    min_steps: int = Field(8, ge=2, le=10**9, description="The fewest steps that may promote.")
    guard_slices: tuple[str, ...] = Field(
        (), description="Columns in which a significantly worse slice blocks."
    )
    guard_objectives: dict[Objective, Amount] = Field(
        {}, description="Other objectives, each with the mean loss per row that is tolerated."
    )
    slice_margin: Amount = Field(0.0, description="The loss that a guarded slice may have.")
    prove_guards: bool = Field(
        False, description="Each guard must be shown to hold, not just not be shown to fail."
    )
    limits: dict[str, Bounds] = Field({}, description="Bounds on numbers in a fit's `metadata`.")
    require_approval: bool = Field(
        False, description="The token that submitted a round may not promote its winner."
    )
    common_rows: bool = Field(False, description="Judge on the rows that all fits share.")
    allow_mixed_provenance: bool = Field(
        False, description="Let a plug-in fit meet a posterior one."
    )
    require_sealed: bool = Field(False, description="Refuse fits that present no seal.")
    dataset: str | None = Field(None, description="The id of the only dataset that rounds may use.")
    decision_losses: dict[str, dict[str, FiniteFloat]] | None = Field(
        None, description="For `decision_regret`: each action's loss under each class."
    )
    positive_class: Annotated[str, BeforeValidator(_as_text)] | None = Field(
        None, description="The class that one column of probabilities is about."
    )
    threshold: FiniteFloat | None = Field(
        None, description="The score from which a row is called positive. Default: over 0.5."
    )
    average: Average | None = Field(
        None, description="How a metric is averaged over classes. Default: `macro` for over two."
    )
    min_precision: float | None = Field(
        None, gt=0, le=1, description="The precision of `recall_at_precision`."
    )
    season: int = Field(
        1, ge=1, le=10**6, description="The lag of the naive forecast that scales `mase`."
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Seeds the PIT, filters and resampling.")
    auto_promote: bool = Field(False, description="Promote a live trial's winner at once.")
    settle_after: Margin | Annotated[str, Field(pattern=_PERIOD)] | None = Field(
        None, description="The age below which a live step does not count, such as `2 weeks`."
    )
    alerts: Alerts | None = Field(None, description="Bounds on how the live champion does.")

    @field_validator("guard_slices", "guard_objectives", "limits", mode="before")
    @classmethod
    def _null_is_none(cls, value: object, info: ValidationInfo) -> object:
        return cls.model_fields[str(info.field_name)].default if value is None else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        floor = share_of(self.min_effect) if isinstance(self.min_effect, str) else self.min_effect
        if self.margin is not None and floor:
            raise ValueError("`margin` allows a loss and `min_effect` demands a gain; give one")
        if self.require_approval and self.auto_promote:
            raise ValueError("`auto_promote` would leave nothing for `require_approval` to approve")
        return self

    def limited(self, metadata: Mapping[str, Any]) -> dict[str, float]:
        return {name: _number_at(metadata, name) for name in sorted(self.limits)}

    def breaches(self, metadata: Mapping[str, Any]) -> list[str]:
        found = []
        for name, value in self.limited(metadata).items():
            if math.isnan(value):
                found.append(f"`{name}` is missing or is no number")
            elif breach := self.limits[name].breach(value):
                found.append(f"`{name}` is {value:.15g}, {breach}")
        return found

    @property
    def settling_period(self) -> timedelta:
        """Where times are dates, a bare number is days."""
        if isinstance(self.settle_after, str) and (period := re.match(_PERIOD, self.settle_after)):
            return timedelta(**{f"{period[2]}s": int(period[1])})
        return timedelta(days=min(float(self.settle_after or 0), timedelta.max.days))

    def scoring_options(self, levels: tuple[float, ...] | None = None) -> ScoringOptions:
        """`levels` are the champion's, once it has been scored."""
        chosen = () if self.objective is None else (self.objective,)
        return ScoringOptions(
            objectives=with_sources((*chosen, *self.guard_objectives)),
            scale=self.scale,
            seed=self.seed,
            levels=levels,
            decision_losses=self.decision_losses,
            positive_class=self.positive_class,
            threshold=self.threshold,
            average=self.average,
            min_precision=self.min_precision,
            season=self.season,
        )
