"""Pairs a fit's rows with the observations: by time and keys, or by position where it has none."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scoring.arrays import IntArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.matching import places_by_value
from scoring.outcomes import Outcomes, outcomes_differ, unobserved
from scoring.rows import Rows


@dataclass(frozen=True, eq=False)
class Joined:
    """The rows to score, in canonical order."""

    rows: Rows
    y: Outcomes | None
    # Where each of them is among the fit's own rows.
    source: IntArray
    unobserved: int

    @cached_property
    def in_order(self) -> bool:
        """Whether they are the fit's first rows, as it gave them."""
        return np.array_equal(self.source, np.arange(len(self.rows)))


def join(candidate: Candidate, dataset: Dataset | None) -> Joined:
    size = candidate.checked_size()
    if dataset is None:
        rows = candidate.rows or Rows.build(size or 0)
        if candidate.y is None:
            rows.check_weights(f"Fit '{candidate.name}'")
            order = rows.canonical_order()
            return Joined(rows[order], None, order, unobserved=0)
        dataset = Dataset(candidate.y, rows)
    source = _source_rows(candidate, size, dataset)
    predicted = source >= 0
    if candidate.y is not None:
        _check_same_outcomes(candidate, candidate.y[source[predicted]], dataset, source)
    kept = dataset.order[(predicted & dataset.scored)[dataset.order]]
    if not kept.size:
        raise RefusalError(
            "no_rows",
            f"Fit '{candidate.name}' predicts none of the observed rows; "
            "check that its times and keys are spelled as the observations' are.",
            _first_of_each(candidate.rows, dataset.rows),
        )
    waiting = np.count_nonzero(predicted & dataset.held_out & unobserved(dataset.y))
    unknown = (size or len(source)) - np.count_nonzero(predicted)
    # Where every row is scored in the order given, all traces share the dataset's arrays.
    if len(kept) == len(source) and (kept[1:] > kept[:-1]).all():
        rows, y = dataset.rows, dataset.y
    else:
        rows, y, source = dataset.rows[kept], dataset.y[kept], source[kept]
    return Joined(_described(rows, candidate.rows, source), y, source, int(waiting + unknown))


def _described(rows: Rows, own: Rows | None, source: IntArray) -> Rows:
    """With the fit's own attributes. Only the dataset says how much a row counts."""
    if own is None or own.attributes.keys() <= rows.columns.keys():
        return rows
    return rows.described_as(replace(own, weights=None)[source])


def _source_rows(candidate: Candidate, size: int | None, dataset: Dataset) -> IntArray:
    """For each row of the dataset, the fit's row that predicts it, or -1."""
    own = candidate.rows
    if own is None or own is dataset.rows or not own.identified:
        return _by_position(candidate.name, size, dataset)
    if own.columns_text != dataset.rows.columns_text:
        raise RefusalError(
            "key_mismatch",
            f"Fit '{candidate.name}' knows its rows by {own.columns_text}, "
            f"but the observations by {dataset.rows.columns_text}; give both the same columns.",
        )
    for owner, rows in ((f"Fit '{candidate.name}'", own), ("The dataset", dataset.rows)):
        if rows.ambiguous and rows.time is not None:
            times, counts = np.unique(rows.time, return_counts=True)
            raise RefusalError(
                "duplicate_key",
                f"{owner} has several rows for one time; add a key column that tells them apart.",
                rows.describe(np.isin(rows.time, times[counts > 1])),
            )
    return places_by_value(dataset.rows, own)


def _by_position(name: str, size: int | None, dataset: Dataset) -> IntArray:
    total, held_out = len(dataset.rows), int(dataset.held_out.sum())
    if size in (None, total):
        return np.arange(total)
    if size == held_out:
        return np.where(dataset.held_out, np.cumsum(dataset.held_out) - 1, -1)
    part = f", {held_out} of them after `holdout_after`" if held_out < total else ""
    raise RefusalError(
        "length_mismatch",
        f"Fit '{name}' has {size} rows, but the dataset has {total}{part}; "
        "send one prediction per row, or give the fit its own times and keys.",
    )


def _check_same_outcomes(
    candidate: Candidate, own: Outcomes, dataset: Dataset, source: IntArray
) -> None:
    differ = outcomes_differ(own, dataset.y[source >= 0])
    if differ.any():
        raise RefusalError(
            "observations_differ",
            f"Fit '{candidate.name}' has other observed values than the round on {differ.sum()} of "
            f"{differ.size} rows; every fit must predict the same outcome on the same scale.",
            dataset.rows[source >= 0].describe(differ),
        )


def _first_of_each(own: Rows | None, observed: Rows) -> list[str]:
    tables = {"the fit": own, "the observations": observed}
    return [f"{rows[:1].names()[0]} in {owner}" for owner, rows in tables.items() if rows]
