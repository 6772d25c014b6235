"""The ways in which rows may share their luck. A difference must hold under each of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gate.pairing.column_roles import (
    counts_from_one_origin,
    follows_time,
    is_fixed_panel,
    is_one_draw,
    is_period,
    is_replicate,
    precedes_time,
)
from gate.pairing.gains import Gains
from gate.pairing.significance import PairedTest, deciding_test, paired_test
from gate.pairing.steps import Steps, steps_by, value_counts
from gate.pairing.timeline import Timeline
from gate.policy import Policy
from gate.stats.shared_luck import crossing_variance, shared_luck_p_value
from scoring.arrays import FloatArray
from scoring.draws import draw_named, names_repeats, names_runs
from scoring.outcomes import Outcomes
from scoring.rows import Rows
from scoring.series import is_of_forecast

# A column with fewer values is taken for a fixed set of categories, not a sample of groups.
FEWEST_GROUPS = 20
# The chance that a lone harmless column is taken for a grouping. Many have at most twice that.
FALSE_GROUPING_RATE = 0.15
# In effect, the fewest rows that must carry the variance for a test to find shared luck.
_SHOWS_LUCK = 50
# A key with fewer values is no axis that a series could run along.
_SHORTEST_AXIS = 8
# From this many values, categories that share luck may be a sample all the same.
FEWEST_DOUBTED = 8
# The level at which such categories clearly share luck.
CLEAR_LUCK = 0.01
# Even a clear win often fails over fewer steps, so fewer harmless columns may be taken for those.
_FEWEST_TO_WIN_ON = 4
_FALSE_FEW_RATE = 0.05


@dataclass(frozen=True, eq=False)
class Grouping:
    steps: Steps
    test: PairedTest


def tested_groupings(
    gains: Gains, plain: Steps, policy: Policy, timeline: Timeline | None, y: Outcomes | None
) -> tuple[Grouping, ...]:
    """The paired test under each grouping. The first is the weakest, and decides."""
    if timeline:
        gains = timeline.recentred(gains)

    def tested(steps: Steps) -> Grouping:
        if timeline and steps.unit == "time":
            whole = replace(timeline.steps, widening=steps.widening)
            return Grouping(steps, deciding_test(timeline.gains, whole, policy))
        return Grouping(steps, deciding_test(gains, steps, policy))

    def weakest_first(found: list[Steps]) -> list[Grouping]:
        return sorted(map(tested, found), key=lambda g: _weakness(g.test, policy), reverse=True)

    if _units_are_stated(policy) or gains.barred_rows:
        stated = [plain]
        if timeline and plain.unit == "cluster" and timeline.steps.count >= policy.min_steps:
            # The clusters show only how the latest rows spread, and older ones may spread more.
            stated.append(timeline.recent)
        return tuple(weakest_first(stated))
    residuals, scale = _residuals(gains, plain)
    found = _found_groupings(residuals, plain, y, gains.of_classes)
    found = [steps for steps in found if not (timeline and timeline.covers(steps))]
    found += _row_orders(plain, found, gains) if plain.dependence == "unknown" else [plain]
    weakest, *others = weakest_first(found)
    steps, se = weakest.steps, weakest.test.se * len(residuals) / scale
    if steps.of_row is not None and steps.count < len(residuals) and se > 0:
        crossing = [
            crossing_variance(residuals, steps.of_row, each.steps.of_row)
            for each in others
            if each.steps.of_row is not None
            and _p_of_luck(residuals, each.steps) < FALSE_GROUPING_RATE
        ]
        if any(crossing):
            steps = replace(steps, widening=math.sqrt(1 + max(crossing) / se**2))
            weakest = tested(steps)
    return weakest, *others


def single_draw(rows: Rows, policy: Policy) -> str | None:
    """What all the rows share, in words, if it is their date or their forecast origin."""
    if _units_are_stated(policy):
        return None
    if rows.time is not None and not rows.timed:
        return "time"
    if any(counts_from_one_origin(rows, name) for name in rows.columns):
        return "origin"
    return next((f"`{name}`" for name in rows.columns if is_one_draw(rows, name)), None)


def doubtful_categories(
    gains: Gains, plain: Steps, policy: Policy, timeline: Timeline | None
) -> Grouping | None:
    """A column of few values that clearly share luck, and over which the gain is no win.

    Its values may be fixed, as regions are, or a sample, as hospitals are. The rows cannot tell.
    """
    if _units_are_stated(policy):
        return None
    gains, rows = timeline.recentred(gains) if timeline else gains, plain.rows
    names = [
        name
        for name, count in _repeating(rows).items()
        if FEWEST_DOUBTED <= count < FEWEST_GROUPS
        and not (is_of_forecast(name) or follows_time(plain, name))
    ]
    residuals = _residuals(gains, plain)[0]
    doubted = [
        Grouping(steps, paired_test(gains, steps, policy))
        for steps in (steps_by(rows, name, "group", "independent") for name in names)
        if not (is_fixed_panel(steps, plain) or (timeline and timeline.covers(steps)))
        and _p_of_luck(residuals, steps) < CLEAR_LUCK / len(names)
    ]
    failing = (each for each in doubted if each.test.p_value >= policy.alpha)
    return max(failing, key=lambda each: each.test.p_value, default=None)


def _units_are_stated(policy: Policy) -> bool:
    return policy.cluster is not None or policy.independent or policy.test == "paired_t"


def _residuals(gains: Gains, plain: Steps) -> tuple[FloatArray, float]:
    """Gains less their mean, over a scale at which fourth powers neither overflow nor vanish."""
    residuals = gains.values - plain.weighted(gains.mean)
    scale = math.inf if gains.constant else max(residuals.max(), -residuals.min()) or 1.0
    residuals /= scale
    return residuals, scale


def _weakness(test: PairedTest, policy: Policy) -> tuple[bool, float, float, int]:
    # Sequential p-values are often all 1.
    evidence = 0.0 if math.isnan(test.e_value) else test.e_value
    return test.p_value >= policy.alpha, test.p_value / test.level_share, -evidence, -test.steps


def _repeating(rows: Rows) -> dict[str, int]:
    """The columns that have several values, not all on one row each, and how many."""
    counts = ((name, value_counts(column)) for name, column in rows.columns.items())
    return {name: len(sizes) for name, sizes in counts if len(sizes) > 1 and sizes.max() > 1}


def _found_groupings(
    residuals: FloatArray, plain: Steps, y: Outcomes | None, of_classes: bool
) -> list[Steps]:
    """Runs and origins, and the other columns whose groups' gains differ by more than chance.

    Without that last condition, the unluckiest SE among many harmless columns would decide.
    Bonferroni's level would let those columns hide the one that matters, so it falls more slowly.
    It is waived where a few cases carry a classification metric, since those could not show it.
    """
    squares = residuals**2 if of_classes else None
    waived = squares is not None and squares.sum() ** 2 < _SHOWS_LUCK * (squares @ squares)
    rows = plain.rows
    found = [
        steps_by(rows, name, draw, "independent" if draw == "seed" else "unknown")
        for name, column in rows.columns.items()
        if (draw := draw_named(name)) and len(value_counts(column)) > 1
    ]
    candidates: list[Steps] = []
    for name, count in _repeating(rows).items():
        few = count < FEWEST_GROUPS
        if draw_named(name):
            continue
        if (few or names_repeats(name)) and is_replicate(rows, name, y):
            runs = steps_by(rows, name, "seed", "independent")
            (found if names_runs(name) else candidates).append(runs)
        elif not few or is_period(plain, name):
            groups = steps_by(rows, name, "group", "unknown")
            if few and precedes_time(rows, name) and not is_fixed_panel(groups, plain):
                found.append(replace(groups, unit="origin"))
            else:
                candidates.append(groups)
    for steps in candidates:
        level = FALSE_GROUPING_RATE if steps.count >= _FEWEST_TO_WIN_ON else _FALSE_FEW_RATE
        if steps.unit == "group" and is_fixed_panel(steps, plain):
            continue
        level *= 2 / (len(candidates) + 1)
        if (waived and steps.count >= FEWEST_GROUPS) or _p_of_luck(residuals, steps) < level:
            found.append(steps)
    return found


def _p_of_luck(residuals: FloatArray, steps: Steps) -> float:
    if steps.of_row is None or steps.count == len(residuals):
        return 1.0
    weights = steps.sizes if steps.weights is None else steps.sums(steps.weights)
    return shared_luck_p_value(residuals, steps.of_row, weights / len(residuals))


def _row_orders(plain: Steps, grouped: list[Steps], gains: Gains) -> list[Steps]:
    """Untimed rows, in each order in which they could be a series."""
    orders = list(_key_orders(plain, gains))
    for groups in grouped:
        if any(_runs_in_blocks(groups, order) for order in orders):
            # Neighbours are alike because they share a group, and that is tested by itself.
            return [replace(plain, dependence="independent")]
    return orders


def _key_orders(plain: Steps, gains: Gains) -> Iterator[Steps]:
    """Along the id, or else along each key. The rows' own order hangs on the keys' names."""
    keys = list(plain.rows.keys.values())
    if len(keys) < 2:
        yield plain
        return
    ranked = sorted(
        ((len(value_counts(key)), key.codes) for key in keys),
        key=lambda each: (each[0], abs(each[1] @ gains.values)),
    )
    most = ranked[-1][0]
    for lead, (count, codes) in enumerate(ranked):
        if count == plain.count:
            yield replace(plain, of_row=(np.cumsum(np.bincount(codes)) - 1)[codes])
        elif most < plain.count and count >= min(most, _SHORTEST_AXIS):
            rest = [other for at, (_, other) in enumerate(ranked) if at != lead]
            of_row = np.empty(plain.count, dtype=np.intp)
            of_row[np.lexsort([*rest, codes])] = np.arange(plain.count)
            yield replace(plain, of_row=of_row)


def _runs_in_blocks(groups: Steps, order: Steps) -> bool:
    assert groups.of_row is not None
    along = order.sums(groups.of_row.astype(np.float64))
    return int(np.count_nonzero(np.diff(along))) < groups.count
