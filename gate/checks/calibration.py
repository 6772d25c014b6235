"""Is the challenger's uncertainty as honest as the champion's?"""

import math
from dataclasses import replace

import numpy as np

from gate.checks.base import Finding, Objection, check
from gate.checks.class_calibration import (
    ClassCalibrationEvidence,
    class_remedy,
    compare_classifiers,
    rates_text,
)
from gate.checks.pit_levelling import at_one_resolution, needs_levelling
from gate.codes import ReasonCode
from gate.pairing.pair import Pair
from gate.pairing.significance import shifted_test
from gate.reuse.accounting import Adjustment
from gate.stats.permutation import block_length, chance_excess
from gate.wording import amount, p_text
from scoring.arrays import FloatArray, IntArray
from scoring.coverage import Band, shared_band
from scoring.metrics import METRICS
from scoring.objectives import is_classifier
from scoring.rules.pit import PIT_EDGES, PIT_WIDTHS, calibration_error, pit_bins
from scoring.trace import Trace
from scoring.weights import relative_weights, weighted
from scoring.wire import Number, Record

LEAST_TOLERANCE = 0.01
# Of the nominal level: 75% for 90% intervals.
LOW_COVERAGE = 0.75 / 0.9
# Past this share of outcomes on one side of the median, a forecast is off by about 0.4 SD.
_BIASED = 0.65
_BINS = len(PIT_WIDTHS)
_GIST = "it is worse calibrated"


class CalibrationEvidence(Record):
    # From 0 to 1: one more than there are bins.
    edges: tuple[float, ...]
    # Counts, errors and coverage are those of each fit's own PIT. Counts are weighted.
    champion_counts: tuple[int | float, ...]
    challenger_counts: tuple[int | float, ...]
    champion_error: Number
    challenger_error: Number
    # What is held to the tolerance: the difference of the errors, at one resolution if `levelled`.
    excess: Number
    levelled: bool
    tolerance: Number
    # Of the intervals whose coverage is given; null where the quantiles make no interval.
    coverage_level: Number = 0.9
    champion_coverage: Number
    challenger_coverage: Number
    # Of the difference in coverage; tested only when the challenger's is low.
    coverage_p_value: Number
    passed: bool


@check("Calibration")
def check_calibration(pair: Pair, _: Adjustment) -> Finding:
    old, new = pair.champion.scores.pit, pair.challenger.scores.pit
    classifiers = all(map(is_classifier, pair.fits))
    stated = "probabilities" if classifiers else "PIT"
    if not pair.policy.require_calibration:
        return Finding("unavailable", "Not asked for; `require_calibration` turns it on")
    if METRICS[pair.objective].of_classes and pair.policy.calib_tol == "auto":
        # Class weights and resampling distort the probabilities on purpose.
        message = f"`{pair.objective}` does not rest on it; a number as `calib_tol` turns it on"
        return Finding("unavailable", message)
    if old is None or new is None:
        old, new = _stream_pits(pair) or (old, new)
    if old is None:
        return Finding("unavailable", f"The champion has no {stated} to compare with")
    if new is None and pair.objective_named and (classifiers or pair.champion.kind == "point"):
        # Whoever names an objective that bare choices can win has not asked for probabilities.
        return Finding("unavailable", "The challenger gives no probabilities to check")
    if new is None:
        wanted = "a distribution, samples, quantiles or a `pit`"
        wanted = "probabilities" if is_classifier(pair.champion) else wanted
        remedy = f"send {wanted}, or have an admin review it"
        gist = "its calibration cannot be checked"
        objection = Objection(ReasonCode.CALIBRATION_MISSING, gist, remedy)
        message = (
            f"The champion has {stated if classifiers else 'a PIT'} and the challenger has none"
        )
        return Finding("unavailable", message, objection=objection)
    try:
        if classifiers:
            return _check_classes(pair)
        if old.ndim == 2:
            return _check_streams(pair, old, new)
        finding, of_points = _interpret(_compare(pair, old, new)), METRICS[pair.objective].of_points
        return _with_way_out(finding, "point forecasts") if of_points else finding
    except Exception as error:
        # The check applies, so whatever broke it must block and be seen.
        gist, remedy = "the calibration check broke", "check both fits' PIT, or report the fault"
        message = f"The calibration check failed to run ({type(error).__name__}: {error})"
        objection = Objection(ReasonCode.CALIBRATION_ERROR, gist, remedy)
        return Finding("error", message, objection=objection)


