"""Everything that scoring needs of a predictive distribution, each row by its cheapest route."""

from dataclasses import dataclass, replace

import numpy as np

from scoring.arrays import BoolArray, FloatArray
from scoring.families.base import ContinuousFamily, CountFamily, Family, Params
from scoring.families.budget import Budget, OverBudgetError
from scoring.families.inversion import LEVEL_SLACK, quantile
from scoring.families.predictive import Predictive
from scoring.families.quadrature import integrate
from scoring.families.recurrence import Recurrence, walk
from scoring.options import Scale
from scoring.rules.blocks import each_block, in_blocks, running_sum
from scoring.rules.pit import randomized_pit
from scoring.rules.quantiles import INTERVAL_LEVELS

# Counts are listed one by one up to these widths, past which other routes are faster. The first
# two are for one member of a family whose CRPS has a closed form on the natural scale.
_LISTED_ALONE: dict[Scale, int] = {"natural": 64, "log": 256}
_LISTED = 1024
_CELLS_AT_ONCE = 1 << 16
# Each step of a recurrence has a fixed cost, which fewer rows do not repay.
_RECURRENCE_FROM_ROWS = 1 << 12
# Its steps are so short that in smaller blocks the threads would mostly wait for the GIL.
_RECURRENCE_BLOCK_ROWS = 1 << 17
# In counts. The closed forms take as long as a pass of about this length.
_LONGEST_RECURRENCE = 1000
# The square of anything smaller stays finite.
_LARGEST = 1e150
# A probability that follows from its neighbour's, in evaluations of a density.
_MASS_COST = 0.3
# One row in so many is scored first, as a trial. A prime keeps out of step with seasons.
_TRIAL_STRIDE = 61
_CELLS_WITHOUT_TRIAL = 2_000
MAX_EVALUATIONS_PER_ROW = 5e8


@dataclass(frozen=True, eq=False)
class Summary:
    log_score: FloatArray
    pit: FloatArray
    # These two are on the scale that was asked for. The bias is the mean less y.
    crps: FloatArray
    bias: FloatArray
    # Rows x levels, on the natural scale: the central interval's, and those that were asked for.
    interval: FloatArray
    quantiles: FloatArray

    @property
    def broken(self) -> BoolArray:
        """Rows on which the arithmetic overflowed."""
        broken = np.isnan(self.log_score + self.pit)
        for values in (self.bias, self.crps, *self.interval.T, *self.quantiles.T):
            if not -_LARGEST < values.min() <= values.max() < _LARGEST:
                broken |= ~(np.abs(values) < _LARGEST)
        return np.asarray(broken)


def is_quick(family: Family, params: Params) -> bool:
    """Whether a summary on the natural scale is quick, given a number or a vector for each."""
    if isinstance(family, ContinuousFamily):
        return family.is_elementary
    some = tuple(np.atleast_1d(values)[::_TRIAL_STRIDE] for values in params)
    # A row that is not scored may hold anything.
    with np.errstate(all="ignore"):
        recurrence = _recurrence(family, tuple(np.broadcast_arrays(*some)))
        return bool(recurrence and recurrence.ends_within(_LONGEST_RECURRENCE).mean() > 0.9)


