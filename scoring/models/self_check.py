"""What a model scored where it was fitted, which the service must reproduce before it forecasts."""

from typing import Self, get_args

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from scoring.arrays import FloatArray, IntArray
from scoring.errors import RefusalError
from scoring.models.parameters import MAX_PARAMS, Name
from scoring.models.transforms import Transform, transformed
from scoring.wire import Record

# Fewer distinct values, as in a run of zeros, could be those of another stretch or series.
_FEWEST_DISTINCT = 4
# Both leave room for a dataset that was rounded on its way.
_Y_TOLERANCE, _SCORE_TOLERANCE = 1e-5, 0.01


class SelfCheck(Record):
    """The end of a fit's training series."""

    y: list[FiniteFloat] = Field(
        min_length=1, max_length=100, description="Its last observations, on the model's scale."
    )
    log_scores: list[FiniteFloat | None] = Field(
        max_length=100, description="The one-step log density of each, where it has one."
    )
    observations: int = Field(ge=1, description="In the whole series.")
    steps: int = Field(ge=1, description="From its first observation to its last, gaps included.")
    params: dict[Name, FiniteFloat] = Field(max_length=MAX_PARAMS)

    @model_validator(mode="after")
    def _has_a_score_for_each(self) -> Self:
        if len(self.y) != len(self.log_scores):
            raise ValueError("`y` and `log_scores` must be equally long")
        return self

    def locate(self, observed: FloatArray, transform: Transform | None) -> IntArray | None:
        """Its places among a series' observations; None if they were revised, or are others."""
        for scale in (transform, None, *get_args(Transform)):
            if (places := self._places(transformed(observed, scale))) is None:
                continue
            if scale != transform:
                remedy = f'with `"transform": "{scale}"`' if scale else "without `transform`"
                raise RefusalError(
                    "other_scale",
                    f"It was fitted to {scale or 'plain'} y, as its `self_check` shows; send it "
                    f"{remedy}.",
                )
            return places
        return None

    def check_steps(self, steps: IntArray) -> None:
        """`steps` numbers the series' observations, up to the last one of the check."""
        if len(steps) == self.observations and (span := steps[-1] - steps[0] + 1) != self.steps:
            remedy = (
                'set `"spacing": "rows"`, and leave out the rows that the fit did not have'
                if span > self.steps
                else "add the rows that the fit had as missing, with a null `y`"
            )
            raise RefusalError(
                "not_reproduced",
                f"Its training rows were {self.steps:,} steps to the fit, but are {span:,} in the "
                f"dataset; {remedy}.",
            )

    def check_scores(self, log_scores: FloatArray, observations: int) -> None:
        own = np.array(self.log_scores, dtype=np.float64)
        known = ~np.isnan(own)
        if np.allclose(log_scores[known], own[known], _SCORE_TOLERANCE, _SCORE_TOLERANCE):
            return
        remedy = (
            "send the same history and covariates that it was fitted to"
            if observations == self.observations
            else f"start the dataset at the fit's first row: it was fitted to "
            f"{self.observations:,} observations, where the dataset has {observations:,}"
        )
        raise RefusalError(
            "not_reproduced",
            f"Its last {known.sum()} training rows scored {own[known].sum():.6g} when it was "
            f"fitted, but score {log_scores[known].sum():.6g} on this dataset; {remedy}. To run it "
            "on other data all the same, leave out its `self_check`.",
        )

    def _places(self, observed: FloatArray) -> IntArray | None:
        size = len(self.y)
        if len(set(self.y)) < _FEWEST_DISTINCT or len(observed) < size:
            return None
        starts, tolerance = np.arange(len(observed) - size + 1), _Y_TOLERANCE * np.ptp(self.y)
        for lag, value in enumerate(self.y):
            starts = starts[np.abs(observed[starts + lag] - value) <= tolerance]
        if not starts.size:
            return None
        nearest = starts[np.abs(starts + size - self.observations).argmin()]
        return np.arange(nearest, nearest + size)
