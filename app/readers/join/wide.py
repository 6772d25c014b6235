"""Parts a wide table into its keys, its observations, and one column a model."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.readers.cells.column import listed
from app.readers.cells.roles import ROLES, loose
from app.readers.cells.table import Table
from app.readers.join.keys import Side, stated_keys
from app.readers.layouts.fits import FitTable, required_fit
from scoring.errors import RefusalError
from scoring.labels import Labels

_NAMES_THE_OUTCOME = re.compile(r"(real|actual|observed)(_|s?$)")
_NAMES_A_SCORE = re.compile(r"(^|_)(elpd|log_?lik(elihood)?|log_?score|crps)(_|$)")


def wide_observations(table: Table) -> Side:
    """Any numbers that are not keys may be a model's, so none of them is a covariate."""
    named = [name for name in table.columns if _NAMES_THE_OUTCOME.match(loose(name))]
    if len(named) == 1 and not (table.role("y") or table.options.y_column):
        table = replace(table, options=table.options.model_copy(update={"y_column": named[0]}))
    keys = _keys(table)
    return Side(table, frozenset(name for name in Side(table).spare if name not in keys))


def wide_fit(name: str, observed: Side) -> FitTable:
    table = observed.table
    column = table.find(name)
    if column is None or column in (table.role("y"), *table.time_columns):
        raise table.lacks(f"column for the fit {listed([name])}", "name a model's column")
    options = table.options
    roles: dict[str, str | None]
    roles = {f"{role}_column": None for role in ROLES if role not in ("y", "time")}
    roles[f"{options.table_holds or _holds(table, column)}_column"] = column
    others = observed.used - {column}
    own = replace(
        table,
        columns={key: values for key, values in table.columns.items() if key not in others},
        options=options.model_copy(update={**roles, "family": None}),
    )
    return required_fit(name, own)


def _holds(table: Table, column: str) -> str:
    """Scores that were taken for predictions would be judged by their distance from `y`."""
    y = table.role("y")
    if _NAMES_A_SCORE.search(loose(column)):
        sign = "is named like scores"
    elif y and _never_negative(table, y) and np.nanmax(table.numbers(column), initial=-np.inf) < 0:
        sign = f"is all negative, as log scores are and `{y}` never is"
    else:
        return "prediction"
    raise RefusalError(
        "ambiguous_column",
        f"Column {listed([column])} of {table.name} {sign}; say what it holds with "
        "`--table-holds`: `prediction`, `log_score`, `crps`, `loss` or `elpd_pointwise`.",
    )


def _never_negative(table: Table, column: str) -> bool:
    y = table.outcomes(column)
    return isinstance(y, Labels) or not (y < 0).any()


def _keys(table: Table) -> Sequence[str]:
    stated = stated_keys([table])
    if stated is not None:
        return stated
    side = Side(table)
    words = [name for name in side.spare if _holds_words(table, name) and side.is_key(name)]
    return [*words, *side.own_keys()]


def _holds_words(table: Table, name: str) -> bool:
    """A model's column with a stray word in it is still a model's column."""
    return table.content(name) == "text" and not table.mostly_numbers(name)
