"""When a challenger would first have won, had the sequential test looked at each step."""

import math
from dataclasses import replace

import numpy as np

from gate.pairing.gains import Gains, with_margin
from gate.pairing.pair import Pair
from gate.pairing.significance import PairedTest, deciding_test
from gate.pairing.steps import Steps
from scoring.arrays import BoolArray, FloatArray

# Past these, looks are a tenth apart, so that all of them cost about as much as ten tests.
_EVERY_STEP, _EVERY_ROW = 500, 20_000


def first_win(pair: Pair, level: float) -> int | None:
    """The fewest leading steps that reach `level` in every grouping, with the floors met."""
    steps, gains = pair.plain_steps, pair.gains
    if gains is None or (gains.negligible and not pair.margin):
        return None
    step = np.arange(steps.count) if steps.of_row is None else steps.of_row
    sums, size = (
        steps.sums(with_margin(gains, pair.margin, steps.weights).values),
        pair.policy.min_steps,
    )
    while size <= steps.count:
        costly = size >= _EVERY_STEP
        if _plain_test(pair, sums[:size]).leads(level):
            early = _on_rows(pair, step < size)
            if _passes(early, level):
                return size
            costly |= len(early.champion) >= _EVERY_ROW
        size = max(size + 1, min(math.ceil(1.1 * size), steps.count) if costly else 0)
    return None


def _plain_test(pair: Pair, sums: FloatArray) -> PairedTest:
    """Needs only the steps' sums, and rules out most looks."""
    barred = int(np.count_nonzero(np.isinf(sums)))
    gains = Gains(sums, float(sums.mean()), 0.0, False, barred)
    # Rows whose order is a guess are left to the full test.
    series = pair.plain_steps.dependence == "series"
    rows = pair.champion.rows[: len(sums)]
    steps = Steps(rows, "time", "series" if series else "independent", len(sums))
    return deciding_test(gains, steps, pair.policy)


def _passes(early: Pair, level: float) -> bool:
    """The first rows may be too few to give the objective at all, as an AUC's of one class are."""
    if math.isnan(early.scores[0]) or early.fewest_steps.effective_count < early.policy.min_steps:
        return False
    return early.test.leads(level) and early.reaches_min_effect


def _on_rows(pair: Pair, rows: BoolArray) -> Pair:
    return replace(
        pair,
        alignment=replace(pair.alignment, champion=pair.champion[rows]),
        aligned=replace(pair.aligned, trace=pair.challenger[rows]),
    )
