"""A named family and its parameters."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from scoring.arrays import BoolArray, FloatArray, HashArray
from scoring.classes import ObservedClasses
from scoring.errors import RefusalError, refuse_rows
from scoring.families import FAMILIES
from scoring.families.base import WEIGHT, CountFamily
from scoring.families.predictive import Predictive
from scoring.families.summary import MAX_EVALUATIONS_PER_ROW, is_quick, log_score_and_pit, summarize
from scoring.kinds import common
from scoring.kinds.base import ObservedRows, RowPredictions, common_size, fingerprint
from scoring.kinds.fields import Parameter
from scoring.kinds.probabilities import class_forecast
from scoring.options import Objective, Scale, ScoringOptions
from scoring.rows import Index
from scoring.rules.blocks import in_blocks
from scoring.rules.logs import rescaled
from scoring.rules.quantiles import weighted_interval_score
from scoring.trace import Scores, Support

# Evaluations of a density that one fit's CRPS and quantiles may take. Each takes 15 to 50 ns.
MAX_EVALUATIONS = 1e10
# The same where the round is judged without them. Past it they are left out, not refused.
MAX_EVALUATIONS_UNASKED = 4e9
_CHEAP_OBJECTIVES = frozenset({"log_score", "calibration_error"})
# A normal has some mass below -1 whatever its mean; this much is overlooked on the log scale.
_MASS_OFF_LOG_SCALE = 0.001
_LARGEST_COUNT = 2.0**53


class Distribution(RowPredictions):
    """A parametric forecast. Rows x draws of a parameter make it a posterior predictive."""

    kind: Literal["distribution"] = "distribution"
    family: str = Field(json_schema_extra={"enum": list(FAMILIES)})
    params: dict[str, Parameter] = Field(
        description="Each a number, one per row, or rows x draws (components, for a mixture)."
    )

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.family not in FAMILIES:
            plain = ", ".join(name for name, family in FAMILIES.items() if not family.mixture)
            message = f"`family` must be one of {plain}, or one of them with `_mixture` added."
            raise RefusalError("unknown_family", message)
        family = FAMILIES[self.family]
        if set(self.params) != set(family.parameters):
            listed = ", ".join(f"`{name}`" for name in family.parameters)
            message = f"The `params` of the family `{self.family}` must be exactly {listed}"
            message += f", where {family.convention}." if family.convention else "."
            raise RefusalError("bad_parameter", message)
        common_size(self.params)
        widths = {values.shape[1] for values in self.params.values() if values.ndim == 2}
        if len(widths) > 1:
            raise RefusalError("bad_shape", "All matrices in `params` must be equally wide.")
        if family.mixture and self.params[WEIGHT].ndim < 2:
            raise RefusalError("bad_shape", f"A mixture's `{WEIGHT}` must be rows x components.")
        if widths == {1} and not family.mixture:
            message = "A matrix in `params` needs two or more draws per row; send one as a vector."
            raise RefusalError("too_few_draws", message)
        return self

    @property
    def _columns(self) -> dict[str, FloatArray]:
        return self.params

    @property
    def from_posterior(self) -> bool:
        drawn = any(values.ndim == 2 for values in self.params.values())
        return drawn and not FAMILIES[self.family].mixture

    def is_quick(self, scale: Scale) -> bool:
        if scale == "log" or any(values.ndim == 2 for values in self.params.values()):
            return False
        family = FAMILIES[self.family]
        return is_quick(family, tuple(self.params[name] for name in family.domains))

    def take(self, index: Index) -> Self:
        params = {
            name: cells[index] if cells.ndim else cells for name, cells in self.params.items()
        }
        return self.model_copy(update={"params": params})

    def fingerprints(self, size: int) -> HashArray:
        return fingerprint(f"{self.kind} {self.family}", self.params, size)

    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        scores = self._as_quantity(observed, options)
        y = common.numeric_outcomes(observed, options.scale)
        if self.family != "bernoulli" or y.max() > 1:
            return scores
        given = self.params["probability"]
        chance = given.mean(axis=1) if given.ndim == 2 else np.broadcast_to(given, len(y))
        both, seen = np.column_stack([1 - chance, chance]), y.astype(np.intp)
        own = class_forecast(both, ObservedClasses(("0", "1"), seen), observed.uniforms, options)
        return replace(
            scores,
            objectives={**own.objectives, **scores.objectives},
            details=own.details,
            classes=own.classes,
            actual=own.actual,
            class_scores=own.class_scores,
        )

    def _as_quantity(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        y = common.numeric_outcomes(observed, options.scale)
        predictive = self._predictive(len(y))
        counts = isinstance(predictive.family, CountFamily)
        if counts:
            problem = f"the count family `{self.family}`, but a `y` that is not 0, 1, 2, ...,"
            refuse_rows((y < 0) | (y != np.floor(y)) | (y > _LARGEST_COUNT), "bad_outcome", problem)
        elif options.scale == "log":
            _check_log_scale(predictive)
        support: Support = "mass" if counts else "density"
        levels, needed = common.wis_levels(options), options.objectives - _CHEAP_OBJECTIVES
        limit = MAX_EVALUATIONS if needed else MAX_EVALUATIONS_UNASKED
        summary = summarize(predictive, y, observed.uniforms, levels, options.scale, limit)
        if summary is None:
            if needed:
                raise _too_costly(min(needed), len(y), predictive.components)
            log_score, pit = log_score_and_pit(predictive, y, observed.uniforms)
            _check_scores(log_score, np.isnan(log_score + pit))
            return Scores({"log_score": log_score}, pit, support=support)
        _check_scores(summary.log_score, summary.broken)
        target = rescaled(y, options.scale)
        objectives: dict[Objective, FloatArray] = {
            "log_score": summary.log_score,
            "crps": summary.crps,
            "squared_error": summary.bias**2,
            **common.interval_objectives(target, rescaled(summary.interval, options.scale)),
        }
        if levels.size:
            quantiles = rescaled(summary.quantiles, options.scale)
            objectives["wis"] = weighted_interval_score(target, quantiles, levels)
        return Scores(
            objectives,
            summary.pit,
            summary.interval,
            support=support,
            levels=tuple(levels.tolist()) or None,
        )

    def _predictive(self, size: int) -> Predictive:
        family, columns = FAMILIES[self.family], []
        for name, domain in family.domains.items():
            given = self.params[name]
            values = given if given.ndim == 2 else np.broadcast_to(given, size)[:, None]
            common.check_values(values, name)
            problem = f"a `{name}` that is not {domain.words}"
            refuse_rows(~domain.holds(values), "bad_parameter", problem)
            columns.append(values)
        weights = self.params.get(WEIGHT)
        if weights is None:
            return Predictive(family, tuple(np.broadcast_arrays(*columns)))
        common.check_shares(weights, WEIGHT)
        params = tuple(np.broadcast_to(column, weights.shape) for column in columns)
        return Predictive(family, params, weights / weights.sum(axis=1, keepdims=True))


def _too_costly(objective: Objective, rows: int, components: int) -> RefusalError:
    return RefusalError(
        "too_costly",
        f"`{objective}` on {rows:,} rows x {components:,} draws or components would pass the limit "
        f"of {MAX_EVALUATIONS:,.0f} evaluations of a density, or of {MAX_EVALUATIONS_PER_ROW:,.0f} "
        "a row; thin the draws, send `samples` with `log_density`, or judge by `log_score`.",
    )


def _check_scores(log_score: FloatArray, broken: BoolArray) -> None:
    refuse_rows(log_score == np.inf, "not_finite", "a `y` at which its density is infinite")
    refuse_rows(broken, "bad_parameter", "parameters too extreme to score")


def _check_log_scale(predictive: Predictive) -> None:
    mass = in_blocks(
        lambda block: predictive[block].cdf(np.array([-1.0])), *predictive.params[0].shape
    )
    problem = (
        f"over {_MASS_OFF_LOG_SCALE:.1%} of its probability at or below -1, where `scale: log` "
        "is undefined (use a family of positive values, or `scale: natural`),"
    )
    refuse_rows(mass > _MASS_OFF_LOG_SCALE, "outside_log_scale", problem)
