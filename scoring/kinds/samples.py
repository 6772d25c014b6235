"""Draws from each row's predictive distribution."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from scoring.arrays import FloatArray
from scoring.errors import RefusalError
from scoring.kinds import common
from scoring.kinds.base import ObservedRows, RowPredictions, common_size
from scoring.kinds.fields import Matrix
from scoring.options import Objective, ScoringOptions
from scoring.rules.blocks import in_blocks
from scoring.rules.ensemble import crps_of_sorted_errors, quantiles_of_sorted
from scoring.rules.logs import log_mean_exp, rescaled
from scoring.rules.pit import randomized_pit
from scoring.rules.quantiles import INTERVAL_LEVELS, weighted_interval_score
from scoring.trace import Scores


class Samples(RowPredictions):
    """An ensemble. It has a log score only through `log_density`."""

    kind: Literal["samples"] = "samples"
    draws: Matrix = Field(description="Rows x draws, with at least two draws.")
    log_density: Matrix | None = Field(
        None, description="Rows x M: the observation's log density under each of M parameter draws."
    )

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.draws.shape[1] < 2:
            raise RefusalError(
                "too_few_draws", "`draws` needs at least two draws per row; send one as a `point`."
            )
        common_size(self._columns)
        return self

    @property
    def _columns(self) -> dict[str, FloatArray]:
        extra = {} if self.log_density is None else {"log_density": self.log_density}
        return {"draws": self.draws, **extra}

    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        y = common.numeric_outcomes(observed, options.scale)
        common.check_values(self.draws, "draws", options.scale)
        target, levels = rescaled(y, options.scale), common.wis_levels(options)
        central, count = np.array(INTERVAL_LEVELS), self.draws.shape[1]

        def summarize(block: slice) -> FloatArray:
            draws, outcome = np.sort(self.draws[block], axis=1), y[block, None]
            below, through = (draws < outcome).mean(axis=1), (draws <= outcome).mean(axis=1)
            errors = rescaled(draws, options.scale) - target[block, None]
            marks = quantiles_of_sorted(errors, np.r_[central, levels])
            wis = weighted_interval_score(np.zeros(len(marks)), marks[:, 3:], levels)
            return np.column_stack(
                [
                    quantiles_of_sorted(draws, central),
                    marks[:, :3],
                    randomized_pit(below, through, observed.uniforms[block]),
                    errors.mean(axis=1) ** 2,
                    wis,
                    crps_of_sorted_errors(errors),
                ]
            )

        summary = in_blocks(summarize, len(y), count + len(levels))
        pit, squared, wis, crps = summary[:, 6:].T.copy()
        objectives: dict[Objective, FloatArray] = {"crps": crps, "squared_error": squared}
        objectives |= common.interval_objectives(np.zeros(len(y)), summary[:, 3:6])
        if levels.size:
            objectives["wis"] = wis
        if self.log_density is not None:
            common.check_logs(self.log_density, "log_density")
            objectives["log_score"] = log_mean_exp(self.log_density)
        interval = summary[:, :3].copy()
        return Scores(objectives, pit, interval, levels=tuple(levels.tolist()) or None, draws=count)
