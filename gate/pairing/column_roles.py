"""What a column is to the rows, told by its values and how they lie among the other columns."""

import numpy as np
import pandas as pd

from gate.pairing.steps import Steps, value_counts
from scoring.draws import (
    FULL_RUN,
    dates_of,
    draw_named,
    names_periods,
    names_repeats,
    spells_periods,
    spells_whole_numbers,
)
from scoring.outcomes import Outcomes, outcome_hashes
from scoring.rows import Rows, row_ids
from scoring.series import is_of_forecast
from scoring.times import is_calendar


def is_replicate(rows: Rows, name: str, y: Outcomes | None) -> bool:
    """Whether a key repeats the same rows under each of its values, as training runs do.

    Regions that stock the same items lie so too, but their outcomes differ. With no outcomes to
    show that, numbered values are taken for runs, unless they may be the sites of a panel.
    """
    if name not in rows.keys or is_of_forecast(name) or names_periods(name):
        return False
    sizes = value_counts(rows.keys[name])
    if not 1 < len(sizes) <= sizes.max() or sizes.mean() < FULL_RUN * sizes.max():
        return False
    outcomes = None if y is None or names_repeats(name) else outcome_hashes(y)
    if outcomes is not None and (outcomes == outcomes[0]).all():
        outcomes = None
    numbered = not rows.timed and spells_whole_numbers(rows.keys[name])
    if outcomes is None and not (numbered or names_repeats(name)):
        return False
    others = {key: labels for key, labels in rows.keys.items() if key != name}
    same_row, distinct = pd.factorize(row_ids(len(rows), rows.time, others))
    if len(rows) < FULL_RUN * len(distinct) * len(sizes):
        return False
    return outcomes is None or _determines(same_row, outcomes)


def is_period(plain: Steps, name: str) -> bool:
    """Whether a column is of dates, weeks or the like, other than the calendar of the time."""
    column = plain.rows.columns[name]
    if is_of_forecast(name) or not (spells_periods(column) or names_periods(name)):
        return False
    return not follows_time(plain, name) or precedes_time(plain.rows, name)


def follows_time(plain: Steps, name: str) -> bool:
    """Whether each time has one value, as of a year or a weekday."""
    codes = plain.rows.columns[name].codes
    return plain.unit == "time" and (plain.of_row is None or _determines(plain.of_row, codes))


def precedes_time(rows: Rows, name: str) -> bool:
    """Whether a column holds dates shortly before the rows' own, as forecast origins are.

    The day of an export comes after the rows, and a day of birth long before them.
    """
    dates = None if rows.time is None else dates_of(rows.columns[name])
    if dates is None or rows.time is None or not is_calendar(rows.time):
        return False
    ahead = rows.time - dates
    # A week's first day is no origin, but a lone one may be its own first target.
    early = dates < rows.time if (dates != dates[0]).any() else dates <= rows.time
    return bool(early.all() and ahead.max() <= 2 * np.ptp(rows.time))


def is_one_draw(rows: Rows, name: str) -> bool:
    """Whether all rows have one origin or, with no time of their own, one day or longer period."""
    column = rows.columns[name]
    if not len(rows) or column.codes[0] < 0 or len(value_counts(column)) > 1:
        return False
    if draw_named(name) == "origin":
        return True
    if rows.timed:
        return precedes_time(rows, name)
    # A time of day is more likely that of the run, and 201902 may be anything.
    value = str(column[:1].tolist()[0])
    spelled = spells_periods(column) and ":" not in value
    return spelled and (not value.isdigit() or names_periods(name) or "date" in name)


def counts_from_one_origin(rows: Rows, name: str) -> bool:
    """Whether a horizon grows with each time, as that of a single forecast does."""
    if rows.time is None or not rows.timed or draw_named(name) or not is_of_forecast(name):
        return False
    later = rows.time[1:] != rows.time[:-1]
    return bool((np.sign(np.diff(rows.columns[name].codes)) == later).all())


def is_fixed_panel(groups: Steps, plain: Steps) -> bool:
    """Whether most rows are of groups that are there at most of the times."""
    if plain.unit != "time" or plain.of_row is None or groups.of_row is None:
        return False
    sizes = groups.sizes
    # Only these can be there so often, which keeps the table within twice the number of rows.
    large = 2 * sizes > plain.count
    line = np.where(large, np.cumsum(large), 0)
    there = np.zeros((line.max() + 1, plain.count), dtype=np.bool_)
    there[line[groups.of_row], plain.of_row] = True
    regular = 2 * there[1:].sum(axis=1) > plain.count
    return bool(2 * sizes[large][regular].sum() > len(plain.rows))


def _determines(group: np.ndarray, values: np.ndarray) -> bool:
    """Whether the rows of each group have one value."""
    of_group = np.empty(group.max() + 1, dtype=values.dtype)
    of_group[group] = values
    return bool((of_group[group] == values).all())
