"""What an untimed batch's outline holds, and what that tells a later round without reading it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gate.reuse.outline import HashProbe, Outline
from scoring.arrays import IntArray
from scoring.dataset import Dataset
from scoring.outcomes import outcome_hashes
from scoring.rows import Rows

# A sampled row: its id, its outcome's hash and, unless that is a label, its value.
_SAMPLE = np.dtype([("id", "u8"), ("hash", "u8"), ("value", "f8")])
_SAMPLED, _SAMPLED_AMONG = 16, 4096
# Wider than what `outcomes_differ` allows.
_RELATIVE_TOLERANCE = 1e-6


def outline_of(rows: Rows, dataset: Dataset) -> Outline:
    """The ids of its `rows`, and a few outcomes: the first, and the first of each value."""
    first = _sample(dataset, np.flatnonzero(dataset.scored)[:_SAMPLED_AMONG])
    distinct = np.sort(np.unique(first["hash"], return_index=True)[1])[:_SAMPLED]
    sample = first[np.union1d(distinct, np.arange(len(first))[:_SAMPLED])]
    # Any two rounds have the first rows by position, so those ids would tell nothing.
    return Outline.of(rows.ids if rows.identified else rows.ids[:0], sample.tobytes())


@dataclass(frozen=True, eq=False)
class BatchScreen:
    """A round's scored `rows`, which have no times, and its `dataset`."""

    rows: Rows
    dataset: Dataset

    def may_share_rows(self, outlines: Sequence[Outline]) -> list[bool]:
        met = zip(outlines, self._probe.meets(outlines), strict=True)
        return [meets or not len(outline.halves) for outline, meets in met]

    def revised(self, samples: list[bytes]) -> list[bool]:
        """For the `rest` of each outline, whether it has another outcome on one of these rows."""
        theirs = np.frombuffer(b"".join(samples), _SAMPLE)
        owner = np.repeat(range(len(samples)), [len(each) // _SAMPLE.itemsize for each in samples])
        found = pd.Index(self.rows.ids).get_indexer(theirs["id"])
        theirs, owner = theirs[found >= 0], owner[found >= 0]
        ours = _sample(self.dataset, np.flatnonzero(self.dataset.scored)[found[found >= 0]])
        close = np.isclose(ours["value"], theirs["value"], _RELATIVE_TOLERANCE, 0)
        differ = (ours["hash"] != theirs["hash"]) & ~close
        return [count > 0 for count in np.bincount(owner[differ], minlength=len(samples)).tolist()]

    @cached_property
    def _probe(self) -> HashProbe:
        return HashProbe(self.rows.ids)


def _sample(dataset: Dataset, places: IntArray) -> NDArray[np.void]:
    sample, y = np.empty(len(places), _SAMPLE), dataset.y[places]
    sample["id"], sample["hash"] = dataset.rows.ids[places], outcome_hashes(y)
    sample["value"] = y if isinstance(y, np.ndarray) else np.nan
    return sample
