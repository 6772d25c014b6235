"""Which of a column's times say what zone they are in, and what the others then mean."""

import numpy as np
import pyarrow as pa

from app.readers.cells.column import HEAD, Column, matches
from scoring.arrays import BoolArray
from scoring.times import ZONED, TimeArray, from_zone, is_calendar


def has_zone(column: Column) -> BoolArray:
    size = len(column.values)
    if pa.types.is_timestamp(column.values.type):
        return np.full(size, column.values.type.tz is not None)
    if not column.is_text or not matches(column.values[:HEAD].cast(pa.string()), r":|\dT\d").any():
        return np.zeros(size, dtype=np.bool_)
    texts, codes = column.distinct()
    return matches(texts, ZONED)[codes]


def in_utc(column: Column, times: TimeArray, zoned: BoolArray, zone: str | None) -> TimeArray:
    """`times` were read as if those with no zone were in UTC."""
    if zoned.all() or not is_calendar(times) or (zone is None and not zoned.any()):
        return times
    if zone is None:
        problem = "has times with a zone and times with none; name theirs with `--time-zone`"
        raise column.refusal("mixed_zones", problem, ~zoned)
    instants = np.where(zoned, times, from_zone(times, zone))
    if (unclear := np.isnat(instants) & ~np.isnat(times)).any():
        problem = (
            f"has times that the clocks of {zone} skip or show twice; "
            "write the times with their offsets, or leave these out"
        )
        raise column.refusal("bad_time", problem, unclear)
    return instants
