"""The parts of a trace that need not be kept, since its predictions give them again quickly."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from scoring.arrays import HashArray, IntArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import BadRowsError, RefusalError
from scoring.joining import join
from scoring.kinds.base import ObservedRows, RowPredictions
from scoring.options import Objective, ScoringOptions
from scoring.outcomes import Outcomes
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

    def scores(self) -> Scores:
        kept, size = self.kept, self.scored.size
        options = ScoringOptions(scale=kept.scale, levels=kept.levels, **kept.settings)
        # Only the PIT is random, and it was kept.
        observed = ObservedRows(size, self.y, np.broadcast_to(0.5, size))
        try:
            anew = self.scored.in_order().score(observed, options)
        except (BadRowsError, RefusalError):
            # The release that judged them may have taken predictions that this one does not.
            return kept
        objectives = {**anew.objectives, **kept.objectives}
        return replace(kept, objectives=objectives, interval=anew.interval)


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


def rescoring(
    trace: Trace, scored: ScoredPredictions, judged: Collection[Objective]
) -> Rescoring | None:
    """None for classes, whose checks read nearly every score."""
    scores = trace.scores
    if scores.classes or trace.y is None:
        return None
    # An objective with no vector of its own, such as `wape`, is made from the others.
    wanted = {*judged, "log_score"} if scores.objectives.keys() >= {*judged} else scores.objectives
    objectives = {name: values for name, values in scores.objectives.items() if name in wanted}
    return Rescoring(replace(scores, objectives=objectives, interval=None), scored, trace.y)
