"""Vuong's and Clarke's tests, for a challenger from another model family."""

import math

import numpy as np
from scipy import special

from gate.checks.base import Finding, Objection, Remark, check
from gate.codes import CaveatCode, ReasonCode
from gate.pairing.pair import Pair
from gate.pairing.significance import is_textbook_sample, shifted_test, total_se
from gate.reuse.accounting import Adjustment
from gate.wording import amount, p_text
from scoring.arrays import FloatArray
from scoring.wire import Number, Record


class VuongEvidence(Record):
    # BIC-corrected; positive favours the challenger.
    statistic: Number
    raw_statistic: Number
    aic_statistic: Number
    # What BIC takes from the summed gain: (k_challenger - k_champion) ln(n) / 2.
    correction: Number
    p_value: Number
    passed: bool


class ClarkeEvidence(Record):
    # Rows that the challenger wins after each has paid its share of the BIC correction.
    wins: int
    raw_wins: int
    # Rows that are not tied.
    n: int
    p_value: Number
    passed: bool


def _inputs(pair: Pair, report: bool) -> tuple[FloatArray, int] | Finding:
    """The gains in log score and the challenger's extra parameters, or why there are none."""
    if not (pair.policy.nonnested or pair.challenger.nonnested):
        return Finding("unavailable", "Not asked for; `nonnested` turns it on")
    gains, old, new = pair.log_gains, pair.champion.n_params, pair.challenger.n_params
    if gains is None or len(gains.values) < 2:
        lack, remedy = "a log score per row", "send both as a kind that gives log scores"
    elif gains.barred_rows:
        lack, remedy = "a finite log score", "give every possible outcome some probability"
    elif old is None or new is None:
        lack, remedy = "`n_params`", "send `n_params` with both fits"
    else:
        return gains.values, new - old
    gist = "the family-swap tests could not run"
    objection = Objection(ReasonCode.NONNESTED_UNAVAILABLE, gist, remedy)
    message = f"`nonnested` asks for Vuong's and Clarke's tests, which need {lack} from both fits"
    return Finding("unavailable", message, objection=objection if report else None)


def _vuong_evidence(pair: Pair, gains: FloatArray, extra: int) -> VuongEvidence:
    total, (spread, df) = float(gains.sum()), total_se(gains, pair.steps, pair.policy)
    correction = extra * math.log(gains.size) / 2

    def z(lead: float) -> float:
        return lead / spread if spread else lead and lead * math.inf

    statistic = z(total - correction)
    p_value = 2 * float(special.stdtr(df, -abs(statistic)))
    return VuongEvidence(
        statistic=statistic,
        raw_statistic=z(total),
        aic_statistic=z(total - extra),
        correction=correction,
        p_value=p_value,
        passed=statistic > 0 and p_value < pair.policy.alpha,
    )


@check("Vuong's test")
def check_vuong(pair: Pair, _: Adjustment) -> Finding:
    inputs = _inputs(pair, report=True)
    if isinstance(inputs, Finding):
        return inputs
    evidence = _vuong_evidence(pair, *inputs)
    message = (
        f"Vuong's statistic is {amount(evidence.statistic)} after the BIC correction and "
        f"{amount(evidence.raw_statistic)} before it ({p_text(evidence.p_value)})"
    )
    if evidence.passed:
        return Finding("passed", message, evidence)
    remedy = "score more rows, or reach the gain with fewer parameters"
    objection = Objection(ReasonCode.VUONG, "Vuong's test does not favour it", remedy)
    return Finding(
        "failed", f"{message}, which does not favour the challenger", evidence, objection
    )


def _sign_test(pair: Pair, signs: FloatArray, wins: int, losses: int) -> tuple[float, float]:
    """The lead in rows won, and its p-value. Only independent, equal rows are binomial."""
    steps, weighted = pair.steps, pair.steps.weighted(signs)
    exact = min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5)))
    if steps.weights is None and is_textbook_sample(steps, pair.policy):
        return wins - losses, exact
    p_value = shifted_test(weighted, 0.0, steps, pair.policy).p_value
    # A few rows that are all won show no spread, and prove no more than the binomial says.
    return float(weighted.sum()), max(p_value, exact) if not wins * losses else p_value


@check("Clarke's test")
def check_clarke(pair: Pair, _: Adjustment) -> Finding:
    inputs = _inputs(pair, report=False)
    if isinstance(inputs, Finding):
        return inputs
    gains, extra = inputs
    penalty = extra * math.log(gains.size) / (2 * gains.size)
    signs = np.sign(gains - pair.steps.weighted(penalty))
    wins, losses = int(np.count_nonzero(signs > 0)), int(np.count_nonzero(signs < 0))
    lead, p_value = _sign_test(pair, signs, wins, losses)
    evidence = ClarkeEvidence(
        wins=wins,
        raw_wins=int(np.count_nonzero(gains > 0)),
        n=wins + losses,
        p_value=p_value,
        passed=lead > 0 and p_value < pair.policy.alpha,
    )
    message = (
        f"The challenger wins {wins:,} of {evidence.n:,} rows after the BIC correction "
        f"({p_text(p_value)})"
    )
    if evidence.passed:
        return Finding("passed", message, evidence)
    message += ", so Clarke's test does not favour it"
    remedy, caveats = "it must win on most rows, or be judged without `nonnested`", []
    if _vuong_evidence(pair, gains, extra).passed:
        warning = (
            f"Vuong's test favours '{pair.challenger.name}' and Clarke's does not: Clarke tests "
            "the median row, and can veto a model that is truly better in the tails."
        )
        caveats.append(Remark(code=CaveatCode.CLARKE_MEDIAN, message=warning))
        remedy = (
            "it tests the median row and can veto a model that is better in the tails, so judge "
            "without `nonnested` if the mean is what matters"
        )
    objection = Objection(ReasonCode.CLARKE, "Clarke's test does not favour it", remedy)
    return Finding("failed", message, evidence, objection, tuple(caveats))
