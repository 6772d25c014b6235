"""A name still stands for the predictions that were deleted or pruned."""

import numpy as np
import pandas as pd

from app.errors import ConflictError
from app.services.rounds.fit import ResolvedFit
from app.storage import forgotten_batches
from app.storage.database import Transaction
from app.storage.row_marks import RowMarks, outcome_marks, prediction_marks
from scoring.arrays import BoolArray, IntArray
from scoring.hashing import digest
from scoring.trace import Trace


def check_forgotten_rows(
    tx: Transaction,
    task: str,
    fit: ResolvedFit,
    sent: Trace,
    checked: BoolArray,
    forecast: BoolArray,
    *,
    reigns: bool,
) -> None:
    """`checked` are the rows of its trace that stored batches have vouched for.

    `forecast` are those that a stored batch predicts at all, be it before their outcomes came.
    """
    if checked.all():
        return
    met, confirmed, marked = np.zeros_like(checked), checked.copy(), np.zeros_like(checked)
    awaited, as_awaited = np.zeros_like(checked), np.zeros_like(checked)
    ids = pd.Index(sent.rows.ids)
    for known, marks in forgotten_batches.near(tx, task, sent, in_sample=fit.candidate.in_sample):
        places = np.asarray(ids.get_indexer(marks.ids), dtype=np.intp)
        same = _same_rows(marks, places, sent)
        met[places[same]] = True
        marked[places[same]] |= marks.predictions is not None
        confirmed[places[same & _same_predictions(known, marks, places, sent)]] = True
        is_other_holdout = (places >= 0).any() and not same.any()
        if marks.awaited is not None and not is_other_holdout:
            at = np.asarray(ids.get_indexer(marks.awaited), dtype=np.intp)
            ours = prediction_marks(marks.awaited, sent.fingerprints[at], marks.salt)
            awaited[at[at >= 0]] = True
            as_awaited[at[(at >= 0) & (ours == marks.awaited_predictions)]] = True
    # A forecast may be updated until it is judged, so its marks count only where no others do.
    changed = awaited & ~as_awaited & ~met & ~forecast
    marked |= changed
    if (doubtful := (met | changed) & ~confirmed).any():
        where = "" if marked[doubtful].all() else " on all the rows of that round"
        otherwise = "only rows that it has not met" if reigns else "give this fit a new name"
        raise ConflictError(
            "fit_conflict",
            f"The predictions of '{sent.name}' for {doubtful.sum()} of these rows were deleted or "
            f"pruned, and their hashes do not confirm the ones sent; send the very same ones"
            f"{where}, to the last digit, or {otherwise}.",
            sent.rows.describe(doubtful),
        )


def _same_rows(marks: RowMarks, places: IntArray, sent: Trace) -> BoolArray:
    """Which of the batch's rows the round has too, by the rules of `Overlap`."""
    rows, shared = sent.rows, places >= 0
    none = np.zeros_like(shared)
    by_position = not rows.identified or rows.ambiguous
    if (by_position and not np.array_equal(rows.ids, marks.ids)) or not shared.any():
        return none
    ours = outcome_marks(marks.ids, None if sent.y is None else sent.y[places])
    if ours is None or marks.outcomes is None:
        return shared if ours is marks.outcomes else none
    revised = shared & (ours != marks.outcomes)
    if revised.any() and not (rows.timed and 2 * revised.sum() < shared.sum()):
        return none
    return np.asarray(shared & ~revised)


def _same_predictions(known: str, marks: RowMarks, places: IntArray, sent: Trace) -> BoolArray:
    """Without their marks, only the digest of them all can tell."""
    fingerprints = sent.fingerprints[places]
    if marks.predictions is None:
        return np.full(len(places), digest(marks.ids, fingerprints) == known)
    return np.asarray(prediction_marks(marks.ids, fingerprints, marks.salt) == marks.predictions)