def log_score_and_pit(
    predictive: Predictive, y: FloatArray, uniforms: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The part of a summary that takes one look at each component."""

    def kernel(block: slice) -> FloatArray:
        part, outcome = predictive[block], y[block]
        log_score, through = part.log_density(outcome), part.cdf(outcome)
        atom = np.exp(log_score) if isinstance(part.family, CountFamily) else 0
        return np.column_stack(
            [log_score, randomized_pit(through - atom, through, uniforms[block])]
        )

    log_score, pit = in_blocks(kernel, len(y), 2 * predictive.components).T.copy()
    return log_score, pit


def summarize(
    predictive: Predictive,
    y: FloatArray,
    uniforms: FloatArray,
    levels: FloatArray,
    scale: Scale,
    evaluations: float,
) -> Summary | None:
    """None if it would take more than `evaluations`, which a trial on a few rows soon shows."""
    per_row = min(evaluations / len(y), MAX_EVALUATIONS_PER_ROW)

    def attempt(rows: slice, slack: int) -> Summary:
        part = replace(predictive[rows], budget=Budget(slack * per_row * len(y[rows])))
        return _summarize(part, y[rows], uniforms[rows], levels, scale)

    try:
        if len(y) * predictive.components > _CELLS_WITHOUT_TRIAL:
            attempt(slice(None, None, _TRIAL_STRIDE), slack=1)
        # Work that is under way is not given up because the trial was a little lucky.
        return attempt(slice(None), slack=2)
    except OverBudgetError:
        return None


def _summarize(
    predictive: Predictive, y: FloatArray, uniforms: FloatArray, levels: FloatArray, scale: Scale
) -> Summary:
    levels = np.r_[INTERVAL_LEVELS, levels]
    alone = isinstance(predictive.family, CountFamily) and predictive.components == 1
    recurs = alone and len(y) >= _RECURRENCE_FROM_ROWS and scale == "natural"
    # Apart, so that whoever keeps one of them does not keep them all.
    vectors = log_score, pit, crps, bias = [np.empty(len(y)) for _ in range(4)]
    interval, others = np.empty((3, len(y))), np.empty((len(levels) - 3, len(y)))

    def fill(block: slice) -> None:
        part, outcome = predictive[block], y[block]
        if recurs:
            table = _by_recurrence(part, outcome, levels)
        else:
            table = _table(part, outcome, levels, scale)
        if isinstance(part.family, CountFamily):
            table[1] = randomized_pit(table[1] - np.exp(table[0]), table[1], uniforms[block])
        np.clip(table[1], 0, 1, out=table[1])
        np.maximum(table[2], 0, out=table[2])
        for whole, values in zip((*vectors, *interval, *others), table, strict=True):
            whole[block] = values

    if recurs:
        each_block(fill, len(y), cells=_RECURRENCE_BLOCK_ROWS)
    else:
        each_block(fill, len(y), 2 * predictive.components)
    return Summary(log_score, pit, crps, bias, interval.T, others.T)


def _table(
    predictive: Predictive, y: FloatArray, levels: FloatArray, scale: Scale
) -> list[FloatArray]:
    """The log score, and then what `_by_formula` gives."""
    if isinstance(predictive.family, CountFamily):
        rest = _of_counts(predictive, predictive.family, y, levels, scale)
    else:
        rest = _by_formula(predictive, y, levels, scale)
    return [predictive.log_density(y), *rest]


def _by_recurrence(predictive: Predictive, y: FloatArray, levels: FloatArray) -> list[FloatArray]:
    """The same as `_table` on the natural scale, which serves the rows that it cannot."""
    recurrence = _recurrence(predictive.family, tuple(each[:, 0] for each in predictive.params))
    if recurrence is None:
        return _table(predictive, y, levels, "natural")
    table = walk(recurrence, y, levels - LEVEL_SLACK, _LONGEST_RECURRENCE)
    table.insert(3, predictive.mean() - y)
    if (left := np.isnan(table[0])).any():
        others = _table(predictive[left], y[left], levels, "natural")
        for values, own in zip(table, others, strict=True):
            values[left] = own
    return table


def _recurrence(family: Family, params: Params) -> Recurrence | None:
    return family.recurrence(params) if isinstance(family, CountFamily) else None


def _by_formula(
    predictive: Predictive, y: FloatArray, levels: FloatArray, scale: Scale
) -> FloatArray:
    """The CDF at y, the CRPS, the bias and each quantile, with the rows along the last axis."""
    quantiles = np.array([quantile(predictive, level) for level in levels])
    if scale == "log":
        crps, bias = integrate(predictive, y, quantiles[:3], scale)
    else:
        crps, bias = np.full(len(y), np.nan), predictive.mean() - y
        if predictive.components == 1:
            crps = predictive.family.crps(y[:, None], predictive.params)[:, 0]
        if (unknown := np.isnan(crps)).any():
            crps[unknown], _ = integrate(
                predictive[unknown], y[unknown], quantiles[:3, unknown], scale
            )
    return np.vstack([predictive.cdf(y), crps, bias, *quantiles])


def _of_counts(
    predictive: Predictive, family: CountFamily, y: FloatArray, levels: FloatArray, scale: Scale
) -> FloatArray:
    low, high = predictive.bounds()
    # Rounded up to a power of the square root of 2, so that few widths serve all rows.
    widths = np.ceil(2 ** (np.ceil(2 * np.log2(high - low + 1)) / 2))
    alone = predictive.components == 1 and family.has_closed_form
    listed = widths <= (_LISTED_ALONE[scale] if alone else _LISTED)
    table = np.empty((3 + len(levels), len(y)))
    if not listed.all():
        table[:, ~listed] = _by_formula(predictive[~listed], y[~listed], levels, scale)
    for width in np.unique(widths[listed]).astype(int):
        rows = np.flatnonzero(widths == width)
        step = max(1, _CELLS_AT_ONCE // (width * predictive.components))
        for part in np.split(rows, range(step, len(rows), step)):
            counts = low[part] + np.arange(width)[:, None]
            table[:, part] = _by_listing(predictive[part], family, counts, y[part], levels, scale)
    return table


def _by_listing(
    predictive: Predictive,
    family: CountFamily,
    counts: FloatArray,
    y: FloatArray,
    levels: FloatArray,
    scale: Scale,
) -> FloatArray:
    """The same as `_by_formula`, from the probability of each count. `counts` is width x rows."""
    predictive.budget.spend(counts.size * predictive.components * _MASS_COST)
    cdf = running_sum(predictive.average(family.masses(counts[..., None], predictive.params)))
    cdf *= 1 / cdf[-1]
    cut = np.clip(y, counts[0], counts[-1])
    gap = (counts >= cut) - cdf
    if scale == "log":
        outside, signed = np.log1p(cut) - np.log1p(y), gap * np.log1p(1 / (counts + 1))
    else:
        outside, signed = cut - y, gap
    through = cdf[(cut - counts[0]).astype(np.intp), np.arange(len(y))] * (y >= counts[0])
    crps = np.abs(outside) + np.einsum("kr,kr->r", gap, signed)
    short = [(cdf < level - LEVEL_SLACK).sum(axis=0, dtype=np.int16) for level in levels]
    return np.vstack([through, crps, outside + signed.sum(axis=0), counts[0] + np.array(short)])
