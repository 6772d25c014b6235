"""Chooses a feed's time and keys from one batch, so that they still hold when more have come.

A round needs only what tells its rows apart. One week's file is unique without its horizon or its
one location, but the next predicts the same times again, so names count for more here.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from app.readers.cells.column import listed
from app.readers.cells.roles import NO_COLUMN, ORIGINS, fold, loose
from app.readers.cells.table import INDEX, Table
from app.readers.join.keys import Side, check_not_spread, counts_lines, stated_keys, with_seed
from app.readers.join.time_column import with_time
from app.readers.layouts.lines import Identity, group
from scoring.rows import Rows

_PREDICTED_TIME = re.compile(r"target_(end_)?(date|time)|valid_(date|time)|ds")
_USUAL_TIME = re.compile(r"date_?time|timestamp")
_PERIOD = re.compile(r"t|step|period|day|week|month|year")
_HORIZON = re.compile(r"(.*_)?horizon(_.*)?|h|lead(_?time|_(hour|day|week)s?)?|.*_ahead")
_ORIGIN = re.compile(
    "|".join([*ORIGINS, r"(.*_)?(origin|cutoff|issued?|init|vintage)(_.*)?|as_of|made_(on|at)"])
)
_ID = re.compile(r"(.*_)?(id|uuid|key)|.*_(number|no)|obs|observation|row|case")
_SERIES = re.compile(
    r"(location|region|country|state|county|city|zone|area|site|station|fips|store|shop|item|sku"
    r"|product|series|target|variable|sensor|meter|age_group|scenario)(_(id|code|nbr|no))?"
)
# These may differ between two fits' predictions of one row, or between two sendings of it.
_ABOUT_THE_BATCH = re.compile(
    r"(batch|source|variant|arm|role|env|environment|stage|tag|host|file|pipeline|deployment"
    r"|model|run|job|train|trained|created|generated|updated|loaded)(_.*)?|.*_version"
)
# In lm-evaluation-harness, `doc_id` starts at 0 in every run.
_DOCUMENT = re.compile(r"doc_hash")
_WHEN_LABELLED = re.compile(r"(label|labell?ed|resolved|closed|reported|received|outcome)_.*")


def of_predictions(side: Side, like: Rows | None) -> tuple[Table, Identity]:
    """With the table that has this time as its own."""
    side, timed = _timed(side, like, like.keys if like else ())
    keys = stated_keys([side.table])
    if keys is not None:
        keys = with_seed(keys, [side])
    elif like is not None:
        keys = _as_before(side.table, like)
    else:
        keys = _lasting_keys(side, timed)
        if not timed and any(map(_HORIZON.fullmatch, map(loose, keys))):
            raise _no_time(side.table)
    return side.table, Identity(timed, tuple(keys))


def of_outcomes(side: Side, like: Rows | None, predicted: Rows | None) -> tuple[Table, Identity]:
    """Those of the earlier outcomes, or else those of the predictions that the table has."""
    model = like or predicted
    side, timed = _timed(side, like, model.keys if model else ())
    table, keys = side.table, stated_keys([side.table])
    if like is not None:
        return table, Identity(timed, tuple(_as_before(table, like) if keys is None else keys))
    if predicted is None:
        keys = _lasting_keys(side, timed, forecasts=False) if keys is None else keys
        return table, Identity(timed, tuple(keys))
    timed = timed and predicted.time is not None
    if keys is None:
        keys = [name for name in map(table.find, predicted.keys) if name]
        _check_enough(table, timed, keys, predicted)
    return table, Identity(timed, tuple(keys))


def named_as(rows: Rows, other: Rows | None, owner: str) -> Rows:
    """So that `Customer ID` in one batch is `customer_id` in another."""
    names = {loose(name): name for name in other.keys} if other else {}
    keys = {names.get(loose(name), name): labels for name, labels in rows.keys.items()}
    if keys.keys() == rows.keys.keys():
        return rows
    renamed = Rows.build(len(rows), rows.time, keys, owner)
    return replace(rows, ids=renamed.ids, keys=renamed.keys)


def _timed(side: Side, like: Rows | None, keys: Iterable[str]) -> tuple[Side, bool]:
    table, stated = side.table, side.table.options.time_column
    if fold(stated or "") == NO_COLUMN or (like is not None and like.time is None):
        return side, False
    if stated is None and (column := _time_column(side, {*map(table.find, keys)})):
        side = replace(side, table=with_time(table, column))
    if like is not None and not side.table.time_columns:
        raise _no_time(table)
    return side, bool(side.table.time_columns)


def _time_column(side: Side, keys: set[str | None]) -> str | None:
    """None where the table's own will do. A batch may well have one time only."""
    table = side.table
    keys = keys | {*map(table.find, table.options.keys)}
    free = [name for name in (*table.time_columns, *side.spare) if name not in keys]
    dated = [name for name in free if table.holds_dates(name)]
    if found := _named(_PREDICTED_TIME, dated):
        return found[0]
    if table.time_columns:
        return None
    passed_over = (_ABOUT_THE_BATCH, _WHEN_LABELLED, _ORIGIN, _USUAL_TIME)
    periods = [
        name
        for name in _named(_PERIOD, free)
        if table.content(name) == "integer" and not (table.varies(name) and _unique_ids(side))
    ]
    for found in (
        [name for name in dated if not any(_named(each, [name]) for each in passed_over)],
        periods if len(periods) == 1 and not _named(_ORIGIN, dated) else [],
        _named(_USUAL_TIME, dated),
        # With no horizon beside it, a `forecast_date` is the date that is forecast.
        [] if periods or _named(_HORIZON, side.spare) else _named(_ORIGIN, dated),
    ):
        if len(found) == 1:
            return found[0]
    return None


