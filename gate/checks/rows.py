"""Which rows were judged, and whether so many were dropped that the rest may be the easy ones."""

import math

import numpy as np

from gate.checks.base import Finding, Objection, Remark, check
from gate.codes import CaveatCode, ReasonCode
from gate.pairing.look import PastSteps, row_weights
from gate.pairing.pair import Pair
from gate.reuse.accounting import Adjustment
from gate.wording import amount, counted
from scoring.objectives import mean_score
from scoring.wire import Number, Record

_MOST_DROPPED = 0.2


class RowsEvidence(Record):
    judged: int
    # Dropped by `common_rows`, because some challenger of the round lacks them.
    champion_dropped: int
    challenger_dropped: int
    first_dropped: tuple[str, ...]
    champion_score_dropped: Number
    champion_score_judged: Number
    # The champion's rows that this challenger lacks, and its rows that the champion lacks.
    challenger_lacking: int
    challenger_extra: int
    # Predicted, but with no observation yet.
    champion_unobserved: int
    challenger_unobserved: int
    # Left out for their weight of zero.
    weightless: int = 0


@check("Rows")
def check_rows(pair: Pair, _: Adjustment) -> Finding:
    judged, dropped = len(pair.champion), pair.alignment.dropped
    if not judged or not len(pair.challenger):
        return Finding("unavailable", "A mean alone has no rows to match")
    evidence = RowsEvidence(
        judged=judged,
        champion_dropped=len(dropped or ()),
        challenger_dropped=pair.aligned.dropped,
        first_dropped=tuple(dropped.rows.describe(np.ones(len(dropped), bool)) if dropped else ()),
        champion_score_dropped=mean_score(dropped, pair.objective) if dropped else math.nan,
        champion_score_judged=pair.traced_scores[0],
        challenger_lacking=pair.aligned.lacking,
        challenger_extra=pair.aligned.extra,
        champion_unobserved=pair.champion.unobserved,
        challenger_unobserved=pair.challenger.unobserved,
        weightless=pair.alignment.weightless,
    )
    caveats = _left_out(pair, evidence)
    if pair.look and pair.look.past:
        return _with_past(pair, pair.look.past, evidence, caveats)
    if dropped is None:
        message = f"Both fits are scored on the same {counted(judged, 'row')}"
        return _unless_few_shared(pair, message, evidence, caveats)
    lost, total = len(dropped), len(dropped) + judged + evidence.weightless
    message = (
        f"`common_rows` dropped {lost:,} of the {total:,} rows of '{pair.champion.name}' "
        f"('{pair.challenger.name}' lacks {pair.aligned.lacking:,} of them), where its mean "
        f"`{pair.objective}` is {amount(evidence.champion_score_dropped)} against "
        f"{amount(evidence.champion_score_judged)} on the rest"
    )
    caveats += (Remark(code=CaveatCode.ROWS_DROPPED, message=f"{message}."),)
    share, of = lost / total, "rows"
    if dropped.rows.weights is not None and pair.champion.rows.weights is not None:
        gone = float(dropped.rows.weights.sum())
        share, of = gone / (gone + float(pair.champion.rows.weights.sum())), "rows, by weight,"
    if share <= _MOST_DROPPED:
        return _unless_few_shared(pair, message, evidence, caveats)
    own_fault = pair.aligned.lacking * share > _MOST_DROPPED * lost
    objection = Objection(
        ReasonCode.TOO_MANY_DROPPED,
        f"{share:.0%} of the champion's {of} were dropped",
        "with over a fifth gone, "
        + ("predict the missing rows" if own_fault else "judge this challenger in its own round")
        + " or have an admin review it",
    )
    return Finding("failed", message, evidence, objection, caveats)


def _with_past(
    pair: Pair, past: PastSteps, recent: RowsEvidence, caveats: tuple[Remark, ...]
) -> Finding:
    """The share of skipped rows is that of the whole trial."""
    skipped, dropped = int(past.skipped_rows.sum()), pair.alignment.dropped
    counts = {
        "judged": recent.judged + int(past.rows.sum()),
        "champion_dropped": recent.champion_dropped + skipped,
        "challenger_lacking": recent.challenger_lacking + skipped,
    }
    evidence = recent.model_copy(update=counts)
    gone = past.skipped_weight.sum() + (row_weights(dropped).sum() if dropped else 0)
    share = gone / (gone + past.weight.sum() + row_weights(pair.champion).sum())
    message = f"Both fits are scored on the same {counted(evidence.judged, 'row')}"
    if lost := evidence.champion_dropped:
        message = (
            f"'{pair.challenger.name}' skipped {lost:,} of the {lost + evidence.judged:,} rows "
            f"of '{pair.champion.name}' in this trial"
        )
        caveats += (Remark(code=CaveatCode.ROWS_DROPPED, message=f"{message}."),)
    if share <= _MOST_DROPPED:
        return _unless_few_shared(pair, message, evidence, caveats)
    objection = Objection(
        ReasonCode.TOO_MANY_DROPPED,
        f"it skipped {share:.0%} of the champion's rows",
        "with over a fifth gone, predict every row from now on or have an admin review it",
    )
    return Finding("failed", message, evidence, objection, caveats)


def _unless_few_shared(
    pair: Pair, message: str, evidence: RowsEvidence, caveats: tuple[Remark, ...]
) -> Finding:
    """A challenger that is promoted serves all its rows, not only those that the champion has."""
    extra = evidence.challenger_extra
    shared = evidence.judged + evidence.weightless + evidence.challenger_dropped
    if extra <= shared:
        return Finding("passed", message, evidence, caveats=caveats)
    message += f", but '{pair.champion.name}' lacks the challenger's other {extra:,} observed rows"
    objection = Objection(
        ReasonCode.FEW_ROWS_SHARED,
        f"the champion has only {shared / (shared + extra):.0%} of its rows",
        "with under half judged, send the champion's predictions for the rest, or have an admin "
        "review it",
    )
    return Finding("failed", message, evidence, objection, caveats)


def _left_out(pair: Pair, evidence: RowsEvidence) -> tuple[Remark, ...]:
    parts = [
        f"{counted(fit.unobserved, 'row')} of '{fit.name}' with no observation yet"
        for fit in pair.fits
        if fit.unobserved
    ]
    if evidence.challenger_extra:
        extra = counted(evidence.challenger_extra, "row")
        parts.append(f"{extra} of '{pair.challenger.name}' that '{pair.champion.name}' lacks")
    if evidence.weightless:
        parts.append(f"{counted(evidence.weightless, 'row')} of zero weight")
    message = f"Left out: {', '.join(parts)}."
    return (Remark(code=CaveatCode.ROWS_LEFT_OUT, message=message),) if parts else ()
