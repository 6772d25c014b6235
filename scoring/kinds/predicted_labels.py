"""Each row's predicted class."""

from typing import Annotated, Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, PlainSerializer, PlainValidator

from scoring.arrays import BoolArray, FloatArray, HashArray, IntArray
from scoring.classes import ObservedClasses, chosen_among, find, meaning
from scoring.errors import RefusalError, refuse_rows
from scoring.hashing import combine, hash_texts
from scoring.kinds import common
from scoring.kinds.base import ObservedRows, RowPredictions
from scoring.labels import Label, Labels
from scoring.options import ScoringOptions
from scoring.rows import Index
from scoring.trace import Scores


def _as_labels(values: Any) -> Labels:
    # `model_dump` takes a `Labels` apart.
    if isinstance(values, dict) and isinstance(values.get("codes"), np.ndarray):
        values = Labels(**values)
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if isinstance(values, list | tuple) and all(isinstance(v, Label | None) for v in values):
        values = Labels.of([value if value == value else None for value in values])
    if not isinstance(values, Labels):
        raise RefusalError("bad_shape", "`values` must be a list of classes, as text or numbers.")
    if not len(values):
        raise RefusalError("no_rows", "`values` is empty; it must be a list of classes.")
    return values


_LabelVector = Annotated[
    Labels,
    PlainValidator(_as_labels, json_schema_input_type=list[Label | None]),
    PlainSerializer(Labels.tolist, list[str | None], when_used="json"),
]


class PredictedLabels(RowPredictions):
    """A classifier's choices, with no probabilities."""

    kind: Literal["labels"] = "labels"
    values: _LabelVector = Field(description="One class per row, as text or a number.")

    @property
    def size(self) -> int:
        return len(self.values)

    def take(self, index: Index) -> Self:
        return self.model_copy(update={"values": self.values[index]})

    def missing(self, size: int) -> BoolArray:
        return self.values.missing

    def fingerprints(self, size: int) -> HashArray:
        meanings = [*map(meaning, self.values.names.to_pylist()), self.kind]
        hashes = hash_texts(pa.array(meanings, pa.large_string()))
        return combine(hashes[self.values.codes], hashes[-1:])

    def score(self, observed: ObservedRows, options: ScoringOptions) -> Scores:
        y = common.outcomes(observed)
        refuse_rows(self.values.missing, "not_finite", "no class in `values`")
        seen, said = ObservedClasses.of(y), ObservedClasses.of(self.values)
        places = find(said.names, seen.names)
        _check_spelling(said, seen, places)
        hits: FloatArray = (places[said.actual] == seen.actual).astype(np.float64)
        objectives = {"accuracy": hits, "brier": 2 * (1 - hits)}
        chosen, classes = chosen_among(said, places, len(seen.names)), seen.names
        if len(classes) == 1:
            # A few rows may show only one of the classes that it names.
            classes += tuple(name for name, at in zip(said.names, places, strict=True) if at < 0)
        return Scores(objectives, classes=classes, actual=seen.actual, chosen=chosen)


def _check_spelling(said: ObservedClasses, seen: ObservedClasses, places: IntArray) -> None:
    """A class may happen not to occur. One that is spelt another way would only seem wrong."""
    folded = {name.strip().casefold() for name in seen.names}
    misspelt = np.array([name.strip().casefold() in folded for name in said.names]) & (places < 0)
    unknown = places < 0
    # Many rows in a class that never occurs, while another is never named, mean another coding.
    unsaid = len(set(places[~unknown].tolist())) < len(seen.names)
    at_fault = unknown if unsaid and unknown[said.actual].mean() > 0.2 else misspelt
    if at_fault.any():
        first, other = said.names[np.argmax(at_fault)][:40], seen.names[0][:40]
        problem = f"a class, such as '{first}', that is not spelt like an observed one ('{other}')"
        refuse_rows(at_fault[said.actual], "unknown_class", problem)
