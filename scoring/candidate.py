"""A fit as it enters a round: its predictions, and what its submitter says about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from scoring.arrays import FloatArray
from scoring.errors import RefusalError
from scoring.kinds.base import RowPredictions
from scoring.models.base import Model
from scoring.outcomes import Outcomes
from scoring.rows import Rows
from scoring.times import Moment
from scoring.trace import Note, Provenance


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    predictions: RowPredictions | Model
    # The fit's own times and keys, joined to the dataset's. Without them it follows the dataset.
    rows: Rows | None = None
    # The fit's own copy of the observations, which must agree with the dataset's.
    y: Outcomes | None = None
    in_sample: bool = False
    provenance: Provenance | None = None
    train_end: Moment | None = None
    # The end of the training window of a seal that the service has verified. Never a user's word.
    sealed_through: Moment | None = None
    n_params: int | None = None
    nonnested: bool = False
    elpd_pointwise: FloatArray | None = None
    # Vectors that a file carried beside its scores, such as `pareto_k` or `ess`.
    details: Mapping[str, FloatArray] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()

    def checked_size(self) -> int | None:
        """The length that its parts must share; None if it fits any number of rows."""
        columns = {
            "rows": self.rows,
            "y": self.y,
            "elpd_pointwise": self.elpd_pointwise,
            **self.details,
        }
        sizes = {name: len(column) for name, column in columns.items() if column is not None}
        if self.predictions.size is not None:
            sizes = {"predictions": self.predictions.size, **sizes}
        if len(set(sizes.values())) > 1:
            lengths = ", ".join(f"`{name}` {size}" for name, size in sizes.items())
            raise RefusalError(
                "length_mismatch", f"Fit '{self.name}' has parts of unequal length: {lengths}."
            )
        if 0 in sizes.values():
            raise RefusalError("no_rows", f"Fit '{self.name}' has no rows.")
        return next(iter(sizes.values()), None)

    def given_on(self, rows: Rows) -> "Candidate":
        """With these as its own rows, less those that hold a null in place of a prediction."""
        predictions = self.predictions
        if not isinstance(predictions, RowPredictions) or predictions.size != len(rows):
            return replace(self, rows=rows)
        if not (missing := predictions.missing(len(rows))).any():
            return replace(self, rows=rows)
        given, elpd = np.flatnonzero(~missing), self.elpd_pointwise
        return replace(
            self,
            predictions=predictions.take(given),
            rows=rows[given],
            y=None if self.y is None else self.y[given],
            elpd_pointwise=None if elpd is None else elpd[given],
            details={name: values[given] for name, values in self.details.items()},
        )
