"""The parts of a trace that need not be kept, since its predictions give them again quickly."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoring.arrays import FloatArray, HashArray, IntArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import BadRowsError, RefusalError
from scoring.hashing import uniforms
from scoring.joining import join
from scoring.kinds.base import ObservedRows, RowPredictions
from scoring.options import ScoringOptions
from scoring.outcomes import Outcomes
from scoring.rows import Rows
from scoring.trace import Scores, Trace


@dataclass(frozen=True, eq=False)
class ScoredPredictions:
    """A fit's predictions, and which of them a trace has."""

    predictions: RowPredictions
    size: int
    # Where each row of the trace is among the predictions. None if they are the first, in order.
    source: IntArray | None

    def in_order(self) -> RowPredictions:
        return self.predictions.take(slice(self.size) if self.source is None else self.source)

    def fingerprints(self) -> HashArray:
        return self.in_order().fingerprints(self.size)


@dataclass(frozen=True, eq=False)
class Rescoring:
    """The scores that a verdict rests on, and what gives the others."""

    kept: Scores
    scored: ScoredPredictions
    y: Outcomes
    # These randomize the PIT of counts.
    rows: Rows | None = None
    seed: int = 0

    def scores(self) -> Scores:
        kept, size = self.kept, self.scored.size
        options = ScoringOptions(scale=kept.scale, levels=kept.levels, **kept.settings)
        draws = (
            np.broadcast_to(0.5, size) if self.rows is None else uniforms(self.rows.ids, self.seed)
        )
        observed = ObservedRows(size, self.y, draws)
        try:
            anew = self.scored.in_order().score(observed, options)
        except (BadRowsError, RefusalError):
            # The release that judged them may have taken predictions that this one does not.
            return replace(kept, pit=_refined(kept.pit, None))
        objectives = {**anew.objectives, **kept.objectives}
        return replace(
            kept, objectives=objectives, pit=_refined(kept.pit, anew.pit), interval=anew.interval
        )


def _refined(kept: FloatArray | None, anew: FloatArray | None) -> FloatArray | None:
    """What was kept, with the further digits of each new value that rounds to it."""
    if kept is None or anew is None:
        return None if kept is None else kept.astype(np.float64)
    return np.where(anew.astype(kept.dtype) == kept, anew, kept)


def scored_predictions(
    trace: Trace, candidate: Candidate, dataset: Dataset | None
) -> ScoredPredictions | None:
    """None where it would take long to score them again."""
    predictions = candidate.predictions
    if not isinstance(predictions, RowPredictions) or not predictions.is_quick(trace.scores.scale):
        return None
    # A stored trace may be of a release that paired the rows otherwise.
    try:
        joined = join(candidate, dataset)
    except RefusalError:
        return None
    if not np.array_equal(joined.rows.ids, trace.rows.ids):
        return None
    return ScoredPredictions(predictions, len(trace), None if joined.in_order else joined.source)


def rescoring(trace: Trace, scored: ScoredPredictions, options: ScoringOptions) -> Rescoring | None:
    """None for classes, whose checks read nearly every score."""
    scores, judged = trace.scores, options.objectives
    if scores.classes or trace.y is None:
        return None
    # An objective with no vector of its own, such as `wape`, is made from the others.
    wanted = {*judged, "log_score"} if scores.objectives.keys() >= {*judged} else scores.objectives
    objectives = {name: values for name, values in scores.objectives.items() if name in wanted}
    # The checks only sort the PIT into bins, so seven digits hold a verdict in half the room.
    pit: Any = None if scores.pit is None else scores.pit.astype(np.float32)
    kept = replace(scores, objectives=objectives, pit=pit, interval=None)
    rows = trace.rows if scores.support == "mass" else None
    return Rescoring(kept, scored, trace.y, rows, options.seed)
