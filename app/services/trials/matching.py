"""Which outcome each prediction is of. A horizon or an origin is a key that outcomes lack."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from app.services.state import TaskState
from app.storage.manifests import Unpacker
from scoring.arrays import BoolArray, HashArray, IntArray
from scoring.classes import ObservedClasses
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.hashing import combine, hash_numbers
from scoring.labels import Labels
from scoring.matching import check_zones
from scoring.outcomes import Outcomes, outcomes_of
from scoring.rows import Rows
from scoring.stacking import stack_outcomes, stack_rows
from scoring.times import is_calendar


@dataclass(frozen=True, eq=False)
class StoredOutcomes:
    """Batches of outcomes, oldest first. A row comes again where it was revised."""

    rows: Rows
    y: Outcomes
    # The position of each row's batch.
    positions: IntArray

    @classmethod
    def of(cls, unpacker: Unpacker, records: Sequence[Any]) -> "StoredOutcomes":
        parts: list[Dataset] = [unpacker.unpack(record.manifest) for record in records]
        return cls(
            stack_rows([part.rows for part in parts]),
            stack_outcomes([part.y for part in parts]),
            np.repeat([record.position for record in records], [len(part.y) for part in parts]),
        )

    def at(self, places: IntArray) -> Outcomes:
        """As numbers, if text was only on other rows or has been revised."""
        y = self.y[places]
        if not isinstance(y, Labels):
            return y
        seen = ObservedClasses.of(y)
        numbers = outcomes_of(seen.names)
        is_text = isinstance(numbers, Labels) or not np.isfinite(numbers).all()
        return y if is_text else numbers[seen.actual]


def first_and_last(wanted: Rows, among: Rows) -> tuple[IntArray, IntArray]:
    """For each wanted row, the first and the last of the others that match it; or -1."""
    ours, theirs = shared_ids(wanted, among)
    codes, distinct = pd.factorize(theirs)
    places = np.arange(len(codes))
    first, last = np.full((2, len(distinct) + 1), -1)
    np.maximum.at(last, codes, places)
    first[:-1] = len(codes)
    np.minimum.at(first, codes, places)
    found = pd.Index(distinct).get_indexer(ours)
    return first[found], last[found]


def shared_ids(predicted: Rows, observed: Rows) -> tuple[HashArray, HashArray]:
    """Of the identifying columns that both have."""
    times = [rows.time for rows in (predicted, observed) if rows.time is not None]
    timed, keys = len(times) == 2, sorted(predicted.keys.keys() & observed.keys.keys())
    if not (timed or keys) or (timed and is_calendar(times[0]) != is_calendar(times[1])):
        raise RefusalError(
            "key_mismatch",
            f"The predictions know their rows by {predicted.columns_text}, but the outcomes by "
            f"{observed.columns_text}; give those columns the same names and kinds in both.",
            [f"{predicted[:1].names()[0]} is predicted", f"{observed[:1].names()[0]} is observed"],
        )

    def ids(rows: Rows) -> HashArray:
        hashes = np.zeros(len(rows), dtype=np.uint64)
        if timed and rows.time is not None:
            hashes = (
                rows.time.view(np.uint64) if is_calendar(rows.time) else hash_numbers(rows.time)
            )
        for key in keys:
            hashes = combine(hashes, rows.keys[key].hashes())
        return hashes

    return ids(predicted), ids(observed)


def check_joinable(predicted: Rows, observed: Rows) -> None:
    """Refuses columns that would give a prediction no outcome, several, or another hour's."""
    repeats: BoolArray = pd.Index(shared_ids(predicted[:1], observed)[1]).duplicated()
    if repeats.any():
        raise RefusalError(
            "duplicate_key",
            f"The predictions know their rows by {predicted.columns_text}, which fits several "
            f"outcomes, as those go by {observed.columns_text}; give both the same keys.",
            observed.describe(repeats),
        )
    check_zones(predicted, "the predictions", observed, "the outcomes")


def refuse_pinned(state: TaskState) -> None:
    """Whoever sends the feeds chooses the rows, which a pin is there to prevent."""
    if state.policy.dataset is not None:
        raise RefusalError(
            "dataset_pinned",
            f"The policy of '{state.task}' pins one dataset, so it runs no live trial; have an "
            "admin clear its `dataset`.",
        )


def check_identified(rows: Rows | None, owner: str, earlier: Rows | None) -> Rows:
    """A feed's rows are joined across batches, so each needs a name, and one form of it."""
    if rows is None or not rows.identified:
        raise RefusalError(
            "missing_key",
            f"{owner} need a `time` or a key such as an id, to be matched across batches.",
        )
    if rows.ambiguous:
        raise RefusalError(
            "duplicate_key",
            f"{owner} have one time more than once; remove the repeats, or add a key column.",
            rows.describe(pd.Index(rows.time).duplicated()),
        )
    if earlier is not None and rows.columns_text != earlier.columns_text:
        raise RefusalError(
            "key_mismatch",
            f"{owner} know their rows by {rows.columns_text}, but this task's earlier ones by "
            f"{earlier.columns_text}; send the same columns in every batch.",
            rows[:1].names(),
        )
    if earlier is not None:
        check_zones(rows, "this batch", earlier, "the earlier ones")
    return rows
