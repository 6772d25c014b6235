"""Finds a round's time where no column is called `time` or `date`.

Left as a key, it would let rows that share a week's shock count as independent evidence.
"""

from collections.abc import Sequence
from dataclasses import replace

from app.readers.cells.roles import ORIGINS, loose
from app.readers.cells.table import INDEX, Table
from app.readers.join.keys import Side
from scoring.dataset import Dataset

_PERIODS = ("t", "step", "day", "week", "month", "year")


def unnamed_time(sides: Sequence[Side], dataset: Dataset | None) -> str | None:
    """A column that the rows go by in every table: one of dates, or of periods that rows share."""
    untimed = [side for side in sides if not side.table.time_columns]
    # An unnamed index of dates, as sktime's forecasts have, goes with a time of any name.
    indexed = [side for side in sides if side.table.time_columns == (INDEX,)]
    if not untimed or sides[0].table.options.keys or len(untimed + indexed) < len(sides):
        return None
    if dataset is not None and dataset.rows.time is None:
        return None
    first, *others = untimed
    keys = first.own_keys()
    if any(first.distinct({*first.spare} & {*s.spare}) == len(first.table) for s in indexed):
        return None
    found = [key for key in keys if first.table.holds_dates(key)]
    if not (found or indexed) and len(keys) > 1:
        found = [key for key in keys if loose(key) in _PERIODS]
        found = [key for key in found if first.table.content(key) == "integer"]
    if dataset is not None:
        # The day that a forecast was made is not the day of its observation.
        found = [key for key in found if key not in (*dataset.rows.keys, *ORIGINS)]
    elif len(found) > 1:
        found = [key for key in found if key in ORIGINS]
    if len(found) != 1 or any(found[0] not in side.spare and side.own_keys() for side in others):
        return None
    return found[0]


def with_time(table: Table, column: str) -> Table:
    return replace(table, options=table.options.model_copy(update={"time_column": column}))
