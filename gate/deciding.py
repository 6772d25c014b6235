"""Runs every check on one challenger and turns the findings into its verdict."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

from gate.checks.base import Finding, Objection, Remark
from gate.checks.effect import rows_lacking
from gate.checks.paired import gain_interval
from gate.checks.stamps import weaker_conditioning, weaker_provenance
from gate.codes import CheckName, ObjectionKind, ReasonCode, Status
from gate.evidence import CHECKS, Evidence
from gate.pairing.pair import Pair
from gate.restating import restated
from gate.reuse.accounting import Adjustment
from gate.verdict import CalibrationStatus, CheckOutcome, Favored, Reason, Verdict
from gate.wording import amount, gain_text, p_text, scale_text


def decide(pair: Pair, adjustment: Adjustment, caveats: Sequence[Remark]) -> Verdict:
    findings = {name: check.run(pair, adjustment) for name, check in CHECKS.items()}
    objections = [each.objection for each in findings.values() if each.objection]
    kinds = {each.code.kind for each in objections if each.code.kind}
    test, favored = pair.test, _favored(pair.superiority, kinds)
    level = adjustment.level * test.level_share
    # The same as `favored`, but against the margin if there is one.
    leads = _favored(pair, kinds)
    ahead = leads == "challenger"
    promote = ahead and adjustment.p_adjusted < level and not objections
    beats = promote and _beats(pair, adjustment)
    outcome = findings[CheckName.CALIBRATION].outcome
    calibration: CalibrationStatus = "unavailable" if outcome == "info" else outcome
    numbers: dict[str, Any] = {name: each.evidence for name, each in findings.items()}
    needs_review = ObjectionKind.REVIEW in kinds or (
        ObjectionKind.REVIEW_IF_AHEAD in kinds and ahead
    )
    verdict = Verdict(
        champion=pair.champion.name,
        challenger=pair.challenger.name,
        summary=_summary(pair, adjustment, promote, beats, objections),
        status=Status.PASSES if promote else _status(pair, leads, kinds, needs_review),
        promote=promote,
        favored=favored,
        objective=pair.objective,
        delta=pair.superiority.test.delta,
        p_value=test.p_value,
        p_adjusted=adjustment.p_adjusted,
        level=level,
        ci=gain_interval(pair),
        calibration_status=calibration,
        calibrated=calibration in ("passed", "unavailable"),
        has_statistical_evidence=test.ran,
        needs_review=needs_review,
        found_worse=leads == "champion" or ObjectionKind.HARM in kinds,
        conditioning=weaker_conditioning(pair),
        provenance=weaker_provenance(pair),
        reasons=_reasons(findings, promote, beats),
        checks=tuple(
            CheckOutcome(
                name=name,
                title=CHECKS[name].title,
                outcome=each.outcome,
                message=f"{each.message}.",
            )
            for name, each in findings.items()
        ),
        caveats=(*(remark for each in findings.values() for remark in each.caveats), *caveats),
        evidence=Evidence(scalar_only=pair.gains is None, **numbers),
    )
    return restated(verdict)


def _p_of_win(pair: Pair, adjustment: Adjustment) -> float:
    """The round pooled the margin's p-values, so a win beyond it is adjusted by Bonferroni."""
    if not pair.margin:
        return adjustment.p_adjusted
    return pair.superiority.test.p_value * adjustment.pool_size


def _beats(pair: Pair, adjustment: Adjustment) -> bool:
    """Of a challenger that passes."""
    level = adjustment.level / adjustment.pool_size
    won = pair.superiority
    return not pair.margin or (won.test.leads(level) and not rows_lacking(won, level))


def _favored(pair: Pair, kinds: Set[ObjectionKind]) -> Favored:
    test, policy = pair.test, pair.policy
    if ObjectionKind.NO_DIFFERENCE in kinds:
        return "tie"
    if pair.gains is None:
        if test.delta > 0 and pair.reaches_min_effect:
            return "challenger"
        return "champion" if test.delta < 0 and -test.delta >= pair.min_effect else "tie"
    if not test.p_value < policy.alpha:
        return "tie"
    if test.delta < 0:
        return "champion"
    return "tie" if ObjectionKind.NO_LEAD in kinds else "challenger"


def _status(pair: Pair, favored: Favored, kinds: Set[ObjectionKind], needs_review: bool) -> Status:
    """Of a challenger that is not promoted. A proven loss leaves nothing to review."""
    if favored == "champion" and pair.test.ran:
        return Status.WORSE
    if needs_review:
        return Status.REVIEW
    return Status.TIE if favored == "tie" and ObjectionKind.HARM not in kinds else Status.BLOCKED


def _reasons(
    findings: Mapping[CheckName, Finding], promote: bool, beats: bool
) -> tuple[Reason, ...]:
    paired, power = findings[CheckName.PAIRED], findings[CheckName.POWER]
    if promote:
        message = f"{paired.message} and no check objects, so it can be promoted."
        code = ReasonCode.BETTER if beats else ReasonCode.NO_WORSE
        return (Reason(check=CheckName.PAIRED, code=code, message=message),)
    reasons = [
        Reason(check=name, code=objection.code, message=f"{each.message}; {objection.remedy}.")
        for name, each in findings.items()
        if (objection := each.objection)
    ]
    if reasons[0].code is ReasonCode.NOT_SIGNIFICANT and power.evidence:
        message = f"{power.message}."
        reasons.append(Reason(check=CheckName.POWER, code=ReasonCode.POWER, message=message))
    return tuple(reasons)


def _summary(
    pair: Pair, adjustment: Adjustment, promote: bool, beats: bool, objections: Sequence[Objection]
) -> str:
    old, new = f"'{pair.champion.name}'", f"'{pair.challenger.name}'"
    score = pair.objective + scale_text(pair.policy.scale)
    if promote and not beats:
        return (
            f"{new} is no worse than {old} in {score}, within the margin of "
            f"{amount(pair.margin)} ({p_text(adjustment.p_adjusted)}), and can be promoted."
        )
    if promote:
        gain = pair.superiority.test.delta
        return (
            f"{new} beats {old} by {gain_text(gain, pair.objective)} in {score} "
            f"({p_text(_p_of_win(pair, adjustment))}) and can be promoted."
        )
    others = len(objections) - 1
    more = f", and {others} more {'check objects' if others == 1 else 'checks object'}"
    first = objections[0]
    if first.code is ReasonCode.NOT_SIGNIFICANT and pair.rare_rows_seen is None:
        # More rows could lift a lead out of the noise, but would not mend harm.
        first = next((each for each in objections if each.code.kind is ObjectionKind.HARM), first)
    return f"{new} does not replace {old}: {first.gist}{more if others else ''}."