def _lasting_keys(side: Side, timed: bool, *, forecasts: bool = True) -> list[str]:
    table = side.table
    offered = [name for name in side.spare if side.is_key(name)]
    offered = [name for name in offered if not _named(_ABOUT_THE_BATCH, [name])]
    ids = [name for name in _unique_ids(side) if name in offered]
    words = [name for name in offered if table.content(name) == "text"]
    if not (timed or ids):
        ids = [name for name in words if side.distinct([name]) == len(table)]
    if table.is_log and table.role("score"):
        # A log's other fields, such as the hash of a prompt, differ between fits.
        keys = _named(_ID, offered) + _named(_SERIES, offered if timed else [])
        keys += side.needed(keys, offered)
        keys += _named(_DOCUMENT, offered)
    elif ids:
        # What else varies is a feature of the row, and may have gaps tomorrow.
        keys = ids + [name for name in _named(_SERIES, offered) if timed and not table.varies(name)]
    else:
        keys = [name for name in words if not table.holds_dates(name)]
        keys += _named(_ID, offered) + _named(_SERIES, offered)
    if not timed and not ids:
        keys += _named(_PERIOD, offered)
    if forecasts:
        keys += _named(_HORIZON, offered) + _named(_ORIGIN, offered)
        keys += [name for name in offered if timed and name in ("date", "time", "step")]
    keys = with_seed(sorted(set(keys)), [side])
    if timed:
        # A line number would hide lines that are there twice.
        keys += side.needed(keys, [n for n in offered if table.has_fewer_values(n, len(table))])
    elif not ids and INDEX in table.columns and not counts_lines(table):
        return [INDEX]
    check_not_spread(side, keys, keys)
    return keys


def _unique_ids(side: Side) -> list[str]:
    table = side.table
    along = [side.axis.labels(table).codes] if side.axis else []
    return [
        name
        for name in _named(_ID, side.spare)
        if not _named(_ABOUT_THE_BATCH, [name])
        if group(len(table), [table.labels(name).codes, *along])[1] == len(table)
    ]


def _as_before(table: Table, like: Rows) -> list[str]:
    if lacking := [key for key in like.keys if table.find(key) is None]:
        raise table.lacks(
            listed(lacking), f"this task's earlier batches know their rows by {like.columns_text}"
        )
    return [str(table.find(key)) for key in like.keys]


def _check_enough(table: Table, timed: bool, keys: list[str], predicted: Rows) -> None:
    """Joined on too little, an outcome would be taken for that of other rows."""
    of_forecasts = _named(_HORIZON, predicted.keys) + _named(_ORIGIN, predicted.keys)
    if not timed and predicted.time is not None and (of_forecasts or not keys):
        raise _no_time(table)
    lacking = [key for key in predicted.keys if key not in of_forecasts and not table.find(key)]
    several = [key for key in lacking if len(predicted.keys[key].names) > 1]
    series = _named(_SERIES, several) + _named(_ID, several)
    if not keys and (series or not timed):
        raise table.lacks(
            listed(series or lacking),
            f"the predictions know their rows by {predicted.columns_text}",
        )


def _no_time(table: Table) -> Exception:
    return table.lacks(
        "column with the time that is predicted",
        "call it `time` or `date`, or pass `--time-column`",
    )


def _named(pattern: re.Pattern[str], names: Iterable[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(loose(name))]
