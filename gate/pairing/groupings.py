"""The ways in which rows may share their luck. A difference must hold under each of them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gate.pairing.gains import Gains
from gate.pairing.significance import PairedTest, deciding_test
from gate.pairing.steps import Steps, Unit, steps_by, value_counts
from gate.pairing.timeline import Timeline
from gate.policy import Policy
from gate.stats.shared_luck import crossing_variance, shared_luck_p_value
from scoring.arrays import FloatArray
from scoring.rows import Rows

# A column with fewer values is taken for a fixed set of categories, not a sample of groups.
FEWEST_GROUPS = 20
# The chance that any of a round's harmless columns is taken for a grouping.
FALSE_GROUPING_RATE = 0.15
# In effect, the fewest rows that must carry the variance for a test to find shared luck.
_SHOWS_LUCK = 50
# A key with fewer values is no axis that a series could run along.
_SHORTEST_AXIS = 8
# Matched against a column's name in lower case, with only its letters.
_NAMES: dict[Unit, re.Pattern[str]] = {
    "seed": re.compile(r"(random|rng|run|model|train|training)?seeds?(id)?|randomstate"),
    "origin": re.compile(
        r"(forecast|train)?(cutoff|origin)s?(id|date|time|datetime|timestamp)?"
        r"|(forecast|reference)date"
    ),
}


@dataclass(frozen=True, eq=False)
class Grouping:
    steps: Steps
    test: PairedTest


def tested_groupings(
    gains: Gains, plain: Steps, policy: Policy, timeline: Timeline | None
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
    residuals = gains.values - plain.weighted(gains.mean)
    # The fourth powers must neither overflow nor vanish.
    scale = math.inf if gains.constant else max(residuals.max(), -residuals.min()) or 1.0
    residuals /= scale
    found = [*_runs_and_origins(plain.rows), *_groups(residuals, plain, gains.of_classes)]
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
    origins = (name for name in rows.columns if _unit_named(name) == "origin")
    return next((f"`{n}`" for n in origins if len(value_counts(rows.columns[n])) == 1), None)


def _units_are_stated(policy: Policy) -> bool:
    return policy.cluster is not None or policy.independent or policy.test == "paired_t"


def _unit_named(column: str) -> Unit | None:
    letters = re.sub(r"[\W_]", "", column.casefold())
    return next((unit for unit, names in _NAMES.items() if names.fullmatch(letters)), None)


def _weakness(test: PairedTest, policy: Policy) -> tuple[bool, float, float, int]:
    # Sequential p-values are often all 1.
    evidence = 0.0 if math.isnan(test.e_value) else test.e_value
    return test.p_value >= policy.alpha, test.p_value / test.level_share, -evidence, -test.steps


def _runs_and_origins(rows: Rows) -> Iterator[Steps]:
    for name, column in rows.columns.items():
        if (unit := _unit_named(name)) and len(value_counts(column)) > 1:
            yield steps_by(rows, name, unit, "independent" if unit == "seed" else "unknown")


def _groups(residuals: FloatArray, plain: Steps, of_classes: bool) -> list[Steps]:
    """Columns whose values repeat, and whose groups' gains differ by more than chance.

    Without that last condition, the unluckiest SE among many harmless columns would decide.
    It is waived where a few cases carry a classification metric, since those could not show it.
    """
    squares = residuals**2 if of_classes else None
    waived = squares is not None and squares.sum() ** 2 < _SHOWS_LUCK * (squares @ squares)
    rows = plain.rows
    counts = ((name, value_counts(column)) for name, column in rows.columns.items())
    names = [
        name
        for name, sizes in counts
        if len(sizes) >= FEWEST_GROUPS and sizes.max() > 1 and not _unit_named(name)
    ]
    return [
        steps
        for steps in (steps_by(rows, name, "group", "unknown") for name in names)
        if not _is_fixed_panel(steps, plain)
        and (waived or _p_of_luck(residuals, steps) < FALSE_GROUPING_RATE / len(names))
    ]


def _p_of_luck(residuals: FloatArray, steps: Steps) -> float:
    if steps.of_row is None or steps.count == len(residuals):
        return 1.0
    weights = steps.sizes() if steps.weights is None else steps.sums(steps.weights)
    return shared_luck_p_value(residuals, steps.of_row, weights / len(residuals))


def _is_fixed_panel(groups: Steps, plain: Steps) -> bool:
    """Whether most rows are of groups that are there at most of the times."""
    if plain.unit != "time" or plain.of_row is None or groups.of_row is None:
        return False
    sizes = groups.sizes()
    # Only these can be there so often, which keeps the table within twice the number of rows.
    large = 2 * sizes > plain.count
    line = np.where(large, np.cumsum(large), 0)
    there = np.zeros((line.max() + 1, plain.count), dtype=np.bool_)
    there[line[groups.of_row], plain.of_row] = True
    regular = 2 * there[1:].sum(axis=1) > plain.count
    return bool(2 * sizes[large][regular].sum() > len(plain.rows))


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
