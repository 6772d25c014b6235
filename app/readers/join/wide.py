"""Parts a wide table into its keys, its observations, and one column a model."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from app.readers.cells.column import flags, listed
from app.readers.cells.roles import ROLES, fold, loose
from app.readers.cells.table import Table
from app.readers.join.keys import Side, stated_keys, with_seed
from app.readers.layouts.fits import FitTable, required_fit
from app.readers.layouts.spread import model_columns
from scoring.draws import draw_named
from scoring.errors import RefusalError
from scoring.labels import Labels

_NAMES_THE_OUTCOME = re.compile(r"(real|actual|observed)(_|s?$)")
_NAMES_A_SCORE = re.compile(r"(^|_)(elpd|log_?lik(elihood)?|log_?score|crps)(_|$)")


def wide_observations(table: Table, fits: Sequence[str], joined_by: Collection[str]) -> Side:
    """Any numbers that are not keys may be a model's, so none of them is a covariate.

    `joined_by` are the columns by which observations from elsewhere may know their rows.
    """
    named = [name for name in table.columns if _NAMES_THE_OUTCOME.match(loose(name))]
    if len(named) == 1 and not (table.role("y") or table.options.y_column):
        table = replace(table, options=table.options.model_copy(update={"y_column": named[0]}))
    models = frozenset(column for name in fits for column in model_columns(table, name))
    side = Side(table, models)
    origins = (name for name in side.spare if draw_named(name) == "origin")
    rest = frozenset(side.spare) - {*_keys(side), *joined_by, *origins}
    return Side(table, models | rest, describing=rest)


def wide_fit(name: str, observed: Side) -> FitTable:
    table = observed.table
    column, columns = table.find(name), model_columns(table, name)
    if not columns or (column and column in (table.role("y"), *table.time_columns)):
        raise table.lacks(f"column for the fit {listed([name])}", "name a model's column")
    options = table.options
    roles: dict[str, str | None]
    roles = {f"{role}_column": None for role in ROLES if role not in ("y", "time", "weight")}
    holds = options.table_holds or (_holds(table, column) if column else "prediction")
    roles[f"{holds}_column"] = column or name
    others = observed.used - {*columns}
    own = replace(
        table,
        columns={key: values for key, values in table.columns.items() if key not in others},
        options=options.model_copy(update={**roles, "family": None}),
    )
    fit = required_fit(name, own, prefix=f"{column or fold(name)}_")
    return replace(
        fit,
        table=replace(own, columns=table.columns),
        used=fit.used | others,
        describing=observed.describing,
    )


def _holds(table: Table, column: str) -> str:
    """Scores that were taken for predictions would be judged by their distance from `y`."""
    y = table.role("y")
    if _NAMES_A_SCORE.search(loose(column)):
        sign = "is named like scores"
    elif y and _never_negative(table, y) and _always_negative(table, column):
        sign = f"is all negative, as log scores are and `{y}` never is"
    else:
        return "prediction"
    raise RefusalError(
        "ambiguous_column",
        f"Column {listed([column])} of {table.name} {sign}; say what it holds with "
        "`--table-holds`: `prediction`, `log_score`, `crps`, `loss`, `score` or `elpd_pointwise`.",
    )


def _always_negative(table: Table, column: str) -> bool:
    numbers = table.numbers(column) if table.mostly_numbers(column) else np.zeros(1)
    return bool(np.nanmax(numbers, initial=-np.inf) < 0)


def _never_negative(table: Table, column: str) -> bool:
    y = table.outcomes(column)
    return isinstance(y, Labels) or not (y < 0).any()


def _keys(side: Side) -> Sequence[str]:
    table = side.table
    stated = stated_keys([table])
    if stated is not None:
        return with_seed(stated, [side])
    words = [name for name in side.spare if _holds_words(table, name) and side.is_key(name)]
    return [*words, *side.own_keys()]


def _holds_words(table: Table, name: str) -> bool:
    """Not a model's column, which may hold a stray word, or the outcome's classes."""
    if table.content(name) != "text" or table.mostly_numbers(name):
        return False
    y = table.role("y")
    if y is None or table.content(y) != "text":
        return True
    return not flags(pc.is_in(table.labels(name).names, table.labels(y).names)).all()
