"""Scored forecasts for some of a dataset's rows, and how they join into one trace."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from scoring.arrays import FloatArray, HashArray, IntArray
from scoring.dataset import Dataset
from scoring.errors import BadRowsError, RefusalError
from scoring.hashing import uniforms
from scoring.kinds.base import ObservedRows, RowPredictions
from scoring.options import ScoringOptions
from scoring.rows import Rows
from scoring.trace import Note, Scores

# Rows x draws are scored in blocks of about this many numbers.
BLOCK_CELLS = 1 << 18
_Key = TypeVar("_Key")


@dataclass(frozen=True, eq=False)
class Forecast:
    # The dataset's row behind each score; for a joint observation, that of one of its streams.
    source: IntArray
    y: FloatArray
    scores: Scores
    fingerprints: HashArray
    notes: tuple[Note, ...] = ()
    # The key column that joint observations span, and that their rows therefore lack.
    joint_over: str | None = None


def observations(dataset: Dataset) -> FloatArray:
    """Models refuse labels before they read any."""
    return cast(FloatArray, dataset.y)


def covariate(dataset: Dataset, name: str, source: IntArray) -> FloatArray:
    """A covariate's values on these rows, each of which must have one."""
    values = dataset.covariates[name][source]
    if (unusable := ~np.isfinite(values)).any():
        raise RefusalError(
            "not_finite",
            f"Covariate `{name}` is missing or infinite on rows that the model needs.",
            dataset.rows[source].describe(unusable),
        )
    return values


def without_key(rows: Rows, name: str | None) -> Rows:
    if name is None:
        return rows
    keys = {other: column for other, column in rows.keys.items() if other != name}
    return Rows.build(len(rows), rows.time, keys)


def score_rows(kind: RowPredictions, rows: Rows, y: FloatArray, options: ScoringOptions) -> Scores:
    try:
        return kind.score(ObservedRows(len(rows), y, uniforms(rows.ids, options.seed)), options)
    except BadRowsError as bad:
        message = (
            f"Its forecasts have {bad.problem} on some rows; check its parameters against the data."
        )
        raise RefusalError(bad.code, message, rows.describe(bad.at_fault)) from None


def scored(
    kind: RowPredictions, dataset: Dataset, source: IntArray, options: ScoringOptions
) -> Forecast:
    """Scores a forecast exactly as if the submitter had sent it."""
    y = observations(dataset)[source]
    scores = score_rows(kind, dataset.rows[source], y, options)
    return Forecast(source, y, scores, kind.fingerprints(len(source)))


def scoring_seconds(rows: int, draws: int) -> float:
    """A mixture's CRPS and quantiles are found numerically, which takes longer."""
    return 2e-3 + rows * (2e-6 if draws == 1 else 1e-5 * draws)


def blocks(rows: int, width: int) -> list[slice]:
    size = max(1, BLOCK_CELLS // width)
    return [slice(start, start + size) for start in range(0, rows, size)]


def gather(parts: Sequence[Forecast], dataset: Dataset) -> tuple[Rows, Forecast]:
    """All the parts as one, in canonical order, with the first note of each code."""
    source = np.concatenate([part.source for part in parts])
    by_position = np.argsort(source)
    rows = without_key(dataset.rows[source[by_position]], parts[0].joint_over)
    canonical = rows.canonical_order()
    order = by_position[canonical]
    return rows[canonical], Forecast(
        source[order],
        np.concatenate([part.y for part in parts])[order],
        stacked([part.scores for part in parts])[order],
        np.concatenate([part.fingerprints for part in parts])[order],
        tuple({note.code: note for part in parts[::-1] for note in part.notes}.values()),
        parts[0].joint_over,
    )


def stacked(parts: Sequence[Scores]) -> Scores:
    """The rows of each part, one after another."""

    def optional(pick: Callable[[Scores], NDArray[Any] | None]) -> NDArray[Any] | None:
        arrays = [array for part in parts if (array := pick(part)) is not None]
        return np.concatenate(arrays) if len(arrays) == len(parts) else None

    def by_name(columns: Sequence[Mapping[_Key, FloatArray]]) -> dict[_Key, FloatArray]:
        shared = [name for name in columns[0] if all(name in each for each in columns)]
        return {name: np.concatenate([each[name] for each in columns]) for name in shared}

    return replace(
        parts[0],
        objectives=by_name([part.objectives for part in parts]),
        pit=optional(lambda part: part.pit),
        interval=optional(lambda part: part.interval),
        replicates=optional(lambda part: part.replicates),
        actual=optional(lambda part: part.actual),
        class_scores=optional(lambda part: part.class_scores),
        details=by_name([part.details for part in parts]),
        streams={name: stacked([p.streams[name] for p in parts]) for name in parts[0].streams},
    )
