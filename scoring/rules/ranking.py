"""Precision-recall metrics of a ranking, as pseudo-values. `positive` marks the class sought."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scoring.arrays import BoolArray, FloatArray, IntArray
from scoring.rules.influence import around

# The bootstrap resamples random blocks of rows, so its cost hardly grows with their number.
_BLOCKS, _RESAMPLES, _THRESHOLDS = 256, 200, 400


@dataclass(frozen=True, eq=False)
class Curve:
    """What lies at or above each distinct score, from the highest down."""

    # Each row's score, numbered from the highest.
    rank: IntArray
    # By weight: of the positive rows, and of all.
    found: FloatArray
    flagged: FloatArray

    @classmethod
    def of(cls, scores: FloatArray, positive: BoolArray, weights: FloatArray) -> Self:
        order = np.argsort(-scores)
        ordered, rank = scores[order], np.empty(len(scores), dtype=np.intp)
        rank[order] = np.cumsum(np.r_[False, ordered[1:] != ordered[:-1]])
        found, flagged = (np.bincount(rank, w).cumsum() for w in (weights * positive, weights))
        return cls(rank, found, flagged)

    @property
    def precision(self) -> FloatArray:
        return np.asarray(self.found / np.maximum(self.flagged, 1e-300))

    @property
    def recall(self) -> FloatArray:
        return np.asarray(self.found / self.found[-1])


def average_precision(scores: FloatArray, positive: BoolArray, weights: FloatArray) -> FloatArray:
    """The mean over positive rows of the precision at their score, with the jackknife's spread."""
    curve = Curve.of(scores, positive, weights)
    precision, total = curve.precision, curve.found[-1]
    steps = np.diff(curve.found, prepend=0)
    value = float(steps @ precision / total)
    # The weight at or above each score once a typical row of it is left out.
    rest = curve.flagged * (1 - 1 / np.bincount(curve.rank).cumsum())
    lever = np.divide(1, rest, out=np.zeros(len(rest)), where=rest > 0)
    # A row moves the precision of every other positive row that scores no higher.
    raised, lowered = (
        np.cumsum((steps * lever * each)[::-1])[::-1][curve.rank]
        for each in (1 - precision, precision)
    )
    own = precision[curve.rank]
    others = np.where(total > weights * positive, total - weights * positive, np.inf)
    moved = np.where(
        positive, own - value + raised - weights * (lever[curve.rank] * (1 - own)), -lowered
    )
    return around(value, moved / others * weights.sum(), weights)


def recall_at_precision(
    scores: FloatArray, positive: BoolArray, weights: FloatArray, least: float
) -> FloatArray:
    """The highest recall of any threshold whose precision is at least `least`; 0 if none has.

    It moves in jumps, so the rows' influence is a difference quotient that only gives its shape.
    `resampled_recall_at_precision` gives its size.
    """
    curve = Curve.of(scores, positive, weights)
    surplus, recall = curve.found - least * curve.flagged, np.r_[curve.recall, 0]
    margins = positive - least

    def last_within(shortfall: float) -> int:
        reached = np.flatnonzero(surplus + shortfall >= -1e-12 * curve.flagged)
        return int(reached[-1]) if len(reached) else -1

    best = last_within(0)
    noise = max(float(np.linalg.norm((weights * margins)[curve.rank <= best])), weights.mean())
    cuts = [last_within(-noise), best, last_within(noise)]
    flagged = np.mean([curve.rank <= cut for cut in cuts], axis=0)
    slope = (recall[cuts[2]] - recall[cuts[0]]) / (2 * noise)
    direct = positive * (flagged - recall[cuts].mean()) / curve.found[-1]
    return around(recall[best], (direct + slope * margins * flagged) * weights.sum(), weights)


def resampled_recall_at_precision(
    scores: FloatArray, positive: BoolArray, weights: FloatArray, least: float
) -> FloatArray:
    """Bootstrap values. Fits on the same rows get the same resamples, so they are paired."""
    rng = np.random.default_rng(0)
    blocks = min(_BLOCKS, len(scores))
    block = rng.permutation(len(scores)) % blocks
    counts = rng.multinomial(blocks, np.full(blocks, 1 / blocks), _RESAMPLES).astype(np.float64)
    cuts = np.unique(scores[positive])
    cuts = cuts[:: -(-len(cuts) // _THRESHOLDS)]
    # The last column holds the rows below every cut.
    cell = block * (len(cuts) + 1) + len(cuts) - np.searchsorted(cuts, scores, side="right")
    found, flagged = (
        counts @ np.bincount(cell, w, blocks * (len(cuts) + 1)).reshape(blocks, -1).cumsum(axis=1)
        for w in (weights * positive, weights)
    )
    best = np.where(found >= (least - 1e-12) * flagged, found, 0).max(axis=1)
    return np.asarray(best / np.maximum(found[:, -1], 1e-300))
