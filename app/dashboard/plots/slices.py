"""The gain in each value of a column."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.dashboard.plots.chart import PlottedPair
from app.dashboard.plots.forest import Estimate, Forest, forest
from app.reports.blocks import shortened
from gate import Verdict
from gate.breakdown import group_means, value_name
from gate.checks.slices import ColumnSlices
from gate.pairing.slice_gains import own_gains
from gate.pairing.slicing import slice_labels
from gate.pairing.steps import renumbered
from scoring.arrays import FloatArray
from scoring.metrics import METRICS
from scoring.weights import relative_weights, weighted

# Lines of all columns together.
_MOST_LINES = 130


@dataclass(frozen=True)
class SlicePlot:
    column: str
    guarded: bool
    count: int
    # Counted over every slice, also those that are not drawn.
    ahead: int
    # Best first.
    forest: Forest


def slice_plots(verdict: Verdict, pair: PlottedPair) -> list[SlicePlot]:
    if verdict.evidence.slices is None or pair.gains is None:
        return []
    columns = [each for each in verdict.evidence.slices.columns if each.count > 1]
    most = max(4, pair.allowance(_MOST_LINES, 4) // max(len(columns), 1))
    if METRICS[verdict.objective].of_whole_sample:
        measured = (_with_gains(each) for each in columns)
        return [_own_plot(each, pair, verdict.objective, most) for each in measured if each.slices]
    return [_plot(each, pair, pair.gains, most) for each in columns]


def _with_gains(column: ColumnSlices) -> ColumnSlices:
    known = tuple(each for each in column.slices if not math.isnan(each.delta))
    return column.model_copy(update={"slices": known})


def _own_plot(column: ColumnSlices, pair: PlottedPair, objective: str, most: int) -> SlicePlot:
    """Of each slice's own metric, in that metric's units."""
    _, of_row = renumbered(slice_labels(pair.champion.rows, column.column))
    gains = own_gains((pair.champion, pair.challenger), objective, of_row, guarded=column.guarded)
    return _plot(column, replace(pair, baseline=None), gains, most)


def _plot(column: ColumnSlices, pair: PlottedPair, gains: FloatArray, most: int) -> SlicePlot:
    rows = pair.champion.rows
    key, weights = slice_labels(rows, column.column), relative_weights(rows)
    # A large site would dwarf the small ones, unless each is measured by its own score.
    deltas = group_means(key.codes, gains, weights)
    bases = np.zeros(len(deltas))
    if pair.baseline is not None:
        bases = group_means(key.codes, weighted(pair.baseline, weights), weights)
    values = pa.array([each.value for each in column.slices], pa.large_string())
    listed = dict(zip(pc.index_in(values, key.names).to_pylist(), column.slices, strict=True))
    measurable = (bases > 0) & (bases < math.inf)
    relative = bool(measurable[list(listed)].all())
    sizes = deltas / np.where(measurable & relative, bases, 1)

    def label(code: int) -> str:
        value = key.names[code].as_py()
        return shortened(value_name(rows, column.column, key.codes == code, value), 50)

    estimates = {
        code: Estimate(label(code), each.delta, each.ci, bases[code], each.blocks)
        for code, each in listed.items()
    }
    # Of many slices, the gate tests the extremes by size, which need not be those by share.
    eligible = np.flatnonzero(measurable if relative else np.bincount(key.codes))
    eligible = eligible[~np.isnan(deltas[eligible])]
    for code in eligible[[np.argmax(sizes[eligible]), np.argmin(sizes[eligible])]].tolist():
        untested = Estimate(label(code), deltas[code], (math.nan,) * 2, bases[code])
        estimates.setdefault(code, untested)
    ranked = [estimates[code] for code in sorted(estimates, key=lambda code: -sizes[code])]
    return SlicePlot(
        column.column,
        column.guarded,
        column.count,
        int((deltas > 0).sum()),
        forest(_thinned(ranked, most), relative=relative),
    )


def _thinned(ranked: Sequence[Estimate], most: int) -> list[Estimate]:
    """The best and the worst stay, then those that block, then those nearest to either end."""

    def need(rank: int) -> tuple[bool, bool, int]:
        depth = min(rank, len(ranked) - 1 - rank)
        return depth > 0, not ranked[rank].blocks, depth

    return [ranked[rank] for rank in sorted(sorted(range(len(ranked)), key=need)[:most])]
