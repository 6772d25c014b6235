"""Finds a fit's rows among the observed ones, and tells a failed join from late outcomes."""

import numpy as np
import pandas as pd

from scoring.arrays import BoolArray, HashArray, IntArray
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.rows import Rows, row_ids
from scoring.times import TimeArray

_EXAMPLES = 3


def places_by_value(rows: Rows, among: Rows) -> IntArray:
    """Where each row is among the others, or -1, however either spells the numbers in its keys."""
    places = among.positions_of(rows)
    if (places >= 0).all() or len(among) == np.count_nonzero(places >= 0):
        return places
    ours, theirs = _ids_by_value(rows), _ids_by_value(among)
    if ours is rows.ids and theirs is among.ids:
        return places
    index = pd.Index(theirs)
    if not (index.is_unique and pd.Index(ours).is_unique):
        return places
    return np.asarray(index.get_indexer(ours), dtype=np.intp)


def check_zones(rows: Rows, owner: str, observed: Rows, other: str = "the observations") -> None:
    """Read as UTC, local times would pair with the observations of another hour."""
    if {rows.zoned, observed.zoned} != {True, False} or all(map(_are_days, (rows, observed))):
        return
    has, lacks = (owner, other) if rows.zoned else (other, owner)
    raise RefusalError(
        "mixed_zones",
        f"The times of {has} have a zone, but those of {lacks} have none; name theirs with "
        "`--time-zone`, such as UTC or Europe/Berlin.",
    )


def check_join(rows: Rows, owner: str, dataset: Dataset, places: IntArray) -> None:
    """Refuse predictions with no observation beside observations with no prediction.

    Either alone is usual: outcomes come late, and a fit need not predict everything.
    """
    observed, stray = dataset.rows, places < 0
    if not stray.any() or stray.all():
        return
    missed = dataset.scored.copy()
    missed[places[~stray]] = False
    if rows.time is not None and observed.time is not None and missed.any():
        # The future has no outcomes yet, and the training rows have no predictions.
        stray &= _within(rows.time, observed.time[dataset.scored])
        missed &= _within(observed.time, rows.time)
        ours, theirs = _series(rows, observed), _series(observed, rows)
        stray, missed = (
            stray & ~_extra(ours, rows.time, stray, theirs, observed.time[missed]),
            missed & ~_extra(theirs, observed.time, missed, ours, rows.time[stray]),
        )
    if stray.any() and missed.any():
        raise RefusalError(
            "failed_join",
            f"{owner} predicts {stray.sum():,} rows that the observations lack, and lacks "
            f"{missed.sum():,} that they have; spell their times and keys alike. If these outcomes "
            "are only late, list their rows among the observations with an empty `y`.",
            [f"{row} in the fit" for row in rows.describe(stray)[:_EXAMPLES]]
            + [f"{row} in the observations" for row in observed.describe(missed)[:_EXAMPLES]],
        )


def check_sent(rows: Rows | None, owner: str, dataset: Dataset) -> None:
    """Both checks, for a fit that is known by the dataset's own columns."""
    if rows is not None and rows.identified and rows.columns_text == dataset.rows.columns_text:
        check_zones(rows, owner, dataset.rows)
        check_join(rows, owner, dataset, places_by_value(rows, dataset.rows))


def _ids_by_value(rows: Rows) -> HashArray:
    keys = {name: labels.by_value() for name, labels in rows.keys.items()}
    same = all(keys[name] is rows.keys[name] for name in keys)
    return rows.ids if same else row_ids(len(rows), rows.time, keys)


def _are_days(rows: Rows) -> bool:
    """At midnight UTC throughout, so that no other zone would pair them."""
    return rows.time is not None and bool((rows.time.astype("datetime64[D]") == rows.time).all())


def _within(times: TimeArray, span: TimeArray) -> BoolArray:
    return np.asarray((times >= span.min()) & (times <= span.max()))


def _series(rows: Rows, other: Rows) -> HashArray:
    keys = {name: labels.by_value() for name, labels in rows.keys.items() if name in other.keys}
    return row_ids(len(rows), None, keys)


def _extra(
    series: HashArray, time: TimeArray, left: BoolArray, known: HashArray, left_there: TimeArray
) -> BoolArray:
    """Rows of a series that the other table lacks, unless it may be there under another name.

    It may be if that table has rows left over at most of the series' times.
    """
    alone = left & ~pd.Index(series).isin(known)
    codes = pd.factorize(series[alone])[0]
    beside = np.bincount(codes, pd.Index(time[alone]).isin(left_there)) / np.bincount(codes)
    extra = np.zeros(len(series), dtype=np.bool_)
    extra[alone] = beside[codes] < 0.5
    return extra
