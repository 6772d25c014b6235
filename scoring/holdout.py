"""Where a dataset's holdout begins."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.outcomes import unobserved
from scoring.times import Moment, TimeArray, check_comparable, is_calendar, parse_moment

_RELATIVE = re.compile(r"\s*last_obs\s*-\s*(\d{1,9}(?:\.\d+)?)\s*([a-z]*?)s?\s*", re.IGNORECASE)
_MONTH = re.compile(r"\s*[12][0-9]{3}-[0-9]{2}\s*")
_UNITS = ("minute", "hour", "day", "week", "month", "year")


def split(dataset: Dataset, holdout_after: str | float | Moment) -> Dataset:
    """The cut moves back to the last training time, so one split has one digest however spelled."""
    time = dataset.rows.time
    if time is None:
        raise RefusalError("bad_holdout", "`holdout_after` needs a dataset with a `time`.")
    cut = _moment(holdout_after, np.unique(time[~unobserved(dataset.y)]))
    check_comparable(time, cut, "holdout_after")
    training = time[time <= cut]
    return replace(dataset, holdout_after=training.max() if training.size else cut)


def _moment(given: str | float | Moment, observed: TimeArray) -> Moment:
    if isinstance(given, np.datetime64):
        return given
    if isinstance(given, str) and _MONTH.fullmatch(given):
        # All of the month is training, whichever of its days the rows are dated by.
        month = pd.Timestamp(parse_moment(given, "holdout_after"))
        return np.datetime64(month + pd.DateOffset(months=1, microseconds=-1), "us")
    if not isinstance(given, str) or "last_obs" not in given.lower():
        return parse_moment(given, "holdout_after")
    if match := _RELATIVE.fullmatch(given):
        amount, unit = float(match[1]), match[2].lower()
        if unit == "step" and amount.is_integer() and amount < observed.size:
            step: Moment = observed[-1 - int(amount)]
            return step
        if not unit and not is_calendar(observed):
            return float(observed[-1] - amount)
        if unit in _UNITS and amount.is_integer() and is_calendar(observed):
            return _earlier(observed[-1], int(amount), unit)
    form = (
        "`last_obs - 4 weeks`" if is_calendar(observed) else "`last_obs - 28` (times are numbers)"
    )
    raise RefusalError(
        "bad_holdout",
        f"`holdout_after` must look like {form}, or `last_obs - 4 steps` with fewer steps than "
        f"the {observed.size} observed.",
    )


def _earlier(last: np.datetime64, amount: int, unit: str) -> np.datetime64:
    try:
        start = pd.Timestamp(last)
        moment = start - pd.DateOffset(**{f"{unit}s": amount})
    except (OverflowError, ValueError):
        raise RefusalError("bad_holdout", "`holdout_after` reaches back too far.") from None
    # Months that are dated by their last day stay so: April 30 less one month is March 31.
    if unit in ("month", "year") and start.is_month_end:
        moment += pd.offsets.MonthEnd(0)
    return np.datetime64(moment, "us")