def _with_way_out(finding: Finding, used: str) -> Finding:
    if finding.objection is None:
        return finding
    way_out = f"or set `require_calibration: false` if only its {used} are used"
    remedy = f"{finding.objection.remedy}, {way_out}"
    return replace(finding, objection=replace(finding.objection, remedy=remedy))


def _streams_with_pit(pair: Pair) -> list[str]:
    streams = pair.champion.scores.streams.items()
    return sorted(name for name, s in streams if s.pit is not None and not np.isnan(s.pit).all())


def _stream_pits(pair: Pair) -> tuple[FloatArray, FloatArray | None] | None:
    """Each fit's PIT, rows x streams, for a joint observation that has none of its own."""
    if not (names := _streams_with_pit(pair)):
        return None

    def stacked(fit: Trace) -> FloatArray | None:
        streams = fit.scores.streams
        pits = [pit for name in names if name in streams and (pit := streams[name].pit) is not None]
        return np.column_stack(pits) if len(pits) == len(names) else None

    old, new = map(stacked, pair.fits)
    return None if old is None else (old, new)


def _check_streams(pair: Pair, old: FloatArray, new: FloatArray) -> Finding:
    """Together, which shows a slight fault in many; then alone, which shows a grave one in one."""
    observed, names = ~np.isnan(old), _streams_with_pit(pair)
    together = _interpret(_compare(pair, old[observed], new[observed], observed.nonzero()[0], 0.5))
    for column, name in enumerate(names if together.objection is None else ()):
        rows = np.flatnonzero(observed[:, column])
        alone = _compare(pair, old[rows, column], new[rows, column], rows, 0.5 / len(names))
        if not alone.passed:
            finding = _interpret(alone)
            return replace(finding, message=f"{finding.message}, in the stream `{name}`")
    return replace(together, message=f"{together.message}, over all streams")


def _compare(
    pair: Pair, old: FloatArray, new: FloatArray, rows: IntArray | None = None, share: float = 1
) -> CalibrationEvidence:
    """`rows` has each PIT's row, unless there is one a row. `share` is of the false alarms."""
    policy, steps = pair.policy, pair.steps
    if not all(pit.min() >= 0 and pit.max() <= 1 for pit in (old, new)):
        raise ValueError("a PIT is NaN or outside [0, 1]")
    first_cell = np.arange(steps.count) // block_length(steps.count) * _BINS
    first_cell = first_cell if steps.of_row is None else first_cell[steps.of_row]
    weights, band = relative_weights(pair.champion.rows), shared_band(*pair.fits)
    if rows is not None:
        first_cell, weights = first_cell[rows], None if weights is None else weights[rows]
    old_coverage, new_coverage = (
        float(np.average(band.holds(pit), weights=weights)) if band else math.nan
        for pit in (old, new)
    )
    own = compared = [_block_counts(pit, first_cell, weights) for pit in (old, new)]
    if levelled := needs_levelling(pair):
        old, new = at_one_resolution(pair.fits, (old, new), policy.seed)
        compared = [_block_counts(pit, first_cell, weights) for pit in (old, new)]
    (old_counts, old_error), (new_counts, new_error) = map(_totals, own)
    (_, base_error), (_, error) = map(_totals, compared)
    tolerance, coverage_p, excess = policy.calib_tol, math.nan, error - base_error
    if tolerance == "auto":
        chance = chance_excess(compared[0], compared[1], policy.seed, share)
        tolerance = max(LEAST_TOLERANCE, chance)
        coverage_p = _low_coverage_p(pair, band, (old, new), rows, weights) if band else math.nan
    return CalibrationEvidence(
        edges=(0.0, *PIT_EDGES.tolist(), 1.0),
        champion_counts=old_counts,
        challenger_counts=new_counts,
        champion_error=old_error,
        challenger_error=new_error,
        excess=excess,
        levelled=levelled,
        tolerance=tolerance,
        coverage_level=band.level if band else math.nan,
        champion_coverage=old_coverage,
        challenger_coverage=new_coverage,
        coverage_p_value=coverage_p,
        passed=not _exceeds(excess, tolerance) and not coverage_p < policy.alpha * share,
    )


