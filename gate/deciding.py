"""Runs every check on one challenger and turns the findings into its verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

from gate.checks.base import Finding, Objection, Remark
from gate.checks.stamps import weaker_conditioning, weaker_provenance
from gate.evidence import CHECKS, Evidence
from gate.pairing.pair import Pair
from gate.reuse.accounting import Standing
from gate.verdict import CalibrationStatus, CheckOutcome, Favored, Reason, Status, Verdict
from gate.wording import amount, p_text


def decide(pair: Pair, standing: Standing, caveats: Sequence[Remark]) -> Verdict:
    findings = {name: check.run(pair, standing) for name, check in CHECKS.items()}
    objections = [each.objection for each in findings.values() if each.objection]
    test, favored = pair.test, _favored(pair, objections)
    promote = favored == "challenger" and standing.p_adjusted < standing.level and not objections
    outcome = findings["calibration"].outcome
    calibration: CalibrationStatus = "unavailable" if outcome == "info" else outcome
    numbers: dict[str, Any] = {name: each.evidence for name, each in findings.items()}
    needs_review = any(
        each.needs_review or (each.review_if_ahead and favored == "challenger")
        for each in objections
    )
    return Verdict(
        champion=pair.champion.name,
        challenger=pair.challenger.name,
        summary=_summary(pair, standing, promote, objections),
        status=Status.PASSES if promote else _status(pair, favored, objections, needs_review),
        promote=promote,
        favored=favored,
        objective=pair.objective,
        delta=test.delta,
        p_value=test.p_value,
        p_adjusted=standing.p_adjusted,
        level=standing.level,
        ci=test.ci,
        calibration_status=calibration,
        calibrated=calibration in ("passed", "unavailable"),
        has_statistical_evidence=test.ran,
        needs_review=needs_review,
        conditioning=weaker_conditioning(pair),
        provenance=weaker_provenance(pair),
        reasons=_reasons(findings, promote),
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


def _favored(pair: Pair, objections: Sequence[Objection]) -> Favored:
    test, policy = pair.test, pair.policy
    if any(each.forces_tie for each in objections):
        return "tie"
    if pair.gains is None:
        if test.delta > 0 and pair.clears_floor:
            return "challenger"
        return "champion" if test.delta < 0 and -test.delta >= policy.min_effect else "tie"
    if not test.p_value < policy.alpha:
        return "tie"
    if test.delta < 0:
        return "champion"
    return "tie" if any(each.unseats_lead for each in objections) else "challenger"


def _status(
    pair: Pair, favored: Favored, objections: Sequence[Objection], needs_review: bool
) -> Status:
    """Of a challenger that is not promoted. A proven loss leaves nothing to review."""
    if favored == "champion" and pair.test.ran:
        return Status.WORSE
    if needs_review:
        return Status.REVIEW
    if favored == "champion":
        return Status.WORSE
    harmful = {"calibration", "guard_objective", "impossible_outcome", "slice_worse"}
    harmed = any(each.code in harmful for each in objections)
    return Status.TIE if favored == "tie" and not harmed else Status.BLOCKED


def _reasons(findings: Mapping[str, Finding], promote: bool) -> tuple[Reason, ...]:
    if promote:
        message = f"{findings['paired'].message} and no check objects, so it can be promoted."
        return (Reason(check="paired", code="better", message=message),)
    reasons = [
        Reason(
            check=name,
            code=each.objection.code,
            message=f"{each.message}; {each.objection.remedy}.",
        )
        for name, each in findings.items()
        if each.objection
    ]
    if reasons[0].code == "not_significant" and findings["power"].evidence:
        reasons.append(Reason(check="power", code="power", message=f"{findings['power'].message}."))
    return tuple(reasons)


def _summary(pair: Pair, standing: Standing, promote: bool, objections: Sequence[Objection]) -> str:
    old, new = f"'{pair.champion.name}'", f"'{pair.challenger.name}'"
    if promote:
        return (
            f"{new} beats {old} by {amount(pair.test.delta)} per row in {pair.objective} "
            f"({p_text(standing.p_adjusted)}) and can be promoted."
        )
    others = len(objections) - 1
    more = f", and {others} more {'check objects' if others == 1 else 'checks object'}"
    return f"{new} does not replace {old}: {objections[0].gist}{more if others else ''}."
