"""The observed rows that fits are scored on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from scoring.arrays import BoolArray, FloatArray, HashArray, IntArray
from scoring.errors import RefusalError
from scoring.hashing import combine, digest, hash_numbers
from scoring.labels import Labels
from scoring.outcomes import Outcomes, outcome_hashes, unobserved
from scoring.rows import Rows
from scoring.times import Moment, check_comparable, moment_value


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows stay in the order given, since predictions without keys follow that order."""

    y: Outcomes
    rows: Rows
    covariates: Mapping[str, FloatArray] = field(default_factory=dict)
    holdout_after: Moment | None = None
    # Training rows that cannot stand before these, as those of a backtest with many origins.
    history: "Dataset | None" = None

    def __post_init__(self) -> None:
        size, weights = len(self.rows), self.rows.weights
        for name, column in [("y", self.y), ("weight", weights), *self.covariates.items()]:
            if column is not None and len(column) != size:
                message = f"The dataset has {size} rows but {len(column)} values of `{name}`."
                raise RefusalError("length_mismatch", message)
        if not isinstance(self.y, Labels) and np.isinf(self.y).any():
            at_fault = self.rows.describe(np.isinf(self.y))
            raise RefusalError("not_finite", "The dataset has an infinite `y`.", at_fault)
        if unobserved(self.y).all():
            raise RefusalError("no_rows", "The dataset has no observed row to score.")
        if not self.scored.any():
            raise RefusalError("no_rows", "The dataset has no observed row after `holdout_after`.")
        self.rows.check_weights("The dataset", self.scored)

    @cached_property
    def held_out(self) -> BoolArray:
        if self.holdout_after is None:
            return np.ones(len(self.rows), dtype=np.bool_)
        if self.rows.time is None:
            raise RefusalError("bad_time", "`holdout_after` needs a dataset with a `time`.")
        check_comparable(self.rows.time, self.holdout_after, "holdout_after")
        return np.asarray(self.rows.time > self.holdout_after)

    @cached_property
    def scored(self) -> BoolArray:
        return self.held_out & ~unobserved(self.y)

    @property
    def scored_rows(self) -> Rows:
        return self.rows if self.scored.all() else self.rows[self.scored]

    @cached_property
    def order(self) -> IntArray:
        return self.rows.canonical_order()

    @cached_property
    def digest(self) -> str:
        """Of the values alone: the same for any spelling of them, and any order of keyed rows."""
        cut = None if self.holdout_after is None else str(moment_value(self.holdout_after))
        columns = *sorted(self.covariates), *sorted(self.rows.attributes)
        history = [self.history.digest] if self.history else []
        return digest(self._row_hashes[self.order], cut, *columns, *history)

    def matches(self, stored_digest: str) -> bool:
        """Whether it is that dataset, or only adds attributes or weights to one that had none."""
        if self.digest == stored_digest:
            return True
        plain = replace(self.rows, attributes={}, weights=None)
        return replace(self, rows=plain).digest == stored_digest

    @cached_property
    def ordered_digest(self) -> str:
        """Also of the rows' order, which predictions without keys rely on."""
        in_order = bool((self.order[1:] > self.order[:-1]).all())
        return self.digest if in_order else digest(self.digest, self.order)

    @property
    def _row_hashes(self) -> HashArray:
        hashes = combine(self.rows.ids, outcome_hashes(self.y))
        for name in sorted(self.covariates):
            hashes = combine(hashes, hash_numbers(self.covariates[name]))
        for name in sorted(self.rows.attributes):
            hashes = combine(hashes, self.rows.attributes[name].hashes())
        weights = self.rows.weights
        return hashes if weights is None else combine(hashes, hash_numbers(weights))
