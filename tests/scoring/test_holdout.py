import numpy as np
import pytest

from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.holdout import split
from scoring.rows import Rows
from scoring.times import moment_value, parse_times

WEEKS = ["2025-01-04", "2025-01-11", "2025-01-18", "2025-01-25", "2025-02-01"]
MONTH_ENDS = ["2025-01-31", "2025-02-28", "2025-03-31", "2025-04-30", "2025-05-31"]
DAYS = [0, 7, 14, 21, 28]


def dataset(times):
    """The last row has no observation yet."""
    return Dataset(np.array([1, 2, 3, 4, np.nan]), Rows.build(5, parse_times(times)))


@pytest.mark.parametrize(
    ("times", "spelling", "train_end"),
    [
        (WEEKS, "2025-01-11", "2025-01-11"),
        (WEEKS, "2025-01-15", "2025-01-11"),
        (WEEKS, "last_obs - 2 weeks", "2025-01-11"),
        (WEEKS, "LAST_OBS-14 days", "2025-01-11"),
        (WEEKS, "last_obs - 1 step", "2025-01-18"),
        (MONTH_ENDS, "last_obs - 1 month", "2025-03-31"),
        (MONTH_ENDS, "2025-02", "2025-02-28"),
        ([*WEEKS[1:], "2025-02-08"], "2025-01", "2025-01-25"),
        (DAYS, 7, 7),
        (DAYS, "7.5", 7),
        (DAYS, "last_obs - 14", 7),
    ],
)
def test_spellings_of_a_cut(times, spelling, train_end):
    assert moment_value(split(dataset(times), spelling).holdout_after) == train_end


@pytest.mark.parametrize(
    ("times", "spelling", "cause"),
    [
        (DAYS, "last_obs - 2 weeks", "times are numbers"),
        (DAYS, "2025-01-11", "must be a number"),
        (WEEKS, 3, "must be a date"),
        (WEEKS, "last_obs - 2", "4 weeks"),
        (WEEKS, "last_obs - 9 steps", "4 observed"),
        (WEEKS, "last_obs - 999999999 years", "too far"),
        (WEEKS, "2025-01-25", "no observed row after"),
    ],
)
def test_cuts_that_make_no_holdout(times, spelling, cause):
    with pytest.raises(RefusalError, match=cause):
        split(dataset(times), spelling)