def _low_coverage_p(
    pair: Pair,
    band: Band,
    pits: tuple[FloatArray, FloatArray],
    rows: IntArray | None,
    weights: FloatArray | None,
) -> float:
    """NaN unless the challenger's coverage is low, and under the champion's."""
    base, held = (weighted(band.holds(pit).astype(np.float64), weights) for pit in pits)
    total = len(held) if weights is None else weights.sum()
    if not held.sum() < min(LOW_COVERAGE * band.level * total, base.sum()):
        return math.nan
    change = held - base if rows is None else np.bincount(rows, held - base, len(pair.champion))
    return shifted_test(np.asarray(change, np.float64), 0.0, pair.steps, pair.policy).p_value


def _totals(blocks: FloatArray) -> tuple[tuple[int | float, ...], float]:
    """The count in each bin, and the calibration error."""
    counts = blocks.sum(axis=0)
    listed = tuple(int(each) if each.is_integer() else each for each in counts.tolist())
    return listed, float(calibration_error(counts))


def _exceeds(excess: float, tolerance: float) -> bool:
    return not excess <= tolerance + 1e-12


def _block_counts(pit: FloatArray, first_cell: IntArray, weights: FloatArray | None) -> FloatArray:
    counts = np.bincount(first_cell + pit_bins(pit), weights, int(first_cell.max()) + _BINS)
    return counts.reshape(-1, _BINS).astype(np.float64)


def _errors_text(evidence: CalibrationEvidence | ClassCalibrationEvidence, how: str = "") -> str:
    excess = f"an excess of {amount(evidence.excess)}" if evidence.excess > 0 else "no excess"
    return (
        f"The challenger's calibration error is {amount(evidence.challenger_error)} nats against "
        f"the champion's {amount(evidence.champion_error)} ({excess}{how}, where "
        f"{amount(evidence.tolerance)} is tolerated)"
    )


def _check_classes(pair: Pair) -> Finding:
    evidence = compare_classifiers(pair)
    message = f"{_errors_text(evidence)}, and {rates_text(evidence)}"
    if evidence.passed:
        return Finding("passed", message, evidence)
    remedy = class_remedy(evidence, pair.challenger.scores)
    objection = Objection(ReasonCode.CALIBRATION, _GIST, remedy)
    finding = Finding("failed", message, evidence, objection)
    return _with_way_out(finding, "chosen classes") if pair.objective == "accuracy" else finding


def _interpret(evidence: CalibrationEvidence) -> Finding:
    message = _errors_text(evidence, " at one resolution" if evidence.levelled else "")
    coverage = (
        f"{100 * evidence.coverage_level:g}% intervals cover {evidence.challenger_coverage:.0%} of "
        f"outcomes against the champion's {evidence.champion_coverage:.0%}"
    )
    if not math.isnan(evidence.coverage_level):
        message += f", and its {coverage}"
    if evidence.passed:
        return Finding("passed", message, evidence)
    if not _exceeds(evidence.excess, evidence.tolerance):
        message = f"The challenger's {coverage} ({p_text(evidence.coverage_p_value)})"
    remedy = pit_remedy(np.array(evidence.challenger_counts, dtype=np.float64))
    return Finding("failed", message, evidence, Objection(ReasonCode.CALIBRATION, _GIST, remedy))


def pit_remedy(counts: FloatArray) -> str:
    """A bias fills one tail and empties the centre, so only two full tails mean too narrow."""
    shares = counts / counts.sum()
    above, central = shares[_BINS // 2 :].sum(), shares[2:-2].sum()
    lean = max(above, 1 - above)
    if lean < _BIASED and lean - 0.5 <= abs(central - 0.5):
        too_wide = central > 0.5 and shares[1:-1].sum() >= 0.9
        return f"{'narrow' if too_wide else 'widen'} its predictive spread"
    side, fault = ("above", "low") if above > 0.5 else ("below", "high")
    remedy = f"correct its bias: it is too {fault}, since {lean:.0%} of outcomes fall {side} it"
    if central > _BIASED:
        return f"{remedy}, and narrow its predictive spread"
    both_tails = min(shares[0], shares[-1]) > 2 * PIT_WIDTHS[0]
    return f"{remedy}, and widen its predictive spread" if both_tails else remedy
