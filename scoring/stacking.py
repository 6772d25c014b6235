"""Puts batches of rows, outcomes or predictions one after another."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from scoring.kinds import Probabilities, Quantiles
from scoring.kinds.base import RowPredictions
from scoring.labels import Labels, label_text
from scoring.outcomes import Outcomes
from scoring.rows import Rows


def stack_labels(parts: Iterable[Labels]) -> Labels:
    return Labels.from_arrow(pa.chunked_array([part.to_arrow() for part in parts]))


def stack_outcomes(parts: Sequence[Outcomes]) -> Outcomes:
    """Classes that look like numbers were read as such where a batch had no others."""
    if not any(isinstance(part, Labels) for part in parts):
        return np.concatenate([np.asarray(part) for part in parts])
    return stack_labels(p if isinstance(p, Labels) else Labels.of(p.tolist()) for p in parts)


def stack_rows(parts: Sequence[Rows]) -> Rows:
    """Of the same identifying columns. A row may come more than once."""

    def attribute(part: Rows, name: str) -> Labels:
        return part.attributes.get(name) or Labels.of([None])[np.zeros(len(part), dtype=np.intp)]

    times = [part.time for part in parts if part.time is not None]
    names = sorted({name for part in parts for name in part.attributes})
    weights = [np.ones(len(part)) if part.weights is None else part.weights for part in parts]
    return Rows(
        np.concatenate([part.ids for part in parts]),
        np.concatenate(times) if times else None,
        {key: stack_labels(part.keys[key] for part in parts) for key in parts[0].keys},
        attributes={name: stack_labels(attribute(part, name) for part in parts) for name in names},
        weights=np.concatenate(weights) if any(p.weights is not None for p in parts) else None,
    )


def trimmed(rows: Rows) -> Rows:
    """Without the names that only the rest of their table had."""

    def of(column: Labels) -> Labels:
        used = np.unique(column.codes[~column.missing])
        codes = np.where(column.missing, -1, np.searchsorted(used, column.codes))
        return Labels(codes.astype(np.int32), column.names.take(used))

    keys, attributes = ({k: of(v) for k, v in c.items()} for c in (rows.keys, rows.attributes))
    return replace(rows, keys=keys, attributes=attributes)


def stack_predictions(parts: Sequence[RowPredictions], sizes: Sequence[int]) -> RowPredictions:
    """All must have one `form_of`."""
    ordered = list(map(_in_order, parts))
    return ordered[0].model_copy(
        update={
            name: _stacked([getattr(part, name) for part in ordered], sizes)
            for name in _row_fields(ordered[0])
        }
    )


def form_of(predictions: RowPredictions) -> str:
    """In words, all that is not of single rows: the kind, family, levels, classes or draws."""
    ordered = _in_order(predictions)
    by_row, words = _row_fields(ordered), []
    for name, value in ordered:
        if name in by_row or value is None:
            continue
        many = value if isinstance(value, np.ndarray | list) else [value]
        texts = (label_text(round(v, 6) if isinstance(v, float) else v) for v in many)
        words.append(f"{name} {' '.join(texts)}")
    return ", ".join(
        [*words, *(f"{n} columns of `{name}`" for name, n in _widths(ordered).items())]
    )


def values_per_row(predictions: RowPredictions) -> int:
    return sum(_widths(predictions).values()) or 1


def _row_fields(predictions: RowPredictions) -> list[str]:
    first = predictions.take(slice(1))
    return [name for name, value in predictions if getattr(first, name) is not value]


def _widths(predictions: RowPredictions) -> dict[str, int]:
    """Of its matrices."""
    columns: dict[str, Any] = {}
    for name in _row_fields(predictions):
        value = getattr(predictions, name)
        columns |= value if isinstance(value, dict) else {name: value}
    return {k: v.shape[1] for k, v in sorted(columns.items()) if getattr(v, "ndim", 1) == 2}


def _stacked(values: Sequence[Any], sizes: Sequence[int]) -> Any:
    if isinstance(values[0], dict):
        return {name: _stacked([each[name] for each in values], sizes) for name in values[0]}
    if isinstance(values[0], Labels):
        return stack_labels(values)
    pairs = zip(values, sizes, strict=True)
    return np.concatenate([each if each.ndim else np.full(size, each) for each, size in pairs])


def _in_order(predictions: RowPredictions) -> RowPredictions:
    """Batches may list the same levels or classes in another order."""
    if isinstance(predictions, Quantiles):
        order = np.argsort(predictions.levels)
        named: dict[str, Any] = {"levels": predictions.levels[order]}
    elif isinstance(predictions, Probabilities):
        order = np.argsort([label_text(label) for label in predictions.classes])
        named = {"classes": [predictions.classes[place] for place in order]}
    else:
        return predictions
    return predictions.model_copy(update={**named, "values": predictions.values[:, order]})
