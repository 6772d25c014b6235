"""The effect floor: is the gain large enough to be worth a change, or any loss small enough?"""

import math

import numpy as np
from scipy import special

from gate.checks.base import Finding, Objection, check
from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.reuse.accounting import Adjustment
from gate.wording import amount, counted, gain_text, per_row
from scoring.objectives import row_scores
from scoring.wire import Number, Record

_MOST_ROWS = 1e15


class EffectEvidence(Record):
    delta: Number
    min_effect: Number
    # Like `min_effect`, in the objective's units.
    margin: Number = 0.0
    passed: bool


@check("Effect floor")
def check_effect(pair: Pair, _: Adjustment) -> Finding:
    if pair.margin:
        return _within_margin(pair)
    delta, floor = pair.test.delta, pair.min_effect
    evidence = EffectEvidence(delta=delta, min_effect=floor, passed=pair.reaches_min_effect)
    relation = "reaches" if evidence.passed else "is under"
    message = f"The gain of {delta:.6g}{per_row(pair.objective)} {relation} `min_effect` {floor:g}"
    if evidence.passed:
        return Finding("passed", message, evidence)
    if not delta > 0:
        # The paired test has already said that there is no gain.
        return Finding("failed", message, evidence)
    gist = f"its gain of {gain_text(delta, pair.objective)} is under `min_effect`"
    remedy = "a larger gain is needed, or a lower floor in the policy"
    objection = Objection(ReasonCode.MIN_EFFECT, gist, remedy)
    return Finding("failed", message, evidence, objection)


def _within_margin(pair: Pair) -> Finding:
    """A loss that strikes few rows may not have struck these, and then no test sees its spread."""
    loss, weights = _typical_loss(pair), pair.plain_steps.weights
    rows = pair.timeline.rows if pair.timeline else len(pair.champion)
    # Kish's design effect: a few heavy rows are few chances for the loss to show.
    unevenness = 1.0 if weights is None else float(np.mean(weights**2))
    if_unseen = math.log(2 / pair.policy.alpha) * unevenness * loss / pair.margin
    needed = min(max(if_unseen, _rows_for_sparse_gains(pair, loss)), _MOST_ROWS)
    enough = rows >= needed
    delta = pair.superiority.test.delta
    passed = enough and pair.test.delta > 0
    evidence = EffectEvidence(delta=delta, min_effect=0, margin=pair.margin, passed=passed)
    message = f"The gain is {amount(delta)}, and `margin` allows a loss of {amount(pair.margin)}"
    if enough or not pair.test.delta > 0:
        return Finding("passed" if passed else "failed", message, evidence)
    message += (
        f", which losses of {amount(loss)} too rare to show in {counted(rows, 'row')} could exceed"
    )
    gist = "there are too few rows to show so small a margin"
    remedy = f"score {math.ceil(needed):,} rows or more, or widen the margin"
    return Finding("failed", message, evidence, Objection(ReasonCode.MARGIN_TOO_FINE, gist, remedy))


def _rows_for_sparse_gains(pair: Pair, size: float) -> float:
    """Rows like these that Tango's score test needs; 0 if the fits differ on most of them.

    A sample that is short of rare losses is short of their spread too, so the variance is taken
    where the loss would be just the margin.
    """
    assert pair.gains is not None
    gains = pair.gains.values / size
    differ = np.abs(pair.gains.values) > pair.gains.resolution
    won, lost = float(gains[gains > 0].sum()), -float(gains[gains < 0].sum())
    allowed = len(gains) * pair.margin / size
    lead = won - lost + allowed
    if not 0 < differ.mean() < 0.5 or not 0 < lead < math.inf:
        return 0
    excess = won + lost - 2 * allowed
    wins_at_margin = (excess + math.sqrt(excess**2 + 8 * won * allowed)) / 4
    critical = float(special.ndtri(pair.policy.alpha / 2))
    return len(gains) * (critical / lead) ** 2 * (2 * wins_at_margin + allowed)


def _typical_loss(pair: Pair) -> float:
    """The median size of the gains that are not zero, or else the range of the scores."""
    assert pair.gains is not None
    sizes, weights = np.abs(pair.gains.values), pair.plain_steps.weights
    differ = sizes > pair.gains.resolution
    if differ.any():
        return float(np.median(sizes[differ] / (1 if weights is None else weights[differ])))
    scores = row_scores(pair.champion, pair.objective)
    finite = scores[np.isfinite(scores)]
    # Two fits that got every row right show no scale. A miss costs 1 under `accuracy`.
    return (float(np.ptp(finite)) if finite.size else 0.0) or 1.0
