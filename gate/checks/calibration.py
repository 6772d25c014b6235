"""Is the challenger's uncertainty as honest as the champion's?"""

import math

import numpy as np

from gate.checks.base import Finding, Objection, check
from gate.checks.pit_levelling import at_one_resolution, needs_levelling
from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.pairing.significance import shifted_test
from gate.reuse.accounting import Adjustment
from gate.stats.permutation import block_length, chance_excess
from gate.wording import amount, p_text
from scoring.arrays import FloatArray, IntArray
from scoring.rules.pit import PIT_EDGES, PIT_WIDTHS, calibration_error, in_central_90, pit_bins
from scoring.wire import Number, Record

LEAST_TOLERANCE = 0.01
LOW_COVERAGE = 0.75
_BINS = len(PIT_WIDTHS)


class CalibrationEvidence(Record):
    # From 0 to 1: one more than there are bins.
    edges: tuple[float, ...]
    # Counts, errors and coverage are those of each fit's own PIT.
    champion_counts: tuple[int, ...]
    challenger_counts: tuple[int, ...]
    champion_error: Number
    challenger_error: Number
    # What is held to the tolerance: the difference of the errors, at one resolution if `levelled`.
    excess: Number
    levelled: bool
    tolerance: Number
    champion_coverage: Number
    challenger_coverage: Number
    # Of the difference in coverage; tested only when the challenger's is low.
    coverage_p_value: Number
    passed: bool


@check("Calibration")
def check_calibration(pair: Pair, _: Adjustment) -> Finding:
    old, new = pair.champion.scores.pit, pair.challenger.scores.pit
    if not pair.policy.require_calibration:
        return Finding("unavailable", "Not asked for; `require_calibration` turns it on")
    if old is None:
        return Finding("unavailable", "The champion has no PIT to compare with")
    if new is None:
        remedy = "send a distribution, samples, quantiles or a `pit`, or have an admin review it"
        gist = "its calibration cannot be checked"
        objection = Objection(ReasonCode.CALIBRATION_MISSING, gist, remedy)
        message = "The champion has a PIT and the challenger has none"
        return Finding("unavailable", message, objection=objection)
    try:
        evidence = _compare(pair, old, new)
    except Exception as error:
        # The check applies, so whatever broke it must block and be seen.
        gist, remedy = "the calibration check broke", "check both fits' PIT, or report the fault"
        message = f"The calibration check failed to run ({type(error).__name__}: {error})"
        objection = Objection(ReasonCode.CALIBRATION_ERROR, gist, remedy)
        return Finding("error", message, objection=objection)
    return _interpret(evidence)


def _compare(pair: Pair, old: FloatArray, new: FloatArray) -> CalibrationEvidence:
    policy, steps = pair.policy, pair.steps
    if not all(pit.min() >= 0 and pit.max() <= 1 for pit in (old, new)):
        raise ValueError("a PIT is NaN or outside [0, 1]")
    step = np.arange(steps.count) if steps.of_row is None else steps.of_row
    first_cell = step // block_length(steps.count) * _BINS
    own = compared = [_block_counts(pit, first_cell) for pit in (old, new)]
    if levelled := needs_levelling(pair):
        old, new = at_one_resolution(pair.fits, (old, new), policy.seed)
        compared = [_block_counts(pit, first_cell) for pit in (old, new)]
    (old_counts, old_error, old_coverage), (new_counts, new_error, new_coverage) = map(_totals, own)
    (_, base_error, base_coverage), (_, error, coverage) = map(_totals, compared)
    tolerance, coverage_p, excess = policy.calib_tol, math.nan, error - base_error
    if tolerance == "auto":
        tolerance = max(LEAST_TOLERANCE, chance_excess(compared[0], compared[1], policy.seed))
        if coverage < min(LOW_COVERAGE, base_coverage):
            covered = in_central_90(new).astype(np.float64) - in_central_90(old)
            coverage_p = shifted_test(covered, 0.0, steps, policy).p_value
    return CalibrationEvidence(
        edges=(0.0, *PIT_EDGES.tolist(), 1.0),
        champion_counts=old_counts,
        challenger_counts=new_counts,
        champion_error=old_error,
        challenger_error=new_error,
        excess=excess,
        levelled=levelled,
        tolerance=tolerance,
        champion_coverage=old_coverage,
        challenger_coverage=new_coverage,
        coverage_p_value=coverage_p,
        passed=not _exceeds(excess, tolerance) and not coverage_p < policy.alpha,
    )


def _totals(blocks: FloatArray) -> tuple[tuple[int, ...], float, float]:
    """The count in each bin, the calibration error and the 90% coverage."""
    counts = blocks.sum(axis=0)
    coverage = float(counts[1:-1].sum() / counts.sum())
    return tuple(map(int, counts)), float(calibration_error(counts)), coverage


def _exceeds(excess: float, tolerance: float) -> bool:
    return not excess <= tolerance + 1e-12


def _block_counts(pit: FloatArray, first_cell: IntArray) -> FloatArray:
    counts = np.bincount(first_cell + pit_bins(pit), minlength=int(first_cell.max()) + _BINS)
    return counts.reshape(-1, _BINS).astype(np.float64)


def _interpret(evidence: CalibrationEvidence) -> Finding:
    errors = (
        f"The challenger's calibration error is {amount(evidence.challenger_error)} nats against "
        f"the champion's {amount(evidence.champion_error)}"
    )
    excess = f"an excess of {amount(evidence.excess)}" if evidence.excess > 0 else "no excess"
    errors += f" ({excess}{' at one resolution' if evidence.levelled else ''}, where "
    errors += f"{amount(evidence.tolerance)} is tolerated)"
    coverage = (
        f"90% intervals cover {evidence.challenger_coverage:.0%} of outcomes against the "
        f"champion's {evidence.champion_coverage:.0%}"
    )
    if evidence.passed:
        return Finding("passed", f"{errors}, and its {coverage}", evidence)
    if _exceeds(evidence.excess, evidence.tolerance):
        message = f"{errors}, and its {coverage}"
    else:
        message = f"The challenger's {coverage} ({p_text(evidence.coverage_p_value)})"
    objection = Objection(ReasonCode.CALIBRATION, "it is worse calibrated", _remedy(evidence))
    return Finding("failed", message, evidence, objection)


def _remedy(evidence: CalibrationEvidence) -> str:
    shares = np.array(evidence.challenger_counts) / sum(evidence.challenger_counts)
    above, central = shares[_BINS // 2 :].sum() - 0.5, shares[2:-2].sum() - 0.5
    if abs(above) > abs(central):
        side = "above" if above > 0 else "below"
        return f"correct its bias, since outcomes fall mostly {side} it"
    if central > 0 and evidence.challenger_coverage >= 0.9:
        return "narrow its predictive spread"
    return "widen its predictive spread"
