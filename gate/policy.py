"""The rules that a task's challengers are judged by."""

import json
import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, FiniteFloat, ValidationInfo, field_validator

from scoring.options import Objective, Scale, ScoringOptions
from scoring.wire import Record

Margin = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _as_text(label: object) -> object:
    return json.dumps(label) if isinstance(label, int | float) else label


_PERIOD = r"^([0-9]{1,5}) *(second|minute|hour|day|week)s?$"


class Bounds(Record):
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None

    def breach(self, value: float) -> str | None:
        if self.min is not None and value < self.min:
            return f"under the least allowed, {self.min:g}"
        if self.max is not None and value > self.max:
            return f"over the most allowed, {self.max:g}"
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
    min_effect: Margin = Field(0.0, description="The least mean gain per row that may promote.")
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
    guard_objectives: dict[Objective, Margin] = Field(
        {}, description="Other objectives, each with the mean loss per row that is tolerated."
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
    seed: int = Field(0, ge=0, lt=2**63, description="Seeds the PIT, filters and resampling.")
    auto_promote: bool = Field(False, description="Promote a live trial's winner at once.")
    settle_after: Margin | Annotated[str, Field(pattern=_PERIOD)] | None = Field(
        None, description="The age below which a live step does not count, such as `2 weeks`."
    )
    alerts: Alerts | None = Field(None, description="Bounds on how the live champion does.")

    @field_validator("guard_slices", "guard_objectives", mode="before")
    @classmethod
    def _null_is_none(cls, value: object, info: ValidationInfo) -> object:
        return cls.model_fields[str(info.field_name)].default if value is None else value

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
            objectives=frozenset((*chosen, *self.guard_objectives)),
            scale=self.scale,
            seed=self.seed,
            levels=levels,
            decision_losses=self.decision_losses,
            positive_class=self.positive_class,
        )
