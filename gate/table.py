"""The comparison table: every fit against the champion, on the judged rows."""

import bisect
import math
from collections.abc import Sequence
from typing import Any

from gate.pairing.gains import Gains, has_vector
from gate.pairing.pair import Pair
from gate.pairing.significance import paired_test
from gate.ranking import ranking
from gate.verdict import TableRow
from scoring.coverage import coverage_90
from scoring.objectives import elpd_mc_se, mean_score
from scoring.options import Objective
from scoring.trace import Trace

DECIBANS_PER_NAT = 10 / math.log(10)
_TIER_BREAKS = (5, 10, 15, 20, 40)
_TIERS = ("indeterminate", "substantial", "strong", "very_strong", "decisive", "overwhelming")
_DIFFERENCES = ("delta_elpd", "lr", "se_delta_elpd", "lag1_autocorr", "decibans")
_NO_DIFFERENCE: dict[str, Any] = {**dict.fromkeys(_DIFFERENCES, math.nan), "evidence": None}


def comparison_table(pairs: Sequence[Pair]) -> tuple[TableRow, ...]:
    """The champion comes first. As the baseline, it has no differences."""
    first = pairs[0]
    baseline = TableRow(
        **_own(first.champion, first.traced_scores[0]), **_NO_DIFFERENCE, delta_crps=math.nan
    )
    rows = (baseline, *(_challenger_row(pair, baseline) for pair in pairs))
    return tuple(
        row.model_copy(update={"rank": rank, "in_best_set": in_best_set})
        for row, (rank, in_best_set) in zip(rows, ranking(pairs), strict=True)
    )


def _challenger_row(pair: Pair, baseline: TableRow) -> TableRow:
    own = _own(pair.challenger, pair.traced_scores[1])
    gains, difference = pair.log_gains, _NO_DIFFERENCE
    # Two sums of -inf have no difference, unless the verdict itself is on the rest of the rows.
    if gains is not None and (gains is pair.gains or max(own["elpd"], baseline.elpd) > -math.inf):
        difference = _difference(pair, gains)
    return TableRow(**own, **difference, delta_crps=own["crps"] - baseline.crps)


def _own(fit: Trace, score: float) -> dict[str, Any]:
    return {
        "model": fit.name,
        "t_score": len(fit),
        "score": score,
        "elpd": _mean(fit, "log_score") * len(fit),
        "mc_se": elpd_mc_se(fit),
        "crps": _mean(fit, "crps"),
        "pit_cov90": coverage_90(fit),
        "conditioning": fit.conditioning,
        "provenance": fit.provenance,
    }


def _mean(fit: Trace, objective: Objective) -> float:
    return mean_score(fit, objective) if has_vector(fit, objective) else math.nan


def _difference(pair: Pair, gains: Gains) -> dict[str, Any]:
    total = 0.0 if gains.negligible else gains.mean * len(gains.values)
    same = gains is pair.gains and pair.policy.test != "sequential" and not pair.margin
    test = pair.test if same else paired_test(gains, pair.steps, pair.policy)
    se = test.se * len(gains.values)
    tier, ahead = evidence_label(total, se, pair.mc_se), "challenger" if total > 0 else "champion"
    return {
        "delta_elpd": total,
        "lr": math.exp(total) if total < 709 else math.inf,
        "se_delta_elpd": se,
        "lag1_autocorr": test.lag1_autocorr,
        "decibans": total * DECIBANS_PER_NAT,
        "evidence": tier,
        "favored": "tie" if tier.startswith("within") else ahead,
    }


def evidence_label(delta_elpd: float, se: float, mc_se: float) -> str:
    if delta_elpd == 0 or abs(delta_elpd) < 2 * se:
        return "within_noise"
    if abs(delta_elpd) < 2 * mc_se:
        return "within_filter_noise"
    return _TIERS[bisect.bisect_right(_TIER_BREAKS, abs(delta_elpd) * DECIBANS_PER_NAT)]
