"""Slices with too few cases of a class for the paired test, in which a collapse may still show."""

import math

from scipy import special

from gate.pairing.gains import gains_between
from gate.pairing.margins import allowance
from gate.pairing.pair import Pair
from gate.pairing.slice_gains import rows_by_slice
from gate.pairing.slicing import Slicing
from scoring.arrays import IntArray
from scoring.classification import FEWEST_CASES, fewest_cases


def loss_p_values(pair: Pair, slicing: Slicing, untested: IntArray) -> list[float]:
    """Two-sided, for a loss beyond `slice_margin`; 1 where none shows."""
    slices = rows_by_slice(slicing.of_row) if len(untested) else []
    return [_loss_p_value(pair, slices[at]) for at in untested]


def _loss_p_value(pair: Pair, rows: IntArray) -> float:
    """Student's t of the pseudo-values, with the few cases as its sample."""
    if len(rows) < FEWEST_CASES:
        return 1.0
    old, new = (fit[rows] for fit in pair.fits)
    cases = fewest_cases(old)
    gains = gains_between(old, new, pair.objective) if 2 <= cases < FEWEST_CASES else None
    if gains is None or gains.negligible:
        return 1.0
    values = gains.values + allowance(pair.policy.slice_margin or 0, old, pair.objective)
    loss, se = -values.mean(), values.std(ddof=1) / math.sqrt(len(rows))
    if not loss > 0:
        return 1.0
    # Cases that all fared alike show no spread, so they get the sign test's p-value.
    return float(2 * special.stdtr(cases - 1, -loss / se) if se > 1e-9 else 2 ** (1 - cases))
