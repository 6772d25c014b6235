"""A long table, as scoringutils keeps it: every model's lines, told apart by a `model` column."""

from collections.abc import Sequence
from dataclasses import replace

from app.readers.cells.column import listed
from app.readers.cells.table import Table
from app.readers.layouts.fits import FitTable, required_fit
from app.readers.layouts.spread import model_columns
from app.readers.sources import FitSource
from scoring.errors import RefusalError

_MODEL = ("model", "model_id", "model_name")


def is_long(table: Table, fits: Sequence[FitSource], or_stored: Sequence[str]) -> bool:
    """Unless it has a column for each fit that it must hold, and for one fit at least."""
    names = [fit.name for fit in fits if fit.path is None]
    needed = [name for name in names if name not in or_stored]
    if table.find(*_MODEL) is None:
        return False
    held = [name for name in names if model_columns(table, name)]
    return not ({*needed} <= {*held} and (held or not names))


def models_of(table: Table) -> list[str]:
    return list(table.labels(str(table.find(*_MODEL))).names.to_pylist())


def long_fit(name: str, table: Table) -> FitTable:
    return required_fit(name, lines_of(name, table))


def lines_of(name: str, table: Table) -> Table:
    column = str(table.find(*_MODEL))
    models, names = table.labels(column), models_of(table)
    if name not in names:
        message = f"{table.name} has no `{column}` {listed([name])}; it has {listed(names)}."
        raise RefusalError("missing_column", message)
    own = table.keep(models.codes == names.index(name))
    columns = {key: values for key, values in own.columns.items() if key != column}
    return replace(own, name=f"{table.name} ({name})", columns=columns)
