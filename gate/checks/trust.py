"""Could a fault in the scores themselves explain the win?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gate.checks.base import Finding, Objection, Remark, check
from gate.codes import CaveatCode, ReasonCode
from gate.pairing.bare_choices import UnprovenChoices, unproven_choices
from gate.pairing.pair import Pair
from gate.pairing.significance import shifted_test
from gate.reuse.accounting import Adjustment
from gate.wording import amount, counted, p_text
from scoring.arrays import BoolArray
from scoring.objectives import row_scores
from scoring.trace import Trace
from scoring.weights import relative_weights, weighted
from scoring.wire import Number, Record

_PARETO_K_LIMIT = 0.7


@dataclass(frozen=True)
class _Doubt:
    """What a note says of the scores of its fit."""

    too_good: bool
    too_poor: bool
    log_score_only: bool
    remedy: str


_DOUBTS = {
    "high_pareto_k": _Doubt(True, False, True, "refit without those rows, or use K-fold scores"),
    "unreliable_waic": _Doubt(True, False, True, "use PSIS-LOO or K-fold scores"),
    "ess_collapse": _Doubt(False, True, False, "score it with more particles"),
    "unconverged": _Doubt(True, True, False, "run the chains until they converge"),
    "other_scale": _Doubt(True, True, False, "score it on the scale that it was fitted on"),
}


class TrustEvidence(Record):
    # The notes whose faults would favour the challenger.
    notes: tuple[str, ...]
    doubted_rows: int
    # With each doubted row counted as the worst of the others; null if there are none.
    delta: Number
    p_value: Number
    passed: bool


@check("Trust in the scores")
def check_trust(pair: Pair, adjustment: Adjustment) -> Finding:
    gains, gap = pair.gains, _constant_gap(pair)
    caveats = () if gap is None else (Remark(code=CaveatCode.CONSTANT_GAP, message=f"{gap}."),)
    if gains is None or gains.barred_rows or not pair.test.delta > 0:
        return Finding("unavailable", "There is no lead to explain", caveats=caveats)
    if gap is not None and pair.objective == "log_score" and any(map(_sent_densities, pair.fits)):
        gist = "its whole lead is a constant, which a dropped term would give"
        remedy = "check both densities and send the predictions, or have an admin review it"
        objection = Objection(ReasonCode.CONSTANT_GAP, gist, remedy)
        return Finding("failed", gap, objection=objection, caveats=caveats)
    wins = pair.test.p_value < pair.policy.alpha
    # Every challenger's scores beat chosen classes, so only this test stands between it and luck.
    if wins and (unproven := unproven_choices(pair, adjustment.level / adjustment.pool_size)):
        return _bare_choices(pair, unproven)
    doubts = list(_doubts(pair))
    if not doubts:
        return Finding("unavailable", "No note casts doubt on the lead", caveats=caveats)
    doubted = np.logical_or.reduce([rows for _, _, rows in doubts])
    delta, p_value = _without_credit(pair, doubted)
    passed = delta > 0 and p_value < adjustment.level
    evidence = TrustEvidence(
        notes=tuple(dict.fromkeys(code for _, code, _ in doubts)),
        doubted_rows=int(doubted.sum()),
        delta=delta,
        p_value=p_value,
        passed=passed,
    )
    message = " and ".join(f"`{code}` of '{fit.name}'" for fit, code, _ in doubts)
    message = (
        f"{counted(evidence.doubted_rows, 'row')} of {len(doubted):,} are in doubt ({message})"
    )
    if not doubted.all():
        message += f"; counted as the worst of the rest, they leave a gain of {amount(delta)}"
        message += f" ({p_text(p_value)})"
    if passed or not wins:
        return Finding("passed" if passed else "info", message, evidence, caveats=caveats)
    gist = "scores that cannot be trusted could explain its lead"
    remedy = f"{_DOUBTS[doubts[0][1]].remedy}, or have an admin review it"
    objection = Objection(ReasonCode.UNTRUSTED_SCORES, gist, remedy)
    return Finding("failed", message, evidence, objection, caveats)


def _bare_choices(pair: Pair, unproven: UnprovenChoices) -> Finding:
    gain = f"{amount(unproven.gain)} in `{unproven.objective}`"
    found = f"the challenger's gain of {gain} is no clear win"
    if unproven.few_flags is not None:
        rows = counted(unproven.few_flags, "row")
        found = f"little can be shown, since it picks one class on all but {rows}"
    message = (
        f"'{pair.champion.name}' was sent as chosen classes, which `{pair.objective}` puts below "
        f"the same model's scores. On choices alone, {found}"
    )
    remedy = (
        "send the champion's scores (`predict_proba`, not `predict`), as a challenger if it is "
        "stored already, or have an admin review it"
    )
    gist = "its lead may only be that of scores over chosen classes"
    return Finding("failed", message, objection=Objection(ReasonCode.BARE_CHOICES, gist, remedy))


def _doubts(pair: Pair) -> Iterator[tuple[Trace, str, BoolArray]]:
    """Those that flatter the challenger or wrong the champion, each with its rows."""
    for fit in pair.fits:
        for code, doubt in _DOUBTS.items():
            helps = doubt.too_good if fit is pair.challenger else doubt.too_poor
            if helps and (pair.objective == "log_score" or not doubt.log_score_only):
                rows = _doubted_rows(fit, code)
                if rows.any():
                    yield fit, code, rows


def _doubted_rows(fit: Trace, code: str) -> BoolArray:
    """A detail named like the note marks its rows. A note without one is about all of them."""
    details = fit.scores.details
    if code in details:
        return details[code] > 0
    if code == "high_pareto_k" and "pareto_k" in details:
        return details["pareto_k"] > _PARETO_K_LIMIT
    return np.full(len(fit), any(note.code == code for note in fit.notes))


def _without_credit(pair: Pair, doubted: BoolArray) -> tuple[float, float]:
    assert pair.gains is not None
    weights, gains = relative_weights(pair.champion.rows), pair.gains.values
    if weights is not None:
        gains = gains / np.where(weights > 0, weights, 1)
    if doubted.all():
        return math.nan, math.nan
    worst = min(float(gains[~doubted].min()), 0.0)
    cautious = weighted(np.where(doubted, np.minimum(gains, worst), gains), weights)
    test = shifted_test(cautious, pair.margin, pair.steps, pair.policy)
    return test.delta, test.p_value


def _sent_densities(fit: Trace) -> bool:
    """Whether its log score is the submitter's work. The service drops no constant of its own."""
    return fit.kind in ("scores", "samples")


def _constant_gap(pair: Pair) -> str | None:
    gains = pair.log_gains
    if gains is None or gains.barred_rows or gains.champion_impossible or gains.both_impossible:
        return None
    old, new = (row_scores(fit, "log_score") for fit in pair.fits)
    # Files often hold six decimals, so the gap need not be constant to the last bit.
    if gains.negligible or len(old) < 3 or not np.ptp(new - old) <= 1e-4 * abs(gains.mean):
        return None
    return (
        f"The log score of '{pair.challenger.name}' differs by {amount(gains.mean)} on every row, "
        "as it would if one fit had dropped a normalizing constant"
    )
