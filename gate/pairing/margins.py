"""What a margin allows, and how many rows it takes to show that a loss is within it."""

import math

import numpy as np
from scipy import special

from gate.pairing.slice_gains import own_scores, rows_by_slice
from gate.policy import Amount, Policy, share_of
from scoring.arrays import FloatArray, IntArray
from scoring.metrics import METRICS
from scoring.objectives import row_scores
from scoring.options import Objective
from scoring.trace import Trace
from scoring.weights import unit_weights, weighted_mean

# Gains that differ by less than this share of a typical score differ by rounding.
_ROUNDING = 1e-12


def in_units(
    amount: Amount, score: float, champion: Trace, objective: Objective, *, floor: bool = False
) -> float:
    """A margin, or with `floor` a least gain. A share of a `score` that is not finite is nothing.

    The log of a density has no zero: it moves with the outcome's units. So its share may also be
    one of the density itself, which is what reports show, and the stricter reading holds.
    """
    if not isinstance(amount, str):
        return amount
    share = share_of(amount)
    size = share * abs(score) if math.isfinite(score) else 0.0
    if objective == "log_score" and champion.scores.support == "density":
        return (max if floor else min)(size, math.log1p(share))
    return size


def allowance(
    amount: Amount, champion: Trace, objective: Objective, of_row: IntArray | None = None
) -> FloatArray:
    """Each row's weighted part of a margin. `of_row` numbers slices, which each have their own.

    A share of the champion's score is as uncertain as that score, so it is taken row by row.
    """
    weights = unit_weights(champion.rows)
    if not isinstance(amount, str):
        return amount * weights
    if of_row is None:
        scores, of_row = row_scores(champion, objective), np.zeros(len(champion), dtype=np.intp)
    else:
        scores = own_scores(champion, objective, of_row)
    means = np.bincount(of_row, scores * weights) / np.bincount(of_row, weights)
    shares = np.array(
        [(size := in_units(amount, mean, champion, objective)) and size / mean for mean in means]
    )[of_row]
    return np.asarray(shares * weights * np.where(shares != 0, scores, 0))


def win_needs_cases(objective: Objective, policy: Policy) -> bool:
    """Whether a significant gain needs `rows_needed` too, as a margin always does.

    A higher threshold wins on many other rows, and by luck may have lost none of a few cases.
    """
    return METRICS[objective].of_choices and policy.test in ("auto", "sequential")


def rows_needed(
    gains: FloatArray, lead: float, challenger: Trace, objective: Objective, alpha: float
) -> float:
    """How many rows like these show a positive `lead`: the weighted `gains`' mean plus the margin.

    A sample that is short of rare or large losses is short of their spread too, so a t-test passes
    it too easily. This is Tango's (1998) score test, whose variance is taken where the loss would
    be just the margin. The gains count as Poisson wins and losses of one size, which has their
    second and fourth moments.
    """
    weights = unit_weights(challenger.rows)
    gains = gains / weights
    if METRICS[objective].of_classes:
        noise = _of_classes(gains, weights, lead, challenger, objective)
    else:
        scores = row_scores(challenger, objective)
        noise = _of_rows(gains, weights, lead, scores[np.isfinite(scores)])
    return float(special.ndtri(alpha / 2)) ** 2 * len(gains) * noise


def _of_rows(gains: FloatArray, weights: FloatArray, lead: float, scores: FloatArray) -> float:
    rounding = _ROUNDING * float(np.median(np.abs(scores))) if scores.size else 0.0
    sizes = np.abs(gains)[np.abs(gains) > rounding]
    if np.ptp(gains) <= rounding:
        # Two fits that got every row right show no scale. A miss costs 1 under `accuracy`.
        spread = (float(np.ptp(scores)) if scores.size else 0.0) or 1.0
        return _noise(0 * gains, weights, lead, sizes[0] if sizes.size else spread)
    # A huge win, as where the champion blew up, is no sign of huge losses.
    capped = np.minimum(gains, max(-gains.min(), np.median(sizes) if sizes.size else 0))
    found = []
    for each in (gains, capped) if np.ptp(capped) > rounding else (gains,):
        if (rest := lead - float(np.mean((gains - each) * weights))) > 0:
            # Where the fits score alike on most rows, the wins and losses are the others.
            centre = 0 if 2 * len(sizes) < len(gains) else np.average(each, weights=weights)
            found.append(_noise(each - centre, weights, rest))
    return min(found)


def _of_classes(
    gains: FloatArray, weights: FloatArray, lead: float, fit: Trace, objective: Objective
) -> float:
    """The rows on which the fits differ may hold none of the rare class's, which cost far more.

    One more error costs the widest gap between the pseudo-values of a class's rows. A ranking
    loses a case by degrees; half an SD was found by simulation.
    """
    scores, whole = row_scores(fit, objective), METRICS[objective].of_choices or not gains.any()
    classes = sorted(filter(len, rows_by_slice(np.asarray(fit.scores.actual))), key=len)
    moves, costs = np.zeros(len(gains)), []
    for rows in classes:
        # Without the jackknife's factor, cases that are won and lost count as in McNemar's test.
        plain, centre = 1 - 1 / len(rows), (np.median if whole else np.mean)(gains[rows])
        moves[rows] = plain * (gains[rows] - centre)
        costs.append(plain * float(np.ptp(scores[rows]) if whole else scores[rows].std() / 2))
    if not costs[0] and (len(costs) <= 2 or not any(costs)):
        # No case was missed, so none shows the cost: it is at most a case's share of the metric.
        total = weighted_mean(scores, fit.rows) * len(scores) or 1.0
        costs.append(total / len(classes[0]) / max(len(classes) - 1, 1))
    return _noise(moves, weights, lead, max(costs))


def _noise(moves: FloatArray, weights: FloatArray, lead: float, least_size: float = 0.0) -> float:
    """1 / z^2 for the score test, whose wins and losses are at least of that size."""
    unit = max(float(np.abs(moves).max()), least_size)
    squares = (moves / unit) ** 2
    size = max(math.sqrt(squares @ squares / (squares.sum() or 1)), least_size / unit)
    # Kish's design effect: a few heavy rows are few chances for a loss to show.
    size *= float(np.mean(weights**2))
    counts = squares * (weights / size) ** 2
    won, lost = float(counts[moves > 0].sum()), float(counts[moves < 0].sum())
    lead = lead * len(moves) / (size * unit)
    allowed = lead - won + lost
    excess = won + lost - 2 * allowed
    # Of wins and losses together, at their likeliest when the losses are expected to lead so.
    return (won + lost + math.sqrt(max(excess * excess + 8 * won * allowed, 0))) / 2 / lead / lead
