"""Scores that the submitter computed."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from scoring.arrays import BoolArray, FloatArray
from scoring.errors import RefusalError, refuse_rows
from scoring.kinds import common
from scoring.kinds.base import ObservedRows, RowPredictions, common_size
from scoring.kinds.fields import Matrix, Vector
from scoring.options import Objective, Scale, ScoringOptions
from scoring.rows import Index
from scoring.rules.logs import log_mean_exp
from scoring.trace import Scores, Support
from scoring.wire import Number, Omittable, Record

_SCORES = ("log_score", "crps", "pit", "loss", "score", "log_score_replicates")
# A CRPS or a PIT that was summed elsewhere may overshoot its range by rounding.
_ROUNDING = 1e-9


class StreamScores(Record):
    """One part of a joint observation, with null on the rows where it was not observed."""

    y: Vector | None = None
    log_score: Vector | None = None
    crps: Vector | None = None
    pit: Vector | None = None


class Derivation(Record):
    """How a simulator's scores were found. Fits that differ in it cannot be compared."""

    basis: str = Field("filtered", max_length=100, description="A particle filter, or what else.")
    particles: int | None = Field(None, ge=1)
    replicates: int | None = Field(None, ge=1)


class GivenScores(RowPredictions):
    """Ready-made pointwise scores. They need no observations."""

    kind: Literal["scores"] = "scores"
    log_score: Vector | None = Field(None, description="Log predictive density; higher is better.")
    crps: Vector | None = Field(None, description="On the natural scale; lower is better.")
    pit: Vector | None = Field(None, description="Between 0 and 1; randomized for counts.")
    loss: Vector | None = Field(None, description="Your own; lower is better.")
    own_score: Omittable[Vector] = Field(None, alias="score", description="Higher is better.")
    log_score_replicates: Matrix | None = Field(
        None, description="Rows x filter replicates, in place of `log_score`."
    )
    support: Support | None = Field(None, description="What the log score is the log of.")
    interval: Matrix | None = Field(None, description="Rows x 3: the 5%, 50% and 95% quantiles.")
    streams: dict[str, StreamScores] = Field({}, description="Scores of each observed stream.")
    derivation: Omittable[Derivation] = None
    mc_se: Omittable[Number] = Field(None, description="The Monte Carlo SE of the elpd.")

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.own_score is None and not _arrays(self).keys() & _SCORES:
            listed = ", ".join(f"`{name}`" for name in _SCORES)
            raise RefusalError("no_scores", f"`scores` needs at least one of {listed}.")
        if self.log_score is not None and self.log_score_replicates is not None:
            message = "Send `log_score` or `log_score_replicates`, not both."
            raise RefusalError("conflicting_scores", message)
        if self.interval is not None and self.interval.shape[1] != 3:
            message = "Each row of `interval` must hold the 5%, 50% and 95% quantiles."
            raise RefusalError("bad_shape", message)
        if self.mc_se is not None and not self.mc_se >= 0:
            raise RefusalError("bad_score", "`mc_se` must be 0 or more.")
        common_size(self._columns)
        return self

    @property
    def _columns(self) -> dict[str, FloatArray]:
        columns = _arrays(self)
        for name, stream in self.streams.items():
            columns |= {f"streams.{name}.{key}": cells for key, cells in _arrays(stream).items()}
        return columns

    def missing(self, size: int) -> BoolArray:
        """A stream or an interval may have nulls on a row that is scored."""
        bare = self.model_copy(update={"streams": {}, "interval": None})
        return RowPredictions.missing(bare, size)

    def take(self, index: Index) -> Self:
        streams = {
            name: stream.model_copy(update=_arrays(stream, index))
            for name, stream in self.streams.items()
        }
        return self.model_copy(update={**_arrays(self, index), "streams": streams})

    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        self._check_values()
        objectives = _objectives(self, options.scale)
        if self.log_score_replicates is not None:
            objectives["log_score"] = log_mean_exp(self.log_score_replicates)
        if self.loss is not None:
            objectives["loss"] = self.loss
        if self.own_score is not None:
            objectives["score"] = self.own_score
        by_default = not options.objectives and "log_score" not in objectives
        needs_crps = "crps" in options.objectives or by_default
        if self.crps is not None and options.scale == "log" and needs_crps:
            raise RefusalError(
                "outside_log_scale",
                "A ready-made `crps` cannot be moved to `scale: log`; send the predictions "
                "themselves, or use `scale: natural`.",
            )
        streams = {
            name: Scores(
                _objectives(stream, options.scale),
                None if stream.pit is None else np.clip(stream.pit, 0, 1),
                details={} if stream.y is None else {"y": stream.y},
            )
            for name, stream in self.streams.items()
        }
        return Scores(
            objectives,
            None if self.pit is None else np.clip(self.pit, 0, 1),
            self.interval,
            self.log_score_replicates,
            streams=streams,
            support=self.support,
            derivation=self.derivation.model_dump(exclude_none=True) if self.derivation else {},
            mc_se=self.mc_se,
        )

    def _check_values(self) -> None:
        for name, values in _arrays(self).items():
            if name.startswith("log_score"):
                common.check_logs(values, name)
            elif name != "interval":
                common.check_values(values, name.removeprefix("own_"))
        if self.crps is not None:
            problem = "a negative `crps` (lower is better, and 0 is perfect)"
            refuse_rows(self.crps < -_ROUNDING, "bad_score", problem)
        for pit in (self.pit, *(stream.pit for stream in self.streams.values())):
            if pit is not None:
                outside = np.abs(pit - 0.5) > 0.5 + _ROUNDING
                refuse_rows(outside, "bad_score", "a `pit` outside [0, 1]")


def _arrays(record: Record, index: Index = slice(None)) -> dict[str, FloatArray]:
    return {name: value[index] for name, value in record if isinstance(value, np.ndarray)}


def _objectives(given: GivenScores | StreamScores, scale: Scale) -> dict[Objective, FloatArray]:
    found: dict[Objective, FloatArray] = {}
    if given.log_score is not None:
        found["log_score"] = given.log_score
    # On the log scale it would meet other fits' CRPS of log1p, which is another quantity.
    if given.crps is not None and scale == "natural":
        found["crps"] = given.crps
    return found
