"""One fit's pointwise scores on one dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from scoring.arrays import FloatArray, HashArray, IntArray
from scoring.options import Objective, Scale
from scoring.outcomes import Outcomes
from scoring.rows import Index, Rows
from scoring.settings import MetricSettings
from scoring.times import Moment

Conditioning = Literal["in_sample", "hold_out_declared", "hold_out_tail", "prospective"]
Provenance = Literal["plug_in", "posterior"]
Support = Literal["density", "mass"]


@dataclass(frozen=True)
class Note:
    """Something about one fit that a reader of its verdict should know; it becomes a caveat."""

    code: str
    message: str


@dataclass(frozen=True, eq=False)
class Scores:
    """What predictions and observations give. Every array has one row per observation."""

    objectives: Mapping[Objective, FloatArray] = field(default_factory=dict)
    pit: FloatArray | None = None
    # rows x 3: the 5%, 50% and 95% quantiles on the natural scale. NaN where a kind has only some.
    interval: FloatArray | None = None
    # rows x R: each filter replicate's log score, for the Monte Carlo SE.
    replicates: FloatArray | None = None
    # Other vectors by name: `confidence` and `regret` for classifiers, `ess`, `pareto_k`.
    details: Mapping[str, FloatArray] = field(default_factory=dict)
    # The parts of a joint observation, each with its own `y` among its details; NaN if unobserved.
    streams: Mapping[str, "Scores"] = field(default_factory=dict)
    # Whether the log score is of a density or of a probability mass; None when nobody said.
    support: Support | None = None
    levels: tuple[float, ...] | None = None
    # The `scalar` kind: the objective's mean, and no vector.
    scalar: float | None = None
    # The number of draws behind an ensemble's PIT; None when the PIT is not an ensemble's.
    draws: int | None = None
    # What moves ready-made scores besides the model: `basis`, `particles` and `replicates`.
    derivation: Mapping[str, str | int] = field(default_factory=dict)
    # The stated Monte Carlo SE of the elpd over all the rows that were sent.
    mc_se: float | None = None
    # A classifier's classes. Of two in one column, the positive one comes last.
    classes: tuple[str, ...] = ()
    # Each row's observed class, numbered from 0; also given where numbers only may be classes.
    actual: IntArray | None = None
    # rows x classes, higher for a likelier class. With a PIT, they are probabilities.
    class_scores: FloatArray | None = None
    # Each row's predicted class, where `class_scores` is absent. It may be none of `classes`.
    chosen: IntArray | None = None
    # What the policy said when these were worked out: its scale, and its `MetricSettings`.
    scale: Scale = "natural"
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __getitem__(self, index: Index) -> "Scores":
        return replace(
            self,
            objectives={name: values[index] for name, values in self.objectives.items()},
            pit=None if self.pit is None else self.pit[index],
            interval=None if self.interval is None else self.interval[index],
            replicates=None if self.replicates is None else self.replicates[index],
            actual=None if self.actual is None else self.actual[index],
            class_scores=None if self.class_scores is None else self.class_scores[index],
            chosen=None if self.chosen is None else self.chosen[index],
            details={name: values[index] for name, values in self.details.items()},
            streams={name: stream[index] for name, stream in self.streams.items()},
        )


@dataclass(frozen=True, eq=False)
class Trace:
    """Scored rows only, in canonical order. A `scalar` fit with no dataset has no rows at all."""

    name: str
    kind: str
    rows: Rows
    # None when scores came ready-made, with no observations.
    y: Outcomes | None
    scores: Scores
    # One hash per row of the prediction itself, whatever the fit is called or the policy asks.
    fingerprints: HashArray
    conditioning: Conditioning = "hold_out_declared"
    provenance: Provenance = "plug_in"
    train_end: Moment | None = None
    n_params: int | None = None
    nonnested: bool = False
    elpd_pointwise: FloatArray | None = None
    # Rows that the fit predicted and that have no observation yet.
    unobserved: int = 0
    notes: tuple[Note, ...] = ()

    @property
    def settings(self) -> MetricSettings:
        return MetricSettings(**self.scores.settings)

    @cached_property
    def pseudo_values(self) -> dict[Objective, FloatArray]:
        """Those worked out so far. They hold for these rows only, so no copy inherits them."""
        return {}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Index) -> "Trace":
        return replace(
            self,
            rows=self.rows[index],
            y=None if self.y is None else self.y[index],
            scores=self.scores[index],
            fingerprints=self.fingerprints[index],
            elpd_pointwise=None if self.elpd_pointwise is None else self.elpd_pointwise[index],
        )
